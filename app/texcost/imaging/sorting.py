"""Sorts the files of an upload into images, label tables, annotations and clutter."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from texcost.errors import InvalidInput, LimitExceeded, about
from texcost.imaging.annotations import Annotation, annotation_in, stem_of
from texcost.imaging.formats.request import Request
from texcost.imaging.label_table import IMAGE_SUFFIX, SIDES, LabelTable, Side
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.row_matching import ImageNames
from texcost.imaging.table_reading import group_names, labels_in_table
from texcost.imaging.uploads import Entry, SetAside, Skipped
from texcost.tables import Table, is_workbook, read_table

_SYSTEM_FILE = re.compile(
    r"(^|/)(\.|~\$|(__macosx|@eadir|__pycache__|\$recycle\.bin|system volume information)/"
    r"|((eh)?thumbs\.db|desktop\.ini|icon%0d|dicomdir)$)"
)
_DOCUMENT = re.compile(
    r"(^|/)(readme|licen[cs]e|copying|citation|changelog|\w+sums)$"
    r"|\.(md|rst|pdf|docx?|pptx?|rtf|html?|xml|(geo)?jsonl?|ya?ml|toml|ini|cfg|log|bib|py|ipynb|m|r|sh|bat|exe"
    r"|lnk|url|md5|sha\d+|tfw|prj|ovr|xmp|bak"
    r"|shp|shx|dbf|cpg|qix|sbn|sbx|names)$"
)
_TABLE = re.compile(r"\.(csv|tsv|tab|txt|lst|list|xls[xmb]?|ods|numbers)$")
_IS_READ = re.compile(rf"{_TABLE.pattern}|(xml|jsonl?)$")
_LABELS = re.compile(r"labels?\.(csv|tsv|xls[xmb]?|ods)")
_PROSE = re.compile(r"(readme|licen[cs]e|notes?\.txt|citation|changelog)")
_OUTPUT = re.compile(r"predict|result|submission|output")
_JSON_LABELS = re.compile(r'"(labels?|class|category|choices|target)"\s*:', re.IGNORECASE)
_TEXT_START = re.compile(rb"\xff\xfe|\xfe\xff|[^\x00-\x08]{512}|[^\x00-\x08]*\Z")
OUTPUT_REASON = "It looks like a program's output. To use it as a label table, name it labels.csv."
_NEEDED_COLUMNS = "a header with the column file, and label, group, split or mask"


@dataclass(frozen=True)
class Sorted:
    images: list[Entry] = field(default_factory=list)
    """Whatever may be an image. The decoder has the last word."""
    tables: dict[Entry, LabelTable] = field(default_factory=dict)
    annotations: list[Annotation] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    unread: dict[Entry, str] = field(default_factory=dict)
    """Files that may hold the labels but were not read, each with what the sender can do about it."""


def sort_entries(entries: Sequence[Entry], chosen: Mapping[str, str], limits: ImagingLimits) -> Sorted:
    """`chosen` has the headings that the user gave, by column."""
    result, others = Sorted(), []
    for entry in entries:
        if _SYSTEM_FILE.search(entry.path.casefold()):
            result.skipped.append(SetAside(entry.path, "It is a hidden or system file."))
        elif IMAGE_SUFFIX.search(entry.path) or (may_be_image(entry.path) and not _is_loose_table(entry)):
            result.images.append(entry)
        else:
            others.append(entry)
    paths = [entry.path for entry in result.images]
    names, stems = ImageNames(paths), set(map(stem_of, paths)) if others else set()
    for entry in others:
        if _IS_READ.search(entry.path.casefold()):
            with about(entry.path):
                Request(limits).check_bytes(entry.size)
        try:
            annotation = annotation_in(entry, stems)
        except InvalidInput as error:
            result.skipped.append(Skipped(entry.path, str(error)))
            continue
        if annotation:
            result.annotations.append(annotation)
        elif isinstance(found := _identify(entry, names, chosen, result.unread), LabelTable):
            result.tables[entry] = found
        else:
            result.skipped.append(SetAside(entry.path, found))
    return result


def may_be_image(path: str) -> bool:
    """Judging by the name alone: not a hidden file, a table or a document."""
    return not any(pattern.search(path.casefold()) for pattern in (_SYSTEM_FILE, _TABLE, _DOCUMENT))


def side_of(table: Entry) -> Side | None:
    """`train.csv` and `test_labels.csv` list one side of the default split."""
    return SIDES.get(posixpath.basename(table.path).casefold().rpartition(".")[0].removesuffix("_labels"))


def is_output(table: Entry) -> bool:
    """Whether it is named as a program's output is, and lies among the files of an archive or a folder."""
    return bool(_OUTPUT.search(posixpath.basename(table.path).casefold())) and not _was_sent_alone(table)


