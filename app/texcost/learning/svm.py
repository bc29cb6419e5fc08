"""Support vector machines, one for each pair of classes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from texcost.arrays import Features, Floats, Ints
from texcost.learning.library import LibraryMethod
from texcost.learning.neighbours import Points
from texcost.learning.scoring import in_blocks
from texcost.learning.stored import Arrays, require, take, within
from texcost.learning.training import TrainingSet

LOG_ODDS_PER_MARGIN = 3.0
"""Only the coupling of the pairs depends on this. Calibration sets the final scale."""


class Svm(LibraryMethod):
    """A linear or RBF support vector machine for each pair of classes, trained by scikit-learn."""

    name: Literal["svm"] = "svm"
    citation: ClassVar[str] = "Cortes and Vapnik (1995). Support-vector networks."

    kernel: Literal["linear", "rbf"] = Field(default="linear", description="How two images are compared.")
    c: float = Field(default=1.0, gt=0, le=1e6, description="The penalty for an image inside the margin.")
    gamma: float | None = Field(
        default=None,
        gt=0,
        le=1e6,
        description="The RBF kernel's rate of decay. By default 1 / (features x variance of their values).",
    )

    @model_validator(mode="after")
    def _gamma_needs_rbf(self) -> Self:
        if self.gamma is not None and self.kernel != "rbf":
            raise ValueError('gamma belongs to the RBF kernel; add "kernel": "rbf", or leave gamma out')
        return self

    def estimate(self, training: TrainingSet) -> Any:
        from sklearn.svm import SVC

        spread = training.features.shape[1] * float(training.features.var(dtype=np.float64))
        gamma = self.gamma or 1 / (spread or 1)
        machine = SVC(C=self.c, kernel=self.kernel, gamma=gamma, decision_function_shape="ovo")
        return machine.fit(training.features, training.labels)

    def store(self, estimator: Any, training: TrainingSet) -> "SupportVectors":
        # With two classes, scikit-learn turns the signs to favour the second.
        sign = -1.0 if len(training.costs) == 2 else 1.0
        return SupportVectors(
            Points(training.features[estimator.support_]),
            estimator.n_support_.astype(np.int64),
            sign * estimator.dual_coef_,
            sign * estimator.intercept_,
            estimator.gamma if self.kernel == "rbf" else 0.0,
        )


@dataclass(frozen=True, eq=False)
class SupportVectors:
    """LIBSVM's layout. Pairs of classes run (0, 1), (0, 2), ..., (1, 2), ..."""

    form: ClassVar[str] = "support-vectors"

    vectors: Points
    """Class by class."""
    sizes: Ints
    """(classes,), how many of the vectors each class has."""
    coefficients: Floats
    """(classes - 1, vectors): a vector's weight against each other class."""
    intercepts: Floats
    """(pairs,)."""
    gamma: float
    """0 for the linear kernel."""

    def margins(self, features: Features) -> Floats:
        """(rows, pairs), positive where the first class of the pair wins."""
        if self.gamma:
            likeness = np.exp(-self.gamma * self.vectors.squared_distances(features))
        else:
            likeness = self.vectors.products(features)
        edges = pairwise([0, *self.sizes.cumsum()])
        pulls = np.stack([likeness[:, a:b] @ self.coefficients[:, a:b].T for a, b in edges], axis=1)
        first, second = self._pairs
        return pulls[:, first, second - 1] + pulls[:, second, first] + self.intercepts

    def logits(self, features: Features) -> Floats:
        return in_blocks(self._coupled, features, self._scratch)

    def native(self, features: Features) -> Ints:
        return in_blocks(self._most_wins, features, self._scratch)

    def _coupled(self, features: Features) -> Floats:
        """The probability of a class is 1 over the sum of the odds of every class against it."""
        against = -LOG_ODDS_PER_MARGIN * self.margins(features)
        log_odds = self._table(against, -against)
        largest = log_odds.max(axis=2)
        logits: Floats = -largest - np.log(np.exp(log_odds - largest[:, :, None]).sum(axis=2))
        return logits

    def _most_wins(self, features: Features) -> Ints:
        wins = self.margins(features) > 0
        winners: Ints = self._table(wins, ~wins).sum(axis=2).argmax(axis=1)
        return winners

    def _table(self, of_first: NDArray[Any], of_second: NDArray[Any]) -> Floats:
        """(rows, class, rival) from two (rows, pairs) arrays."""
        first, second = self._pairs
        table = np.zeros((len(of_first), len(self.sizes), len(self.sizes)))
        table[:, first, second], table[:, second, first] = of_first, of_second
        return table

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints]:
        return np.triu_indices(len(self.sizes), 1)

    @property
    def _scratch(self) -> int:
        return len(self.vectors.rows) + len(self.sizes) ** 2

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "vectors": self.vectors.rows,
            "sizes": self.sizes,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
            "gamma": np.array([self.gamma]),
        }

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> "SupportVectors":
        vectors = take(arrays, "vectors", np.float32, (None, features))
        sizes = take(arrays, "sizes", np.int64, (classes,))
        coefficients = take(arrays, "coefficients", np.float64, (classes - 1, len(vectors)))
        intercepts = take(arrays, "intercepts", np.float64, (classes * (classes - 1) // 2,))
        gamma = float(take(arrays, "gamma", np.float64, (1,))[0])
        shared_out = within(sizes, 0, len(vectors) + 1) and sizes.sum() == len(vectors)
        require(shared_out, "the classes do not share out the support vectors")
        require(gamma >= 0, "gamma is negative")
        return cls(Points(vectors), sizes, coefficients, intercepts, gamma)
