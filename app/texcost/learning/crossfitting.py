"""Training a scorer on all rows and again without each fold, to calibrate it and to report on it."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import Field

from texcost.arrays import Bools, Floats, Ints
from texcost.learning.calibration import Calibration, calibrate
from texcost.learning.folds import Fold, make_folds
from texcost.learning.method import Method
from texcost.learning.scoring import Calibrated, Scorer, checked_rows
from texcost.learning.training import Fit, Member, Progress, Search, TrainingSet


@dataclass(frozen=True, eq=False)
class Trained:
    scorer: Scorer
    members: list[Member] = field(default_factory=list)
    search: Search | None = None


class CrossFitted(Method):
    """A method that says how to train one scorer, and leaves calibration to cross-validation."""

    folds: int = Field(
        default=5, ge=2, le=20, description="The most cross-validation folds for calibration and the report."
    )

    @abstractmethod
    def train(self, training: TrainingSet, progress: Progress) -> Trained:
        """Train on every row. There are two classes or more, but a class may have a single row."""

    def favour(self, costs: Floats) -> Floats | None:
        """(classes,), the logarithm of the weight that training gives each class, if it weights them."""
        return None

    def fit_native(self, training: TrainingSet, progress: Progress) -> Calibrated:
        training = self._checked(training)
        as_it_is = Calibration(1.0, np.zeros(len(training.costs)))
        return Calibrated(self.train(training, progress).scorer, as_it_is, training.features.shape[1])

    def fit(self, training: TrainingSet, progress: Progress) -> Fit:
        training = self._checked(training)
        trained = self.train(training, progress)
        labels, favour = training.labels, self.favour(training.costs)

        rng = np.random.default_rng(training.seed)
        folds = make_folds(labels, training.groups, self.folds, rng)
        groups_suffice = len({label for fold in folds for label in np.unique(labels[fold.held_out])}) >= 2
        if not groups_suffice:
            # Ignoring the groups beats serving raw scores, but such folds are no basis for a report.
            folds = make_folds(labels, np.arange(len(labels)), self.folds, rng)
        logits, native = self._held_out_scores(training, folds, progress)
        scored = native >= 0

        def calibrated_on(rows: Bools) -> Calibration:
            return calibrate(logits[rows], labels[rows], favour)

        held_out = np.full(logits.shape, np.nan)
        if groups_suffice:
            for fold in folds:
                calibration = calibrated_on(scored & fold.training)
                held_out[fold.held_out] = calibration.probabilities(logits[fold.held_out])
        else:
            native[:] = -1
        classifier = Calibrated(trained.scorer, calibrated_on(scored), training.features.shape[1])
        return Fit(classifier, held_out, native, trained.members, trained.search)

    def _checked(self, training: TrainingSet) -> TrainingSet:
        width = training.features.shape[1]
        self.check(width)
        return replace(training, features=checked_rows(training.features, width))

    def _held_out_scores(
        self, training: TrainingSet, folds: list[Fold], progress: Progress
    ) -> tuple[Floats, Ints]:
        """(rows, classes) logits and (rows,) choices. A choice is -1 where no fold holds the row out."""
        logits = np.zeros((len(training.labels), len(training.costs)))
        native = np.full(len(training.labels), -1)
        for done, fold in enumerate(folds):

            def still_on_this_fold(*_: object, done: int = done) -> None:
                progress("calibration", done, len(folds))

            part, present = _keeping(training, fold.training)
            scorer = self.train(part, still_on_this_fold).scorer
            rows = training.features[fold.held_out]
            scores = scorer.logits(rows)
            logits[fold.held_out] = scores.min(axis=1, keepdims=True)
            logits[np.ix_(fold.held_out, present)] = scores
            native[fold.held_out] = present[scorer.native(rows)]
            progress("calibration", done + 1, len(folds))
        return logits, native


def _keeping(training: TrainingSet, rows: Bools) -> tuple[TrainingSet, Ints]:
    """These rows with their classes numbered anew, and each class's number in `training`."""
    present, labels = np.unique(training.labels[rows], return_inverse=True)
    costs = training.costs[np.ix_(present, present)]
    if (costs <= np.diag(costs)[:, None]).all():
        costs = 1 - np.eye(len(present))  # Only the absent classes were priced.
    features, groups = training.features[rows], training.groups[rows]
    return replace(training, features=features, labels=labels, groups=groups, costs=costs), present
