"""Completed local binary patterns."""

from typing import ClassVar, Literal

from texcost.arrays import Bytes, Floats
from texcost.descriptors import patterns
from texcost.descriptors.circles import circles
from texcost.descriptors.lbp import CircularDescriptor, Radii


class CompletedLbp(CircularDescriptor):
    """Completed LBP: for each radius, the joint histogram of centre bit, magnitude label and sign label.

    The sign code is the plain LBP code. The magnitude code has a bit set where a neighbour differs from the
    pixel by at least the image's mean absolute difference on that circle. Both are mapped by riu2. The centre
    bit is set where the pixel is at least the image's mean. With radius 1 and 4 neighbours, the mean of

        10  10   20  20
        10  30   30  20
        40  30  200  20
        10  10    0  90

    is 34.375 and the mean absolute difference is 71.875. The four inner pixels have the centre bits 0, 0, 0
    and 1, the magnitude labels 0, 1, 1 and 4, and the sign labels 2, 2, 3 and 0.
    """

    version: ClassVar[int] = 1
    citation: ClassVar[str] = (
        "Guo, Zhang and Zhang (2010). A completed modeling of local binary pattern operator for texture "
        "classification. IEEE Transactions on Image Processing 19, 1657-1663."
    )

    name: Literal["completed-lbp"] = "completed-lbp"
    radii: Radii = (1.0, 2.0, 3.0)

    def _bins(self) -> int:
        return 2 * (self.neighbours + 2) ** 2

    def _bin_name(self, index: int) -> str:
        rest, sign = divmod(index, self.neighbours + 2)
        centre, magnitude = divmod(rest, self.neighbours + 2)
        return f"c{centre}_m{magnitude}_s{sign}"

    def _compute_plane(self, plane: Bytes, columns: int, mask: Bytes) -> Floats:
        return patterns.completed_histograms(plane, columns, mask, *circles(self.radii, self.neighbours))
