"""Finds the pictures of an upload that outline regions of other images.

An outline holds a few flat values, and has the size and the stem of an image that does not. Names only say
which files are worth decoding.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.errors import InvalidInput
from texcost.imaging.annotations import LEGEND, OUTLINE, SHAPEFILE, Annotation, Marks, Namesakes, stem_of
from texcost.imaging.folders import IMAGE_FOLDERS, may_be_class
from texcost.imaging.formats.request import Request
from texcost.imaging.label_table import IMAGE_SUFFIX
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image
from texcost.imaging.uploads import Entry

_GROUND_TRUTH = re.compile(r"(^|/)ground[ _-]?truth/", re.IGNORECASE)
_MARKING = re.compile(
    r"gts?|(ground)?truth|masks?|labels?|lbls?|anno?|annot(ation)?s?|segs?|segmentations?|outlines?|rois?"
)
_WORD = re.compile(r"\d+|[^\W\d_a-z]*[^\W\d_A-Z]+|[A-Z]+")
_MOST_ADDED_WORDS = 3
_PROBES = 3
"""A kind of file is left alone once this many of its smallest have turned out to be pictures."""
_MOST_SAMPLES = 16
_FEW_VALUES = 8
_MOST_EDGES = 0.1
"""The share of an outline's pixels that may differ from the next. Stripes and speckle have far more."""
_SAMPLED_LINES = 64

Words = tuple[str, ...]


@dataclass(frozen=True)
class _Look:
    shape: tuple[int, ...]
    is_flat: bool
    """Nearly all of it is a few values, in large areas."""
    is_drawn: bool
    """It is flat, or has few values."""
    is_blank: bool


