"""BiT's two filters, and the histogram that it takes of a plane.

A filter works on a copy of the plane with a frame around it, and treats the frame as outside the mask. So the
edge of a mask acts just as the edge of the image does, and no outside pixel reaches an inside one.

Numba widens integer arithmetic to 64 bits. Casting a result back lets LLVM use narrow vector lanes.
"""

import numpy as np

from texcost.arrays import Bytes, Ints
from texcost.compiled import kernel

_FRAME = 2
_NEAR_WEIGHT, _FAR_WEIGHT = 4473924, 1677722
"""Pillow's Gaussian blur of radius 2 is three box blurs each way, 3.75 pixels wide, in units of 2^-24."""


@kernel
def histogram(plane: Bytes, mask: Bytes) -> Ints:
    """(256,): how many of the pixels inside the mask have each level."""
    # Consecutive pixels use separate counters, so that a run of one level does not wait on one of them.
    lanes = np.zeros((4, 256), np.int64)
    rounds = 0 if mask.size else plane.size // 4
    for i in range(rounds):
        for lane in range(4):
            lanes[lane, plane[4 * i + lane]] += 1
    for i in range(4 * rounds, plane.size):
        lanes[i & 3, plane[i]] += mask.size == 0 or mask[i] != 0
    counts = np.empty(256, np.int64)
    for level in range(256):
        counts[level] = lanes[0, level] + lanes[1, level] + lanes[2, level] + lanes[3, level]
    return counts


def unsharp(plane: Bytes, columns: int, mask: Bytes) -> Bytes:
    """Pillow's UnsharpMask(radius=2, percent=150, threshold=3) to the bit, but keeping to the mask."""
    pixels, inside = _framed(plane, columns, mask)
    _sharpen(pixels.ravel(), inside.ravel(), pixels.shape[1])
    return pixels[_FRAME:-_FRAME, _FRAME:-_FRAME].ravel()


def crimmins(plane: Bytes, columns: int, mask: Bytes) -> Bytes:
    """Crimmins's speckle removal, once, in Bitdesc's order: dark specks rise, then bright ones sink."""
    pixels, inside = _framed(plane, columns, mask)
    for first_half in True, False:
        _raise_dark_specks(pixels.ravel(), inside.ravel(), pixels.shape[1], first_half)
        np.invert(pixels, out=pixels)
    return pixels[_FRAME:-_FRAME, _FRAME:-_FRAME].ravel()


def _framed(plane: Bytes, columns: int, mask: Bytes) -> tuple[Bytes, Bytes]:
    """The pixels, and 1 where they are inside the mask. Both are (rows + 4, columns + 4)."""
    shape = plane.size // columns + 2 * _FRAME, columns + 2 * _FRAME
    pixels, inside = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    pixels[_FRAME:-_FRAME, _FRAME:-_FRAME] = plane.reshape(-1, columns)
    inside[_FRAME:-_FRAME, _FRAME:-_FRAME] = mask.reshape(-1, columns) != 0 if mask.size else 1
    return pixels, inside


@kernel
def _sharpen(pixels: Bytes, inside: Bytes, width: int) -> None:
    blurred, spare = pixels.copy(), pixels.copy()
    for step in (1, width):
        for _ in range(3):
            _box_blur(blurred, inside, step, spare)
            blurred, spare = spare, blurred
    for i in range(pixels.size):
        excess = np.int16(np.int16(pixels[i]) - np.int16(blurred[i]))
        boost = np.int16(np.int16(3 * excess + (excess < 0)) >> 1)
        sharp = min(max(np.int16(pixels[i] + boost), np.int16(0)), np.int16(255))
        pixels[i] = np.uint8(sharp) if excess > 3 or excess < -3 else pixels[i]


@kernel
def _box_blur(pixels: Bytes, inside: Bytes, step: int, blurred: Bytes) -> None:
    """Blur along one axis. Past the edge of the mask, the last pixel inside it repeats."""
    p0, p1, p2, p3, p4 = pixels, pixels[step:], pixels[2 * step :], pixels[3 * step :], pixels[4 * step :]
    in0, in1, in3, in4 = inside, inside[step:], inside[3 * step :], inside[4 * step :]
    out = blurred[2 * step :]
    for i in range(p4.size):
        far_back, back, centre, ahead, far_ahead = p0[i], p1[i], p2[i], p3[i], p4[i]
        back = back if in1[i] else centre
        ahead = ahead if in3[i] else centre
        far_back = far_back if in1[i] & in0[i] else back
        far_ahead = far_ahead if in3[i] & in4[i] else ahead
        total = _NEAR_WEIGHT * np.int32(back + centre + ahead) + _FAR_WEIGHT * np.int32(far_back + far_ahead)
        out[i] = np.uint32(total + (1 << 23)) >> 24


@kernel
def _raise_dark_specks(pixels: Bytes, inside: Bytes, width: int, first_half: bool) -> None:
    """Four rules, each along four lines. Each pass but the very first sees its own changes, row by row."""
    rows = pixels.size // width
    rises = np.empty(width - 2 * _FRAME, np.uint8)
    # A rule names two neighbours, as multiples of the line's step, and how much brighter each must be.
    for one, lead, other, other_lead in ((1, 2, 1, 2), (1, 1, -1, 0), (-1, 1, 1, 0), (-1, 2, -1, 2)):
        for step in (-width, 1, -width - 1, -width + 1):
            # That pass reads only the row above, which is untouched when the rows go from the bottom up.
            upwards = first_half and one == other == 1 and step == -width
            for row in range(_FRAME, rows - _FRAME):
                start = (rows - 1 - row if upwards else row) * width + _FRAME
                _raise_row(pixels, inside, start, one * step, lead, other * step, other_lead, rises)


@kernel
def _raise_row(
    pixels: Bytes, inside: Bytes, start: int, one: int, lead: int, other: int, other_lead: int, rises: Bytes
) -> None:
    """Add 1 where the pixels at the offsets `one` and `other` are brighter by at least their leads."""
    row, a, b = pixels[start:], pixels[start + one :], pixels[start + other :]
    in_a, in_b = inside[start + one :], inside[start + other :]
    # The pixel on the left may rise first. Bit 0 is the outcome if it stays, and bit 1 if it rises.
    a_stays, a_rises = np.int16(lead), np.int16(lead - (one == -1))
    b_stays, b_rises = np.int16(other_lead), np.int16(other_lead - (other == -1))
    for i in range(rises.size):
        over_a, over_b = np.int16(np.int16(a[i]) - row[i]), np.int16(np.int16(b[i]) - row[i])
        outcomes = ((over_a >= a_stays) & (over_b >= b_stays)) + 2 * (
            (over_a >= a_rises) & (over_b >= b_rises)
        )
        rises[i] = np.uint8(outcomes) if in_a[i] & in_b[i] else np.uint8(0)
    if one == -1 or other == -1:
        risen = 0
        for i in range(rises.size):
            risen = rises[i] >> risen & 1
            rises[i] = risen
    for i in range(rises.size):
        row[i] += rises[i] & 1
