"""Files that mark regions of images: boxes and polygons, from the tools that draw them."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from texcost.imaging.label_table import IMAGE_SUFFIX
from texcost.imaging.uploads import Entry, clean_path

Marks = dict[str, bool]
"""By an image's path, or as much of it as is known: whether any region of that image is marked."""

OUTLINE = "an outline or label raster"
SHAPEFILE = "part of a shapefile"
LEGEND = "the legend of a label raster"
_CLASS_LIST = "a list of the classes of annotations"
_BY_NAME = {
    SHAPEFILE: re.compile(r"\.(shp|shx|dbf|cpg|qix|sbn|sbx)$"),
    LEGEND: re.compile(r"(^|/)legend\.(csv|tsv|txt)$"),
    _CLASS_LIST: re.compile(r"(^|/)(data\.ya?ml|classes\.txt|obj\.names)$"),
    "a Pascal VOC image list": re.compile(r"(^|/)imagesets/.*\.txt$"),
}
_RARE = 100
_YOLO = re.compile(rb"(\xef\xbb\xbf)?\s*+(\d++(\.0++)?([ \t]++-?[\d.]++([eE][-+]?\d++)?){4,}+\s*+)*+")
_VOC = re.compile(rb"<annotation[\s>]")
_GEOJSON = re.compile(rb'"type"\s*:\s*"Feature(Collection)?"')


@dataclass(frozen=True)
class Annotation:
    entry: Entry
    kind: str
    """Completes "It is ..."."""
    marks: Callable[[], Marks] = dict

    @property
    def has_shapes(self) -> bool:
        """False of a file that only names classes."""
        return self.kind not in (LEGEND, _CLASS_LIST)

    @property
    def reason(self) -> str:
        return f"It is {self.kind}. Annotations are set aside: only whole images are learnt from."


def stem_of(path: str) -> str:
    name = posixpath.basename(path).casefold()
    return IMAGE_SUFFIX.sub("", re.sub(r"\.(txt|xml|(geo)?json|shp)$", "", name))


def annotation_in(entry: Entry, image_stems: set[str]) -> Annotation | None:
    path = entry.path.casefold()
    for kind, pattern in _BY_NAME.items():
        if pattern.search(path):
            annotation = Annotation(entry, kind)
            return annotation if annotation.has_shapes or not _lists_images(entry) else None
    if not path.endswith((".txt", ".xml", "json")):
        return None
    data = entry.read()

    def own(kind: str, has_regions: bool) -> Annotation:
        return Annotation(entry, kind, lambda: {entry.path: has_regions})

    if path.endswith(".txt"):
        has_boxes = bool(re.search(rb"\d", data))
        is_yolo = _YOLO.fullmatch(data) and (b"." in data or stem_of(path) in image_stems)
        return own("a YOLO annotation", has_boxes) if is_yolo else None
    if path.endswith(".xml"):
        is_empty = b"<object" not in data and b"</annotation>" in data
        return own("a Pascal VOC annotation", not is_empty) if _VOC.search(data) else None
    if b'"shapes"' in data:
        return own("a LabelMe annotation", not re.search(rb'"shapes"\s*:\s*\[\s*\]', data))
    if path.endswith(".geojson") or _GEOJSON.search(data):
        return own(
            "a GeoJSON annotation", not re.search(rb'"features"\s*:\s*\[\s*\]|\A\s*\[\s*\]\s*\Z', data)
        )
    if b'"images"' in data and b'"annotations"' in data:
        return Annotation(entry, "a COCO annotation", lambda: _coco_marks(entry))
    return None


def _lists_images(entry: Entry) -> bool:
    return any(map(IMAGE_SUFFIX.search, re.findall(r"[\w.]+", entry.read().decode("latin-1"))))


def _coco_marks(entry: Entry) -> Marks:
    try:
        coco: Any = json.loads(entry.read())
        marked = {str(each["image_id"]) for each in coco["annotations"]}
        folder = posixpath.dirname(entry.path)
        return {
            posixpath.join(folder, clean_path(each["file_name"])): str(each["id"]) in marked
            for each in coco["images"]
        }
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}  # What cannot be read proves no image empty.


def unmarked_images(annotations: Iterable[Annotation], paths: Sequence[str]) -> set[str]:
    """The images whose annotations are all empty. One that could be another image's proves nothing."""
    by_stem: dict[str, Namesakes] = defaultdict(Namesakes)
    for path in paths:
        by_stem[stem_of(path)].paths.append(path)
    known, empty, marked = set(paths), set(), set()
    for annotation in annotations:
        for name, has_regions in annotation.marks().items():
            images = [name] if name in known else by_stem[stem_of(name)].nearest(name)
            if has_regions:
                marked.update(images)
            elif len(images) == 1:
                empty.update(images)
    return empty - marked


class Namesakes:
    """Paths that share a stem. There are thousands where every folder has its `image.png`."""

    def __init__(self) -> None:
        self.paths: list[str] = []

    @cached_property
    def _by_folder_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.paths:
            for name in _folder_names(path):
                found[name].append(path)
        return found

    def nearest(self, path: str, is_wanted: Callable[[str], bool] = bool) -> list[str]:
        """The wanted ones that share the most folder names with the path. Common names are not searched."""
        names, found = _folder_names(path), set[str]()
        for each in (
            *sorted((self._by_folder_name.get(name, []) for name in sorted(names)), key=len),
            self.paths,
        ):
            if not found or len(each) <= _RARE:
                found.update(filter(is_wanted, each))
        others = sorted(found)
        shared = [len(names & _folder_names(other)) for other in others]
        most = max(shared, default=0)
        return [other for other, count in zip(others, shared, strict=True) if count == most]


def _folder_names(path: str) -> set[str]:
    return set(path.split("/")[:-1])
