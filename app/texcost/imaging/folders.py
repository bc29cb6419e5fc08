"""What folders say about the images in them: the split, and which level holds the classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from texcost.errors import InvalidInput
from texcost.imaging.label_table import SIDES, Side
from texcost.labels import is_missing, label_key

IMAGE_FOLDERS = {"images", "image", "imgs", "img", "img_dir", "jpegimages", "pngimages"}
_PASSED_OVER = IMAGE_FOLDERS | {"labelled", "labeled"}
_SIDE = re.compile(rf"({'|'.join(SIDES)})([ _-]?(set|data|images|20\d\d))?")
_SOURCE = re.compile(
    r"(patient|pat|pt|p|case|subject|sub|slide|specimen|scan|study|series|batch|lot|session|site|fold"
    r"|(.*[ _-])?(part|chunk|shard|images|folder|disk)|tile|scene|area)[ _-]?\d+\w?"
)
"""Folders such as `patient07` say where images came from, not what they show."""


@dataclass(frozen=True)
class Folder:
    level: int
    """1 is the top folder of the path."""
    name: str


def may_be_class(name: str) -> bool:
    return not (name.casefold() in _PASSED_OVER or _side(name) or is_source(name))


def is_source(name: str) -> bool:
    return bool(_SOURCE.fullmatch(label_key(name)))


def sides_of(paths: Sequence[str], classes: Collection[str]) -> dict[str, tuple[int, Side]]:
    """For each path under a split folder, that folder's level and side.

    `valid` beside `invalid`, or `train` beside `truck`, is a class. So a split folder has only split folders
    beside it, or else both sides are there. `classes` are the keys of the stored ones.
    """
    children: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for folders in {_folders(path) for path in paths}:
        for depth, name in enumerate(folders):
            children[folders[:depth]].add(name)
    splitting = set()
    for parent, names in children.items():
        sides = {_side(name) for name in names if not is_missing(name)}
        lone_class = all(
            (names == {"valid"} or label_key(name) in classes) and (*parent, name) not in children
            for name in names
        )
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


def class_folders(
    paths: Sequence[str], other_levels: Mapping[str, Collection[int]], classes: Collection[str]
) -> dict[str, Folder]:
    """The folder that names each path's class, where it has one. Raises InvalidInput if that is ambiguous.

    `other_levels` are, by path, those that hold its split or its group. `classes` are the stored ones' keys.
    """
    trail_of = cache(_trail)
    trails = {path: trail_of(_folders(path), frozenset(other_levels.get(path, ()))) for path in paths}
    depth = _class_depth(set(trails.values()), classes)
    found = {}
    for path, trail in trails.items():
        missing = [folder for folder in trail[: depth + 1] if is_missing(folder.name)]
        if missing or 0 <= depth < len(trail):
            found[path] = missing[0] if missing else trail[depth]
    return found


def _trail(folders: tuple[str, ...], other_levels: Collection[int]) -> tuple[Folder, ...]:
    """The folders that could name the class."""
    trail: list[Folder] = []
    for level, name in enumerate(folders, start=1):
        repeats = bool(trail) and trail[-1].name == name
        if level not in other_levels and name.casefold() not in _PASSED_OVER and not repeats:
            trail.append(Folder(level, name))
    return tuple(trail)


def _class_depth(trails: set[tuple[Folder, ...]], classes: Collection[str]) -> int:
    """A level that holds stored classes comes before what the shape of the folders suggests."""
    named = {trail for trail in trails if not any(is_missing(folder.name) for folder in trail)} or trails
    deepest = max(map(len, named), default=0)
    names = [{label_key(trail[at].name) for trail in named if at < len(trail)} for at in range(deepest)]
    # Numbers name patients as well as classes, so there one match is no evidence.
    known = [
        at
        for at, keys in enumerate(names)
        if all(key in classes for key in keys) or any(key in classes and not key.isdigit() for key in keys)
    ]
    if len(known) == 1:
        return known[0]
    depth = _depth_by_shape(named, names)
    if known and depth not in known:
        raise _ambiguity(named, known[0])
    # `no_label` beside a single folder: that may be a class, or hold the classes.
    levels = [at for trail in trails - named for at, folder in enumerate(trail) if is_missing(folder.name)]
    if not known and levels and min(levels) < depth and len(names[min(levels)]) == 1:
        raise _ambiguity(named, min(levels))
    return depth


def _depth_by_shape(trails: set[tuple[Folder, ...]], names: list[set[str]]) -> int:
    deepest = len(names)
    varying = [at for at in range(deepest) if len(names[at]) > 1]
    if not varying:
        if deepest > 1 and all(map(is_source, names[-1])):
            raise _ambiguity(trails, deepest - 2)
        return deepest - 1
    candidates = [at for at in varying if not all(map(is_source, names[at]))]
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
