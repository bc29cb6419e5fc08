"""The commonest TIFF, one page of 8-bit gray or RGB, which libtiff reads far faster than tifffile."""

import struct
from contextlib import suppress

import imagecodecs
import numpy as np

from texcost.imaging.conversions import upright
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.formats.exif import ORIENTATION, first_directory
from texcost.imaging.image import Image

_COLUMNS, _ROWS, _BITS, _COMPRESSION, _PHOTOMETRIC, _DESCRIPTION, _BANDS = 256, 257, 258, 259, 262, 270, 277
_PLANAR, _SAMPLE_FORMAT = 284, 339
_LOSSLESS = ((1,), (5,), (8,), (32773,), (32946,))
_PLAIN_TAGS = {
    *(_COLUMNS, _ROWS, _BITS, _COMPRESSION, _PHOTOMETRIC, _BANDS, _PLANAR, _SAMPLE_FORMAT, ORIENTATION),
    *(273, 278, 279, 317),  # Strips and their predictor.
    *(282, 283, 296),  # Resolution.
    *(
        254,
        269,
        _DESCRIPTION,
        271,
        272,
        297,
        305,
        306,
        315,
        700,
        33432,
        34675,
    ),  # Notes, and a colour profile.
}


def decode(data: bytes, request: Decoding) -> Image:
    # Whatever goes wrong here, the general reader meets it again and names the cause.
    with suppress(LookupError, ValueError, struct.error, imagecodecs.TiffError):
        if (image := _decode_if_plain(data, request)) is not None:
            return image
    from texcost.imaging.formats import tiff

    return tiff.decode(data, request)


def _decode_if_plain(data: bytes, request: Decoding) -> Image | None:
    tags, next_page = first_directory(data)
    rows, columns, bands = tags[_ROWS][0], tags[_COLUMNS][0], tags.get(_BANDS, (1,))[0]
    plain = (
        next_page == 0
        and tags.keys() <= _PLAIN_TAGS
        and (tags[_PHOTOMETRIC], bands) in (((1,), 1), ((2,), 3))
        and set(tags[_BITS]) == {8}
        and tags.get(_COMPRESSION, (1,)) in _LOSSLESS
        and {*tags.get(_PLANAR, ()), *tags.get(_SAMPLE_FORMAT, ())} <= {1}
    )
    if not plain or (_DESCRIPTION in tags and _may_describe_frames(data, rows * columns * bands)):
        return None
    request.check_size(rows, columns, bands)
    request.choose_frame(1)
    # Given the array, libtiff cannot allocate more by reading a damaged header differently.
    pixels = imagecodecs.tiff_decode(data, out=np.zeros((rows, columns, bands)[: 2 + (bands > 1)], np.uint8))
    return upright(Image(pixels), tags.get(ORIENTATION, (1,))[0])


def _may_describe_frames(data: bytes, page_bytes: int) -> bool:
    """ImageJ and tifffile can store a whole stack, uncompressed, behind a single page."""
    return len(data) >= 2 * page_bytes
