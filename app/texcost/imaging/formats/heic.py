"""HEIC, as phones save photos."""

import numpy as np
import pi_heif

from texcost.imaging.conversions import without_alpha
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image


def decode(data: bytes, request: Decoding) -> Image:
    """The primary image. libheif turns it as the container says, which its EXIF block only repeats."""
    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    columns, rows = file.size
    request.check_size(rows, columns, 3 + file.has_alpha, 1 + (file.info["bit_depth"] > 8))
    request.choose_frame(1)
    request.found.lossy = True
    # A view would outlive the memory, which is freed with the file.
    pixels = np.array(file)
    return without_alpha(pixels) if pixels.shape[2:] in ((2,), (4,)) else Image(pixels)
