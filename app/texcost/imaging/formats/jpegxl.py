"""JPEG XL. The decoder offers no look at the header, so the size is read here, to check it first."""

import struct

import imagecodecs

from texcost.errors import InvalidInput
from texcost.imaging.conversions import from_bands
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image

_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def number(self, *choices: tuple[int, int]) -> int:
        """Two bits choose among four (offset, bit count) codings."""
        offset, count = choices[self.take(2)]
        return offset + self.take(count)

    def size(self) -> tuple[int, int]:
        small = self.take(1)

        def side() -> int:
            return 8 * (self.take(5) + 1) if small else self.number((1, 9), (1, 13), (1, 18), (1, 30))

        rows, ratio = side(), self.take(3)
        return rows, rows * _RATIOS[ratio - 1][0] // _RATIOS[ratio - 1][1] if ratio else side()


def decode(data: bytes, request: Decoding) -> Image:
    bits = _Bits(_codestream_start(data)[2:])
    rows, columns = bits.size()
    request.check_size(rows, columns, *_form(bits))
    request.choose_frame(1)
    request.found.lossy = request.found.often_lossless = True
    pixels = imagecodecs.jpegxl_decode(data, numthreads=1)
    if pixels.ndim == 3 and sorted(pixels.shape[:2]) != sorted((rows, columns)):
        return Image(pixels.transpose(1, 2, 0))
    return from_bands(pixels, request)


def _codestream_start(data: bytes) -> bytes:
    if data.startswith(b"\xff\x0a"):
        return data[:64]
    place, start = 0, b""
    while len(start) < 64 and place < len(data):
        length, kind = struct.unpack_from(">I4s", data, place)
        body = place + (16 if length == 1 else 8)
        length = int.from_bytes(data[place + 8 : body]) if length == 1 else length
        place = place + length if length >= 8 else len(data)
        if kind in (b"jxlc", b"jxlp"):
            body += 4 * (kind == b"jxlp")
            start += data[body : min(body + 64, place)]
    return start


def _form(bits: _Bits) -> tuple[int, int]:
    """The bands, and the bytes of a sample. Whether the first three are one gray is told much later."""
    all_default = bits.take(1)
    if all_default:
        return 3, 1
    if bits.take(1):
        bits.take(3)  # The orientation, which the decoder applies.
        if bits.take(1):
            bits.size()
        if bits.take(2):
            raise InvalidInput("The JPEG XL file holds an animation or a preview. Export one frame as PNG.")
    if bits.take(1):
        depth = bits.number((32, 0), (16, 0), (24, 0), (1, 6))
        bits.take(4)
    else:
        depth = bits.number((8, 0), (10, 0), (12, 0), (1, 6))
    bits.take(1)
    extra = bits.number((0, 0), (1, 0), (2, 4), (1, 12))
    return (3 + extra if extra <= 1 else 1 + extra), 1 if depth <= 8 else 2 if depth <= 16 else 4
