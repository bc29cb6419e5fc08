"""JPEG 2000, in its box format or as a bare codestream."""

import struct
from typing import Any

import imagecodecs
from numpy.typing import NDArray

from texcost.imaging.conversions import from_bands, from_cmyk, widened, without_alpha
from texcost.imaging.formats.request import Request
from texcost.imaging.image import Image

_CODESTREAM = b"\xff\x4f\xff\x51"
_CMYK = b"colr\x01\0\0\0\0\0\x0c"


def decode(data: bytes, request: Request) -> Image:
    request.choose_frame(1)
    pixels = decode_samples(data, request)
    start = _codestream(data)
    boxes = data[:start]
    if _CMYK in boxes and pixels.shape[2:] == (4,):
        return Image(from_cmyk(pixels))
    if b"pclr" not in boxes:
        pixels = widened(pixels, (data[start + 42] & 0x7F) + 1)
    # Writers label a fourth band as opacity whatever it holds, so the label is believed only of a flat one.
    if b"cdef" in boxes and pixels.shape[2:] in ((2,), (4,)) and (pixels[:, :, -1] == pixels[0, 0, -1]).all():
        return without_alpha(pixels)
    return from_bands(pixels)


def decode_samples(data: bytes, request: Request) -> NDArray[Any]:
    start = _codestream(data)
    right, bottom, left, top, *_, bands = struct.unpack_from(">8IH", data, start + 8)
    if (palette := data.find(b"pclr", 0, start)) >= 0:
        bands = max(bands, data[palette + 6])
    # OpenJPEG decodes every depth into 32-bit integers.
    request.check_size(bottom - top, right - left, bands, 4)
    return imagecodecs.jpeg2k_decode(data, planar=False, numthreads=1)


def _codestream(data: bytes) -> int:
    """Where the codestream starts, past any boxes."""
    place = 0
    while not data.startswith(_CODESTREAM, place):
        length, kind = struct.unpack_from(">I4s", data, place)
        header = 16 if length == 1 else 8
        length = int.from_bytes(data[place + 8 : place + 16]) if length == 1 else length
        place += header if kind == b"jp2c" else max(length, header)
    return place
