"""Haralick's features and the GLCM properties: statistics of pairs of pixels a fixed step apart."""

import math
from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from texcost.arrays import Bytes, Floats
from texcost.descriptors import pairs
from texcost.descriptors.base import PlanewiseDescriptor
from texcost.descriptors.planes import flat
from texcost.errors import InvalidInput

_ANGLES = (0, 45, 90, 135)


class _Cooccurrence(PlanewiseDescriptor):
    """Some statistics of the symmetric co-occurrence matrices of four directions."""

    citation: ClassVar[str] = (
        "Haralick, Shanmugam and Dinstein (1973). Textural features for image classification. "
        "IEEE Transactions on Systems, Man, and Cybernetics 3, 610-621."
    )
    statistics: ClassVar[list[int]]
    """Positions in `pairs.STATISTICS`."""

    distances: tuple[Annotated[int, Field(ge=1, le=256, strict=True)], ...] = Field(
        default=(1,),
        min_length=1,
        max_length=16,
        description="How many pixels apart the two of a pair are. Each distance gives its own values.",
    )
    gray_levels: int = Field(
        default=256,
        ge=2,
        le=256,
        description="The size of the matrix. A value becomes value x gray_levels / 256, rounded down.",
    )
    directions: Literal["mean", "each"] = Field(
        default="mean",
        description="mean: average over 0, 45, 90 and 135 degrees, so that quarter turns and reflections "
        "change nothing. each: keep the four apart. 45 degrees points down and right.",
    )

    @model_validator(mode="after")
    def _check_distances(self) -> Self:
        if len(set(self.distances)) < len(self.distances):
            raise ValueError(f"distances {list(self.distances)} repeat a value; give each distance once")
        return self

    @abstractmethod
    def _diagonal(self, distance: int) -> int:
        """The rows, and the columns, of a diagonal step."""

    def least_size(self) -> int:
        return max(self.distances) + 1

    def _plane_value_names(self) -> list[str]:
        angles = [""] if self.directions == "mean" else [f"_a{angle}" for angle in _ANGLES]
        return [
            f"d{distance}{angle}.{pairs.STATISTICS[position]}"
            for distance in self.distances
            for angle in angles
            for position in self.statistics
        ]

    def _compute_plane(self, plane: Bytes, columns: int, mask: Bytes) -> Floats:
        if plane.size > pairs.MOST_PIXELS:
            raise InvalidInput(
                f"The image has {plane.size:,} pixels, and {self.name} can count {pairs.MOST_PIXELS:,}. "
                "Cut it into tiles."
            )
        if self.gray_levels < 256:
            plane = flat(cv2.LUT(plane, (np.arange(256) * self.gray_levels >> 8).astype(np.uint8)))
        steps = []
        for distance in self.distances:
            diagonal = self._diagonal(distance)
            steps += [(0, distance), (diagonal, diagonal), (distance, 0), (diagonal, -diagonal)]
        values = pairs.statistics(plane, columns, mask, np.array(steps))[:, self.statistics]
        if self.directions == "mean":
            values = values.reshape(len(self.distances), len(_ANGLES), -1).sum(axis=1) / len(_ANGLES)
        return values.ravel()


class Haralick(_Cooccurrence):
    """Haralick's first 13 features, as mahotas defines them, with entropies in bits.

    A diagonal step at distance d is d rows and d columns. The twelve horizontal pairs of

        10  10   20  20
        10  30   30  20
        40  30  200  20
        10  10    0  90

    have the sums 20, 30, 40, 40, 60, 50, 70, 230, 220, 20, 10 and 90, so at 0 degrees the sum average is
    880 / 12. Two of those sums occur twice, so the sum entropy is log2(12) - 4 / 12.
    """

    version: ClassVar[int] = 1
    statistics: ClassVar[list[int]] = list(range(13))

    name: Literal["haralick"] = "haralick"

    def _diagonal(self, distance: int) -> int:
        return distance


class Glcm(_Cooccurrence):
    """Six properties of the gray-level co-occurrence matrix, as scikit-image defines them.

    A diagonal step at distance d is d / sqrt(2) rows and columns, rounded. The twelve horizontal pairs of

        10  10   20  20
        10  30   30  20
        40  30  200  20
        10  10    0  90

    differ by 0, 10, 0, 20, 0, 10, 10, 170, 180, 0, 10 and 90. At 0 degrees the dissimilarity is the mean of
    those, 500 / 12, and the contrast is the mean of their squares, 5850.
    """

    version: ClassVar[int] = 1
    statistics: ClassVar[list[int]] = [
        pairs.STATISTICS.index(name)
        for name in (
            "contrast",
            "dissimilarity",
            "homogeneity",
            "angular_second_moment",
            "energy",
            "correlation",
        )
    ]

    name: Literal["glcm"] = "glcm"

    def _diagonal(self, distance: int) -> int:
        return round(distance / math.sqrt(2))
