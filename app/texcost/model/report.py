"""What a model says of itself, from predictions that took no part in its training."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from texcost.arrays import Floats, Ints
from texcost.costs.decision import DecisionRule, Evidence, decision_rule
from texcost.costs.spec import CostSpec
from texcost.evaluation.result import Result
from texcost.evaluation.scores import Outcomes, Scores, native_outcomes, outcomes, score
from texcost.learning.training import Member, Search

Grouping = Literal["given", "inferred", "none"]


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
    """What `min_recall` did. The bounds of each recall are in the scores, and none is a guarantee."""

    factors: dict[str, float]
    """By how much the cost of missing each class was multiplied."""
    price: float
    """How much that added to the mean held-out cost."""


class Report(Result):
    images: int
    """How many images the model was trained on."""
    class_counts: dict[str, int]
    grouping: Grouping
    """Where the groups came from that kept related images on one side of every fold."""
    held_out: Scores | None
    """How the model's decisions did on images held out of training, or null if none could be held out."""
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

    def rule(self, costs: CostSpec, classes: list[str]) -> DecisionRule:
        return decision_rule(costs, classes, Evidence(self.shares, self.probabilities, self.labels))

    def outcomes(self, rule: DecisionRule, native: Ints | None = None) -> Outcomes:
        if native is not None:
            return native_outcomes(rule, native, self.labels, self.groups)
        return outcomes(rule, rule.decide(self.probabilities), self.labels, self.groups)

    def scores(self, rule: DecisionRule, native: Ints | None = None) -> Scores | None:
        return score(self.outcomes(rule, native), rule) if len(self.labels) else None

    def min_recall(self, costs: CostSpec, rule: DecisionRule) -> MinRecall | None:
        if not rule.raises:
            return None
        free = self.rule(costs.model_copy(update={"min_recall": {}}), list(rule.classes))
        bound, unbound = (each.mean(each.costs) for each in (self.outcomes(rule), self.outcomes(free)))
        return MinRecall(factors=rule.raises, price=bound - unbound)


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
