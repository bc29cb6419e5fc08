"""Copies of training images, found from sketches that are small enough to keep in a model's file."""

import numpy as np

from texcost.arrays import Bools, Bytes, Features, Floats
from texcost.evaluation.hamming import BITS, least_distances, rotated_signs
from texcost.evaluation.thumbnails import TURNS, grain_of

SKETCH_BYTES = BITS // 8


_MARGIN = 0.7
"""How far a copy's match stands out from the rival, in Fisher's z."""
_CHANCE = 0.15
"""The least correlation that a rival is taken to have."""
_RIVAL, _FAR_RIVAL, _CLOSE = 2, 15, 0.96
"""The rival is the third best match. For a very close match it is the 16th, as training may hold repeats."""


def sketches(thumbnails: Features) -> Bytes:
    """(rows, SKETCH_BYTES), the rotated signs of each thumbnail's fine grain. A flat image gives zeros."""
    return rotated_signs(grain_of(thumbnails))


def copies_among(thumbnails: Features, trained_sketches: Bytes) -> Bools:
    """(rows,), true where an image is a near-copy of a training image, however it is turned or mirrored."""
    grain = grain_of(thumbnails)
    found = [near_copies(rotated_signs(grain.take(turn, axis=1)), trained_sketches) for turn in TURNS]
    copies: Bools = np.logical_or.reduce(found)
    return copies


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
