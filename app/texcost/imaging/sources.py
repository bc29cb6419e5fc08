"""The caller's folders, files, bytes and arrays, as files to answer for."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from texcost.errors import InvalidInput
from texcost.imaging.sorting import may_be_image

Source = str | PathLike[str] | bytes | NDArray[Any]
Sources = Source | Iterable[Source]

_BATCH_FILES = 64
_BATCH_BYTES = 32 << 20


@dataclass(frozen=True)
class Loaded:
    file: str | None
    content: bytes
    mask: bytes | None


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """In the order of their names. Links are followed, as zip follows them, but not in a circle."""
    if (real := folder.resolve()) not in above:
        for entry in sorted(os.scandir(folder), key=lambda each: each.name):
            if entry.is_dir():
                yield from files_under(Path(entry.path), above | {real})
            else:
                yield Path(entry.path)


def list_images(sources: Sources) -> list[Source]:
    """Each folder gives way to the files in it that may be images."""
    if isinstance(sources, np.ndarray) and sources.ndim > 3:
        sources = list(sources)
    images: list[Source] = []
    for source in [sources] if isinstance(sources, str | PathLike | bytes | np.ndarray) else sources:
        if isinstance(source, str | PathLike) and (folder := Path(source)).is_dir():
            found = [
                file for file in files_under(folder) if may_be_image(file.relative_to(folder).as_posix())
            ]
            if not found:
                raise InvalidInput(f"The folder {folder} holds no image.")
            images += found
        else:
            images.append(source)
    if not images:
        raise InvalidInput("No image was given.")
    return images


def load_batches(images: Sequence[Source], masks: Sequence[Source | None] | None) -> Iterator[list[Loaded]]:
    if masks is not None and len(masks) != len(images):
        raise InvalidInput(f"There are {len(images)} images and {len(masks)} masks. Give one for each.")
    batch: list[Loaded] = []
    size = 0
    for image, mask in zip(images, masks or [None] * len(images), strict=True):
        batch.append(_load(image, mask))
        size += len(batch[-1].content)
        if len(batch) == _BATCH_FILES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _load(image: Source, mask: Source | None) -> Loaded:
    content = None if mask is None else require_mask(image, content_of(mask))
    return Loaded(name_of(image), content_of(image), content)


def require_mask(image: Source, content: bytes) -> bytes:
    """An empty part means no mask, so an empty file would get an answer for the whole image."""
    if not content:
        raise InvalidInput(f"The mask of {name_of(image) or 'an image'} is an empty file.")
    return content


def name_of(source: Source) -> str | None:
    return (
        os.fsencode(source).decode(errors="backslashreplace") if isinstance(source, str | PathLike) else None
    )


def content_of(source: Source) -> bytes:
    with opened(source) as file:
        return file.read()


def opened(source: Source) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if type(source) is np.ndarray:
        np.save(buffer := io.BytesIO(), source, allow_pickle=False)
        return io.BytesIO(buffer.getvalue())
    if not isinstance(source, str | PathLike):
        raise InvalidInput(f"Give a path, bytes or a plain NumPy array, not {type(source).__name__}.")
    return Path(source).open("rb")
