"""Finds the files of an upload that are masks of other files, and not images of a class."""

import re
from collections import defaultdict
from collections.abc import Sequence

from texcost.imaging.folders import IMAGE_FOLDERS
from texcost.imaging.label_table import IMAGE_SUFFIX
from texcost.imaging.uploads import Entry

_MASK_FOLDERS = {"masks", "mask"}
_MASK_ENDING = re.compile(r"[ ._-]mask$")


def find_masks(entries: Sequence[Entry]) -> dict[Entry, Entry | None]:
    """Each mask with its image, or with None if it lies among masks but has no image.

    `masks/a.png` goes with `images/a.jpg`, and `a_mask.png` with `a.png`. A folder named `mask` in which no
    file has such a twin is a class.
    """
    suspects = {
        entry: home for entry in entries if "mask" in entry.path.casefold() and (home := _home(entry))
    }
    if not suspects:
        return {}
    by_key, by_stem = defaultdict(list), defaultdict(list)
    for entry in entries:
        if entry not in suspects:
            by_key[_key(entry)].append(entry)
            by_stem[_key(entry)[-1]].append(entry)
    images: dict[Entry, Entry | None] = {}
    for mask in suspects:
        key = _key(mask)
        twins = by_key.get(key)
        if (
            not twins
            and len(by_stem[key[-1]]) == 1
            and by_stem[key[-1]][0].path.count("/") > mask.path.count("/")
        ):
            twins = by_stem[key[-1]]  # A flat masks folder beside images/class/.
        images[mask] = twins[0] if twins and len(twins) == 1 else None
    homes = {suspects[mask] for mask, image in images.items() if image}
    return {mask: image for mask, image in images.items() if suspects[mask] in homes}


def _home(entry: Entry) -> str | None:
    """The mask folder that holds the file or, if only its name says so, that name."""
    *folders, stem = _parts(entry)
    for depth, folder in enumerate(folders):
        if folder in _MASK_FOLDERS:
            return "/".join(folders[: depth + 1])
    return entry.path if _MASK_ENDING.search(stem) else None


def _key(entry: Entry) -> tuple[str, ...]:
    *folders, stem = _parts(entry)
    return (
        *(name for name in folders if name not in _MASK_FOLDERS | IMAGE_FOLDERS),
        _MASK_ENDING.sub("", stem),
    )


def _parts(entry: Entry) -> list[str]:
    return IMAGE_SUFFIX.sub("", entry.path).casefold().split("/")
