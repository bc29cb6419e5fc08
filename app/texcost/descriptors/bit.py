"""BiT and E-BiT: an image as an ecosystem."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from texcost.arrays import Floats, Ints
from texcost.descriptors import bit_filters, diversity, taxonomy
from texcost.descriptors.base import Descriptor
from texcost.descriptors.planes import GRAY, Planes, band_names, flat
from texcost.errors import InvalidInput


class _Ecosystem(Descriptor):
    """The options of BiT and E-BiT, and the 14 indices a plane that they share."""

    variant: Literal["ecology", "bitdesc"] = Field(
        default="ecology",
        description="ecology: a species is a gray level, as the papers' text has it. "
        "bitdesc: a species is a pixel, as in the authors' package Bitdesc and the E-BiT paper's tables.",
    )
    preprocess: bool = Field(
        default=False,
        description="Sharpen each band with an unsharp mask, and despeckle the gray plane with Crimmins's "
        "filter. The result then changes when the image is turned or mirrored.",
    )

    @classmethod
    def warm_up_variants(cls) -> list[Self]:
        return [cls.model_validate({}), cls.model_validate({"variant": "bitdesc", "preprocess": True})]

    def least_size(self) -> int:
        return 1

    def names(self, bands: int) -> list[str]:
        return [
            f"{self.name}.{plane}.{index}"
            for family in (diversity.BIODIVERSITY, taxonomy.TAXONOMIC)
            for plane in self._planes_used(bands)
            for index in family
        ]

    def _planes_used(self, bands: int) -> list[str]:
        if bands == 1:
            return [GRAY]
        order = -1 if bands == 3 and self.variant == "bitdesc" else 1
        return [*band_names(bands)[::order], GRAY]

    def _histograms(self, planes: Planes) -> list[Ints]:
        if planes.mask.size and not planes.mask.any():
            raise InvalidInput(f"The mask leaves no pixel for {self.name}. Mark at least one as inside.")
        return [self._histogram(planes, name) for name in self._planes_used(planes.bands)]

    def _histogram(self, planes: Planes, name: str) -> Ints:
        plane = planes[name]
        if self.preprocess:
            apply_filter = bit_filters.crimmins if name == GRAY else bit_filters.unsharp
            plane = flat(apply_filter(plane, planes.columns, planes.mask))
        return bit_filters.histogram(plane, planes.mask)

    def _indices(self, histograms: list[Ints]) -> list[Floats]:
        biodiversity = [diversity.biodiversity(*self._community(histogram)) for histogram in histograms]
        return biodiversity + [self._taxonomic(histogram) for histogram in histograms]

    def _community(self, histogram: Ints) -> tuple[Floats, Floats, float]:
        """The arguments that the kernels in `diversity` take."""
        if self.variant == "ecology":
            abundances = histogram[histogram.nonzero()].astype(np.float64)
            abundances.sort()
            return abundances, np.ones(abundances.size), 0.0
        levels = histogram[1:].nonzero()[0] + 1
        return levels.astype(np.float64), histogram[levels].astype(np.float64), float(histogram[0])

    def _taxonomic(self, histogram: Ints) -> Floats:
        (levels,) = histogram.nonzero()
        if self.variant == "ecology":
            return taxonomy.tree_indices(levels, histogram[levels])
        return taxonomy.rank_indices(histogram[levels])


class Bit(_Ecosystem):
    """BiT: seven indices of biodiversity and seven of taxonomy, for each band and for the gray plane.

    That is 14 values for a gray image and 56 for a colour one. Without `preprocess` they depend on the
    histograms alone. The image

        10  10   20  20
        10  30   30  20
        40  30  200  20
        10  10    0  90

    has 7 species (levels) and 16 individuals (pixels), 5 of them of the commonest species. So its
    Berger-Parker dominance is 5 / 16, and its Menhinick index is 7 / sqrt(16). Splitting the levels at their
    mean gives the tree (((0, 10), (20, 30)), ((40, 90), 200)). There 200 is three edges from its nearest
    neighbour and the rest are two, so the nearest-neighbour distance is 15 / 7.
    """

    version: ClassVar[int] = 1
    citation: ClassVar[str] = (
        "Ataky and Lameiras Koerich (2022). A novel bio-inspired texture descriptor based on biodiversity "
        "and taxonomic measures. Pattern Recognition 123, 108382."
    )

    name: Literal["bit"] = "bit"

    def _compute(self, planes: Planes) -> Floats:
        return np.concatenate(self._indices(self._histograms(planes)))


class Ebit(_Ecosystem):
    """E-BiT: the values of BiT, then ten more indices of diversity and evenness of the unfiltered gray plane.

    That is 24 values for a gray image and 66 for a colour one. The levels of the image

        10  10   20  20
        10  30   30  20
        40  30  200  20
        10  10    0  90

    have the abundances 1, 1, 1, 1, 3, 4 and 5, whose squares sum to 54. So Simpson's index is 1 - 54 / 16^2.
    Four species are seen once and none twice, so Chao1 is 7 + 4 x 3 / 2 = 13.
    """

    version: ClassVar[int] = 1
    citation: ClassVar[str] = (
        "Ataky and Lameiras Koerich (2023). E-BiT: extended bio-inspired texture descriptor for 2D texture "
        "analysis and characterization. Electronics 12, 2086."
    )

    name: Literal["ebit"] = "ebit"

    def names(self, bands: int) -> list[str]:
        return super().names(bands) + [f"{self.name}.{GRAY}.{index}" for index in diversity.EXTENDED]

    def _compute(self, planes: Planes) -> Floats:
        histograms = self._histograms(planes)
        gray = bit_filters.histogram(planes[GRAY], planes.mask) if self.preprocess else histograms[-1]
        return np.concatenate([*self._indices(histograms), diversity.extended(*self._community(gray))])
