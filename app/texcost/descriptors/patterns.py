"""The kernels of the LBP family. They share their steps, and Numba's cache needs such kernels in one file.

A plane is flat, so a neighbour lies at a fixed distance from every pixel and each step is a loop over
contiguous slices, which LLVM vectorises. A strip of pixels goes through all the steps while it is in the
processor's cache. Pixels that must not count get a code too, which is then replaced by a spare one.

Numba widens integer arithmetic to 64 bits. Casting a result back lets LLVM use narrow vector lanes.
"""

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bytes, Floats, Ints
from texcost.compiled import kernel
from texcost.descriptors.circles import WEIGHT_OF_ONE, Taps

Codes = NDArray[np.uint32]
_Pixels = tuple[Bytes, ...]
_Weights = tuple[np.int32, ...]

UNMAPPED, U2, RIU2 = range(3)

_STRIP = 2048
_LANES = 4
"""Separate counters for consecutive pixels, so that a run of equal codes does not wait on one of them."""
_MAGNITUDES_PER_WORD = 4
"""So many absolute differences sum without overflow in 32 bits, which is far quicker than in 64."""


@kernel
def lbp_histograms(
    plane: Bytes, columns: int, mask: Bytes, taps: Taps, margins: Ints, mapping: int, bins: int
) -> Floats:
    """(radii * bins,): the share of pixels in each bin. `taps` and `margins` are from `circles`."""
    radii, neighbours = taps.shape[:2]
    # With few neighbours it is cheaper to count the codes and map the counts than to map each pixel.
    map_each_pixel = neighbours > 8
    spare = bins if map_each_pixel else 1 << neighbours
    bin_of = np.arange(spare, dtype=np.uint32)
    if not map_each_pixel:
        _map_codes(bin_of, neighbours, mapping)

    shares = np.empty(radii * bins)
    buffer = np.empty(_STRIP, np.uint32)
    for radius in range(radii):
        counts = np.zeros((_LANES, spare + 1), np.int64)
        first = margins[radius] * (columns + 1)
        for start in range(first, plane.size - first, _STRIP):
            codes = buffer[: plane.size - first - start]
            _sign_codes(plane, columns, start, taps[radius], codes)
            if map_each_pixel:
                _map_codes(codes, neighbours, mapping)
            _count(codes, mask, columns, start, taps[radius], margins[radius], counts)
        _fold(counts, bin_of, shares[radius * bins : (radius + 1) * bins])
    return shares


@kernel
def completed_histograms(plane: Bytes, columns: int, mask: Bytes, taps: Taps, margins: Ints) -> Floats:
    """(radii * 2 * labels * labels,): joint shares of centre bit, magnitude label and sign label."""
    radii, neighbours = taps.shape[:2]
    labels = neighbours + 2
    bins = 2 * labels * labels
    bin_of = np.arange(bins, dtype=np.uint32)
    bright = _mean_level(plane, mask)

    shares = np.empty(radii * bins)
    buffers = np.empty((2, _STRIP), np.uint32)
    for radius in range(radii):
        large = _mean_magnitude(plane, columns, mask, taps[radius], margins[radius])
        counts = np.zeros((_LANES, bins + 1), np.int64)
        first = margins[radius] * (columns + 1)
        for start in range(first, plane.size - first, _STRIP):
            size = plane.size - first - start
            codes, magnitudes, centre = buffers[0][:size], buffers[1][:size], plane[start:]
            _sign_and_magnitude_codes(plane, columns, start, taps[radius], large, codes, magnitudes)
            _map_codes(codes, neighbours, RIU2)
            _map_codes(magnitudes, neighbours, RIU2)
            for i in range(codes.size):
                codes[i] += (magnitudes[i] + (labels if centre[i] >= bright else 0)) * labels
            _count(codes, mask, columns, start, taps[radius], margins[radius], counts)
        _fold(counts, bin_of, shares[radius * bins : (radius + 1) * bins])
    return shares


@kernel
def compound_histograms(plane: Bytes, columns: int, mask: Bytes, taps: Taps) -> Floats:
    """(512,): the shares of the axial codes, then of the diagonal ones. `taps` lists the 3 x 3 square."""
    spare, margin = 256, 1
    bin_of = np.arange(spare, dtype=np.uint32)
    buffers = np.empty((2, _STRIP), np.uint32)
    counts = np.zeros((2, _LANES, spare + 1), np.int64)
    first = margin * (columns + 1)
    for start in range(first, plane.size - first, _STRIP):
        size = plane.size - first - start
        _compound_codes(plane, columns, start, buffers[0][:size], buffers[1][:size])
        for half in range(2):
            codes = buffers[half][:size]
            _count(codes, mask, columns, start, taps, margin, counts[half])
    shares = np.empty(2 * spare)
    for half in range(2):
        _fold(counts[half], bin_of, shares[half * spare : (half + 1) * spare])
    return shares


