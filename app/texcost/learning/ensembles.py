"""Trees on random subspaces, whose votes are weighted by a genetic search."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from texcost.arrays import Floats, Ints
from texcost.learning.crossfitting import Trained
from texcost.learning.folds import make_folds
from texcost.learning.forest import Ballots, Forest, vote_costs
from texcost.learning.genetic import Fitness, GeneticOptions, evolve
from texcost.learning.training import Member, Progress, TrainingSet
from texcost.learning.trees import ENSEMBLE_PAPER, C45Growth, CostSensitiveGrowth, TreeMethod
from texcost.learning.voting import VotingTrees


class Ensemble(GeneticOptions, TreeMethod):
    citation: ClassVar[str] = ENSEMBLE_PAPER

    trees: int = Field(default=50, ge=1, le=1000, description="How many trees vote.")
    subspace: float = Field(
        default=0.4, gt=0, le=1, description="The share of the features that a tree sees."
    )
    fitness: Literal["training", "held-out"] = Field(
        default="training", description="Whether the search scores the votes on training or on held-out rows."
    )

    @abstractmethod
    def search_costs(self, costs: Floats) -> Floats:
        """The (classes, classes) prices by which the search scores a vote."""

    def subspaces(self, features: int, rng: np.random.Generator) -> list[Ints]:
        """Each in random order: small nodes often tie, and trees should not all break a tie alike."""
        size = max(1, round(self.subspace * features))
        return [rng.choice(features, size, replace=False) for _ in range(self.trees)]

    def train(self, training: TrainingSet, progress: Progress) -> Trained:
        rng = np.random.default_rng(training.seed)
        features, labels = training.features, training.labels
        subspaces = self.subspaces(features.shape[1], rng)
        folds = make_folds(labels, training.groups, self.folds, rng) if self.fitness == "held-out" else []

        def grow_forest(part: TrainingSet, forests_done: int) -> Forest:
            grow, trees = self.grower(part), []
            for subspace in subspaces:
                trees.append(grow(subspace))
                progress("growing", forests_done * self.trees + len(trees), (1 + len(folds)) * self.trees)
            return Forest.of(trees)

        forest = grow_forest(training, 0)
        ballots, scored = forest.vote(features), np.full(len(labels), not folds)
        for done, fold in enumerate(folds, start=1):
            rows = fold.training
            part = replace(
                training, features=features[rows], labels=labels[rows], groups=training.groups[rows]
            )
            ballots[fold.held_out] = grow_forest(part, done).vote(features[fold.held_out])
            scored |= fold.held_out

        fitness = _mean_cost(ballots[scored], labels[scored], self.search_costs(training.costs))
        weights, search = evolve(fitness, self.trees, self, rng, progress)
        members = [Member(f"tree {number}", float(weight)) for number, weight in enumerate(weights, start=1)]
        return Trained(VotingTrees.of(forest, weights, training), members, search)


def _mean_cost(ballots: Ballots, labels: Ints, costs: Floats) -> Fitness:
    unit = float(np.abs(costs).max())
    in_units = costs / unit

    def fitness(population: Floats) -> Floats:
        # Rounding keeps equal costs equal whatever their unit. Weights that drop every tree cannot win.
        rounded = vote_costs(ballots, labels, in_units, population).round(12)
        return unit * np.where(population.any(axis=1), rounded, 1)

    return fitness


class CsEnsemble(Ensemble, CostSensitiveGrowth):
    """Cost-sensitive trees on random subspaces, weighted by a genetic search for the least cost."""

    name: Literal["cs-ensemble"] = "cs-ensemble"

    prune: bool = Field(default=False, description=TreeMethod.model_fields["prune"].description)

    def search_costs(self, costs: Floats) -> Floats:
        return costs


class C45Ensemble(Ensemble, C45Growth):
    """C4.5 trees on random subspaces, weighted by a genetic search for the least error rate."""

    name: Literal["c45-ensemble"] = "c45-ensemble"

    def search_costs(self, costs: Floats) -> Floats:
        return 1 - np.eye(len(costs))
