"""Resampling of whole groups, since the images of one patient, slide or part succeed or fail together."""

import numpy as np
import scipy  # It loads `special` on first use, which prediction never makes.

from texcost.arrays import Floats, Ints

LEVEL = 0.05
"""Intervals hold 1 - LEVEL, and tests reject below it."""

_DRAWS = 2000
_MOST_UNITS = 1000


def group_totals(values: Floats, groups: Ints) -> Floats:
    """(groups, columns), the sums of `values`, which is (rows, columns)."""
    _, group = np.unique(groups, return_inverse=True)
    return np.column_stack([np.bincount(group, column) for column in values.T])


def resample(totals: Floats, rng: np.random.Generator) -> Floats:
    """(draws, columns), sums of the rows of `totals` under the weights of Rubin's Bayesian bootstrap."""
    units = _bundled(totals, rng)
    return rng.standard_exponential((_DRAWS, len(units))) @ units


def resample_new(totals: Floats, rng: np.random.Generator) -> Floats:
    """As `resample`, but each draw is a new sample of as many groups from a population so weighted."""
    units = _bundled(totals, rng)
    # A Poisson count whose mean is exponential is geometric.
    counts: Floats = np.floor(rng.standard_exponential((_DRAWS, len(units))) / np.log(2))
    return counts @ units


def percentiles(draws: Floats, groups: int) -> tuple[float, float]:
    """Hesterberg's expanded percentile interval, which widens for few groups as Student's t does."""
    tail = scipy.special.ndtr(np.sqrt(groups / (groups - 1)) * scipy.special.stdtrit(groups - 1, LEVEL / 2))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return float(low), float(high)


def _bundled(totals: Floats, rng: np.random.Generator) -> Floats:
    """Sums of random groups are as independent as the groups, and bound the time that resampling takes."""
    if len(totals) <= _MOST_UNITS:
        return totals
    return group_totals(totals, rng.permutation(len(totals)) % _MOST_UNITS)
