import numpy as np
import pytest
from pydantic import ValidationError

from texcost.learning.genetic import GeneticOptions, breed, evolve
from texcost.learning.training import no_progress


def search(fitness, **options):
    return evolve(fitness, 6, GeneticOptions(**options), np.random.default_rng(0), no_progress)


def test_the_search_finds_a_known_optimum():
    target = np.array([0, 1, 0.3, 0, 0.8, 0.5])
    weights, course = search(lambda population: ((population - target) ** 2).sum(axis=1), patience=100)
    assert weights == pytest.approx(target, abs=0.1)
    assert course.best == sorted(course.best, reverse=True)


def test_with_nothing_to_gain_weights_stay_equal_and_each_generation_is_one_call():
    shapes = []

    def flat(population):
        shapes.append(population.shape)
        return np.zeros(len(population))

    weights, course = search(flat)
    assert weights.tolist() == [1] * 6
    assert shapes == [(50, 6)] * 21
    assert course.stopped == "no improvement in 20 generations"


def test_the_search_stops_at_its_limit():
    _, course = search(lambda population: population.sum(axis=1), generations=3)
    assert (len(course.best), course.stopped) == (4, "reached the limit of 3 generations")


def test_the_elite_survive_and_children_stay_in_range():
    rng = np.random.default_rng(0)
    population = rng.random((50, 6))
    children = breed(population, -np.arange(50.0), 1.0, GeneticOptions(), rng)
    assert (children[:2] == population[[49, 48]]).all()
    assert (children.min(), children.max()) == (0, 1)


def test_crossover_takes_one_stretch_from_the_other_parent():
    options = GeneticOptions(mutation_probability=0, crossover_probability=1, tournament=1)
    population = np.tile(np.arange(50.0)[:, None] / 50, 12)
    children = breed(population, np.zeros(50), 0.2, options, np.random.default_rng(0))
    assert (np.diff(children) != 0).sum(axis=1).max() == 2


def test_the_elite_must_leave_room_for_children():
    with pytest.raises(ValidationError, match="must be smaller than population"):
        GeneticOptions(population=4, elite=4)
