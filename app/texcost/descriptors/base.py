"""What every descriptor provides, and what it gets for free."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from texcost.arrays import Bytes, Floats
from texcost.descriptors.planes import GRAY, Planes, band_names
from texcost.errors import InvalidInput
from texcost.named import Named


class Descriptor(Named):
    """A way to turn an image into a vector, with its options."""

    version: ClassVar[int]
    """Raised whenever the numbers change, so that cached features and stored models notice."""
    citation: ClassVar[str]
    blind_to_gain: ClassVar[bool] = False
    """Whether scaling and shifting the intensities leaves the vector as it is, but for rounding."""

    @abstractmethod
    def names(self, bands: int) -> list[str]:
        """A unique name for each value of the vector of an image with that many bands."""

    @abstractmethod
    def least_size(self) -> int:
        """The least rows, and the least columns, that an image needs."""

    @abstractmethod
    def _compute(self, planes: Planes) -> Floats:
        """The vector of an image that is large enough."""

    @classmethod
    def warm_up_variants(cls) -> list[Self]:
        """Options that between them call every kernel."""
        return [cls.model_validate({})]

    def vector(self, planes: Planes) -> Floats:
        """(values,), in the order of `names`."""
        least = self.least_size()
        if planes.rows < least or planes.columns < least:
            raise InvalidInput(
                f"The image has {planes.rows} rows and {planes.columns} columns, "
                f"but {self.name} with these options needs at least {least} x {least} pixels."
            )
        return self._compute(planes)


class PlanewiseDescriptor(Descriptor):
    """A descriptor that treats each plane alike and joins the vectors."""

    channels: Literal["gray", "each"] = Field(
        default="gray",
        description="For RGB images: the gray plane, or each of red, green and blue. "
        "Other multi-band images always use each band.",
    )

    @abstractmethod
    def _plane_value_names(self) -> list[str]:
        """A name for each value of one plane's vector."""

    @abstractmethod
    def _compute_plane(self, plane: Bytes, columns: int, mask: Bytes) -> Floats:
        """One plane's vector. `plane` and `mask` are flat, as `Planes` gives them."""

    def names(self, bands: int) -> list[str]:
        values = self._plane_value_names()
        return [f"{self.name}.{plane}.{value}" for plane in self._planes_used(bands) for value in values]

    def _compute(self, planes: Planes) -> Floats:
        used = self._planes_used(planes.bands)
        vectors = [self._compute_plane(planes[name], planes.columns, planes.mask) for name in used]
        vector = vectors[0] if len(vectors) == 1 else np.concatenate(vectors)
        # A kernel that counts no pixel divides zero by zero.
        if planes.mask.size and np.isnan(vector).any():
            least = self.least_size()
            raise InvalidInput(
                f"The mask leaves no pixel whose whole {self.name} neighbourhood is inside it. "
                f"Widen the mask: a patch of {least} x {least} pixels is enough."
            )
        return vector

    def _planes_used(self, bands: int) -> list[str]:
        return [GRAY] if bands == 3 and self.channels == "gray" else band_names(bands)
