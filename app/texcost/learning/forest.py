"""Trees as flat arrays, and their votes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.compiled import kernel
from texcost.errors import InvalidInput

LEAF = -1

Ballots = NDArray[np.uint32]
"""(rows, trees): the class that each tree votes for."""


@dataclass(frozen=True, eq=False)
class Tree:
    """Four (nodes,) arrays. The root is node 0, and children come after their parent."""

    feature: Ints
    """The feature to test, or LEAF."""
    threshold: Features
    """A value at or below this goes left."""
    left: Ints
    """The left child, counted from the root. The right child is the next node."""
    label: Ints


@dataclass(frozen=True, eq=False)
class Forest:
    nodes: Tree
    """The nodes of every tree, end to end."""
    roots: Ints
    """(trees,), where each tree starts."""
    features: int

    @classmethod
    def of(cls, trees: Sequence[Tree], features: int) -> "Forest":
        nodes = Tree(
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([tree.left for tree in trees]),
            np.concatenate([tree.label for tree in trees]),
        )
        return cls(nodes, np.cumsum([0] + [len(tree.label) for tree in trees[:-1]]), features)

    def vote(self, features: Features) -> Ballots:
        if features.ndim != 2 or features.shape[1] != self.features:
            raise InvalidInput(f"Expected rows of {self.features} features, but the shape is {features.shape}.")
        if not np.isfinite(features).all():
            raise InvalidInput("The features hold NaN or infinity. Only finite values can be classified.")
        nodes = self.nodes
        rows = np.require(features, np.float32, "CW")
        return _descend(rows, self.roots, nodes.feature, nodes.threshold, nodes.left, nodes.label)


@kernel
def _descend(rows: Features, roots: Ints, feature: Ints, threshold: Features, left: Ints, label: Ints) -> Ballots:
    ballots = np.empty((len(rows), len(roots)), np.uint32)
    for row in range(len(rows)):
        for tree, root in enumerate(roots):
            node = root
            while feature[node] != LEAF:
                node = root + left[node] + (rows[row, feature[node]] > threshold[node])
            ballots[row, tree] = label[node]
    return ballots


@kernel
def tally(ballots: Ballots, weights: Floats, classes: int) -> Floats:
    """(rows, classes): the sum of the (trees,) weights behind each class."""
    totals = np.zeros((len(ballots), classes))
    for row in range(len(ballots)):
        for tree, weight in enumerate(weights):
            totals[row, ballots[row, tree]] += weight
    return totals


@kernel
def vote_costs(ballots: Ballots, labels: Ints, costs: Floats, population: Floats) -> Floats:
    """(individuals,): the mean cost of the weighted vote under each line of an (individuals, trees) matrix.

    The inner loops run over individuals, so that they compile to vector instructions.
    """
    size = len(population)
    weights = np.ascontiguousarray(population.T)
    totals = np.zeros((len(costs), size))
    voted = np.zeros(len(costs), np.bool_)
    lead, cost, summed = np.empty(size), np.empty(size), np.zeros(size)
    for row in range(len(ballots)):
        for tree, label in enumerate(ballots[row]):
            voted[label] = True
            for individual in range(size):
                totals[label, individual] += weights[tree, individual]
        lead[:] = 0
        cost[:] = costs[labels[row], 0]
        for label in range(len(costs)):
            if voted[label]:
                voted[label] = False
                price = costs[labels[row], label]
                for individual in range(size):
                    total = totals[label, individual]
                    cost[individual] = price if total > lead[individual] else cost[individual]
                    lead[individual] = max(total, lead[individual])
                    totals[label, individual] = 0
        summed += cost
    return summed / len(ballots)
