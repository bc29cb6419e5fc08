"""A small picture of any image, for people to look at. Nothing is ever computed from it."""

import cv2
import numpy as np

from texcost.imaging.image import Image
from texcost.imaging.intake import learn_intake, profile


def preview_png(image: Image, size: int) -> bytes:
    """At most `size` pixels a side. Deep data is stretched, and pixels outside the mask are transparent."""
    pixels = learn_intake({"the image": profile(image)}).conform(image).pixels
    shown = (
        cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
        if pixels.ndim == 2
        else pixels[:, :, [2 % image.bands, 1, 0]]
    )
    if image.mask is not None:
        shown = np.dstack([shown, image.mask * np.uint8(255)])
    if (scale := size / max(shown.shape[:2])) < 1:
        rows, columns = (max(1, round(side * scale)) for side in shown.shape[:2])
        shown = cv2.resize(shown, (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".png", shown)[1].tobytes()
