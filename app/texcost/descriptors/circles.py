"""Where the neighbours on a circle lie, and how each is interpolated from four pixels."""

import itertools
import math
from functools import lru_cache

import numpy as np

from texcost.arrays import Ints

_UNITS_PER_PIXEL = 100_000
"""Offsets are rounded to five decimals, as in scikit-image."""
_WEIGHT_OF_ONE = 1 << 22
"""The finest fixed point at which a weighted sum of 8-bit differences keeps clear of int32's limits."""


@lru_cache(maxsize=64)
def circle_taps(radii: tuple[float, ...], neighbours: int) -> Ints:
    """(radii, neighbours, 4, 3): the row offset, column offset and weight of each neighbour's four pixels.

    Neighbour 0 is east, and the rest follow counter-clockwise. A neighbour that falls on a pixel has that
    pixel four times, with all the weight on the first.
    """
    angles = [2 * math.pi * neighbour / neighbours for neighbour in range(neighbours)]
    # Rounding removes the last-digit noise by which sin 30 and cos 60 degrees differ.
    directions = [(-round(math.sin(angle), 12), round(math.cos(angle), 12)) for angle in angles]
    taps = np.array(
        [[_bilinear_taps(radius * down, radius * right) for down, right in directions] for radius in radii],
        dtype=np.int64,
    )
    taps.setflags(write=False)
    return taps


def _bilinear_taps(row: float, column: float) -> list[tuple[int, int, int]]:
    pairs = itertools.product(_linear_taps(row), _linear_taps(column))
    return [
        (tap_row, tap_column, round(row_share * column_share * _WEIGHT_OF_ONE / _UNITS_PER_PIXEL**2))
        for (tap_row, row_share), (tap_column, column_share) in pairs
    ]


def _linear_taps(offset: float) -> list[tuple[int, int]]:
    """(pixel, share) for the nearer and the farther pixel. Working on the magnitude keeps them symmetric."""
    whole, part = divmod(round(abs(offset) * _UNITS_PER_PIXEL), _UNITS_PER_PIXEL)
    sign = -1 if offset < 0 else 1
    return [(sign * whole, _UNITS_PER_PIXEL - part), (sign * (whole + (part > 0)), part)]
