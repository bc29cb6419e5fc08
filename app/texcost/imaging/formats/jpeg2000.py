"""JPEG 2000, in its box format or as a bare codestream."""

import struct
from typing import Any

import imagecodecs
from numpy.typing import NDArray

from texcost.imaging.conversions import from_bands, from_cmyk, widened, without_flat_band
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image

_CODESTREAM = b"\xff\x4f\xff\x51"
_CODING_STYLE = b"\xff\x52"
_CMYK, _SYCC = b"colr\x01\0\0\0\0\0\x0c", b"colr\x01\0\0\0\0\0\x12"


def decode(data: bytes, request: Decoding) -> Image:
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
        return without_flat_band(pixels, float(pixels[0, 0, -1]))
    return from_bands(pixels, request)


def decode_samples(data: bytes, request: Decoding) -> NDArray[Any]:
    # OpenJPEG decodes every depth into 32-bit integers, and keeps a record of each code block.
    request.check_size(*declared_shape(data), 4, copies=1.5 + 256 / _block_area(data))
    request.found.lossy = request.found.often_lossless = True
    return imagecodecs.jpeg2k_decode(data, planar=False, numthreads=1)


def declared_shape(data: bytes) -> tuple[int, int, int]:
    start = _codestream(data)
    right, bottom, left, top, *_, bands = struct.unpack_from(">8IH", data, start + 8)
    if (palette := data.find(b"pclr", 0, start)) >= 0:
        bands = max(bands, data[palette + 6])
    return bottom - top, right - left, bands


def decodes_to_rgb(data: bytes) -> bool:
    """Whether decoding three components undoes a colour transform, whatever the container calls them.

    It does where the boxes say sYCC, where the second is subsampled, and where the codestream has its own.
    """
    start = _codestream(data)
    if _SYCC in data[:start] or data[start + 43 : start + 45] != data[start + 46 : start + 48]:
        return True
    return bool(data[_coding_style(data) + 8])


def _block_area(data: bytes) -> int:
    """Of a code block at the finest resolution, where it is at most half a precinct's side."""
    place = _coding_style(data)
    exponents = [data[place + 10] + 2, data[place + 11] + 2]
    if data[place + 4] & 1:
        precinct = data[place + 14 + data[place + 9]]
        exponents = list(map(min, exponents, ((precinct & 15) - 1, (precinct >> 4) - 1)))
    return 1 << max(0, sum(exponents))


def _coding_style(data: bytes) -> int:
    """Where the COD segment starts."""
    place = _codestream(data) + 2
    while not data.startswith(_CODING_STYLE, place):
        place += 2 + struct.unpack_from(">H", data, place + 2)[0]
    return place


def _codestream(data: bytes) -> int:
    """Where the codestream starts, past any boxes."""
    place = 0
    while not data.startswith(_CODESTREAM, place):
        length, kind = struct.unpack_from(">I4s", data, place)
        header = 16 if length == 1 else 8
        length = int.from_bytes(data[place + 8 : place + 16]) if length == 1 else length
        place += header if kind == b"jp2c" else max(length, header)
    return place
