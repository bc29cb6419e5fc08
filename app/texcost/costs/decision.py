"""From class probabilities to the decision with the least expected cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from texcost.arrays import Bools, Floats, Ints
from texcost.costs.spec import CostSpec, class_indices
from texcost.errors import InvalidInput

MAX_RAISE = 1e9
_MAX_ROUNDS = 200
_TIE = 1e-12
"""Expected costs this close, relatively, are equal but for rounding."""
_PAST_THE_TIE = 1 + 1e-6


@dataclass(frozen=True)
class Evidence:
    """What training leaves behind, so that any costs can be applied later."""

    shares: Floats
    """(classes,) The class shares that the probabilities assume."""
    probabilities: Floats
    """(rows, classes), held out."""
    labels: Ints
    """(rows,) The true classes."""


@dataclass(frozen=True)
class Decisions:
    labels: Ints
    """(rows,) The decided classes."""
    likeliest: Ints
    probabilities: Floats
    """(rows, classes), after priors."""
    expected_costs: Floats
    """(rows, classes), under the user's costs: a raise for `min_recall` steers `labels` only."""
    review: Bools
    """(rows,) Whether a review costs less than the decision is expected to."""


@dataclass(frozen=True)
class DecisionRule:
    classes: tuple[str, ...]
    matrix: Floats
    """(true, predicted), as the user gave it."""
    review: float | None = None
    priors: Floats | None = None
    """(classes,) Shares in deployment."""
    raises: dict[str, float] = field(default_factory=dict)
    """For each class in `min_recall`, the factor on its costs: 1 where it needed none."""
    prior_weights: Floats | None = None
    """(classes,) Shares in deployment over shares in training."""

    def decide(self, probabilities: Floats) -> Decisions:
        """`probabilities` is (rows, classes). Among decisions that cost the same, the likeliest wins."""
        probabilities = _reweighted(np.asarray(probabilities, dtype=np.float64), self.prior_weights)
        expected = probabilities @ self.matrix
        labels = _cheapest(probabilities @ self._raised_matrix if self.raises else expected, probabilities)
        if self.review is None:
            review = np.zeros(len(labels), dtype=np.bool_)
        else:
            review = expected[np.arange(len(labels)), labels] > self.review * (1 + _TIE)
        return Decisions(labels, probabilities.argmax(axis=1), probabilities, expected, review)

    @cached_property
    def _raised_matrix(self) -> Floats:
        return _raised(self.matrix, np.array([self.raises.get(label, 1.0) for label in self.classes]))


def decision_rule(spec: CostSpec, classes: Sequence[str], evidence: Evidence) -> DecisionRule:
    matrix = spec.matrix_for(classes)
    shares = np.asarray(evidence.shares, dtype=np.float64) / np.sum(evidence.shares)
    priors = spec.priors_for(classes, shares)
    weights = (
        None if priors is None else np.divide(priors, shares, out=np.ones_like(shares), where=shares > 0)
    )
    raises = {}
    if spec.min_recall:
        indices = class_indices(spec.min_recall, classes, "min_recall")
        held_out = _reweighted(np.asarray(evidence.probabilities, dtype=np.float64), weights)
        targets = [
            _RecallTarget(classes[index], index, recall, held_out[evidence.labels == index])
            for index, recall in zip(indices, spec.min_recall.values(), strict=True)
        ]
        factors = _least_raises(matrix, targets)
        raises = {target.label: float(factors[target.index]) for target in targets}
    return DecisionRule(tuple(classes), matrix, spec.review, priors, raises, weights)


def _reweighted(probabilities: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        return probabilities
    weighted = probabilities * weights
    weighted /= weighted.sum(axis=1, keepdims=True)
    return weighted


def _raised(matrix: Floats, factors: Floats) -> Floats:
    """A constant taken from a row changes no decision, and keeps a large factor from swamping the rest."""
    regrets: Floats = matrix - matrix.min(axis=1, keepdims=True)
    return regrets * factors[:, None]


def _cheapest(expected: Floats, probabilities: Floats) -> Ints:
    tied = expected <= expected.min(axis=1, keepdims=True) * (1 + _TIE)
    labels: Ints = np.where(tied, probabilities, -1.0).argmax(axis=1)
    return labels


@dataclass(frozen=True)
class _RecallTarget:
    label: str
    index: int
    recall: float
    probabilities: Floats
    """(rows, classes) for the held-out images of this class."""

    @property
    def hits_needed(self) -> int:
        return max(1, math.ceil(self.recall * len(self.probabilities) - 1e-9))

    def hits(self, matrix: Floats, factors: Floats) -> int:
        decided = _cheapest(self.probabilities @ _raised(matrix, factors), self.probabilities)
        return int((decided == self.index).sum())

    def least_factor(self, matrix: Floats, factors: Floats) -> float:
        """The factor at which enough images flip to this class, with the other classes' factors held."""
        others = factors.copy()
        others[self.index] = 0
        expected = self.probabilities @ _raised(matrix, others)
        # The class beats decision j once factor * saving[j] exceeds excess[j].
        excess = expected[:, [self.index]] - expected
        saving = self.probabilities[:, [self.index]] * (matrix[self.index] - matrix[self.index, self.index])
        with np.errstate(over="ignore"):
            flips = np.divide(excess, saving, out=np.where(excess > 0, np.inf, 0.0), where=saving > 0)
        return float(np.sort(flips.max(axis=1))[self.hits_needed - 1]) * _PAST_THE_TIE


def _least_raises(matrix: Floats, targets: list[_RecallTarget]) -> Floats:
    """Raising one class takes images from the others, so go round until every target holds."""
    for target in targets:
        if not len(target.probabilities):
            raise InvalidInput(
                f"min_recall cannot be set for {target.label!r}: none of its images could be held out. "
                "Train with more images of it, from more than one group."
            )
    factors, reached = np.ones(len(matrix)), None
    for _ in range(_MAX_ROUNDS):
        before = factors.copy()
        for target in targets:
            holds = target.hits(matrix, factors) >= target.hits_needed
            least = np.clip(target.least_factor(matrix, factors), 1, MAX_RAISE)
            # A raise can also help a neighbouring class, whose own raise may then come down.
            if not holds or least * _PAST_THE_TIE < factors[target.index]:
                factors[target.index] = least
        if all(target.hits(matrix, factors) >= target.hits_needed for target in targets):
            reached = factors.copy()
        if (factors == before).all():
            break
    if reached is None:
        raise InvalidInput(_why_unreachable(matrix, targets))
    return reached


def _why_unreachable(matrix: Floats, targets: list[_RecallTarget]) -> str:
    for target in targets:
        alone = np.ones(len(matrix))
        alone[target.index] = MAX_RAISE
        hits, count = target.hits(matrix, alone), len(target.probabilities)
        if hits < target.hits_needed:
            free = (np.delete(matrix[target.index], target.index) <= matrix[target.index, target.index]).any()
            remedy = (
                "Make every miss of it cost more than a hit"
                if free
                else "Ask for less, or train on more images"
            )
            return (
                f"min_recall of {target.recall:g} for {target.label!r} cannot be reached: however its costs "
                f"are raised, only {hits} of its {count} held-out images are found ({hits / count:.3g}). "
                f"{remedy}."
            )
    asked = ", ".join(f"{target.recall:g} for {target.label!r}" for target in targets)
    return (
        f"min_recall of {asked} cannot be reached together: on held-out images, raising the costs of one "
        "class takes images from another. Ask for less for one of them."
    )
