"""The tree methods: grow a forest per fold and one on all rows, then weight and calibrate their votes."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from texcost.arrays import Bools, Floats, Ints
from texcost.learning.calibration import calibrate
from texcost.learning.folds import Fold, make_folds
from texcost.learning.forest import Ballots, Forest, vote_costs
from texcost.learning.genetic import GeneticOptions, evolve
from texcost.learning.growing import SortedColumns, grow_tree
from texcost.learning.method import Method
from texcost.learning.pruning import prune
from texcost.learning.training import Fit, Member, Progress, Search, TrainingSet, growing_costs
from texcost.learning.voting import VotingTrees, vote_logits

PAPER = "Schaefer, Krawczyk, Doshi and Nakashima, Cost-sensitive texture classification"


@dataclass(frozen=True, eq=False)
class Votes:
    """Ballots on some of the training rows."""

    ballots: Ballots
    """(all rows, trees). Only the lines in `rows` count."""
    rows: Bools
    """(all rows,)."""

    def within(self, rows: Bools) -> "Votes":
        return Votes(self.ballots, self.rows & rows)


class TreeMethod(Method):
    """Trees that vote. A subclass says which features each tree sees and what each vote weighs."""

    prune: bool
    folds: int = Field(
        default=5, ge=2, le=20, description="The most cross-validation folds for calibration and the report."
    )

    @abstractmethod
    def subspaces(self, features: int, rng: np.random.Generator) -> list[Ints]:
        """The features of each tree."""

    @abstractmethod
    def weigh(
        self, training: TrainingSet, forest: Forest, rows: Bools, held_out: Votes, progress: Progress
    ) -> tuple[Floats, Search | None]:
        """(trees,) weights for a forest that was grown on `rows`."""

    def fit(self, training: TrainingSet, progress: Progress) -> Fit:
        rng = np.random.default_rng(training.seed)
        labels, classes = training.labels, len(training.costs)
        subspaces = self.subspaces(training.features.shape[1], rng)
        folds = make_folds(labels, training.groups, self.folds, rng)
        tuning_folds = folds
        if len({label for fold in folds for label in np.unique(labels[fold.held_out])}) < 2:
            # These groups leave nothing to calibrate on. Ignoring them beats serving cost-weighted votes.
            folds, tuning_folds = [], make_folds(labels, np.arange(len(labels)), self.folds, rng)

        everything = np.ones(len(labels), np.bool_)
        row_sets = [everything] + [fold.training for fold in tuning_folds]
        final_forest, *forests = self._grow(training, subspaces, row_sets, progress)
        votes = _held_out_votes(training, tuning_folds, forests)

        def tuned(forest: Forest, rows: Bools, report: Progress) -> tuple[VotingTrees, Search | None]:
            known = votes.within(rows)
            weights, search = self.weigh(training, forest, rows, known, report)
            logits = vote_logits(known.ballots[known.rows], weights, classes)
            return VotingTrees(forest, weights, calibrate(logits, labels[known.rows])), search

        classifier, search = tuned(final_forest, everything, progress)
        held_out = np.full((len(labels), classes), np.nan)
        held_out_native = np.full(len(labels), -1)
        for done, (fold, forest) in enumerate(zip(folds, forests, strict=False), start=1):
            # Each fold's search repeats the current step, so that the caller can still cancel.
            rival, _ = tuned(forest, fold.training, lambda *_, done=done: progress("calibration", done, len(folds) + 1))  # type: ignore[misc]
            held_out[fold.held_out] = rival.probabilities(training.features[fold.held_out])
            held_out_native[fold.held_out] = rival.native(training.features[fold.held_out])
        progress("calibration", len(folds) + 1, len(folds) + 1)
        members = [Member(f"tree {n}", float(weight)) for n, weight in enumerate(classifier.weights, start=1)]
        return Fit(classifier, held_out, held_out_native, members, search)

    def _grow(
        self, training: TrainingSet, subspaces: list[Ints], row_sets: list[Bools], progress: Progress
    ) -> list[Forest]:
        costs = growing_costs(training.costs)
        all_columns = SortedColumns.of(training.features)
        forests: list[Forest] = []
        for rows in row_sets:
            columns = all_columns.keeping(rows)
            class_sizes = np.bincount(training.labels[rows], minlength=len(costs))
            trees = []
            for subspace in subspaces:
                grown = grow_tree(columns, training.labels, costs, subspace)
                trees.append(prune(grown, costs, class_sizes) if self.prune else grown.tree)
                progress("growing", len(forests) * len(subspaces) + len(trees), len(row_sets) * len(subspaces))
            forests.append(Forest.of(trees, training.features.shape[1]))
        return forests


def _held_out_votes(training: TrainingSet, folds: list[Fold], forests: list[Forest]) -> Votes:
    ballots = np.zeros((len(training.labels), len(forests[0].roots)), np.uint32)
    for fold, forest in zip(folds, forests, strict=True):
        ballots[fold.held_out] = forest.vote(training.features[fold.held_out])
    return Votes(ballots, np.logical_or.reduce([fold.held_out for fold in folds]))


class CsTree(TreeMethod):
    """One decision tree whose splits, leaves and pruning all follow the costs."""

    name: Literal["cs-tree"] = "cs-tree"
    citation: ClassVar[str] = PAPER

    prune: bool = Field(default=True, description="Replace subtrees that are not expected to lower the cost.")

    def subspaces(self, features: int, rng: np.random.Generator) -> list[Ints]:
        return [np.arange(features)]

    def weigh(
        self, training: TrainingSet, forest: Forest, rows: Bools, held_out: Votes, progress: Progress
    ) -> tuple[Floats, None]:
        return np.ones(1), None


class CsEnsemble(GeneticOptions, TreeMethod):
    """Cost-sensitive trees on random subspaces, whose votes are weighted by a genetic search."""

    name: Literal["cs-ensemble"] = "cs-ensemble"
    citation: ClassVar[str] = PAPER

    trees: int = Field(default=50, ge=1, le=1000, description="How many trees vote.")
    subspace: float = Field(default=0.4, gt=0, le=1, description="The share of the features that each tree sees.")
    prune: bool = Field(default=False, description="Replace subtrees that are not expected to lower the cost.")
    fitness: Literal["training", "held-out"] = Field(
        default="training", description="Whether the search lowers the cost of training or of held-out votes."
    )

    def subspaces(self, features: int, rng: np.random.Generator) -> list[Ints]:
        size = max(1, round(self.subspace * features))
        return [rng.choice(features, size, replace=False) for _ in range(self.trees)]

    def weigh(
        self, training: TrainingSet, forest: Forest, rows: Bools, held_out: Votes, progress: Progress
    ) -> tuple[Floats, Search | None]:
        votes = held_out if self.fitness == "held-out" else Votes(forest.vote(training.features), rows)
        if not votes.rows.any():
            return np.ones(self.trees), None
        ballots, labels = votes.ballots[votes.rows], training.labels[votes.rows]
        dearest = float(training.costs.max())
        costs = training.costs / dearest

        def mean_cost(population: Floats) -> Floats:
            # Rounding keeps equal costs equal whatever their unit. Weights that drop every tree cannot win.
            rounded = vote_costs(ballots, labels, costs, population).round(12)
            return dearest * np.where(population.any(axis=1), rounded, 1)

        return evolve(mean_cost, self.trees, self, np.random.default_rng([training.seed, 1]), progress)
