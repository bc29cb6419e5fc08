"""The distribution of colours, and how the bands vary together."""

from itertools import chain, pairwise
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from texcost.arrays import Bytes, Floats
from texcost.descriptors import responses
from texcost.descriptors.base import Descriptor
from texcost.descriptors.filter_bank import SHARES, covariance_names, covariance_values, quantile_names
from texcost.descriptors.planes import Planes, band_names
from texcost.descriptors.pyramid import size_before_halving
from texcost.descriptors.scale_space import UNIT, Fine, canvas, crop_to_mask, interior, scale_space

_ZERO = 255
"""Added to a difference of bands, which is stored without a sign."""


class Colour(Descriptor):
    """Quantiles of each band and of the differences between bands, and how their textures vary together.

    A gray image has only the `quantiles` part. Several bands add `covariance`, which relates the value,
    gradient and Laplacian of the bands' mean and of their differences at each scale.
    """

    version: ClassVar[int] = 1
    citation: ClassVar[str] = (
        "Mäenpää and Pietikäinen (2004). Classification with color and texture: jointly or separately? "
        "Pattern Recognition 37, 1629-1640."
    )

    name: Literal["colour"] = "colour"
    levels: int = Field(default=3, ge=1, le=8, strict=True, description="Levels of the pyramid to describe.")

    def least_size(self) -> int:
        return size_before_halving(2, self.levels - 1) if self.levels > 1 else 1

    def names(self, bands: int) -> list[str]:
        own = band_names(bands)
        differences = [f"{own[a]}_less_{own[b]}" for a, b in _pairs(bands)]
        values = [*quantile_names(), *(f"{a}_to_{b}" for a, b in pairwise(quantile_names())), "deviation"]
        names = [f"{self.name}.quantiles.{plane}.{value}" for plane in own + differences for value in values]
        if bands > 1:
            opponents = ["mean", *differences[: bands - 1]]
            kinds = "value", "gradient", "laplacian"
            values = covariance_names(tuple(f"{plane}_{kind}" for plane in opponents for kind in kinds))
            names += [
                f"{self.name}.covariance.level{n}.{value}" for n in range(self.levels) for value in values
            ]
        return names

    def _compute(self, planes: Planes) -> Floats:
        bands, mask = crop_to_mask(planes, band_names(planes.bands), self.name)
        parts = [_quantiles(bands, mask)]
        if len(bands) > 1:
            levels = scale_space(_opponents(bands), mask, self.levels)
            moments = [responses.band_moments(level.planes, level.zones, level.means) for level in levels]
            parts.append(covariance_values(np.array(moments)))
        return np.concatenate(parts, axis=None)


def _quantiles(bands: list[Bytes], mask: Bytes | None) -> Floats:
    """(planes, values), for each band and then each difference."""
    inside = np.ones(bands[0].shape, np.uint8) if mask is None else mask.copy()
    planes = chain(
        (np.multiply(band, UNIT, dtype=np.uint16) for band in bands),
        (_difference(bands[a], bands[b]) for a, b in _pairs(len(bands))),
    )
    found = np.array([responses.value_quantiles(plane, inside, SHARES) for plane in planes])
    quantiles, deviations = found[:, :-1], found[:, -1:]
    quantiles[len(bands) :] -= _ZERO
    return np.hstack((quantiles / 255, np.arcsinh(np.diff(quantiles) / 2), np.arcsinh(deviations)))


def _opponents(bands: list[Bytes]) -> Fine:
    """A canvas of the bands' mean and the differences between neighbouring bands."""
    image = canvas(len(bands), bands[0].shape)
    mean, *differences = interior(image)
    np.sum(bands, axis=0, dtype=np.uint16, out=mean)
    np.multiply(mean, UNIT / len(bands), out=mean, casting="unsafe")
    for plane, (first, second) in zip(differences, pairwise(bands), strict=True):
        plane[:] = _difference(first, second)
    return image


def _pairs(bands: int) -> list[tuple[int, int]]:
    """Neighbouring bands, and then the first and the last."""
    return [*pairwise(range(bands))] + [(0, bands - 1)] * (bands > 2)


def _difference(first: Bytes, second: Bytes) -> Fine:
    plane: Fine = np.add(first, _ZERO, dtype=np.uint16)
    plane -= second
    plane *= UNIT
    return plane
