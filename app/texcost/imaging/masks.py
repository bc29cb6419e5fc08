"""Which pixels a mask keeps. Files, arrays and the pieces of a large TIFF all go by the one rule here."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools
from texcost.errors import InvalidInput
from texcost.imaging.conversions import native
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image

MaskRule = Callable[[Image], Bools]
"""From any part of a mask to the pixels that count in it."""

_RIPPLE = 1 / 16
"""Lossy compression leaves levels this close to a mask's two, as a share of the higher."""
_MOST_LABELS = 32


def mask_rule(parts: Iterable[Image], request: Decoding) -> MaskRule:
    """`parts` are the mask, or a sample of a huge one. They are read until the rest cannot matter."""
    found = request.found
    if found.frames not in (1, request.image.frames):
        raise InvalidInput(
            f"It holds {found.frames} frames and the image {request.image.frames}, so nothing says which "
            "belongs to the image. Give a mask of one frame, or one with a frame for each of the image's."
        )
    levels: set[float] = set()
    colours: list[NDArray[Any]] = []
    varies = transparent = False
    for part in parts:
        values = _values(part)
        levels |= (
            _levels(values) if found.palette is not None or found.lossy else {values.min(), values.max()}
        )
        transparent |= part.mask is not None and not part.mask.all()
        if 0 not in levels:
            colours = colours or [part.pixels[0, 0]]
            varies |= bool((part.pixels != colours[0]).any())
        if found.palette is not None:
            settled = 0 in levels and not found.palette[0].any()
        elif found.lossy:
            settled = 0 in levels and values.dtype == np.uint8 and 255 in levels and _rippled(levels)
        else:
            settled = 0 in levels and (len(levels) > 1 or part.mask is None)
        if settled:
            break

    if found.palette is not None:
        outside = _background(found.palette, [int(index) for index in levels])
        request.corrects()
        if not outside and varies:
            raise _no_zero(levels)
        return lambda part: np.isin(_values(part), outside, invert=True)
    if transparent and levels == {0}:
        # A region painted in black on a transparent layer.
        return lambda part: np.ones(part.pixels.shape[:2], bool) if part.mask is None else part.mask
    if found.lossy:
        request.corrects()
    cut = max(levels) / 2 if found.lossy and _rippled(levels) else 0
    if cut and found.often_lossless and _may_be_labels(levels):
        raise InvalidInput(
            f"Its value {min(levels - {0}):g} may be a label, or a trace of lossy compression beside "
            f"{max(levels):g}. Save it as PNG."
        )
    if found.lossy and levels == {0} and request.piecewise:
        # The sample has missed the region, whose level is taken to be white.
        cut = 255 / 2
    if varies and min(levels) > cut:
        raise _no_zero(levels)
    return lambda part: np.asarray(_values(part) > cut)


def first_reading(mask: Image, is_jpeg: bool) -> Bools:
    """As 0.1.0 read a mask, for the images that it stored and the models that it trained."""
    values = _values(mask)
    if mask.mask is not None and not values.any():
        return mask.mask
    return np.asarray(values > (values.max() / 2 if is_jpeg else 0))


def _values(part: Image) -> NDArray[Any]:
    """(rows, columns), the greatest magnitude in any band, and 0 where a pixel is transparent or NaN."""
    pixels = np.atleast_3d(native(part.pixels))
    if pixels.dtype.kind != "u":
        # The least integer has no magnitude in its own type.
        pixels = np.abs(pixels) if pixels.dtype.kind == "f" else np.abs(pixels).view(f"u{pixels.itemsize}")
    values = reduce(np.maximum, np.moveaxis(pixels, 2, 0))
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0)
    return np.asarray(values if part.mask is None else values * part.mask)


def _levels(values: NDArray[Any]) -> set[float]:
    """Neighbours mostly agree, and sorting only those that do not is many times quicker."""
    flat = values.ravel()
    return {*np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()}


def _rippled(levels: set[float]) -> bool:
    """Codecs that can lose detail need not, and then a mask's lower labels are as good as its highest."""
    top = max(levels)
    return any(0 < min(level, top - level) <= _RIPPLE * top for level in levels)


def _may_be_labels(levels: set[float]) -> bool:
    """Few levels, with no ripple under the highest."""
    top = max(levels)
    return len(levels) <= _MOST_LABELS and not any(0 < top - level <= _RIPPLE * top for level in levels)


def _background(palette: NDArray[Any], used: list[int]) -> list[int]:
    """The indices that lie outside: 0, or else those that are black."""
    black = [index for index in used if index < len(palette) and not palette[index].any()]
    if 0 in used and black and 0 not in black:
        raise InvalidInput(
            f"Index 0 of its palette is not black, and index {black[0]} is, so either may be the outside. "
            "Save it in gray, with 0 outside."
        )
    return [0] if 0 in used else black


def _no_zero(levels: set[float]) -> InvalidInput:
    return InvalidInput(
        f"It varies, but its least value is {min(levels):g}, so nothing says which pixels lie outside. "
        "Save it with 0 there."
    )
