"""The ways to split a dataset into training and test images for a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, GetJsonSchemaHandler, model_validator

from texcost.arrays import Bools, Floats, Ints
from texcost.compiled import kernel
from texcost.errors import InvalidInput
from texcost.learning.folds import make_folds

MOST_SPLITS = 200
LEAST_TRAINING_IMAGES = 2
"""Of each class: with fewer, no method can hold an image out to calibrate on."""

_OPTIONS: dict[str, dict[str, object]] = {
    "folds": {"folds": 5, "repeats": 1},
    "test_fraction": {"test_fraction": 0.3, "repeats": 1},
    "splits": {"splits": None},
    "5x2": {},
}
"""Each protocol's options, with their defaults."""


class Protocol(BaseModel):
    """How to split the images: a name, or an object of options from which the name follows."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    name: Literal["folds", "test_fraction", "splits", "5x2"] = "folds"
    """Stratified k-fold, random hold-out, the dataset's own splits, or five halvings used both ways."""
    folds: int | None = Field(default=None, ge=2, le=20)
    """For `folds`: how many. The default is 5."""
    test_fraction: float | None = Field(default=None, ge=0.01, le=0.99)
    """For `test_fraction`: the share of each class that is tested. The default is 0.3."""
    repeats: int | None = Field(default=None, ge=1, le=100)
    """For `folds` and `test_fraction`: how many times to split afresh. The default is 1."""
    splits: Annotated[tuple[str, ...], Field(min_length=1, max_length=MOST_SPLITS)] | None = None
    """For `splits`: which of the dataset's own to use. The default is all of them."""

    @model_validator(mode="before")
    @classmethod
    def _resolve(cls, choice: object) -> object:
        options = choice if isinstance(choice, Mapping) else {"name": choice}
        given = {key: value for key, value in options.items() if value is not None}
        name = given.pop("name", next((name for name in _OPTIONS if name in given), "folds"))
        if not isinstance(name, str) or name not in _OPTIONS:
            raise ValueError(f"unknown protocol {name!r:.80}; choose one of: {', '.join(_OPTIONS)}")
        if given.get(name) is True:
            del given[name]
        if isinstance(given.get("splits"), str):
            given["splits"] = [given["splits"]]
        if given.get("repeats") == 1:
            del given["repeats"]
        for option in given:
            if option in cls.model_fields and option not in _OPTIONS[name]:
                raise ValueError(f"'{option}' is not an option of the protocol '{name}'; leave one out")
        return {"name": name, **_OPTIONS[name], **given}

    @model_validator(mode="after")
    def _bound(self) -> Self:
        if (count := (self.folds or 1) * (self.repeats or 1)) > MOST_SPLITS:
            raise ValueError(f"folds x repeats is {count}, and the most is {MOST_SPLITS}")
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        as_object = handler(schema)
        if handler.mode == "serialization":
            return as_object
        return {"anyOf": [{"type": "string", "enum": list(_OPTIONS)}, as_object]}

    @property
    def five_by_two(self) -> bool:
        return self.name == "5x2"


@dataclass(frozen=True, eq=False)
class Split:
    """Two (rows,) masks. A row may be in neither."""

    name: str
    train: Bools
    test: Bools


def make_splits(
    protocol: Protocol,
    labels: Ints,
    groups: Ints,
    named: Mapping[str, Split],
    seed: int,
    classes: Sequence[str] = (),
) -> list[Split]:
    """Splits that keep every group on one side. `classes` names the labels in messages."""
    rng = np.random.default_rng(seed)
    repeats = protocol.repeats or 1
    if protocol.name == "splits":
        splits = _own_splits(protocol.splits, named)
    elif protocol.folds is not None:
        splits = _repeated_folds(labels, groups, protocol.folds, repeats, rng)
    elif protocol.test_fraction is not None:
        tests = [_hold_out(labels, groups, protocol.test_fraction, rng) for _ in range(repeats)]
        splits = [Split(f"repeat-{repeat}", ~test, test) for repeat, test in enumerate(tests, 1)]
    else:
        splits = []
        for repeat in range(1, 6):
            half = _hold_out(labels, groups, 0.5, rng)
            splits += [
                Split(f"repeat-{repeat}-fold-1", ~half, half),
                Split(f"repeat-{repeat}-fold-2", half, ~half),
            ]
    for split in splits:
        _check(split, labels, groups, classes)
    return splits


