"""The three forms of a cost table: a labelled grid, (true, predicted, cost) and (class, cost)."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from texcost.costs.amounts import is_number, is_sum, read_amounts
from texcost.costs.orientation import COST_WORDS, roles_in, rows_are_predictions
from texcost.errors import InvalidInput
from texcost.labels import clean_label, label_key
from texcost.tables import HEADER_SEARCH_ROWS, Row, Table, heading_words

_CLASS_WORDS = {"class", "classes", "label", "category", "name", "klasse", "classe", "clase"}
_NOTE_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks", "description", "reason"}
_NOTE_WORDS |= {"unit", "currency", "source", "id", "index", "no", "unnamed", "count", "images"}
_TOTAL = re.compile(
    r"(grand |sub-?|row |column )?(totals?( costs?)?|sum|summe|gesamt|somme|(?-i:All)|合計|合计)\s*:?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"(notes?|sources?|remarks?|comments?|nb)\s*:.*|\*.*|(\S+ ){4,}\S+\.", re.IGNORECASE)
_UNIT_OF_A_LABEL = re.compile(r"\W*|units?:?|text|name|string|[(\[].*[)\]]", re.IGNORECASE)
_FALSE_ALARM = re.compile(r"\b(fp|false (positives?|alarms?))\b")
_BLANK_DIAGONAL = {"", "-", "--", "\u2013", "\u2014", "\u2212", "x", "n/a", "na"}
_FORMS = (
    "Use a grid with the classes along the top and down the side (rows true, columns predicted), "
    "the columns true,predicted,cost, or the columns class,cost."
)


def costs_in_table(table: Table, name: str) -> dict[str, Any]:
    """The fields of a `CostSpec`."""
    rows = table.rows
    if not rows:
        raise InvalidInput(f"{name} is empty, or has no sheet of costs. {_FORMS}")
    doubtful = []
    for top, header in enumerate(rows[: min(HEADER_SEARCH_ROWS, len(rows) - 1)]):
        body = rows[top + 1 :]
        header = _with_corner(header, body)
        if (side := _label_column(header, body)) is not None:
            return _grid(table, top, *_without_totals(header, body, side), side, name)
        if columns := _cost_columns(header):
            if any(is_number(body[0].cell(column)) for column in columns):
                return _headed_list(header, body, table.delimiter, name)
            doubtful.append(top)  # A title that speaks of costs, or a header above a bad cost.
    if doubtful:
        return _headed_list(rows[doubtful[-1]], rows[doubtful[-1] + 1 :], table.delimiter, name)
    return _unheaded_list(rows, table.delimiter, name)


def may_hold_costs(table: Table) -> bool:
    """Tells a sheet of costs, even one with a fault, from the other sheets of a workbook."""
    rows = table.rows
    for top, header in enumerate(rows[: min(HEADER_SEARCH_ROWS, len(rows) - 1)]):
        body = rows[top + 1 :]
        if _label_column(_with_corner(header, body), body) is not None or any(
            is_number(row.cell(column)) for column in _cost_columns(header) for row in body
        ):
            return True
    return len(rows) > 1 and all(len(row.cells) in (2, 3) and is_number(row.cells[-1]) for row in rows)


def _with_corner(header: Row, body: Sequence[Row]) -> Row:
    """R leaves the corner cell out."""
    shifted = len(header.cells) == len(body) > 1 and max(len(row.cells) for row in body) == len(body) + 1
    if shifted and set(header.cells) == {row.cells[0] for row in body}:
        return Row(header.line, ("", *header.cells))
    return header


def _label_column(header: Row, body: Sequence[Row]) -> int | None:
    """If `header` heads a grid, the column that repeats its labels down the side."""
    width = len(header.cells)
    for side in (*range(min(width, 8)), width - 1, width):
        across = {
            column: label_key(text) for column, text in enumerate(header.cells) if text and column != side
        }
        if len(across) < 2 or is_number(header.cell(side)):
            continue
        down = {label_key(row.cell(side)) for row in body}
        shared = [column for column, key in across.items() if key in down]
        priced = any(is_number(row.cell(column)) for column in shared for row in body)
        is_bare = header.cells[0] and all(is_number(text) or text in _BLANK_DIAGONAL for text in header.cells)
        if priced and 2 * len(shared) >= len(across) and not is_bare:
            return side
    return None


def _without_totals(header: Row, body: Sequence[Row], side: int) -> tuple[Row, Sequence[Row]]:
    """`Total` is a class only if it has both a row and a column, and they do not add up the others."""
    column = max(
        (at for at, text in enumerate(header.cells) if at > side and _TOTAL.fullmatch(text)), default=0
    )
    totals = [row for row in body if _TOTAL.fullmatch(row.cell(side))]
    rest = [row for row in body if not _TOTAL.fullmatch(row.cell(side))]
    sums = [
        (row.cell(column), [*row.cells[side + 1 : column]]) for row in rest if is_number(row.cell(column))
    ]
    sums += [
        (total.cell(at), [row.cell(at) for row in rest]) for total in totals for at in range(side + 1, column)
    ]
    if column and totals and not all(is_sum(*each) for each in sums):
        return header, body

    def cut(row: Row) -> Row:
        return Row(row.line, row.cells[:column] + row.cells[column + 1 :]) if column else row

    return cut(header), [cut(row) for row in rest]


def _grid(table: Table, top: int, header: Row, body: Sequence[Row], side: int, name: str) -> dict[str, Any]:
    titles = table.rows[:top]
    down = {label_key(row.cell(side)) for row in body}
    columns = {
        column: _label(text, header, name)
        for column, text in enumerate(header.cells)
        if text
        and column != side
        and (label_key(text) in down or (column > side and not _NOTE_WORDS & set(heading_words(text))))
    }
    for label, count in Counter(columns.values()).items():
        if count > 1:
            raise InvalidInput(f"{name}, line {header.line}: the column {label!r} is repeated. Give it once.")
    rows = _grid_rows(header, body, side, list(columns.values()), name)

    cells = []
    for label in columns.values():
        for column, heading in columns.items():
            text = rows[label].cell(column)
            place = f"{name}, line {rows[label].line}: the cost in row {label!r}, column {heading!r}"
            cells.append((place, "0" if heading == label and text.casefold() in _BLANK_DIAGONAL else text))
    amounts, count = read_amounts(cells, table.delimiter), len(columns)

    lines = {row.line for row in rows.values()}
    first_line, margin = min(lines), min(side, *columns)
    remarks = [row for row in body if row.line not in lines]
    transposed = rows_are_predictions(
        corner=header.cell(side),
        beside=[text for row in (header, *body) for text in row.cells[:margin] if text]
        + [row.cells[-1] for row in remarks if row.line < first_line],
        above=titles[-1].cells[min(columns) :] if titles else (),
        titles=[*table.comments, *(", ".join(row.cells) for row in (*titles, *remarks))],
        name=name,
    )
    matrix = [amounts[i::count] if transposed else amounts[i * count : (i + 1) * count] for i in range(count)]
    return {"classes": list(columns.values()), "matrix": matrix}


def _grid_rows(header: Row, body: Sequence[Row], side: int, classes: list[str], name: str) -> dict[str, Row]:
    spellings = {label_key(label): label for label in classes}
    exact = set(classes)
    headed = [*range(side + 1), *(column for column, text in enumerate(header.cells) if text)]
    rows: dict[str, Row] = {}
    for row in body:
        text = row.cell(side)
        label = text if text in exact else spellings.get(label_key(text))
        if label is None and not any(map(is_number, row.cells)):
            continue  # A caption or a note.
        if label is None:
            raise InvalidInput(
                f"{name}, line {row.line}: the row {text!r:.80} has no column of that name. "
                f"The columns are {', '.join(map(repr, classes)):.400}."
            )
        if label in rows:
            raise InvalidInput(
                f"{name}: the row {label!r} is repeated, on lines {rows[label].line} and {row.line}."
            )
        _refuse_unheaded_cells(row, headed, name)
        rows[label] = row
    if absent := [label for label in classes if label not in rows]:
        raise InvalidInput(
            f"{name}: the column {absent[0]!r} has no row of that name. Add one, or remove it."
        )
    return rows


def _cost_columns(header: Row) -> list[int]:
    """The columns that could hold the costs, if `header` heads a list."""
    words = {column: set(heading_words(text)) for column, text in enumerate(header.cells) if text}
    if len(words) < 2 or any(map(is_number, header.cells)):
        return []
    return [column for column in words if words[column] & COST_WORDS]


def _headed_list(header: Row, body: Sequence[Row], delimiter: str, name: str) -> dict[str, Any]:
    cost, *rivals = _cost_columns(header)
    if rivals:
        raise InvalidInput(
            f"{name}, line {header.line}: both {header.cells[cost]!r:.80} and "
            f"{header.cells[rivals[0]]!r:.80} could be the cost. Keep one."
        )
    rest = {column: text for column, text in enumerate(header.cells) if text and column != cost}
    true = [column for column, text in rest.items() if roles_in(text) == ["true"]]
    predicted = [column for column, text in rest.items() if roles_in(text) == ["predicted"]]
    others = [
        column
        for column, text in rest.items()
        if column not in (*true, *predicted)
        and (len(rest) == 1 or _CLASS_WORDS & set(heading_words(text)) or not _is_note(text))
    ]
    if len(true) == len(predicted) == 1:
        columns = [*true, *predicted]
    elif len(true) + len(predicted) == len(others) == 1 or (len(true) + len(others) == 1 and not predicted):
        columns = [*true, *others, *predicted]
    else:
        raise InvalidInput(
            f"{name}, line {header.line}: the headings {', '.join(map(repr, rest.values())):.200} do not say "
            f"which column is the true class and which the predicted. {_FORMS}"
        )
    if len(columns) == 1 and _FALSE_ALARM.search(" ".join(heading_words(header.cells[cost]))):
        raise InvalidInput(
            f"{name}, line {header.line}: {header.cells[cost]!r:.80} is the cost of wrongly deciding a "
            "class, but two columns give the cost of missing it. Use the columns true,predicted,cost."
        )
    is_units = all(_UNIT_OF_A_LABEL.fullmatch(body[0].cell(column)) for column in columns)
    if is_units and len(body) > 1 and not is_number(body[0].cell(cost)):
        body = body[1:]
    return _list(body, [*columns, cost], len(header.cells), delimiter, name)


def _is_note(heading: str) -> bool:
    words = set(heading_words(heading))
    return not words or bool(words & _NOTE_WORDS)


def _unheaded_list(rows: Sequence[Row], delimiter: str, name: str) -> dict[str, Any]:
    if all(
        is_number(word) for cell in rows[-1].cells for word in cell.split() if word not in _BLANK_DIAGONAL
    ):
        raise InvalidInput(
            f"{name} is a bare grid of numbers: its rows have no labels, and costs are matched by label. "
            f"{_FORMS}"
        )
    while len(rows) > 1 and (rows[0].cells == ("", "0") or _is_title(rows[0])):  # pandas heads a Series ",0".
        rows = rows[1:]
    first = next((row for row in rows if is_number(row.cells[-1])), rows[0])
    for header in rows[: rows.index(first)]:
        if len(header.cells) == len(first.cells):
            raise InvalidInput(
                f"{name}, line {header.line}: no heading says cost, and {header.cells[-1]!r:.80} is not a "
                "number. If that column holds costs, head it cost."
            )
    columns = [column for column, text in enumerate(first.cells) if text]
    if len(columns) in (2, 3) and not is_number(first.cells[columns[-2]]) and is_number(first.cells[-1]):
        return _list(rows, columns, len(first.cells), delimiter, name)
    raise InvalidInput(
        f"{name} has no header with matching rows of costs under it: line {rows[0].line} is "
        f"{(delimiter or ',').join(rows[0].cells)!r:.120}. {_FORMS}"
    )


def _is_title(row: Row) -> bool:
    """Any other lone cell could be a class whose cost is missing."""
    return len(row.cells) == 1 and bool(COST_WORDS & set(heading_words(row.cells[0])))


def _list(rows: Sequence[Row], columns: list[int], width: int, delimiter: str, name: str) -> dict[str, Any]:
    lines: dict[tuple[str, ...], int] = {}
    cells = []
    for row in _priced_rows(rows, columns):
        _refuse_unheaded_cells(row, range(width), name)
        if not all(map(row.cell, columns[:-1])):
            raise InvalidInput(
                f"{name}, line {row.line}: the row {', '.join(filter(None, row.cells))!r:.80} lacks a class. "
                "Fill it in, or delete the row if it is a total, units or a note."
            )
        labels = tuple(_label(row.cell(column), row, name) for column in columns[:-1])
        subject = " taken for ".join(map(repr, labels))
        if labels in lines:
            raise InvalidInput(f"{name}: {subject} is repeated, on lines {lines[labels]} and {row.line}.")
        lines[labels] = row.line
        text = row.cell(columns[-1])
        on_diagonal = len(labels) == 2 and label_key(labels[0]) == label_key(labels[1])
        blank = on_diagonal and text.casefold() in _BLANK_DIAGONAL
        cells.append((f"{name}, line {row.line}: the cost of {subject}", "0" if blank else text))
    priced = zip(lines, read_amounts(cells, delimiter), strict=True)
    if len(columns) == 2:
        return {"class_costs": {labels[0]: cost for labels, cost in priced}}
    return {"mistakes": [{"true": pair[0], "predicted": pair[1], "cost": cost} for pair, cost in priced]}


def _priced_rows(rows: Sequence[Row], columns: list[int]) -> list[Row]:
    """Leaves out notes and totals. A class may be called `total`, so a total lacks a label or adds up."""
    *labels, cost = columns
    kept = [
        row
        for row in rows
        if not (len(row.cells) == 1 and _FOOTNOTE.fullmatch(row.cells[0]))
        and (all(map(row.cell, labels)) or not any(map(_TOTAL.fullmatch, row.cells)))
    ]
    for end in kept[-1:] + kept[:1]:
        rest = [row for row in kept if row is not end]
        is_named_total = all(not text or _TOTAL.fullmatch(text) for text in map(end.cell, labels))
        if is_named_total and rest and is_sum(end.cell(cost), [row.cell(cost) for row in rest]):
            return rest
    return kept or list(rows)


def _label(text: str, row: Row, name: str) -> str:
    try:
        return clean_label(text)
    except InvalidInput as error:
        raise InvalidInput(f"{name}, line {row.line}: {error}") from error


def _refuse_unheaded_cells(row: Row, headed: Iterable[int], name: str) -> None:
    for column in sorted(set(range(len(row.cells))).difference(headed)):
        if row.cells[column]:
            raise InvalidInput(
                f"{name}, line {row.line}: the cell {row.cells[column]!r:.80} has no heading above it. "
                "If a cost has a decimal comma, quote it or use a point."
            )
