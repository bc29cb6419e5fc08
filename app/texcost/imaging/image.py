"""A decoded image."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from texcost.arrays import Bools
from texcost.imaging.band_names import BandNames

_STRIP_VALUES = 1 << 18


def strips(pixels: NDArray[Any]) -> Iterator[slice]:
    """Runs of rows small enough that their temporaries stay in the processor's cache."""
    step = max(1, _STRIP_VALUES * len(pixels) // max(1, pixels.size))
    return (slice(top, top + step) for top in range(0, len(pixels), step))


class Window(NamedTuple):
    """A rectangle of pixels. `bottom` and `right` are the first row and column past it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Its place in an array that holds `outer`."""
        top, left = outer.top, outer.left
        return slice(self.top - top, self.bottom - top), slice(self.left - left, self.right - left)

    def overlap(self, other: "Window") -> "Window":
        return Window(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


class FlatBand(NamedTuple):
    """A last band that held only 0 and one level. It was taken for opacity, but may be a saturated band."""

    bands: int
    """With it."""
    level: float


@dataclass(frozen=True, eq=False)
class Image:
    """Pixels at their own depth, upright, with larger values brighter.

    `pixels` is (rows, columns) for gray and (rows, columns, bands) otherwise. Three bands are R, G, B.
    `mask` is (rows, columns) and true where a pixel counts, or None when all of them do.
    """

    pixels: NDArray[Any]
    mask: Bools | None = None
    mask_sha256: str | None = None
    """Of the mask that `read_image` was given, even one that keeps every pixel."""
    band_names: BandNames = ()
    flat_band: FlatBand | None = None
    first_reading: Callable[[], "Image"] | None = None
    """Gives the image as 0.1.0 read its file, where that may differ. Its models know no other."""

    @property
    def bands(self) -> int:
        return 1 if self.pixels.ndim == 2 else int(self.pixels.shape[2])

    @property
    def coverage(self) -> float:
        """The share of the pixels that count."""
        return 1.0 if self.mask is None else int(np.count_nonzero(self.mask)) / self.mask.size

    @property
    def framed(self) -> bool:
        """Black in all four corners, and hardly anywhere in the middle."""
        pixels, (rows, columns) = self.pixels, self.pixels.shape[:2]
        if self.mask is not None or np.count_nonzero(pixels[:: max(1, rows - 1), :: max(1, columns - 1)]):
            return False
        middle = pixels[3 * rows // 8 : 5 * rows // 8, 3 * columns // 8 : 5 * columns // 8]
        return bool(np.count_nonzero(middle) > 0.95 * middle.size)

    def crop(self, window: Window) -> "Image":
        mask = None if self.mask is None else self.mask[window.slices]
        return self.changed(self.pixels[window.slices], mask, lambda image: image.crop(window))

    def changed(
        self, pixels: NDArray[Any], mask: Bools | None, step: Callable[["Image"], "Image"]
    ) -> "Image":
        """With the pixels and mask that `step` gives. The first reading takes that step when it is read."""
        first = self.first_reading
        return replace(self, pixels=pixels, mask=mask, first_reading=first and (lambda: step(first())))

    def values(self) -> Iterator[NDArray[Any]]:
        """The values inside the mask, flat, a strip at a time. No strip is empty."""
        for rows in strips(self.pixels):
            inside = self.pixels[rows] if self.mask is None else self.pixels[rows][self.mask[rows]]
            if inside.size:
                yield inside.ravel()

    def digest(self) -> str:
        """SHA-256 of the shape, the depth, the mask and the pixels inside it, whatever file they came in."""
        depth = self._canonical_depth()
        digest = hashlib.sha256(f"{self.pixels.shape[:2]} {self.bands} {depth.str}".encode())
        if self.mask is not None and not self.mask.all():
            digest.update(b"mask" + np.packbits(self.mask).tobytes())
        for values in self.values():
            # Adding zero turns -0.0 into 0.0.
            digest.update((values + 0 if depth.kind == "f" else values).astype(depth, copy=False).data)
        return digest.hexdigest()

    def _canonical_depth(self) -> np.dtype[Any]:
        """Formats differ in the types they offer, so a deep image counts as the first that holds it."""
        if self.pixels.dtype == np.uint8:
            return self.pixels.dtype
        *narrow, widest = ("<f4", "<f8") if self.pixels.dtype.kind == "f" else ("<u2", "<i2", "<i8")
        for depth in map(np.dtype, narrow):
            with np.errstate(over="ignore"):
                if np.can_cast(self.pixels.dtype, depth) or all(
                    np.array_equal(values.astype(depth), values) for values in self.values()
                ):
                    return depth
        return np.dtype(widest)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.pixels, dtype=dtype, copy=copy)
