"""The cells of a workbook, as text.

A few kilobytes of workbook can make its reader ask for gigabytes, and the reader aborts the process when it
gets none. So this file runs as a program of its own, with a cap on memory: the workbook goes to its input,
and its output is JSON, either the sheets or the cause of a refusal.
"""

import io
import json
import re
import sys
import zipfile
from typing import Any

MAX_CELLS = 10_000_000
MAX_EXPANDED_BYTES = 256 << 20
_MAX_MEMORY = 768 << 20
_UNCALCULATED = re.compile(rb'(<c r="\w+")[^<>]*><f\b[^<>]*>[^<]*</f>(?:<v>0?</v>|<v ?/>)?</c>')
_MERGED_DOWN = re.compile(rb'number-rows-spanned="(?!1")')

Sheet = list[tuple[int, list[str]]]
"""The number and the cells of each row that holds something."""


def _sheets(data: bytes) -> dict[str, Sheet]:
    import python_calamine as calamine

    book = calamine.load_workbook(io.BytesIO(_prepared(data) if data.startswith(b"PK") else data))
    sheets = {}
    for each in book.sheets_metadata:
        if each.visible == calamine.SheetVisibleEnum.Visible and each.typ == calamine.SheetTypeEnum.WorkSheet:
            try:
                sheet = book.get_sheet_by_name(each.name, load_merged_cells=True)
                merges = sheet.merged_cell_ranges
            except calamine.MergedCellsNotSupported:
                sheet, merges = book.get_sheet_by_name(each.name, load_merged_cells=False), []
            if sheet.height * sheet.width > MAX_CELLS:
                raise MemoryError
            top, left = sheet.start or (0, 0)
            rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
            cells = {index: row for index, row in enumerate(rows, start=top) if row.count("") < len(row)}
            _fill_merged(cells, left, merges)
            sheets[each.name] = [(index + 1, list(map(_text, row))) for index, row in cells.items()]
    return sheets


def _prepared(data: bytes) -> bytes:
    """Deals with what calamine would take for an empty cell or a zero."""
    source = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in source.infolist()) > MAX_EXPANDED_BYTES:
        raise MemoryError
    names = source.namelist()
    if "content.xml" in names and _MERGED_DOWN.search(source.read("content.xml")):
        raise ValueError("cells that are merged over several rows are read only in .xlsx and .xls")
    # Libraries that write formulas store no result, or 0, and ask the spreadsheet program to calculate them.
    if "xl/workbook.xml" not in names or b"fullCalcOnLoad" not in source.read("xl/workbook.xml"):
        return data
    marked = io.BytesIO()
    with zipfile.ZipFile(marked, "w") as copy:
        for name in names:
            copy.writestr(
                name, _UNCALCULATED.sub(rb'\1 t="str"><v>#UNCALCULATED!</v></c>', source.read(name))
            )
    return marked.getvalue()


def _fill_merged(rows: dict[int, list[Any]], left: int, merges: list[Any]) -> None:
    """A merged cell holds for each of its rows. Across columns a number does too, but text is a title."""
    last_row = max(rows, default=0)
    for (top, first), (bottom, last) in merges:
        if top in rows and 0 <= first - left < len(rows[top]):
            value = rows[top][first - left]
            end = first if isinstance(value, str) else min(last, left + len(rows[top]) - 1)
            for index in rows.keys() & range(top, min(bottom, last_row) + 1):
                rows[index][first - left : end - left + 1] = [value] * (end - first + 1)


def _text(value: Any) -> str:
    """As a spreadsheet shows it. An error is its code, such as `#REF!`."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else f"{value:.15g}"
    return str(getattr(value, "value", value))


def _main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
    try:
        reply: object = _sheets(sys.stdin.buffer.read())
    except MemoryError:
        raise
    except Exception as error:
        reply = str(error)
    sys.stdout.write(json.dumps(reply))


if __name__ == "__main__":
    _main()
