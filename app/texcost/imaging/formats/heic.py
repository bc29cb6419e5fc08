"""HEIC, as phones save photos."""

import math
import re
import struct
from collections.abc import Iterator

import numpy as np
import pi_heif

from texcost.imaging.conversions import without_alpha
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image

_CODED_SIZE = re.compile(rb"\0\0\0\x14ispe\0\0\0\0(.{8})", re.DOTALL)


def decode(data: bytes, request: Decoding) -> Image:
    """The primary image. libheif turns it as the container says, which its EXIF block only repeats."""
    _check_items(data)
    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    # The file may crop a small image from a huge one, which is decoded whole.
    coded = (struct.unpack(">II", size) for box in _meta_boxes(data) for size in _CODED_SIZE.findall(box))
    columns, rows = max([file.size, *coded], key=math.prod)
    request.check_size(rows, columns, 3 + file.has_alpha, 1 + (file.info["bit_depth"] > 8))
    request.choose_frame(1)
    request.found.lossy = True
    # A view would outlive the memory, which is freed with the file.
    pixels = np.array(file)
    return without_alpha(pixels) if pixels.shape[2:] in ((2,), (4,)) else Image(pixels)


def _meta_boxes(data: bytes) -> Iterator[bytes]:
    place = 0
    while place + 16 <= len(data):
        length, kind, long_length = struct.unpack_from(">I4sQ", data, place)
        length = max(8, {0: len(data), 1: long_length}.get(length, length))
        if kind == b"meta":
            yield data[place : place + length]
        place += length


def _check_items(data: bytes) -> None:
    """pi-heif crashes the process on an item whose type or content type is not UTF-8."""
    for box in _meta_boxes(data):
        for item in re.finditer(rb"(.{4})infe([\0-\3])", box, re.DOTALL):
            start, end = item.start() + 16 + 2 * (item[2] == b"\3"), item.start() + int.from_bytes(item[1])
            if end <= start or not box[start : start + 4].isascii():
                raise ValueError("an item has no type")
            box[start:end].decode()
