"""Thumbnails as strings of bits, and searches for the nearest, which are many times faster than on floats."""

import hashlib
import math
from collections.abc import Iterator

import numpy as np
import scipy  # It loads `fft` and `special` on first use, which prediction never makes.
from numpy.typing import NDArray

from texcost.arrays import Bytes, Features, Floats, Ints
from texcost.compiled import kernel

BITS = 576
_WORDS = BITS // 64
_FLIPS = np.unpackbits(np.frombuffer(hashlib.shake_128().digest(BITS // 8), np.uint8)).astype(bool)
"""From a hash, since NumPy may change its random streams and stored bits must stay comparable."""
_BLOCK = 128
_ROW, _FAR = 0xFFFF_FFFF, (BITS + 1) << 32
_MOST_COMPARED = 12_000
"""With about how many others each row is compared. Up to this many rows, that is all of them."""

Words = NDArray[np.uint64]
"""(_WORDS, rows), so that a kernel compares one row with several at a time."""


def rotated_signs(points: Features | Floats) -> Bytes:
    """(rows, BITS / 8), the packed signs of (rows, BITS) points after a fixed random rotation.

    The share of bits in which two rows differ is their angle over pi (Charikar, 2002).
    """
    return np.packbits(_rotated(points) > 0, axis=1)


def _rotated(points: Features | Floats) -> Features | Floats:
    rotated: Features = scipy.fft.dct(
        points * np.where(_FLIPS, np.int8(-1), np.int8(1)), norm="ortho", overwrite_x=True
    )
    return rotated


def least_distances(signs: Bytes, others: Bytes, kept: int) -> Ints:
    """(rows, kept), each row's least distances to the others, in rising order."""
    return _least_distances(_words(signs), _words(others), kept)


def nearest_earlier_and_later(points: Features) -> Ints:
    """(2, rows) row numbers, by the distance of `rotated_signs`. A row that has none is its own."""
    rotated = _rotated(points)
    signs = np.packbits(rotated > 0, axis=1)
    nearest: Ints = np.full((2, len(signs)), _FAR) + np.arange(len(signs))
    for rows in _buckets(rotated):
        found = _nearest_earlier_and_later(_words(signs[rows]))
        nearest[:, rows] = np.minimum(nearest[:, rows], found & ~_ROW | rows[found & _ROW])
    return nearest & _ROW


def _buckets(rotated: Features | Floats) -> Iterator[Ints]:
    """Rising row numbers that lie far out along one half-axis, as like rows do (Andoni et al., 2015).

    The more rows there are, the fewer buckets each is in, so that the time stays nearly linear.
    """
    count = len(rotated)
    if count <= _MOST_COMPARED:
        yield np.arange(count)
        return
    each = math.ceil(math.sqrt(2 * BITS * _MOST_COMPARED / count))
    least = -scipy.special.ndtri(each / (2 * BITS)) * np.sqrt(np.einsum("ij,ij->i", rotated, rotated) / BITS)
    for half in rotated > least[:, None], rotated < -least[:, None]:
        for inside in np.ascontiguousarray(half.T):
            rows = np.flatnonzero(inside)
            # Thousands of like images, such as blank tiles, would otherwise all be compared.
            yield from (rows[start : start + _MOST_COMPARED] for start in range(0, len(rows), _MOST_COMPARED))


def _words(signs: Bytes) -> Words:
    return np.ascontiguousarray(signs).view(np.uint64).T.copy()


@kernel
def _least_distances(rows: Words, others: Words, kept: int) -> Ints:
    least = np.full((rows.shape[1], kept), BITS, np.int64)
    distances = np.empty(_BLOCK, np.int64)
    for start in range(0, others.shape[1], _BLOCK):
        block = _block(others, start)
        for row in range(len(least)):
            _measure(rows[:, row], block, distances)
            for distance in distances[: others.shape[1] - start]:
                place = kept - 1
                if distance < least[row, place]:
                    while place and distance < least[row, place - 1]:
                        least[row, place] = least[row, place - 1]
                        place -= 1
                    least[row, place] = distance
    return least


@kernel
def _nearest_earlier_and_later(rows: Words) -> Ints:
    """Each entry has a distance above 32 bits of row number, so that one minimum finds both."""
    count = rows.shape[1]
    nearest: Ints = np.full((2, count), _FAR) + np.arange(count)
    distances = np.empty(_BLOCK, np.int64)
    for start in range(0, count, _BLOCK):
        block, later = _block(rows, start), nearest[1, start:]
        for row in range(start + 1, count):
            _measure(rows[:, row], block, distances)
            earlier = nearest[0, row]
            for other in range(min(_BLOCK, row - start)):
                earlier = min(earlier, distances[other] << 32 | start + other)
                later[other] = min(later[other], distances[other] << 32 | row)
            nearest[0, row] = earlier
    return nearest


@kernel
def _block(rows: Words, start: int) -> Words:
    """A copy of fixed width, which stays in the processor's cache."""
    block = np.zeros((_WORDS, _BLOCK), np.uint64)
    block[:, : rows.shape[1] - start] = rows[:, start : start + _BLOCK]
    return block


@kernel
def _measure(own: Words, block: Words, distances: Ints) -> None:
    distances[:] = 0
    for word in range(_WORDS):
        bits, others = own[word], block[word]
        for other in range(len(others)):
            distances[other] += _bit_count(bits ^ others[other])


@kernel
def _bit_count(word: np.uint64) -> np.int64:
    """LLVM turns this loop into one instruction, but not if it is written out inside another."""
    count = np.int64(0)
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count
