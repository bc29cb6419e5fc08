"""Other views of thumbnails: their fine grain, and the quarter turns and mirror images that augment data."""

import numpy as np

from texcost.arrays import Features
from texcost.evaluation.hamming import nearest_earlier_and_later

_SIDE = 24

_PLACES = np.arange(_SIDE * _SIDE).reshape(_SIDE, _SIDE)
TURNS = np.array([np.rot90(side, quarters).ravel() for side in (_PLACES, _PLACES.T) for quarters in range(4)])
"""(8, values), the orders of a thumbnail's values in each orientation. The first is its own."""

_CLIPPED = 8
_BLOCK = 2048
_LEAST_CORRELATION = 0.7


def grain_of(thumbnails: Features) -> Features:
    """With their strongest patterns cut down: different images share weaves and outlines, of low rank."""
    grain = np.empty((len(thumbnails), _SIDE, _SIDE), np.float32)
    for start in range(0, len(thumbnails), _BLOCK):
        block = slice(start, start + _BLOCK)
        left, strengths, right = np.linalg.svd(thumbnails[block].reshape(-1, _SIDE, _SIDE).astype(np.float64))
        grain[block] = (left * np.minimum(strengths, strengths[:, [_CLIPPED]])[:, None]) @ right
    return grain.reshape(-1, _SIDE * _SIDE)


def aligned(thumbnails: Features) -> Features:
    """The thumbnails, with each turned or mirrored copy of an earlier one turned back to match it."""
    earlier, _ = nearest_earlier_and_later(_whichever_way_up(thumbnails))
    matches = thumbnails[earlier]
    correlations = [np.einsum("ij,ij->i", thumbnails.take(turn, axis=1), matches) for turn in TURNS]
    result = thumbnails.copy()
    # In order, since the earlier one may itself have been turned.
    for row in np.flatnonzero(np.max(correlations, axis=0) >= _LEAST_CORRELATION):
        turned = thumbnails[row, TURNS]
        fits = turned @ result[earlier[row]]
        if fits[0] < _LEAST_CORRELATION:
            best = turned[fits.argmax()]
            own, other = grain_of(np.array([best, result[earlier[row]]]))
            if own @ other >= _LEAST_CORRELATION * np.linalg.norm(own) * np.linalg.norm(other):
                result[row] = best
    return result


def _whichever_way_up(thumbnails: Features) -> Features:
    """(rows, values) that no turn changes: mirroring changes only the signs of a cosine transform."""
    from scipy import fft

    sizes = np.abs(fft.dctn(thumbnails.reshape(-1, _SIDE, _SIDE), axes=(1, 2), norm="ortho"))
    transposed = sizes.transpose(0, 2, 1)
    values = np.where(np.tri(_SIDE, dtype=bool), np.maximum(sizes, transposed), np.minimum(sizes, transposed))
    centred: Features = (values - values.mean(axis=0)).reshape(len(values), -1)
    return centred
