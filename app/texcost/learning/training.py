"""What every method is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.errors import InvalidInput


class Progress(Protocol):
    def __call__(self, stage: str, done: int, most: int, curve: Sequence[float] = (), /) -> None:
        """Steps done out of the most in a stage. A search adds the best fitness of each generation so far."""


def no_progress(stage: str, done: int, most: int, curve: Sequence[float] = ()) -> None:
    """The `Progress` for work that nobody watches."""


@dataclass(frozen=True)
class Family:
    """Neighbouring columns that measure one kind of thing, such as one descriptor's vector."""

    name: str
    start: int
    stop: int
    histogram: bool = False
    """Whether the values are shares, which are best compared by their square roots."""
    breadth: int = 1
    """How many ordinary families it counts for, as it describes that much more."""

    @property
    def columns(self) -> slice:
        return slice(self.start, self.stop)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    features: Features
    """(rows, features)."""
    labels: Ints
    """(rows,), from 0 to classes - 1. Every class has at least two rows."""
    groups: Ints
    """(rows,). Rows with the same number never sit on both sides of a split."""
    costs: Floats
    """(classes, classes), indexed [true, predicted]."""
    seed: int
    families: tuple[Family, ...] = ()
    """These cover the columns in order. None given means that all columns are one family."""


class Classifier(Protocol):
    """A trained predictor: a few plain arrays, and the name of the form that reads them."""

    @property
    def form(self) -> str: ...

    @property
    def classes(self) -> int: ...

    def probabilities(self, features: Features) -> Floats:
        """(rows, classes), under the training class shares and free of the training costs."""

    def native(self, features: Features) -> Ints:
        """(rows,), the method's own choice of class."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that `load_classifier` needs to rebuild this classifier."""


@dataclass(frozen=True)
class Member:
    name: str
    weight: float
    family: str | None = None
    """The features that it reads, where members differ in that."""


@dataclass(frozen=True)
class Search:
    """The course of a genetic search. Entry 0 is the first population, and lower fitness is better."""

    best: list[float]
    mean: list[float]
    stopped: str
    """Why it ended, in words."""


@dataclass(frozen=True, eq=False)
class Fit:
    classifier: Classifier
    held_out: Floats
    """(rows, classes), probabilities from members, weights and a calibration fitted on the other folds.

    A row is NaN where the other folds lack its class.
    """
    held_out_native: Ints
    """(rows,), the method's own choice on the same terms, or -1 where `held_out` is NaN."""
    members: list[Member]
    search: Search | None


def growing_costs(matrix: Floats) -> Floats:
    """What each mistake costs beyond the right answer, scaled so that the mean mistake costs 1.

    Both matrices are (classes, classes), indexed [true, predicted].
    """
    excess: Floats = np.maximum(matrix - np.diag(matrix)[:, None], 0.0)
    if not excess.any():
        raise InvalidInput(
            "No mistake costs more than the right answer, so there is nothing to learn. "
            "Give at least one mistake a higher cost."
        )
    excess /= excess.max()  # The sum of the largest finite costs would overflow.
    excess *= len(excess) * (len(excess) - 1) / excess.sum()
    return excess


def class_weights(costs: Floats) -> Floats:
    """(classes,), the mean cost of missing each class. `costs` comes from `growing_costs`."""
    weights: Floats = costs.sum(axis=1) / (len(costs) - 1)
    return weights
