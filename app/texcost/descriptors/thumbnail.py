"""A small picture of an image's layout, by which other shots of the same thing are found."""

from typing import ClassVar, Literal

import cv2
import numpy as np

from texcost.arrays import Floats
from texcost.descriptors.base import Descriptor
from texcost.descriptors.planes import GRAY, Planes

SIDE = 24


class Thumbnail(Descriptor):
    """The gray plane shrunk to a small square, less its own blur, and scaled to length 1.

    The product of two thumbnails is their correlation, whatever the exposure. A flat image gives zeros.
    """

    version: ClassVar[int] = 1
    citation: ClassVar[str] = "Lewis (1995). Fast normalized cross-correlation. Vision Interface, 120-123."
    blind_to_gain: ClassVar[bool] = True

    name: Literal["thumbnail"] = "thumbnail"

    def names(self, bands: int) -> list[str]:
        return [f"thumbnail.{row}_{column}" for row in range(SIDE) for column in range(SIDE)]

    def least_size(self) -> int:
        return 1

    def _compute(self, planes: Planes) -> Floats:
        gray = planes[GRAY].reshape(planes.rows, planes.columns)
        small = cv2.resize(gray, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float64)
        detail = (small - cv2.GaussianBlur(small, (0, 0), 1.5)).ravel()
        length = np.linalg.norm(detail)
        return detail / length if length > 1e-6 else np.zeros_like(detail)
