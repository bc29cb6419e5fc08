"""Statistics of derivative filters at several scales."""

from functools import cache
from typing import ClassVar, Literal, cast

import cv2
import numpy as np
from pydantic import Field

from texcost.arrays import Floats
from texcost.descriptors import responses
from texcost.descriptors.base import Descriptor
from texcost.descriptors.planes import GRAY, Planes
from texcost.descriptors.pyramid import size_before_halving
from texcost.descriptors.scale_space import UNIT, Fine, crop_to_mask, log_covariances, scale_space

SHARES = np.array([0, 0.002, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.998, 1])
NOISE = 2.0
"""The variance of a compressed response that rounding alone would give."""
_KNEE = 12.0
"""Compressed responses enter linearly up to about this size, and as logarithms beyond."""
_LAGS, _LAG_OF_PAIR = np.unique(
    [max((*(a - b),), (*(b - a),)) for a in responses.PATCH for b in responses.PATCH],
    axis=0,
    return_inverse=True,
)
_LAG_MEANS = np.eye(len(_LAGS))[_LAG_OF_PAIR] / np.bincount(_LAG_OF_PAIR)


class FilterBank(Descriptor):
    """How first and second derivatives vary together, and how large they get, at each scale of the gray plane.

    The vector has five parts. `shape` and `quantiles` do not change when the image is turned, while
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
            "spectrum": [f"lag_{down}_{across}" for down, across in _LAGS],
            "quantiles": [
                f"{name}.{quantile}" for name in responses.QUANTILED for quantile in quantile_names()
            ],
            "extremes": [
                f"{name}.{extreme}" for name in responses.EXTREMED for extreme in responses.EXTREMES
            ],
        }
        return [
            f"{self.name}.{part}.level{level}.{value}"
            for part, values in parts.items()
            for level in range(self.levels)
            for value in values
        ]

    def _compute(self, planes: Planes) -> Floats:
        (gray,), mask = crop_to_mask(planes, [GRAY], self.name)
        found = []
        for level in scale_space([np.multiply(gray, UNIT, dtype=np.uint16)], mask, self.levels):
            (plane,), (mean,) = level.planes, level.means
            blurred = cast(Fine, cv2.GaussianBlur(plane, (5, 5), 0))
            found.append(responses.describe_level(plane, blurred, level.zones, mean, SHARES))
        shape, oriented, patch, quantiles, extremes = map(np.array, zip(*found, strict=True))
        spectrum = log_covariances(patch, 1.0)[1].reshape(self.levels, -1) @ _LAG_MEANS
        sizes = np.arcsinh(np.concatenate((quantiles.ravel(), extremes.ravel())) / _KNEE)
        return np.concatenate(
            (covariance_values(shape), covariance_values(oriented), spectrum.ravel(), sizes)
        )


def quantile_names() -> list[str]:
    return [f"q{1000 * share:04.0f}" for share in SHARES]


def covariance_names(channels: tuple[str, ...]) -> list[str]:
    pairs = zip(*_upper_triangle(len(channels)), strict=True)
    return [f"{channels[a]}.with.{channels[b]}" for a, b in pairs] + [f"{name}.mean" for name in channels]


def covariance_values(moments: Floats) -> Floats:
    """For each level, the upper triangle of the log covariance, and each channel's mean over its deviation."""
    means, logarithms = log_covariances(moments, NOISE)
    variances = moments.diagonal(axis1=1, axis2=2)[:, :-1] / moments[:, -1:, -1] - means**2
    rows, columns = _upper_triangle(means.shape[1])
    return np.concatenate((logarithms[:, rows, columns], means / np.sqrt(variances + NOISE)), axis=1).ravel()


_upper_triangle = cache(np.triu_indices)
