"""What every method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from texcost.arrays import Features, Floats, Ints

Progress = Callable[[str, int, int], None]
"""Called with (stage, steps done, most steps), as in ("search", generation, most generations)."""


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
