"""A small picture of an image's layout, by which other shots of the same thing are found."""

from typing import ClassVar, Literal

import cv2
import numpy as np

from texcost.arrays import Floats
from texcost.descriptors.base import Descriptor
from texcost.descriptors.planes import GRAY, Planes

SIDE = 24

_COARSE = 8 * SIDE
_FAINTEST = 0.01
"""In gray levels. Anything less is rounding."""


class Thumbnail(Descriptor):
    """The gray plane shrunk to a small square, less its own blur, and scaled to length 1.

    The product of two thumbnails is their correlation, whatever the exposure. A flat image gives zeros.
    The mask is ignored: two regions of one picture come from the same source.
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
        if min(gray.shape) > _COARSE:
            # Averaging in floats is finer, but would hold a large image four times over.
            gray = np.asarray(cv2.resize(gray, (_COARSE, _COARSE), interpolation=cv2.INTER_AREA), np.uint8)
        small = cv2.resize(gray.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        detail = np.asarray(small - cv2.GaussianBlur(small, (0, 0), 1.0), np.float64)
        # Borders and stripes that run the whole way across are shared by different parts in one fixture.
        detail -= detail.mean(axis=0)
        detail -= detail.mean(axis=1, keepdims=True)
        if np.abs(detail).max() < _FAINTEST:
            return np.zeros(SIDE * SIDE)
        # Even contrast, so that one strong edge cannot outweigh the grain that tells parts apart.
        detail /= np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 1.5) + _FAINTEST**2)
        values: Floats = (detail - detail.mean()).ravel()
        return values / np.linalg.norm(values)
