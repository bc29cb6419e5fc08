"""Copies of training images, found from sketches that are small enough to keep in a model's file."""

import numpy as np

from texcost.arrays import Bools, Bytes, Features, Floats
from texcost.evaluation.hamming import BITS, least_distances, rotated_signs

SKETCH_BYTES = BITS // 8

_SIDE = 24
_CLIPPED = 8
_BLOCK = 2048

_MARGIN = 0.7
"""How far a copy's match stands out from the rival, in Fisher's z."""
_CHANCE = 0.15
"""The least correlation that a rival is taken to have."""
_RIVAL, _FAR_RIVAL, _CLOSE = 2, 15, 0.96
"""The rival is the third best match. For a very close match it is the 16th, as training may hold repeats."""


def sketches(thumbnails: Features) -> Bytes:
    """(rows, SKETCH_BYTES), the rotated signs of each thumbnail's fine grain. A flat image gives zeros."""
    packed = np.empty((len(thumbnails), SKETCH_BYTES), np.uint8)
    for start in range(0, len(thumbnails), _BLOCK):
        block = slice(start, start + _BLOCK)
        left, strengths, right = np.linalg.svd(thumbnails[block].reshape(-1, _SIDE, _SIDE).astype(np.float64))
        # Weaves, checks and outlines are of low rank, and different images share them.
        grain = (left * np.minimum(strengths, strengths[:, [_CLIPPED]])[:, None]) @ right
        packed[block] = rotated_signs(grain.reshape(-1, BITS))
    return packed


def near_copies(sketches: Bytes, trained_sketches: Bytes) -> Bools:
    """(rows,), true where a row is much more like one training image than it is like the others.

    No fixed likeness would do: different parts in one fixture are more alike than a tile and its JPEG.
    """
    trained = trained_sketches[trained_sketches.any(axis=1)]
    if not len(trained):
        return np.zeros(len(sketches), bool)
    kept = min(_FAR_RIVAL + 1, len(trained))
    distances = least_distances(sketches, trained, kept)
    # Half a bit keeps Fisher's z finite.
    correlations: Floats = np.cos(np.pi * np.maximum(distances, 0.5) / BITS)
    best = correlations[:, 0]
    rival = np.where(best >= _CLOSE, correlations[:, -1], correlations[:, min(_RIVAL, kept - 1)])
    stands_out = best > np.tanh(np.arctanh(np.maximum(rival, _CHANCE)) + _MARGIN)
    copies: Bools = stands_out & sketches.any(axis=1)
    return copies
