"""The three forms of a cost table: a labelled grid, (true, predicted, cost) and (class, cost)."""

from collections.abc import Sequence
from typing import Any

from texcost.costs.amounts import is_number, read_amounts
from texcost.costs.orientation import roles_in, rows_are_predictions
from texcost.errors import InvalidInput
from texcost.tables import HEADER_SEARCH_ROWS, Row, Table, clean_label, heading_words, label_key

_COST_WORDS = {"cost", "costs", "loss", "penalty", "price", "weight", "kosten", "coût", "cout", "coste"}
_CLASS_WORDS = {"class", "classes", "label", "category", "name", "klasse", "classe", "clase"}
_BLANK_DIAGONAL = {"", "-", "--", "\u2013", "\u2014", "\u2212", "x", "n/a", "na"}
_FORMS = (
    "Use a grid with the classes along the top and down the side (rows true, columns predicted), "
    "the columns true,predicted,cost, or the columns class,cost."
)


def costs_in_table(table: Table, name: str) -> dict[str, Any]:
    """The fields of a `CostSpec`."""
    rows = table.rows
    if not rows:
        raise InvalidInput(f"{name} is empty. {_FORMS}")
    for top, header in enumerate(rows[:HEADER_SEARCH_ROWS]):
        body = rows[top + 1 :]
        if (side := _label_column(header, body)) is not None:
            return _grid(table, top, side, name)
        if body and (columns := _list_columns(header, body, name)):
            return _list(body, columns, len(header.cells), table.delimiter, name)
    return _unheaded_list(table, name)


def _label_column(header: Row, body: Sequence[Row]) -> int | None:
    """If `header` heads a grid, the column that repeats its labels down the side."""
    filled = [cell for cell in header.cells if cell]
    if len(filled) < 2 or (header.cells[0] and all(map(is_number, filled))):
        return None
    for side in range(len(header.cells))[:8]:
        across = {label_key(cell) for cell in header.cells[side + 1 :] if cell}
        labelled = [row for row in body if row.cell(side) and len(row.cells) > side + 1]
        shared = across & {label_key(row.cell(side)) for row in labelled}
        if shared and 2 * len(shared) >= len(across) and not is_number(header.cells[side]):
            priced = sum(any(map(is_number, row.cells[side + 1 :])) for row in labelled)
            worded = sum(label_key(row.cell(side + 1)) in across - {""} for row in labelled)
            is_list = len(across) == 1 or (is_number(header.cells[-1]) and not all(map(is_number, across)))
            if priced and not (is_list and (worded or len(shared) < 2)):
                return side
            if len(across) == 1 and {label_key(row.cell(side)) for row in labelled} == set(
                map(label_key, filled)
            ):
                return side
    return None


def _grid(table: Table, top: int, side: int, name: str) -> dict[str, Any]:
    header, body = table.rows[top], table.rows[top + 1 :]
    corner, headings = header.cells[side], header.cells[side + 1 :]
    if any(row.cell(side) == corner and len(row.cells) == len(header.cells) + 1 for row in body):
        corner, headings = "", header.cells[side:]  # R leaves the corner cell out.
    columns = {
        column: _label(text, header, name) for column, text in enumerate(headings, start=side + 1) if text
    }
    classes = list(columns.values())
    if repeated := [label for label in classes if classes.count(label) > 1]:
        raise InvalidInput(
            f"{name}, line {header.line}: the column {repeated[0]!r} is repeated. Give it once."
        )

    beside = [text for row in (header, *body) for text in row.cells[:side] if text]
    by_key = {label_key(label): label for label in classes}
    rows: dict[str, Row] = {}
    for row in body:
        text = row.cell(side)
        label = text if text in classes else by_key.get(label_key(text))
        if label is None and len(row.cells) <= side + 1:
            beside += [] if rows else [text]  # A caption above the first row, or a note below the last.
            continue
        if label is None:
            raise InvalidInput(
                f"{name}, line {row.line}: the row {text!r:.80} has no column of that name. "
                f"The columns are {', '.join(map(repr, classes)):.400}."
            )
        if label in rows:
            raise InvalidInput(
                f"{name}: the row {label!r} is repeated, on lines {rows[label].line} and {row.line}."
            )
        _refuse_unheaded_cells(row, [*range(side + 1), *columns], name)
        rows[label] = row
    if absent := [label for label in classes if label not in rows]:
        raise InvalidInput(
            f"{name}: the column {absent[0]!r} has no row of that name. Add one, or remove it."
        )

    cells = []
    for label in classes:
        for column, heading in columns.items():
            text = rows[label].cell(column)
            place = f"{name}, line {rows[label].line}: the cost in row {label!r}, column {heading!r}"
            cells.append((place, "0" if heading == label and text.casefold() in _BLANK_DIAGONAL else text))
    amounts, count = read_amounts(cells, table.delimiter), len(classes)
    titles = [", ".join(row.cells) for row in table.rows if sum(map(is_number, row.cells)) == 0]
    above = table.rows[top - 1].cells[side + 1 :] if top else ()
    titles = [title for title in titles if title != ", ".join(header.cells)]
    if rows_are_predictions(corner, beside, above, titles, name):
        return {"classes": classes, "matrix": [amounts[true::count] for true in range(count)]}
    return {
        "classes": classes,
        "matrix": [amounts[true * count : (true + 1) * count] for true in range(count)],
    }


