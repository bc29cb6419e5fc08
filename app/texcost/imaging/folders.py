"""What folders say about the images in them: the split, and which level holds the classes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from texcost.errors import InvalidInput
from texcost.imaging.label_table import SIDES, Side
from texcost.labels import label_key

IMAGE_FOLDERS = {"images", "image", "imgs", "img"}
_SIDE = re.compile(rf"({'|'.join(SIDES)})([ _-]?(set|data|images))?")
_SOURCE = re.compile(
    r"(patient|pat|pt|p|case|subject|sub|slide|specimen|scan|study|series|batch|lot|session|site|fold)"
    r"[ _-]?\d+\w?"
)
"""Folders such as `patient07` say where images came from, not what they show."""


@dataclass(frozen=True)
class Folder:
    level: int
    """1 is the top folder of the path."""
    name: str


def sides_of(paths: Sequence[str]) -> dict[str, tuple[int, Side]]:
    """For each path under a split folder, that folder's level and side.

    `valid` beside `invalid`, or `train` beside `truck`, is a class. So a split folder has only split folders
    beside it, or else both sides are there.
    """
    children: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for folders in {_folders(path) for path in paths}:
        for depth, name in enumerate(folders):
            children[folders[:depth]].add(name)
    splitting = set()
    for parent, names in children.items():
        sides = {_side(name) for name in names}
        lone_class = names == {"valid"} and (*parent, "valid") not in children
        if (None not in sides and not lone_class) or {"train", "test"} <= sides:
            splitting.add(parent)
    found = {}
    for path in paths:
        folders = _folders(path)
        for depth, name in enumerate(folders):
            if folders[:depth] in splitting and (side := _side(name)):
                found[path] = (depth + 1, side)
    return found


def folder_at(path: str, level: int) -> Folder | None:
    """A negative level counts up from the file."""
    folders = _folders(path)
    if abs(level) > len(folders):
        return None
    return Folder(level, folders[level - 1 if level > 0 else level])


def class_folders(paths: Sequence[str], sides: dict[str, tuple[int, Side]]) -> dict[str, Folder]:
    """The folder that names each path's class, where it has one. Raises InvalidInput if that is ambiguous."""
    trails = {path: _trail(path, sides[path][0] if path in sides else 0) for path in paths}
    depth = _class_depth(set(trails.values()))
    return {path: trail[depth] for path, trail in trails.items() if 0 <= depth < len(trail)}


def _trail(path: str, split_level: int) -> tuple[Folder, ...]:
    """The folders that could name the class."""
    trail: list[Folder] = []
    for level, name in enumerate(_folders(path), start=1):
        repeats = bool(trail) and trail[-1].name == name
        if level != split_level and name.casefold() not in IMAGE_FOLDERS and not repeats:
            trail.append(Folder(level, name))
    return tuple(trail)


def _class_depth(trails: set[tuple[Folder, ...]]) -> int:
    deepest = max(map(len, trails), default=0)
    names = [{label_key(trail[at].name) for trail in trails if at < len(trail)} for at in range(deepest)]
    varying = [at for at in range(deepest) if len(names[at]) > 1]
    if not varying:
        if deepest > 1 and all(map(_SOURCE.fullmatch, names[-1])):
            raise _ambiguity(trails, deepest - 2)
        return deepest - 1
    candidates = [at for at in varying if not all(map(_SOURCE.fullmatch, names[at]))]
    if deepest == 1 or len(candidates) == 1:
        top = candidates[0] if candidates else 0
        if not any(names[top] & names[below] for below in range(top + 1, deepest)):
            return top
    elif candidates and _holds_its_own_subfolders(trails, candidates[0], candidates[1]):
        return candidates[0]
    raise _ambiguity(trails, varying[0] if candidates else max(varying[0] - 1, 0))


def _holds_its_own_subfolders(trails: set[tuple[Folder, ...]], upper: int, lower: int) -> bool:
    """True of class/patient. Where subfolders recur, as in site/class, either level could be the class."""
    inside = [trail for trail in trails if len(trail) > upper]
    if any(len(trail) <= lower for trail in inside):
        return False
    pairs = {(label_key(trail[upper].name), label_key(trail[lower].name)) for trail in inside}
    return len(pairs) == len({name for _, name in pairs}) > len({name for name, _ in pairs})


def _ambiguity(trails: set[tuple[Folder, ...]], first: int) -> InvalidInput:
    by_level: dict[int, set[str]] = defaultdict(set)
    for trail in trails:
        for folder in trail[first:]:
            by_level[folder.level].add(folder.name)
    choices = "; ".join(
        f"label_level={level} for {', '.join(map(repr, sorted(names)[:4]))}{', ...' * (len(names) > 4)}"
        for level, names in sorted(by_level.items())[:6]
    )
    return InvalidInput(
        f"It is ambiguous which folders are the classes. Send {choices}; "
        "or label_level=-1 for the folder that holds each image."
    )


def _folders(path: str) -> tuple[str, ...]:
    return tuple(path.split("/")[:-1])


def _side(name: str) -> Side | None:
    match = _SIDE.fullmatch(name.casefold())
    return SIDES[match[1]] if match else None
