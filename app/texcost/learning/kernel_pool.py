"""The scorer that `auto` trains: a kernel for each family and one for all of them, summed."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.learning.embedding import Embedding
from texcost.learning.ridge import similarities
from texcost.learning.scoring import in_blocks
from texcost.learning.stored import Arrays, require, take


@dataclass(frozen=True, eq=False)
class KernelPool:
    form: ClassVar[str] = "kernel-pool"

    embedding: Embedding
    landmarks: Floats
    """(families, axes + 1, landmarks), the points of some or all of the training rows."""
    coefficients: Floats
    """(kernels, landmarks, classes), with the members' weights multiplied in. See `kernel_count`."""
    offsets: Floats
    """(classes,)."""

    def logits(self, features: Features) -> Floats:
        kernels, landmarks, classes = self.coefficients.shape
        return in_blocks(self._logits, features, kernels * (landmarks + classes + self.landmarks.shape[1]))

    def native(self, features: Features) -> Ints:
        choices: Ints = self.logits(features).argmax(axis=1)
        return choices

    def _logits(self, features: Features) -> Floats:
        families = len(self.landmarks)
        cosines = np.empty((len(self.coefficients), len(features), self.landmarks.shape[2]))
        np.matmul(self.embedding.points(features), self.landmarks, out=cosines[:families])
        cosines[families:] = cosines[:families].mean(axis=0)
        logits: Floats = (similarities(cosines) @ self.coefficients).sum(axis=0) + self.offsets
        return logits

    def arrays(self) -> dict[str, NDArray[Any]]:
        own = {"landmarks": self.landmarks, "coefficients": self.coefficients, "offsets": self.offsets}
        return self.embedding.arrays() | own

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> Self:
        embedding = Embedding.load(arrays, features)
        families, axes = len(embedding.histograms), embedding.axes.shape[1]
        landmarks = take(arrays, "landmarks", np.float64, (families, axes + 1, None))
        require(np.allclose(np.square(landmarks).sum(axis=1), 1), "a landmark does not have length 1")
        shape = kernel_count(families), landmarks.shape[2], classes
        coefficients = take(arrays, "coefficients", np.float64, shape)
        return cls(embedding, landmarks, coefficients, take(arrays, "offsets", np.float64, (classes,)))


def kernel_count(families: int) -> int:
    """Each family has a kernel. If there are several, a last kernel reads them all."""
    return families + (families > 1)


def kernel_points(points: Floats, kernel: int) -> Floats:
    """(rows, axes) of length 1, from the (families, rows, axes) points of an embedding."""
    if kernel < len(points):
        own: Floats = points[kernel]
        return own
    joined: Floats = np.concatenate(points, axis=1)
    joined /= np.sqrt(len(points))
    return joined
