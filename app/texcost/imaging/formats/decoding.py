"""One decoding of one file: which reading is wanted, and what the decoder finds out besides the pixels.

Stored images and models rest on the pixels that 0.1.0 read, faults included. So the first reading of a file
stays within reach, and each later correction goes through `Decoding.corrects`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from texcost.errors import LimitExceeded
from texcost.imaging.formats.request import Request

_MOST_PAGES = 20_000
"""Listing a page takes kilobytes, however small it is."""

T = TypeVar("T")


def listed_pages(pages: Iterable[T]) -> list[T]:
    if len(listed := list(islice(pages, _MOST_PAGES + 1))) > _MOST_PAGES:
        raise LimitExceeded(f"The file holds over {_MOST_PAGES:,} pages. Send the one that you want.")
    return listed


class Placement(NamedTuple):
    """Where a DICOM frame lies in the patient. A part that the file does not give is empty."""

    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]


@dataclass
class Findings:
    frames: int = 1
    corrected: bool = False
    """Whether the first reading of the file may be another."""
    placement: Callable[[], Placement] | None = None
    lossy: bool = False
    """Whether the codec is one that can lose detail."""
    often_lossless: bool = False
    """Whether that codec is as often used without loss, and its file does not say which."""
    jpeg_step: float = 0
    """How coarsely a JPEG file is quantised."""
    palette: NDArray[Any] | None = None
    """(entries, 3), where a mask's pixels are indices into it."""


@dataclass(frozen=True)
class Decoding(Request):
    first_reading: bool = False
    image: Findings = field(default_factory=Findings)
    """Of the image, where the file is its mask."""
    found: Findings = field(default_factory=Findings, init=False)

    @property
    def as_mask(self) -> bool:
        """Whether to give a mask's own numbers, and not the picture that they make."""
        return self.is_mask and not self.first_reading

    def corrects(self) -> bool:
        """Whether to apply a correction. Ask only once it is known to change this file."""
        self.found.corrected = True
        return not self.first_reading

    def choose_frame(self, count: int) -> int:
        self.found.frames = count
        return super().choose_frame(count)