def _was_sent_alone(entry: Entry) -> bool:
    return entry.archive is None and "/" not in entry.path


def _is_loose_table(entry: Entry) -> bool:
    """A browser may call a part `blob`."""
    if not _was_sent_alone(entry):
        return False
    data = entry.read()
    return is_workbook(data) or bool(
        data and _TEXT_START.match(data[:512]) and not re.match(rb"P[1-6]\s", data)
    )


def _identify(
    entry: Entry, images: ImageNames, chosen: Mapping[str, str], unread: dict[Entry, str]
) -> LabelTable | str:
    """The file's rows, or the reason to skip it. Adds to `unread`."""
    name = posixpath.basename(entry.path).casefold()
    if name.endswith((".json", ".jsonl")):
        text = entry.read().decode(errors="replace")
        if ("label" in name or _JSON_LABELS.search(text)) and images.are_listed_in(text):
            unread[entry] = "JSON is not read as a label table. Send its labels as CSV."
    if _DOCUMENT.search(name) or _PROSE.match(name):
        return f"It is not an image, but a {name.rpartition('.')[2].upper()} file."
    # Going on without a table that was meant to be used would label or split the images wrongly.
    required = bool(_LABELS.fullmatch(name)) or (
        _was_sent_alone(entry) and bool(_TABLE.search(name)) and not re.search(r"cost|\.txt$", name)
    )

    def fits(sheet: Table) -> bool:
        return labels_in_table(sheet, entry.path, images, chosen) is not None

    try:
        table = read_table(entry.read(), entry.path, fits)
    except InvalidInput as error:
        if required or isinstance(error, LimitExceeded) or _may_list(entry, images):
            raise
        return f"It is not an image, and cannot be read as a table. {error}"
    try:
        found = labels_in_table(table, entry.path, images, chosen)
    except InvalidInput:
        if is_output(entry):
            return OUTPUT_REASON
        raise
    if found and (
        found.candidates or side_of(entry) or found.is_label_column_empty or not found.says_nothing
    ):
        return found
    headings, groups = group_names(table)
    if groups and not groups.isdisjoint(images.folders):
        unread[entry] = (
            f"It has the headings {', '.join(headings):.300}, and no row for each image. Add them."
        )
    if required:
        first = ", ".join((found.headings if found else table.rows[0].cells) if table.rows else ["nothing"])
        raise InvalidInput(
            f"{entry.path} is not a label table. It needs {_NEEDED_COLUMNS}, but starts with {first:.300}. "
            "Say which heading is which with file_column, label_column and group_column."
        )
    if "cost" in name:
        return "It is not a label table. Costs are sent to /cost-matrices."
    return f"It is not an image, nor a label table, which has {_NEEDED_COLUMNS}."


def _may_list(entry: Entry, images: ImageNames) -> bool:
    """Whether a table that cannot be read may be the one that labels the images."""
    data = entry.read()
    if is_workbook(data):
        return "cost" not in entry.path.casefold()
    return images.are_listed_in(data.replace(b"\0", b"").decode("latin-1"))
