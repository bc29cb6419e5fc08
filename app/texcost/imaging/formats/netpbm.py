"""PBM, PGM and PPM, binary or in text. Pillow and OpenCV both stretch a 12-bit file to its container."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.imaging.conversions import widened
from texcost.imaging.formats.decoding import listed_pages
from texcost.imaging.formats.request import Request
from texcost.imaging.image import Image

_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d{1,10}+)"
_HEADER = re.compile(rb"\s*+P(?:([14])%b|([2356])%b)\s" % (_NUMBER * 2, _NUMBER * 3))


@dataclass(frozen=True)
class _Header:
    kind: int
    columns: int
    rows: int
    white: int
    start: int

    @property
    def bands(self) -> int:
        return 3 if self.kind in (3, 6) else 1

    @property
    def end(self) -> int:
        """Of a binary image."""
        row = (
            (self.columns + 7) // 8
            if self.kind == 4
            else self.columns * self.bands * (1 + (self.white > 255))
        )
        return self.start + self.rows * row


def decode(data: bytes, request: Request) -> Image:
    headers = listed_pages(_headers(data))
    header = headers[request.choose_frame(len(headers))]
    # Text is parsed into 64-bit integers.
    sample_bytes = 8 if header.kind in (2, 3) else 1 + (header.white > 255)
    request.check_size(header.rows, header.columns, header.bands, sample_bytes)
    samples = _samples(data, header)
    if samples.size != header.rows * header.columns * header.bands:
        raise ValueError("its pixels do not fill the size in its header")
    if not 0 <= samples.min() <= samples.max() <= header.white <= 65535:
        raise ValueError(f"its values do not lie within 0 to {header.white}")
    pixels = samples.astype(np.uint8 if header.white < 256 else np.uint16, copy=False)
    pixels = pixels.reshape(header.rows, header.columns, header.bands)
    if header.kind in (1, 4):
        return Image(pixels == 0)
    # Some programs write the image's own maximum as white, so only a whole number of bits is believed.
    return Image(pixels if header.white & (header.white + 1) else widened(pixels, header.white.bit_length()))


def _headers(data: bytes) -> Iterator[_Header]:
    place = 0
    while place < len(data) and (match := _HEADER.match(data, place)):
        kind, columns, rows, white = [*map(int, filter(None, match.groups())), 1][:4]
        header = _Header(kind, columns, rows, white, match.end())
        if data[match.end() - 1 : match.end() + 1] == b"\r\n" and header.end + 1 == len(data):
            # The header was written with Windows line ends.
            header = _Header(kind, columns, rows, white, match.end() + 1)
        yield header
        place = header.end if kind > 3 else len(data)


def _samples(data: bytes, header: _Header) -> NDArray[Any]:
    if header.kind <= 3:
        text = re.sub(rb"#[^\r\n]*", b"", data[header.start :])
        if header.kind == 1:
            return np.frombuffer(text.translate(None, b" \t\r\n"), np.uint8) - np.uint8(ord("0"))
        return np.fromstring(text.strip(), np.int64, sep=" ")
    if header.end > len(data):
        raise ValueError("it ends before the image does")
    samples = np.frombuffer(
        memoryview(data)[header.start : header.end], ">u2" if header.white > 255 else "u1"
    )
    if header.kind == 4:
        return np.unpackbits(samples.reshape(header.rows, -1), axis=1, count=header.columns)
    return samples
