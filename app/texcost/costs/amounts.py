"""Costs as spreadsheets write them: with a decimal comma or point, digit groups, a currency sign."""

import math
import re
from collections.abc import Sequence

from texcost.costs.spec import MAX_COST
from texcost.errors import InvalidInput
from texcost.tables import ERROR_CELL

_CURRENCY = r"(?:[$€£¥₹]|EUR|USD|GBP|CHF)"
_DECORATION = re.compile(rf"^{_CURRENCY}\s*|\s*{_CURRENCY}$|(?<=\d)[\s'\u2019](?=\d{{3}}(?!\d))")
_NOTATION = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?",
    )
    for mark, group in (".,", ",.")
}
_TO_ASCII = {0x2212: "-"} | {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
"""The minus sign, and the full-width forms that East Asian keyboards type."""
_USUAL_MARK = {",": ".", ";": ",", "": "."}
"""The decimal mark that goes with a delimiter. A workbook has no delimiter, and its numbers have points."""


def is_number(text: str) -> bool:
    return bool(_readings(text))


def is_sum(total: str, parts: Sequence[str]) -> bool:
    """Whether `total` adds up several `parts`, but for rounding, or is a formula that has no result."""
    readings = [reading for reading in map(_readings, parts) if reading]
    return bool(ERROR_CELL.fullmatch(total)) or any(
        len(readings) > 1
        and math.isclose(sum(each.get(mark, math.nan) for each in readings), value, rel_tol=1e-3)
        for mark, value in _readings(total).items()
    )


def read_amounts(cells: Sequence[tuple[str, str]], delimiter: str) -> list[float]:
    """Reads (place, text) pairs. Whether 1,500 is 1.5 or 1500 is settled by the other cells, or refused."""
    readings = [_readings(text) for _, text in cells]
    shown = {mark for reading in readings if len(reading) == 1 for mark in reading}
    amounts = []
    for (place, text), reading in zip(cells, readings, strict=True):
        if not text:
            raise InvalidInput(f"{place} is missing. Fill it in, with 0 if it is free.")
        if ERROR_CELL.fullmatch(text):
            raise InvalidInput(
                f"{place} is {text}, a formula with no result. Recalculate the sheet, or type a number."
            )
        if not reading:
            raise InvalidInput(
                f"{place} is {text!r:.80}, which is not a finite number. Write one, such as 2.5."
            )
        if len(set(reading.values())) == 1:
            amount = next(iter(reading.values()))
        elif len(shown) == 1 and (delimiter or "." in shown or "," in text):
            amount = reading[next(iter(shown))]
        elif not shown and _USUAL_MARK.get(delimiter, "?") in text:
            amount = reading[_USUAL_MARK[delimiter]]
        else:
            low, high = sorted(reading.values())
            raise InvalidInput(
                f"{place} is {text!r}, which could mean {low:g} or {high:g}. "
                f"Write {high:g} with no separator, or {low:.4f} with four decimals."
            )
        if not 0 <= amount <= MAX_COST:
            fault = "negative" if amount < 0 else "too large"
            raise InvalidInput(f"{place} is {text!r:.80}, which is {fault}. Use 0 to {MAX_COST:g}.")
        amounts.append(amount + 0.0)
    return amounts


def _readings(text: str) -> dict[str, float]:
    """The value under each decimal mark with which the text is a number."""
    bare = _DECORATION.sub("", text if text.isascii() else text.translate(_TO_ASCII))
    return {
        mark: float(bare.replace(group, "").replace(mark, "."))
        for mark, group in (".,", ",.")
        if _NOTATION[mark].fullmatch(bare)
    }
