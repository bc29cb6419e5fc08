"""Growing one cost-sensitive tree from columns that were sorted once for all trees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools, Features, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.forest import LEAF, Tree

Rows = NDArray[np.uint32]
"""Unsigned, so that the kernels index with no test for a negative number."""

LEAST_LEAF = 2
LEAST_GAIN = 1e-9 * np.log(2)
TIE = 1e-9
BINS = 1024


@dataclass(frozen=True, eq=False)
class SortedColumns:
    values: Features
    """(features, all rows)."""
    order: Rows
    """(features, rows in use): row numbers by ascending value."""

    @classmethod
    def of(cls, features: Features) -> "SortedColumns":
        values = np.array(features.T, dtype=np.float32, order="C")
        order = np.empty(values.shape, np.uint32)
        for column, rows in zip(values, order, strict=True):
            rows[:] = column.argsort()
        return cls(values, order)

    def keeping(self, rows: Bools) -> "SortedColumns":
        """The same columns with only the rows in this (all rows,) mask in use."""
        return SortedColumns(self.values, self.order[rows[self.order]].reshape(len(self.order), -1))


@dataclass(frozen=True, eq=False)
class GrownTree:
    tree: Tree
    sizes: Ints
    """(nodes,), the training rows that reach each node."""
    errors: Ints
    """(nodes,), how many of them are not of the node's label."""
    losses: Floats
    """(nodes,), what those mistakes cost."""


def grow_tree(columns: SortedColumns, labels: Ints, costs: Floats, subspace: Ints) -> GrownTree:
    """Split by cost-weighted information gain until no mistake costs anything or no cut gains.

    `costs` comes from `growing_costs`. `subspace` lists the features to use; a tie goes to the one listed
    first, then to the lowest threshold.
    """
    feature, threshold, left, label, sizes, errors, losses = _grow(
        columns.values, columns.order[subspace], subspace, labels.astype(np.uint32), costs, _ENTROPY_CEILING
    )
    return GrownTree(Tree(feature, threshold, left, label), sizes, errors, losses)


def _entropy_ceiling() -> Floats:
    """(BINS + 1,): entry b is no less than the entropy of any two-way share from b / BINS to (b + 1) / BINS."""
    share = np.arange(1, BINS) / BINS
    edges = np.concatenate(([0], -share * np.log(share) - (1 - share) * np.log1p(-share), [0, 0]))
    ceiling: Floats = np.maximum(edges[:-1], edges[1:]) + TIE
    return ceiling


_ENTROPY_CEILING = _entropy_ceiling()


@kernel
def _grow(
    values: Features, order: Rows, subspace: Ints, labels: Rows, costs: Floats, ceiling: Floats
) -> tuple[Ints, Features, Ints, Ints, Ints, Ints, Floats]:
    """Each node owns the same stretch of every line of `order`, which stays sorted as it is divided."""
    rows = order.shape[1]
    weights = costs.sum(axis=1) / (len(costs) - 1)
    n_log_n = np.arange(rows + 1) * np.log(np.maximum(np.arange(rows + 1), 1))
    goes_left = np.zeros(len(labels), np.uint32)
    spare = np.empty(rows, np.uint32)

    # A leaf below the root has two rows or more, so there are at most as many nodes as rows.
    feature, left = np.full(rows, LEAF), np.zeros(rows, np.int64)
    threshold, losses = np.zeros(rows, np.float32), np.zeros(rows)
    label, errors = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    starts, sizes = np.zeros(rows, np.int64), np.full(rows, rows)

    node, nodes = -1, 1
    while node + 1 < nodes:
        node += 1
        start, stop = starts[node], starts[node] + sizes[node]
        counts = np.zeros(len(costs), np.int64)
        for row in order[0, start:stop]:
            counts[labels[row]] += 1
        label[node], losses[node] = _cheapest_label(counts, costs)
        errors[node] = sizes[node] - counts[label[node]]
        if losses[node] == 0 or sizes[node] < 2 * LEAST_LEAF:
            continue
        line, cut = _best_cut(values, order, start, stop, subspace, labels, counts, weights, n_log_n, ceiling)
        if cut == 0:
            continue

        feature[node], left[node] = subspace[line], nodes
        low = values[feature[node], order[line, start + cut - 1]]
        high = values[feature[node], order[line, start + cut]]
        middle = np.float32((np.float64(low) + np.float64(high)) / 2)
        threshold[node] = middle if middle < high else low
        for position in range(start, stop):
            goes_left[order[line, position]] = position < start + cut
        for line in range(len(order)):
            _divide(order[line, start:stop], goes_left, spare)
        starts[nodes], sizes[nodes] = start, cut
        starts[nodes + 1], sizes[nodes + 1] = start + cut, sizes[node] - cut
        nodes += 2

    return (
        feature[:nodes].copy(),
        threshold[:nodes].copy(),
        left[:nodes].copy(),
        label[:nodes].copy(),
        sizes[:nodes],
        errors[:nodes],
        losses[:nodes],
    )


