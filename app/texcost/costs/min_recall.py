"""Raises a class's costs until its recall on new images is assured.

A threshold that just reaches a recall on held-out images falls short on about half of all new samples. So it
is set at a tolerance bound: the order statistic of Wilks (1941), as in Neyman-Pearson classification.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import scipy  # It loads `special` on first use, which prediction seldom makes.

from texcost.arrays import Bools, Floats, Ints
from texcost.costs.decision import DecisionRule, Decisions, cheapest
from texcost.errors import InvalidInput, LimitExceeded

CONFIDENCE = 0.95
MAX_RAISE = 1e9
MAX_TARGETS = 100
_FOLDS = 5
_MAX_ROUNDS = 50
_PAST_THE_TIE = 1 + 1e-6


def check_targets(min_recall: Collection[str]) -> None:
    if len(min_recall) > MAX_TARGETS:
        raise LimitExceeded(
            f"min_recall names {len(min_recall):,} classes, and the most is {MAX_TARGETS}. "
            "Keep those that matter most, and give the others class_costs."
        )


def effective_groups(groups: Ints) -> float:
    """Kish's count: the number of groups where they are of one size, and less where a few are large."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def with_raises(rule: DecisionRule, probabilities: Floats, labels: Ints, groups: Ints) -> DecisionRule:
    """The rule with its factors, tuned on held-out rows. `probabilities` is (rows, classes)."""
    if rule.by_vote or not rule.min_recall:
        return rule
    targets = _targets(rule, probabilities, labels, groups)
    notes = tuple(note for target in targets if (note := target.shortfall()))
    factors, reached = _least_raises(targets)
    if not reached:
        raise InvalidInput(" ".join([_why_unreachable(targets), *notes[:3]]))
    return replace(rule, raises=dict(zip(rule.min_recall, factors.tolist(), strict=True)), notes=notes)


def cross_fitted(rule: DecisionRule, probabilities: Floats, labels: Ints, groups: Ints) -> Decisions:
    """Decisions on the rows that tuned `rule`, each under factors that were tuned without its group."""
    targets = _targets(rule, probabilities, labels, groups)
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    # Groups are dealt out class by class, so that each fold leaves most of every class to tune on.
    fold = np.argsort(np.argsort(labels[first], kind="stable"))[group] % _FOLDS
    parts = []
    for number in range(_FOLDS):
        factors, _ = _least_raises(
            [target.among(fold[labels == target.index] != number) for target in targets]
        )
        raises = dict(zip(rule.min_recall, factors.tolist(), strict=True))
        parts.append(vars(replace(rule, raises=raises).decide(probabilities[fold == number])))
    order = np.argsort(np.argsort(fold, kind="stable"))
    return Decisions(**{name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]})


@dataclass(frozen=True)
class _Target:
    """One class of `min_recall`, with its held-out rows."""

    label: str
    index: int
    recall: float
    groups: float
    misses: int
    """How many of the rows may be missed."""
    probabilities: Floats
    """(rows, classes)."""
    fixed: Floats
    """(rows, classes) The part of each decision's expected regret that no factor touches."""
    indices: Ints
    """(targets,) The classes of all targets."""
    regrets: Floats
    """(targets, classes)."""

    @property
    def rows(self) -> int:
        return len(self.probabilities)

    def among(self, kept: Bools) -> "_Target":
        """The same quantile of fewer rows. Rounding never makes it stricter, which would flatter recall."""
        misses = math.ceil((self.misses + 1) * kept.mean() - 1e-9) - 1
        return replace(self, misses=misses, probabilities=self.probabilities[kept], fixed=self.fixed[kept])

    def hits(self, factors: Floats) -> int:
        return int((cheapest(self._expected(factors), self.probabilities) == self.index).sum())

    def holds(self, factors: Floats) -> bool:
        return not self.rows or self.hits(factors) >= self.rows - self.misses

    def least_factor(self, factors: Floats) -> float:
        """The factor at which enough images flip to this class, with the other classes' factors held."""
        if not self.rows:
            return 1.0
        own = self.indices == self.index
        expected, regrets = self._expected(np.where(own, 0, factors)), self.regrets[own][0]
        # The class beats decision j once factor * saving[j] exceeds excess[j].
        excess = expected[:, [self.index]] - expected
        saving = self.probabilities[:, [self.index]] * (regrets - regrets[self.index])
        with np.errstate(over="ignore"):
            flips = np.divide(excess, saving, out=np.where(excess > 0, np.inf, 0.0), where=saving > 0)
        return min(max(float(np.sort(flips.max(axis=1))[-1 - self.misses]) * _PAST_THE_TIE, 1), MAX_RAISE)

    def shortfall(self) -> str | None:
        if self.recall**self.groups <= 1 - CONFIDENCE:
            return None
        if self.recall == 1:
            need = "no number of images is enough"
        else:
            needed = math.ceil(math.log(1 - CONFIDENCE, self.recall))
            need = f"that needs {needed:,} images of the class, each from a group of its own"
        grouped = "" if self.groups == self.rows else f", which count as {int(self.groups):,} groups"
        assured = math.floor(100 * (1 - CONFIDENCE) ** (1 / self.groups)) / 100
        return (
            f"min_recall of {self.recall:g} for {self.label!r} is not assured on new images: {need}. There "
            f"are {self.rows:,}{grouped}, enough for a min_recall of {assured:g}."
        )

    def _expected(self, factors: Floats) -> Floats:
        return self.fixed + (self.probabilities[:, self.indices] * factors) @ self.regrets


