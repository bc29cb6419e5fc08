"""A genetic search for weights in [0, 1], over any fitness that scores a whole population at once."""

from collections.abc import Callable

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from texcost.arrays import Floats
from texcost.learning.training import Progress, Search

Fitness = Callable[[Floats], Floats]
"""From a (population, genes) matrix to (population,) scores. Lower is better."""


class GeneticOptions(BaseModel):
    """The settings of the genetic search."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    population: int = Field(default=50, ge=2, le=1000, description="Individuals in each generation.")
    generations: int = Field(
        default=1000, ge=0, le=10_000, description="The most generations to breed after the first."
    )
    patience: int = Field(
        default=20, ge=1, le=10_000, description="Stop after this many generations without improvement."
    )
    mutation_probability: float = Field(
        default=0.7, ge=0, le=1, description="The chance that a child mutates."
    )
    mutation_deviation: float = Field(
        default=0.2,
        gt=0,
        le=1,
        description="The deviation of a mutation's Gaussian steps. It falls to 0 over `generations`.",
    )
    crossover_probability: float = Field(
        default=0.3, ge=0, le=1, description="The chance that a child comes from two-point crossover."
    )
    elite: int = Field(
        default=2, ge=0, le=999, description="The fittest individuals, which survive unchanged."
    )
    tournament: int = Field(
        default=3, ge=1, le=100, description="Individuals that compete to be each parent."
    )

    @model_validator(mode="after")
    def _leave_room_for_children(self) -> "GeneticOptions":
        if self.elite >= self.population:
            raise ValueError(f"elite ({self.elite}) must be smaller than population ({self.population})")
        return self


def evolve(
    fitness: Fitness, genes: int, options: GeneticOptions, rng: np.random.Generator, progress: Progress
) -> tuple[Floats, Search]:
    """The fittest (genes,) weights found. They are all 1 unless other weights score strictly better."""
    population = first_population(options.population, genes, rng)
    scores = fitness(population)
    champion = population[scores.argmin()]
    best, mean = [float(scores.min())], [float(scores.mean())]
    improved = 0
    for generation in range(1, options.generations + 1):
        deviation = options.mutation_deviation * (1 - (generation - 1) / options.generations)
        population = breed(population, scores, deviation, options, rng)
        scores = fitness(population)
        if scores.min() < best[-1]:
            champion, improved = population[scores.argmin()], generation
        best.append(min(best[-1], float(scores.min())))
        mean.append(float(scores.mean()))
        progress("search", generation, options.generations, best)
        if generation - improved >= options.patience:
            return champion, Search(best, mean, f"no improvement in {options.patience} generations")
    return champion, Search(best, mean, f"reached the limit of {options.generations} generations")


def first_population(size: int, genes: int, rng: np.random.Generator) -> Floats:
    """(size, genes): equal weights, then random ones with from none to half of their genes at 0."""
    population = rng.random((size, genes))
    population[rng.random((size, genes)) < np.linspace(0, 0.5, size)[:, None]] = 0
    population[0] = 1
    return population


def breed(
    population: Floats, scores: Floats, deviation: float, options: GeneticOptions, rng: np.random.Generator
) -> Floats:
    """The next generation: the elite, then the children of tournament winners, crossed and mutated."""
    size, genes = population.shape
    count = size - options.elite
    ranked = population[np.argsort(scores, kind="stable")]
    mothers, fathers = ranked[rng.integers(size, size=(2, count, options.tournament)).min(axis=2)]

    start, stop = np.sort(rng.integers(genes + 1, size=(2, count, 1)), axis=0)
    position = np.arange(genes)
    crossed = rng.random((count, 1)) < options.crossover_probability
    children = np.where(crossed & (start <= position) & (position < stop), fathers, mothers)

    mutated = rng.random((count, 1)) < options.mutation_probability
    children += mutated * rng.normal(0, deviation, children.shape)
    return np.concatenate((ranked[: options.elite], children.clip(0, 1)))
