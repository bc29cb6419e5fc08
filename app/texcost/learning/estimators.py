"""Any texcost method as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from texcost.arrays import Features, Floats
from texcost.costs.decision import DecisionRule
from texcost.errors import InvalidInput
from texcost.learning.catalogue import MethodSpec, parse_method
from texcost.learning.training import TrainingSet, no_progress


class CostSensitiveClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`predict` gives the class of least expected cost, which need not be the likeliest.

    `method` is a name or an object of options. `costs` is (classes, classes), indexed [true, predicted] in
    the sorted order of the labels; by default every mistake costs 1.
    """

    def __init__(
        self, method: MethodSpec = "cs-ensemble", costs: ArrayLike | None = None, random_state: int = 0
    ) -> None:
        self.method = method
        self.costs = costs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows with the same value in `groups` are held out together for calibration."""
        features, y = validate_data(self, X, y, dtype=np.float32, ensure_min_samples=2)
        check_classification_targets(y)
        classes, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
        if len(classes) < 2:
            raise InvalidInput(f"There is only one class, '{classes[0]}'. Give at least two.")
        if sizes.min() < 2:
            raise InvalidInput(f"The class '{classes[sizes.argmin()]}' has one row. Give at least two.")
        named_groups = np.arange(len(labels)) if groups is None else column_or_1d(groups)
        check_consistent_length(labels, named_groups)
        numbered_groups = np.unique(named_groups, return_inverse=True)[1]

        method, costs = parse_method(self.method), self._matrix(len(classes))
        training = TrainingSet(features, labels, numbered_groups, costs, self.random_state)
        self.classifier_ = method.fit(training, no_progress).classifier
        self.classes_, self.method_, self.rule_ = (
            classes,
            method,
            DecisionRule(tuple(map(str, classes)), costs, decision=method.decision),
        )
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(rows, classes), calibrated and free of the costs."""
        rows = self._rows(X)
        return self.classifier_.probabilities(rows)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        rows = self._rows(X)
        return self.classes_[self.rule_.apply(self.classifier_, rows).labels]

    def _rows(self, X: ArrayLike) -> Features:
        check_is_fitted(self, "classifier_")
        rows: Features = validate_data(self, X, dtype=np.float32, reset=False)
        return rows

    def _matrix(self, classes: int) -> Floats:
        costs = 1 - np.eye(classes) if self.costs is None else np.array(self.costs, np.float64)
        if costs.shape != (classes, classes):
            raise InvalidInput(f"costs has the shape {costs.shape}, but there are {classes} classes.")
        if not (np.isfinite(costs) & (costs >= 0)).all():
            raise InvalidInput("costs holds a negative number, NaN or infinity. Give finite costs from 0 up.")
        return costs
