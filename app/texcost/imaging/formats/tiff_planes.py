"""The samples of one TIFF page, read a window at a time."""

import math
from functools import cached_property
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC

from texcost.errors import InvalidInput
from texcost.imaging.image import Window

JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)


def read_at(file: Any, offset: int, length: int) -> bytes:
    file.filehandle.seek(offset)
    return bytes(file.filehandle.read(length))


class Plane:
    """Page `place` of `series`. Making one checks that the file holds all of it."""

    def __init__(self, series: Any, place: int) -> None:
        self._first = first = series[0].keyframe
        size = first.parent.filehandle.size
        self._start: int | None = None
        """Where the samples lie, if they are stored as one plain array."""
        if place >= len(series):
            # ImageJ describes only the first page of a large stack.
            self._start = series.dataoffset + place * first.nbytes
        else:
            self._page = page = series[place]
            if page is None:
                raise InvalidInput(
                    "The OME-TIFF keeps this plane in another file. Export it as a single file."
                )
            if (page.shape, page.dtype) != (first.shape, first.dtype):
                raise ValueError("the pages of a stack differ in size")
            ends = [sum(segment) for segment in zip(page.dataoffsets, page.databytecounts, strict=True)]
            if len(ends) < math.prod(first.chunked) or max(ends) > size:
                raise ValueError("it ends before the image does")
            if first.is_final and list(page.dataoffsets[1:]) == ends[:-1] and all(page.databytecounts):
                self._start = page.dataoffsets[0]
        if self._start is not None and self._start + first.nbytes > size:
            raise ValueError("it ends before the image does")

    @property
    def grain(self) -> tuple[int, int]:
        """The rows and columns that can only be read together."""
        first = self._first
        if self._start is not None:
            return 1, first.imagewidth
        if first.is_tiled:
            return first.tilelength, first.tilewidth
        return min(first.rowsperstrip, first.imagelength), first.imagewidth

    def read(self, window: Window) -> NDArray[Any]:
        """(rows, columns, samples)."""
        read = self._from_segments if self._start is None else self._from_array
        planes = [read(window, number) for number in range(self._first.shaped[0])]
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)

    def _from_array(self, window: Window, number: int) -> NDArray[Any]:
        first, file = self._first, self._first.parent
        *_, rows, columns, samples = first.shaped
        skipped = (number * rows + window.top) * columns * samples
        file.filehandle.seek(self._start + skipped * first.dtype.itemsize)
        values = file.filehandle.read_array(
            file.byteorder + first.dtype.char, window.shape[0] * columns * samples
        )
        return np.asarray(values.reshape(-1, columns, samples)[:, window.left : window.right])

    def _from_segments(self, window: Window, number: int) -> NDArray[Any]:
        first, (height, width) = self._first, self.grain
        down, across = math.ceil(first.imagelength / height), math.ceil(first.imagewidth / width)
        samples = np.empty((*window.shape, first.shaped[-1]), first.dtype)
        for row in range(window.top // height, math.ceil(window.bottom / height)):
            for column in range(window.left // width, math.ceil(window.right / width)):
                whole = Window(row * height, column * width, (row + 1) * height, (column + 1) * width)
                shared = whole.overlap(window)
                segment = self._segment((number * down + row) * across + column)
                if segment is None:
                    samples[shared.within(window)] = first.nodata
                elif (part := segment[shared.within(whole)]).shape[:2] == shared.shape:
                    samples[shared.within(window)] = part
                else:
                    raise ValueError("a strip or tile is smaller than its header says")
        return samples

    def _segment(self, index: int) -> NDArray[Any] | None:
        """(rows, columns, samples), or None where a sparse file leaves the tile out."""
        first, page = self._first, self._page
        offset, length = page.dataoffsets[index], page.databytecounts[index]
        if not (offset and length):
            return None
        data = read_at(first.parent, offset, length)
        if first.compression in JPEG:
            return np.atleast_3d(self._decode_jpeg(data))
        return np.asarray(first.decode(data, index)[0][0])

    def _decode_jpeg(self, data: bytes) -> NDArray[Any]:
        """tifffile's own JPEG decoder fills in damaged pixels, and can crash on them."""
        from texcost.imaging.formats.jpeg import decode_samples, read_header

        first, tables = self._first, self._page.jpegtables
        if first.jpegheader:
            data = first.jpegheader + data + b"\xff\xd9"
        elif tables:
            data = tables.removesuffix(b"\xff\xd9") + data[2:]
        header = read_header(data)
        # Each segment declares its own size, which the decoder would allocate.
        if header.rows * header.columns > max(4 * math.prod(first.chunks), 1 << 20):
            raise ValueError("a JPEG segment is larger than its tile")
        if header.lossless and first.photometric == PHOTOMETRIC.YCBCR and header.bands == 3:
            raise InvalidInput("The TIFF holds YCbCr in lossless JPEG. Save it as RGB.")
        if first.jpegheader or header.bands not in (1, 3):
            return np.asarray(imagecodecs.jpeg8_decode(data))
        as_rgb = first.photometric == PHOTOMETRIC.RGB and not self._is_jfif
        return decode_samples(data, header, stored_as_rgb=as_rgb and header.bands == 3)

    @cached_property
    def _is_jfif(self) -> bool:
        return bool(self._first.is_jfif)
