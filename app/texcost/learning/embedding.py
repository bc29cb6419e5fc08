"""Each family of features as a point on a sphere, so that families compare alike whatever their units.

No label is read here, which is why one embedding can serve every fold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools, Features, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.stored import Arrays, require, take
from texcost.learning.training import Family, Progress

AXES = 48
"""The most principal axes that a family of ordinary breadth keeps."""
FACTORS = 10
"""What this many axes leave unexplained in a feature is taken for its noise."""
WHITENING = 0.2
"""Each axis is divided by this power of its variance. At 0.5, all would count alike."""
HEIGHT = 0.3
"""Points lie this far from the sphere's centre before they are projected, in units of their mean spread."""
_MOST_DEVIATIONS = 8.0
_MOST_SAMPLED = 4096
_MOST_SAMPLED_VALUES = 1 << 24


@dataclass(frozen=True, eq=False)
class Embedding:
    edges: Ints
    """(families + 1,), where each family's columns start."""
    spans: Ints
    """(families + 1,), where each family's coordinates start: one for each axis, then the height."""
    histograms: Bools
    """(families,), true where the values enter as square roots."""
    centres: Floats
    """(features,)."""
    scales: Floats
    """(features,)."""
    axes: Features
    """(features, axes). A family with fewer axes has zeros in the rest."""

    def points(self, features: Features) -> Floats:
        """(rows, coordinates). Each family's span has length 1."""
        return _embed(features, self.edges, self.spans, self.histograms, self.centres, self.scales, self.axes)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def load(cls, arrays: Arrays, features: int) -> Self:
        histograms = take(arrays, "histograms", np.bool_, (None,))
        edges = take(arrays, "edges", np.int64, (len(histograms) + 1,))
        in_order = edges[0] == 0 and edges[-1] == features and (edges[:-1] < edges[1:]).all()
        require(in_order, f"the families do not cover the {features} features in order")
        centres, scales = (take(arrays, name, np.float64, (features,)) for name in ("centres", "scales"))
        axes = take(arrays, "axes", np.float32, (features, None))
        spans = take(arrays, "spans", np.int64, edges.shape)
        rising = spans[0] == 0 and (spans[:-1] < spans[1:]).all()
        require(rising and np.diff(spans).max() <= axes.shape[1] + 1, "the families' axes do not fit")
        return cls(edges, spans, histograms, centres, scales, axes)


def learn_embedding(
    features: Features, families: Sequence[Family], rng: np.random.Generator, progress: Progress
) -> Embedding:
    width = features.shape[1]
    counts = np.array([AXES * family.breadth for family in families], np.int64)
    centres, scales, axes = np.empty(width), np.empty(width), np.zeros((width, counts.max()), np.float32)
    for done, family in enumerate(families):
        progress("embedding", done, len(families))
        columns = family.columns
        most = min(_MOST_SAMPLED, _MOST_SAMPLED_VALUES // (family.stop - family.start))
        values = features[np.sort(rng.permutation(len(features))[:most]), columns].astype(np.float64)
        if family.histogram:
            values = np.sqrt(np.abs(values))
        centres[columns], scales[columns] = values.mean(axis=0), _scales(values, family.histogram)
        standard = ((values - centres[columns]) * scales[columns]).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        if standard.any():
            found = _family_axes(standard.astype(np.float32), counts[done], rng)
            axes[columns, : found.shape[1]] = found
    edges = np.array([0] + [family.stop for family in families], np.int64)
    spans = np.append(0, np.cumsum(counts + 1))
    return Embedding(edges, spans, np.array([family.histogram for family in families]), centres, scales, axes)


def _scales(values: Floats, histogram: bool) -> Floats:
    """1 over each column's deviation, or 0 for a constant. A histogram's bins share the largest deviation."""
    deviations = values.std(axis=0)
    varies = deviations > 1e-6 * np.abs(values).max(axis=0)
    scales: Floats = np.divide(
        1, deviations.max() if histogram else deviations, out=np.zeros(len(varies)), where=varies
    )
    return scales


def _family_axes(standard: Features, most: int, rng: np.random.Generator) -> Features:
    """(features, axes). As in factor analysis, a feature counts for more if the others bear it out."""
    rows, width = standard.shape
    directions, variances = _principal_axes(standard, min(FACTORS, max(1, min(rows, width) // 4)), rng)
    totals = np.square(standard).mean(axis=0) + np.float32(1e-20)
    noise = (1 - np.square(directions) @ variances / totals).clip(0, 1)
    trust = (noise + np.float32(0.05)) ** -0.5
    directions, variances = _principal_axes(standard * trust, most, rng)
    gains = (variances + 1e-3 * variances[0]) ** -WHITENING
    axes: Features = trust[:, None] * directions * gains / np.sqrt(variances @ gains**2)
    return axes


def _principal_axes(centred: Features, most: int, rng: np.random.Generator) -> tuple[Features, Features]:
    """(features, axes) and each axis's variance, by subspace iteration, which is linear in both sides."""
    basis = rng.standard_normal((centred.shape[1], min(most + 16, *centred.shape)), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    projected = (centred @ basis).astype(np.float64)
    variances, turn = np.linalg.eigh(projected.T @ projected / len(centred))
    kept = np.flatnonzero(variances > 1e-7 * variances[-1])[::-1][:most]
    return (basis @ turn[:, kept]).astype(np.float32), variances[kept].astype(np.float32)


@kernel
def _embed(
    features: Features,
    edges: Ints,
    spans: Ints,
    histograms: Bools,
    centres: Floats,
    scales: Floats,
    axes: Features,
) -> Floats:
    points = np.zeros((len(features), spans[-1]))
    for row in range(len(features)):
        for family in range(len(histograms)):
            point = points[row, spans[family] : spans[family + 1]]
            count = len(point) - 1
            for column in range(edges[family], edges[family + 1]):
                value = np.float64(features[row, column])
                if histograms[family]:
                    value = np.sqrt(abs(value))
                standard = (value - centres[column]) * scales[column]
                standard = min(max(standard, -_MOST_DEVIATIONS), _MOST_DEVIATIONS)
                for axis in range(count):
                    point[axis] += standard * axes[column, axis]
            point[count] = HEIGHT
            point /= np.sqrt(np.square(point).sum())
    return points
