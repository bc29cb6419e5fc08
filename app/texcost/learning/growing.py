"""Growing one tree, by EG2 or as C4.5 does, from columns that were sorted once for all trees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.forest import LEAF, Tree
from texcost.learning.training import class_weights

Rows = NDArray[np.uint32]
"""Unsigned, so that the kernels index with no test for a negative number."""

Sweep = tuple[Rows, Floats, Rows, Rows, Floats, Floats]
"""What one node's features share as their cuts are tried. See `_plan_sweep`."""

LEAST_LEAF = 2
LEAST_GAIN = 1e-9 * np.log(2)
TIE = 1e-9
BINS = 1024

C45_LEAST_GAP = 1e-5
"""C4.5 takes values that are no further apart than this for equal."""
C45_GAIN_SLACK = 1e-3 * np.log(2)


@dataclass(frozen=True, eq=False)
class SortedColumns:
    values: Features
    """(features, rows)."""
    order: Rows
    """(features, rows): row numbers by ascending value."""

    @classmethod
    def of(cls, features: Features) -> "SortedColumns":
        values = np.array(features.T, dtype=np.float32, order="C")
        order = np.empty(values.shape, np.uint32)
        for column, rows in zip(values, order, strict=True):
            rows[:] = column.argsort()
        return cls(values, order)


@dataclass(frozen=True, eq=False)
class GrownTree:
    tree: Tree
    sizes: Ints
    """(nodes,), the training rows that reach each node."""
    errors: Ints
    """(nodes,), how many of them are not of the node's label."""
    losses: Floats
    """(nodes,), what those mistakes cost."""


def grow_eg2(
    columns: SortedColumns, labels: Ints, costs: Floats, subspace: Ints, prices: Floats
) -> GrownTree:
    """Split by cost-weighted information gain until no mistake costs anything or no cut gains.

    `costs` comes from `growing_costs`, and `prices` is EG2's (features,) divisor, (cost + 1) ** omega.
    `subspace` lists the features to use; a tie goes to the one listed first, then to the lowest threshold.
    """
    return _grown(columns, labels, costs, subspace, prices, by_gain_ratio=False)


def grow_c45(columns: SortedColumns, labels: Ints, classes: int, subspace: Ints) -> GrownTree:
    """Split by gain ratio until the leaves are pure or no cut pays for itself."""
    unpriced = np.ones(len(columns.values))
    grown = _grown(columns, labels, 1 - np.eye(classes), subspace, unpriced, by_gain_ratio=True)
    _lower_to_training_values(grown.tree.feature, grown.tree.threshold, columns.values, columns.order)
    return grown


def _grown(
    columns: SortedColumns, labels: Ints, costs: Floats, subspace: Ints, prices: Floats, by_gain_ratio: bool
) -> GrownTree:
    order, unsigned = columns.order[subspace], labels.astype(np.uint32)
    feature, threshold, left, label, sizes, errors, losses = _grow(
        columns.values,
        order,
        subspace,
        unsigned,
        costs,
        class_weights(costs),
        prices,
        by_gain_ratio,
        _ENTROPY_CEILING,
    )
    return GrownTree(Tree(feature, threshold, left, label), sizes, errors, losses)


def _entropy_ceiling() -> Floats:
    """(BINS + 1,): entry b is at least the entropy of any two-way share from b / BINS to (b + 1) / BINS."""
    share = np.arange(1, BINS) / BINS
    edges = np.concatenate(([0], -share * np.log(share) - (1 - share) * np.log1p(-share), [0, 0]))
    ceiling: Floats = np.maximum(edges[:-1], edges[1:]) + TIE
    return ceiling


_ENTROPY_CEILING = _entropy_ceiling()


@kernel
def _grow(
    values: Features,
    order: Rows,
    subspace: Ints,
    labels: Rows,
    costs: Floats,
    weights: Floats,
    prices: Floats,
    by_gain_ratio: bool,
    ceiling: Floats,
) -> tuple[Ints, Features, Ints, Ints, Ints, Ints, Floats]:
    """Each node owns the same stretch of every line of `order`, which stays sorted as it is divided."""
    rows = order.shape[1]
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
        sweep = _plan_sweep(labels, counts, weights, n_log_n, ceiling)
        if by_gain_ratio:
            line, cut = _best_gain_ratio(values, order, start, stop, subspace, sweep, len(costs))
        else:
            line, cut = _best_eg2(values, order, start, stop, subspace, sweep, prices)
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
def _plan_sweep(labels: Rows, counts: Ints, weights: Floats, n_log_n: Floats, ceiling: Floats) -> Sweep:
    """With T(n) = n ln n and H the entropy of a two-way share, in nats,

        gain = H(left mass / mass) + sum over classes of weight / mass * (T(left) + T(right) - T(all)).

    Moving one row left changes one term of the sum, by a step that is the same for every feature. The steps
    are listed class by class.
    """
    shares = weights / (weights * counts).sum()
    steps = np.empty(counts.sum())
    first_step = np.zeros(len(counts), np.uint32)
    filled = 0
    for label in range(len(counts)):
        first_step[label] = filled
        for moved in range(counts[label]):
            rest = counts[label] - moved
            change = n_log_n[moved + 1] - n_log_n[moved] + n_log_n[rest - 1] - n_log_n[rest]
            steps[filled] = shares[label] * change
            filled += 1
    return labels, steps, first_step, first_step.copy(), shares * BINS, ceiling


