"""How well decisions did against the truth: cost, accuracy, recall and calibration."""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads `special` on first use, which prediction never makes.
from pydantic import Field

from texcost.arrays import Bools, Floats, Ints
from texcost.costs.decision import DecisionRule, Decisions
from texcost.costs.min_recall import effective_groups
from texcost.errors import InvalidInput
from texcost.evaluation.bootstrap import LEVEL, group_totals, percentiles, resample_new
from texcost.evaluation.result import Result

CALIBRATION_BINS = 10


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What became of each image. Every array is (rows,), but for `probabilities`."""

    truth: Ints
    decided: Ints
    likeliest: Ints
    probabilities: Floats | None
    """(rows, classes), or None where a method's own vote decided."""
    review: Bools
    groups: Ints
    costs: Floats
    """The cost of the decision, or of the review where the image was sent to one."""
    weights: Floats
    """How much each image counts, so that the classes have the shares of the priors. The mean is 1."""

    @property
    def right(self) -> Bools:
        right: Bools = self.decided == self.truth
        return right

    def mean(self, values: Floats | Bools) -> float:
        return float(np.average(values, weights=self.weights))


class Recall(Result):
    value: float | None
    """The share of the class's images that were given its label, or null if it had none."""
    low: float
    """The lower end of Wilson's 95% interval, which counts groups and not images."""
    high: float
    """The upper end of Wilson's 95% interval."""
    images: int
    """How many images of the class were scored."""
    groups: int | None = None
    """How many groups they came from. Null in a report from 0.1.0, whose bounds count images."""


class CalibrationBin(Result):
    low: float
    """The bin holds images whose likeliest class has a probability from `low` to `high`."""
    high: float
    """The upper end of the bin."""
    probability: float
    """The mean probability of the likeliest class."""
    accuracy: float
    """How often the likeliest class was the true one."""
    images: int
    """How many images the bin holds."""


class Scores(Result):
    """Means follow the priors where the costs give them. Counts are plain counts."""

    images: int
    """How many images were scored."""
    groups: int
    """How many independent groups they came from."""
    cost: float
    """The mean cost per image. An image sent to review costs the review's price."""
    cost_interval: tuple[float, float]
    """A 95% interval for the mean cost on as many new images, from a bootstrap over groups."""
    accuracy: float
    """The share of images whose label was the true class, whether or not they were sent to review."""
    classes: list[str]
    """The order of the confusion matrix's rows and columns."""
    confusion_matrix: list[list[int]]
    """Counts of images, indexed [true][decided]."""
    recall: dict[str, Recall]
    """For each class, how many of its images were found."""
    calibration_error: float | None
    """The mean gap between probability and accuracy over the bins, or null for a method's own vote."""
    calibration: list[CalibrationBin]
    """The points of a calibration plot. Empty bins are left out."""
    likeliest_cost: float
    """The mean cost had the likeliest class always been taken. A method's own vote is its likeliest class."""
    saving: float
    """`likeliest_cost` minus `cost`: what deciding by cost saved per image."""
    review_rate: float
    """The share of images sent to review."""
    notes: list[str] = Field(default_factory=list)
    """Each `min_recall` that there are too few images to assure, with the number that it needs."""


def outcomes(rule: DecisionRule, decisions: Decisions, truth: Ints, groups: Ints) -> Outcomes:
    costs = rule.matrix[truth, decisions.labels]
    if rule.review is not None:
        costs = np.where(decisions.review, rule.review, costs)
    return Outcomes(
        truth=truth,
        decided=decisions.labels,
        likeliest=decisions.labels if rule.by_vote else decisions.likeliest,
        probabilities=None if rule.by_vote else decisions.probabilities,
        review=decisions.review,
        groups=groups,
        costs=costs,
        weights=_weights(rule, truth),
    )


def score(outcomes: Outcomes, rule: DecisionRule, seed: int = 0) -> Scores:
    count = len(rule.classes)
    cells = outcomes.truth * count + outcomes.decided
    confusion = np.bincount(cells, minlength=count * count).reshape(count, count)
    cost = outcomes.mean(outcomes.costs)
    likeliest_cost = outcomes.mean(rule.matrix[outcomes.truth, outcomes.likeliest])
    calibration_error, calibration = _calibration(outcomes)
    return Scores(
        images=len(outcomes.truth),
        groups=len(np.unique(outcomes.groups)),
        cost=cost,
        cost_interval=_cost_interval(outcomes, rule, np.random.default_rng(seed)),
        accuracy=outcomes.mean(outcomes.right),
        classes=list(rule.classes),
        confusion_matrix=confusion.tolist(),
        recall={
            name: _recall(confusion[n, n], outcomes.groups[outcomes.truth == n])
            for n, name in enumerate(rule.classes)
        },
        calibration_error=calibration_error,
        calibration=calibration,
        likeliest_cost=likeliest_cost,
        saving=likeliest_cost - cost,
        review_rate=outcomes.mean(outcomes.review),
        notes=list(rule.notes),
    )