def _targets(rule: DecisionRule, probabilities: Floats, labels: Ints, groups: Ints) -> list[_Target]:
    check_targets(rule.min_recall)
    indices = np.array([rule.classes.index(label) for label in rule.min_recall])
    raised, others = rule.regrets[indices], rule.regrets.copy()
    others[indices] = 0
    targets = []
    for index, (label, recall) in zip(indices.tolist(), rule.min_recall.items(), strict=True):
        rows = labels == index
        if not rows.any():
            raise InvalidInput(
                f"min_recall cannot be set for {label!r}: none of its images could be held out. "
                "Train with more images of it, from more than one group."
            )
        own, count = rule.after_priors(probabilities[rows]), effective_groups(groups[rows])
        misses = _misses_allowed(recall, len(own), count)
        targets.append(_Target(label, index, recall, count, misses, own, own @ others, indices, raised))
    return targets


def _misses_allowed(recall: float, rows: int, groups: float) -> int:
    """So few that a rule with no more than `recall` would seldom do as well, if groups fail as a whole."""
    missed = np.arange(math.ceil(groups))
    seldom = scipy.special.betainc(groups - missed, missed + 1, recall) <= 1 - CONFIDENCE
    # The half keeps the one worst image of many large groups from setting the threshold.
    share = (seldom.sum() - 0.5) / groups if seldom.any() else min(0.5 / groups, (1 - recall) / 2)
    return int(share * rows)


def _least_raises(targets: list[_Target]) -> tuple[Floats, bool]:
    """The factors, and whether all targets hold. A raise takes images from other classes, so go round."""
    factors, reached = np.ones(len(targets)), None
    for _ in range(_MAX_ROUNDS):
        before = factors.copy()
        for place, target in enumerate(targets):
            least = target.least_factor(factors)
            # A raise can also help a neighbouring class, whose own raise may then come down.
            if least * _PAST_THE_TIE < factors[place] or (
                least > factors[place] and not target.holds(factors)
            ):
                factors[place] = least
        if all(target.holds(factors) for target in targets):
            reached = factors.copy()
        if (factors == before).all():
            break
    return (factors, False) if reached is None else (reached, True)


def _why_unreachable(targets: list[_Target]) -> str:
    for place, target in enumerate(targets):
        alone = np.where(target.indices == target.index, MAX_RAISE, 1.0)
        if not target.holds(alone):
            regrets = target.regrets[place]
            free = (np.delete(regrets, target.index) <= regrets[target.index]).any()
            remedy = (
                "Make every miss of it cost more than a hit"
                if free
                else "Ask for less, or train on more images"
            )
            return (
                f"min_recall of {target.recall:g} for {target.label!r} cannot be reached: however its costs "
                f"are raised, only {target.hits(alone)} of its {target.rows} held-out images are found, and "
                f"{target.rows - target.misses} must be. {remedy}."
            )
    asked = ", ".join(f"{target.recall:g} for {target.label!r}" for target in targets)
    return (
        f"min_recall of {asked:.400} cannot be assured together: on held-out images, raising the costs of "
        "one class takes images from another. Ask for less for one of them, or train on more images."
    )
