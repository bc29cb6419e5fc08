"""The scorer that `auto` trains: a kernel for each family and one for all of them, summed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.embedding import Embedding
from texcost.learning.ridge import similarities
from texcost.learning.scoring import in_blocks
from texcost.learning.stored import Arrays, require, take


@dataclass(frozen=True, eq=False)
class KernelPool:
    form: ClassVar[str] = "kernel-pool"

    embedding: Embedding
    landmarks: Features
    """(coordinates, landmarks), the points of some or all of the training rows."""
    coefficients: Floats
    """(kernels, landmarks, classes), with the members' weights multiplied in. See `kernel_count`."""
    offsets: Floats
    """(classes,)."""

    def logits(self, features: Features) -> Floats:
        kernels, landmarks, classes = self.coefficients.shape
        return in_blocks(self._logits, features, kernels * (landmarks + classes) + len(self.landmarks))

    def native(self, features: Features) -> Ints:
        choices: Ints = self.logits(features).argmax(axis=1)
        return choices

    @cached_property
    def _shares(self) -> Floats:
        return _shares(self.embedding.spans)

    def _logits(self, features: Features) -> Floats:
        spans = self.embedding.spans
        cosines = _cosines(self.embedding.points(features), self.landmarks, spans, self._shares)
        logits: Floats = (similarities(cosines) @ self.coefficients).sum(axis=0) + self.offsets
        return logits

    def arrays(self) -> dict[str, NDArray[Any]]:
        own = "landmarks", "coefficients", "offsets"
        return self.embedding.arrays() | {name: getattr(self, name) for name in own}

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> Self:
        embedding = Embedding.load(arrays, features)
        spans = embedding.spans
        landmarks = take(arrays, "landmarks", np.float32, (spans[-1], None))
        require(
            np.allclose(np.add.reduceat(np.square(landmarks, dtype=float), spans[:-1]), 1),
            "a landmark is off its sphere",
        )
        shape = kernel_count(len(spans) - 1), landmarks.shape[1], classes
        coefficients = take(arrays, "coefficients", np.float64, shape)
        return cls(embedding, landmarks, coefficients, take(arrays, "offsets", np.float64, (classes,)))


def warm_up_pool() -> None:
    one = np.ones((1, 1), np.float32)
    embedding = Embedding(np.arange(2), np.arange(2), np.zeros(1, np.bool_), np.zeros(1), np.ones(1), one)
    KernelPool(embedding, one, np.ones((1, 1, 2)), np.zeros(2)).logits(one)


def kernel_count(families: int) -> int:
    """Each family has a kernel. If there are several, a last kernel reads them all."""
    return families + (families > 1)


def kernel_points(points: Floats, spans: Ints, number: int) -> Floats:
    """The points of length 1 that one kernel reads, from the (rows, coordinates) points of an embedding."""
    if number < len(spans) - 1:
        return points[:, spans[number] : spans[number + 1]]
    gains: Floats = np.repeat(np.sqrt(_shares(spans)), np.diff(spans))
    return points * gains


def _shares(spans: Ints) -> Floats:
    """(families,). In the last kernel, a family counts in proportion to its coordinates."""
    shares: Floats = (spans[1:] - spans[:-1]) / spans[-1]
    return shares


@kernel
def _cosines(points: Floats, landmarks: Features, spans: Ints, shares: Floats) -> Floats:
    """(kernels, rows, landmarks).

    Reading the landmarks is most of a prediction's time, so they are kept in single precision. The sums are
    not, since the large coefficients would magnify their rounding.
    """
    families, count = len(shares), landmarks.shape[1]
    cosines = np.zeros((families + (families > 1), len(points), count))
    for family in range(families):
        start, stop = spans[family], spans[family + 1]
        fours = stop - (stop - start) % 4
        for row, point in enumerate(points):
            sums = cosines[family, row]
            for axis in range(start, fours, 4):
                a, b, c, d = landmarks[axis], landmarks[axis + 1], landmarks[axis + 2], landmarks[axis + 3]
                wa, wb, wc, wd = point[axis], point[axis + 1], point[axis + 2], point[axis + 3]
                for i in range(count):
                    sums[i] += (wa * a[i] + wb * b[i]) + (wc * c[i] + wd * d[i])
            for axis in range(fours, stop):
                a, wa = landmarks[axis], point[axis]
                for i in range(count):
                    sums[i] += wa * a[i]
            if families > 1:
                joint, share = cosines[families, row], shares[family]
                for i in range(count):
                    joint[i] += share * sums[i]
    return cosines
