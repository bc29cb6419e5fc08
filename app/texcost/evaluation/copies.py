"""Copies of training images, found from sketches that are small enough to keep in a model's file."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools, Bytes, Features, Floats, Ints
from texcost.compiled import kernel

_SIDE = 24
_BITS = _SIDE * _SIDE
SKETCH_BYTES = _BITS // 8

_FLIPS = np.where(np.unpackbits(np.frombuffer(hashlib.shake_128().digest(SKETCH_BYTES), np.uint8)), -1, 1)
"""From a hash, since NumPy may change its random streams and stored sketches must stay comparable."""
_CLIPPED = 8
_BLOCK = 2048

_MARGIN = 0.7
"""How far a copy's match stands out from the rival, in Fisher's z."""
_CHANCE = 0.15
"""The least correlation that a rival is taken to have."""
_RIVAL, _FAR_RIVAL, _CLOSE = 2, 15, 0.96
"""The rival is the third best match. For a very close match it is the 16th, as training may hold repeats."""


def sketches(thumbnails: Features) -> Bytes:
    """(rows, SKETCH_BYTES), the packed signs of each thumbnail's fine grain after a fixed random rotation.

    The share of bits in which two sketches differ is their angle over pi. A flat image gives zeros.
    """
    from scipy import fft

    packed = np.empty((len(thumbnails), SKETCH_BYTES), np.uint8)
    for start in range(0, len(thumbnails), _BLOCK):
        block = slice(start, start + _BLOCK)
        left, strengths, right = np.linalg.svd(thumbnails[block].reshape(-1, _SIDE, _SIDE).astype(np.float64))
        # Weaves, checks and outlines are of low rank, and different images share them.
        grain = (left * np.minimum(strengths, strengths[:, [_CLIPPED]])[:, None]) @ right
        packed[block] = np.packbits(fft.dct(grain.reshape(-1, _BITS) * _FLIPS, norm="ortho") > 0, axis=1)
    return packed


def near_copies(sketches: Bytes, trained_sketches: Bytes) -> Bools:
    """(rows,), true where a row is much more like one training image than it is like the others.

    No fixed likeness would do: different parts in one fixture are more alike than a tile and its JPEG.
    """
    trained = trained_sketches[trained_sketches.any(axis=1)]
    if not len(trained):
        return np.zeros(len(sketches), bool)
    kept = min(_FAR_RIVAL + 1, len(trained))
    distances = _least_distances(_words(sketches), np.ascontiguousarray(_words(trained).T), kept)
    # Half a bit keeps Fisher's z finite.
    correlations: Floats = np.cos(np.pi * np.maximum(distances, 0.5) / _BITS)
    best = correlations[:, 0]
    rival = np.where(best >= _CLOSE, correlations[:, -1], correlations[:, min(_RIVAL, kept - 1)])
    stands_out = best > np.tanh(np.arctanh(np.maximum(rival, _CHANCE)) + _MARGIN)
    copies: Bools = stands_out & sketches.any(axis=1)
    return copies


def _words(packed: Bytes) -> NDArray[np.uint64]:
    return np.array(packed, order="C").view(np.uint64)


@kernel
def _least_distances(rows: NDArray[np.uint64], trained: NDArray[np.uint64], kept: int) -> Ints:
    """(rows, kept), each row's least Hamming distances in rising order. `trained` is (words, images)."""
    least = np.full((len(rows), kept), _BITS, np.int64)
    distances = np.empty(_BLOCK, np.int64)
    for start in range(0, trained.shape[1], _BLOCK):
        count = min(_BLOCK, trained.shape[1] - start)
        for row in range(len(rows)):
            distances[:] = 0
            for word in range(len(trained)):
                own, others = rows[row, word], trained[word, start : start + count]
                for other in range(count):
                    distances[other] += _bit_count(own ^ others[other])
            for other in range(count):
                place = kept - 1
                if distances[other] < least[row, place]:
                    while place and distances[other] < least[row, place - 1]:
                        least[row, place] = least[row, place - 1]
                        place -= 1
                    least[row, place] = distances[other]
    return least


@kernel
def _bit_count(word: np.uint64) -> np.int64:
    """LLVM turns this loop into one instruction."""
    count = np.int64(0)
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count
