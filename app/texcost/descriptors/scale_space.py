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
from texcost.compiled import kernel
from texcost.descriptors.planes import Planes
from texcost.errors import InvalidInput

Fine = NDArray[np.uint16]
"""Gray levels times `UNIT`."""

UNIT = 64
PAD = 2
INSIDE, MID_WIDTH, MID_HEIGHT = 1, 2, 4
"""The bits of a pixel's zone. The middle is all but the outer twelfth, where an outline tends to lie."""
_RIM = 12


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
            finer = interior(planes)
            planes = canvas(len(planes), tuple((side + 1) // 2 for side in finer.shape[1:]))
            for plane, half in zip(finer, interior(planes), strict=True):
                cv2.pyrDown(plane, half)
            coverage = None if coverage is None else cv2.pyrDown(coverage)
        if coverage is None:
            zones = _plain_zones(planes.shape[1] - 2 * PAD, planes.shape[2] - 2 * PAD)
        else:
            zones = _masked_zones((2 * coverage >= coverage.max()).view(np.uint8))
        yield Level(planes, _mirror_and_average(planes, zones), zones)


@kernel
def _mirror_and_average(planes: Fine, zones: Bytes) -> Floats:
    """Fill each plane's border, and give its mean inside the mask. On tiles, calls cost more than pixels."""
    height, width = zones.shape
    means, zone_of = np.empty(len(planes)), zones.ravel()
    for index in range(len(planes)):
        plane = planes[index]
        for step in range(PAD):
            for column in step, width - 1 - step:
                source = _mirrored(column, width)
                for row in range(PAD, height - PAD):
                    plane[row, column] = plane[row, source]
        for step in range(PAD):
            for row in step, height - 1 - step:
                source = _mirrored(row, height)
                for column in range(width):
                    plane[row, column] = plane[source, column]
        flat, total, count = plane.ravel(), 0, 0
        for i in range(len(flat)):
            total += flat[i] * (zone_of[i] > 0)
            count += zone_of[i] > 0
        means[index] = total / count
    return means


@kernel
def _mirrored(place: int, padded_length: int) -> int:
    """The place in the interior that a place in the border repeats. The edge itself is not repeated."""
    period = max(1, 2 * (padded_length - 2 * PAD - 1))
    phase = (place - PAD) % period
    return PAD + min(phase, period - phase)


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


@kernel
def _plain_zones(rows: int, columns: int) -> Bytes:
    down, across = max(1, rows // _RIM), max(1, columns // _RIM)
    zones = np.zeros((rows + 2 * PAD, columns + 2 * PAD), np.uint8)
    for row in range(rows):
        line, zone = zones[PAD + row, PAD:], INSIDE | MID_HEIGHT * (down <= row < rows - down)
        for column in range(columns):
            line[column] = zone | MID_WIDTH * (across <= column < columns - across)
    return zones


def _masked_zones(inside: Bytes) -> Bytes:
    down, across = (max(1, side // _RIM) for side in inside.shape)
    zones = np.pad(inside, PAD)
    for bit, window in (MID_WIDTH, (2 * across + 1, 1)), (MID_HEIGHT, (1, 2 * down + 1)):
        near = cv2.boxFilter(inside, cv2.CV_32S, window, normalize=False, borderType=cv2.BORDER_CONSTANT)
        interior(zones)[near == max(window)] |= bit
    return zones
