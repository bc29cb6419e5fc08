"""Trees on random subspaces, whose votes are weighted by a genetic search."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from texcost.arrays import Features, Floats, Ints
from texcost.learning.calibration import share_logits
from texcost.learning.crossfitting import Trained
from texcost.learning.folds import make_folds
from texcost.learning.forest import Ballots, Forest, tally, vote_costs
from texcost.learning.genetic import Fitness, GeneticOptions, evolve
from texcost.learning.stored import Arrays, require, take
from texcost.learning.training import Member, Progress, TrainingSet
from texcost.learning.trees import ENSEMBLE_PAPER, C45Growth, CostSensitiveGrowth, TreeMethod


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
        return Trained(VotingTrees(forest, weights, len(training.costs)), members, search)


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


@dataclass(frozen=True, eq=False)
class VotingTrees:
    form: ClassVar[str] = "voting-trees"

    forest: Forest
    weights: Floats
    """(trees,), from 0 to 1 and not all 0."""
    classes: int

    def logits(self, features: Features) -> Floats:
        return share_logits(self._tally(features) / self.weights.sum())

    def native(self, features: Features) -> Ints:
        winners: Ints = self._tally(features).argmax(axis=1)
        return winners

    def _tally(self, features: Features) -> Floats:
        return tally(self.forest.vote(features), self.weights, self.classes)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.forest.arrays() | {"weights": self.weights}

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> "VotingTrees":
        forest = Forest.load(arrays, features, classes)
        weights = take(arrays, "weights", np.float64, forest.roots.shape)
        require(weights.min() >= 0 and 0 < weights.max() <= 1, "the weights are all 0, or not from 0 to 1")
        return cls(forest, weights, classes)
