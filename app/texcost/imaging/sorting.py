"""Sorts the files of an upload into images, label tables and clutter."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from texcost.errors import InvalidInput
from texcost.imaging.label_table import IMAGE_SUFFIX, LabelTable, labels_in_table
from texcost.imaging.uploads import Entry, SetAside, Skipped
from texcost.tables import read_table

_SYSTEM_FILE = re.compile(
    r"(^|/)(\.|~\$|(__macosx|@eadir|__pycache__|\$recycle\.bin|system volume information)/"
    r"|((eh)?thumbs\.db|desktop\.ini|icon%0d|dicomdir)$)"
)
_DOCUMENT = re.compile(
    r"(^|/)(readme|licen[cs]e|copying|citation|changelog|\w+sums)$"
    r"|\.(md|rst|pdf|docx?|pptx?|rtf|html?|xml|(geo)?jsonl?|ya?ml|toml|ini|cfg|log|bib|py|ipynb|m|r|sh|bat|exe"
    r"|lnk|url|md5|sha\d+|tfw|prj|ovr|xmp|bak)$"
)
_ANNOTATION_FOLDER = re.compile(r"(^|/)ground[ _-]?truth/")
_TABLE = re.compile(r"\.(csv|tsv|tab|txt)$")
_WORKBOOK = re.compile(r"\.(xls[xmb]?|ods|numbers)$")
_LABELS = re.compile(r"labels?\.(csv|tsv|xls[xmb]?|ods)")
_OUTPUT = re.compile(r"predict|result|submission|output")
_TEXT_START = re.compile(rb"\xff\xfe|\xfe\xff|[^\x00-\x08]{512}|[^\x00-\x08]*\Z")
_NEEDED_COLUMNS = "a header with the column file, and label, group, split or mask"


@dataclass(frozen=True)
class Sorted:
    images: list[Entry] = field(default_factory=list)
    """Whatever may be an image. The decoder has the last word."""
    tables: dict[Entry, LabelTable] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)


def sort_entries(entries: Sequence[Entry]) -> Sorted:
    result = Sorted()
    for entry in entries:
        found = _identify(entry)
        if isinstance(found, LabelTable):
            result.tables[entry] = found
        elif found:
            result.skipped.append(SetAside(entry.path, found))
        else:
            result.images.append(entry)
    return result


def may_be_image(path: str) -> bool:
    """Judging by the name alone: not a hidden file, a table or a document."""
    clutter = _SYSTEM_FILE, _TABLE, _WORKBOOK, _DOCUMENT
    return not any(pattern.search(path.casefold()) for pattern in clutter)


def _identify(entry: Entry) -> LabelTable | str | None:
    """The file's rows, the reason to skip it, or None if it may be an image."""
    path = entry.path.casefold()
    if _SYSTEM_FILE.search(path):
        return "It is a hidden or system file."
    if _ANNOTATION_FOLDER.search(path) and IMAGE_SUFFIX.search(path):
        return "It is in a ground truth folder, so it marks a defect and does not show one."
    if IMAGE_SUFFIX.search(path):
        return None
    name = posixpath.basename(path)
    sent_alone = entry.archive is None and "/" not in path
    # Going on without a table that was meant to be used would label or split the images wrongly.
    required = bool(_LABELS.fullmatch(name)) or (sent_alone and not re.search(r"cost|readme|\.txt$", name))
    if _WORKBOOK.search(name):
        reason = "a workbook. Save the sheet as CSV UTF-8 to use it as a label table."
        if required and (sent_alone or _LABELS.fullmatch(name)):
            raise InvalidInput(f"{entry.path} is {reason}")
        return f"It is {reason}"
    if _TABLE.search(name):
        if _OUTPUT.search(name) and not sent_alone:
            return "It looks like a program's output. To use it as a label table, name it labels.csv."
        if table := _label_table(entry, required):
            return table
        if required:
            raise InvalidInput(f"{entry.path} is not a label table. It needs {_NEEDED_COLUMNS}.")
        if "cost" in name:
            return "It is not a label table. Costs are sent to /cost-matrices."
        return f"It is not an image, nor a label table, which has {_NEEDED_COLUMNS}."
    if (
        sent_alone
        and _TEXT_START.match(entry.read()[:512])
        and (table := _label_table(entry, required=False))
    ):
        return table
    return (
        f"It is not an image, but a {name.rpartition('.')[2].upper()} file."
        if _DOCUMENT.search(path)
        else None
    )


def _label_table(entry: Entry, required: bool) -> LabelTable | None:
    try:
        table = read_table(entry.read(), entry.path)
    except InvalidInput:
        if required:
            raise
        return None
    return labels_in_table(table, entry.path)
