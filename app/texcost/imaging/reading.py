"""From a file or an array to an image."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools
from texcost.errors import InvalidInput
from texcost.imaging.conversions import checked_mask, from_bands, normalised
from texcost.imaging.formats.catalogue import JPEG, decode, format_of
from texcost.imaging.formats.request import Request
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
    """Decode a file, given by its path or as bytes. The content decides the format.

    `mask` has the upright image's size, and is non-zero where a pixel counts.
    `frame` counts from 0, and is needed where the file holds several frames or pages.
    """
    request = Request(limits, frame)
    image = decode(_content(source, request), request)
    if mask is None:
        return image
    with about_the_mask():
        mask = mask if isinstance(mask, np.ndarray) else _content(mask, request)
        inside = read_mask(mask, Request(limits, frame, is_mask=True))
    hashed = mask if isinstance(mask, bytes) else inside.tobytes()
    check_mask_size(inside.shape, image.pixels.shape[:2])
    return replace(masked(image, inside), mask_sha256=hashlib.sha256(hashed).hexdigest())


@contextmanager
def about_the_mask() -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise type(error)(f"The mask cannot be used. {error}") from error


def check_mask_size(mask: tuple[int, ...], image: tuple[int, ...]) -> None:
    if mask != image:
        raise InvalidInput(
            f"The mask is {mask[1]} x {mask[0]} pixels, but the image is "
            f"{image[1]} x {image[0]}. Give a mask of the image's size."
        )


def masked(image: Image, inside: Bools) -> Image:
    inside = inside if image.mask is None else inside & image.mask
    return Image(image.pixels, checked_mask(inside, "The mask is zero wherever the image has data"))


def as_image(source: Image | NDArray[Any] | Source) -> Image:
    """An image from any form that a caller has. Arrays are (rows, columns[, bands]), in R, G, B order."""
    if isinstance(source, Image):
        return source
    if not isinstance(source, np.ndarray):
        return read_image(source)
    return normalised(_from_array(source))


def _from_array(array: NDArray[Any]) -> Image:
    if array.ndim not in (2, 3) or not array.size or array.shape[2:] > (_DEFAULT_LIMITS.max_bands,):
        raise InvalidInput(
            f"The array has shape {array.shape}. Give one image as (rows, columns), or as "
            f"(rows, columns, bands) with up to {_DEFAULT_LIMITS.max_bands} bands."
        )
    image = from_bands(np.asarray(array))
    if type(array) is np.ndarray or not np.ma.is_masked(array):
        return image
    inside = np.asarray(~np.atleast_3d(np.ma.getmaskarray(array)).any(axis=2))
    return Image(image.pixels, inside if image.mask is None else inside & image.mask)


def _content(source: Source, request: Request) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        request.check_bytes(len(source))
        return bytes(source)
    if not isinstance(source, str | PathLike):
        raise InvalidInput(f"An image is a path, bytes or a NumPy array, not {type(source).__name__}.")
    path = Path(source)
    with opening():
        request.check_bytes(path.stat().st_size)
        return path.read_bytes()


@contextmanager
def opening() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInput(f"The file cannot be opened: {error.strerror}.") from error


def mask_values(mask: Image) -> NDArray[Any]:
    """(rows, columns), non-zero wherever any band is."""
    return mask.pixels if mask.pixels.ndim == 2 else np.asarray(np.abs(mask.pixels).max(axis=2))


def read_mask(source: Source | NDArray[Any], request: Request) -> Bools:
    if isinstance(source, np.ndarray):
        mask, lossy = as_image(source), False
    else:
        data = _content(source, request)
        mask, lossy = decode(data, request), format_of(data) is JPEG
    values = mask_values(mask)
    if mask.mask is not None and not values.any():
        # A region painted in black on a transparent layer.
        return mask.mask
    # JPEG leaves faint ripples around every edge.
    return np.asarray(values > values.max() / 2 if lossy else values != 0)
