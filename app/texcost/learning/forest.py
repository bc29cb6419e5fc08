"""Trees as flat arrays, and their votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.stored import Arrays, require, take, within

LEAF = -1

Ballots = NDArray[np.uint32]
"""(rows, trees): the label of the leaf that each row reaches in each tree."""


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
    """The class that a leaf votes for."""


@dataclass(frozen=True, eq=False)
class Forest:
    nodes: Tree
    """The nodes of every tree, end to end."""
    roots: Ints
    """(trees,), where each tree starts."""

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Forest":
        nodes = Tree(
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([tree.left for tree in trees]),
            np.concatenate([tree.label for tree in trees]),
        )
        return cls(nodes, np.cumsum([0] + [len(tree.label) for tree in trees[:-1]]))

    def vote(self, features: Features) -> Ballots:
        """The width of `features` is not checked here."""
        nodes = self.nodes
        return _descend(features, self.roots, nodes.feature, nodes.threshold, nodes.left, nodes.label)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"roots": self.roots, **vars(self.nodes)}

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> "Forest":
        roots = take(arrays, "roots", np.int64, (None,))
        feature = take(arrays, "feature", np.int64, (None,))
        threshold = take(arrays, "threshold", np.float32, feature.shape)
        left = take(arrays, "left", np.int64, feature.shape)
        label = take(arrays, "label", np.int64, feature.shape)
        require(within(feature, LEAF, features), f"a node tests none of the {features} features")
        require(within(label, 0, classes), f"a node votes for none of the {classes} classes")

        edges = np.append(roots, len(feature))
        require(roots[0] == 0 and (edges[:-1] < edges[1:]).all(), "the trees do not lie end to end")
        sizes = np.diff(edges)
        position = np.arange(len(feature)) - np.repeat(roots, sizes)
        leads_onward = (position < left) & (left < np.repeat(sizes, sizes) - 1)
        require(leads_onward[feature != LEAF].all(), "a node's children are not later nodes of its own tree")
        return cls(Tree(feature, threshold, left, label), roots)


@kernel
def _descend(
    rows: Features, roots: Ints, feature: Ints, threshold: Features, left: Ints, label: Ints
) -> Ballots:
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
