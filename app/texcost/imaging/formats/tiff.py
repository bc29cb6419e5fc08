"""TIFF of every kind, read by its axes: BigTIFF, OME, ImageJ, GeoTIFF and slides."""

import io
import math
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC

from texcost.arrays import Bools
from texcost.errors import InvalidInput
from texcost.imaging import conversions
from texcost.imaging.formats.decoding import Decoding, listed_pages
from texcost.imaging.formats.exif import ORIENTATION
from texcost.imaging.formats.tiff_bands import COLOUR_BANDS, Bands
from texcost.imaging.formats.tiff_metadata import (
    GDAL_NODATA,
    nodata_of,
)
from texcost.imaging.formats.tiff_planes import JPEG, MAY_LOSE_DETAIL, Plane, read_at
from texcost.imaging.image import Image, Window

_PIXEL_TAGS = {258, 259, 262, 270, 274, 277, 278, 284, 317, 320, 338, 339, 347, GDAL_NODATA}
"""Optional tags that change what the pixels mean: depth, compression, colour, axes and the like."""
_SIDE_IMAGES = {"thumbnail", "label", "macro", "overview", "label image", "macro image"}
_BLOCK_SIDE = 1024
_SAMPLED_PIXELS = 1 << 25
"""Each task of a map opens the file anew, and so cannot read all of a large one to learn about it."""


@dataclass(frozen=True)
class _Frame:
    """The pages that hold one image's bands, by their place in `series`."""

    series: Any
    pages: list[int]
    transposed: bool = False
    """Whether each page is one row of the image."""


