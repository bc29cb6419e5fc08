"""From a file or an array to an image."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools
from texcost.errors import InvalidInput
from texcost.imaging.conversions import checked_mask, from_bands, normalised
from texcost.imaging.formats.catalogue import JPEG, decode, format_of
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.masks import first_reading, mask_rule
from texcost.imaging.readings import Readings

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
    request = Decoding(limits, frame)
    return read_whole(_content(source, request), mask, request)


def read_stored(
    data: bytes, mask: bytes | None, frame: int | None, readings: Readings, limits: ImagingLimits
) -> Image:
    """With the pixels that it had when it was stored. `readings` is from its profile."""
    request = Decoding(limits, frame, first_reading=2 not in (readings or ()))
    return read_whole(_content(data, request), mask, request)


def read_whole(source: bytes | NDArray[Any], mask: Source | NDArray[Any] | None, request: Decoding) -> Image:
    image = decode(source, request) if isinstance(source, bytes) else normalised(_from_array(source, request))
    differs = request.found.corrected
    if mask is not None:
        for_mask = replace(request, is_mask=True, image=request.found)
        with about_the_mask():
            mask = mask if isinstance(mask, np.ndarray) else _content(mask, for_mask)
        inside = read_mask(mask, image.pixels.shape[:2], for_mask)
        hashed = mask if isinstance(mask, bytes) else inside.tobytes()
        image = replace(masked(image, inside), mask_sha256=hashlib.sha256(hashed).hexdigest())
        differs = differs or (for_mask.found.corrected and not _was_read_as(inside, mask, for_mask))
    if not differs or request.first_reading:
        return image
    first = partial(read_whole, source, mask, replace(request, first_reading=True))
    return replace(image, first_reading=cache(first))


def _was_read_as(inside: Bools, mask: bytes | NDArray[Any], request: Decoding) -> bool:
    with suppress(InvalidInput):
        return np.array_equal(inside, read_mask(mask, inside.shape, replace(request, first_reading=True)))
    return False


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
    both = inside if image.mask is None else inside & image.mask
    mask = checked_mask(both, "The mask is zero wherever the image has data")
    return image.changed(image.pixels, mask, lambda first: masked(first, inside))


def as_image(source: Image | NDArray[Any] | Source) -> Image:
    """An image from any form that a caller has. Arrays are (rows, columns[, bands]), in R, G, B order."""
    if isinstance(source, Image):
        return source
    if not isinstance(source, np.ndarray):
        return read_image(source)
    return read_whole(source, None, Decoding(_DEFAULT_LIMITS))


def _from_array(array: NDArray[Any], request: Decoding) -> Image:
    if array.ndim not in (2, 3) or not array.size or array.shape[2:] > (_DEFAULT_LIMITS.max_bands,):
        raise InvalidInput(
            f"The array has shape {array.shape}. Give one image as (rows, columns), or as "
            f"(rows, columns, bands) with up to {_DEFAULT_LIMITS.max_bands} bands."
        )
    image = from_bands(np.asarray(array), request)
    if type(array) is np.ndarray or not np.ma.is_masked(array):
        return image
    inside = np.asarray(~np.atleast_3d(np.ma.getmaskarray(array)).any(axis=2))
    return replace(image, mask=inside if image.mask is None else inside & image.mask)


def _content(source: Source, request: Decoding) -> bytes:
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


def read_mask(source: Source | NDArray[Any], shape: tuple[int, ...], request: Decoding) -> Bools:
    """`shape` is the rows and columns of the image."""
    with about_the_mask():
        if isinstance(source, np.ndarray):
            mask, is_jpeg = _from_array(source, request), False
        else:
            data = _content(source, request)
            mask, is_jpeg = decode(data, request), format_of(data) is JPEG
    check_mask_size(mask.pixels.shape[:2], shape)
    with about_the_mask():
        if request.first_reading:
            return first_reading(normalised(mask), is_jpeg)
        return mask_rule([mask], request)(mask)
