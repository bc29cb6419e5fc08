"""Tables as spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from texcost.errors import InvalidInput
from texcost.labels import tidy

HEADER_SEARCH_ROWS = 50
"""How far down a header may lie, under titles and notes."""

_DELIMITERS = "\t;,|"
"""In order of preference: a semicolon table may hold decimal commas, but seldom the reverse."""
_FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|'*[\t\r\n]")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def heading_words(text: str) -> list[str]:
    """The words of a heading, however they are joined: `FileName`, `file_name` and `File name` agree."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: tuple[str, ...]
    """Trimmed. The last one is not empty."""

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    """Titles and the header included; empty rows and `# comments` left out."""
    delimiter: str


def read_text(data: bytes, name: str) -> str:
    if data.startswith(_WORKBOOK_SIGNATURES):
        raise InvalidInput(
            f"{name} is a workbook (.xlsx, .xls, .ods) or a zip archive, not text. Save it as CSV UTF-8."
        )
    from bs4 import UnicodeDammit

    # A byte-order mark decides, and then the first encoding that fits. Guessing by statistics garbles labels.
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InvalidInput(
            f"{name} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. Save it "
            "as CSV UTF-8."
        )
    return text


def read_table(data: bytes, name: str) -> Table:
    """`name` is what messages call the table."""
    return parse_table(read_text(data, name), name)


def parse_table(text: str, name: str) -> Table:
    text = text.rstrip("\x1a")
    declared = re.match(r'\s*"?sep=([^\r\n])"?[^\w\r\n]*(?=[\r\n])', text, re.IGNORECASE)
    delimiter = declared[1] if declared else _delimiter_of(text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    has_odd_quote = text.count('"') % 2
    try:
        for record in reader:
            cells = [_cell_text(cell) for cell in record]
            if has_odd_quote and any("\n" in cell and delimiter in cell for cell in record):
                raise csv.Error("a quotation mark is never closed")
            while cells and not cells[-1]:
                cells.pop()
            if cells and not (len(cells) == 1 and re.match(r"#+(\s|$)|```", cells[0])):
                rows.append(Row(line, tuple(cells)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(f"{name}, line {line}: {error}. Check the quotation marks there.") from error
    return Table(rows[1:] if declared else rows, delimiter)


def _delimiter_of(text: str) -> str:
    """The most preferred delimiter that cuts most of the first rows into the same number of cells."""
    sample = text[: 1 << 16]
    agreeing = {}
    for delimiter in _DELIMITERS:
        records = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(cells) for cells in islice(records, 200) if sum(map(bool, cells)) > 1)
        agreeing[delimiter] = max(widths.values(), default=0)
    most = max(agreeing.values())
    return next(each for each in _DELIMITERS if agreeing[each] > 0.7 * most) if most else ","


def _cell_text(cell: str) -> str:
    """Undoes the two ways of keeping a spreadsheet from reading text as a formula or a number."""
    text = tidy(cell)
    if text.startswith("'") and _FORMULA.match(text):
        return text[1:]
    if len(text) > 2 and text.startswith('="') and text.endswith('"'):
        return text[2:-1]
    return text


def write_csv(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` removes."""
    output = io.StringIO()
    csv.writer(output, quoting=csv.QUOTE_MINIMAL).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return output.getvalue()
