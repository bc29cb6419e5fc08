"""From any depth to 256 levels, and from colour to gray."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bytes
from texcost.errors import InvalidInput
from texcost.imaging.image import Image, strips


@dataclass(frozen=True)
class IntensityRange:
    """The values that become levels 0 and 255."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not (self.low < self.high and math.isfinite(self.span) and math.isfinite(255 / self.span)):
            raise InvalidInput(f"The intensity range is {self}. Give two finite values, the lower first.")

    @property
    def span(self) -> float:
        return float(self.high) - float(self.low)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


def quantise(image: Image, range: IntensityRange) -> Image:
    """Map `range` linearly onto 0..255, to the nearest level. Values beyond it become 0 or 255."""
    pixels = image.pixels
    if pixels.dtype == np.uint8 and (range.low, range.high) == (0, 255):
        return image
    levels = np.empty(pixels.shape, np.uint8)
    for rows in strips(pixels):
        scaled = pixels[rows].astype(np.float64)
        np.clip(scaled, range.low, range.high, out=scaled)
        scaled -= range.low
        scaled *= 255 / range.span
        scaled += 0.5
        levels[rows] = scaled
    return Image(levels, image.mask)


def gray_plane(pixels: NDArray[Any]) -> Bytes:
    """(rows, columns) from 8-bit (rows, columns, bands): BT.601 luma for R, G, B, and otherwise the mean."""
    bands = pixels.shape[2]
    if bands == 3:
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    gray = np.empty(pixels.shape[:2], np.uint8)
    for rows in strips(pixels):
        gray[rows] = (np.einsum("rcb->rc", pixels[rows], dtype=np.uint32) + bands // 2) // bands
    return gray
