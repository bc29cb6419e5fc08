"""Methods and descriptors side by side under one protocol, and which of them really differ."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from texcost.arrays import Floats, Ints
from texcost.evaluation.bootstrap import LEVEL
from texcost.evaluation.result import Result
from texcost.evaluation.scores import Outcomes
from texcost.evaluation.significance import combined_f_test, holm, mcnemar, paired_differences

Measure = Literal["accuracy", "cost"]
TestName = Literal["5x2cv-f", "mcnemar", "group-bootstrap"]

_TEST_WORDS = {
    "5x2cv-f": "the combined 5x2cv F-test",
    "mcnemar": "McNemar's exact test",
    "group-bootstrap": "a paired bootstrap over groups",
}


@dataclass(frozen=True, eq=False)
class Cell:
    """One method on one descriptor, trained and tested on one split."""

    method: str
    descriptor: str
    split: str
    rows: Ints
    """(tested images,), their places in the dataset. Group numbers too are the dataset's, in every cell."""
    outcomes: Outcomes


class Entry(Result):
    method: str
    """The method, as the request gave it."""
    descriptor: str
    """The descriptor, as the request gave it."""


class SplitScore(Result):
    split: str
    """The split's name."""
    images: int
    """How many images it tested."""
    accuracy: float
    """The share of them that were given their true class."""
    cost: float
    """Their mean cost."""


class EntryScore(Entry):
    accuracy: float
    """The accuracy over the test images of all splits."""
    accuracy_deviation: float | None
    """The standard deviation of the splits' accuracies, or null for a single split."""
    cost: float
    """The mean cost over the test images of all splits."""
    cost_deviation: float | None
    """The standard deviation of the splits' costs, or null for a single split."""
    splits: list[SplitScore]
    """The figures of each split."""


class PairTest(Result):
    first: Entry
    """One method and descriptor."""
    second: Entry
    """The other."""
    measure: Measure
    """What is compared."""
    test: TestName
    """The test that is valid for this protocol and these groups."""
    difference: float
    """The first's overall figure minus the second's."""
    interval: tuple[float, float] | None
    """The difference's 95% interval from a paired bootstrap over groups, not corrected for many pairs."""
    statistic: float | None
    """F, for the F-test."""
    degenerate: bool
    """Whether F is null because the two halves of every repeat gave exactly the same difference."""
    p: float
    """The two-sided p-value of this pair alone."""
    p_holm: float
    """The p-value after Holm's correction over all pairs under this measure."""
    better: Literal["first", "second"] | None
    """Which is better, or null where `p_holm` is not below 0.05."""


class Comparison(Result):
    splits: list[str]
    """The names of the splits."""
    images: int
    """How many different images were tested."""
    groups: int
    """How many independent groups they came from."""
    results: list[EntryScore]
    """The figures of each method on each descriptor."""
    tests: list[PairTest]
    """Every pair of results, by accuracy and by cost."""


def compare(cells: Sequence[Cell], *, five_by_two: bool, seed: int = 0) -> Comparison:
    """Summarise cells that cover every split for every method and descriptor.

    With `five_by_two`, the splits' names must sort into the two halves of each repeat, as `make_splits`' do.
    """
    splits = list(dict.fromkeys(cell.split for cell in cells))
    table = _tabulate(cells, sorted(splits) if five_by_two else splits)
    results = [_entry_score(row) for row in table]
    rows = np.concatenate([cell.rows for cell in table[0]])
    groups = np.concatenate([cell.outcomes.groups for cell in table[0]])
    group_count = len(np.unique(groups))
    accuracy_test: TestName = "group-bootstrap"
    cost_test: TestName = "group-bootstrap"
    if five_by_two:
        accuracy_test = cost_test = "5x2cv-f"
    elif group_count == len(rows) and all(np.allclose(cell.outcomes.weights, 1) for cell in cells):
        accuracy_test = "mcnemar"
    return Comparison(
        splits=[cell.split for cell in table[0]],
        images=len(np.unique(rows)),
        groups=group_count,
        results=results,
        tests=[
            *_pair_tests(table, results, groups, "accuracy", accuracy_test, seed),
            *_pair_tests(table, results, groups, "cost", cost_test, seed),
        ],
    )


