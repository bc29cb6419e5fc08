"""PNG and animated PNG."""

import struct
import zlib

import imagecodecs

from texcost.errors import InvalidInput
from texcost.imaging.conversions import upright, without_alpha
from texcost.imaging.formats import exif
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image

_PALETTE, _GRAY_ALPHA = 3, 4
_BANDS = {0: 1, 2: 3, _PALETTE: 3, _GRAY_ALPHA: 2, 6: 4}
"""By colour type. A palette is looked up."""


def decode(data: bytes, request: Decoding) -> Image:
    columns, rows, bits, colour = struct.unpack_from(">IIBB", data, 16)
    bands, sample_bytes = _BANDS[colour], 1 + (bits > 8)
    request.check_size(rows, columns, bands, sample_bytes, copies=2)
    chunks = _chunks(data)
    if b"tRNS" in chunks:
        request.check_size(rows, columns, bands + 1, sample_bytes, copies=2)
    if (b"acTL" in chunks and bits <= 8) or (colour == _PALETTE and request.as_mask):
        from texcost.imaging.formats.bitmaps import decode_png

        return decode_png(data, request)
    if b"acTL" in chunks and int.from_bytes(chunks[b"acTL"][:4]) > 1:
        raise InvalidInput("The file is a 16-bit PNG animation. Save it as a TIFF stack, or send one frame.")
    request.choose_frame(1)
    # libspng fails cleanly but knows few output forms. libpng leaks its output when it fails, so it gets only
    # the rest, checksums passed. OpenCV crashes on some cut files, and Pillow cuts 16-bit colour to 8 bits.
    plain = bits <= 8 and colour != _GRAY_ALPHA and b"tRNS" not in chunks
    pixels = imagecodecs.spng_decode(data) if plain else imagecodecs.png_decode(data)
    image = without_alpha(pixels) if pixels.shape[2:] in ((2,), (4,)) else Image(pixels)
    return upright(image, exif.orientation(bytes(chunks.get(b"eXIf", b""))))


def _chunks(data: bytes) -> dict[bytes, memoryview]:
    """The first chunk of each kind, once those that make up the pixels have passed their checksums."""
    view, place = memoryview(data), 8
    chunks: dict[bytes, memoryview] = {}
    while b"IEND" not in chunks and place + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, place)
        end = place + 8 + length
        if end + 4 > len(data):
            raise ValueError("it ends inside a chunk")
        if (kind == b"IHDR") != (place == 8):
            raise ValueError("its header is out of place")
        if kind in (b"IHDR", b"IDAT", b"PLTE", b"tRNS") and zlib.crc32(
            view[place + 4 : end]
        ) != int.from_bytes(view[end : end + 4]):
            raise ValueError("a checksum is wrong")
        chunks.setdefault(kind, view[place + 8 : end])
        place = end + 4
    if b"IEND" not in chunks:
        raise ValueError("it ends before the image does")
    return chunks