def _weights(rule: DecisionRule, truth: Ints) -> Floats:
    if not len(truth):
        raise InvalidInput("No image is left to score. Add images from groups that training has not seen.")
    if rule.priors is None:
        return np.ones(len(truth))
    weights: Floats = rule.priors[truth] / np.bincount(truth)[truth]
    if not weights.any():
        raise InvalidInput("Every image to score is of a class whose prior is 0. Raise those priors.")
    return weights / float(weights.mean())


def _cost_interval(outcomes: Outcomes, rule: DecisionRule, rng: np.random.Generator) -> tuple[float, float]:
    """A bootstrap cannot draw a mistake that it never saw, so the upper end adds an imagined bad group.

    For equal costs and single images, this is the step from the bootstrap to Clopper and Pearson's bound.
    """
    weights = outcomes.weights
    columns = np.column_stack([outcomes.costs * weights, weights, ~outcomes.right])
    totals = group_totals(columns, outcomes.groups)
    prices = np.append(rule.matrix, outcomes.costs)
    if len(totals) < 2:
        return float(prices.min()), float(prices.max())
    cost, size = outcomes.mean(outcomes.costs), len(weights) / len(totals)
    seen, extra = resample_new(totals, rng), resample_new(np.ones((1, 1)), rng)[:, 0]
    drawn = seen[:, 1] > 0
    total, weight, extra = seen[drawn, 0], seen[drawn, 1], extra[drawn]
    # How many of a group's images fail together: all of them, until mistakes show otherwise.
    mistakes = totals[:, 2]
    together = (mistakes @ mistakes + size) / (mistakes.sum() + 1)
    imagined = cost * size + min(together, size) * _typical_mistake(outcomes, rule)
    low, _ = percentiles(total / weight, len(totals))
    _, high = percentiles((total + extra * imagined) / (weight + extra * size), len(totals))
    return min(low, cost), max(min(high, float(prices.max())), cost)


def _typical_mistake(outcomes: Outcomes, rule: DecisionRule) -> float:
    """The weighted cost of a mistake, where dearer ones count for more, as they do in the variance."""
    excess = np.maximum(rule.matrix - np.diag(rule.matrix)[:, None], 0)
    if not (dearest := excess.max()):
        return 0.0
    excess /= dearest
    first = outcomes.weights @ excess.sum(axis=1)[outcomes.truth]
    second = outcomes.weights**2 @ (excess**2).sum(axis=1)[outcomes.truth]
    return float(dearest * second / first) if first else 0.0


def _recall(found: int, groups: Ints) -> Recall:
    """`groups` is (images,). The images of a group may all be missed together, so each group counts once."""
    if not len(groups):
        return Recall(value=None, low=0, high=1, images=0, groups=0)
    value, count, z = found / len(groups), effective_groups(groups), scipy.special.ndtri(1 - LEVEL / 2)
    centre = (value * count + z * z / 2) / (count + z * z)
    reach = z * np.sqrt(count * value * (1 - value) + z * z / 4) / (count + z * z)
    return Recall(
        value=value,
        low=np.clip(centre - reach, 0, value),
        high=np.clip(centre + reach, value, 1),
        images=len(groups),
        groups=len(np.unique(groups)),
    )


def _calibration(outcomes: Outcomes) -> tuple[float | None, list[CalibrationBin]]:
    if outcomes.probabilities is None:
        return None, []
    stated = outcomes.probabilities[np.arange(len(outcomes.truth)), outcomes.likeliest]
    bins = np.minimum((stated * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)
    weight = np.bincount(bins, outcomes.weights)
    expected = np.bincount(bins, outcomes.weights * stated)
    right = np.bincount(bins, outcomes.weights * (outcomes.likeliest == outcomes.truth))
    images = np.bincount(bins)
    points = [
        CalibrationBin(
            low=index / CALIBRATION_BINS,
            high=(index + 1) / CALIBRATION_BINS,
            probability=expected[index] / weight[index],
            accuracy=right[index] / weight[index],
            images=images[index],
        )
        for index in np.flatnonzero(weight)
    ]
    return float(np.abs(expected - right).sum() / weight.sum()), points
