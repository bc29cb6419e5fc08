import numpy as np
import pytest
from scipy.special import expit, ndtr

from texcost.costs.spec import CostSpec
from texcost.errors import LimitExceeded
from texcost.model.report import HeldOut

COSTS = CostSpec(min_recall={"b": 0.95})


def sample(rng, groups, size=1, shared=0.0):
    """The log odds of b are normal about -1 or 1. A group shares the part `shared` of their variance."""
    group = np.arange(2 * groups * size) // size
    labels = group // groups
    noise = shared**0.5 * rng.normal(size=2 * groups)[group] + (1 - shared) ** 0.5 * rng.normal(
        size=len(group)
    )
    chance = expit(2 * labels - 1 + noise)
    return HeldOut(np.array([0.5, 0.5]), np.column_stack([1 - chance, chance]), labels, group)


def true_recall(rule):
    return ndtr(1 + np.log(rule.raises["b"]))


@pytest.mark.parametrize(
    ("groups", "size", "shared"), [(60, 1, 0), (400, 1, 0), (60, 10, 1), (60, 10, 0.9), (100, 10, 0.5)]
)
def test_the_recall_is_met_on_new_images_in_nine_runs_of_ten(groups, size, shared):
    rng = np.random.default_rng(0)
    rules = [sample(rng, groups, size, shared).rule(COSTS, ["a", "b"]) for _ in range(200)]
    recalls = np.array([true_recall(rule) for rule in rules])
    assert (recalls >= 0.95).mean() >= 0.9
    assert np.median(recalls) < 0.995
    assert not any(rule.notes for rule in rules)


@pytest.mark.parametrize(
    ("groups", "size", "said"),
    [(25, 1, "There are 25, enough for a min_recall of 0.88"), (5, 40, "200, which count as 5 groups")],
)
def test_too_few_images_are_said_with_the_number_needed(groups, size, said):
    held_out = sample(np.random.default_rng(0), groups, size)
    (note,) = held_out.scores(held_out.rule(COSTS, ["a", "b"])).notes
    assert "not assured on new images: that needs 59 images" in note
    assert said in note


@pytest.mark.parametrize(("groups", "size", "shared"), [(25, 1, 0), (100, 1, 0), (25, 4, 1)])
def test_the_reported_recall_is_that_on_new_images(groups, size, shared):
    rng = np.random.default_rng(1)
    reported, true = [], []
    for _ in range(100):
        held_out = sample(rng, groups, size, shared)
        rule = held_out.rule(COSTS, ["a", "b"])
        reported.append(held_out.outcomes(rule).right[held_out.labels == 1].mean())
        true.append(true_recall(rule))
    assert -0.03 < np.mean(reported) - np.mean(true) < 0.005
    assert len(set(reported)) > 1


def test_min_recall_for_a_thousand_classes_is_refused():
    classes = [f"c{number}" for number in range(1000)]
    held_out = HeldOut(np.full(1000, 1e-3), np.eye(1000), np.arange(1000), np.arange(1000))
    with pytest.raises(LimitExceeded, match="the most is 100"):
        held_out.rule(CostSpec(min_recall=dict.fromkeys(classes, 0.9)), classes)
