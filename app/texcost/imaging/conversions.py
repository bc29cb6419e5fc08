"""From the ways that pixels are stored to the one form that an Image holds."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools, Bytes
from texcost.errors import InvalidInput, NothingInside
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import FlatBand, Image, Window, strips


def normalised(image: Image) -> Image:
    """Contiguous, in a native type, with NaN outside the mask, zeros there, and gray as one band."""
    pixels, mask = native(image.pixels), image.mask
    if pixels.dtype.kind == "f":
        finite = np.isfinite(pixels)
        if not finite.all():
            finite = finite.all(axis=2) if finite.ndim == 3 else finite
            mask = finite if mask is None else mask & finite
    mask = checked_mask(mask, "Every pixel is transparent, NaN or marked as no data")
    if mask is not None:
        pixels = np.where(mask if pixels.ndim == 2 else mask[:, :, None], pixels, pixels.dtype.type(0))
    if pixels.ndim == 3 and (pixels.shape[2] == 1 or (pixels.shape[2] == 3 and _is_gray(pixels))):
        pixels = pixels[:, :, 0]
    pixels = np.ascontiguousarray(pixels)
    if pixels is image.pixels and mask is image.mask and image.first_reading is None:
        return image
    return image.changed(pixels, mask, normalised)


def checked_mask(mask: Bools | None, cause_of_empty: str) -> Bools | None:
    if mask is None or mask.all():
        return None
    if not mask.any():
        raise NothingInside(f"{cause_of_empty}, so nothing is left to describe.")
    return np.ascontiguousarray(mask)


def native(pixels: NDArray[Any]) -> NDArray[Any]:
    kind, size = pixels.dtype.kind, pixels.dtype.itemsize
    if kind == "b":
        return np.where(pixels, np.uint8(255), np.uint8(0))
    if kind == "f":
        return pixels.astype(np.float32 if size <= 4 else np.float64, copy=False)
    if kind not in "iu":
        raise InvalidInput(f"The pixels are of type {pixels.dtype.name}. Send integers or real numbers.")
    if size == 8:
        # No sensor gives 64-bit integers. They are NumPy's default, and say nothing of the depth.
        return pixels.astype(narrowest(pixels.min(), pixels.max(), np.uint8, np.int32, np.int64))
    return pixels if pixels.dtype.isnative else pixels.astype(pixels.dtype.newbyteorder("="))


def narrowest(least: float, greatest: float, *types: type[np.integer[Any]]) -> type[np.number[Any]]:
    """The first of `types` that holds both values, or else float64."""
    fitting = (each for each in types if np.iinfo(each).min <= least and greatest <= np.iinfo(each).max)
    return next(fitting, np.float64)


def _is_gray(rgb: NDArray[Any]) -> bool:
    red, green, blue = rgb[rgb.shape[0] // 2, rgb.shape[1] // 2].tolist()
    return red == green == blue and all(
        np.array_equal(rgb[rows, :, 0], rgb[rows, :, band]) for rows in strips(rgb) for band in (1, 2)
    )


def without_alpha(pixels: NDArray[Any]) -> Image:
    """Take the last band for opacity: a pixel counts unless it is wholly transparent."""
    return Image(pixels[:, :, :-1], pixels[:, :, -1] != 0)


def flat_level(band: NDArray[Any]) -> float | None:
    """The one value besides 0 that a band holds, 0 if there is none, and None if there are more."""
    if np.count_nonzero(np.unique(band[0])) > 1:
        return None
    level = band.max()
    flat = all(((band[rows] == 0) | (band[rows] == level)).all() for rows in strips(band))
    return float(level) if flat else None


def without_flat_band(pixels: NDArray[Any], level: float) -> Image:
    """Such a band has no texture to lose, and a model that takes it for a band can have it back."""
    return replace(without_alpha(pixels), flat_band=FlatBand(pixels.shape[2], level))


def mostly_flat(band: NDArray[Any]) -> bool:
    """The first reading's sign of opacity, which a mostly saturated band shows too."""
    level = band.max()
    return _is_opaque(level, band) and bool(np.count_nonzero((band == 0) | (band == level)) > band.size / 2)


def _is_opaque(level: float, band: NDArray[Any]) -> bool:
    return level in ((1, 255) if band.dtype.kind == "f" else (255,) if band.itemsize == 1 else (255, 65535))


