"""A map as a picture: the image in gray, each tile tinted by its decision, and a legend."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools, Bytes, Ints
from texcost.model.grid import Grid

Colour = tuple[int, int, int]
Pattern = Callable[[Ints, Ints], Bools]
"""Which of a cell's pixels are drawn, given their rows and columns."""

# Okabe and Ito's palette, which stays distinct under colour blindness, with Tol's indigo for its black.
_COLOURS: tuple[Colour, ...] = (
    (0, 114, 178),
    (230, 159, 0),
    (0, 158, 115),
    (204, 121, 167),
    (86, 180, 233),
    (240, 228, 66),
    (51, 34, 136),
    (213, 94, 0),
)
_HATCHES: tuple[Pattern, ...] = (lambda y, x: x + y == 5, lambda y, _: y == 0, lambda _, x: x == 0)
_STYLES = len(_COLOURS) * (1 + len(_HATCHES))
_OTHER, _INK, _FAINT_INK, _PAPER = (140, 140, 140), (20, 20, 20), (95, 95, 95), (255, 255, 255)
_RELIEF, _RELIEF_SIDE = 0.4, 15
"""How much of the image's detail shows through a colour, and the size of the largest such detail."""
_MARGIN, _LINE, _SWATCH, _TEXT_SIZE, _MOST_LETTERS = 20, 32, 24, 16, 48


@dataclass(frozen=True)
class Style:
    colour: Colour
    hatch: int = 0
    """From 1, the direction of the white lines that tell classes of one colour apart."""


@dataclass(frozen=True)
class _Entry:
    text: str
    tiles: int
    swatch: Bytes


def styles(counts: Ints) -> list[Style]:
    """A style for each class, given its tiles. It is the same in every map, if there are enough for all."""
    ranks = (
        np.arange(len(counts)) if len(counts) <= _STYLES else np.argsort(np.argsort(-counts, kind="stable"))
    )
    return [
        Style(_COLOURS[rank % len(_COLOURS)], rank // len(_COLOURS)) if rank < _STYLES else Style(_OTHER)
        for rank in ranks.tolist()
    ]


def draw(
    grid: Grid, classes: list[str], answers: NDArray[Any], failed: list[int], backdrop: NDArray[np.float32]
) -> bytes:
    """A PNG file, with the image in its top left corner."""
    counts = np.bincount(answers["labels"], minlength=len(classes))
    chosen, (rows, columns) = styles(counts), grid.overlay_shape
    down, across = (
        _nearest(grid, grid.tops, grid.height, rows),
        _nearest(grid, grid.lefts, grid.width, columns),
    )

    def spread(numbers: Any, values: Any) -> NDArray[np.uint16]:
        """(rows, columns): the value of each pixel's tile, or 0."""
        by_tile = np.zeros(grid.count, np.uint16)
        by_tile[numbers] = values
        return np.pad(by_tile.reshape(len(grid.tops), -1), (0, 1))[down][:, across]

    numbers = answers["number"]
    gray = np.asarray(cv2.resize(_stretched(backdrop), (columns, rows)), np.uint8)
    picture = _tinted(gray, spread(numbers, answers["labels"] + 1), chosen)
    entries = _class_entries(classes, counts, chosen)
    marks = (
        ("cheaper to review", numbers[answers["review"]], _mark_review),
        ("unlike the training images", numbers[answers["unfamiliar"]], _mark_unfamiliar),
        ("no decision: see map.json", np.array(failed, np.int64), _mark_failure),
    )
    for text, marked, mark in marks:
        if len(marked):
            mark(picture, spread(marked, 1) > 0)
            mark(swatch := _swatch(Style((200, 200, 200))), np.ones((_SWATCH, _SWATCH), bool))
            entries.append(_Entry(text, len(marked), swatch))
    if skipped := grid.count - len(answers) - len(failed):
        entries.append(_Entry("masked", skipped, np.full((_SWATCH, _SWATCH, 3), 200, np.uint8)))
    legend = _legend(f"Decisions for tiles of {grid.tile} px", entries)
    page = np.full((max(rows, len(legend)), columns + legend.shape[1], 3), _PAPER, np.uint8)
    page[:rows, :columns], page[: len(legend), columns:] = picture, legend
    return cv2.imencode(".png", cv2.cvtColor(page, cv2.COLOR_RGB2BGR))[1].tobytes()


def _nearest(grid: Grid, starts: Ints, length: int, pixels: int) -> Ints:
    """Along one axis, the tile whose centre is nearest each of the overlay's pixels, or -1 in a gap.

    Tiles that would shrink to under two pixels fill their gaps, or they could vanish.
    """
    places, centres = (np.arange(pixels) + 0.5) * length / pixels, starts + grid.tile / 2
    nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, places)
    return np.where(np.abs(places - centres[nearest]) <= max(grid.tile / 2, length / pixels), nearest, -1)