def _own_splits(wanted: Sequence[str] | None, named: Mapping[str, Split]) -> list[Split]:
    if not named:
        raise InvalidInput(
            "The dataset has no splits of its own. Add a 'split' column to its labels.csv, "
            'or choose another protocol, such as {"folds": 5}.'
        )
    names = list(dict.fromkeys(wanted or named))
    if len(names) > MOST_SPLITS:
        raise InvalidInput(f"The dataset has {len(names)} splits. List up to {MOST_SPLITS} in 'splits'.")
    for name in names:
        if name not in named:
            raise InvalidInput(f"The dataset has no split {name!r:.80}. It has: {', '.join(named):.400}.")
    return [named[name] for name in names]


def _repeated_folds(
    labels: Ints, groups: Ints, count: int, repeats: int, rng: np.random.Generator
) -> list[Split]:
    _, group = np.unique(groups, return_inverse=True)
    splits: list[Split] = []
    for repeat in range(1, repeats + 1):
        tests = _deal(labels, group, np.ones(len(labels), np.int64), count, rng)
        if any(np.array_equal(tests[0], split.test) for split in splits):
            # Groups are dealt largest first, so those of unlike sizes fall the same way unless reweighted.
            tests = _deal(labels, group, rng.integers(3, 7, group.max() + 1)[group], count, rng)
        prefix = f"repeat-{repeat}-" if repeats > 1 else ""
        splits += [Split(f"{prefix}fold-{number}", ~test, test) for number, test in enumerate(tests, 1)]
    return splits


def _deal(labels: Ints, groups: Ints, copies: Ints, count: int, rng: np.random.Generator) -> list[Bools]:
    """Each fold's test rows, balanced as if each row were there that many times."""
    folds = make_folds(np.repeat(labels, copies), np.repeat(groups, copies), count, rng)
    if len(folds) < count:
        raise InvalidInput(
            f"The images cannot fill {count} folds: each class lies in too few images or groups. "
            "Ask for fewer folds, or add images from more groups."
        )
    return [~fold.training[np.cumsum(copies) - 1] for fold in folds]


def _hold_out(labels: Ints, groups: Ints, fraction: float, rng: np.random.Generator) -> Bools:
    """(rows,), true for about that fraction of each class, in whole groups taken at random."""
    _, group = np.unique(groups, return_inverse=True)
    place = rng.permutation(group.max() + 1)[group]
    starts = np.concatenate(([0], np.cumsum(np.bincount(place))))
    sizes = np.bincount(labels)
    # Without the jitter, every class of odd size would give its spare image to the same half.
    targets = np.maximum(fraction * sizes, 1) + rng.uniform(-1e-6, 1e-6, len(sizes))
    test: Bools = _take(labels[np.argsort(place)], starts, sizes, targets)[place]
    return test


@kernel
def _take(labels: Ints, starts: Ints, sizes: Ints, targets: Floats) -> Bools:
    """Take each group, `labels[starts[g]:starts[g + 1]]`, that brings its classes nearer to their targets."""
    taken = np.zeros(len(starts) - 1, np.bool_)
    held = np.zeros(len(sizes), np.int64)
    for group in range(len(taken)):
        members = labels[starts[group] : starts[group + 1]]
        change = 0.0
        for label in members:
            change += (2 * (held[label] - targets[label]) + 1) / sizes[label] ** 2
            held[label] += 1
            if sizes[label] - held[label] < LEAST_TRAINING_IMAGES:
                change = np.inf
        taken[group] = change < 0
        if not taken[group]:
            for label in members:
                held[label] -= 1
    return taken


def _check(split: Split, labels: Ints, groups: Ints, classes: Sequence[str]) -> None:
    training = np.bincount(labels[split.train], minlength=labels.max() + 1)
    present = np.unique(labels[split.train | split.test])
    for label in present[training[present] < LEAST_TRAINING_IMAGES]:
        members = labels == label
        raise InvalidInput(
            f"The split '{split.name}' leaves the class {classes[label] if classes else int(label)!r} "
            f"{training[label]} of its {members.sum()} images to train on, and it needs "
            f"{LEAST_TRAINING_IMAGES}. They lie in {len(np.unique(groups[members]))} group(s), "
            "and a group stays on one side. "
            "Add images of that class from other groups, or choose a protocol that trains on more."
        )
    if not split.test.any() or len(present) < 2:
        raise InvalidInput(
            f"The split '{split.name}' has {split.test.sum()} test images and {len(present)} class(es). "
            "It needs two classes and an image to test. Add images from more groups, or test a larger share."
        )
    if shared := np.isin(groups[split.test], groups[split.train]).sum():
        raise InvalidInput(
            f"In the split '{split.name}', {shared} test image(s) share a group with training images, so "
            'their results would be too good. Correct the split or the groups, or use {"folds": 5}.'
        )
