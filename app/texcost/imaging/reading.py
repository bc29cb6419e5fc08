"""From a file or an array to an image."""

import io
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from texcost.imaging.image import Image
from texcost.imaging.limits import ImagingLimits

Source = str | PathLike[str] | bytes
_DEFAULT_LIMITS = ImagingLimits()


def read_image(
    source: Source,
    *,
    mask: Source | NDArray[Any] | None = None,
    frame: int | None = None,
    limits: ImagingLimits = _DEFAULT_LIMITS,
) -> Image:
    file = PIL.Image.open(io.BytesIO(source if isinstance(source, bytes) else Path(source).read_bytes()))
    file.seek(frame or 0)
    image = as_image(np.asarray(file if file.mode in ("L", "I;16", "F") else file.convert("RGB")))
    return image if mask is None else Image(image.pixels, as_image(mask).pixels != 0)


def as_image(source: Image | NDArray[Any] | Source) -> Image:
    if isinstance(source, Image):
        return source
    if not isinstance(source, np.ndarray):
        return read_image(source)
    return Image(source[:, :, 0].copy() if source.ndim == 3 and (source == source[:, :, :1]).all() else source)
