"""Label tables: a row per image, with its label, group, splits and mask."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from texcost.errors import InvalidInput
from texcost.labels import label_key

Side = Literal["train", "test"]
DEFAULT_SPLIT = "default"
SIDES: dict[str, Side] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing", "val", "valid", "validation", "holdout"), "test"),
}
IMAGE_SUFFIX = re.compile(
    r"\.(png|jpe?g|jfif|bmp|g?tiff?|webp|gif|p[bgpn]m|jp2|j2k|jxl|avif|hei[cf]|hif"
    r"|ras|dcm|dicom|ima|npy|svs|ndpi)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LabelRow:
    file: str
    label: str | None = None
    group: str | None = None
    splits: dict[str, Side] = field(default_factory=dict)
    mask: str | None = None
    place: str = field(default="The label table", compare=False)
    """The table and line, for messages."""


@dataclass(frozen=True)
class LabelTable:
    rows: list[LabelRow]
    headings: list[str] = field(default_factory=list)
    unused_headings: list[str] = field(default_factory=list)
    candidates: dict[str, list[str]] = field(default_factory=dict)
    """Where no heading says which column holds the classes: by heading, the cells of each that may."""
    likely: str | None = None
    """The candidate to read, unless folders or the stored classes offer other classes."""
    is_label_column_empty: bool = False
    has_header: bool = True

    @property
    def says_nothing(self) -> bool:
        return not any(row.label or row.group or row.splits or row.mask for row in self.rows)


def merge_rows(rows: Iterable[LabelRow]) -> list[LabelRow]:
    """One row per file. Rows may add to each other, but not disagree."""
    merged: dict[str, LabelRow] = {}
    for row in rows:
        first = merged.setdefault(row.file, row)
        if first is row:
            continue
        pairs = [("label", first.label, row.label), ("group", first.group, row.group)]
        pairs += [("mask", first.mask, row.mask)]
        pairs += [("split", first.splits.get(split), side) for split, side in row.splits.items()]
        for what, one, other in pairs:
            if one and other and label_key(one) != label_key(other):
                raise InvalidInput(
                    f"{row.file} is repeated with the {what} {one!r} ({first.place}) and {other!r} "
                    f"({row.place}). Keep one."
                )
        merged[row.file] = replace(
            first,
            label=first.label or row.label,
            group=first.group or row.group,
            splits=first.splits | row.splits,
            mask=first.mask or row.mask,
        )
    return list(merged.values())
