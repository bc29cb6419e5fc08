"""Gradient-boosted trees from scikit-learn, LightGBM and XGBoost."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from texcost.arrays import Features, Floats
from texcost.errors import InvalidInput
from texcost.learning.library import LibraryMethod, library_seed
from texcost.learning.summed_trees import SummedTrees, scoring_tree
from texcost.learning.training import TrainingSet

Nodes = tuple[ArrayLike, ArrayLike, ArrayLike, ArrayLike, ArrayLike]
"""One tree's (nodes,) arrays: feature, threshold, left, right and value, as `scoring_tree` takes them."""

ROWS_COMPARED = 64


class Booster(LibraryMethod):
    package: ClassVar[str]

    rounds: int = Field(default=100, ge=1, le=2000, description="How many trees each class gets.")
    learning_rate: float = Field(default=0.1, gt=0, le=1, description="The factor on each tree's scores.")
    l2: float = Field(
        default=1,
        ge=0,
        le=1e6,
        description="The penalty on a leaf's squared score. Without it, boosting diverges on many classes.",
    )

    @abstractmethod
    def read_trees(self, estimator: Any) -> Iterator[Nodes]:
        """Round by round, a tree per class. With two classes, only the second has trees."""

    @abstractmethod
    def raw_scores(self, estimator: Any, features: Features) -> ArrayLike:
        """The library's own logits, a column for each class that has trees."""

    def check(self, features: int) -> None:
        if find_spec(self.package) is None:
            raise InvalidInput(
                f"The method {self.name} needs the package {self.package}, which is not installed. "
                "Run `pip install 'texcost[boosting]'` where the server and its workers run, "
                "or choose hist-boosting."
            )

    def store(self, estimator: Any, training: TrainingSet) -> SummedTrees:
        classes = len(training.costs)
        scored = np.array([1]) if classes == 2 else np.arange(classes)
        trees = [
            scoring_tree(*nodes[:4], np.asarray(nodes[4], np.float64)[:, None], scored[[turn % len(scored)]])
            for turn, nodes in enumerate(self.read_trees(estimator))
        ]
        # What the library's scores have beyond the trees is its starting score. If that is not the same for
        # every row, its trees were misread: no library promises to keep their layout.
        rows = np.ascontiguousarray(training.features[:: -(-len(training.labels) // ROWS_COMPARED)])
        own: Floats = np.asarray(self.raw_scores(estimator, rows), np.float64).reshape(len(rows), -1)
        base = np.zeros(classes)
        beyond = own - SummedTrees.of(trees, base, rows.shape[1]).logits(rows)[:, scored]
        if np.ptp(beyond, axis=0).max() > 1e-4 * max(1, np.abs(own).max()):
            raise RuntimeError(f"texcost cannot read the trees of the installed version of {self.package}.")
        base[scored] = np.median(beyond, axis=0)
        return SummedTrees.of(trees, base, rows.shape[1])


class LeafwiseBooster(Booster):
    leaves: int = Field(default=31, ge=2, le=1024, description="The most leaves in a tree.")


def least_leaf(training: TrainingSet) -> int:
    """The libraries' 20 rows, or half the mean class where that is less: else small sets get no splits."""
    return min(20, max(1, len(training.labels) // (2 * len(training.costs))))


class HistBoosting(LeafwiseBooster):
    """scikit-learn's histogram-based gradient boosting."""

    name: Literal["hist-boosting"] = "hist-boosting"
    citation: ClassVar[str] = "Friedman (2001). Greedy function approximation: a gradient boosting machine."
    package: ClassVar[str] = "sklearn"

    def estimate(self, training: TrainingSet) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        booster = HistGradientBoostingClassifier(
            max_iter=self.rounds,
            learning_rate=self.learning_rate,
            l2_regularization=self.l2,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=least_leaf(training),
            early_stopping=False,  # Its validation split would part the groups.
            random_state=library_seed(training),
        )
        return booster.fit(training.features, training.labels)

    def read_trees(self, estimator: Any) -> Iterator[Nodes]:
        for predictors in estimator._predictors:
            for nodes in (predictor.nodes for predictor in predictors):
                yield (
                    nodes["feature_idx"],
                    nodes["num_threshold"],
                    nodes["left"],
                    nodes["right"],
                    nodes["value"],
                )

    def raw_scores(self, estimator: Any, features: Features) -> ArrayLike:
        return np.asarray(estimator.decision_function(features))


class LightGbm(LeafwiseBooster):
    """LightGBM's gradient boosting. Training needs the `boosting` extra."""

    name: Literal["lightgbm"] = "lightgbm"
    citation: ClassVar[str] = (
        "Ke et al. (2017). LightGBM: a highly efficient gradient boosting decision tree."
    )
    package: ClassVar[str] = "lightgbm"

    def estimate(self, training: TrainingSet) -> Any:
        from lightgbm import LGBMClassifier

        booster = LGBMClassifier(
            n_estimators=self.rounds,
            learning_rate=self.learning_rate,
            reg_lambda=self.l2,
            num_leaves=self.leaves,
            min_child_samples=least_leaf(training),
            min_data_in_bin=min(3, least_leaf(training)),
            random_state=library_seed(training),
            n_jobs=1,
            deterministic=True,
            force_col_wise=True,
            verbose=-1,
        )
        return booster.fit(training.features, training.labels)

    def read_trees(self, estimator: Any) -> Iterator[Nodes]:
        text = estimator.booster_.model_to_string().partition("end of trees")[0]
        for block in text.split("\nTree=")[1:]:
            fields = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
            feature, threshold, left, right, value = (
                np.array(fields[name].split(), np.float64)
                for name in ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
            )
            # Leaves are numbered apart from splits, as -1, -2, ... Here they follow the splits.
            splits, at_leaves = len(feature), np.zeros(len(value))
            left, right = (np.where(child < 0, splits - 1 - child, child) for child in (left, right))
            feature, threshold, left, right = (
                np.append(a, at_leaves) for a in (feature, threshold, left, right)
            )
            yield feature, threshold, left, right, np.append(np.zeros(splits), value)

    def raw_scores(self, estimator: Any, features: Features) -> ArrayLike:
        return np.asarray(estimator.booster_.predict(features, raw_score=True, num_threads=1))


class XgBoost(Booster):
    """XGBoost's gradient boosting. Training needs the `boosting` extra."""

    name: Literal["xgboost"] = "xgboost"
    citation: ClassVar[str] = "Chen and Guestrin (2016). XGBoost: a scalable tree boosting system."
    package: ClassVar[str] = "xgboost"

    learning_rate: float = Field(default=0.3, gt=0, le=1, description="The factor on each tree's scores.")
    depth: int = Field(default=6, ge=1, le=16, description="The most tests from a tree's root to a leaf.")

    def estimate(self, training: TrainingSet) -> Any:
        from xgboost import XGBClassifier

        booster = XGBClassifier(
            n_estimators=self.rounds,
            learning_rate=self.learning_rate,
            reg_lambda=self.l2,
            max_depth=self.depth,
            # At the start a row weighs at least 1 / (2 classes). The library's default is 1.
            min_child_weight=min(1, least_leaf(training) / (2 * len(training.costs))),
            random_state=library_seed(training),
            n_jobs=1,
        )
        return booster.fit(training.features, training.labels)

    def read_trees(self, estimator: Any) -> Iterator[Nodes]:
        model = json.loads(estimator.get_booster().save_raw("json"))
        for tree in model["learner"]["gradient_booster"]["model"]["trees"]:
            # One list holds a leaf's value or a split's bound, and only x < bound goes left.
            value = np.array(tree["split_conditions"], np.float32)
            threshold = np.nextafter(value, -np.inf)
            yield tree["split_indices"], threshold, tree["left_children"], tree["right_children"], value

    def raw_scores(self, estimator: Any, features: Features) -> ArrayLike:
        return np.asarray(estimator.predict(features, output_margin=True))
