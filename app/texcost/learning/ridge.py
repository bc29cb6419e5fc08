"""Kernel ridge regression on class indicators, with every fold's held-out scores from one pass.

Each regression is read in two ways. Its outputs rank the classes directly. They also give kernel
discriminant analysis (Hastie, Tibshirani and Buja, 1994, Flexible discriminant analysis by optimal scoring),
which measures distance by the scatter within classes and does much better when classes are many.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from texcost.arrays import Features, Floats, Ints
from texcost.learning.folds import Fold

READINGS = ("ridge", "discriminant")
SHARPNESS = 0.5
PENALTY = 0.01
_MOST_REPEATS = 8
_BLOCK = 2048


@dataclass(frozen=True, eq=False)
class Regression:
    """The scores of a reading are `similarities @ coefficients + offsets`, and leave out the class shares."""

    coefficients: Floats
    """(readings, landmarks, classes)."""
    offsets: Floats
    """(readings, classes)."""
    held_out: Features
    """(readings, rows, classes), each row scored without its fold; 0 for a row that no fold holds out."""
    inner: list[Features]
    """For each inner fold, (readings, its held-out rows, classes)."""


def similarities(cosines: Floats) -> Floats:
    """The Gaussian kernel between points on a sphere. It overwrites `cosines`."""
    cosines -= 1
    cosines *= SHARPNESS
    return np.exp(cosines, out=cosines)


def penalty_for(groups: Ints) -> float:
    """The rows of a group partly repeat each other, so larger groups need a stronger penalty."""
    return PENALTY * min(len(groups) / len(np.unique(groups)), _MOST_REPEATS)


def regress(
    points: Floats,
    labels: Ints,
    penalty: float,
    folds: Sequence[Fold],
    landmarks: Ints,
    tick: Callable[[], None],
    inner: Sequence[Fold] = (),
) -> Regression:
    """Fit to (rows, axes) points of length 1. `landmarks` are row numbers, in order.

    `inner` folds may overlap, which only the exact solution allows: every row must be a landmark.
    """
    indicators = np.eye(labels.max() + 1)[labels]
    shares = indicators.mean(axis=0)
    held_out = np.zeros((len(READINGS), *indicators.shape), np.float32)
    inner_scores: list[Features] = []

    def record(fold: Fold, outputs: Floats, scatter: Floats) -> None:
        sizes = np.bincount(labels[fold.training], minlength=len(scatter))
        metric, offsets = _discriminant(scatter, sizes)
        scores = outputs @ metric + offsets
        scores[:, sizes == 0] = scores[:, sizes > 0].min(axis=1, keepdims=True)
        readings = outputs - shares, scores - scores.mean(axis=1, keepdims=True)
        if fold in inner:
            inner_scores.append(np.array(readings, np.float32))
        else:
            held_out[:, fold.held_out] = readings
        tick()

    if len(landmarks) == len(points):
        solution, scatter = _solve_exactly(points, indicators, penalty, [*folds, *inner], record)
    else:
        solution, scatter = _solve_on_landmarks(
            points, points[landmarks], indicators, penalty, folds, record, tick
        )
    metric, offsets = _discriminant(scatter, np.bincount(labels))
    coefficients = np.stack((solution, solution @ metric))
    return Regression(coefficients, np.stack((-shares, offsets)), held_out, inner_scores)


Record = Callable[[Fold, Floats, Floats], None]
"""Given a fold, the outputs for its held-out rows and the residual scatter of its training rows."""


def _discriminant(scatter: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """From the (classes, classes) product of indicators and residuals to a linear map of the outputs.

    But for a term that all classes share, the result is minus half the squared Mahalanobis distance to each
    class's mean in the kernel's space. A class of size 0 gets zeros.
    """
    present = np.flatnonzero(sizes)
    metric, offsets = np.zeros_like(scatter), np.zeros(len(scatter))
    metric[np.ix_(present, present)] = np.linalg.inv(scatter[np.ix_(present, present)])
    offsets[present] = (1 / sizes[present] - metric[present, present]) / 2
    return metric, offsets


def _solve_exactly(
    points: Floats, indicators: Floats, penalty: float, folds: Sequence[Fold], record: Record
) -> tuple[Floats, Floats]:
    """A fold's residuals follow from its block of the inverse, so nothing is refitted."""
    from scipy.linalg import cho_solve, cholesky, lapack

    system = similarities(points @ points.T)
    system[np.diag_indices(len(system))] += penalty
    factor = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    solution = cho_solve((factor, True), indicators, check_finite=False)
    upper_inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
    scatter = penalty * indicators.T @ solution
    for fold in folds:
        left_out = ~fold.training
        block = upper_inverse[left_out].compress(left_out, axis=1)
        residuals = lapack.dposv(block.T, solution[left_out], lower=True, overwrite_a=True)[1]
        outputs = (indicators[left_out] - residuals)[fold.held_out[left_out]]
        record(fold, outputs, scatter - penalty * solution[left_out].T @ residuals)
    return solution, scatter


def _solve_on_landmarks(
    points: Floats,
    landmarks: Floats,
    indicators: Floats,
    penalty: float,
    folds: Sequence[Fold],
    record: Record,
    tick: Callable[[], None],
) -> tuple[Floats, Floats]:
    """The Nyström method. A fold's normal equations are those of all rows less its own."""
    from scipy.linalg import cho_factor, cho_solve

    def blocks(rows: Ints) -> list[Ints]:
        return np.array_split(rows, len(rows) // _BLOCK + 1)

    def normal_equations(rows: Ints) -> Floats:
        """The left side and then the right, as (landmarks, landmarks + classes)."""
        sums = np.zeros((len(landmarks), len(landmarks) + indicators.shape[1]))
        for block in blocks(rows):
            design = similarities(points[block] @ landmarks.T)
            sums[:, : len(landmarks)] += design.T @ design
            sums[:, len(landmarks) :] += design.T @ indicators[block]
            tick()
        return sums

    def solve(sums: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        left, right = np.hsplit(sums, [len(landmarks)])
        factor = cho_factor((left + roughness).T, lower=True, overwrite_a=True, check_finite=False)
        solution = cho_solve(factor, right, check_finite=False)
        return solution, np.diag(sizes) - right.T @ solution

    roughness = penalty * similarities(landmarks @ landmarks.T)
    # Landmarks may repeat each other, and the sums' rounding grows with the rows.
    roughness[np.diag_indices(len(roughness))] += 1e-10 * len(points)
    parts = [normal_equations(np.flatnonzero(~fold.training)) for fold in folds]
    whole = normal_equations(np.flatnonzero(np.logical_and.reduce([fold.training for fold in folds])))
    for part in parts:
        whole += part
    for fold, part in zip(folds, parts, strict=True):
        solution, scatter = solve(whole - part, indicators[fold.training].sum(axis=0))
        rows = blocks(np.flatnonzero(fold.held_out))
        outputs = [similarities(points[block] @ landmarks.T) @ solution for block in rows]
        record(fold, np.concatenate(outputs), scatter)
    return solve(whole, indicators.sum(axis=0))
