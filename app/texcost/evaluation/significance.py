"""Tests of whether one classifier is really better than another."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy  # It loads `special` on first use, which prediction never makes.

from texcost.arrays import Bools, Floats, Ints
from texcost.evaluation.bootstrap import LEVEL, group_totals, percentiles, resample
from texcost.evaluation.result import Result
from texcost.evaluation.scores import Outcomes

_ROUNDING = 1e-12
"""Relative differences below this come from the order of additions, not from the decisions."""


class CostDifference(Result):
    difference: float
    """The first's mean per image minus the second's. For costs, below 0 means that the first is cheaper."""
    interval: tuple[float, float] | None
    """A 95% interval from a paired bootstrap over groups, or null if the images are all of one group."""
    p: float
    """The chance of so large a difference, either way, if neither were better."""


def combined_f_test(differences: Floats) -> tuple[float | None, float]:
    """Alpaydin's combined 5x2cv F and its p, from (5, 2) differences in score.

    F is None where the two halves of every repeat agree exactly on a difference.
    """
    if not (largest := np.abs(differences).max()):
        return 0.0, 1.0
    scaled = differences / largest
    spread = np.sum((scaled[:, 0] - scaled[:, 1]) ** 2)
    if spread < _ROUNDING**2:
        return None, 0.0
    statistic = float(np.sum(scaled**2) / spread)
    return statistic, float(scipy.special.fdtrc(10, 5, statistic))


def mcnemar(first_right: Bools, second_right: Bools) -> float:
    """The p of McNemar's exact test, for independent images that were each tested once."""
    only = np.count_nonzero(first_right & ~second_right), np.count_nonzero(second_right & ~first_right)
    return min(1.0, 2 * float(scipy.special.bdtr(min(only), sum(only), 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, p) for p in corrected.tolist()]


def cost_difference(a: Outcomes, b: Outcomes, seed: int = 0) -> CostDifference:
    """The mean cost of `a` minus that of `b`, which hold the same images in the same order."""
    if not (np.array_equal(a.truth, b.truth) and np.array_equal(a.groups, b.groups)):
        raise ValueError("a paired test needs the same images on both sides")
    values = np.column_stack([a.costs * a.weights, b.costs * b.weights])
    return paired_differences(values, (a.weights + b.weights) / 2, a.groups, seed)[0]


def paired_differences(weighted: Floats, weights: Floats, groups: Ints, seed: int) -> list[CostDifference]:
    """The difference in mean for each pair of columns of `weighted`, in the order of `combinations`.

    `weighted` is (rows, columns): values already multiplied by the (rows,) `weights`.
    """
    totals = group_totals(np.column_stack([weighted, weights]), groups)
    sums = resample(totals, np.random.default_rng(seed))
    means = sums[:, :-1] / sums[:, -1:]
    columns = np.ascontiguousarray(totals.T)
    results = []
    for first, second in combinations(range(weighted.shape[1]), 2):
        gaps = columns[first] - columns[second]
        gaps = gaps[np.abs(gaps) > _ROUNDING * np.abs(columns[first])]
        difference, p = float(gaps.sum() / weights.sum()), _sign_flip_p(gaps)
        interval = None
        if len(totals) > 1:
            interval = percentiles(means[:, first] - means[:, second], len(totals))
            # When only a few groups differ, all one way, no resample reaches 0, though chance easily could.
            if p >= LEVEL:
                interval = min(interval[0], 0.0), max(interval[1], 0.0)
        results.append(CostDifference(difference=difference, interval=interval, p=p))
    return results


def _sign_flip_p(gaps: Floats) -> float:
    """The p of the wild bootstrap, which gives each group's difference a random sign.

    Its tail comes from the normal curve with a continuity correction. Counting draws could not give the
    small values that survive a correction over hundreds of pairs.
    """
    if not len(gaps):
        return 1.0
    scaled = gaps / np.abs(gaps).max()
    z = max(abs(scaled.sum()) - np.abs(scaled).min(), 0) / np.linalg.norm(scaled)
    return max(2 * float(scipy.special.ndtr(-z)), 2.0 ** (1 - len(gaps)))
