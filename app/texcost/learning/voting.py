"""The classifier that every tree method trains: a weighted vote, and its calibration."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.learning.calibration import Calibration
from texcost.learning.forest import LEAF, Ballots, Forest, Tree, tally
from texcost.learning.stored import Arrays, require, take


def vote_logits(ballots: Ballots, weights: Floats, classes: int) -> Floats:
    """(rows, classes)."""
    return np.log(tally(ballots, weights, classes) / weights.sum() + 0.02)


@dataclass(frozen=True, eq=False)
class VotingTrees:
    form: ClassVar[str] = "voting-trees"

    forest: Forest
    weights: Floats
    """(trees,), from 0 to 1 and not all 0."""
    calibration: Calibration

    @property
    def classes(self) -> int:
        return len(self.calibration.biases)

    def probabilities(self, features: Features) -> Floats:
        ballots = self.forest.vote(features)
        return self.calibration.probabilities(vote_logits(ballots, self.weights, self.classes))

    def native(self, features: Features) -> Ints:
        winners: Ints = tally(self.forest.vote(features), self.weights, self.classes).argmax(axis=1)
        return winners

    def arrays(self) -> dict[str, NDArray[Any]]:
        nodes = self.forest.nodes
        return {
            "roots": self.forest.roots,
            "feature": nodes.feature,
            "threshold": nodes.threshold,
            "left": nodes.left,
            "label": nodes.label,
            "weights": self.weights,
            "slope": np.array([self.calibration.slope]),
            "biases": self.calibration.biases,
        }

    @classmethod
    def load(cls, arrays: Arrays, features: int) -> "VotingTrees":
        biases = take(arrays, "biases", np.float64, (None,))
        calibration = Calibration(float(take(arrays, "slope", np.float64, (1,))[0]), biases)
        require(len(biases) >= 2, "it has fewer than two classes")
        forest = _load_forest(arrays, features, len(biases))
        weights = take(arrays, "weights", np.float64, forest.roots.shape)
        require(weights.min() >= 0 and 0 < weights.max() <= 1, "the weights are all 0, or not from 0 to 1")
        return cls(forest, weights, calibration)


def _load_forest(arrays: Arrays, features: int, classes: int) -> Forest:
    roots = take(arrays, "roots", np.int64, (None,))
    feature = take(arrays, "feature", np.int64, (None,))
    threshold = take(arrays, "threshold", np.float32, feature.shape)
    left = take(arrays, "left", np.int64, feature.shape)
    label = take(arrays, "label", np.int64, feature.shape)
    require(feature.min() >= LEAF and feature.max() < features, f"a node tests none of the {features} features")
    require(label.min() >= 0 and label.max() < classes, f"a node votes for none of the {classes} classes")

    edges = np.append(roots, len(feature))
    require(roots[0] == 0 and (edges[:-1] < edges[1:]).all(), "the trees do not lie end to end")
    sizes = np.diff(edges)
    position = np.arange(len(feature)) - np.repeat(roots, sizes)
    leads_onward = (position < left) & (left < np.repeat(sizes, sizes) - 1)
    require(leads_onward[feature != LEAF].all(), "a node's children are not later nodes of its own tree")
    return Forest(Tree(feature, threshold, left, label), roots, features)
