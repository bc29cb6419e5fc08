"""What a model says of itself, from predictions that took no part in its training."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from texcost.arrays import Floats, Ints
from texcost.costs.decision import Decision, DecisionRule, decision_rule
from texcost.costs.min_recall import cross_fitted, with_raises
from texcost.costs.spec import CostSpec
from texcost.evaluation.result import Result
from texcost.evaluation.scores import Outcomes, Scores, outcomes, score
from texcost.learning.training import Member, Search

Grouping = Literal["given", "partial", "inferred", "none"]


class Mistake(Result):
    image: str
    """The image's id in the dataset."""
    file: str
    true: str
    decided: str
    cost: float
    probability: float | None
    """The held-out probability of the true class."""


class MinRecall(Result):
    """What `min_recall` did. The scores come from factors that were tuned without the scored images."""

    factors: dict[str, float]
    """By how much the cost of missing each class was multiplied."""
    price: float
    """How much that added to the mean held-out cost."""


class LeftOut(Result):
    """Images that would have flattered a model's scores."""

    trained_on: int
    """Images that one of the models was trained on."""
    same_group: int
    """Other images from the groups that one of the models was trained on."""
    near_copies: int = 0
    """Other images that are recompressed, resized or re-exposed copies of a training image."""


class Tested(Scores):
    split: str
    left_out: LeftOut


class Report(Result):
    images: int
    """How many images the model was trained on."""
    class_counts: dict[str, int]
    grouping: Grouping
    """Where the groups came from that kept related images on one side of every fold."""
    grouped_share: float | None = None
    """The share of the images that were given a group, or null if 0.1.0 trained the model."""
    held_out: Scores | None
    """How the model's decisions did on images held out of training, or null if none could be held out."""
    test: Tested | None = None
    """How they did on the test side of the split, or null if there was none."""
    min_recall: MinRecall | None
    costliest_mistakes: list[Mistake]
    members: list[Member]
    """The members of the ensemble, with their weights."""
    search: Search | None
    """The best and the mean fitness in each generation of the genetic search. Lower is better."""
    notes: list[str]
    """What was converted, left out, or could not be estimated."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Held-out predictions, kept so that other costs can be tuned and scored with no retraining."""

    shares: Floats
    """(classes,), in training."""
    probabilities: Floats
    """(rows, classes)."""
    labels: Ints
    groups: Ints

    def rule(self, costs: CostSpec, classes: list[str], decision: Decision = "expected-cost") -> DecisionRule:
        return self.tuned(decision_rule(costs, classes, self.shares, decision))

    def tuned(self, rule: DecisionRule) -> DecisionRule:
        return with_raises(rule, self.probabilities, self.labels, self.groups)

    def outcomes(self, rule: DecisionRule, votes: Ints | None = None) -> Outcomes:
        if rule.raises:
            decisions = cross_fitted(rule, self.probabilities, self.labels, self.groups)
        else:
            decisions = rule.decide(self.probabilities, votes)
        return outcomes(rule, decisions, self.labels, self.groups)

    def scores(self, rule: DecisionRule, votes: Ints | None = None) -> Scores | None:
        return score(self.outcomes(rule, votes), rule) if len(self.labels) else None

    def min_recall(self, rule: DecisionRule) -> MinRecall | None:
        if not rule.raises:
            return None
        bound, free = self.outcomes(rule), self.outcomes(replace(rule, raises={}))
        return MinRecall(factors=rule.raises, price=bound.mean(bound.costs) - free.mean(free.costs))


def costliest_mistakes(
    found: Outcomes, classes: list[str], digests: list[str], files: list[str], most: int = 24
) -> list[Mistake]:
    """The dearest first, and among equals those that the model was surest of."""
    rows = np.flatnonzero(~found.right)
    belief = (
        np.zeros(len(rows)) if found.probabilities is None else found.probabilities[rows, found.truth[rows]]
    )
    return [
        Mistake(
            image=digests[rows[place]],
            file=files[rows[place]],
            true=classes[found.truth[rows[place]]],
            decided=classes[found.decided[rows[place]]],
            cost=found.costs[rows[place]],
            probability=None if found.probabilities is None else belief[place],
        )
        for place in np.lexsort((belief, -found.costs[rows]))[:most]
    ]
