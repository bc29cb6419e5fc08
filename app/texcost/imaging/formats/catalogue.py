"""The formats that are read and those refused by name, each known by its first bytes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from texcost.errors import InvalidInput
from texcost.imaging.conversions import normalised
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image


@dataclass(frozen=True)
class Format:
    name: str
    signature: bytes
    """A regular expression for the start of the file."""
    decoder: str
    """`module.function`, imported on first use: some decoders take a third of a second to load."""


JPEG = Format("JPEG", rb"\xff\xd8\xff", "jpeg.decode")
TIFF = Format("TIFF", rb"II[*+]\0|MM\0[*+]", "plain_tiff.decode")
FORMATS = (
    # A DICOM preamble may hold anything, a TIFF header included, so DICOM is tried first.
    Format("DICOM", rb".{128}DICM|DICM\x02\0", "dicom.decode"),
    Format("PNG", rb"\x89PNG\r\n\x1a\n", "png.decode"),
    JPEG,
    TIFF,
    Format("BMP", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bitmaps.decode_bmp"),
    Format("GIF", rb"GIF8[79]a", "bitmaps.decode_gif"),
    Format("WebP", rb"RIFF....WEBP", "bitmaps.decode_webp"),
    Format("AVIF", rb"....ftyp(?:....){0,8}avi[fs]", "bitmaps.decode_avif"),
    Format("HEIC", rb"....ftyp(?:hei|hev|mif1|msf1)", "heic.decode"),
    Format("Sun raster", rb"\x59\xa6\x6a\x95", "bitmaps.decode_sun"),
    Format("Netpbm", rb"P[1-6][\s#]", "netpbm.decode"),
    Format("JPEG 2000", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", "jpeg2000.decode"),
    Format("JPEG XL", rb"\0\0\0\x0cJXL |\xff\x0a", "jpegxl.decode"),
    Format("NumPy", rb"\x93NUMPY", "npy.decode"),
    Format("DICOM", rb"[\x02\x08]\0.[\0\x01](?:[A-Z]{2}|.\0\0\0)|\0\x08\0.[A-Z]{2}", "dicom.decode"),
)
SIGNATURE_BYTES = 512
"""No signature lies further into a file."""
_SIGNATURES = re.compile(b"|".join(b"(%b)" % each.signature for each in FORMATS), re.DOTALL)

_EXPORT = "Export the image as PNG or TIFF."
_REFUSED = (
    (rb"\Z", "empty", "Send it again."),
    (rb"%PDF", "a PDF document", _EXPORT),
    (rb"....ftyp|RIFF....AVI |\x1a\x45\xdf\xa3", "a video", "Export its frames as PNG."),
    (rb"8BPS", "a Photoshop document", _EXPORT),
    (rb"\x89HDF|MATLAB|CDF[\x01\x02]", "an HDF5, MATLAB or NetCDF data set", _EXPORT),
    (rb"SIMPLE  =", "a FITS image", _EXPORT),
    (rb"NITF|NSIF", "a NITF image", _EXPORT),
    (rb"\x76\x2f\x31\x01", "an OpenEXR image", _EXPORT),
    (rb"ZISRAWFILE", "a Zeiss CZI image", "Export it as OME-TIFF."),
    (rb"NRRD|.{344}n[+i]1\0", "a NIfTI or NRRD volume", "Export its slices as TIFF or DICOM."),
    (rb"PK\x03\x04|\x1f\x8b|7z\xbc\xaf|Rar!|.{257}ustar", "an archive", "Send the images that it holds."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the image with git lfs pull."),
    (rb"data:image/|iVBORw0KGgo|/9j/", "base64 text", "Send the decoded bytes."),
    (rb"\s{0,99}<", "SVG, HTML or XML text", _EXPORT),
)


def format_of(data: bytes) -> Format:
    if (match := _SIGNATURES.match(data)) and match.lastindex:
        return FORMATS[match.lastindex - 1]
    for signature, what, remedy in _REFUSED:
        if re.match(signature, data, re.DOTALL):
            raise InvalidInput(f"The file is {what}, so it cannot be read as an image. {remedy}")
    names = ", ".join(dict.fromkeys(each.name for each in FORMATS))
    raise InvalidInput(f"The file is not an image in a known format. Send one of: {names}.")


@cache
def _decoder(name: str) -> Any:
    module, function = name.split(".")
    return getattr(import_module(f"{__package__}.{module}"), function)


def decode(data: bytes, request: Decoding) -> Image:
    format = format_of(data)
    decoder = _decoder(format.decoder)
    with naming_damage(format):
        image = decoder(data, request)
        if image.pixels.ndim not in (2, 3) or not image.pixels.size:
            raise ValueError(f"it decodes to an array of shape {image.pixels.shape}")
        return image if request.as_mask else normalised(image)


@contextmanager
def naming_damage(format: Format) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, MemoryError):
        raise
    except Exception as error:
        # Decoders meet damage with every kind of exception. Those of pydicom may quote a patient's details.
        cause = "" if format.name == "DICOM" else f" ({str(error)[:200].strip() or type(error).__name__})"
        raise InvalidInput(
            f"The {format.name} file is cut off or damaged{cause}. Copy or export it again."
        ) from (error if cause else None)