@kernel
def _best_cut(
    rows: Rows, column: Features, sweep: Sweep, least: int, gap: float, to_beat: float
) -> tuple[int, float]:
    """How many of the sorted rows go left at the first cut of highest gain, and that gain in nats.

    A cut leaves `least` rows on each side, parts values more than `gap` apart, and gains more than `to_beat`.
    With no such cut, 0 rows go left. H needs logarithms, so it is computed only for the few cuts that could
    win with H at its tabulated ceiling.
    """
    labels, steps, first_step, next_step, bins_per_row, ceiling = sweep
    for label in range(len(first_step)):
        next_step[label] = first_step[label]
    best_cut, best_gain = 0, 0.0
    total, left_bins = 0.0, 0.0
    for last in range(len(rows) - least):
        own = labels[rows[last]]
        total += steps[next_step[own]]
        next_step[own] += 1
        left_bins += bins_per_row[own]
        if total + ceiling[np.uint32(left_bins)] <= to_beat:
            continue
        share = left_bins / BINS
        if last + 1 >= least and column[rows[last + 1]] - column[rows[last]] > gap and 0 < share < 1:
            gain = total + _entropy(share)
            if gain > to_beat:
                best_cut, best_gain, to_beat = last + 1, gain, gain * (1 + TIE)
    return best_cut, best_gain


@kernel
def _entropy(share: float) -> float:
    return float(-share * np.log(share) - (1 - share) * np.log(1 - share))


@kernel
def _best_eg2(
    values: Features, order: Rows, start: int, stop: int, subspace: Ints, sweep: Sweep, prices: Floats
) -> tuple[int, int]:
    """The line of `order` and the cut with the highest (2 ** bits gained - 1) / price."""
    best_line, best_cut, best_score = 0, 0, 0.0
    price, to_beat = np.nan, np.nan
    for line, feature in enumerate(subspace):
        rows, column = order[line, start:stop], values[feature]
        if column[rows[0]] == column[rows[-1]]:
            continue
        if prices[feature] != price:
            price = prices[feature]
            to_beat = max(np.log1p(best_score * price) * (1 + TIE), LEAST_GAIN)
        cut, gain = _best_cut(rows, column, sweep, LEAST_LEAF, 0.0, to_beat)
        if cut:
            best_line, best_cut, best_score, to_beat = line, cut, np.expm1(gain) / price, gain * (1 + TIE)
    return best_line, best_cut


@kernel
def _best_gain_ratio(
    values: Features, order: Rows, start: int, stop: int, subspace: Ints, sweep: Sweep, classes: int
) -> tuple[int, int]:
    """The line of `order` and the cut with the highest gain ratio, among those of at least average gain."""
    size = stop - start
    least = min(max(LEAST_LEAF, -(-size // (10 * classes))), 25)
    cuts, gains = np.zeros(len(order), np.int64), np.zeros(len(order))
    for line, feature in enumerate(subspace):
        rows, column = order[line, start:stop], values[feature]
        choices, low = 0, column[rows[least - 1]]
        for row in rows[least : size - least + 1]:
            choices += column[row] - low > C45_LEAST_GAP
            low = column[row]
        if choices:
            # Naming one cut among many takes information, which the gain must repay.
            naming = np.log(choices) / size
            cuts[line], gain = _best_cut(rows, column, sweep, least, C45_LEAST_GAP, naming + LEAST_GAIN)
            gains[line] = gain - naming if cuts[line] else 0.0

    enough = gains.sum() / max(np.count_nonzero(cuts), 1) - C45_GAIN_SLACK
    best_line, best_cut, best_ratio = 0, 0, 0.0
    for line in range(len(order)):
        if cuts[line] and gains[line] >= enough:
            ratio = gains[line] / _entropy(cuts[line] / size)
            if ratio > best_ratio * (1 + TIE):
                best_line, best_cut, best_ratio = line, cuts[line], ratio
    return best_line, best_cut


@kernel
def _divide(rows: Rows, goes_left: Rows, spare: Rows) -> None:
    """Move the left side's rows to the front, keeping each side's order. Writing both avoids a branch."""
    lefts, rights = np.uint64(0), np.uint64(0)
    for row in rows:
        rows[lefts] = spare[rights] = row
        lefts += goes_left[row]
        rights += np.uint64(1) - goes_left[row]
    for position in range(rights):
        rows[lefts + np.uint64(position)] = spare[position]


@kernel
def _lower_to_training_values(feature: Ints, threshold: Features, values: Features, order: Rows) -> None:
    """Move each threshold down to the nearest value of any training row, as C4.5 does."""
    for node in range(len(feature)):
        if feature[node] != LEAF:
            column, rows = values[feature[node]], order[feature[node]]
            low, high = 0, len(rows) - 1
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if column[rows[middle]] <= threshold[node] else (low, middle)
            threshold[node] = column[rows[low]]
