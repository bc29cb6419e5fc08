"""Label tables: a row per image, with its label, group, splits and mask."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from texcost.errors import InvalidInput
from texcost.imaging.uploads import clean_path
from texcost.labels import clean_label, label_key
from texcost.tables import HEADER_SEARCH_ROWS, Row, Table, heading_words

Side = Literal["train", "test"]
DEFAULT_SPLIT = "default"
SIDES: dict[str, Side] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing", "val", "valid", "validation", "holdout"), "test"),
}
IMAGE_SUFFIX = re.compile(
    r"\.(png|jpe?g|jfif|bmp|tiff?|webp|gif|p[bgpn]m|jp2|j2k|ras|dcm|dicom|ima)$", re.IGNORECASE
)

_HEADINGS = {
    "file": "file filename filepath path imagepath imagefile imagefilename imagename imgpath imgname "
    "image img fname imageid fileid name id",
    "label": "label class classname labelname classlabel category labels target diagnosis classid",
    "group": "group groupid patient patientid subject subjectid case caseid slide slideid",
    "mask": "mask maskfile maskpath maskfilename",
}
"""For each column, the headings that it may have. Where a table has several, the earliest here wins."""
_SPLIT_HEADINGS = {"split", "set", "subset", "partition"}
_NO_VALUE = {"", "NA", "N/A", "#N/A", "n/a", "nan", "NaN", "NULL", "null", "None", "-"}
"""What exports put in an empty group, split or mask cell. Any of them could be a real label."""


@dataclass(frozen=True)
class LabelRow:
    file: str
    label: str | None = None
    group: str | None = None
    splits: dict[str, Side] = field(default_factory=dict)
    mask: str | None = None
    place: str = field(default="The label table", compare=False)
    """The table and line, for messages."""


@dataclass(frozen=True)
class LabelTable:
    rows: list[LabelRow]
    unused_headings: list[str]


def labels_in_table(table: Table, name: str) -> LabelTable | None:
    """None if the table has no file column with a label, group, split or mask beside it."""
    for top, header in enumerate(table.rows[:HEADER_SEARCH_ROWS]):
        columns, splits = _columns(header, name)
        if "file" in columns and (len(columns) > 1 or splits):
            used = {*columns.values(), *splits.values()}
            body = [row for row in table.rows[top + 1 :] if row.cells != header.cells]
            if not body:
                raise InvalidInput(f"{name} has a header but no rows. Add a row for each image.")
            if len(body[0].cells) > len(header.cells) and IMAGE_SUFFIX.search(
                body[0].cell(columns["file"] + 1)
            ):
                body = [Row(row.line, row.cells[1:]) for row in body]  # R gives row names no heading.
            rows = [_read_row(row, columns, splits, len(header.cells), name) for row in body]
            return LabelTable(rows, [text for at, text in enumerate(header.cells) if text and at not in used])
    if table.rows and all(len(row.cells) == 2 and IMAGE_SUFFIX.search(row.cells[0]) for row in table.rows):
        return LabelTable([_read_row(row, {"file": 0, "label": 1}, {}, 2, name) for row in table.rows], [])
    return None


def _columns(header: Row, name: str) -> tuple[dict[str, int], dict[str, int]]:
    """The positions of the named columns, and of each split's."""
    keys = ["".join(heading_words(cell)) for cell in header.cells]
    columns = {}
    for column, headings in _HEADINGS.items():
        if found := [heading for heading in headings.split() if heading in keys]:
            columns[column] = keys.index(found[0])
    splits = {}
    for position, key in enumerate(keys):
        if key in _SPLIT_HEADINGS and (key == "split" or "split" not in keys):
            splits[DEFAULT_SPLIT] = position
        elif key.startswith("split"):
            splits[re.sub(r"[^a-z0-9._-]+", "_", header.cells[position].lower())[:64]] = position
    for position in (*columns.values(), *splits.values()) if "file" in columns else ():
        if keys.count(keys[position]) > 1:
            raise InvalidInput(
                f"{name}, line {header.line}: the column {header.cells[position]!r} is repeated. Keep one."
            )
    return columns, splits


