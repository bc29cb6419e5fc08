"""C4.5's pessimistic pruning, with each expected error priced by the costs."""

import numpy as np

from texcost.arrays import Bools, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.forest import LEAF, Tree
from texcost.learning.growing import GrownTree

CONFIDENCE = 0.25
Z = 0.6744898
"""The normal quantile at 1 - CONFIDENCE."""
SLACK = 0.1


def prune(grown: GrownTree, costs: Floats, class_sizes: Ints) -> Tree:
    """Replace each subtree that is not expected to cost less than one leaf. `class_sizes` is (classes,)."""
    tree = grown.tree
    mistake_costs = class_sizes @ costs / np.maximum(class_sizes.sum() - class_sizes, 1)
    charges = grown.losses + mistake_costs[tree.label] * extra_errors(grown.sizes, grown.errors)
    splits, kept = _survivors(tree.feature, tree.left, charges)
    renumbered = np.cumsum(kept) - 1
    return Tree(
        feature=np.where(splits, tree.feature, LEAF)[kept],
        threshold=np.where(splits, tree.threshold, 0)[kept],
        left=np.where(splits, renumbered[tree.left], 0)[kept],
        label=tree.label[kept],
    )


def extra_errors(sizes: Ints, errors: Ints) -> Floats:
    """How many more errors than it made in training a leaf is charged: a binomial upper confidence limit."""
    rate = np.minimum((errors + 0.5) / sizes, 1)
    spread = Z * np.sqrt(rate * (1 - rate) / sizes + (Z / (2 * sizes)) ** 2)
    limit = (rate + Z**2 / (2 * sizes) + spread) / (1 + Z**2 / sizes)
    return np.where(errors == 0, sizes * (1 - CONFIDENCE ** (1 / sizes)), sizes * limit - errors)


@kernel
def _survivors(feature: Ints, left: Ints, charges: Floats) -> tuple[Bools, Bools]:
    """Which nodes still split, and which can still be reached. `charges` ends as those of the subtrees."""
    splits = feature != LEAF
    for node in range(len(left) - 1, -1, -1):
        if splits[node]:
            below = charges[left[node]] + charges[left[node] + 1]
            if charges[node] <= below + SLACK:
                splits[node] = False
            else:
                charges[node] = below
    kept = np.arange(len(left)) == 0
    for node in range(len(left)):
        if kept[node] and splits[node]:
            kept[left[node] : left[node] + 2] = True
    return splits, kept
