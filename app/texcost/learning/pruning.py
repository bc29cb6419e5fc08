"""C4.5's pessimistic pruning: as it is, and with each expected error priced by the costs."""

import numpy as np

from texcost.arrays import Bools, Features, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.forest import LEAF, Tree
from texcost.learning.growing import GrownTree

CONFIDENCE = 0.25
Z = 0.6744898
"""The normal quantile at 1 - CONFIDENCE."""
SLACK = 0.1
"""The smaller tree wins unless it is charged this much more."""


def prune_by_cost(grown: GrownTree, costs: Floats, class_sizes: Ints) -> Tree:
    """Replace each subtree that is not expected to cost less than one leaf. `class_sizes` is (classes,)."""
    mistake_costs = class_sizes @ costs / np.maximum(class_sizes.sum() - class_sizes, 1)
    extra = np.fromiter(map(extra_errors, grown.sizes, grown.errors), np.float64)
    return _cut_back(grown.tree, grown.losses + mistake_costs[grown.tree.label] * extra)


def collapse(grown: GrownTree) -> Tree:
    """Replace each subtree that makes no fewer training errors than one leaf."""
    return _cut_back(grown.tree, grown.errors.astype(np.float64))


def prune_c45(tree: Tree, values: Features, labels: Ints, classes: int) -> Tree:
    """Replace subtrees by a leaf or by their larger branch. `values` is (features, rows)."""
    feature, threshold, left = tree.feature.copy(), tree.threshold.copy(), tree.left.copy()
    label = _prune_or_raise(feature, threshold, left, values, labels, classes)
    return _reachable_part(Tree(feature, threshold, left, label))


@kernel
def extra_errors(size: int, errors: int) -> float:
    """How many more errors than it made in training a leaf is charged: a binomial upper confidence limit."""
    if errors == 0:
        return float(size * (1 - CONFIDENCE ** (1 / size)))
    if errors == size:
        return 0.0
    rate = (errors + 0.5) / size
    spread = Z * np.sqrt(rate * (1 - rate) / size + (Z / (2 * size)) ** 2)
    return float(size * (rate + Z**2 / (2 * size) + spread) / (1 + Z**2 / size) - errors)


def _cut_back(tree: Tree, leaf_charges: Floats) -> Tree:
    feature = tree.feature.copy()
    _make_leaves(feature, tree.left, leaf_charges)
    return _reachable_part(Tree(feature, tree.threshold, tree.left, tree.label))


def _reachable_part(tree: Tree) -> Tree:
    kept, splits = _reachable(tree.feature, tree.left), tree.feature != LEAF
    renumbered = np.cumsum(kept) - 1
    return Tree(
        feature=tree.feature[kept],
        threshold=np.where(splits, tree.threshold, 0)[kept],
        left=np.where(splits, renumbered[tree.left], 0)[kept],
        label=tree.label[kept],
    )


@kernel
def _make_leaves(feature: Ints, left: Ints, charges: Floats) -> None:
    """From the bottom up. `charges` begins as each node's were it a leaf, and ends as its subtree's."""
    for node in range(len(left) - 1, -1, -1):
        if feature[node] != LEAF:
            below = charges[left[node]] + charges[left[node] + 1]
            if charges[node] <= below + SLACK:
                feature[node] = LEAF
            else:
                charges[node] = below


@kernel
def _reachable(feature: Ints, left: Ints) -> Bools:
    kept = np.zeros(len(left), np.bool_)
    kept[0] = True
    for node in range(len(left)):
        if kept[node] and feature[node] != LEAF:
            kept[left[node]] = kept[left[node] + 1] = True
    return kept


@kernel
def _prune_or_raise(
    feature: Ints, threshold: Features, left: Ints, values: Features, labels: Ints, classes: int
) -> Ints:
    """Rewrite the nodes in place, and return their labels.

    A node is visited twice: with no cut yet, to divide its rows, and again once its children are pruned.
    """
    rows, counts = np.arange(len(labels)), np.empty(classes, np.int64)
    label, charges = np.zeros(len(left), np.int64), np.zeros(len(left))
    visits = [(0, 0, len(rows), 0)]
    while visits:
        node, start, stop, cut = visits.pop()
        own = rows[start:stop]
        if cut == 0:
            label[node], charges[node] = _as_leaf(own, labels, counts)
            if feature[node] != LEAF:
                cut = _partition(own, values[feature[node]], threshold[node])
                visits.append((node, start, stop, cut))
                visits.append((left[node], start, start + cut, 0))
                visits.append((left[node] + 1, start + cut, stop, 0))
            continue
        larger = left[node] + (2 * cut <= len(own))
        as_it_is = charges[left[node]] + charges[left[node] + 1]
        raised = _charge_of_branch(larger, own, feature, threshold, left, values, labels, counts)
        if charges[node] <= min(as_it_is, raised) + SLACK:
            feature[node] = LEAF
        elif raised <= as_it_is + SLACK:
            feature[node], threshold[node], left[node] = feature[larger], threshold[larger], left[larger]
            visits.append((node, start, stop, 0))
        else:
            charges[node] = as_it_is
    return label


@kernel
def _charge_of_branch(
    top: int,
    rows: Ints,
    feature: Ints,
    threshold: Features,
    left: Ints,
    values: Features,
    labels: Ints,
    counts: Ints,
) -> float:
    """What the subtree at `top` is charged when `rows` go down it and label its leaves anew."""
    charge = 0.0
    visits = [(top, 0, len(rows))]
    while visits:
        node, start, stop = visits.pop()
        if feature[node] == LEAF:
            charge += _as_leaf(rows[start:stop], labels, counts)[1]
        else:
            middle = start + _partition(rows[start:stop], values[feature[node]], threshold[node])
            visits.append((left[node], start, middle))
            visits.append((left[node] + 1, middle, stop))
    return charge


@kernel
def _as_leaf(rows: Ints, labels: Ints, counts: Ints) -> tuple[int, float]:
    """The commonest label, and the charge for a leaf that bears it. `counts` is scratch."""
    counts[:] = 0
    for row in rows:
        counts[labels[row]] += 1
    label = int(counts.argmax())
    errors = len(rows) - counts[label]
    return label, errors + extra_errors(len(rows), errors)


@kernel
def _partition(rows: Ints, column: Features, threshold: float) -> int:
    """Move the rows that go left to the front, and count them."""
    lefts = 0
    for position in range(len(rows)):
        if column[rows[position]] <= threshold:
            rows[lefts], rows[position] = rows[position], rows[lefts]
            lefts += 1
    return lefts
