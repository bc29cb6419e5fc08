"""A synthetic image whose stored results show that a model means the same here as where it was trained."""

import numpy as np

from texcost.arrays import Features, Floats
from texcost.descriptors.extraction import extract
from texcost.errors import InvalidInput
from texcost.imaging.image import Image
from texcost.model.recipe import Recipe

_LARGEST_SIDE = 4096


def probe_features(recipe: Recipe) -> Features:
    """(1, features). The image comes from integer arithmetic alone, so it is the same everywhere."""
    side = max(48, recipe.least_size())
    if side > _LARGEST_SIDE:
        raise InvalidInput(
            f"These descriptors need images of {side} pixels a side, and the most is {_LARGEST_SIDE}."
        )
    row, column = np.ogrid[:side, :side]
    bands = [
        (
            (row * row + 3 * column * column + row * column * (band + 5)) // 7 % 211 + (row ^ column) % 43
        ).astype(np.uint8)
        for band in range(recipe.intake.bands)
    ]
    image = Image(np.dstack(bands) if len(bands) > 1 else bands[0])
    return np.concatenate(extract(image, recipe.descriptors), dtype=np.float32)[None]


def check_features(recipe: Recipe, stored: Features) -> None:
    """Each descriptor by itself, so that a short vector cannot hide among long ones."""
    found, start = probe_features(recipe), 0
    for descriptor in recipe.descriptors:
        columns = slice(start, start := start + len(descriptor.names(recipe.intake.bands)))
        require_same(f"{descriptor.name} features", found[:, columns], stored[:, columns])


def require_same(what: str, found: Features | Floats, stored: Features | Floats) -> None:
    """Processors round differently, which may move a few pixels into a neighbouring bin, but no more."""
    gaps = np.abs(found - stored, dtype=np.float64)
    scale = np.abs(found, dtype=np.float64) + np.abs(stored)
    if not np.mean(gaps <= 1e-4 + 0.01 * scale) >= 0.99:
        raise InvalidInput(
            f"The model gives other {what} for its probe image than it gave when trained, so its decisions "
            "cannot be trusted. Export it again, or install the libraries and weights it was trained with."
        )
