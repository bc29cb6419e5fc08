"""Writing to the terminal. Results go to stdout and all else to stderr, and users' text stays text."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Escapes, line breaks, and marks that reorder a line."""

Advance = Callable[[float, str], None]
"""Called with the share that is done, and a few words on where the work stands."""


def plain(text: object) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(*lines: str) -> None:
    for line in lines:
        print(plain(line))


def note(*lines: str) -> None:
    for line in lines:
        sys.stdout.flush()
        print(plain(line), file=sys.stderr)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, tuple):
        return " to ".join(map(cell, value))
    if isinstance(value, bool):
        return "yes" if value else ""
    return "-" if value is None else plain(value)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lines of aligned columns. Nothing is cut short, so that names and ids can be copied."""
    from rich.cells import cell_len

    cells = [[cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(text + " " * (w - cell_len(text)) for text, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


@contextmanager
def progress_bar(title: str) -> Iterator[Advance]:
    """Shown only on a terminal, so that logs stay clean."""
    if not sys.stderr.isatty():
        yield lambda share, words: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn(title, markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda share, words: bar.update(task, total=1, completed=share, description=plain(words))


def counting(advance: Advance) -> Callable[[int, int], None]:
    return lambda done, total: advance(done / total, f"{done:,} of {total:,}")
