"""A pyramid that keeps fractions of a gray level, for descriptors that measure faint responses.

Unlike the levels of `Planes`, every pixel of a mask counts here and no level is ever empty: what lies outside
the mask is replaced by the nearest pixel inside, so its outline is no edge.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bytes, Floats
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
    planes: Fine
    """(planes, rows + 2 PAD, columns + 2 PAD), mirrored at the border."""
    means: Floats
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


def canvas(planes: int, shape: tuple[int, ...]) -> Fine:
    """Room for planes of this shape and their borders. Fill its `interior`."""
    return np.empty((planes, shape[0] + 2 * PAD, shape[1] + 2 * PAD), np.uint16)


def interior(padded: NDArray[Any]) -> NDArray[Any]:
    return padded[..., PAD:-PAD, PAD:-PAD]


def scale_space(planes: Fine, mask: Bytes | None, levels: int) -> Iterator[Level]:
    """The image on a `canvas`, which this overwrites so that a large one is held once, then each halving."""
    coverage: NDArray[Any] | None = None
    if mask is not None:
        coverage = (mask > 0).astype(np.float32)
        _fill_outside(interior(planes), mask)
    for number in range(levels):
        if number:
            halves = [cv2.pyrDown(plane) for plane in interior(planes)]
            planes = canvas(len(planes), halves[0].shape)
            np.stack(halves, out=interior(planes))
            coverage = None if coverage is None else cv2.pyrDown(coverage)
        inside = None if coverage is None else (2 * coverage >= coverage.max()).view(np.uint8)
        means = np.empty(len(planes))
        for index, padded in enumerate(planes):
            plane = interior(padded)
            cv2.copyMakeBorder(
                plane, PAD, PAD, PAD, PAD, cv2.BORDER_REFLECT_101 | cv2.BORDER_ISOLATED, padded
            )
            means[index] = cv2.mean(plane, inside)[0]
        yield Level(planes, means, _zones(plane.shape, inside))


def _fill_outside(planes: Fine, mask: Bytes) -> None:
    """Give each pixel outside the mask the value of the nearest one inside."""
    outside = mask == 0
    _, nearest = cv2.distanceTransformWithLabels(
        outside.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    # The labels count the pixels inside from 1, row after row.
    sources = nearest[outside] - 1
    for plane in planes:
        plane[outside] = plane[~outside][sources]


def _zones(shape: tuple[int, ...], inside: Bytes | None) -> Bytes:
    rows, columns = shape
    down, across = (max(1, side // 12) for side in shape)
    zones = np.zeros((rows + 2 * PAD, columns + 2 * PAD), np.uint8)
    image = interior(zones)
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
