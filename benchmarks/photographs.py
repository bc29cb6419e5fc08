"""Photographs of any size, for timing."""

from pathlib import Path

import cv2
import numpy as np
from skimage import data

import texcost
from texcost.arrays import Bytes


def photograph(source: str | Path, size: int, *, colour: bool) -> Bytes:
    """A square from the middle of an 8-bit file, or of the scikit-image photograph of that name.

    A photograph that is too small is mirrored outwards. Enlarging it would smooth its texture away.
    """
    pixels = texcost.read_image(source).pixels if isinstance(source, Path) else getattr(data, source)()
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,)):
        raise SystemExit(f"{source} is not an 8-bit gray or RGB image.")
    if colour != (pixels.ndim == 3):
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if colour else cv2.COLOR_RGB2GRAY)
    top, left = (max(side - size, 0) // 2 for side in pixels.shape[:2])
    middle = pixels[top : top + size, left : left + size]
    rows, columns = middle.shape[:2]
    return cv2.copyMakeBorder(middle, 0, size - rows, 0, size - columns, cv2.BORDER_REFLECT)
