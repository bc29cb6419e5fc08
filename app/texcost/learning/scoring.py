"""Scorers, which rank the classes, and the classifier that a scorer and its calibration make."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.errors import InvalidInput
from texcost.learning.calibration import Calibration
from texcost.learning.stored import Arrays, require, take

BLOCK_VALUES = 1 << 21
"""About the most numbers in a scorer's scratch arrays, however many rows it is given."""


class Scorer(Protocol):
    """A trained predictor before calibration. It is given finite, writable rows of the right width."""

    @property
    def form(self) -> str: ...

    def logits(self, features: Features) -> Floats:
        """(rows, classes), higher for a likelier class."""

    def native(self, features: Features) -> Ints:
        """(rows,), the method's own choice of class."""

    def arrays(self) -> dict[str, NDArray[Any]]: ...


LoadScorer = Callable[[Arrays, int, int], Scorer]
"""From (untrusted arrays, features, classes) to a scorer."""


@dataclass(frozen=True, eq=False)
class Calibrated:
    scorer: Scorer
    calibration: Calibration
    features: int

    @property
    def form(self) -> str:
        return self.scorer.form

    @property
    def classes(self) -> int:
        return len(self.calibration.biases)

    def probabilities(self, features: Features) -> Floats:
        return self.calibration.probabilities(self.scorer.logits(checked_rows(features, self.features)))

    def native(self, features: Features) -> Ints:
        return self.scorer.native(checked_rows(features, self.features))

    def arrays(self) -> dict[str, NDArray[Any]]:
        slope = np.array([self.calibration.slope])
        return self.scorer.arrays() | {"slope": slope, "biases": self.calibration.biases}

    @classmethod
    def load(cls, load_scorer: LoadScorer, arrays: Arrays, features: int) -> "Calibrated":
        slope = float(take(arrays, "slope", np.float64, (1,))[0])
        biases = take(arrays, "biases", np.float64, (None,))
        require(0 <= slope <= 1e6, "the calibration's slope is out of range")
        require(len(biases) >= 2, "it has fewer than two classes")
        return cls(load_scorer(arrays, features, len(biases)), Calibration(slope, biases), features)


def checked_rows(features: Features, width: int) -> Features:
    """The rows in the one layout that the kernels are compiled for, or InvalidInput."""
    if features.ndim != 2 or features.shape[1] != width:
        raise InvalidInput(f"Expected rows of {width} features, but the shape is {features.shape}.")
    rows: Features = np.require(features, np.float32, ["C", "W"])
    if not np.isfinite(rows).all():
        raise InvalidInput("The features hold NaN or infinity. Only finite values can be classified.")
    return rows


def in_blocks(score: Callable[[Features], NDArray[Any]], features: Features, scratch: int) -> NDArray[Any]:
    """`score(features)` in bounded memory, where `score` needs `scratch` numbers for each row."""
    step = max(1, BLOCK_VALUES // scratch)
    if len(features) <= step:
        return score(features)
    return np.concatenate([score(features[start : start + step]) for start in range(0, len(features), step)])