@kernel
def _cheapest_label(counts: Ints, costs: Floats) -> tuple[int, float]:
    losses = np.zeros(len(costs))
    for true in np.flatnonzero(counts):
        for predicted in range(len(costs)):
            losses[predicted] += counts[true] * costs[true, predicted]
    label = int(np.argmax(losses <= losses.min() * (1 + TIE)))
    return label, losses[label]


@kernel
def _best_cut(
    values: Features,
    order: Rows,
    start: int,
    stop: int,
    subspace: Ints,
    labels: Rows,
    counts: Ints,
    weights: Floats,
    n_log_n: Floats,
    ceiling: Floats,
) -> tuple[int, int]:
    """The line of `order` to cut and how many rows go left, which is 0 if no cut gains.

    With T(n) = n ln n and H the entropy of a two-way share, in nats,

        mass * gain = mass * H(left mass / mass) + sum over classes of weight * (T(left) + T(right) - T(all)).

    Moving one row left changes one term of the sum, by a step that is the same for every feature. H needs
    logarithms, so it is computed only for the few cuts that could win with H at its tabulated ceiling.
    """
    present = np.flatnonzero(counts)
    mass = (weights * counts).sum()
    shares = weights / mass
    bins_per_row = shares * BINS
    steps = np.empty(stop - start)
    first_step = np.zeros(len(counts), np.uint32)
    filled = 0
    for label in present:
        first_step[label] = filled
        for moved in range(counts[label]):
            rest = counts[label] - moved
            change = n_log_n[moved + 1] - n_log_n[moved] + n_log_n[rest - 1] - n_log_n[rest]
            steps[filled] = shares[label] * change
            filled += 1

    next_step = first_step.copy()
    best_line, best_cut, to_beat = 0, 0, LEAST_GAIN
    for line in range(len(order)):
        rows, column = order[line, start:stop], values[subspace[line]]
        if column[rows[0]] == column[rows[-1]]:
            continue
        for label in present:
            next_step[label] = first_step[label]
        total, left_bins = 0.0, 0.0
        for last in range(len(rows) - LEAST_LEAF):
            label = labels[rows[last]]
            total += steps[next_step[label]]
            next_step[label] += 1
            left_bins += bins_per_row[label]
            if total + ceiling[np.uint32(left_bins)] <= to_beat:
                continue
            share = left_bins / BINS
            if last + 1 >= LEAST_LEAF and column[rows[last]] < column[rows[last + 1]] and 0 < share < 1:
                gain = total - share * np.log(share) - (1 - share) * np.log(1 - share)
                if gain > to_beat:
                    best_line, best_cut, to_beat = line, last + 1, gain * (1 + TIE)
    return best_line, best_cut


@kernel
def _divide(rows: Rows, goes_left: Rows, spare: Rows) -> None:
    """Move the rows that go left to the front, keeping each side's order. Writing both ways avoids a branch."""
    lefts, rights = np.uint64(0), np.uint64(0)
    for row in rows:
        rows[lefts] = spare[rights] = row
        lefts += goes_left[row]
        rights += np.uint64(1) - goes_left[row]
    for position in range(rights):
        rows[lefts + np.uint64(position)] = spare[position]