@kernel
def _sign_codes(plane: Bytes, columns: int, start: int, taps: Taps, codes: Codes) -> None:
    """Set bit p of each code where neighbour p is at least as bright as the centre."""
    codes[:] = 0
    for neighbour in range(len(taps)):
        bit = np.uint32(1 << neighbour)
        pixels, weights = _reads(plane, columns, start, taps[neighbour])
        if weights[0] == WEIGHT_OF_ONE:
            for i in range(codes.size):
                codes[i] |= bit if pixels[0][i] >= pixels[4][i] else np.uint32(0)
        else:
            for i in range(codes.size):
                codes[i] |= bit if _excess(pixels, weights, i) >= 0 else np.uint32(0)


@kernel
def _sign_and_magnitude_codes(
    plane: Bytes, columns: int, start: int, taps: Taps, large: np.int32, signs: Codes, magnitudes: Codes
) -> None:
    """As `_sign_codes`, and set a magnitude's bit where the difference is at least `large` either way."""
    signs[:] = 0
    magnitudes[:] = 0
    for neighbour in range(len(taps)):
        bit = np.uint32(1 << neighbour)
        pixels, weights = _reads(plane, columns, start, taps[neighbour])
        if weights[0] == WEIGHT_OF_ONE:
            levels = np.uint8(_divide_up(int(large), WEIGHT_OF_ONE))
            for i in range(signs.size):
                pixel, centre = pixels[0][i], pixels[4][i]
                signs[i] |= bit if pixel >= centre else np.uint32(0)
                magnitudes[i] |= bit if _distance(pixel, centre) >= levels else np.uint32(0)
        else:
            for i in range(signs.size):
                excess = _excess(pixels, weights, i)
                signs[i] |= bit if excess >= 0 else np.uint32(0)
                magnitudes[i] |= bit if _magnitude(excess) >= large else np.uint32(0)


@kernel
def _mean_magnitude(plane: Bytes, columns: int, mask: Bytes, taps: Taps, margin: int) -> np.int32:
    """The mean absolute `_excess` over all neighbours of the pixels that count, rounded up."""
    buffers = np.empty((2, _STRIP), np.uint32)
    total, count = 0, 0
    first = margin * (columns + 1)
    for start in range(first, plane.size - first, _STRIP):
        size = plane.size - first - start
        kept, sums = buffers[0][:size], buffers[1][:size]
        kept[:] = 0xFFFFFFFF
        _discard_margins(kept, columns, start, margin, 0)
        _discard_masked(kept, mask, columns, start, taps, 0)
        for i in range(kept.size):
            count += kept[i] & 1
        for group in range(0, len(taps), _MAGNITUDES_PER_WORD):
            _sum_magnitudes(plane, columns, start, taps[group : group + _MAGNITUDES_PER_WORD], sums)
            for i in range(kept.size):
                total += sums[i] & kept[i]
    return np.int32(_divide_up(total, count * len(taps)))


@kernel
def _sum_magnitudes(plane: Bytes, columns: int, start: int, taps: Taps, sums: Codes) -> None:
    sums[:] = 0
    for neighbour in range(len(taps)):
        pixels, weights = _reads(plane, columns, start, taps[neighbour])
        if weights[0] == WEIGHT_OF_ONE:
            for i in range(sums.size):
                sums[i] += _distance(pixels[0][i], pixels[4][i]) * WEIGHT_OF_ONE
        else:
            for i in range(sums.size):
                sums[i] += _magnitude(_excess(pixels, weights, i))


@kernel
def _magnitude(excess: np.int32) -> np.int32:
    return max(excess, np.int32(-excess))


@kernel
def _mean_level(plane: Bytes, mask: Bytes) -> np.uint8:
    """The mean of the pixels inside the mask, rounded up."""
    total, count = 0, 0
    for i in range(plane.size):
        inside = mask.size == 0 or mask[i] != 0
        total += plane[i] * inside
        count += inside
    return np.uint8(_divide_up(total, count))


@kernel
def _divide_up(total: int, count: int) -> int:
    """A whole number reaches the quotient exactly when it reaches this, so ties need no floating point."""
    return -(-total // max(count, 1))


@kernel
def _reads(plane: Bytes, columns: int, start: int, tap: Taps) -> tuple[_Pixels, _Weights]:
    """The plane from each of a neighbour's four pixels and from the centre, with their weights."""
    pixels = (
        plane[start + tap[0, 0] * columns + tap[0, 1] :],
        plane[start + tap[1, 0] * columns + tap[1, 1] :],
        plane[start + tap[2, 0] * columns + tap[2, 1] :],
        plane[start + tap[3, 0] * columns + tap[3, 1] :],
        plane[start:],
    )
    a, b, c, d = tap[0, 2], tap[1, 2], tap[2, 2], tap[3, 2]
    return pixels, (a, b, c, d, np.int32(a + b + c + d))


@kernel
def _excess(pixels: _Pixels, weights: _Weights, i: int) -> np.int32:
    """The neighbour less the centre, where one gray level is `WEIGHT_OF_ONE`."""
    a, b, c, d, centre = pixels
    wa, wb, wc, wd, total = weights
    return np.int32(wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i] - total * centre[i])


