"""BMP, GIF, WebP, AVIF, Sun raster and animated PNG: the formats whose headers Pillow reads.

Each is opened through its own class. `PIL.Image.open` would apply Pillow's process-wide pixel limit.
"""

import io
import struct

import cv2
import imagecodecs
import numpy as np
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    PngImagePlugin,
    SunImagePlugin,
    WebPImagePlugin,
)
from PIL.ImageFile import ImageFile

from texcost.arrays import Bytes
from texcost.errors import InvalidInput
from texcost.imaging.conversions import upright, without_alpha
from texcost.imaging.formats import exif
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image

_RGBA = 4
"""Pillow holds colour in four bytes a pixel, with or without opacity."""
_GRAY_PALETTE = b"".join(bytes((level, level, level, 0)) for level in range(256))


def decode_bmp(data: bytes, request: Decoding) -> Image:
    """Uncompressed gray and colour are only a view of the bytes, many times faster than through Pillow."""
    start, header, columns, rows, _, bits, compression = struct.unpack_from("<IIiiHHI", data, 10)
    gray = bits == 8 and data[14 + header : start] == _GRAY_PALETTE
    if header < 40 or compression or start < 14 + header or not (gray or bits == 24):
        return _read(BmpImagePlugin.BmpImageFile(io.BytesIO(data)), request)
    request.check_size(abs(rows), columns, bits // 8)
    request.choose_frame(1)
    strides = ((columns * bits + 31) // 32 * 4, bits // 8, 1)
    stored: Bytes = np.ndarray((abs(rows), columns, bits // 8), np.uint8, data, start, strides)
    stored = stored[::-1] if rows > 0 else stored
    return Image(stored if gray else cv2.cvtColor(np.ascontiguousarray(stored), cv2.COLOR_BGR2RGB))


def decode_gif(data: bytes, request: Decoding) -> Image:
    columns, rows = struct.unpack_from("<HH", data, 6)
    request.check_size(rows, columns, _RGBA)
    return _read(GifImagePlugin.GifImageFile(io.BytesIO(data)), request)


def decode_webp(data: bytes, request: Decoding) -> Image:
    # Pillow allocates the canvas as it opens the file.
    if data[12:16] == b"VP8X":
        rows, columns = (int.from_bytes(data[at : at + 3], "little") + 1 for at in (27, 24))
    elif data[12:16] == b"VP8L":
        (size,) = struct.unpack_from("<I", data, 21)
        rows, columns = (size >> 14 & 0x3FFF) + 1, (size & 0x3FFF) + 1
    else:
        columns, rows = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    request.check_size(rows, columns, _RGBA)
    request.found.lossy = b"VP8 " in data
    return _read(WebPImagePlugin.WebPImageFile(io.BytesIO(data)), request)


def decode_sun(data: bytes, request: Decoding) -> Image:
    return _read(SunImagePlugin.SunImageFile(io.BytesIO(data)), request)


def decode_png(data: bytes, request: Decoding) -> Image:
    """For an animation, or the indices of a palette."""
    return _read(PngImagePlugin.PngImageFile(io.BytesIO(data)), request)


def decode_avif(data: bytes, request: Decoding) -> Image:
    file = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    request.found.lossy = True
    high_bit_depth = data[data.index(b"av1C") + 6] & 0x40
    if not high_bit_depth:
        return _read(file, request)
    # Pillow would cut 10 and 12 bits to 8, and imagecodecs corrupts memory when it picks one frame.
    if file.n_frames > 1:
        raise InvalidInput("The file is an AVIF animation of over 8 bits. Export one frame as PNG.")
    request.check_size(file.height, file.width, len(file.getbands()), 2)
    request.choose_frame(1)
    pixels = imagecodecs.avif_decode(data, numthreads=1)
    image = without_alpha(pixels) if pixels.shape[2:] in ((2,), (4,)) else Image(pixels)
    return upright(image, exif.orientation(file.info.get("exif", b"")))


def _read(file: ImageFile, request: Decoding) -> Image:
    request.check_size(file.height, file.width, _RGBA)
    for frame in range(1, request.choose_frame(getattr(file, "n_frames", 1)) + 1):
        file.seek(frame)
        # A frame of a GIF may enlarge the canvas.
        request.check_size(file.height, file.width, _RGBA)
    if request.as_mask and file.mode == "P" and not _has_transparent_pixels(file):
        image = Image(np.asarray(file))
        request.found.palette = np.reshape(file.getpalette() or (0, 0, 0), (-1, 3))
    elif file.has_transparency_data:
        image = without_alpha(np.asarray(file.convert("RGBA")))
    else:
        image = Image(np.asarray(file if file.mode in ("L", "RGB") else file.convert("RGB")))
    return upright(image, exif.orientation(file.info.get("exif", b"")))


def _has_transparent_pixels(file: ImageFile) -> bool:
    return file.has_transparency_data and not np.asarray(file.convert("RGBA"))[:, :, 3].all()
