"""Reads a table that names images: finds its header, and what each column holds."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from texcost.errors import InvalidInput
from texcost.imaging.label_table import DEFAULT_SPLIT, IMAGE_SUFFIX, SIDES, LabelRow, LabelTable
from texcost.imaging.row_matching import ImageNames
from texcost.imaging.uploads import clean_path
from texcost.labels import clean_label, is_missing, label_key
from texcost.tables import ERROR_CELL, HEADER_SEARCH_ROWS, Row, Table, heading_key

_ID = "(id|no|nr|num|number|code|name|key|uid|ref|identifier)"
_HEADINGS = {
    "file": "file filename filepath path (image|img)(path|file|filename|name) image img fname "
    "(image|img|file)id name id",
    "label": "label class classname labelname classlabel category labels target diagnosis classid "
    "(category|target)name (label|category)id",
    "group": " ".join(f"{word}{_ID}?|id{word}" for word in ("group", "patient", "subject", "case", "slide"))
    + f" (pat|pt|subj|participant|person|donor|animal|specimen|lesion|study|wafer){_ID}"
    + "|participant|donor|pid|mrn",
    "mask": "mask maskfile maskpath maskfilename",
}
"""For each column, the headings that it may have. Where a table has several, the earliest here wins."""
_PATTERNS = [(column, each) for column, patterns in _HEADINGS.items() for each in patterns.split()]
_ANY_HEADING = re.compile("|".join(f"({each.replace('(', '(?:')})" for _, each in _PATTERNS))
_VAGUE_FILE_HEADINGS = {"name", "id"}
_SPLIT_HEADINGS = {"split", "set", "subset", "partition"}
_LIKELY_LABEL = re.compile(
    r"dx|level|grade|choice|finding|species|(ground)?truth|defect(type|class|name)?|.+(label|class)"
)
_NO_LABEL = re.compile(
    r"(image|img|file)?(width|height|size|bytes|format|url|hash)|age|sex|gender|date|time(stamp)?|year|notes?"
    r"|comments?|remarks?|caption|description|md5|sha\d*|licen[cs]e|source|site|scanner|camera|fold|index"
    r"|(machine|device|sensor|instrument|operator|annotator|inspector|hospital|clinic|cent(er|re))(id)?"
    r"|magnification|resolution|exposure|stain|shift|unnamed\d+|x|y"
)
_NO_NAMES = re.compile(r"|index|unnamed\d+|age|.*(cost|count|weight).*")
_UNIT = re.compile(r"\(.*\)|\[.*\]|-")
_FLAGS = {"1": True, "true": True, "0": False, "false": False, "": False}
_FEW_ROWS = 8
"""In a longer table, a column with no value twice holds no classes."""
_MOST_GRADES = 12

Columns = dict[str, int]
"""The position of the `file` column, and of `label`, `group` and `mask` where there are such."""


def labels_in_table(
    table: Table, name: str, images: ImageNames, chosen: Mapping[str, str]
) -> LabelTable | None:
    """None if the table names no images. `chosen` has the headings that the user gave, by column."""
    rows = _split_at_spaces(table.rows)
    found = _under_known_header(rows, name, images, chosen) or _under_any_header(rows, images, chosen)
    if found is None:
        return None
    header, body, columns = found
    if not header.line and len(header.cells) == 2 and rows is table.rows and columns == {"file": 0}:
        columns["label"] = 1
    splits = _split_columns(header)
    keys = _keys(header)
    for position in (*columns.values(), *splits.values()):
        if keys[position] and keys.count(keys[position]) > 1:
            raise InvalidInput(
                f"{name}, line {header.line}: the column {header.cells[position]!r} is repeated. Keep one."
            )
    labels = label_cells([row.cell(columns["label"]) for row in body]) if "label" in columns else []
    read = [
        _read_row(row, labels[at] if labels else "", columns, splits, len(header.cells), name)
        for at, row in enumerate(body)
    ]
    used = {*columns.values(), *splits.values()}
    unused = {
        text: [row.cell(at) for row in body]
        for at, text in enumerate(header.cells)
        if text and at not in used
    }
    result = LabelTable(read, list(filter(None, header.cells)), list(unused), has_header=bool(header.line))
    if any(labels):
        return result
    candidates = {text: label_cells(cells) for text, cells in unused.items() if _may_be_classes(text, cells)}
    likely = [text for text in candidates if _LIKELY_LABEL.fullmatch(heading_key(text))]
    if not header.line and len(header.cells) == 2:
        likely = list(candidates)
    if header.line and (one_hot := _one_hot(unused)):
        candidates, likely = candidates | one_hot, likely + list(one_hot)
    return replace(
        result,
        candidates=candidates,
        likely=likely[0] if len(likely) == 1 and not labels else None,
        is_label_column_empty=bool(labels),
    )


def group_names(table: Table) -> tuple[list[str], set[str]]:
    """The headings and the groups of a table that labels groups, such as patients, and not images."""
    for top, header in enumerate(table.rows[:HEADER_SEARCH_ROWS]):
        if {"group", "label"} <= (columns := _known_columns(header, {})).keys():
            return list(header.cells), {
                label_key(row.cell(columns["group"])) for row in table.rows[top + 1 :]
            }
    return [], set()


def label_cells(cells: Sequence[str]) -> list[str]:
    """With those that stand for no value emptied. A dash is a class where a plus sign is one too."""
    values = set(cells)
    missing = {text for text in values if is_missing(text) or (text == "-" and "+" not in values)}
    return ["" if text in missing else text for text in cells]


def _split_at_spaces(rows: list[Row]) -> list[Row]:
    """Lines of `path label`, as Caffe and its heirs read them. A path may hold spaces."""
    if any(len(row.cells) > 1 for row in rows):
        return rows
    split = []
    for row in rows:
        words = row.cells[0].split()
        end = next((at for at, word in enumerate(words) if IMAGE_SUFFIX.search(word)), 0) + 1
        split.append(Row(row.line, (" ".join(words[:end]), *words[end:])))
    return split


def _under_known_header(
    rows: list[Row], name: str, images: ImageNames, chosen: Mapping[str, str]
) -> tuple[Row, list[Row], Columns] | None:
    """Under the first row that has a heading for the file, and for a label, group, split or mask."""
    for top, header in enumerate(rows[:HEADER_SEARCH_ROWS]):
        columns = _known_columns(header, chosen)
        if "file" in columns and (len(columns) > 1 or _split_columns(header)):
            body = _body(header, rows[top + 1 :])
            if not body:
                raise InvalidInput(f"{name} has a header but no rows. Add a row for each image.")
            return header, body, _with_file_column(columns, header, body, images, chosen)
    return None


def _under_any_header(
    rows: list[Row], images: ImageNames, chosen: Mapping[str, str]
) -> tuple[Row, list[Row], Columns] | None:
    """Where only the cells can show that the table names images. A missing header has the line 0."""
    if not rows:
        return None
    usual = Counter(len(row.cells) for row in rows[::-1]).most_common(1)[0][0]
    tops = [top for top, row in enumerate(rows[:HEADER_SEARCH_ROWS]) if len(row.cells) >= usual]
    if not tops:
        return None
    named = [{text for row in rows if _is_name(text := row.cell(at), images)} for at in range(usual)]
    file = max(range(usual), key=lambda at: (any(map(IMAGE_SUFFIX.search, named[at])), len(named[at])))
    top = next((top for top in tops if rows[top].cell(file) in named[file]), len(rows))
    above = [at for at in tops if at < top]
    if above:
        top = max(above, key=lambda at: len(_known_columns(rows[at], chosen)))
        header, body = rows[top], _body(rows[top], rows[top + 1 :])
    else:
        body = [row for at, row in enumerate(rows) if at >= top or row.cell(file) in named[file]]
        header = Row(0, tuple(f"column {at + 1}" for at in range(max(len(row.cells) for row in body))))
    columns = _with_file_column(_known_columns(header, chosen), header, body, images, chosen)
    if "file" not in columns:
        return None
    cells = [row.cell(columns["file"]) for row in body]
    is_headed = _known_columns(header, chosen).get("file") == columns["file"]
    is_table = (is_headed and ("file" in chosen or not images.paths)) or _name_images(cells, images)
    return (header, body, columns) if is_table and body else None


def _name_images(cells: list[str], images: ImageNames) -> bool:
    """A table may list more images than were sent, or fewer."""
    named = sum(_is_name(cell, images) for cell in cells)
    if all(map(str.isdigit, cells)):
        # The numbers of classes or of rows may be the names of a few images by chance.
        return 2 * named >= len(images.paths) > 0 and (len(cells) >= _FEW_ROWS or named == len(cells))
    return 2 * named >= min(len(cells), len(images.paths) or len(cells))


def _is_name(text: str, images: ImageNames) -> bool:
    return bool(IMAGE_SUFFIX.search(text)) or text in images


def _body(header: Row, rows: list[Row]) -> list[Row]:
    body = [row for row in rows if row.cells != header.cells]
    if body and all(_UNIT.fullmatch(cell) for cell in body[0].cells if cell):
        body = body[1:]
    if body and all(len(row.cells) <= len(header.cells) + 1 for row in body):
        first, file = body[0], _known_columns(header, {}).get("file", 0)
        if len(first.cells) > len(header.cells) and IMAGE_SUFFIX.search(first.cell(file + 1)):
            return [Row(row.line, row.cells[1:]) for row in body]  # R gives row names no heading.
    return body


def _with_file_column(
    columns: Columns, header: Row, body: list[Row], images: ImageNames, chosen: Mapping[str, str]
) -> Columns:
    """A heading such as `id` gives way to a column that names more of the images."""
    keys, known = _keys(header), columns.get("file")
    if known is not None and (
        keys[known] == heading_key(chosen.get("file", ""))
        or (keys[known] not in _VAGUE_FILE_HEADINGS and any(row.cell(known) in images for row in body))
    ):
        return columns

    def evidence(at: int) -> tuple[int, bool, bool]:
        cells = [row.cell(at) for row in body]
        has_suffix = any(map(IMAGE_SUFFIX.search, cells))
        is_a_figure = not has_suffix and _NO_NAMES.fullmatch(keys[at])
        is_per_image = at == known or has_suffix or len(set(cells)) == len(cells)
        count = images.count(cells) if is_per_image and not is_a_figure else 0
        return count, has_suffix, at == known

    others = {columns.get("label"), columns.get("mask")}
    ranked = {at: evidence(at) for at in range(len(keys)) if at not in others}
    best = max(ranked, key=ranked.__getitem__, default=None)
    if best is None or not any(ranked[best][:2]) or (known is not None and not ranked[best][0]):
        return columns
    return {column: at for column, at in columns.items() if at != best} | {"file": best}


def _known_columns(header: Row, chosen: Mapping[str, str]) -> Columns:
    keys = _keys(header)
    columns = {
        column: keys.index(heading_key(text)) for column, text in chosen.items() if heading_key(text) in keys
    }
    for _, at, column in sorted(
        (found[0], at, found[1]) for at, key in enumerate(keys) if (found := _heads(key))
    ):
        if column not in columns and at not in columns.values():
            columns[column] = at
    return columns


def _heads(key: str) -> tuple[int, str] | None:
    """The heading's place in the order of preference, and the column that it heads."""
    match = _ANY_HEADING.fullmatch(key)
    return (match.lastindex, _PATTERNS[match.lastindex - 1][0]) if match and match.lastindex else None