def _stretched(backdrop: NDArray[np.float32]) -> Bytes:
    known = np.isfinite(backdrop)
    sample = backdrop[known][::7].astype(np.float64)
    low, high = np.percentile(sample, (0.5, 99.5)) if sample.size else (0, 0)
    levels = np.clip((backdrop - low) / (high - low), 0, 1) * 215 + 30 if low < high else 128
    return np.where(known, levels, 255).astype(np.uint8)


def _tinted(gray: Bytes, decided: NDArray[np.uint16], chosen: list[Style]) -> Bytes:
    """`decided` holds each pixel's class plus 1, or 0 for none."""
    # Plain blending would make dark blue on bright tissue look like light blue on dark tissue.
    detail = cv2.addWeighted(gray, 1, cv2.blur(gray, (_RELIEF_SIDE, _RELIEF_SIDE)), -0.75, 96)
    levels = np.arange(256)[:, None]
    shades = [levels.repeat(3, axis=1), *(style.colour + _RELIEF * (levels - 128) for style in chosen)]
    places = decided.astype(np.int32) * 256 + np.where(decided, detail, gray)
    picture: Bytes = np.concatenate(shades).clip(0, 255).astype(np.uint8).take(places, axis=0)
    hatches = np.array([0, *(style.hatch for style in chosen)], np.uint8)
    for hatch in np.unique(hatches)[1:].tolist():
        picture[(hatches[decided] == hatch) & _pattern(gray.shape, 6, _HATCHES[hatch - 1])] = _PAPER
    return picture


def _pattern(shape: tuple[int, ...], period: int, is_on: Pattern) -> Bools:
    cell = is_on(*np.mgrid[:period, :period])
    return np.tile(cell, (shape[0] // period + 1, shape[1] // period + 1))[: shape[0], : shape[1]]


def _mark_review(picture: Bytes, where: Bools) -> None:
    picture[where & _pattern(where.shape, 8, lambda y, x: (y // 2 == 1) & (x // 2 == 1))] = _INK


def _mark_unfamiliar(picture: Bytes, where: Bools) -> None:
    picture[where & _pattern(where.shape, 8, lambda y, x: (x - y) % 8 == 4)] = _INK


def _mark_failure(picture: Bytes, where: Bools) -> None:
    picture[where] = _PAPER
    picture[where & _pattern(where.shape, 6, lambda y, x: (y < 3) == (x < 3))] = _INK


def _swatch(style: Style) -> Bytes:
    return _tinted(
        np.full((_SWATCH, _SWATCH), 128, np.uint8), np.ones((_SWATCH, _SWATCH), np.uint16), [style]
    )


def _class_entries(classes: list[str], counts: Ints, chosen: list[Style]) -> list[_Entry]:
    """The numbers tell apart labels in scripts that the font lacks."""
    entries, others = [], 0
    for number, (label, count, style) in enumerate(
        zip(classes, counts.tolist(), chosen, strict=True), start=1
    ):
        if style.colour == _OTHER:
            others += count
        elif count or len(classes) <= _STYLES:
            short = label if len(label) <= _MOST_LETTERS else f"{label[: _MOST_LETTERS - 1]}…"
            entries.append(_Entry(f"{number}. {' '.join(short.split())}", count, _swatch(style)))
    return [*entries, _Entry("other classes", others, _swatch(Style(_OTHER)))] if others else entries


def _legend(title: str, entries: list[_Entry]) -> Bytes:
    font = cv2.FontFace("sans")

    def width(text: str) -> int:
        return int(cv2.getTextSize((0, 0), text, (0, 0), font, _TEXT_SIZE, 400)[2])

    indent = _MARGIN + _SWATCH + 10
    widths = (indent + width(each.text) + _MARGIN + width(f"{each.tiles:,}") for each in entries)
    right = max(_MARGIN + width(title), *widths)
    legend = np.full((2 * _MARGIN + _LINE * (len(entries) + 1), right + _MARGIN, 3), _PAPER, np.uint8)

    def put(text: str, left: int, top: int, colour: Colour) -> None:
        cv2.putText(legend, text, (left, top + _SWATCH - 6), colour, font, _TEXT_SIZE, 400)

    put(title, _MARGIN, _MARGIN, _INK)
    for line, entry in enumerate(entries, start=1):
        top, tiles = _MARGIN + line * _LINE, f"{entry.tiles:,}"
        legend[top : top + _SWATCH, _MARGIN : _MARGIN + _SWATCH] = entry.swatch
        put(entry.text, indent, top, _INK)
        put(tiles, right - width(tiles), top, _FAINT_INK)
    return legend