def _tabulate(cells: Sequence[Cell], splits: list[str]) -> list[list[Cell]]:
    """The cells, indexed [entry][split]."""
    entries: dict[tuple[str, str], dict[str, Cell]] = {}
    for cell in cells:
        entries.setdefault((cell.method, cell.descriptor), {})[cell.split] = cell
    if (
        not cells
        or len(cells) != len(entries) * len(splits)
        or any(len(row) < len(splits) for row in entries.values())
    ):
        raise ValueError("each method and descriptor needs exactly one cell for each split")
    table = [[row[split] for split in splits] for row in entries.values()]
    for row in table:
        if not all(np.array_equal(cell.rows, other.rows) for cell, other in zip(row, table[0], strict=True)):
            raise ValueError("the cells of a split must hold the same images in the same order")
    return table


def _entry_score(row: list[Cell]) -> EntryScore:
    images = [len(cell.rows) for cell in row]
    accuracies = [cell.outcomes.mean(cell.outcomes.right) for cell in row]
    costs = [cell.outcomes.mean(cell.outcomes.costs) for cell in row]
    return EntryScore(
        method=row[0].method,
        descriptor=row[0].descriptor,
        accuracy=float(np.average(accuracies, weights=images)),
        accuracy_deviation=float(np.std(accuracies, ddof=1)) if len(row) > 1 else None,
        cost=float(np.average(costs, weights=images)),
        cost_deviation=float(np.std(costs, ddof=1)) if len(row) > 1 else None,
        splits=[
            SplitScore(split=cell.split, images=count, accuracy=accuracy, cost=cost)
            for cell, count, accuracy, cost in zip(row, images, accuracies, costs, strict=True)
        ],
    )


def _pair_tests(
    table: list[list[Cell]],
    results: list[EntryScore],
    groups: Ints,
    measure: Measure,
    test: TestName,
    seed: int,
) -> list[PairTest]:
    # An image's repeats share its group, so the bootstrap counts them as one piece of evidence.
    weighted = np.array(
        [np.concatenate([_weighted(cell.outcomes, measure) for cell in row]) for row in table]
    )
    weights = np.concatenate([cell.outcomes.weights for cell in table[0]])
    differences = paired_differences(weighted.T, weights, groups, seed)
    pairs = list(combinations(range(len(table)), 2))
    verdicts: list[tuple[float | None, float]]
    if test == "5x2cv-f":
        halves = np.reshape(
            [[getattr(split, measure) for split in result.splits] for result in results], (len(table), 5, 2)
        )
        verdicts = [combined_f_test(halves[first] - halves[second]) for first, second in pairs]
    elif test == "mcnemar":
        right = weighted > 0
        verdicts = [(None, mcnemar(right[first], right[second])) for first, second in pairs]
    else:
        verdicts = [(None, difference.p) for difference in differences]

    entries = [Entry(method=result.method, descriptor=result.descriptor) for result in results]
    corrected = holm([p for _, p in verdicts])
    return [
        PairTest(
            first=entries[first],
            second=entries[second],
            measure=measure,
            test=test,
            difference=gap.difference,
            interval=gap.interval,
            statistic=statistic,
            degenerate=test == "5x2cv-f" and statistic is None,
            p=p,
            p_holm=p_holm,
            better=_better(gap.difference if measure == "accuracy" else -gap.difference, p_holm),
        )
        for (first, second), gap, (statistic, p), p_holm in zip(
            pairs, differences, verdicts, corrected, strict=True
        )
    ]


def _weighted(outcomes: Outcomes, measure: Measure) -> Floats:
    return outcomes.weights * (outcomes.right if measure == "accuracy" else outcomes.costs)


