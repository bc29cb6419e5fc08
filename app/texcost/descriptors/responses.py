"""The kernels of `filter-bank` and `colour`.

A strip of pixels gets all its responses while it is in the processor's cache. Each response is then
compressed by a square root into 16 bits. That tames outliers, and it makes every sum a sum of whole numbers,
which LLVM may vectorise and which is the same on any machine.
"""

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bytes, Features, Floats, Ints
from texcost.compiled import kernel
from texcost.descriptors.scale_space import INSIDE, MID_HEIGHT, MID_WIDTH, PAD, UNIT, Fine

Shorts = NDArray[np.int16]

RESPONSES = (
    *("value", "coarse_gradient", "coarse_laplacian", "coarse_saddle"),
    *("bend", "gradient_agreement", "saddle_agreement"),
    *("gradient", "laplacian", "saddle", "valley", "ridge", "blob", "twist"),
    *("slope_0", "slope_90", "slope_135", "slope_45", "curve_0", "curve_90", "curve_135", "curve_45"),
)
"""In the order that `_respond` writes them."""
SHAPE = (*RESPONSES[:10], "abs_laplacian", "abs_coarse_laplacian")
ORIENTED = (*(f"abs_{name}" for name in RESPONSES[-8:]), "laplacian")
QUANTILED = "gradient", "laplacian", "saddle", "valley", "ridge"
EXTREMED = "gradient", "valley", "ridge", "blob", "twist", "slope_0", "slope_90", "curve_0", "curve_90"
EXTREMES = "max", "min", "mean_abs"
REGIONS = "whole", "core", "ends", "sides"
"""Apart from the rim, a flaw stands out in the core. Along the rim, it stands out across the outline."""
PATCH = np.array([(down, across) for down in range(-2, 3) for across in range(abs(down) - 2, 3 - abs(down))])
"""The 13 pixels within two steps of the centre."""

STEPS = 32
"""Whole numbers per unit of a compressed response."""
_TOP = 1024
"""No compressed response reaches this, so a strip's sum of products fits 32 bits."""
_STRIP = 1056
"""Not a power of two, which would put every response's row in the same cache lines."""
_RESPONSES = len(RESPONSES)
_ZONES = np.array([0, MID_WIDTH | MID_HEIGHT, MID_WIDTH, MID_HEIGHT], np.uint8) | INSIDE
"""The zone of each of REGIONS. The first holds every other zone too."""
_F = np.float32


def _sources(channels: tuple[str, ...]) -> Ints:
    """(channels, 2): each channel's place in RESPONSES, and 1 if it is an absolute value."""
    return np.array(
        [(RESPONSES.index(name.removeprefix("abs_")), name.startswith("abs_")) for name in channels]
    )


_SHAPE, _ORIENTED, _QUANTILED, _EXTREMED = map(_sources, (SHAPE, ORIENTED, QUANTILED, EXTREMED))