def _list_columns(header: Row, body: Sequence[Row], name: str) -> list[int] | None:
    """If `header` heads a list, its columns: (true, predicted, cost) or (class, cost)."""
    headings = {column: text for column, text in enumerate(header.cells) if text}
    if len(headings) < 2 or any(map(is_number, headings.values())):
        return None
    costs = [column for column, text in headings.items() if _COST_WORDS & set(heading_words(text))]
    if not costs and len(headings) <= 3 and is_number(body[0].cell(max(headings))):
        costs = [max(headings)]
    if not any(is_number(row.cell(column)) for column in costs for row in body[:1]) and not (
        costs and any(roles_in(text) or _CLASS_WORDS & set(heading_words(text)) for text in headings.values())
    ):
        return None
    if len(costs) > 1:
        raise InvalidInput(
            f"{name}, line {header.line}: both {headings[costs[0]]!r:.80} and {headings[costs[1]]!r:.80} "
            "could be the cost. Keep one."
        )
    rest = [column for column in headings if column != costs[0]]
    true = [column for column in rest if roles_in(headings[column]) == ["true"]]
    predicted = [column for column in rest if roles_in(headings[column]) == ["predicted"]]
    named = [c for c in rest if c not in predicted and _CLASS_WORDS & set(heading_words(headings[c]))]
    unclaimed = [column for column in rest if column not in predicted]
    subject = true or named or unclaimed
    if len(subject) == 1 and len(predicted) == 1:
        return [*subject, *predicted, *costs]
    if len(subject) == 1 and not predicted:
        labels = {label_key(row.cell(subject[0])) for row in body} - {""}
        # Another column of class names is the decision, under a heading that does not say so.
        if not any(label_key(row.cell(c)) in labels for c in rest if c != subject[0] for row in body):
            if len(rest) == 1 or not true:
                return [*subject, *costs]
        elif true and len(rest) == 2:
            return [*true, *(column for column in rest if column not in true), *costs]
    if all(is_number(row.cell(column)) for row in body for column in headings):
        raise _bare_grid(name)
    raise InvalidInput(
        f"{name}, line {header.line}: the headings {', '.join(map(repr, headings.values())):.200} do not say "
        f"which column is the true class. {_FORMS}"
    )


def _unheaded_list(table: Table, name: str) -> dict[str, Any]:
    rows = table.rows
    while len(rows) > 1 and sum(map(bool, rows[0].cells)) == 1 and "," not in rows[0].cells[-1][-1:]:
        rows = rows[1:]
    columns = [column for column, text in enumerate(rows[0].cells) if text]
    if all(
        is_number(word) for cell in rows[-1].cells for word in cell.split() if word not in _BLANK_DIAGONAL
    ):
        raise _bare_grid(name)
    labels = [rows[0].cells[column] for column in columns[:-1]]
    if len(columns) in (2, 3) and is_number(rows[0].cells[-1]) and not any(map(is_number, labels)):
        return _list(rows, columns, len(rows[0].cells), table.delimiter, name)
    raise InvalidInput(
        f"{name} has no header that matches its rows: line {rows[0].line} is "
        f"{table.delimiter.join(rows[0].cells)!r:.120}. {_FORMS}"
    )


def _list(rows: Sequence[Row], columns: list[int], width: int, delimiter: str, name: str) -> dict[str, Any]:
    lines: dict[tuple[str, ...], int] = {}
    cells = []
    for row in rows:
        _refuse_unheaded_cells(row, range(width), name)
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


def _label(text: str, row: Row, name: str) -> str:
    try:
        return clean_label(text)
    except InvalidInput as error:
        raise InvalidInput(f"{name}, line {row.line}: {error}") from error


def _refuse_unheaded_cells(row: Row, headed: Sequence[int], name: str) -> None:
    for column in sorted(set(range(len(row.cells))).difference(headed)):
        if row.cells[column]:
            raise InvalidInput(
                f"{name}, line {row.line}: the cell {row.cells[column]!r:.80} has no heading above it. "
                "If a cost has a decimal comma, quote it or use a point."
            )


def _bare_grid(name: str) -> InvalidInput:
    return InvalidInput(
        f"{name} is a bare grid of numbers: its rows have no labels, and costs are matched by label. {_FORMS}"
    )
