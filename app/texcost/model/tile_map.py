"""A finished map, and its three files."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from texcost.evaluation.result import Result
from texcost.model import overlay
from texcost.model.answers import Decision
from texcost.model.grid import Grid

_BATCH = 4096


def answer_type(classes: int) -> np.dtype[Any]:
    """A tile's number, its coverage, whether it is unfamiliar, and the fields of `Decisions`."""
    return np.dtype(
        [
            *((name, np.int64) for name in ("number", "labels", "likeliest")),
            *((name, np.float64, (classes,)) for name in ("probabilities", "expected_costs")),
            *((name, np.bool_) for name in ("review", "unfamiliar")),
            ("coverage", np.float64),
        ]
    )


class _Place(Result):
    x: int
    """Of the top left corner, in full-resolution pixels from the left of the upright image."""
    y: int
    width: int
    height: int


class Tile(Decision, _Place):
    coverage: float
    """The share of its pixels that lie inside the mask."""


class FailedTile(_Place):
    error: str


class Counts(Result):
    total: int
    decided: int
    masked: int
    """Tiles with no pixel inside the mask. They are listed nowhere."""
    failed: int
    review: int
    unfamiliar: int


class Summary(Result):
    width: int
    height: int
    tile: int
    stride: int
    columns: int
    rows: int
    counts: Counts
    classes: dict[str, int]
    """How many tiles were decided as each class."""
    expected_cost: float
    """The mean over the decided tiles."""
    colours: dict[str, str]
    """Each class's colour in the overlay and the GeoJSON, as #rrggbb."""
    overlay_width: int
    """Of the image as drawn in the overlay's top left corner, without the legend."""
    overlay_height: int


@dataclass(frozen=True, eq=False)
class TileMap:
    grid: Grid
    classes: list[str]
    answers: NDArray[Any] = field(repr=False)
    """(decided tiles,) of `answer_type`, in order."""
    errors: dict[int, str] = field(repr=False)
    backdrop: NDArray[np.float32] = field(repr=False)
    provenance: Mapping[str, object] = field(default_factory=dict)
    """Further fields for the head of `map.json`."""

    @cached_property
    def summary(self) -> Summary:
        grid, answers = self.grid, self.answers
        counts = np.bincount(answers["labels"], minlength=len(self.classes))
        colours = (f"#{bytes(style.colour).hex()}" for style in overlay.styles(counts))
        return Summary(
            width=grid.width,
            height=grid.height,
            tile=grid.tile,
            stride=grid.stride,
            columns=len(grid.lefts),
            rows=len(grid.tops),
            counts=Counts(
                total=grid.count,
                decided=len(answers),
                masked=grid.count - len(answers) - len(self.errors),
                failed=len(self.errors),
                review=answers["review"].sum(),
                unfamiliar=answers["unfamiliar"].sum(),
            ),
            classes=dict(zip(self.classes, counts.tolist(), strict=True)),
            expected_cost=answers["expected_costs"][np.arange(len(answers)), answers["labels"]].mean(),
            colours=dict(zip(self.classes, colours, strict=True)),
            overlay_width=grid.overlay_shape[1],
            overlay_height=grid.overlay_shape[0],
        )

    @cached_property
    def tiles(self) -> list[Tile | FailedTile]:
        """Row by row, without the masked ones."""
        return [(FailedTile if "error" in fields else Tile)(**fields) for fields in self._tile_fields()]

    def write(self, folder: str | PathLike[str]) -> list[Path]:
        """Save `map.json`, `overlay.png` and `map.geojson` in a folder, making it if need be."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, write in self.writers.items():
            with Path(folder, name).open("wb") as file:
                write(file)
        return [Path(folder, name) for name in self.writers]

    @property
    def writers(self) -> dict[str, Callable[[IO[bytes]], object]]:
        return {
            "map.json": self.write_json,
            "overlay.png": self.write_overlay,
            "map.geojson": self.write_geojson,
        }

    def write_json(self, file: IO[bytes]) -> None:
        _write_list(file, {**self.provenance, "summary": self.summary}, "tiles", self._tile_fields())

    def write_overlay(self, file: IO[bytes]) -> None:
        file.write(overlay.draw(self.grid, self.classes, self.answers, list(self.errors), self.backdrop))

    def write_geojson(self, file: IO[bytes]) -> None:
        """As QuPath reads it: pixel coordinates, with y downwards, and a tile object for each feature."""
        colours = {label: list(bytes.fromhex(colour[1:])) for label, colour in self.summary.colours.items()}
        features = (_feature(fields, colours) for fields in self._tile_fields())
        _write_list(file, {"type": "FeatureCollection"}, "features", features)

    def _tile_fields(self) -> Iterator[dict[str, Any]]:
        """Plain dictionaries, one at a time: a million `Tile`s would take gigabytes."""
        failed = ((number, {"error": error}) for number, error in sorted(self.errors.items()))
        side, tops, lefts = self.grid.tile, self.grid.tops.tolist(), self.grid.lefts.tolist()
        for number, fields in heapq.merge(self._decided(), failed):
            row, column = divmod(number, len(lefts))
            yield {"x": lefts[column], "y": tops[row], "width": side, "height": side, **fields}

    def _decided(self) -> Iterator[tuple[int, dict[str, Any]]]:
        classes = self.classes
        for start in range(0, len(self.answers), _BATCH):
            batch = self.answers[start : start + _BATCH]
            columns = (batch[name].tolist() for name in batch.dtype.names or ())
            for number, label, likeliest, shares, costs, review, unfamiliar, coverage in zip(
                *columns, strict=True
            ):
                fields = {
                    "coverage": coverage,
                    "label": classes[label],
                    "likeliest": classes[likeliest],
                    "expected_cost": costs[label],
                    "probabilities": dict(zip(classes, shares, strict=True)),
                    "expected_costs": dict(zip(classes, costs, strict=True)),
                    "review": review,
                    "unfamiliar": unfamiliar,
                }
                yield number, fields


def _feature(tile: dict[str, Any], colours: dict[str, list[int]]) -> dict[str, Any]:
    left, top = tile["x"], tile["y"]
    right, bottom = left + tile["width"], top + tile["height"]
    ring = (left, top), (right, top), (right, bottom), (left, bottom), (left, top)
    properties: dict[str, Any] = {"objectType": "tile"}
    if "error" in tile:
        properties |= {"name": "No decision", "metadata": {"error": tile["error"]}}
    else:
        properties["classification"] = {"name": tile["label"], "color": colours[tile["label"]]}
        properties["measurements"] = {
            "Expected cost": tile["expected_cost"],
            "Review": int(tile["review"]),
            "Unfamiliar": int(tile["unfamiliar"]),
            "Coverage": tile["coverage"],
            **{f"Probability: {label}": share for label, share in tile["probabilities"].items()},
        }
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _write_list(file: IO[bytes], head: dict[str, Any], name: str, items: Iterable[object]) -> None:
    """A JSON object whose last field is a list too long to hold, with an item on each line."""
    file.write(to_json({**head, name: []}).removesuffix(b"]}"))
    file.writelines((b",\n" if place else b"\n") + to_json(item) for place, item in enumerate(items))
    file.write(b"\n]}\n")
