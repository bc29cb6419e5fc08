"""The caller's folders, files, bytes and arrays, as what is sent."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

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
        batch.append(load(image, mask))
        size += len(batch[-1].content)
        if len(batch) == _BATCH_FILES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def load(image: Source, mask: Source | None) -> Loaded:
    loaded = Loaded(
        os.fsencode(image).decode(errors="backslashreplace") if isinstance(image, str | PathLike) else None,
        content_of(image),
        None if mask is None else content_of(mask),
    )
    if loaded.mask == b"":
        # The server takes an empty part for no mask, and would answer for the whole image.
        raise InvalidInput(f"The mask of {loaded.file or 'an image'} is an empty file.")
    return loaded


def content_of(source: Source) -> bytes:
    if isinstance(source, bytes):
        return source
    if type(source) is np.ndarray:
        np.save(buffer := io.BytesIO(), source, allow_pickle=False)
        return buffer.getvalue()
    if not isinstance(source, str | PathLike):
        raise InvalidInput(f"Give a path, bytes or a plain NumPy array, not {type(source).__name__}.")
    return Path(source).read_bytes()


def parts_of(batch: Sequence[Loaded]) -> list[tuple[str, tuple[str, bytes]]]:
    parts = [("file", (each.file or f"Image {n}", each.content)) for n, each in enumerate(batch)]
    if any(each.mask for each in batch):
        parts += [("mask", ("mask", each.mask or b"")) for each in batch]
    return parts


def feature_query(
    descriptors: Any, colour: str | None, intensity_range: tuple[float, float] | None, frame: int | None
) -> dict[str, Any]:
    choices = [descriptors] if isinstance(descriptors, str | Mapping) else descriptors
    ends = [np.format_float_positional(float(end), trim="-") for end in intensity_range or ()]
    query = {
        "descriptor": [each if isinstance(each, str) else json.dumps(dict(each)) for each in choices],
        "colour": colour,
        "intensity_range": ",".join(ends) or None,
        "frame": frame,
    }
    return {name: value for name, value in query.items() if value is not None}
