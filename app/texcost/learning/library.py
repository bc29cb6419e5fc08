"""What the methods that another library trains have in common: min-max scaling, and blindness to costs."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.learning.crossfitting import CrossFitted, Trained
from texcost.learning.scoring import LoadScorer, Scorer
from texcost.learning.stored import Arrays, take
from texcost.learning.training import Progress, TrainingSet

FURTHEST = 1e6
"""Scaled values stop here, so that a feature that barely varied in training cannot overflow."""


class LibraryMethod(CrossFitted):
    @abstractmethod
    def estimate(self, training: TrainingSet) -> Any:
        """The library's own model, fitted to features that are already scaled."""

    @abstractmethod
    def store(self, estimator: Any, training: TrainingSet) -> Scorer:
        """The same model as plain arrays."""

    def train(self, training: TrainingSet, progress: Progress) -> Trained:
        progress("training", 0, 1)
        scaling = Scaling.of(training.features)
        scaled = replace(training, features=scaling(training.features))
        with warnings.catch_warnings():
            # scikit-learn takes few images per class for a sign of a regression problem.
            warnings.filterwarnings("ignore", "The number of unique classes")
            scorer = self.store(self.estimate(scaled), scaled)
        progress("training", 1, 1)
        return Trained(Scaled(scaling, scorer))


def library_seed(training: TrainingSet) -> int:
    """The libraries take only 31 bits."""
    return training.seed % 2**31


@dataclass(frozen=True, eq=False)
class Scaling:
    """Takes each feature's training range to 0..1, and a constant feature to 0. Arrays are (features,)."""

    lows: Floats
    factors: Floats

    @classmethod
    def of(cls, features: Features) -> "Scaling":
        lows = features.min(axis=0).astype(np.float64)
        spans = features.max(axis=0) - lows
        return cls(lows, np.divide(1, spans, out=np.zeros_like(spans), where=spans > 0))

    def __call__(self, features: Features) -> Features:
        return ((features - self.lows) * self.factors).clip(-FURTHEST, FURTHEST).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Scaled:
    scaling: Scaling
    scorer: Scorer

    @property
    def form(self) -> str:
        return self.scorer.form

    def logits(self, features: Features) -> Floats:
        return self.scorer.logits(self.scaling(features))

    def native(self, features: Features) -> Ints:
        return self.scorer.native(self.scaling(features))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.scorer.arrays() | vars(self.scaling)

    @classmethod
    def load(cls, load_scorer: LoadScorer, arrays: Arrays, features: int, classes: int) -> "Scaled":
        lows, factors = (take(arrays, name, np.float64, (features,)) for name in ("lows", "factors"))
        return cls(Scaling(lows, factors), load_scorer(arrays, features, classes))