@kernel
def _compound_codes(plane: Bytes, columns: int, start: int, axial: Codes, diagonal: Codes) -> None:
    """Give each neighbour on the 3 x 3 square two bits, clockwise from north and from north-east."""
    above, level, below = plane[start - columns - 1 :], plane[start - 1 :], plane[start + columns - 1 :]
    for i in range(axial.size):
        centre = level[i + 1]
        cross = above[i + 1], level[i + 2], below[i + 1], level[i]
        corners = above[i + 2], below[i + 2], below[i], above[i]
        total = np.uint16(0)
        for neighbour in cross + corners:
            total = np.uint16(total + _distance(neighbour, centre))
        mean = np.uint8(total >> 3)
        axial[i] = _compound_code(cross, centre, mean)
        diagonal[i] = _compound_code(corners, centre, mean)


@kernel
def _compound_code(neighbours: tuple[np.uint8, ...], centre: np.uint8, mean: np.uint8) -> np.uint8:
    """`mean` may be rounded down, as a whole number is above that exactly when it is above the true mean."""
    code = np.uint8(0)
    for neighbour in neighbours:
        code = np.uint8(4 * code + 2 * (neighbour >= centre) + (_distance(neighbour, centre) > mean))
    return code


@kernel
def _distance(a: np.uint8, b: np.uint8) -> np.uint8:
    return np.uint8(max(a, b) - min(a, b))


@kernel
def _map_codes(codes: Codes, neighbours: int, mapping: int) -> None:
    """Replace each code by its bin, numbered as in scikit-image."""
    if mapping == UNMAPPED:
        return
    points = np.int32(neighbours)
    last_bit = np.uint32(1 << neighbours - 1)
    other = np.uint32(points + 1 if mapping == RIU2 else points * (points - 1) + 2)
    for i in range(codes.size):
        code = codes[i]
        wrapped = np.uint32(code & last_bit) != 0
        run_starts = np.uint32(code & ~(code << 1 | wrapped))
        below_start = np.uint32(run_starts - 1)
        label = _count_ones(code)
        if mapping == U2:
            rotation = np.uint32(points - _count_ones(below_start)) if run_starts > 1 else np.uint32(0)
            label = np.uint32(1 + (label - 1) * points + rotation) if code else label
        codes[i] = label if np.uint32(run_starts & below_start) == 0 else other


@kernel
def _count_ones(code: np.uint32) -> np.uint32:
    pairs = np.uint32(code - (code >> 1 & 0x55555555))
    nibbles = np.uint32((pairs & 0x33333333) + (pairs >> 2 & 0x33333333))
    octets = np.uint32(nibbles + (nibbles >> 4) & 0x0F0F0F0F)
    return np.uint32(np.uint32(octets * 0x01010101) >> 24)


@kernel
def _count(
    codes: Codes, mask: Bytes, columns: int, start: int, taps: Taps, margin: int, counts: Ints
) -> None:
    """Tally a strip, with the pixels that do not count in the last column of `counts`."""
    spare = counts.shape[1] - 1
    _discard_margins(codes, columns, start, margin, spare)
    _discard_masked(codes, mask, columns, start, taps, spare)
    _tally(codes, counts)


@kernel
def _discard_margins(codes: Codes, columns: int, start: int, margin: int, spare: int) -> None:
    """Give the spare code to pixels within `margin` of a side, whose neighbours wrap to another row."""
    for edge in range(-(start % columns), codes.size + margin, columns):
        for i in range(max(edge - margin, 0), min(edge + margin, codes.size)):
            codes[i] = spare


@kernel
def _discard_masked(codes: Codes, mask: Bytes, columns: int, start: int, taps: Taps, spare: int) -> None:
    """Give the spare code to pixels that are outside the mask or read a pixel that is."""
    if mask.size == 0:
        return
    centre = mask[start:]
    inside = np.empty(codes.size, np.uint8)
    for i in range(codes.size):
        inside[i] = centre[i]
    for neighbour in taps:
        for tap in neighbour:
            read = mask[start + tap[0] * columns + tap[1] :]
            for i in range(codes.size):
                inside[i] = min(inside[i], read[i])
    for i in range(codes.size):
        codes[i] = codes[i] if inside[i] else np.uint32(spare)


@kernel
def _tally(codes: Codes, counts: Ints) -> None:
    """Add the codes to `counts`, which is (lanes, codes + 1)."""
    rounds = codes.size // _LANES
    for i in range(rounds):
        for lane in range(_LANES):
            counts[lane, codes[_LANES * i + lane]] += 1
    for i in range(rounds * _LANES, codes.size):
        counts[0, codes[i]] += 1


@kernel
def _fold(counts: Ints, bin_of: Codes, shares: Floats) -> None:
    """Turn the counts of all codes but the spare into shares of bins; NaN if there are none."""
    histogram = np.zeros(shares.size, np.int64)
    total = 0
    for code in range(bin_of.size):
        count = 0
        for lane in range(_LANES):
            count += counts[lane, code]
        histogram[bin_of[code]] += count
        total += count
    for i in range(shares.size):
        shares[i] = histogram[i] / total