def _split_columns(header: Row) -> dict[str, int]:
    keys, splits = _keys(header), {}
    for position, key in enumerate(keys):
        if key in _SPLIT_HEADINGS and (key == "split" or "split" not in keys):
            splits[DEFAULT_SPLIT] = position
        elif key.startswith("split"):
            splits[re.sub(r"[^a-z0-9._-]+", "_", header.cells[position].lower())[:64]] = position
    return splits


def _keys(header: Row) -> list[str]:
    return list(map(heading_key, header.cells))


def _may_be_classes(heading: str, cells: list[str]) -> bool:
    values = set(label_cells(cells)) - {""}
    if not values or _NO_LABEL.fullmatch(heading_key(heading)) or any(map(IMAGE_SUFFIX.search, values)):
        return False
    is_measure = len(values) > _MOST_GRADES and all(
        re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", text) for text in values
    )
    return not is_measure and not len(values) == len(cells) >= _FEW_ROWS


def _one_hot(columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """The columns of 0s and 1s as one column of their headings, if every row has a single 1 among them."""
    flags = {
        heading: [_FLAGS[label_key(cell)] for cell in cells]
        for heading, cells in columns.items()
        if all(label_key(cell) in _FLAGS for cell in set(cells))
    }
    marked = [
        [heading for heading, flag in zip(flags, row, strict=True) if flag]
        for row in zip(*flags.values(), strict=True)
    ]
    if (
        len(flags) < 2
        or any(len(headings) != 1 for headings in marked)
        or {*map(heading_key, flags)} <= {*SIDES}
    ):
        return {}
    return {", ".join(flags): label_cells([headings[0] for headings in marked])}


def _read_row(
    row: Row, label: str, columns: Columns, splits: dict[str, int], width: int, name: str
) -> LabelRow:
    place = f"{name}, line {row.line}"
    if len(row.cells) > width:
        raise InvalidInput(
            f"{place}: the cell {row.cells[-1]!r:.80} has no heading above it. "
            "Quote any cell that holds a comma."
        )
    for text in map(row.cell, (*columns.values(), *splits.values())):
        if ERROR_CELL.fullmatch(text) and not is_missing(text):
            raise InvalidInput(f"{place}: a formula gave {text} there. Put it right, or empty the cell.")
    if not (file := clean_path(row.cell(columns["file"]))):
        raise InvalidInput(f"{place} names no file. Fill it in, or remove the row.")
    sides = {}
    for split, position in splits.items():
        if side := _value(row, position):
            if side.casefold() not in SIDES:
                raise InvalidInput(
                    f"{place}: the split {side!r:.80} is unknown. Write train, test or nothing."
                )
            sides[split] = SIDES[side.casefold()]
    group, mask = _value(row, columns.get("group")), _value(row, columns.get("mask"))
    try:
        return LabelRow(
            file,
            clean_label(label) if label else None,
            group and clean_label(group),
            sides,
            mask and clean_path(mask),
            place,
        )
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from error


def _value(row: Row, position: int | None) -> str | None:
    """A group, split or mask. `None` and `-` may be classes, but are none of these."""
    text = "" if position is None else row.cell(position)
    return None if is_missing(text) or text in ("None", "none", "-") else text