def from_bands(pixels: NDArray[Any], request: Decoding) -> Image:
    """The image in an array that does not say whether the last of 2 or 4 bands is opacity."""
    if pixels.shape[2:] not in ((2,), (4,)) or pixels.dtype.kind not in "iuf":
        return Image(pixels)
    last = pixels[:, :, -1]
    if (level := flat_level(last)) is not None and _is_opaque(level, last):
        return without_flat_band(pixels, level)
    return without_alpha(pixels) if mostly_flat(last) and not request.corrects() else Image(pixels)


def rescaled(stored: NDArray[Any], scale: Any, offset: Any, depth: Any) -> NDArray[Any]:
    """`scale` and `offset` are numbers, or have one for each band."""
    real = np.empty(stored.shape, depth)
    with np.errstate(over="ignore"):
        for rows in strips(stored):
            real[rows] = stored[rows].astype(np.float64) * scale + offset
    return real


def widened(pixels: NDArray[Any], bits: int) -> NDArray[Any]:
    """Spread unsigned samples of under 8 bits over 0..255, as every viewer and PNG decoder does."""
    if bits >= 8 or pixels.dtype.kind not in "bu":
        return pixels
    levels = np.rint(np.linspace(0, 255, 1 << bits)).astype(np.uint8)
    return levels[pixels.astype(np.uint8, copy=False)]


def inverted(pixels: NDArray[Any], bits: int) -> NDArray[Any]:
    """Swap black and white across all that `bits` can hold, and so alike in every image."""
    if pixels.dtype.kind == "f":
        raise InvalidInput(
            "The pixels are floating-point with white as the least value, and nothing gives the value of "
            "black. Save the image with black as the least value."
        )
    return pixels ^ pixels.dtype.type((1 << bits) - 1) if pixels.dtype.kind == "u" else ~pixels


def from_palette(indices: NDArray[Any], colours: NDArray[Any]) -> NDArray[Any]:
    """Look up (entries, 3) colours. 16-bit entries stand for 8-bit colours unless there are over 256."""
    if colours.max() > 255 and len(colours) <= 256:
        colours = colours >> 8
    colours = colours.astype(np.uint8) if colours.max() <= 255 else colours
    return np.asarray(colours[indices.astype(np.uint8) if indices.dtype == bool else indices])


def from_cmyk(inks: NDArray[Any]) -> NDArray[Any]:
    """R, G, B from four unsigned inks, where zero is bare paper."""
    white = np.iinfo(inks.dtype).max
    rgb = np.empty((*inks.shape[:2], 3), inks.dtype)
    for rows in strips(inks):
        light = white - inks[rows].astype(np.uint64)
        rgb[rows] = (light[:, :, :3] * light[:, :, 3:] + white // 2) // white
    return rgb


def from_ycbcr(samples: NDArray[Any]) -> Bytes:
    """R, G, B from 8-bit, full-range Y, Cb, Cr, as in JPEG."""
    if samples.dtype != np.uint8:
        raise InvalidInput("The pixels are YCbCr at more than 8 bits. Save the image as RGB.")
    weights = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]])
    rgb = np.empty(samples.shape, np.uint8)
    for rows in strips(samples):
        rgb[rows] = np.clip((samples[rows] - np.array([0.0, 128, 128])) @ weights + 0.5, 0, 255)
    return rgb


def upright(image: Image, orientation: int) -> Image:
    """Undo an EXIF or TIFF orientation. Values other than 2 to 8 mean that there is none."""
    if not 2 <= orientation <= 8:
        return image

    transposed, flip_rows, flip_columns = _turns(orientation)

    def turned(array: NDArray[Any]) -> NDArray[Any]:
        array = array.swapaxes(0, 1) if transposed else array
        return array[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]

    return replace(
        image, pixels=turned(image.pixels), mask=None if image.mask is None else turned(image.mask)
    )


def upright_shape(shape: tuple[int, int], orientation: int) -> tuple[int, int]:
    return shape[::-1] if _turns(orientation)[0] else shape


def as_stored(window: Window, shape: tuple[int, int], orientation: int) -> Window:
    """Where a window of the upright image, whose shape is given, lies before `upright`."""
    transposed, flip_rows, flip_columns = _turns(orientation)
    top, left, bottom, right = window
    if flip_rows:
        top, bottom = shape[0] - bottom, shape[0] - top
    if flip_columns:
        left, right = shape[1] - right, shape[1] - left
    return Window(left, top, right, bottom) if transposed else Window(top, left, bottom, right)


def _turns(orientation: int) -> tuple[bool, bool, bool]:
    """Whether to transpose, and then whether to reverse the rows and the columns."""
    return 5 <= orientation <= 8, orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