@kernel
def describe_level(
    plane: Fine, blurred: Fine, zones: Bytes, mean: float, shares: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The moments of SHAPE, ORIENTED and PATCH, the quantiles of QUANTILED and the EXTREMES of EXTREMED.

    Moments are (channels + 1, channels + 1) sums of products, where the last channel is always 1.
    """
    stride = plane.shape[1]
    fine, coarse, zone_of = plane.ravel(), blurred.ravel(), zones.ravel()
    raw = np.empty(_RESPONSES * _STRIP, _F)
    values, channels = np.empty((_RESPONSES, _STRIP), np.int16), np.empty((_RESPONSES, _STRIP), np.int16)
    shape = np.zeros((len(_SHAPE) + 1, len(_SHAPE) + 1))
    oriented = np.zeros((len(_ORIENTED) + 1, len(_ORIENTED) + 1))
    patch = np.zeros((len(PATCH) + 1, len(PATCH) + 1))
    counts = np.zeros((len(_QUANTILED), 2 * _TOP), np.int32)
    extremes, areas = np.zeros((len(_EXTREMED), len(_ZONES), 3)), np.zeros(len(_ZONES))
    for response in range(len(_EXTREMED)):
        for region in range(len(_ZONES)):
            extremes[response, region, 0], extremes[response, region, 1] = -np.inf, np.inf
    first = PAD * (stride + 1)
    for start in range(first, fine.size - first, _STRIP):
        zone = zone_of[start : min(start + _STRIP, fine.size - first)]
        _respond(fine, coarse, stride, start, len(zone), _F(mean), raw)
        for response in range(_RESPONSES):
            _compress(raw[response * _STRIP :], zone, values[response])
        _gather(values, _SHAPE, len(zone), channels)
        _add_moments(channels, zone, shape)
        _gather(values, _ORIENTED, len(zone), channels)
        _add_moments(channels, zone, oriented)
        for channel in range(len(PATCH)):
            shifted = fine[start + PATCH[channel, 0] * stride + PATCH[channel, 1] :]
            _centre(shifted, mean, zone, channels[channel])
        _add_moments(channels, zone, patch)
        for i in range(len(zone)):
            for response in range(len(_QUANTILED)):
                counts[response, np.uint16(values[_QUANTILED[response, 0], i] + _TOP)] += 1
        _relate_to_brightness(values, coarse[start:], len(zone), raw, channels)
        _add_extremes(channels, zone, values[0], extremes, areas)

    pixels = int(shape[-1, -1])
    quantiles = np.empty((len(_QUANTILED), len(shares)))
    for response in range(len(_QUANTILED)):
        counts[response, _TOP] -= fine.size - 2 * first - pixels  # Pixels outside were counted as 0.
        _quantiles(counts[response], pixels, shares, -_TOP, quantiles[response])
    for response in range(len(_EXTREMED)):
        for region in range(len(_ZONES)):
            extremes[response, region, 2] /= areas[region]
            if not areas[region]:
                for statistic in range(3):
                    extremes[response, region, statistic] = extremes[response, 0, statistic]
    return shape, oriented, patch, quantiles, extremes


@kernel
def band_moments(planes: Fine, zones: Bytes, means: Floats) -> Floats:
    """The moments of each plane's value, gradient and Laplacian. `planes` is (bands, rows, columns)."""
    stride, zone_of = zones.shape[1], zones.ravel()
    count = 3 * len(planes)
    raw = np.empty(3 * _STRIP, _F)
    channels, moments = np.empty((count + 1, _STRIP), np.int16), np.zeros((count + 1, count + 1))
    first = PAD * (stride + 1)
    for start in range(first, zones.size - first, _STRIP):
        zone = zone_of[start : min(start + _STRIP, zones.size - first)]
        for band in range(len(planes)):
            flat, mean = planes[band].ravel(), _F(means[band])
            above, level, below = flat[start - stride - 1 :], flat[start - 1 :], flat[start + stride - 1 :]
            for i in range(len(zone)):
                x, y, xx, yy, _ = _jet(above, level, below, i, 1)
                raw[i] = (_F(level[i + 1]) - mean) * _F(1 / UNIT)
                raw[_STRIP + i] = np.sqrt(x * x + y * y)
                raw[2 * _STRIP + i] = (xx + yy) * _F(0.5)
            for response in range(3):
                _compress(raw[response * _STRIP :], zone, channels[3 * band + response])
        _add_moments(channels, zone, moments)
    return moments


@kernel
def value_quantiles(plane: Fine, zones: Bytes, shares: Floats) -> Floats:
    """The quantiles of a plane, rounded down to whole gray levels, and then its standard deviation."""
    flat, zone_of = plane.ravel(), zones.ravel()
    counts = np.zeros((1 << 16) // UNIT, np.int32)
    for i in range(flat.size):
        counts[flat[i] // UNIT] += zone_of[i] > 0
    pixels, total, squares = 0, 0.0, 0.0
    for level in range(len(counts)):
        pixels += counts[level]
        total += counts[level] * level
        squares += counts[level] * level * level
    found = np.empty(len(shares) + 1)
    _quantiles(counts, pixels, shares, 0, found)
    found[-1] = np.sqrt(max(squares / pixels - (total / pixels) ** 2, 0))
    return found


@kernel
def _jet(above: Fine, level: Fine, below: Fine, i: int, step: int) -> tuple[_F, _F, _F, _F, _F]:
    """Central differences x, y, xx, yy and xy about `level[i + step]`, in gray levels."""
    middle, right = i + step, i + 2 * step
    west, centre, east = _F(level[i]), _F(level[middle]), _F(level[right])
    north, south = _F(above[middle]), _F(below[middle])
    corners = _F(below[right]) + _F(above[i]) - _F(below[i]) - _F(above[right])
    return (
        (east - west) * _F(0.5 / UNIT),
        (south - north) * _F(0.5 / UNIT),
        (east + west - centre - centre) * _F(1 / UNIT),
        (south + north - centre - centre) * _F(1 / UNIT),
        corners * _F(0.25 / UNIT),
    )


@kernel
def _respond(fine: Fine, coarse: Fine, stride: int, start: int, size: int, mean: _F, raw: Features) -> None:
    """Fill `raw` with a row of `_STRIP` numbers for each of RESPONSES."""
    above, level, below = fine[start - stride - 1 :], fine[start - 1 :], fine[start + stride - 1 :]
    over, beside, under = (
        coarse[start - 2 * stride - 2 :],
        coarse[start - 2 :],
        coarse[start + 2 * stride - 2 :],
    )
    half, tiny = _F(0.5), _F(0.05)
    for i in range(size):
        x, y, xx, yy, xy = _jet(above, level, below, i, 1)
        u, v, uu, vv, uv = _jet(over, beside, under, i, 2)
        laplacian, skew, coarse_skew = (xx + yy) * half, (xx - yy) * half, (uu - vv) * half
        energy, saddle = x * x + y * y, np.sqrt(skew * skew + xy * xy)
        coarse_gradient = np.sqrt(u * u + v * v)
        coarse_saddle = np.sqrt(coarse_skew * coarse_skew + uv * uv)
        raw[i] = (_F(level[i + 1]) - mean) * _F(1 / UNIT)
        raw[1 * _STRIP + i] = coarse_gradient
        raw[2 * _STRIP + i] = (uu + vv) * half
        raw[3 * _STRIP + i] = coarse_saddle
        raw[4 * _STRIP + i] = ((x * x - y * y) * skew + _F(2) * x * y * xy) / (energy + tiny)
        raw[5 * _STRIP + i] = (x * u + y * v) / (coarse_gradient + tiny)
        raw[6 * _STRIP + i] = (skew * coarse_skew + xy * uv) / (coarse_saddle + tiny)
        raw[7 * _STRIP + i] = np.sqrt(energy)
        raw[8 * _STRIP + i] = laplacian
        raw[9 * _STRIP + i] = saddle
        raw[10 * _STRIP + i] = laplacian + saddle
        raw[11 * _STRIP + i] = saddle - laplacian
        raw[12 * _STRIP + i] = laplacian - min(max(laplacian, -saddle), saddle)
        raw[13 * _STRIP + i] = xy
        raw[14 * _STRIP + i] = x
        raw[15 * _STRIP + i] = -y
        raw[16 * _STRIP + i] = (x + y) * _F(-(0.5**0.5))
        raw[17 * _STRIP + i] = (x - y) * _F(0.5**0.5)
        raw[18 * _STRIP + i] = xx
        raw[19 * _STRIP + i] = yy
        raw[20 * _STRIP + i] = laplacian + xy
        raw[21 * _STRIP + i] = laplacian - xy


@kernel
def _compress(raw: Features, zone: Bytes, values: Shorts) -> None:
    """STEPS * (sqrt(|r| + 1/4) - 1/2) with the sign of r, which is STEPS * r near 0; and 0 outside."""
    for i in range(len(zone)):
        size = np.int32(np.sqrt(abs(raw[i]) * _F(STEPS**2) + _F(STEPS**2 / 4)) - _F(STEPS / 2 - 0.5))
        signed = np.int16(-size if raw[i] < 0 else size)
        values[i] = signed if zone[i] else np.int16(0)


@kernel
def _gather(values: Shorts, sources: Ints, size: int, channels: Shorts) -> None:
    for channel in range(len(sources)):
        source, absolute = values[sources[channel, 0]], sources[channel, 1] > 0
        for i in range(size):
            channels[channel, i] = np.int16(-source[i]) if absolute and source[i] < 0 else source[i]


@kernel
def _centre(fine: Fine, mean: float, zone: Bytes, channel: Shorts) -> None:
    """Quarters of a gray level, which stay below `_TOP`."""
    middle = np.int16(mean / (UNIT // 4))
    for i in range(len(zone)):
        value = np.int16(fine[i] // (UNIT // 4) - middle)
        channel[i] = value if zone[i] else np.int16(0)


@kernel
def _add_moments(channels: Shorts, zone: Bytes, moments: Floats) -> None:
    """Add the products of the first `len(moments) - 1` channels. The next is overwritten with ones."""
    ones = channels[len(moments) - 1]
    for i in range(len(zone)):
        ones[i] = zone[i] > 0
    last = len(moments) - 1
    # Two channels against two need half the loads. An odd last channel is paired with itself.
    for a in range(0, len(moments), 2):
        for c in range(0, a + 1, 2):
            b, d = min(a + 1, last), min(c + 1, last)
            ac = ad = bc = bd = np.int32(0)
            for i in range(len(zone)):
                ac = np.int32(ac + channels[a, i] * channels[c, i])
                ad = np.int32(ad + channels[a, i] * channels[d, i])
                bc = np.int32(bc + channels[b, i] * channels[c, i])
                bd = np.int32(bd + channels[b, i] * channels[d, i])
            sums = moments[a, c] + ac, moments[a, d] + ad, moments[b, c] + bc, moments[b, d] + bd
            moments[a, c], moments[a, d], moments[b, c], moments[b, d] = sums
            moments[c, a], moments[d, a], moments[c, b], moments[d, b] = sums


@kernel
def _relate_to_brightness(values: Shorts, around: Fine, size: int, gains: Features, channels: Shorts) -> None:
    """The responses in EXTREMED as if the brightness around them were 120, so that shade hides nothing."""
    for i in range(size):
        gains[i] = np.sqrt(_F(128 * UNIT) / (_F(around[i]) + _F(8 * UNIT)))
    for channel in range(len(_EXTREMED)):
        source = values[_EXTREMED[channel, 0]]
        for i in range(size):
            channels[channel, i] = np.int16(np.int32(_F(source[i]) * gains[i]))


@kernel
def _add_extremes(channels: Shorts, zone: Bytes, chosen: Shorts, extremes: Floats, areas: Floats) -> None:
    """Update (channels, REGIONS, EXTREMES), with sums in place of means. `chosen` is scratch space."""
    floor, ceiling = np.int16(-8 * _TOP), np.int16(8 * _TOP)
    for region, wanted in enumerate(_ZONES):
        bits, area = np.uint8(255 if region else INSIDE), np.int32(0)
        for i in range(len(zone)):
            chosen[i] = np.uint8(zone[i] & bits) == wanted
            area = np.int32(area + chosen[i])
        areas[region] += area
        for channel in range(len(extremes) if area else 0):
            most, least, total = floor, ceiling, np.int32(0)
            for i in range(len(zone)):
                value = channels[channel, i]
                most = max(most, value if chosen[i] else floor)
                least = min(least, value if chosen[i] else ceiling)
                total = np.int32(total + max(value, np.int16(-value)) * chosen[i])
            extremes[channel, region, 0] = max(extremes[channel, region, 0], most)
            extremes[channel, region, 1] = min(extremes[channel, region, 1], least)
            extremes[channel, region, 2] += total


@kernel
def _quantiles(counts: NDArray[np.int32], pixels: int, shares: Floats, lowest: int, found: Floats) -> None:
    """For each share, in rising order, the value of the nearest rank. Bin 0 counts the value `lowest`."""
    value, seen = 0, counts[0]
    for index, share in enumerate(shares):
        while seen <= int(share * (pixels - 1) + 0.5):
            value += 1
            seen += counts[value]
        found[index] = lowest + value