class Picture:
    """One frame of an open file, at full resolution. Shapes and windows are those of the upright image."""

    def __init__(self, file: Any, request: Decoding) -> None:
        pages: list[Any] = listed_pages(file.pages)
        _check_chain(file)
        if pages[0].is_dng or (pages[0].is_reduced and pages[0].subifds) or read_at(file, 8, 3) == b"CR\x02":
            raise InvalidInput("The file is a camera raw image. Develop it to TIFF or PNG.")
        frames = _frames(file, pages, request, file.filehandle.size)
        frame = frames[request.choose_frame(len(frames))]
        self._page = page = frame.series[0].keyframe
        self._transposed, self._request = frame.transposed, request
        _check_tags(page)
        if frame.transposed:
            rows, columns, bands = len(frame.pages), page.imagelength, page.imagewidth
        else:
            rows, columns, bands = page.imagelength, page.imagewidth, page.samplesperpixel * len(frame.pages)
        request.check_size(rows, columns, bands)
        self._bands = Bands(frame.series, frame.pages, bands, request)
        form = self._bands.count, self._bands.sample_bytes
        request.check_size(rows, columns, *form)
        _check_readable(page)
        self._planes = [Plane(frame.series, place, request) for place in frame.pages]
        self._stored_mask = _stored_mask(pages, page, request) if len(frames) == 1 else None
        for plane in filter(None, (self._planes[0], self._stored_mask)):
            request.check_piece(plane.grain[0] * page.tiledepth, plane.grain[1], *form)
        self._orientation = int(page.tags.valueof(ORIENTATION, 1))
        self.shape = conversions.upright_shape((rows, columns), self._orientation)
        grain = (1, columns) if frame.transposed else self._planes[0].grain
        self.grain = conversions.upright_shape(grain, self._orientation)
        self.pixel_bytes = math.prod(form)
        self._ycbcr = self._planes[0].holds_ycbcr()
        request.found.lossy = page.compression in MAY_LOSE_DETAIL
        request.found.often_lossless = page.compression not in JPEG

    def sample(self, pixels: int) -> Iterator[Window]:
        """Blocks from all over the image, always the same, until they cover it or hold that many pixels."""
        rows, columns = self.shape
        width = self.grain[1] * max(1, _BLOCK_SIDE // self.grain[1])
        height = self.grain[0] * max(1, _BLOCK_SIDE**2 // (self.grain[0] * min(width, columns)))
        across = math.ceil(columns / width)
        for block in np.random.default_rng(0).permutation(across * math.ceil(rows / height)).tolist():
            top, left = block // across * height, block % across * width
            yield (window := Window(top, left, min(top + height, rows), min(left + width, columns)))
            if (pixels := pixels - math.prod(window.shape)) <= 0:
                return

    def read(self, window: Window) -> Callable[[Window], Image]:
        """Decode a window. The result gives any part of it."""
        orientation = self._orientation
        stored = conversions.as_stored(window, self.shape, orientation)
        samples = self._samples(stored)
        inside = None if self._stored_mask is None else self._stored_mask.read(stored)[:, :, 0] != 0
        opaque = self._opaque_level(samples) if self._bands.may_end_in_alpha else None

        def crop(part: Window) -> Image:
            place = conversions.as_stored(part, self.shape, orientation).within(stored)
            image = self._bands.image(samples[place], self._ycbcr, opaque)
            for valid in _has_data(samples[place], self._page), None if inside is None else inside[place]:
                if valid is not None and self._request.as_mask:
                    # Unlike a transparent one, a mask with nothing but zeros and no data marks no region.
                    image = replace(image, pixels=image.pixels * valid[:, :, None])
                elif valid is not None:
                    image = replace(image, mask=valid if image.mask is None else valid & image.mask)
            return conversions.upright(image, orientation)

        return crop

    def _opaque_level(self, samples: NDArray[Any]) -> float | None:
        """The level of the last band if it is flat throughout the file, and None if it has texture."""
        level = conversions.flat_level(samples[:, :, -1])
        if not self._request.piecewise or self._request.first_reading:
            return level
        expected = self._sampled_level
        if expected is not None and (level is None or len({0, level, expected}) > 2):
            raise InvalidInput(
                "The TIFF's last band looks like opacity but for a few places. Give the band a "
                "description, which is alpha for opacity."
            )
        return expected

    @cached_property
    def _sampled_level(self) -> float | None:
        levels = {0.0}
        for block in self.sample(_SAMPLED_PIXELS):
            samples = self._samples(conversions.as_stored(block, self.shape, self._orientation))
            level = conversions.flat_level(samples[:, :, -1])
            if level is None or len(levels | {level}) > 2:
                return None
            levels.add(level)
        return max(levels)

    def _samples(self, window: Window) -> NDArray[Any]:
        """(rows, columns, samples)."""
        if self._transposed:
            row = Window(window.left, 0, window.right, self._page.imagewidth)
            return np.stack([plane.read(row)[:, :, 0] for plane in self._planes[window.top : window.bottom]])
        planes = [plane.read(window) for plane in self._planes]
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)


@contextmanager
def open_picture(stream: IO[bytes], request: Decoding) -> Iterator[Picture]:
    stream.seek(0)
    # Without _multifile=False, OME metadata could name files on this machine to be opened.
    with tifffile.TiffFile(stream, name="image.tif", _multifile=False) as file:
        yield Picture(file, request)


def decode(data: bytes, request: Decoding) -> Image:
    # Unless the stream is closed, tifffile's reference cycles keep the file alive.
    with io.BytesIO(data) as stream, open_picture(stream, request) as picture:
        whole = Window(0, 0, *picture.shape)
        return picture.read(whole)(whole)


def _check_chain(file: Any) -> None:
    """tifffile stops quietly at a page that lies past the end, which would pass a cut stack off as whole."""
    if not len(file.pages):
        raise ValueError("it holds no page")
    link = read_at(file, file.pages.next_page_offset, file.tiff.offsetsize)
    if int.from_bytes(link, "little" if file.byteorder == "<" else "big") >= file.filehandle.size:
        raise ValueError("it ends before its last page")


def _check_tags(page: Any) -> None:
    """tifffile drops a tag that it cannot read and goes on with the default, such as 1 bit per sample."""
    file, layout = page.parent, page.parent.tiff
    (count,) = struct.unpack(layout.tagnoformat, read_at(file, page.offset, layout.tagnosize))
    entries = read_at(file, page.offset + layout.tagnosize, count * layout.tagsize)
    for entry in range(count):
        (code,) = struct.unpack_from(layout.byteorder + "H", entries, entry * layout.tagsize)
        if code in _PIXEL_TAGS and code not in page.tags:
            raise ValueError(f"tag {code} cannot be read")


def _frames(file: Any, pages: list[Any], request: Decoding, file_bytes: int) -> list[_Frame]:
    """The images at full resolution, without thumbnails, pyramid levels, masks and slide labels."""
    # Without metadata, tifffile regroups pages by size and takes any smaller one for a pyramid level.
    if not file.flags & {
        "ome",
        "imagej",
        "shaped",
        "svs",
        "qpi",
        "ndpi",
        "scn",
        "bif",
        "lsm",
        "stk",
        "fluoview",
    }:
        images = [page for page in pages if not page.is_mask]
        return [_Frame([page], [0]) for page in [page for page in images if not page.is_reduced] or images]
    wanted = [each for each in file.series if each.name.lower() not in _SIDE_IMAGES] or file.series
    if file.is_ndpi and not request.first_reading:
        wanted = [each for each in wanted if each.name != "Map"] or wanted
    wanted = [each for each in wanted if not (each.keyframe.is_reduced or each.keyframe.is_mask)] or wanted
    return [frame for series in wanted for frame in _frames_of(series, request, file_bytes)]


def _frames_of(series: Any, request: Decoding, file_bytes: int) -> list[_Frame]:
    page, shape, axes = series.keyframe, series.shape, series.axes
    count = math.prod(shape) // page.size
    if count > len(series) and count * page.nbytes > file_bytes:
        raise ValueError(f"it declares {count} planes and holds {len(series)}")
    # Told nothing of bands, tifffile saves (rows, columns, bands) as one narrow page per row.
    if axes == "QYX" and _ends_in_bands(shape, request):
        return [_Frame(series, list(range(count)), transposed=True)]
    outer = next(length for length in range(len(shape) + 1) if math.prod(shape[:length]) == count)
    places = np.arange(count).reshape(shape[:outer])
    channels = [axis for axis in range(outer) if axes[axis] in "CES"]
    places = np.moveaxis(places, channels, range(outer - len(channels), outer))
    bands = math.prod(shape[axis] for axis in channels)
    return [_Frame(series, pages) for pages in places.reshape(-1, bands).tolist()]


def _ends_in_bands(shape: tuple[int, int, int], request: Decoding) -> bool:
    rows, columns, last = shape
    if last > request.limits.max_bands:
        return False
    if request.limits.max_bands < min(rows, columns):
        return True
    # With no frame, the first reading refused such a file.
    patch = last < min(rows, columns) or rows == columns != last
    return patch and (not request.first_reading if request.frame is None else request.corrects())


def _check_readable(page: Any) -> None:
    if page.imagedepth > 1:
        raise InvalidInput("The TIFF page is a volume. Save it with one page for each slice.")
    if page.photometric not in COLOUR_BANDS:
        name = getattr(page.photometric, "name", page.photometric)
        raise InvalidInput(f"The TIFF's colour space is {name}. Save it as gray or RGB.")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise InvalidInput(
            f"The TIFF's compression is {name}, which is not read. Save it with Deflate or LZW."
        )
    if page.is_subsampled and page.photometric == PHOTOMETRIC.YCBCR and page.compression not in JPEG:
        raise InvalidInput("The TIFF holds subsampled YCbCr outside JPEG. Save it as RGB.")


def _has_data(samples: NDArray[Any], page: Any) -> Bools | None:
    if (nodata := nodata_of(page)) is None:
        return None
    if samples.dtype == np.float32 and abs(nodata) > 3.4e38:
        # The type's extreme, which programs round to different numbers of digits.
        valid = np.abs(samples) < 3.4e38
    else:
        valid = samples != nodata
    # One band of a real colour may well be 0 or 255. A value such as -9999 is never real.
    return np.asarray(valid.any(axis=2) if nodata == 0 or samples.itemsize == 1 else valid.all(axis=2))


def _stored_mask(pages: list[Any], image: Any, request: Decoding) -> Plane | None:
    for page in pages:
        if page.keyframe.is_mask and page.shape == (image.imagelength, image.imagewidth):
            return Plane([page], 0, request)
    return None