class Outlines:
    """Each file is decoded once at most, and only if it is a suspect."""

    def __init__(self, entries: Sequence[Entry], limits: ImagingLimits) -> None:
        self._entries = {entry.path: entry for entry in entries}
        self._look: Callable[[str], _Look | None] = cache(lambda path: _look_at(self._entries[path], limits))
        self._words = {path: _words(_stem(path)) for path in self._entries}
        self._named: dict[Words, Namesakes] = defaultdict(Namesakes)
        self._folders: dict[str, list[str]] = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: (entry.size, entry.path)):
            self._named[self._words[entry.path]].paths.append(entry.path)
            self._folders[entry.path.rpartition("/")[0]].append(entry.path)
        self._wrapper = posixpath.commonpath(list(self._folders) or [""])

    def find(
        self, others: Sequence[Annotation], is_class: Callable[[str], bool], settled: Collection[str]
    ) -> list[Annotation]:
        """`others` are the upload's other annotations, and `settled` the paths known to be images or masks.

        `is_class` tells a folder that is known to hold a class.
        """
        found: set[str] = set()
        rasterised = {_without_suffix(each.entry.path) for each in others if each.kind == SHAPEFILE}
        legends = {posixpath.dirname(each.entry.path) for each in others if each.kind == LEGEND}
        for folder, every in self._folders.items():
            paths = [path for path in every if path not in settled]
            if _GROUND_TRUTH.search(f"{folder}/"):
                found.update(every)
            elif paths and self._is_outline_folder(folder, paths, is_class(folder)):
                found.update(paths)
            else:
                found.update(self._beside_their_images(folder, paths), self._named_as_outlines(paths))
                if folder in legends:
                    found.update(self._smallest(paths, self._is_flat))
                if rasterised:
                    found.update(
                        filter(self._is_flat, (p for p in paths if _without_suffix(p) in rasterised))
                    )
        return [self.annotation(self._entries[path], found) for path in sorted(found)]

    def beside_their_images(self, settled: Collection[str]) -> Iterator[str]:
        for folder, paths in self._folders.items():
            yield from self._beside_their_images(folder, [path for path in paths if path not in settled])

    def annotation(self, entry: Entry, outlines: Collection[str]) -> Annotation:
        return Annotation(entry, OUTLINE, partial(self._marks, entry.path, outlines))

    def is_blank(self, path: str) -> bool:
        return bool((look := self._look(path)) and look.is_blank)

    def _marks(self, path: str, outlines: Collection[str]) -> Marks:
        has_regions = not self.is_blank(path)
        images = self._namesakes(path, lambda other: other not in outlines)
        return dict.fromkeys(images, has_regions) if has_regions or len(images) == 1 else {}

    def _beside_their_images(self, folder: str, paths: list[str]) -> Iterator[str]:
        """`a.png` or `a_GT.png` in the folder of `a.jpg`."""
        kinds: dict[tuple[Words, str], list[str]] = defaultdict(list)
        images: dict[str, list[str]] = defaultdict(list)
        here = defaultdict(list)
        for path in self._folders[folder]:
            here[self._words[path]].append(path)
        for path in paths:
            for stem, added in self._shortened(path):
                if others := [other for other in here.get(stem, ()) if other != path]:
                    images[path] += others
                    kinds[added, posixpath.splitext(path)[1]].append(path)

        def is_outline(path: str) -> bool:
            look = self._look(path)
            return bool(look and look.is_drawn and self._outlined(path, images[path]))

        for kind in kinds.values():
            yield from self._smallest(kind, is_outline)

    def _named_as_outlines(self, paths: list[str]) -> Iterator[str]:
        """`gt_7.png`, whose image may be `photo_7.png` or may not have been sent."""
        kinds = defaultdict(list)
        for path in paths:
            if marking := tuple(filter(_MARKING.fullmatch, self._words[path])):
                kinds[marking].append(path)
        for kind in kinds.values():
            if self._are_drawn(kind):
                yield from kind

    def _is_outline_folder(self, folder: str, paths: list[str], is_class: bool) -> bool:
        """Classes often number their files alike, so a flat one's namesakes alone prove nothing."""
        named = posixpath.dirname(folder) if is_class else folder
        if any(map(_MARKING.fullmatch, _words(named.removeprefix(self._wrapper)))):
            return self._are_drawn(paths)
        if any(map(_MARKING.fullmatch, _words(named))) and self._is_all_flat:
            return True

        def namesakes(path: str) -> list[str]:
            return self._namesakes(path, lambda other: posixpath.dirname(other) != folder)

        suspects = list(islice((path for path in paths if self._has_namesake(path, folder)), _PROBES))
        if not folder or not suspects or not self._are_drawn(paths):
            return False
        pairs = [(path, self._outlined(path, namesakes(path))) for path in suspects]
        homes = {posixpath.dirname(image) for _, images in pairs for image in images}
        if not all(images for _, images in pairs):
            return False
        if not is_class and any(_serves(folder, home) for home in homes):
            return True
        if not self._is_flat(paths[0]):
            return False
        if any(_mirrors(folder, home) for home in homes):
            return True
        if is_class or any(len(images) > 1 for _, images in pairs):
            return False
        if len(homes) > 1 or any(self._words[path] != self._words[image] for path, (image,) in pairs):
            return True
        if sum(not self._is_flat(others[-1]) for others in self._folders.values()) > 1:
            return (
                all(len(self._named[self._words[path]].paths) == 2 for path in paths)
                and not _stem(paths[0]).isdigit()
            )
        raise InvalidInput(
            f"{pairs[0][0]} holds only a few flat values, and has the name and size of {pairs[0][1][0]}. If "
            f"{folder} is a class, send label_level={folder.count('/') + 1}. If it holds outlines, name it "
            "ground_truth or leave it out."
        )

    @cached_property
    def _is_all_flat(self) -> bool:
        return all(map(self._are_flat, self._folders.values()))

    def _shortened(self, path: str) -> Iterator[tuple[Words, Words]]:
        """The upload's stems that this one holds, longest first, each with the words that it lacks."""
        words = self._words[path]
        yield words, ()
        for count in range(1, min(len(words) - 1, _MOST_ADDED_WORDS) + 1):
            if (stem := words[:-count]) in self._named:
                yield stem, words[-count:]
            if (stem := words[count:]) in self._named:
                yield stem, words[:count]

    def _has_namesake(self, path: str, folder: str) -> bool:
        others = (other for stem, _ in self._shortened(path) for other in self._named[stem].paths)
        return any(other.rpartition("/")[0] != folder for other in others)

    def _namesakes(self, path: str, is_wanted: Callable[[str], bool]) -> list[str]:
        """The nearest files with the longest stem that the path's own holds."""
        found = (self._named[stem].nearest(path, is_wanted) for stem, _ in self._shortened(path))
        return next(filter(None, found), [])

    def _outlined(self, path: str, others: Sequence[str]) -> list[str]:
        """Up to two of the others that have the path's size, and are no outlines themselves."""
        own = self._look(path)

        def is_outlined(other: str) -> bool:
            look = self._look(other)
            return bool(own and look and look.shape == own.shape and not look.is_drawn)

        return list(islice(filter(is_outlined, others[: 2 * _PROBES]), 2))

    def _is_flat(self, path: str) -> bool:
        return bool((look := self._look(path)) and look.is_flat)

    def _are_flat(self, paths: Sequence[str]) -> bool:
        """The most intricate outlines need only have few values."""
        return self._is_flat(paths[0]) and self._are_drawn(paths)

    def _are_drawn(self, paths: Sequence[str]) -> bool:
        """Whether they are flat or have few values, judging by files of evenly spread sizes."""
        looks = (self._look(path) for path in paths[:: max(1, len(paths) // _MOST_SAMPLES)])
        return bool(self._look(paths[0])) and all(look.is_drawn for look in looks if look)

    @staticmethod
    def _smallest(paths: Sequence[str], is_outline: Callable[[str], bool]) -> Iterator[str]:
        misses = found = 0
        for path in paths:
            if is_outline(path):
                found += 1
                yield path
            elif (misses := misses + 1) >= _PROBES and not found:
                return


def looks_drawn(entry: Entry, limits: ImagingLimits) -> bool:
    look = _look_at(entry, limits)
    return bool(look and look.is_drawn)


def _mirrors(folder: str, home: str) -> bool:
    """True of `drawn/crack` and `photos/crack`."""
    own, other = folder.casefold().split("/"), home.casefold().split("/")
    return (
        own[-1] == other[-1]
        and may_be_class(own[-1])
        and any(may_be_class(name) and name not in other for name in own)
    )


def _serves(folder: str, home: str) -> bool:
    """Whether it lies inside `home`, or beside a `home` that is called `images`, and so is no class."""
    differing = [name for name in home.casefold().split("/") if name not in folder.casefold().split("/")]
    return not home or folder.startswith(f"{home}/") or (bool(differing) and differing[0] in IMAGE_FOLDERS)


def _stem(path: str) -> str:
    return IMAGE_SUFFIX.sub("", path.rpartition("/")[2])


def _without_suffix(path: str) -> str:
    return posixpath.join(posixpath.dirname(path), stem_of(posixpath.splitext(path)[0]))


def _words(text: str) -> Words:
    return tuple(map(str.casefold, _WORD.findall(text)))


def _look_at(entry: Entry, limits: ImagingLimits) -> _Look | None:
    try:
        Request(limits).check_bytes(entry.size)
        image = read_image(entry.read(), frame=0, limits=limits)
    except InvalidInput:
        return None
    pixels = np.atleast_3d(image.pixels)
    rows, columns = (max(1, side // _SAMPLED_LINES) for side in pixels.shape[:2])
    # Irrational weights give each colour a number of its own.
    colours = pixels[::rows, ::columns].astype(np.float64) @ np.pi ** np.arange(pixels.shape[2])
    counts = np.unique(colours, return_counts=True)[1]
    lines = pixels[::rows], pixels[:, ::columns].swapaxes(0, 1)
    edges = _edge_share(lines)
    # A picture of a few specks on black has few edges too, but its specks are not flat.
    is_flat = edges <= _MOST_EDGES and (
        len(counts) <= _FEW_VALUES or 2 * edges < 1 - counts.max() / counts.sum()
    )
    is_flat = bool(is_flat or _has_two_soft_levels(lines))
    return _Look(
        pixels.shape[:2],
        is_flat,
        is_flat or len(counts) <= _FEW_VALUES,
        image.mask is None and not pixels.any(),  # A region may be black on a transparent layer.
    )


def _edge_share(lines: Sequence[NDArray[Any]]) -> float:
    """Of the pixels in (lines, length, bands), along rows or along columns, whichever has more."""
    return max(
        np.count_nonzero((each[:, 1:] != each[:, :-1]).any(axis=2)) / each[..., 0].size for each in lines
    )


def _has_two_soft_levels(lines: Sequence[NDArray[Any]]) -> bool:
    """Smoothing and JPEG put other values along an outline's edges."""
    levels = [each.max(axis=2, keepdims=True).astype(np.float32) for each in lines]
    top = max(each.max() for each in levels)
    dark, bright = np.mean(levels[0] <= top / 16), np.mean(levels[0] >= top * 7 / 8)
    between = np.mean(levels[0] > top / 4) - bright
    is_sharp = dark > 0 and dark + bright >= 0.85 and 2 * bright >= between
    return bool(is_sharp and _edge_share([each > top / 2 for each in levels]) <= _MOST_EDGES)
