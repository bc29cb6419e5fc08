"""Compound local binary patterns."""

from typing import ClassVar, Literal

import numpy as np

from texcost.arrays import Bytes, Floats
from texcost.descriptors import patterns
from texcost.descriptors.base import PyramidDescriptor

_SQUARE = np.array([[(row, column, 0) for column in (-1, 0, 1)] for row in (-1, 0, 1)], dtype=np.int32)


class CompoundLbp(PyramidDescriptor):
    """Compound LBP: two bits for each neighbour on the 3 x 3 square, as two histograms of 256 bins.

    The high bit is set where the neighbour is at least as bright as the pixel, and the low bit where their
    difference is larger than the mean of the pixel's eight absolute differences. The axial code joins north,
    east, south and west, and the diagonal code starts from north-east. The four inner pixels of

        10  10   20  20
        10  30   30  20
        40  30  200  20
        10  10    0  90

    have the axial codes 40, 14, 178 and 20, and the diagonal codes 56, 8, 128 and 68.
    """

    version: ClassVar[int] = 1
    citation: ClassVar[str] = (
        "Ahmed, Hossain, Bari and Shihavuddin (2011). Compound local binary pattern (CLBP) for robust "
        "facial expression recognition. IEEE CINTI, 391-395."
    )
    blind_to_gain: ClassVar[bool] = True

    name: Literal["compound-lbp"] = "compound-lbp"

    def _neighbourhood(self) -> int:
        return 3

    def _plane_value_names(self) -> list[str]:
        return [f"{half}_{code}" for half in ("axial", "diagonal") for code in range(256)]

    def _compute_plane(self, plane: Bytes, columns: int, mask: Bytes) -> Floats:
        return patterns.compound_histograms(plane, columns, mask, _SQUARE)
