"""Training a scorer on all rows and again without each fold, to calibrate it and to report on it."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import Field

from texcost.arrays import Bools, Floats, Ints
from texcost.learning.calibration import Calibration, calibrate
from texcost.learning.folds import Fold, make_folds
from texcost.learning.method import Method
from texcost.learning.nesting import inner_folds, report_parts, scores_without
from texcost.learning.scoring import Calibrated, Scorer, checked_rows
from texcost.learning.training import Fit, Member, Progress, Search, TrainingSet

MOST_NESTED = 200
"""Nesting takes ten more trainings. With more rows than this, it moves the accuracy by under a point."""


@dataclass(frozen=True, eq=False)
class Trained:
    scorer: Scorer
    members: list[Member] = field(default_factory=list)
    search: Search | None = None


class CrossFitted(Method):
    """A method that says how to train one scorer, and leaves calibration to cross-validation."""

    folds: int = Field(
        default=5, ge=2, le=20, description="The most cross-validation folds for calibration and the report."
    )

    @abstractmethod
    def train(self, training: TrainingSet, progress: Progress) -> Trained:
        """Train on every row. There are two classes or more, but a class may have a single row."""

    def favour(self, costs: Floats) -> Floats | None:
        """(classes,), the logarithm of the weight that training gives each class, if it weights them."""
        return None

    def fit_native(self, training: TrainingSet, progress: Progress) -> Calibrated:
        training = self._checked(training)
        as_it_is = Calibration(1.0, np.zeros(len(training.costs)))
        return Calibrated(self.train(training, progress).scorer, as_it_is, training.features.shape[1])

    def fit(self, training: TrainingSet, progress: Progress) -> Fit:
        training = self._checked(training)
        trained = self.train(training, progress)
        labels, favour = training.labels, self.favour(training.costs)

        rng = np.random.default_rng(training.seed)
        folds = make_folds(labels, training.groups, self.folds, rng)
        groups_suffice = len({label for fold in folds for label in np.unique(labels[fold.held_out])}) >= 2
        if not groups_suffice:
            # Ignoring the groups beats serving raw scores, but such folds are no basis for a report.
            folds = make_folds(labels, np.arange(len(labels)), self.folds, rng)
        parts = report_parts(folds) if groups_suffice else []
        inner = inner_folds(labels, parts) if len(labels) <= MOST_NESTED else []
        found = self._held_out_scores(training, [*folds, *inner], progress)
        logits, native = np.zeros((len(labels), len(training.costs))), np.full(len(labels), -1)
        for fold, (own_logits, own_native) in zip(folds, found, strict=False):
            logits[fold.held_out], native[fold.held_out] = own_logits, own_native
        nested = [(fold, own) for fold, (own, _) in zip(inner, found[len(folds) :], strict=True)]
        scored = native >= 0

        held_out = np.full(logits.shape, np.nan)
        for part in parts:
            unseen, rows = scores_without(part, labels, nested, logits, scored)
            rival = calibrate(unseen[rows], labels[rows], favour, np.bincount(labels[scored]))
            held_out[part] = rival.probabilities(logits[part])
        if not groups_suffice:
            native[:] = -1
        calibration = calibrate(logits[scored], labels[scored], favour)
        classifier = Calibrated(trained.scorer, calibration, training.features.shape[1])
        return Fit(classifier, held_out, native, trained.members, trained.search)

    def _checked(self, training: TrainingSet) -> TrainingSet:
        width = training.features.shape[1]
        self.check(width)
        return replace(training, features=checked_rows(training.features, width))

    def _held_out_scores(
        self, training: TrainingSet, folds: list[Fold], progress: Progress
    ) -> list[tuple[Floats, Ints]]:
        """For each fold, the (rows, classes) logits and (rows,) choices of its held-out rows."""
        found = []
        for done, fold in enumerate(folds):

            def still_on_this_fold(*_: object, done: int = done) -> None:
                progress("calibration", done, len(folds))

            part, present = _keeping(training, fold.training)
            scorer = self.train(part, still_on_this_fold).scorer
            rows = training.features[fold.held_out]
            scores = scorer.logits(rows)
            logits = np.tile(scores.min(axis=1, keepdims=True).astype(np.float64), len(training.costs))
            logits[:, present] = scores
            found.append((logits, present[scorer.native(rows)]))
            progress("calibration", done + 1, len(folds))
        return found


def _keeping(training: TrainingSet, rows: Bools) -> tuple[TrainingSet, Ints]:
    """These rows with their classes numbered anew, and each class's number in `training`."""
    present, labels = np.unique(training.labels[rows], return_inverse=True)
    costs = training.costs[np.ix_(present, present)]
    if (costs <= np.diag(costs)[:, None]).all():
        costs = 1 - np.eye(len(present))  # Only the absent classes were priced.
    features, groups = training.features[rows], training.groups[rows]
    return replace(training, features=features, labels=labels, groups=groups, costs=costs), present
