"""From the samples of a TIFF to an image: opacity, colour space, real values and the names of the bands."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from texcost.errors import InvalidInput
from texcost.imaging import conversions
from texcost.imaging.band_names import band_names
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.formats.tiff_metadata import gdal_items, labels_of, scale_and_offset
from texcost.imaging.image import Image, strips

COLOUR_BANDS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_RGB = ("red", "green", "blue")


class Bands:
    """The `count` samples of each pixel that those `pages` of a series hold."""

    def __init__(self, series: Any, pages: list[int], count: int, request: Decoding) -> None:
        self._page = page = series[0].keyframe
        self._request, file = request, page.parent
        labels: list[str] = []
        self._scale = None
        if not (request.is_mask or request.first_reading):
            items = gdal_items(page)
            labels = labels_of(file, series, pages, items, count)
            self._scale = scale_and_offset(items, count)
        self._names = band_names(labels)
        self._extra = page.extrasamples[-1] if page.extrasamples and count == page.samplesperpixel else None
        self._last_name = "alpha" if request.as_mask else "".join(labels[-1:]).strip().lower()
        self.may_end_in_alpha = self._extra == EXTRASAMPLE.UNASSALPHA and not self._last_name
        """GDAL and tifffile by default mark the fourth of four bands as opacity, even if it is infrared."""
        # tifffile saves a boolean array as white-is-zero, and ImageJ its masks. In both, non-zero is inside.
        by_value = request.is_mask and (file.is_imagej or page.software.startswith("tifffile"))
        # tifffile reports white-is-zero where the tag is absent, and viewers assume the opposite.
        tagged = page.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags
        self._invert = tagged and not by_value

        has_palette = page.photometric == PHOTOMETRIC.PALETTE
        if has_palette and count == 1 and request.as_mask:
            request.found.palette = page.colormap.T
        self.count = max(count, 3) if has_palette else count
        # 16-bit floats are widened.
        self.sample_bytes: int = max(page.dtype.itemsize, 4 * (page.dtype.kind == "f"))
        if self._scale is not None and request.corrects():
            self.sample_bytes = np.promote_types(page.dtype, np.float32).itemsize

    def image(self, samples: NDArray[Any], ycbcr: bool, opaque: float | None) -> Image:
        """`opaque` is the level of a last band that may be opacity, if it is flat throughout the file."""
        page = self._page
        colour, bits = page.photometric, int(np.max(page.bitspersample))
        if samples.shape[2] < COLOUR_BANDS[colour]:
            raise ValueError(f"{samples.shape[2]} samples cannot hold {colour.name}")
        if self._request.found.palette is not None:
            return Image(samples.astype(np.uint16))
        image = self._alpha_apart(samples, opaque)
        pixels = image.pixels
        if colour == PHOTOMETRIC.PALETTE and pixels.shape[2] == 1:
            return Image(conversions.from_palette(pixels[:, :, 0], page.colormap.T), image.mask)
        if colour == PHOTOMETRIC.SEPARATED:
            if pixels.shape[2] != 4:
                raise InvalidInput(f"The TIFF holds {pixels.shape[2]} inks. Save it as CMYK or RGB.")
            return Image(conversions.from_cmyk(pixels), image.mask)
        if ycbcr:
            return Image(conversions.from_ycbcr(pixels), image.mask)
        if self._invert and not isinstance(page.bitspersample, tuple):
            pixels = conversions.inverted(pixels, bits)
        if self._scale is not None:
            scale, offset = self._scale[:, : pixels.shape[2]]
            pixels = conversions.rescaled(pixels, scale, offset, f"f{self.sample_bytes}")
        elif not isinstance(page.bitspersample, tuple):
            pixels = conversions.widened(pixels, bits)
        names = self._names[: pixels.shape[2]]
        if names != _RGB and sorted(names) == sorted(_RGB) and self._request.corrects():
            pixels, names = pixels[:, :, [names.index(name) for name in _RGB]], _RGB
        return replace(image, pixels=pixels, band_names=names)

    def _alpha_apart(self, samples: NDArray[Any], opaque: float | None) -> Image:
        if self._extra == EXTRASAMPLE.ASSOCALPHA:
            return _unmultiplied(samples, self._page.bitspersample)
        if self._extra != EXTRASAMPLE.UNASSALPHA:
            return Image(samples)
        if opaque is not None:
            return conversions.without_flat_band(samples, opaque)
        last, is_alpha = samples[:, :, -1], self._last_name == "alpha"
        was_alpha = conversions.mostly_flat(last) or conversions.flat_level(last) is not None
        if is_alpha != was_alpha and not self._request.corrects():
            is_alpha = was_alpha
        return conversions.without_alpha(samples) if is_alpha else Image(samples)


def _unmultiplied(samples: NDArray[Any], bits: int) -> Image:
    """From colours that are premultiplied by their opacity."""
    image, alpha = conversions.without_alpha(samples), samples[:, :, -1:]
    opaque = 1.0 if alpha.dtype.kind == "f" else float((1 << bits) - 1)
    pixels = np.empty(image.pixels.shape, samples.dtype)
    for rows in strips(samples):
        colours = image.pixels[rows] * (opaque / np.where(alpha[rows] > 0, alpha[rows], opaque))
        pixels[rows] = colours if alpha.dtype.kind == "f" else np.minimum(colours + 0.5, opaque)
    return Image(pixels, image.mask)
