"""JPEG at 8 and 12 bits, lossless JPEG and JPEG-LS."""

import re
import struct
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from texcost.imaging.conversions import from_cmyk, upright
from texcost.imaging.formats import exif
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image
from texcost.imaging.memory import DECODER_COPIES

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_JFIF, _EXIF, _ADOBE, _TABLES, _SCAN, _JPEG_LS = 0xE0, 0xE1, 0xEE, 0xDB, 0xDA, 0xF7
_LOSSLESS = {0xC3, 0xC7, 0xCB, 0xCF, _JPEG_LS}
_FRAMES = {0xC0, 0xC1, 0xC2, 0xC5, 0xC6, 0xC9, 0xCA, 0xCD, 0xCE} | _LOSSLESS
_SEQUENTIAL = (0xC0, 0xC1)
_MOST_SCANS = 1000
"""Each passes over the whole image. Encoders write about ten."""
_HARMLESS = re.compile("extraneous bytes|JFIF revision|Invalid SOS parameters|Adobe color transform")
"""Warnings that sound files from some cameras raise. Any other means that pixels are missing or wrong."""


@dataclass(frozen=True)
class Header:
    process: int
    bits: int
    rows: int
    columns: int
    bands: int
    names_colour_space: bool
    exif: bytes
    step: float
    """The mean of the first quantisation table, or 0 if there is none. The larger, the more is lost."""

    @property
    def lossless(self) -> bool:
        return self.process in _LOSSLESS

    @property
    def may_lose_detail(self) -> bool:
        return not self.lossless or self.process == _JPEG_LS

    @property
    def sample_bytes(self) -> int:
        return 1 + (self.bits > 8)


def decode(data: bytes, request: Decoding) -> Image:
    """The first picture of a phone's multi-picture file is the photo: the rest are previews and gain maps."""
    header = read_header(data)
    copies = 2 if header.process in _SEQUENTIAL and header.bands != 4 else DECODER_COPIES
    request.check_size(header.rows, header.columns, header.bands, header.sample_bytes, copies)
    request.choose_frame(1)
    request.found.lossy, request.found.jpeg_step = header.may_lose_detail, header.step
    pixels = decode_samples(data, header)
    if header.bands == 4 and not header.lossless:
        # Photoshop stores inks inverted, and other writers follow it.
        pixels = from_cmyk(~pixels)
    return upright(Image(pixels), exif.orientation(header.exif))


def read_header(data: bytes) -> Header:
    place, frame, named, tags, step = 2, None, False, b"", 0.0
    while found := _MARKER.search(data, place):
        at = found.end()
        marker, start = data[at - 1], at + 2
        place = at + max(2, int.from_bytes(data[at:start]))
        if marker in _FRAMES and frame is None:
            frame = (marker, *struct.unpack_from(">BHHB", data, start))
            named |= data[start + 6 : place : 3] == b"RGB"
        elif marker == _EXIF and not tags and data.startswith(b"Exif\0\0", start):
            tags = data[start:place]
        elif marker == _TABLES and not step and place - start > 64:
            step = sum(data[start + 1 : start + 65]) / 64
        elif marker in (_JFIF, _ADOBE):
            # The decoder ignores a shortened segment, which slide scanners write.
            named |= data.startswith((b"JFIF", b"Adobe"), start) and place - start >= 12
        elif marker == _SCAN:
            # Decoders fill a missing end with gray. The search starts here because thumbnails have ends too.
            if frame is None or data.rfind(b"\xff\xd9", place) < 0:
                break
            process, bits, rows, columns, bands = frame
            if process not in _SEQUENTIAL:
                end = data.find(b"\xff\xd9", place)
                if data.count(b"\xff\xda", place, end) > _MOST_SCANS:
                    raise ValueError(f"it has over {_MOST_SCANS} scans")
            return Header(process, bits, rows, columns, bands, named, tags, step)
    raise ValueError("it ends before the image does")


def decode_samples(data: bytes, header: Header, *, stored_as_rgb: bool = False) -> NDArray[Any]:
    """Lossless samples as they are stored. Lossy colour as R, G, B, from YCbCr unless `stored_as_rgb`."""
    if header.process == _JPEG_LS:
        pixels = imagecodecs.jpegls_decode(data)
        planar = pixels.ndim == 3 and pixels.shape != (header.rows, header.columns, header.bands)
        return np.moveaxis(pixels, 0, 2) if planar else pixels
    if header.lossless or header.bits != 8 or stored_as_rgb:
        space = "RGB" if header.bands == 3 and (header.lossless or stored_as_rgb) else None
        # Not jpeg_decode: it falls back on a decoder that crashes on damaged files.
        return np.asarray(imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space))
    space = {1: "GRAY", 4: "CMYK"}.get(header.bands, "RGB")
    try:
        return np.asarray(simplejpeg.decode_jpeg(data, space, strict=True))
    except ValueError as warning:
        if not _HARMLESS.search(str(warning)) and "subsampling" not in str(warning):
            raise
    return np.asarray(imagecodecs.jpeg8_decode(data))
