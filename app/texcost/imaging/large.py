"""Images that may not fit in memory. TIFF is read a window at a time, and other formats whole."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools
from texcost.errors import InvalidInput
from texcost.imaging.formats import tiff
from texcost.imaging.formats.catalogue import SIGNATURE_BYTES, TIFF, format_of, naming_damage
from texcost.imaging.formats.request import Request
from texcost.imaging.image import Image, Window
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import (
    Source,
    about_the_mask,
    as_image,
    check_mask_size,
    mask_values,
    opening,
    read_image,
    read_mask,
)

LargeSource = Source | IO[bytes] | NDArray[Any] | Image
Crops = Callable[[Window], Image]
"""Gives any part of a window that has been read, as its own file would decode before `normalised`."""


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


@contextmanager
def open_large(
    source: LargeSource, mask: LargeSource | None, frame: int | None, limits: ImagingLimits
) -> Iterator[LargeImage]:
    with ExitStack() as files:
        request = Request(limits, frame, piecewise=True)
        opened = _open(source, request, files)
        if isinstance(opened, tiff.Picture):
            shape, pixel_bytes, grain, read = opened.shape, opened.pixel_bytes, opened.grain, _reader(opened)
        else:
            whole = (
                read_image(opened, frame=frame, limits=limits)
                if isinstance(opened, bytes)
                else as_image(opened)
            )
            shape, pixel_bytes, grain = whole.pixels.shape[:2], whole.pixels[0, 0].nbytes, (1, 1)
            read = lambda _: whole.crop  # noqa: E731
        mask_reader, mask_grain = None, None
        if mask is not None:
            mask_reader, mask_grain = _open_mask(mask, shape, replace(request, is_mask=True), files)
        in_memory = not isinstance(opened, tiff.Picture) or (mask is not None and mask_grain is None)
        rows, columns = map(max, grain, mask_grain or grain)
        yield LargeImage(shape, pixel_bytes, read, mask_reader, (rows, columns), in_memory)


def _open(
    source: LargeSource, request: Request, files: ExitStack, alpha: bool = True
) -> tiff.Picture | bytes | NDArray[Any] | Image:
    """A TIFF to read in pieces, or else the whole content. `alpha` allows pieces of a TIFF with opacity."""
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
        with naming_damage(TIFF):
            picture = files.enter_context(tiff.open_picture(stream, request))
        if alpha or not picture.has_extra_samples:
            return picture
    request.check_bytes(stream.seek(0, io.SEEK_END))
    stream.seek(0)
    return stream.read()


def _reader(picture: tiff.Picture) -> Callable[[Window], Crops]:
    def read(window: Window) -> Crops:
        with naming_damage(TIFF):
            crops = picture.read(window)
            # Whatever keeps samples from being interpreted is a fault of the file, not of one tile.
            crops(Window(window.top, window.left, window.top + 1, window.left + 1))
            return crops

    return read


def _open_mask(
    source: LargeSource, shape: tuple[int, int], request: Request, files: ExitStack
) -> tuple[Callable[[Window], Bools], tuple[int, int] | None]:
    """The mask's reader, and its grain unless it was read whole."""
    with about_the_mask():
        # What a transparent mask means depends on all of it.
        opened = _open(source, request, files, alpha=False)
        if not isinstance(opened, tiff.Picture):
            whole = replace(request, piecewise=False)
            inside = read_mask(opened.pixels if isinstance(opened, Image) else opened, whole)
            if not inside.any():
                raise InvalidInput("It is zero everywhere. Make it non-zero where a pixel counts.")
    if not isinstance(opened, tiff.Picture):
        check_mask_size(inside.shape, shape)
        return lambda window: inside[window.slices], None
    check_mask_size(opened.shape, shape)
    reader = _reader(opened)

    def read(window: Window) -> Bools:
        with about_the_mask():
            part = reader(window)(window)
        values = mask_values(part)
        return np.asarray((values != 0) & np.isfinite(values) & (True if part.mask is None else part.mask))

    return read, opened.grain
