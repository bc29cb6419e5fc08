"""A dataset holds one Outex suite. Suites all number their problems and images alike, so two would merge."""

import hashlib
import posixpath
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Protocol

from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput
from texcost.imaging.layout import Layout
from texcost.service.replies import NamedSplit


class _Stored(Protocol):
    @property
    def file(self) -> str: ...
    @property
    def sha256(self) -> str: ...
    @property
    def splits(self) -> Mapping[str, str]: ...


def check_suite(layout: Layout, splits: Mapping[str, NamedSplit], images: Iterable[_Stored]) -> None:
    """A problem that is stored already must come with the same costs, and each image on its side."""
    if not (known := sorted(layout.split_costs.keys() & splits.keys())):
        return
    sent = {(posixpath.basename(row.file), *side) for row in layout.rows for side in row.splits.items()}
    for file in layout.files:
        with suppress(InvalidInput):
            sha256 = hashlib.sha256(file.entry.read()).hexdigest()
            sent.update((sha256, *side) for side in file.splits.items())
    for name in known:
        if splits[name].costs not in (None, CostSpec.model_validate(layout.split_costs[name])):
            raise _other_suite(name, "other costs")
    for image in images:
        identity = image.sha256 if layout.files else posixpath.basename(image.file)
        for name in known:
            if (side := image.splits.get(name)) and (identity, name, side) not in sent:
                raise _other_suite(name, f"other images (its {side} image {image.file} is not in this one)")


def _other_suite(split: str, difference: str) -> InvalidInput:
    return InvalidInput(
        f"The dataset already has an Outex problem {split}, with {difference}. "
        "Upload each suite, whole, to a dataset of its own."
    )
