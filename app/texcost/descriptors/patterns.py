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

Codes = NDArray[np.uint32]

UNMAPPED, U2, RIU2 = range(3)

_STRIP = 2048
_LANES = 4
"""Separate counters for consecutive pixels, so that a run of equal codes does not wait on one of them."""


@kernel
def lbp_histograms(
    plane: Bytes, columns: int, mask: Bytes, taps: Ints, mapping: int, bins: int, margins: Ints
) -> Floats:
    """(radii * bins,): the share of pixels in each bin. `taps` is from `circle_taps`; `margins` is (radii,)."""
    radii, neighbours = taps.shape[:2]
    # With few neighbours it is cheaper to count the codes and map the counts than to map each pixel.
    map_each_pixel = neighbours > 8
    spare = bins if map_each_pixel else 1 << neighbours
    bin_of = np.empty(spare, np.uint32)
    for code in range(spare):
        bin_of[code] = code
    if not map_each_pixel:
        _map_codes(bin_of, neighbours, mapping)

    shares = np.zeros(radii * bins)
    buffer = np.empty(_STRIP, np.uint32)
    for radius in range(radii):
        counts = np.zeros((_LANES, spare + 1), np.int64)
        first = margins[radius] * (columns + 1)
        for start in range(first, plane.size - first, _STRIP):
            codes = buffer[: plane.size - first - start]
            _sign_codes(plane, columns, start, taps[radius], codes)
            if map_each_pixel:
                _map_codes(codes, neighbours, mapping)
            _discard_margins(codes, columns, start, margins[radius], spare)
            _discard_masked(codes, mask, columns, start, taps[radius], spare)
            _tally(codes, counts)
        _fold(counts, bin_of, shares[radius * bins : (radius + 1) * bins])
    return shares


@kernel
def compound_histograms(plane: Bytes, columns: int, mask: Bytes, taps: Ints) -> Floats:
    """(512,): the shares of the axial codes, then of the diagonal ones. `taps` lists the 3 x 3 square."""
    bin_of = np.empty(256, np.uint32)
    spare = bin_of.size
    for code in range(spare):
        bin_of[code] = code
    buffers = np.empty((2, _STRIP), np.uint32)
    counts = np.zeros((2, _LANES, spare + 1), np.int64)
    first = columns + 1
    for start in range(first, plane.size - first, _STRIP):
        size = plane.size - first - start
        _compound_codes(plane, columns, start, buffers[0][:size], buffers[1][:size])
        for half in range(2):
            codes = buffers[half][:size]
            _discard_margins(codes, columns, start, first - columns, spare)
            _discard_masked(codes, mask, columns, start, taps, spare)
            _tally(codes, counts[half])
    shares = np.zeros(2 * spare)
    for half in range(2):
        _fold(counts[half], bin_of, shares[half * spare : (half + 1) * spare])
    return shares


@kernel
def _sign_codes(plane: Bytes, columns: int, start: int, taps: Ints, codes: Codes) -> None:
    """Set bit p of each code where neighbour p is at least as bright as the centre."""
    centre = plane[start:]
    codes[:] = 0
    for neighbour in range(len(taps)):
        tap = taps[neighbour]
        bit = np.uint32(1 << neighbour)
        a = plane[start + tap[0, 0] * columns + tap[0, 1] :]
        b = plane[start + tap[1, 0] * columns + tap[1, 1] :]
        c = plane[start + tap[2, 0] * columns + tap[2, 1] :]
        d = plane[start + tap[3, 0] * columns + tap[3, 1] :]
        wa, wb, wc, wd = tap[0, 2], tap[1, 2], tap[2, 2], tap[3, 2]
        total = wa + wb + wc + wd
        if wa == total:
            for i in range(codes.size):
                codes[i] |= bit if a[i] >= centre[i] else np.uint32(0)
        else:
            for i in range(codes.size):
                excess = np.int32(wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i] - total * centre[i])
                codes[i] |= bit if excess >= 0 else np.uint32(0)


@kernel
def _compound_codes(plane: Bytes, columns: int, start: int, axial: Codes, diagonal: Codes) -> None:
    """Give each neighbour on the 3 x 3 square two bits, clockwise from north and from north-east."""
    above, level, below = plane[start - columns - 1 :], plane[start - 1 :], plane[start + columns - 1 :]
    for i in range(axial.size):
        centre = np.int32(level[i + 1])
        n, e, s, w = above[i + 1] - centre, level[i + 2] - centre, below[i + 1] - centre, level[i] - centre
        ne, se, sw, nw = above[i + 2] - centre, below[i + 2] - centre, below[i] - centre, above[i] - centre
        total = abs(n) + abs(e) + abs(s) + abs(w) + abs(ne) + abs(se) + abs(sw) + abs(nw)
        axial[i] = _pair(n, total) << 6 | _pair(e, total) << 4 | _pair(s, total) << 2 | _pair(w, total)
        diagonal[i] = _pair(ne, total) << 6 | _pair(se, total) << 4 | _pair(sw, total) << 2 | _pair(nw, total)


@kernel
def _pair(difference: int, total: int) -> int:
    """The sign bit, then whether the magnitude is above the mean of eight that sum to `total`."""
    return 2 * (difference >= 0) + (8 * abs(difference) > total)


@kernel
def _map_codes(codes: Codes, neighbours: int, mapping: int) -> None:
    """Replace each code by its bin, numbered as in scikit-image."""
    if mapping == UNMAPPED:
        return
    last = np.uint32(neighbours - 1)
    for i in range(codes.size):
        code = codes[i]
        run_starts = np.uint32(code & ~(code << 1 | code >> last))
        below_start = np.uint32(run_starts - 1)
        uniform = np.uint32(run_starts & below_start) == 0
        ones = _count_ones(code)
        if mapping == RIU2:
            codes[i] = ones if uniform else neighbours + 1
        else:
            start = _count_ones(below_start)
            rotation = neighbours - start if 0 < start < 32 else 0
            label = 1 + (ones - 1) * neighbours + rotation if code else 0
            codes[i] = label if uniform else neighbours * (neighbours - 1) + 2


@kernel
def _count_ones(code: np.uint32) -> np.int32:
    pairs = np.uint32(code - (code >> 1 & 0x55555555))
    nibbles = np.uint32((pairs & 0x33333333) + (pairs >> 2 & 0x33333333))
    octets = np.uint32(nibbles + (nibbles >> 4) & 0x0F0F0F0F)
    return np.int32(np.uint32(octets * 0x01010101) >> 24)


@kernel
def _discard_margins(codes: Codes, columns: int, start: int, margin: int, spare: int) -> None:
    """Give the spare code to pixels within `margin` of a side, whose neighbours wrap to another row."""
    for edge in range(-(start % columns), codes.size + margin, columns):
        for i in range(max(edge - margin, 0), min(edge + margin, codes.size)):
            codes[i] = spare


@kernel
def _discard_masked(codes: Codes, mask: Bytes, columns: int, start: int, taps: Ints, spare: int) -> None:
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
    total = 0
    for code in range(bin_of.size):
        count = 0
        for lane in range(_LANES):
            count += counts[lane, code]
        shares[bin_of[code]] += count
        total += count
    for i in range(shares.size):
        shares[i] /= total
