"""Images that may not fit in memory. TIFF is read a window at a time, and other formats whole."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools
from texcost.errors import InvalidInput
from texcost.imaging.formats import tiff
from texcost.imaging.formats.catalogue import SIGNATURE_BYTES, TIFF, format_of, naming_damage
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image, Window
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.masks import mask_rule
from texcost.imaging.reading import (
    Source,
    about_the_mask,
    check_mask_size,
    opening,
    read_mask,
    read_whole,
)

LargeSource = Source | IO[bytes] | NDArray[Any] | Image
Crops = Callable[[Window], Image]
"""Gives any part of a window that has been read, as it is before `normalised`."""
_SAMPLED_MASK_PIXELS = 1 << 28
"""More than a mask that is read whole has. Most masks settle their rule in the first block."""


@dataclass(frozen=True)
class LargeImage:
    shape: tuple[int, int]
    """The rows and columns of the upright image."""
    pixel_bytes: int
    read: Callable[[Window], Crops]
    read_mask: Callable[[Window], Bools] | None
    grain: tuple[int, int]
    """The rows and columns that can only be decoded together."""
    in_memory: bool
    """Whether opening it decoded the whole of the image or of its mask."""


@dataclass(frozen=True)
class _Tiff:
    stream: IO[bytes]


@contextmanager
def open_large(
    source: LargeSource, mask: LargeSource | None, frame: int | None, limits: ImagingLimits
) -> Iterator[LargeImage]:
    with ExitStack() as files:
        request = Decoding(limits, frame, piecewise=True)
        opened = _open(source, request, files)
        if isinstance(opened, _Tiff):
            picture = _picture(opened, request, files)
            shape, pixel_bytes, grain = picture.shape, picture.pixel_bytes, picture.grain
            open_first = partial(_picture, opened, replace(request, first_reading=True), files)
            read = _with_first_reading(picture, request, open_first)
        else:
            request = replace(request, piecewise=False)
            whole = opened if isinstance(opened, Image) else read_whole(opened, None, request)
            shape, pixel_bytes, grain = whole.pixels.shape[:2], whole.pixels[0, 0].nbytes, (1, 1)
            read = lambda _: whole.crop  # noqa: E731
        mask_reader, mask_grain = None, None
        if mask is not None:
            for_mask = replace(request, is_mask=True, piecewise=True, image=request.found)
            mask_reader, mask_grain = _open_mask(mask, shape, for_mask, files)
        in_memory = not isinstance(opened, _Tiff) or (mask is not None and mask_grain is None)
        rows, columns = map(max, grain, mask_grain or grain)
        yield LargeImage(shape, pixel_bytes, read, mask_reader, (rows, columns), in_memory)


def _open(source: LargeSource, request: Decoding, files: ExitStack) -> _Tiff | bytes | NDArray[Any] | Image:
    """A TIFF to read in pieces, or else the whole content."""
    if isinstance(source, np.ndarray | Image):
        return source
    stream: IO[bytes]
    if isinstance(source, str | PathLike):
        with opening():
            stream = files.enter_context(Path(source).open("rb"))  # noqa: SIM115
    elif isinstance(source, bytes | bytearray | memoryview):
        stream = io.BytesIO(source)
    elif hasattr(source, "seek"):
        stream = source
    else:
        raise InvalidInput(f"An image is a path, bytes or a NumPy array, not {type(source).__name__}.")
    stream.seek(0)
    if format_of(stream.read(SIGNATURE_BYTES)) is TIFF:
        return _Tiff(stream)
    request.check_bytes(stream.seek(0, io.SEEK_END))
    stream.seek(0)
    return stream.read()


def _picture(file: _Tiff, request: Decoding, files: ExitStack) -> tiff.Picture:
    with naming_damage(TIFF):
        return files.enter_context(tiff.open_picture(file.stream, request))


def _reader(picture: tiff.Picture) -> Callable[[Window], Crops]:
    def read(window: Window) -> Crops:
        with naming_damage(TIFF):
            crops = picture.read(window)
            # Whatever keeps samples from being interpreted is a fault of the file, not of one tile.
            crops(Window(window.top, window.left, window.top + 1, window.left + 1))
            return crops

    return read


def _with_first_reading(
    picture: tiff.Picture, request: Decoding, open_first: Callable[[], tiff.Picture]
) -> Callable[[Window], Crops]:
    reader, first_reader = _reader(picture), cache(lambda: _reader(open_first()))

    def read(window: Window) -> Crops:
        crops, first = reader(window), cache(lambda: first_reader()(window))

        def crop(part: Window) -> Image:
            image = crops(part)
            return replace(image, first_reading=lambda: first()(part)) if request.found.corrected else image

        return crop

    return read


def _open_mask(
    source: LargeSource, shape: tuple[int, int], request: Decoding, files: ExitStack
) -> tuple[Callable[[Window], Bools], tuple[int, int] | None]:
    """The mask's reader, and its grain unless it was read whole."""
    with about_the_mask():
        opened = _open(source, request, files)
    if not isinstance(opened, _Tiff):
        whole = replace(request, piecewise=False)
        inside = read_mask(opened.pixels if isinstance(opened, Image) else opened, shape, whole)
        if not inside.any():
            with about_the_mask():
                raise InvalidInput("It is zero everywhere. Make it non-zero where a pixel counts.")
        return lambda window: inside[window.slices], None
    with about_the_mask():
        picture = _picture(opened, request, files)
    check_mask_size(picture.shape, shape)
    reader = _reader(picture)
    with about_the_mask():
        rule = mask_rule((reader(block)(block) for block in picture.sample(_SAMPLED_MASK_PIXELS)), request)

    def read(window: Window) -> Bools:
        with about_the_mask():
            return rule(reader(window)(window))

    return read, picture.grain
