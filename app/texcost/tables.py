"""Tables as spreadsheets save them."""

import csv
import io
import json
import re
import subprocess
import sys
import zipfile
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from texcost import workbooks
from texcost.errors import InvalidInput, LimitExceeded
from texcost.labels import is_garbled, tidy

HEADER_SEARCH_ROWS = 50
"""How far down a header may lie, under titles and notes."""

ERROR_CELL = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|UNCALCULATED)!)")
"""What stands in a cell whose formula has no result."""

_DELIMITERS = "\t;,|"
"""In order of preference: a semicolon table may hold decimal commas, but seldom the reverse."""
_FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|'*[\t\r\n]")
_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ODS_TYPE = b"application/vnd.oasis.opendocument.spreadsheet"
_MAX_SECONDS = 120


def heading_words(text: str) -> list[str]:
    """The words of a heading, however they are joined: `FileName`, `file_name` and `File name` agree."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def heading_key(text: str) -> str:
    return "".join(heading_words(text))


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
    """Empty for a sheet of a workbook."""
    comments: list[str] = field(default_factory=list)


def _has_columns(table: Table) -> bool:
    return sum(len(row.cells) > 1 for row in table.rows) > 1


def is_workbook(data: bytes) -> bool:
    """Whether the bytes are an .xlsx, .xlsb, .xls or .ods file, whatever it is called."""
    if data.startswith(_COMPOUND_FILE):
        streams = ("Workbook\0", "Book\0", "EncryptedPackage\0")
        return any(stream.encode("utf-16-le") in data for stream in streams)
    if not data.startswith(_ZIP):
        return False
    try:
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False
    return bool({"xl/workbook.xml", "xl/workbook.bin"} & set(names)) or _ODS_TYPE in data[:128]


def read_table(data: bytes, name: str, fits: Callable[[Table], bool] = _has_columns) -> Table:
    """Reads text or a workbook. `name` is what messages call the table.

    Of several sheets, the one that `fits` is read. If none does, the table is empty.
    """
    if not is_workbook(data):
        return parse_table(read_text(data, name), name)
    sheets = _read_sheets(data, name)
    if len(sheets) > 1:
        sheets = {title: table for title, table in sheets.items() if fits(table)}
    if len(sheets) > 1:
        raise InvalidInput(
            f"{name} has several sheets that could be meant: {', '.join(map(repr, sheets)):.300}. "
            "Delete or hide all but one, or save that one as CSV UTF-8."
        )
    return next(iter(sheets.values()), Table([], ""))


def _read_sheets(data: bytes, name: str) -> dict[str, Table]:
    """The visible sheets that hold something."""
    command = [sys.executable, "-P", workbooks.__file__]
    try:
        reply = json.loads(
            subprocess.run(command, input=data, capture_output=True, timeout=_MAX_SECONDS, check=True).stdout
        )
    except subprocess.SubprocessError as error:
        raise LimitExceeded(
            f"{name} is too large to read, or damaged. A workbook may unpack to "
            f"{workbooks.MAX_EXPANDED_BYTES >> 20} MiB, and a sheet may span {workbooks.MAX_CELLS:,} cells. "
            "Delete any stray cell far from the table, or save the sheet as CSV UTF-8."
        ) from error
    if isinstance(reply, str):
        raise InvalidInput(
            f"{name} is a workbook that cannot be read: {reply:.200}. Save the sheet as CSV UTF-8."
        )
    tables = {title: _table(sheet, "") for title, sheet in reply.items()}
    return {title: table for title, table in tables.items() if table.rows}


def read_text(data: bytes, name: str) -> str:
    """A byte-order mark names the encoding. Without one it is UTF-8, or else Windows-1252."""
    if data.startswith((_ZIP, _COMPOUND_FILE)):
        raise InvalidInput(
            f"{name} is an archive, a document or a damaged workbook, not a table. Save it as CSV UTF-8."
        )
    from bs4 import UnicodeDammit

    # Guessing by statistics garbles short labels, so a guess from beyond these encodings is not taken.
    read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = read.unicode_markup or "", read.original_encoding or "utf-8"
    is_western = encoding == "windows-1252" and not (data.startswith(BOM_UTF8) or is_garbled(text))
    if "\0" in text or not (is_western or encoding.startswith("utf-")):
        raise InvalidInput(
            f"{name} is not text in UTF-8, in UTF-16 with a byte-order mark, or plainly in Windows-1252, so "
            "its letters cannot be told. Save it as CSV UTF-8."
        )
    if (lost := text.find("\ufffd")) >= 0:
        raise InvalidInput(
            f"{name}, line {len(text[: lost + 1].splitlines())}: a letter cannot be read, or was lost when "
            "the file was saved. Save the original as CSV UTF-8."
        )
    return text


def parse_table(text: str, name: str) -> Table:
    text = text.rstrip("\x1a")
    declared = re.match(r'\s*"?sep=([^\r\n])"?[^\w\r\n]*(?=[\r\n])', text, re.IGNORECASE)
    delimiter = declared[1] if declared else _delimiter_of(text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    records, line = [], 1
    has_odd_quote = text.count('"') % 2
    try:
        for record in reader:
            if has_odd_quote and any("\n" in cell and delimiter in cell for cell in record):
                raise csv.Error("a quotation mark is never closed")
            records.append((line, record))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(f"{name}, line {line}: {error}. Check the quotation marks there.") from error
    table = _table(records, delimiter)
    return Table(table.rows[1:], delimiter, table.comments) if declared else table


def _table(records: Iterable[tuple[int, Sequence[str]]], delimiter: str) -> Table:
    table = Table([], delimiter)
    for line, record in records:
        cells = [_cell_text(cell) for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) == 1 and re.match(r"#+(\s|$)|```", cells[0]):
            table.comments.append(cells[0])
        elif cells:
            table.rows.append(Row(line, tuple(cells)))
    return table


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
