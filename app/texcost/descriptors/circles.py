"""Where the neighbours on a circle lie, and how each is interpolated from four pixels."""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Ints

Taps = NDArray[np.int32]
"""(..., 3): a row offset, a column offset and a weight. In int64 the kernels would take twice as long."""

_UNITS_PER_PIXEL = 100_000
"""Offsets are rounded to five decimals, as in scikit-image."""
WEIGHT_OF_ONE = 1 << 22
"""The finest fixed point at which a weighted sum of 8-bit differences keeps clear of int32's limits."""


class Circles(NamedTuple):
    taps: Taps
    """(radii, neighbours, 4, 3): the four pixels that each neighbour is interpolated from.

    A neighbour that falls on a pixel has that pixel four times, with all the weight on the first.
    """
    margins: Ints
    """(radii,): how far from the border a pixel must lie."""


@lru_cache(maxsize=64)
def circles(radii: tuple[float, ...], neighbours: int) -> Circles:
    """Neighbour 0 is east, and the rest follow counter-clockwise."""
    angles = [2 * math.pi * neighbour / neighbours for neighbour in range(neighbours)]
    # Rounding removes the last-digit noise by which sin 30 and cos 60 degrees differ.
    directions = [(-round(math.sin(angle), 12), round(math.cos(angle), 12)) for angle in angles]
    taps = [[_bilinear_taps(radius * down, radius * right) for down, right in directions] for radius in radii]
    return Circles(np.array(taps, dtype=np.int32), np.ceil(radii).astype(np.int64))


def _bilinear_taps(row: float, column: float) -> list[tuple[int, int, int]]:
    pairs = itertools.product(_linear_taps(row), _linear_taps(column))
    return [
        (tap_row, tap_column, round(row_share * column_share * WEIGHT_OF_ONE / _UNITS_PER_PIXEL**2))
        for (tap_row, row_share), (tap_column, column_share) in pairs
    ]


def _linear_taps(offset: float) -> list[tuple[int, int]]:
    """(pixel, share) for the nearer and the farther pixel. Working on the magnitude keeps them symmetric."""
    whole, part = divmod(round(abs(offset) * _UNITS_PER_PIXEL), _UNITS_PER_PIXEL)
    sign = -1 if offset < 0 else 1
    return [(sign * whole, _UNITS_PER_PIXEL - part), (sign * (whole + (part > 0)), part)]
