"""Statistics of the symmetric co-occurrence matrix, without building it.

A pair of levels is counted under the code 256 x their difference + the lower one. That is half of the matrix,
laid out so that the small differences of a real image lie together in the processor's cache. The sums then
run over the cells that were hit.

Numba widens integer arithmetic to 64 bits. Casting a result back lets LLVM use narrow vector lanes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bytes, Floats, Ints
from texcost.compiled import kernel

Codes = NDArray[np.uint16]
Counts = NDArray[np.uint32]

STATISTICS = (
    "angular_second_moment",
    "contrast",
    "correlation",
    "variance",
    "homogeneity",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "entropy",
    "difference_variance",
    "difference_entropy",
    "information_correlation_1",
    "information_correlation_2",
    "dissimilarity",
    "energy",
)
"""Haralick's first 13 in his order, then the two more that scikit-image has."""

MOST_PIXELS = np.iinfo(np.uint32).max

_STRIP = 2048
_SPARE = 0xFFFF
"""The code of a pair that must not count. No two levels have it."""
_X_LOG_X = np.array([count * math.log2(max(count, 1)) for count in range(1024)])


@kernel
def statistics(plane: Bytes, columns: int, mask: Bytes, steps: Ints) -> Floats:
    """(steps, statistics), with NaN for a step that has no pair inside the mask.

    `steps` is (steps, 2): rows down and columns right, each leading forwards in the plane.
    """
    values = np.empty((len(steps), len(STATISTICS)))
    brightest = _brightest(plane, mask)
    counts = np.zeros(_SPARE + 1, np.uint32)
    for k in range(len(steps)):
        widest = _count(plane, columns, mask, steps[k, 0], steps[k, 1], counts)
        _summarise(counts, widest, brightest, values[k])
    return values


@kernel
def _brightest(plane: Bytes, mask: Bytes) -> int:
    brightest = np.uint8(0)
    if mask.size:
        for i in range(plane.size):
            brightest = max(brightest, np.uint8(plane[i] * (mask[i] != 0)))
    else:
        for i in range(plane.size):
            brightest = max(brightest, plane[i])
    return int(brightest)


@kernel
def _count(plane: Bytes, columns: int, mask: Bytes, down: int, right: int, counts: Counts) -> int:
    """Add each pair to `counts`. No pair that counts differs by more than the result."""
    offset = down * columns + right
    buffer = np.empty(_STRIP, np.uint16)
    widest = 0
    for start in range(0, plane.size - offset, _STRIP):
        codes = buffer[: plane.size - offset - start]
        widest = max(widest, _encode(plane[start:], plane[start + offset :], codes))
        # A step that leaves by one side of the image comes back on the other.
        for edge in range(-(start % columns), codes.size + columns, columns):
            for i in range(max(edge - max(right, 0), 0), min(edge - min(right, 0), codes.size)):
                codes[i] = _SPARE
        if mask.size:
            first, second = mask[start:], mask[start + offset :]
            for i in range(codes.size):
                codes[i] |= np.uint16(_SPARE * (min(first[i], second[i]) == 0))
        _tally(codes, counts)
    return widest


@kernel
def _encode(first: Bytes, second: Bytes, codes: Codes) -> int:
    highest = np.uint16(0)
    for i in range(codes.size):
        low, high = min(first[i], second[i]), max(first[i], second[i])
        code = np.uint16((high - low) << 8 | low)
        codes[i] = code
        highest = max(highest, code)
    return int(highest >> 8)


@kernel
def _tally(codes: Codes, counts: Counts) -> None:
    # Neighbours often share a code, and each would wait for the last one's count. Far pixels seldom do.
    quarter = codes.size // 4
    a, b, c, d = codes, codes[quarter:], codes[2 * quarter :], codes[3 * quarter :]
    for i in range(quarter):
        counts[a[i]] += 1
        counts[b[i]] += 1
        counts[c[i]] += 1
        counts[d[i]] += 1
    for i in range(quarter, d.size):
        counts[d[i]] += 1


@kernel
def _summarise(counts: Counts, widest: int, brightest: int, values: Floats) -> None:
    """Fill `values` from the counts, and leave those at zero."""
    of_level, of_sum, of_difference = (
        np.zeros(256, np.int64),
        np.zeros(511, np.int64),
        np.zeros(256, np.int64),
    )
    hit = np.empty(256, np.uint8)
    squares = cell_logs = 0.0
    for difference in range(widest + 1):
        row = counts[256 * difference : 256 * difference + brightest + 1 - difference]
        # Listing the cells first spares the next loop a branch that cannot be predicted.
        hits = np.uint64(0)
        for low in range(row.size):
            hit[hits] = low
            hits += np.uint64(row[low] != 0)
        of_high, of_sum_here = of_level[difference:], of_sum[difference:]
        # A count fills two cells of the matrix, or one cell of the diagonal twice.
        cells, times = (2, 1) if difference else (1, 2)
        pairs = 0
        for low in hit[:hits]:
            count = row[low].item()
            row[low] = 0
            pairs += count
            of_level[low] += count
            of_high[low] += count
            of_sum_here[np.uint16(2 * low)] += count
            squares += cells * float(times * count) ** 2
            cell_logs += cells * _x_log_x(times * count)
        of_difference[difference] = pairs
    _derive(of_level, of_sum, of_difference[: brightest + 1], squares, cell_logs, values)


@kernel
def _derive(
    of_level: Ints, of_sum: Ints, of_difference: Ints, squares: float, cell_logs: float, values: Floats
) -> None:
    """The statistics, from three histograms and the matrix's sums of x^2 and x log x."""
    pairs = of_difference.sum()
    if pairs == 0:
        values[:] = np.nan
        return
    _, variance, level_entropy = _moments(of_level, 2 * pairs)
    sum_average, sum_variance, sum_entropy = _moments(of_sum, pairs)
    dissimilarity, spread, difference_entropy = _moments(of_difference, pairs)
    contrast = spread + dissimilarity**2
    homogeneity = unevenness = 0.0
    for difference in range(of_difference.size):
        share = of_difference[difference] / pairs
        homogeneity += share / (1 + difference**2)
        unevenness += (share - 1 / of_difference.size) ** 2
    entropy = (_x_log_x(2 * pairs) - cell_logs) / (2 * pairs)
    information = max(2 * level_entropy - entropy, 0.0)

    values[0] = squares / (2.0 * pairs) ** 2
    values[1] = contrast
    values[2] = 1 - contrast / (2 * variance) if variance > 0 else 1
    values[3] = variance
    values[4] = homogeneity
    values[5] = sum_average
    values[6] = sum_variance
    values[7] = sum_entropy
    values[8] = entropy
    values[9] = unevenness / of_difference.size
    values[10] = difference_entropy
    values[11] = -information / level_entropy if level_entropy > 0 else 0
    values[12] = math.sqrt(-math.expm1(-2 * information))
    values[13] = dissimilarity
    values[14] = math.sqrt(values[0])


@kernel
def _moments(histogram: Ints, total: int) -> tuple[float, float, float]:
    """The mean, the variance and the entropy in bits."""
    weighted = 0
    for value in range(histogram.size):
        weighted += value * histogram[value]
    mean = weighted / total
    deviations = logs = 0.0
    for value in range(histogram.size):
        deviations += histogram[value] * (value - mean) ** 2
        logs += _x_log_x(histogram[value])
    return mean, deviations / total, (_x_log_x(total) - logs) / total


@kernel
def _x_log_x(count: int) -> float:
    return float(_X_LOG_X[np.uint64(count)]) if count < _X_LOG_X.size else count * math.log2(count)
