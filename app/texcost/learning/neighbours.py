"""The vote of the nearest training images."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from texcost.arrays import Features, Floats, Ints
from texcost.learning.calibration import share_logits
from texcost.learning.forest import tally
from texcost.learning.library import LibraryMethod
from texcost.learning.scoring import in_blocks
from texcost.learning.stored import Arrays, require, take, within
from texcost.learning.training import TrainingSet


class Knn(LibraryMethod):
    """The commonest class among the k training images that are nearest by Euclidean distance."""

    name: Literal["knn"] = "knn"
    citation: ClassVar[str] = "Cover and Hart (1967). Nearest neighbor pattern classification."

    k: int = Field(default=5, ge=1, le=1000, description="How many neighbours vote, if there are that many.")

    def estimate(self, training: TrainingSet) -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier(min(self.k, len(training.labels))).fit(training.features, training.labels)

    def store(self, estimator: Any, training: TrainingSet) -> "Neighbours":
        return Neighbours.of(estimator, training)


@dataclass(frozen=True, eq=False)
class Points:
    """Stored rows, compared with new ones in double precision."""

    rows: Features

    def products(self, features: Features) -> Floats:
        """(new rows, stored rows)."""
        return features.astype(np.float64) @ self._wide.T

    def squared_distances(self, features: Features) -> Floats:
        """(new rows, stored rows)."""
        lengths = np.square(features, dtype=np.float64).sum(axis=1, keepdims=True)
        distances: Floats = np.maximum(lengths + self._squared_lengths - 2 * self.products(features), 0)
        return distances

    @cached_property
    def _wide(self) -> Floats:
        return self.rows.astype(np.float64)

    @cached_property
    def _squared_lengths(self) -> Floats:
        lengths: Floats = np.einsum("ij,ij->i", self._wide, self._wide)
        return lengths


@dataclass(frozen=True, eq=False)
class Neighbours:
    form: ClassVar[str] = "neighbours"

    points: Points
    labels: Ints
    """(points,)."""
    k: int
    classes: int

    @classmethod
    def of(cls, estimator: Any, training: TrainingSet) -> "Neighbours":
        return cls(Points(training.features), training.labels, estimator.n_neighbors, len(training.costs))

    def shares(self, features: Features) -> Floats:
        """(rows, classes), each class's share of the k nearest points."""
        votes: Floats = in_blocks(self._votes, features, len(self.labels) + self.classes)
        return votes / self.k

    def _votes(self, features: Features) -> Floats:
        nearest = self.points.squared_distances(features).argpartition(self.k - 1, axis=1)[:, : self.k]
        return tally(self.labels[nearest].astype(np.uint32, order="C"), np.ones(self.k), self.classes)

    def logits(self, features: Features) -> Floats:
        return share_logits(self.shares(features))

    def native(self, features: Features) -> Ints:
        winners: Ints = self.shares(features).argmax(axis=1)
        return winners

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"points": self.points.rows, "labels": self.labels, "k": np.array([self.k])}

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> "Neighbours":
        points = take(arrays, "points", np.float32, (None, features))
        labels = take(arrays, "labels", np.int64, (len(points),))
        k = int(take(arrays, "k", np.int64, (1,))[0])
        require(within(labels, 0, classes), f"a point has none of the {classes} classes")
        require(1 <= k <= len(points), f"it asks for {k} neighbours among {len(points)} points")
        return cls(Points(points), labels, k, classes)
