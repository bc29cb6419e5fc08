"""The super learner: six classifiers whose probabilities feed a logistic regression."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from texcost.arrays import Features, Floats, Ints
from texcost.errors import InvalidInput
from texcost.learning.calibration import softmax
from texcost.learning.folds import assign_folds
from texcost.learning.library import LibraryMethod, library_seed
from texcost.learning.neighbours import Neighbours
from texcost.learning.stored import Arrays, take
from texcost.learning.summed_trees import ScoringTree, SummedTrees, scoring_tree
from texcost.learning.training import TrainingSet

FORESTS = ("tree", "adaboost", "bagging", "extra_trees", "random_forest")
"""The members after the neighbours, in the order in which the regression reads them."""


class SuperLearner(LibraryMethod):
    """k-NN, a tree, AdaBoost, bagging, extra trees and a random forest, stacked by logistic regression."""

    name: Literal["super-learner"] = "super-learner"
    citation: ClassVar[str] = "van der Laan, Polley and Hubbard (2007). Super learner."

    trees: int = Field(
        default=100,
        ge=1,
        le=1000,
        description="The size of each of the two forests. AdaBoost has half as many trees, bagging a tenth.",
    )
    stacking_folds: int = Field(
        default=10,
        ge=2,
        le=20,
        description="The most folds for the probabilities that the regression learns.",
    )

    def estimate(self, training: TrainingSet) -> Any:
        from sklearn import ensemble
        from sklearn.linear_model import LogisticRegression
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.tree import DecisionTreeClassifier

        seed, splits = library_seed(training), self._splits(training)
        members = (
            KNeighborsClassifier(min(5, *(len(rows) for rows, _ in splits))),
            DecisionTreeClassifier(random_state=seed),
            ensemble.AdaBoostClassifier(n_estimators=-(-self.trees // 2), random_state=seed),
            ensemble.BaggingClassifier(n_estimators=-(-self.trees // 10), random_state=seed),
            ensemble.ExtraTreesClassifier(self.trees, random_state=seed),
            ensemble.RandomForestClassifier(self.trees, random_state=seed),
        )
        named = list(zip(("neighbours", *FORESTS), members, strict=True))
        stack = ensemble.StackingClassifier(named, LogisticRegression(max_iter=1000), cv=splits)
        try:
            return stack.fit(training.features, training.labels)
        except ValueError as error:
            if "worse than random" not in str(error):
                raise
            raise InvalidInput(
                "No single feature tells the classes apart better than chance, so super-learner's "
                "AdaBoost cannot start. Choose other descriptors or another method."
            ) from error

    def _splits(self, training: TrainingSet) -> list[tuple[Ints, Ints]]:
        """(training rows, held-out rows) for each fold.

        A class that lies wholly in one fold is trained on there too. Otherwise the regression would only ever
        see it with a probability of 0.
        """
        labels, rows = training.labels, np.arange(len(training.labels))
        rng = np.random.default_rng(training.seed)
        fold_of_row = assign_folds(labels, training.groups, self.stacking_folds, rng)
        splits = []
        for fold in np.unique(fold_of_row):
            held_out = fold_of_row == fold
            nowhere_else = ~np.isin(labels, labels[~held_out])
            splits.append((rows[~held_out | nowhere_else], rows[held_out]))
        return splits

    def store(self, estimator: Any, training: TrainingSet) -> "Stack":
        neighbours, tree, adaboost, bagging, extra_trees, random_forest = estimator.estimators_
        members = (
            _averaged([tree], training),
            _adaboost(adaboost, training),
            _averaged(bagging.estimators_, training, bagging.estimators_features_),
            _averaged(extra_trees.estimators_, training),
            _averaged(random_forest.estimators_, training),
        )
        regression = estimator.final_estimator_
        weights, intercepts = regression.coef_.T, regression.intercept_
        if len(training.costs) == 2:
            # scikit-learn leaves out the first class, both from each member and from the result.
            weights, intercepts = np.kron(weights, [[0, 0], [0, 1]]), np.append(0, intercepts)
        forests = dict(zip(FORESTS, members, strict=True))
        weights, intercepts = np.array(weights, np.float64, order="C"), intercepts.astype(np.float64)
        return Stack(Neighbours.of(neighbours, training), forests, weights, intercepts)


def _averaged(trees: list[Any], training: TrainingSet, subspaces: list[Ints] | None = None) -> SummedTrees:
    """The mean of the class shares at the leaves."""
    converted = [
        _converted(tree, tree.tree_.value[:, 0] / len(trees), subspaces[index] if subspaces else None)
        for index, tree in enumerate(trees)
    ]
    return SummedTrees.of(converted, np.zeros(len(training.costs)), training.features.shape[1])


def _adaboost(booster: Any, training: TrainingSet) -> SummedTrees:
    """The logits of SAMME's probabilities."""
    classes = len(training.costs)
    weights = booster.estimator_weights_ / booster.estimator_weights_.sum() * classes / (classes - 1) ** 2
    converted = [
        _converted(stump, weight * np.eye(classes)[stump.tree_.value[:, 0].argmax(axis=1)])
        for stump, weight in zip(booster.estimators_, weights, strict=False)  # It may have stopped early.
    ]
    return SummedTrees.of(converted, np.zeros(len(training.costs)), training.features.shape[1])


def _converted(estimator: Any, values: Floats, subspace: Ints | None = None) -> ScoringTree:
    tree = estimator.tree_
    feature = tree.feature if subspace is None else subspace[tree.feature.clip(0)]
    targets = estimator.classes_.astype(np.int64)
    return scoring_tree(feature, tree.threshold, tree.children_left, tree.children_right, values, targets)


@dataclass(frozen=True, eq=False)
class Stack:
    form: ClassVar[str] = "stack"

    neighbours: Neighbours
    forests: dict[str, SummedTrees]
    weights: Floats
    """(members x classes, classes)."""
    intercepts: Floats
    """(classes,)."""

    def logits(self, features: Features) -> Floats:
        sums = {name: forest.logits(features) for name, forest in self.forests.items()}
        sums["adaboost"] = softmax(sums["adaboost"])
        probabilities: Floats = np.hstack([self.neighbours.shares(features), *sums.values()])
        return probabilities @ self.weights + self.intercepts

    def native(self, features: Features) -> Ints:
        winners: Ints = self.logits(features).argmax(axis=1)
        return winners

    def arrays(self) -> dict[str, NDArray[Any]]:
        arrays = self.neighbours.arrays() | {"weights": self.weights, "intercepts": self.intercepts}
        for member, forest in self.forests.items():
            arrays |= {f"{member}-{name}": array for name, array in forest.arrays().items()}
        return arrays

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> "Stack":
        def part(prefix: str) -> Arrays:
            return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}

        return cls(
            Neighbours.load(arrays, features, classes),
            {member: SummedTrees.load(part(f"{member}-"), features, classes) for member in FORESTS},
            take(arrays, "weights", np.float64, ((1 + len(FORESTS)) * classes, classes)),
            take(arrays, "intercepts", np.float64, (classes,)),
        )
