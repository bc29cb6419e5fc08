"""Nested cross-validation, so that what is tuned for a report has not seen the rows that it is scored on.

Leaving those rows out of the tuning is not enough. The other rows' held-out scores come from models that were
trained on them, and a chance likeness that helps one way round also helps the other.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools, Ints
from texcost.learning.folds import Fold

_MOST_PARTS = 5


def report_parts(folds: Sequence[Fold]) -> list[Bools]:
    """The held-out rows of the folds, joined into a few parts, as each part is tuned for on its own."""
    masks = [fold.held_out for fold in folds]
    return [np.logical_or.reduce(masks[part::_MOST_PARTS]) for part in range(min(_MOST_PARTS, len(masks)))]


def inner_folds(labels: Ints, parts: Sequence[Bools]) -> list[Fold]:
    """A fold for each pair of parts. It trains on neither, so either's scores can tune for the other."""
    folds = []
    for one, other in combinations(parts, 2):
        training = ~(one | other)
        held_out = ~training & np.isin(labels, labels[training])
        if held_out.any() and len(np.unique(labels[training])) > 1:
            folds.append(Fold(training, held_out))
    return folds


def scores_without(
    part: Bools, labels: Ints, inner: Sequence[tuple[Fold, NDArray[Any]]], scores: NDArray[Any], scored: Bools
) -> tuple[NDArray[Any], Bools]:
    """The held-out scores to tune on for one part, and the rows that have them.

    `scores` is (..., rows, classes), and each inner fold comes with the same for its held-out rows.
    Where those cover fewer than two classes, the result is the other parts' `scores`.
    """
    unseen, known = np.zeros_like(scores), np.zeros_like(scored)
    for fold, own in inner:
        if not (fold.training & part).any():
            unseen[..., fold.held_out, :] = own
            known |= fold.held_out & ~part
    return (unseen, known) if len(np.unique(labels[known])) > 1 else (scores, scored & ~part)
