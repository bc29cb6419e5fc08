"""The memory that an image takes while it is decoded and described, told before it is allocated.

Work that runs under a `Claim` gets its memory from a budget. Any other is only held to the limit for one
image. `benchmarks/memory.py` checks the multiples here against a real server.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from texcost.errors import LimitExceeded
from texcost.imaging.image import Image
from texcost.imaging.limits import ImagingLimits

T = TypeVar("T")

DECODER_COPIES = 4
"""Of the pixels, at the worst: a strip, its prediction undone, the image, and the image under its mask."""
_FILE_COPIES = 3
"""Inflating a file holds its packed form, its blocks and their join."""
_BORDER = 4
"""Descriptors pad each plane, which multiplies an image that is one row high."""


class Runner(Protocol):
    def __call__(self, work: Callable[[], T], /) -> T:
        """Do the work on one image under a `Claim`. It may be started again, so it must change nothing."""


def unbudgeted(work: Callable[[], T], /) -> T:
    return work()


@dataclass
class Claim:
    reserve: Callable[[int], None]
    """Called with all the bytes that the work is about to hold."""
    limited: bool = True
    kept: dict[str, int] = field(default_factory=dict)
    """Bytes that outlast the step that allocates them, by what they are."""


CLAIM: ContextVar[Claim | None] = ContextVar("claim", default=None)


def hold(size: int, limits: ImagingLimits, what: str, remedy: str = "Cut it into tiles") -> None:
    claim = CLAIM.get()
    if size > limits.max_image_bytes and (claim is None or claim.limited):
        raise LimitExceeded(
            f"{what} would take {size:,} bytes of memory, over the limit of {limits.max_image_bytes:,}. "
            f"{remedy}, or raise TEXCOST_MAX_IMAGE_BYTES."
        )
    if claim:
        claim.reserve(size)


def hold_file(size: int, limits: ImagingLimits, is_mask: bool = False) -> None:
    """Call this before reading a file of that size."""
    kept = _keep("mask file" if is_mask else "file", size)
    hold(kept + (_FILE_COPIES - 1) * size, limits, "Reading the file", "Send a smaller one")


def hold_pixels(
    shape: tuple[int, int], bands: int, sample_bytes: int, copies: float, limits: ImagingLimits, is_mask: bool
) -> None:
    """Call this before decoding them. The decoder holds that many `copies` at its peak."""
    area, pixel_bytes = _area(shape), bands * sample_bytes
    kept = _keep("mask" if is_mask else "pixels", area * (pixel_bytes + 1))
    what = f"Decoding {shape[1]} x {shape[0]} pixels of {pixel_bytes} bytes"
    hold(kept + int(area * ((copies - 1) * pixel_bytes + 1)), limits, what)
    if not is_mask:
        expect(description_bytes(shape, bands, pixel_bytes, masked=False), limits)


def hold_description(image: Image, limits: ImagingLimits) -> None:
    """Call this once the image's file has been let go. It is enough for any descriptor."""
    shape, masked = image.pixels.shape[:2], image.mask is not None
    size = description_bytes(shape, image.bands, image.pixels.itemsize * image.bands, masked)
    if image.first_reading and (claim := CLAIM.get()):
        # It keeps its file, from which an older model decodes it again.
        size += sum(claim.kept.values())
    hold(size, limits, f"Describing {shape[1]} x {shape[0]} pixels{' under a mask' * masked}")


def hold_window(
    shape: tuple[int, int], tile: int, bands: int, pixel_bytes: int, limits: ImagingLimits
) -> None:
    """Call this before reading that much of a large image, to describe its tiles one by one."""
    size = _keep("window", DECODER_COPIES * _area(shape) * pixel_bytes)
    size += description_bytes((tile, tile), bands, pixel_bytes, masked=True)
    what = f"Mapping {shape[1]} x {shape[0]} pixels at a time"
    hold(size, limits, what, "Choose a smaller tile, or save the image as a TIFF in small tiles")


def expect(size: int, limits: ImagingLimits) -> None:
    """Reserve ahead, and refuse nothing. Work that has to wait for memory later loses what it has done."""
    if claim := CLAIM.get():
        claim.reserve(min(size, limits.max_image_bytes))


def description_bytes(shape: tuple[int, int], bands: int, pixel_bytes: int, masked: bool) -> int:
    """The image, its 8-bit form, and the pyramids of `colour` and `filter-bank`, which hold the most."""
    eight_bit = bands * (pixel_bytes > bands)
    pyramids = max(5.5, 4.5 * bands - 1)
    return int(_area(shape) * (pixel_bytes + eight_bit + pyramids + 21 * masked))


def _area(shape: tuple[int, int]) -> int:
    return (shape[0] + _BORDER) * (shape[1] + _BORDER)


def _keep(name: str, size: int) -> int:
    """All that the work now keeps."""
    if (claim := CLAIM.get()) is None:
        return size
    claim.kept[name] = size
    return sum(claim.kept.values())
