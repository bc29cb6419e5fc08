"""Outex test suites: an `images` folder, and a folder of three text files for each problem."""

import math
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from texcost.errors import InvalidInput
from texcost.imaging.label_table import LabelRow, Side
from texcost.imaging.uploads import Entry
from texcost.labels import clean_label
from texcost.tables import read_text

_SIDES: tuple[Side, ...] = ("train", "test")


@dataclass(frozen=True)
class Suites:
    rows: list[LabelRow] = field(default_factory=list)
    costs: dict[str, dict[str, object]] = field(default_factory=dict)
    """By problem, in the JSON form of costs."""
    used: set[Entry] = field(default_factory=set)


def read_suites(entries: Sequence[Entry]) -> Suites:
    texts = {entry.path.lower(): entry for entry in entries if entry.path.lower().endswith(".txt")}
    problems = [
        posixpath.dirname(entry.path)
        for path, entry in texts.items()
        if re.search(r"(^|/)\d+/classes\.txt$", path)
        and any(f"{posixpath.dirname(path)}/{side}.txt" in texts for side in _SIDES)
    ]
    several = len({posixpath.dirname(folder) for folder in problems}) > 1
    suites = Suites()
    for folder in problems:
        root, number = posixpath.split(folder)
        split = (
            re.sub(r"[^A-Za-z0-9._-]+", "_", f"{posixpath.basename(root)}-{number}") if several else number
        )
        class_file = texts[f"{folder}/classes.txt".lower()]
        names, costs = _classes(class_file)
        suites.costs[split] = {"class_costs": costs}
        suites.used.add(class_file)
        for side in _SIDES:
            if (listing := texts.get(f"{folder}/{side}.txt".lower())) is None:
                raise InvalidInput(f"The Outex problem {folder} has no {side}.txt. Add it.")
            suites.used.add(listing)
            for place, (file, label) in _records(listing, "file label"):
                if label not in names:
                    raise InvalidInput(f"{place}: the label {label!r:.80} is not in {class_file.path}.")
                path = posixpath.join(root, "images", file)
                suites.rows.append(LabelRow(path, names[label], None, {split: side}, place=place))
        if index := texts.get(posixpath.join(root, "problems.txt").lower()):
            suites.used.add(index)
    return suites


def _classes(entry: Entry) -> tuple[dict[str, str], dict[str, float]]:
    """Class names by label, and the cost of missing each class by name."""
    names: dict[str, str] = {}
    costs: dict[str, float] = {}
    for place, (text, label, cost) in _records(entry, "name label cost"):
        name = clean_label(text)
        if label in names or name in costs:
            raise InvalidInput(f"{place}: the class {name!r} or its label {label!r:.80} is repeated.")
        if not re.fullmatch(r"\d+(\.\d*)?([eE][+-]?\d+)?", cost) or math.isinf(float(cost)):
            raise InvalidInput(f"{place}: the cost {cost!r:.80} is not a number of 0 or more.")
        names[label], costs[name] = name, float(cost)
    return names, costs


def _records(entry: Entry, columns: str) -> list[tuple[str, list[str]]]:
    """(place, fields) for the lines after the first, which holds their count."""
    lines = enumerate(read_text(entry.read(), entry.path).splitlines(), start=1)
    records = [(f"{entry.path}, line {number}", line.split()) for number, line in lines if line.strip()]
    declared = " ".join(records.pop(0)[1]) if records else ""
    if declared != str(len(records)):
        raise InvalidInput(
            f"{entry.path} starts with {declared!r:.80} but has {len(records)} rows after it. "
            "In an Outex file the first line is the row count."
        )
    for place, fields in records:
        if len(fields) != len(columns.split()):
            raise InvalidInput(f"{place} is {' '.join(fields)!r:.80}. An Outex row there is: {columns}.")
    return records
