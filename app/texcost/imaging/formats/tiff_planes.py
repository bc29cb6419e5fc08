"""The samples of one TIFF page, read a window at a time."""

import math
import struct
from functools import cached_property
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC

from texcost.errors import InvalidInput
from texcost.imaging.formats import jpeg2000
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.formats.fax import decode_fax
from texcost.imaging.formats.tiff_metadata import nodata_of
from texcost.imaging.image import Window

JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_JPEG_2000 = (
    COMPRESSION.JPEG2000,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.APERIO_JP2000_YCBC,
    COMPRESSION.APERIO_JP2000_RGB,
)
_RGB_CODECS = (
    COMPRESSION.WEBP,
    COMPRESSION.WEBP_DEPRECATED,
    COMPRESSION.JPEGXL,
    COMPRESSION.JPEGXL_DNG,
    COMPRESSION.JPEGXR,
    COMPRESSION.JPEGXR_NDPI,
)
"""Whatever they store, they decode to R, G, B."""
MAY_LOSE_DETAIL = (*JPEG, *_JPEG_2000, *_RGB_CODECS)
_FAX = (COMPRESSION.CCITTRLE, COMPRESSION.CCITT_T4, COMPRESSION.CCITT_T6)
_T4_OPTIONS = 292


def read_at(file: Any, offset: int, length: int) -> bytes:
    file.filehandle.seek(offset)
    return bytes(file.filehandle.read(length))


class Plane:
    """Page `place` of `series`. Making one checks that the file holds all of it."""

    def __init__(self, series: Any, place: int, request: Decoding) -> None:
        self._request = request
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

    def holds_ycbcr(self) -> bool:
        """Whether `read` gives Y, Cb, Cr."""
        first = self._first
        tagged = first.photometric == PHOTOMETRIC.YCBCR
        if first.planarconfig == 2:
            return bool(tagged)
        if first.compression in JPEG:
            return False
        holds = tagged and first.compression not in _RGB_CODECS
        # Aperio's compression number says YCbCr, where its photometric tag says RGB.
        aperio = first.compression == COMPRESSION.APERIO_JP2000_YCBC and first.samplesperpixel == 3
        if first.compression in _JPEG_2000 and (tagged or aperio):
            streams = filter(None, map(self._stream, range(len(self._page.dataoffsets))))
            holds = (stream := next(streams, None)) is not None and not jpeg2000.decodes_to_rgb(stream)
        return bool(holds if holds != tagged and self._request.corrects() else tagged)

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
                    samples[shared.within(window)] = self._fill
                elif (part := segment[shared.within(whole)]).shape[:2] == shared.shape:
                    samples[shared.within(window)] = part
                else:
                    raise ValueError("a strip or tile is smaller than its header says")
        return samples

    @cached_property
    def _fill(self) -> Any:
        """What a missing pixel holds. tifffile gives 0 where nodata is rounded, or is "-9999.0"."""
        first, nodata = self._first, nodata_of(self._first)
        if nodata is None or math.isnan(nodata) or nodata == first.nodata or first.dtype.kind == "b":
            return first.nodata
        held: Any = np.finfo(first.dtype) if first.dtype.kind == "f" else np.iinfo(first.dtype)
        if first.dtype.kind == "f":
            nodata = min(max(nodata, float(held.min)), float(held.max))
        return nodata if held.min <= nodata <= held.max and self._request.corrects() else first.nodata

    def _stream(self, index: int) -> bytes | None:
        """None where a sparse file leaves the tile out."""
        offset, length = self._page.dataoffsets[index], self._page.databytecounts[index]
        return read_at(self._first.parent, offset, length) if offset and length else None

    def _segment(self, index: int) -> NDArray[Any] | None:
        """(rows, columns, samples)."""
        first, data = self._first, self._stream(index)
        if data is None:
            return None
        if first.compression == COMPRESSION.OJPEG:
            return np.atleast_3d(self._decode_old_jpeg(data))
        if first.compression in JPEG:
            return np.atleast_3d(self._decode_jpeg(data))
        if first.compression in _JPEG_2000:
            self._check_declared(*jpeg2000.declared_shape(data))
        samples = np.asarray(first.decode(data, index)[0][0])
        if self._request.first_reading:
            return samples
        if first.compression in _FAX:
            return self._corrected_fax(data, samples)
        if first.compression == COMPRESSION.LERC:
            return self._corrected_lerc(data, samples)
        return samples

    def _check_declared(self, *shape: int) -> None:
        """Each segment declares its own size, which the decoder would allocate."""
        if math.prod(shape) > max(4 * math.prod(self._first.chunks), 4 << 20):
            raise ValueError("a segment is larger than its tile")

    def _corrected_fax(self, data: bytes, samples: NDArray[Any]) -> NDArray[Any]:
        first = self._first
        data = bytes(imagecodecs.bitorder_decode(data)) if first.fillorder == 2 else data
        rows, columns, _ = samples.shape
        bits = decode_fax(data, rows, columns, first.compression, first.tags.valueof(_T4_OPTIONS, 0))[
            :, :, None
        ]
        return bits if not np.array_equal(bits, samples) and self._request.corrects() else samples

    def _corrected_lerc(self, data: bytes, samples: NDArray[Any]) -> NDArray[Any]:
        """LERC keeps a mask of its own, which tifffile drops. libtiff gives NaN outside it."""
        _, valid = imagecodecs.lerc_decode(data, masks=True)
        if valid is None or valid.all():
            return samples
        if samples.dtype.kind != "f" and nodata_of(self._first) != self._fill:
            raise InvalidInput("The TIFF has pixels with no data, and no nodata value. Save it with one.")
        self._request.corrects()
        whole = np.atleast_3d(valid.reshape(-1, *samples.shape[:2]).all(axis=0))
        return np.where(whole, samples, np.nan if samples.dtype.kind == "f" else int(self._fill))

    def _decode_old_jpeg(self, data: bytes) -> NDArray[Any]:
        """Only a segment that is a whole JPEG file can be read. Others keep their header in tags."""
        try:
            return self._decode_jpeg(data)
        except (ValueError, struct.error, imagecodecs.Jpeg8Error):
            raise InvalidInput(
                "The TIFF's compression is old-style JPEG, which is not read. Save it with Deflate or LZW."
            ) from None

    def _decode_jpeg(self, data: bytes) -> NDArray[Any]:
        """tifffile's own JPEG decoder fills in damaged pixels, and can crash on them."""
        from texcost.imaging.formats.jpeg import decode_samples, read_header

        first, tables = self._first, self._page.jpegtables
        if first.jpegheader:
            data = first.jpegheader + data + b"\xff\xd9"
        elif tables:
            data = tables.removesuffix(b"\xff\xd9") + data[2:]
        header = read_header(data)
        self._check_declared(header.rows, header.columns, header.bands)
        if header.lossless and first.photometric == PHOTOMETRIC.YCBCR and header.bands == 3:
            raise InvalidInput("The TIFF holds YCbCr in lossless JPEG. Save it as RGB.")
        if first.jpegheader or header.bands not in (1, 3):
            return np.asarray(imagecodecs.jpeg8_decode(data))
        if header.bands == 1 or header.lossless:
            return decode_samples(data, header)
        # libtiff transforms only what it tags as YCbCr. Other writers say so in the stream.
        as_stored = (first.photometric == PHOTOMETRIC.RGB and not self._is_jfif) or (
            first.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
            and not header.names_colour_space
            and self._request.corrects()
        )
        return decode_samples(data, header, stored_as_rgb=as_stored)

    @cached_property
    def _is_jfif(self) -> bool:
        return bool(self._first.is_jfif)