def _better(lead: float, p: float) -> Literal["first", "second"] | None:
    if p >= LEVEL or not lead:
        return None
    return "first" if lead > 0 else "second"


def comparison_rows(comparison: Comparison) -> list[list[str | int | float | None]]:
    """A header, then for each method and descriptor a row per split and one, with no split, for them all."""
    header = "method descriptor split images accuracy cost more_accurate_than cheaper_than"
    rows: list[list[str | int | float | None]] = [[*header.split()]]
    for result in comparison.results:
        entry = result.method, result.descriptor
        rows += [
            [*entry, split.split, split.images, split.accuracy, split.cost, "", ""] for split in result.splits
        ]
        beaten = ["; ".join(_beaten(comparison, result, measure)) for measure in ("accuracy", "cost")]
        rows.append([*entry, "", comparison.images, result.accuracy, result.cost, *beaten])
    return rows


def comparison_markdown(comparison: Comparison) -> str:
    """A table of methods by descriptors for accuracy and one for cost, each with its significant pairs."""
    images, groups, splits = comparison.images, comparison.groups, len(comparison.splits)
    lines = [f"{images} images in {groups} groups, tested in {splits} split{'s' * (splits > 1)}."]
    lines += _markdown_section(comparison, "accuracy", "Accuracy (%)", "more accurate than")
    lines += _markdown_section(comparison, "cost", "Mean cost", "cheaper than")
    return "\n".join(lines) + "\n"


def _markdown_section(comparison: Comparison, measure: Measure, title: str, verb: str) -> list[str]:
    results = comparison.results
    best = max(r.accuracy for r in results) if measure == "accuracy" else min(r.cost for r in results)
    figures = {(r.method, r.descriptor): _figure(r, measure, best) for r in results}
    descriptors = list(dict.fromkeys(r.descriptor for r in results))
    table = [["method", *map(_as_text, descriptors)], ["---", *["---:"] * len(descriptors)]]
    for method in dict.fromkeys(r.method for r in results):
        table.append([_as_text(method), *(figures.get((method, name), "") for name in descriptors)])
    lines = ["", f"### {title}", "", *(f"| {' | '.join(row)} |" for row in table)]
    test = next((pair.test for pair in comparison.tests if pair.measure == measure), None)
    if test is None:
        return lines
    wins = [
        f"- {_as_text(_label(result))} is {verb} {_as_text('; '.join(beaten))}"
        for result in results
        if (beaten := _beaten(comparison, result, measure))
    ]
    ground = f"By {_TEST_WORDS[test]}, with Holm's correction at {LEVEL}"
    return [*lines, "", f"{ground}:", "", *wins] if wins else [*lines, "", f"{ground}, no pair differs."]


def _figure(result: EntryScore, measure: Measure, best: float) -> str:
    value, deviation = getattr(result, measure), getattr(result, f"{measure}_deviation")
    scale, digits = (100, 2) if measure == "accuracy" else (1, 4)
    text = " ± ".join(f"{scale * number:.{digits}f}" for number in (value, deviation) if number is not None)
    return f"**{text}**" if value == best else text


def _beaten(comparison: Comparison, entry: Entry, measure: Measure) -> list[str]:
    """The labels of the entries that this one is significantly better than."""
    ranked = [
        (pair.first, pair.second) if pair.better == "first" else (pair.second, pair.first)
        for pair in comparison.tests
        if pair.measure == measure and pair.better
    ]
    return [
        _label(loser)
        for winner, loser in ranked
        if (winner.method, winner.descriptor) == (entry.method, entry.descriptor)
    ]


def _label(entry: Entry) -> str:
    return f"{entry.method} on {entry.descriptor}"


def _as_text(name: str) -> str:
    """Escape whatever Markdown would read as a cell's end, a line's end, markup or HTML."""
    return re.sub(r"[\\`*_\[\]<>|&~#$!@]|^[-+]|:(?=//)|[.)](?= )", r"\\\g<0>", " ".join(name.split()))