def _read_row(row: Row, columns: dict[str, int], splits: dict[str, int], width: int, name: str) -> LabelRow:
    place = f"{name}, line {row.line}"
    if len(row.cells) > width:
        raise InvalidInput(
            f"{place}: the cell {row.cells[-1]!r:.80} has no heading above it. "
            "Quote any cell that holds a comma."
        )
    cells = {column: row.cell(position) for column, position in columns.items()}
    if not (file := clean_path(cells["file"])):
        raise InvalidInput(f"{place} names no file. Fill it in, or remove the row.")
    sides = {}
    for split, position in splits.items():
        if (text := row.cell(position)) not in _NO_VALUE:
            if text.casefold() not in SIDES:
                raise InvalidInput(
                    f"{place}: the split {text!r:.80} is unknown. Write train, test or nothing."
                )
            sides[split] = SIDES[text.casefold()]
    label, group, mask = (cells.get(column, "") for column in ("label", "group", "mask"))
    try:
        return LabelRow(
            file,
            clean_label(label) if label else None,
            None if group in _NO_VALUE else clean_label(group),
            sides,
            None if mask in _NO_VALUE else clean_path(mask),
            place,
        )
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from error


def merge_rows(rows: Iterable[LabelRow]) -> list[LabelRow]:
    """One row per file. Rows may add to each other, but not disagree."""
    merged: dict[str, LabelRow] = {}
    for row in rows:
        first = merged.setdefault(row.file, row)
        if first is row:
            continue
        pairs = [("label", first.label, row.label), ("group", first.group, row.group)]
        pairs += [("mask", first.mask, row.mask)]
        pairs += [("split", first.splits.get(split), side) for split, side in row.splits.items()]
        for what, one, other in pairs:
            if one and other and label_key(one) != label_key(other):
                raise InvalidInput(
                    f"{row.file} is repeated with the {what} {one!r} ({first.place}) and {other!r} "
                    f"({row.place}). Keep one."
                )
        merged[row.file] = replace(
            first,
            label=first.label or row.label,
            group=first.group or row.group,
            splits=first.splits | row.splits,
            mask=first.mask or row.mask,
        )
    return list(merged.values())


def match_rows(rows: Sequence[LabelRow], paths: Sequence[str]) -> list[tuple[LabelRow, str | None]]:
    """Pairs each row with the path that it names, or with None. Raises InvalidInput where that is ambiguous.

    A row names the path equal to it; failing that, the one that ends with it or that it ends with; failing
    that, the only one with its base name. Letter case and the image suffix are ignored only where nothing
    else matches.
    """
    counts = Counter(paths)
    files = dict.fromkeys(row.file for row in rows)
    found = {file: [file] * counts[file] for file in files if file in counts}
    for spelling in (str, str.casefold, _without_suffix):
        if left := [file for file in files if file not in found]:
            taken = {path for matches in found.values() for path in matches}
            index = _PathIndex(paths, taken, spelling)
            names = Counter(posixpath.basename(spelling(file)) for file in files)
            for file in left:
                if matches := index.find(spelling(file), names[posixpath.basename(spelling(file))] == 1):
                    found[file] = matches
    claims: dict[str, LabelRow] = {}
    for row in rows:
        matches = found.get(row.file, [])
        if len(matches) > 1:
            raise InvalidInput(
                f"{row.place}: {row.file!r} is ambiguous, as it matches {len(matches)} images, such as "
                f"{matches[0]!r} and {matches[1]!r}. Give each image a path of its own, and write that path."
            )
        if matches and (rival := claims.setdefault(matches[0], row)).file != row.file:
            raise InvalidInput(
                f"{matches[0]!r} is ambiguous, as it matches both {rival.file!r} ({rival.place}) and "
                f"{row.file!r} ({row.place}). Send the images in their folders."
            )
    return [(row, found[row.file][0] if row.file in found else None) for row in rows]


def _without_suffix(path: str) -> str:
    return IMAGE_SUFFIX.sub("", path).casefold()


def _endings(path: str) -> list[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


class _PathIndex:
    def __init__(self, paths: Sequence[str], taken: set[str], spelling: Callable[[str], str]) -> None:
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self._folders = {_folder_name(spelling(path)) for path in paths} - {""}
        for path in paths:
            if path not in taken:
                self._whole[spelling(path)].append(path)
                for ending in _endings(spelling(path)):
                    self._by_ending[ending].append(path)

    def find(self, file: str, has_unique_name: bool) -> list[str]:
        if matches := self._whole.get(file) or self._by_ending.get(file):
            return matches
        for ending in _endings(file):
            if ending in self._whole:
                return self._whole[ending]
        # tumor/1.png is not stroma/1.png when there is a folder named tumor.
        if not has_unique_name or _folder_name(file) in self._folders:
            shared = [ending for ending in _endings(file)[:-1] if ending in self._by_ending]
            return self._by_ending[shared[0]] if shared and has_unique_name else []
        return self._by_ending.get(posixpath.basename(file), [])


def _folder_name(path: str) -> str:
    return posixpath.basename(posixpath.dirname(path))
