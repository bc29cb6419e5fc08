"""Local binary patterns on circles."""

import math
from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from texcost.arrays import Bytes, Floats
from texcost.descriptors import patterns
from texcost.descriptors.base import PyramidDescriptor
from texcost.descriptors.circles import circles

_MOST_VALUES = 1 << 16
_MAPPINGS = {"none": patterns.UNMAPPED, "u2": patterns.U2, "riu2": patterns.RIU2}

Radii = Annotated[
    tuple[Annotated[float, Field(ge=0.5, le=256, strict=True)], ...],
    Field(
        min_length=1,
        max_length=16,
        description="The circles' radii in pixels, whole or fractional. Each gives one histogram.",
    ),
]


class CircularDescriptor(PyramidDescriptor):
    """A descriptor that compares each pixel with neighbours on circles and gives a histogram per circle."""

    blind_to_gain: ClassVar[bool] = True

    radii: Radii
    neighbours: int = Field(default=8, ge=2, le=32, description="Points sampled on each circle.")

    @abstractmethod
    def _bins(self) -> int:
        """The length of one circle's histogram."""

    @abstractmethod
    def _bin_name(self, index: int) -> str: ...

    @model_validator(mode="after")
    def _check_histograms(self) -> Self:
        if len(set(self.radii)) < len(self.radii):
            raise ValueError(f"radii {list(self.radii)} repeat a value; give each radius once")
        if (values := self.levels * len(self.radii) * self._bins()) > _MOST_VALUES:
            raise ValueError(
                f"these options give {values:,} values a plane and the limit is {_MOST_VALUES:,}; "
                'use fewer neighbours, radii or levels or, for lbp, the mapping "u2" or "riu2"'
            )
        return self

    def _neighbourhood(self) -> int:
        return 2 * math.ceil(max(self.radii)) + 1

    def _plane_value_names(self) -> list[str]:
        circles = [f"r{str(radius).removesuffix('.0')}_p{self.neighbours}" for radius in self.radii]
        return [f"{circle}.{self._bin_name(index)}" for circle in circles for index in range(self._bins())]


class Lbp(CircularDescriptor):
    """Local binary patterns: for each radius, the share of pixels with each pattern of brighter neighbours.

    Bit p of a pixel's code is set where neighbour p, counted counter-clockwise from the east, is at least as
    bright as the pixel. With radius 1 and 8 neighbours, the four inner pixels of

        10  10   20  20
        10  30   30  20
        40  30  200  20
        10  10    0  90

    have the codes 225, 240, 151 and 0. These fall in bins 28, 29, 58 and 0 under u2, and in bins
    4, 4, 9 and 0 under riu2.
    """

    version: ClassVar[int] = 1
    citation: ClassVar[str] = (
        "Ojala, Pietikäinen and Mäenpää (2002). Multiresolution gray-scale and rotation invariant texture "
        "classification with local binary patterns. IEEE TPAMI 24, 971-987."
    )

    name: Literal["lbp"] = "lbp"
    radii: Radii = (1.0, 3.0, 5.0)
    mapping: Literal["none", "u2", "riu2"] = Field(
        default="u2",
        description="none: a bin per code. u2: a bin per uniform code (at most two changes of bit around the "
        "circle) and one for the rest. riu2: as u2, but rotations of a code share a bin.",
    )

    def _bins(self) -> int:
        points = self.neighbours
        return {"none": 1 << points, "u2": points * (points - 1) + 3, "riu2": points + 2}[self.mapping]

    def _bin_name(self, index: int) -> str:
        return f"{self.mapping}_{index}"

    def _compute_plane(self, plane: Bytes, columns: int, mask: Bytes) -> Floats:
        taps, margins = circles(self.radii, self.neighbours)
        mapping = _MAPPINGS[self.mapping]
        return patterns.lbp_histograms(plane, columns, mask, taps, margins, mapping, self._bins())
