"""Whether a number that is no part of the texture, such as an image's width, gives the class away."""

import numpy as np

from texcost.arrays import Floats, Ints

_SHUFFLES = 99
_BINS_PER_CLASS = 4
_LEAST_ROWS_PER_BIN = 4
_MOST_BINS = 128
_ROUNDING = 1e-9


def gives_away(values: Floats, labels: Ints, groups: Ints, least: float) -> bool:
    """Whether the class explains the share `least` of `values`, beyond what shuffled labels explain."""
    if values.min() == values.max():
        return False
    bins = _bins(values, labels)
    if (found := _explained(bins, labels)) < least:
        return False
    rng = np.random.default_rng(0)
    if any(_explained(bins, rng.permutation(labels)) > found - _ROUNDING for _ in range(_SHUFFLES)):
        return False
    # The images of a group tend to share a size, so a few groups explain more by chance than their images do.
    (_, sources), source = np.unique([groups, labels], axis=1, return_inverse=True)
    chance = np.mean([_explained(bins, rng.permutation(sources)[source]) for _ in range(_SHUFFLES)])
    return bool(found - chance > least * (1 - chance) + _ROUNDING)


def _bins(values: Floats, labels: Ints) -> Ints:
    """(rows,). Quantiles in which every class weighs the same, and which never part equal values."""
    sizes = np.bincount(labels)
    count = np.clip(min(_BINS_PER_CLASS * len(sizes), len(labels) // _LEAST_ROWS_PER_BIN), 2, _MOST_BINS)
    ranks = np.unique(values, return_inverse=True)[1]
    shares = np.bincount(ranks, 1 / sizes[labels]) / len(sizes)
    bins: Ints = np.unique(((shares.cumsum() - shares / 2) * count).astype(int), return_inverse=True)[1]
    return bins[ranks]


def _explained(bins: Ints, labels: Ints) -> float:
    """The square of the maximal correlation between bin and class, with classes of equal weight.

    It is 1 where some classes share no bin with the rest, however many classes there are.
    """
    shape = labels.max() + 1, bins.max() + 1
    table = np.bincount(labels * shape[1] + bins, minlength=shape[0] * shape[1]).reshape(shape)
    shares = table / table.sum(axis=1, keepdims=True)
    scaled = shares / np.sqrt(shares.sum(axis=0))
    # The largest eigenvalue is always 1.
    return float(np.linalg.eigvalsh(scaled.T @ scaled)[-2]) if shape[1] > 1 else 0.0
