"""The scorer that every tree method trains: a weighted vote, and a softer reading of the same trees."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.learning.calibration import share_logits
from texcost.learning.forest import Forest, tally
from texcost.learning.stored import Arrays, require, take
from texcost.learning.summed_trees import SummedTrees
from texcost.learning.training import TrainingSet

WIDTH_IN_SCATTERS = 3.0


def threshold_widths(training: TrainingSet) -> Floats:
    """(features,), in proportion to each feature's median distance from the median of the row's class.

    Classes that are tight keep sharp thresholds, and a few outliers blur nothing.
    """
    features, labels = training.features.astype(np.float64), training.labels
    for label in np.unique(labels):
        features[labels == label] -= np.median(features[labels == label], axis=0)
    scatters: Floats = np.median(np.abs(features), axis=0)
    return WIDTH_IN_SCATTERS * scatters


@dataclass(frozen=True, eq=False)
class VotingTrees:
    """A vote hides how near a row came to a threshold, and a cost-sensitive leaf hides its cheap classes.

    So the logits come from the class shares of the leaves, reached through soft thresholds.
    """

    form: ClassVar[str] = "voting-trees"

    shares: SummedTrees
    """Its sums are the weighted mean of the leaves' class shares."""
    weights: Floats
    """(trees,), from 0 to 1 and not all 0."""

    @classmethod
    def of(cls, forest: Forest, weights: Floats, training: TrainingSet) -> "VotingTrees":
        classes, numbers = len(training.costs), np.arange(len(forest.nodes.left) + 1)
        numbered = replace(forest, nodes=replace(forest.nodes, label=numbers[:-1]))
        reached = numbered.vote(training.features).astype(np.int64)
        pairs, counts = np.unique(reached * classes + training.labels[:, None], return_counts=True)
        leaves, targets = np.divmod(pairs, classes)
        trees = np.searchsorted(forest.roots, leaves, side="right") - 1
        amounts = weights[trees] / weights.sum() * counts / np.bincount(leaves, counts)[leaves]
        starts, widths = np.searchsorted(leaves, numbers), threshold_widths(training)
        return cls(SummedTrees(forest, starts, targets, amounts, np.zeros(classes), widths), weights)

    def logits(self, features: Features) -> Floats:
        return share_logits(self.shares.logits(features))

    def native(self, features: Features) -> Ints:
        ballots = self.shares.forest.vote(features)
        winners: Ints = tally(ballots, self.weights, len(self.shares.base)).argmax(axis=1)
        return winners

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.shares.arrays() | {"weights": self.weights}

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> "VotingTrees":
        shares = SummedTrees.load(arrays, features, classes)
        weights = take(arrays, "weights", np.float64, shares.forest.roots.shape)
        require(min(shares.amounts.min(), shares.base.min()) >= 0, "a class share is negative")
        require(weights.min() >= 0 and 0 < weights.max() <= 1, "the weights are all 0, or not from 0 to 1")
        return cls(shares, weights)
