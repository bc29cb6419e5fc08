"""The labelled tasks of the benchmarks: folders that hold images.zip, costs.csv and splits.csv."""

import csv
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.server import answer

NAMES = ("kth-tips", "colorectal", "eurosat", "magnetic-tile", "outex-32")
SPLITS = tuple(f"split{number}" for number in range(5))


@dataclass(frozen=True)
class Task:
    folder: Path

    @property
    def name(self):
        return self.folder.name

    @cached_property
    def rows(self):
        """Each has file, label, group and a column for each split."""
        with (self.folder / "splits.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    @cached_property
    def images(self):
        """Each file's bytes, by name."""
        with zipfile.ZipFile(self.folder / "images.zip") as archive:
            return {row["file"]: archive.read(row["file"]) for row in self.rows}

    @cached_property
    def costs(self):
        """The classes, and the matrix indexed [true, predicted]."""
        with (self.folder / "costs.csv").open(newline="") as file:
            header, *rows = csv.reader(file)
        by_label = {row[0]: row[1:] for row in rows}
        return header[1:], np.array([by_label[label] for label in header[1:]], float)

    def side(self, split, side):
        return [row for row in self.rows if row[split] == side]

    def upload(self, http, name=None, groups=True):
        """Store the images with their splits, and the costs, under one name."""
        name, columns = name or self.name, ["file", "label", *["group"] * groups, *SPLITS]
        table = "\n".join(",".join(row) for row in [columns, *([r[c] for c in columns] for r in self.rows)])
        parts = [("images.zip", (self.folder / "images.zip").read_bytes()), ("labels.csv", table.encode())]
        answer(http.post(f"/datasets/{name}/images", files=[("file", part) for part in parts]))
        answer(http.put(f"/cost-matrices/{name}", content=(self.folder / "costs.csv").read_bytes()))
        return name
