"""A pyramid that keeps fractions of a gray level, for descriptors that measure faint responses.

Unlike the levels of `Planes`, every pixel of a mask counts here and no level is ever empty: what lies outside
the mask is replaced by a smooth continuation of what lies inside.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bytes
from texcost.descriptors.planes import Planes
from texcost.errors import InvalidInput

Fine = NDArray[np.uint16]
"""Gray levels times `UNIT`."""

UNIT = 64
PAD = 2
INSIDE, MID_WIDTH, MID_HEIGHT = 1, 2, 4
"""The bits of a pixel's zone. The middle is all but the outer twelfth, where an outline tends to lie."""


@dataclass(frozen=True, eq=False)
class Level:
    planes: list[Fine]
    """Each is (rows + 2 PAD, columns + 2 PAD), mirrored at the border."""
    means: list[float]
    """Of each plane's pixels inside the mask."""
    zones: Bytes
    """The same shape as a plane."""


def crop_to_mask(planes: Planes, names: Sequence[str], descriptor: str) -> tuple[list[Bytes], Bytes | None]:
    """The (rows, columns) planes and mask within the mask's bounding box. The mask is None if it fills it."""
    shape = planes.rows, planes.columns
    whole = [planes[name].reshape(shape) for name in names]
    if not planes.mask.size:
        return whole, None
    left, top, width, height = cv2.boundingRect(planes.mask.reshape(shape))
    if not width:
        raise InvalidInput(f"The mask leaves no pixel for {descriptor}. Mark at least one as inside.")
    box = np.s_[top : top + height, left : left + width]
    mask = planes.mask.reshape(shape)[box]
    return [plane[box] for plane in whole], None if mask.all() else mask


def scale_space(planes: list[Fine], mask: Bytes | None, levels: int) -> Iterator[Level]:
    """The image itself, then each halving."""
    coverage = None
    if mask is not None:
        coverage = (mask > 0).astype(np.float32)
        planes = [np.rint(_continued(plane * coverage, coverage)).astype(np.uint16) for plane in planes]
    for number in range(levels):
        if number:
            planes = [cast(Fine, cv2.pyrDown(plane)) for plane in planes]
            coverage = None if coverage is None else cv2.pyrDown(coverage)
        inside = None if coverage is None else (2 * coverage >= coverage.max()).view(np.uint8)
        padded = [cv2.copyMakeBorder(plane, PAD, PAD, PAD, PAD, cv2.BORDER_REFLECT_101) for plane in planes]
        means = [cv2.mean(plane, inside)[0] for plane in planes]
        yield Level(cast(list[Fine], padded), means, _zones(planes[0].shape, inside))


def _continued(weighted: NDArray[Any], coverage: NDArray[Any]) -> NDArray[Any]:
    """`weighted / coverage` where the coverage is 1, blending into ever coarser local means where it is not."""
    if coverage.size == 1:
        return np.asarray(weighted / coverage)
    coarse = _continued(cv2.pyrDown(weighted), cv2.pyrDown(coverage))
    return np.asarray(weighted + (1 - coverage) * cv2.resize(coarse, coverage.shape[::-1]))


def _zones(shape: tuple[int, ...], inside: Bytes | None) -> Bytes:
    rows, columns = shape
    down, across = (max(1, side // 12) for side in shape)
    zones = np.zeros((rows + 2 * PAD, columns + 2 * PAD), np.uint8)
    image = zones[PAD:-PAD, PAD:-PAD]
    if inside is None:
        line = np.full(columns, INSIDE, np.uint8)
        line[across:-across] |= MID_WIDTH
        image[:] = line
        image[down:-down] = line | MID_HEIGHT
        return zones
    image[:] = inside
    for bit, window in (MID_WIDTH, (2 * across + 1, 1)), (MID_HEIGHT, (1, 2 * down + 1)):
        near = cv2.boxFilter(inside, cv2.CV_32S, window, normalize=False, borderType=cv2.BORDER_CONSTANT)
        image[near == max(window)] |= bit
    return zones
