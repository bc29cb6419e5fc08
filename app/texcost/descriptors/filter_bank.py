"""Statistics of derivative filters at several scales."""

from functools import cache
from itertools import product
from typing import ClassVar, Literal, cast

import cv2
import numpy as np
from pydantic import Field

from texcost.arrays import Floats
from texcost.descriptors import responses
from texcost.descriptors.base import Descriptor
from texcost.descriptors.planes import GRAY, Planes
from texcost.descriptors.pyramid import size_before_halving
from texcost.descriptors.scale_space import UNIT, Fine, Level, canvas, crop_to_mask, interior, scale_space

SHARES = np.array([0, 0.002, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.998, 1])
_KNEE = 12.0
"""Compressed responses enter linearly up to about this size, and as logarithms beyond."""
_POOLED_LEVELS = 3
_FREQUENCIES = [(down, across) for down in range(5) for across in range(-3, 5) if down % 4 or across >= 0]
"""In cycles per 8 pixels: half of the grid, as the other half mirrors it."""
_WAVES = np.cos(np.pi / 4 * (responses.PATCH[:, None] - responses.PATCH) @ np.transpose(_FREQUENCIES))


class FilterBank(Descriptor):
    """How first and second derivatives vary together, and how large they get, at each scale.

    The vector has six parts. `shape`, `pooled` and `quantiles` do not change when the image is turned, while
    `oriented` and `spectrum` tell directions apart. `extremes` lets a small defect show in a large image.
    """

    version: ClassVar[int] = 1
    citation: ClassVar[str] = (
        "Tuzel, Porikli and Meer (2006). Region covariance: a fast descriptor for detection and "
        "classification. ECCV, 589-600."
    )

    name: Literal["filter-bank"] = "filter-bank"
    levels: int = Field(default=4, ge=1, le=8, strict=True, description="Levels of the pyramid to describe.")

    def least_size(self) -> int:
        return size_before_halving(2, self.levels - 1)

    def names(self, bands: int) -> list[str]:
        parts = {
            "shape": covariance_names(responses.SHAPE),
            "oriented": covariance_names(responses.ORIENTED),
            "spectrum": [f"down{down}_across{across}" for down, across in _FREQUENCIES],
            "quantiles": [
                f"{name}.{quantile}" for name in responses.QUANTILED for quantile in quantile_names()
            ],
            "extremes": [*map(".".join, product(responses.EXTREMED, responses.REGIONS, responses.EXTREMES))],
        }
        return [f"{self.name}.pooled.{value}" for value in parts["shape"]] + [
            f"{self.name}.{part}.level{level}.{value}"
            for part, values in parts.items()
            for level in range(self.levels)
            for value in values
        ]

    def _compute(self, planes: Planes) -> Floats:
        (gray,), mask = crop_to_mask(planes, [GRAY], self.name)
        image = canvas(1, gray.shape)
        np.multiply(gray, UNIT, out=interior(image)[0], dtype=np.uint16)
        found = map(_describe, scale_space(image, mask, self.levels))
        shape, oriented, patch, quantiles, extremes = map(np.array, zip(*found, strict=True))
        shapes = covariance_values(shape)
        parts = (
            shapes[:_POOLED_LEVELS].mean(axis=0),
            shapes,
            covariance_values(oriented),
            _log_spectra(patch),
            np.arcsinh(quantiles / _KNEE),
            extremes / responses.STEPS,
        )
        return np.concatenate(parts, axis=None)


def _describe(level: Level) -> tuple[Floats, ...]:
    blurred = cast(Fine, cv2.GaussianBlur(level.planes[0], (5, 5), 0))
    return responses.describe_level(level.planes[0], blurred, level.zones, level.means[0], SHARES)


def _log_spectra(moments: Floats) -> Floats:
    """(levels, frequencies), by Capon's method, which resolves more than a transform of so small a patch."""
    precisions = np.linalg.inv(_covariances(moments)[1])
    spectra: Floats = -np.log(np.tensordot(precisions, _WAVES) / len(responses.PATCH))
    return spectra


def quantile_names() -> list[str]:
    return [f"q{1000 * share:04.0f}" for share in SHARES]


def covariance_names(channels: tuple[str, ...]) -> list[str]:
    pairs = zip(*_upper_triangle(len(channels)), strict=True)
    return [f"{channels[a]}.with.{channels[b]}" for a, b in pairs] + [f"{name}.mean" for name in channels]


def covariance_values(moments: Floats) -> Floats:
    """(levels, values): the upper triangle of the log covariance, then each mean over its deviation."""
    means, covariances = _covariances(moments)
    variances, axes = np.linalg.eigh(covariances)
    logarithms = (axes * np.log(variances)[:, None, :]) @ axes.mT
    rows, columns = _upper_triangle(means.shape[1])
    deviations = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    return np.concatenate((logarithms[:, rows, columns], means / deviations), axis=1)


def _covariances(moments: Floats) -> tuple[Floats, Floats]:
    """Means and covariances from (levels, channels + 1, channels + 1) moments.

    A unit of noise is added to each variance, so that a constant image has a logarithm and an inverse.
    """
    shares = moments / moments[:, -1:, -1:]
    means = shares[:, -1, :-1]
    return means, shares[:, :-1, :-1] - means[:, :, None] * means[:, None, :] + np.eye(means.shape[1])


_upper_triangle = cache(np.triu_indices)
