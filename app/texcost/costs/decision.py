"""From what a classifier makes of an image to a decision: the least expected cost, or the method's vote."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from texcost.arrays import Bools, Features, Floats, Ints
from texcost.costs.spec import CostSpec, class_indices

Decision = Literal["expected-cost", "native"]

_TIE = 1e-12
"""Expected costs this close, relatively, are equal but for rounding."""


class Predictor(Protocol):
    def probabilities(self, features: Features) -> Floats: ...

    def native(self, features: Features) -> Ints: ...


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
    min_recall: dict[str, float] = field(default_factory=dict)
    decision: Decision = "expected-cost"
    """Under `native` the method's own vote decides, and the costs only put a price on it."""
    notes: tuple[str, ...] = ()
    """What the costs ask for that the rule cannot assure."""

    @property
    def by_vote(self) -> bool:
        return self.decision == "native"

    def apply(self, classifier: Predictor, features: Features) -> Decisions:
        votes = classifier.native(features) if self.by_vote else None
        return self.decide(classifier.probabilities(features), votes)

    def decide(self, probabilities: Floats, votes: Ints | None = None) -> Decisions:
        """`probabilities` is (rows, classes). Among decisions that cost the same, the likeliest wins."""
        probabilities = self.after_priors(probabilities)
        expected = probabilities @ self.matrix
        review = np.zeros(len(expected), dtype=np.bool_)
        if self.by_vote:
            assert votes is not None
            labels = votes
        else:
            labels = cheapest(probabilities @ self._raised_matrix if self.raises else expected, probabilities)
            if self.review is not None:
                review = expected[np.arange(len(labels)), labels] > self.review * (1 + _TIE)
        return Decisions(labels, probabilities.argmax(axis=1), probabilities, expected, review)

    def after_priors(self, probabilities: Floats) -> Floats:
        probabilities = np.asarray(probabilities, dtype=np.float64)
        if self.prior_weights is None:
            return probabilities
        weighted = probabilities * self.prior_weights
        weighted /= weighted.sum(axis=1, keepdims=True)
        return weighted

    def has_costs_of(self, other: "DecisionRule") -> bool:
        """Whether the two were made from the same costs, however those were written."""
        if self.priors is None or other.priors is None:
            same_priors = self.priors is other.priors
        else:
            same_priors = np.allclose(self.priors, other.priors, rtol=_TIE, atol=0)
        same_options = (self.review, self.min_recall) == (other.review, other.min_recall)
        return same_priors and same_options and np.array_equal(self.matrix, other.matrix)

    @cached_property
    def regrets(self) -> Floats:
        """A constant taken from a row changes no decision, and keeps a large factor from swamping others."""
        regrets: Floats = self.matrix - self.matrix.min(axis=1, keepdims=True)
        return regrets

    @cached_property
    def _raised_matrix(self) -> Floats:
        factors: Floats = np.array([self.raises.get(label, 1.0) for label in self.classes])
        return self.regrets * factors[:, None]


def decision_rule(
    spec: CostSpec, classes: Sequence[str], shares: Floats, decision: Decision = "expected-cost"
) -> DecisionRule:
    """`shares` are the classes' shares in training. No cost is raised for `min_recall` yet."""
    matrix = spec.matrix_for(classes)
    shares = np.asarray(shares, dtype=np.float64) / np.sum(shares)
    priors = spec.priors_for(classes, shares)
    weights = (
        None if priors is None else np.divide(priors, shares, out=np.ones_like(shares), where=shares > 0)
    )
    named = [classes[index] for index in class_indices(spec.min_recall, classes, "min_recall")]
    min_recall = dict(zip(named, spec.min_recall.values(), strict=True))
    return DecisionRule(tuple(classes), matrix, spec.review, priors, {}, weights, min_recall, decision)


def cheapest(expected: Floats, probabilities: Floats) -> Ints:
    tied = expected <= expected.min(axis=1, keepdims=True) * (1 + _TIE)
    labels: Ints = np.where(tied, probabilities, -1.0).argmax(axis=1)
    return labels
