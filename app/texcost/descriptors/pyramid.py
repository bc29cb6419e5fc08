"""One step down a Gaussian pyramid.

The samples lie symmetrically about the middle of the image, so halving commutes exactly with quarter turns
and reflections. OpenCV's `pyrDown` does so only where both sides are odd, and there the two are equal.
"""

import numpy as np

from texcost.arrays import Bytes
from texcost.compiled import kernel

_WEIGHTS = np.array([[1, 9, 22, 22, 9, 1], [4, 16, 24, 16, 4, 0]], np.uint16)
"""For a side of even length, centred between two pixels, and of odd length, centred on one.

Each sums to 64 and has variance 1, so the blur does not depend on the image's size.
"""
_REACH = 2
_SHIFT = 12


def halved_size(size: int) -> int:
    return (size + 1) // 2


def size_before_halving(size: int, times: int) -> int:
    """The least side that is still `size` long after that many halvings."""
    return ((size - 1) << times) + 1


def patch_before_halving(size: int, times: int) -> int:
    """The side of a patch of mask that leaves `size` after that many halvings, wherever the patch lies."""
    lost = len(_WEIGHTS[0]) - 1
    return ((size + lost) << times) - lost


def halve_plane(plane: Bytes, columns: int) -> Bytes:
    """Blur a flat plane, mirrored at its borders, and keep every other row and column."""
    return _halve(plane, columns, 1 << _SHIFT - 1)


def halve_mask(mask: Bytes, columns: int) -> Bytes:
    """1 where `halve_plane` reads only pixels inside the mask, else 0."""
    # Rounded down, a mean of zeros and ones is 1 only if all of them are.
    ones = np.minimum(mask, 1)
    ones.setflags(write=False)
    return _halve(ones, columns, 0)


@kernel
def _halve(plane: Bytes, columns: int, rounding: int) -> Bytes:
    rows = plane.size // columns
    down, across = _WEIGHTS[rows % 2], _WEIGHTS[columns % 2]
    halved = np.empty(((rows + 1) // 2, (columns + 1) // 2), np.uint8)
    padded = np.zeros(columns + 2 * _REACH + 1, np.uint16)
    line = padded[_REACH : _REACH + columns]
    for row in range(len(halved)):
        line[:] = 0
        for tap in range(down.size):
            source, weight = plane[_mirror(2 * row + tap - _REACH, rows) * columns :], down[tap]
            for i in range(columns):
                line[i] += weight * source[i]
        for step in range(1, _REACH + 1):
            padded[_REACH - step] = line[_mirror(-step, columns)]
            padded[_REACH + columns - 1 + step] = line[_mirror(columns - 1 + step, columns)]
        target = halved[row]
        for i in range(target.size):
            total = np.uint32(rounding)
            for tap in range(2 * _REACH + 2):
                total = np.uint32(total + across[tap] * padded[2 * i + tap])
            target[i] = total >> _SHIFT
    return halved.ravel()


@kernel
def _mirror(index: int, size: int) -> int:
    """Reflect about the first and last pixel, which are not repeated."""
    if 0 <= index < size:
        return index
    period = max(2 * size - 2, 1)
    return min(index % period, -index % period)
