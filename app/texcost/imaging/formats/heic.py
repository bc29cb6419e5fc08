"""HEIC, as phones save photos."""

import math
import re
import struct

import numpy as np
import pi_heif

from texcost.imaging.conversions import without_alpha
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image

_CODED_SIZE = re.compile(rb"\0\0\0\x14ispe\0\0\0\0(.{8})", re.DOTALL)


def decode(data: bytes, request: Decoding) -> Image:
    """The primary image. libheif turns it as the container says, which its EXIF block only repeats."""
    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    # The file may crop a small image from a huge one, which is decoded whole.
    coded = (struct.unpack(">II", size) for size in _CODED_SIZE.findall(data))
    columns, rows = max([file.size, *coded], key=math.prod)
    request.check_size(rows, columns, 3 + file.has_alpha, 1 + (file.info["bit_depth"] > 8))
    request.choose_frame(1)
    request.found.lossy = True
    # A view would outlive the memory, which is freed with the file.
    pixels = np.array(file)
    return without_alpha(pixels) if pixels.shape[2:] in ((2,), (4,)) else Image(pixels)
