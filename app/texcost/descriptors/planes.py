"""The planes of one image, in the form that kernels read."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bytes
from texcost.descriptors.pyramid import halve_mask, halve_plane, halved_size
from texcost.errors import InvalidInput
from texcost.imaging.image import Image
from texcost.imaging.intensity import gray_plane

GRAY = "gray"


def band_names(bands: int) -> list[str]:
    if bands == 1:
        return [GRAY]
    if bands == 3:
        return ["red", "green", "blue"]
    return [f"band{number}" for number in range(1, bands + 1)]


def flat(array: NDArray[Any]) -> Bytes:
    """Row after row, contiguous and read-only: Numba would compile anew for each other layout or flag."""
    values = array.ravel().view(np.uint8)
    values.setflags(write=False)
    return values


_NO_MASK = flat(np.empty(0, np.uint8))


class Planes:
    """An 8-bit image as named planes, shared by the descriptors that read it.

    Each plane is (rows * columns,). So is `mask`, non-zero where a pixel counts, or it is empty when all do.
    """

    def __init__(self, image: Image) -> None:
        pixels, mask = image.pixels, image.mask
        # Kernels do not check their indices, so these checks are what keeps them inside the arrays.
        if pixels.dtype != np.uint8 or pixels.ndim not in (2, 3):
            raise InvalidInput(f"Descriptors read 8-bit images, not {pixels.dtype} of shape {pixels.shape}.")
        self.rows, self.columns = size = pixels.shape[:2]
        if mask is not None and mask.shape != size:
            raise InvalidInput(f"The mask has shape {mask.shape}. Give one of the image's shape, {size}.")
        self.bands = image.bands
        self.mask = _NO_MASK if mask is None else flat(mask.astype(bool, copy=False))
        self._pixels = pixels
        self._level = 0
        self._finer: Self | None = None
        self._kept: dict[tuple[str, int], Bytes] = {}
        """Planes and masks by name and level. All the levels of an image share it."""

    def __getitem__(self, name: str) -> Bytes:
        key = name, self._level
        if key not in self._kept:
            if self._finer is not None:
                plane = halve_plane(self._finer[name], self._finer.columns)
            elif name == GRAY:
                plane = self._pixels if self.bands == 1 else gray_plane(self._pixels)
            else:
                # Full-size bands are not kept, so that a large image is never held twice.
                return flat(self._pixels[:, :, band_names(self.bands).index(name)])
            self._kept[key] = flat(plane)
        return self._kept[key]

    def level(self, number: int) -> Self:
        """These planes after that many steps down the Gaussian pyramid, each of which halves the sides.

        A level's plane is made on first use and kept. Its mask holds the pixels made only from unmasked ones.
        """
        planes = self
        for _ in range(number):
            planes = planes._halved()
        return planes

    def _halved(self) -> Self:
        halved = copy(self)
        halved._finer, halved._level = self, self._level + 1
        halved.rows, halved.columns = halved_size(self.rows), halved_size(self.columns)
        if self.mask.size:
            key = "mask", halved._level
            if key not in self._kept:
                self._kept[key] = flat(halve_mask(self.mask, self.columns))
            halved.mask = self._kept[key]
        return halved
