"""What every descriptor provides, and what it gets for free."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from texcost.arrays import Bytes, Floats
from texcost.descriptors.planes import GRAY, Planes, band_names
from texcost.descriptors.pyramid import patch_before_halving, size_before_halving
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

    def check(self) -> None:
        """Raise InvalidInput if this installation cannot compute the descriptor with these options."""

    def pinned(self) -> Self:
        """With the hash of any outside files that its numbers depend on, for a cache key or a model."""
        return self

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
            least = self._least_patch()
            raise InvalidInput(
                f"The mask leaves no pixel whose whole {self.name} neighbourhood is inside it. "
                f"Widen the mask: a patch of {least} x {least} pixels is enough."
            )
        return vector

    def _least_patch(self) -> int:
        """The side of a square of mask that is enough wherever it lies."""
        return self.least_size()

    def _planes_used(self, bands: int) -> list[str]:
        return [GRAY] if bands == 3 and self.channels == "gray" else band_names(bands)


class PyramidDescriptor(PlanewiseDescriptor):
    """A planewise descriptor that is repeated down a Gaussian pyramid, the finest level first."""

    levels: int = Field(
        default=1,
        ge=1,
        le=8,
        strict=True,
        description="Levels of the Gaussian pyramid to describe. The first is the image itself, and each "
        "further one is half as wide and high, so it shows texture twice as coarse.",
    )

    @abstractmethod
    def _neighbourhood(self) -> int:
        """The least rows, and the least columns, that one level needs."""

    @classmethod
    def warm_up_variants(cls) -> list[Self]:
        return [cls.model_validate({"levels": 2})]

    def least_size(self) -> int:
        return size_before_halving(self._neighbourhood(), self.levels - 1)

    def names(self, bands: int) -> list[str]:
        finest = super().names(bands)
        values = [name.removeprefix(self.name) for name in finest]
        return finest + [f"{self.name}.level{n}{value}" for n in range(1, self.levels) for value in values]

    def _compute(self, planes: Planes) -> Floats:
        vectors = [super()._compute(planes)]
        for _ in range(1, self.levels):
            planes = planes.level(1)
            vectors.append(super()._compute(planes))
        return vectors[0] if len(vectors) == 1 else np.concatenate(vectors)

    def _least_patch(self) -> int:
        return patch_before_halving(self._neighbourhood(), self.levels - 1)
