"""What `auto` promises of its models and of its held-out predictions."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.learning.samples import blobs, class_costs, training_set
from tests.learning.test_methods import damaged
from texcost.errors import InvalidInput
from texcost.learning import auto, scoring
from texcost.learning.catalogue import METHODS, parse_method
from texcost.learning.forms import load_classifier
from texcost.learning.training import Family, no_progress

pytestmark = pytest.mark.filterwarnings("error")

FAMILIES = Family("signal", 0, 6), Family("noise", 6, 26, histogram=True), Family("flat", 26, 28, breadth=2)


def with_families(training):
    rows = len(training.labels)
    noise = np.random.default_rng(rows).dirichlet(np.ones(20), rows)
    features = np.hstack((training.features, noise, np.full((rows, 2), 7)), dtype=np.float32)
    return replace(training, features=features, families=FAMILIES)


TRAINING = with_families(blobs([40] * 3, spread=0.7, costs=class_costs(1, 5, 1)))
FRESH = with_families(blobs([300] * 3, spread=0.7, seed=1))


def fit(training):
    return parse_method("auto").fit(training, no_progress)


@cache
def fitted():
    return fit(TRAINING)


def accuracy(probabilities, labels):
    return (probabilities.argmax(axis=1) == labels).mean()


def fresh_accuracy(trained, fresh):
    return accuracy(trained.classifier.probabilities(fresh.features), fresh.labels)


def test_auto_heads_the_catalogue():
    assert next(iter(METHODS)) == "auto"


def test_it_learns_and_foretells_its_accuracy():
    reached = fresh_accuracy(fitted(), FRESH)
    assert reached > 0.88
    assert accuracy(fitted().held_out, TRAINING.labels) == pytest.approx(reached, abs=0.06)
    assert fitted().classifier.probabilities(FRESH.features).max(1).mean() == pytest.approx(reached, abs=0.05)
    assert (fitted().classifier.native(FRESH.features) == FRESH.labels).mean() > 0.88


def test_the_search_favours_the_family_that_knows():
    shares = {member.name: member.weight for member in fitted().members}
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["signal ridge"] + shares["signal discriminant"] > 0.35
    assert fitted().search.best[-1] < fitted().search.best[0]


def test_the_model_depends_on_the_seed_and_not_on_the_costs():
    arrays = fitted().classifier.arrays()
    again = fit(replace(TRAINING, costs=class_costs(90, 1, 1)))
    for name, array in again.classifier.arrays().items():
        assert np.array_equal(array, arrays[name])
    assert np.array_equal(again.held_out, fitted().held_out)
    assert not np.array_equal(fit(replace(TRAINING, seed=2**40)).held_out, fitted().held_out)


def test_the_units_of_a_feature_do_not_matter():
    units = np.r_[2.0**40, 2.0**-40, np.ones(26)].astype(np.float32)
    scaled = fit(replace(TRAINING, features=TRAINING.features * units))
    assert scaled.held_out == pytest.approx(fitted().held_out, abs=1e-4)


def test_a_stored_model_predicts_the_same_in_any_batch(monkeypatch):
    original = fitted().classifier
    expected = original.probabilities(FRESH.features)
    loaded = load_classifier(original.form, original.arrays(), 28)
    assert np.array_equal(loaded.probabilities(FRESH.features), expected)
    assert loaded.probabilities(FRESH.features[:0]).shape == (0, 3)
    monkeypatch.setattr(scoring, "BLOCK_VALUES", 1)
    assert loaded.probabilities(FRESH.features) == pytest.approx(expected, abs=1e-9)
    assert np.isfinite(loaded.probabilities(np.full((1, 28), -3e38, np.float32))).all()


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_damaged_arrays_are_refused():
    form, arrays = fitted().classifier.form, fitted().classifier.arrays()
    faults = [{"landmarks": 2 * arrays["landmarks"]}, {"axes": arrays["axes"][:, :50]}]
    faults += [{"edges": arrays["edges"][[0, 2, 1, 3]]}, {"spans": arrays["spans"][[0, 2, 1, 3]]}]
    faults += [{name: each} for name in arrays.keys() - {"histograms"} for each in damaged(arrays[name])]
    for fault in faults:
        with pytest.raises(InvalidInput, match="damaged"):
            load_classifier(form, arrays | fault, 28)
    with pytest.raises(InvalidInput, match="damaged"):
        load_classifier(form, arrays, 27)


def test_tuning_on_noise_does_not_flatter_the_report():
    rng, groups = np.random.default_rng(0), np.arange(120) // 3
    families = tuple(Family(str(n), 5 * n, 5 * n + 5) for n in range(10))
    reported = []
    for _ in range(3):
        training = training_set(rng.random((40, 50))[groups], groups % 2, groups=groups)
        held_out = fit(replace(training, families=families)).held_out
        reported.append(-np.log(held_out[np.arange(120), training.labels]).mean())
    assert np.mean(reported) > 0.95 * np.log(2)


@pytest.mark.parametrize("classes", [2, 5])
def test_two_images_a_class(classes):
    trained = fit(blobs([2] * classes, spread=0.01))
    assert trained.held_out.sum(axis=1) == pytest.approx(1)
    assert fresh_accuracy(trained, blobs([4] * classes, spread=0.01, seed=1)) == 1


def test_two_hundred_classes_of_three_images():
    training, fresh = (blobs([3] * 200, features=24, spread=0.3, seed=seed) for seed in (0, 1))
    assert fresh_accuracy(fit(training), fresh) > 0.97


def test_one_feature_is_enough():
    labels = np.arange(120) % 3
    training = training_set(labels + np.random.default_rng(0).normal(0, 0.1, 120), labels)
    assert accuracy(fit(training).held_out, labels) > 0.95


def test_features_that_say_nothing_give_the_class_shares():
    training = training_set(np.ones((80, 3)), [0] * 60 + [1] * 20)
    probabilities = fit(training).classifier.probabilities(training.features[:1])
    assert probabilities[0] == pytest.approx([0.75, 0.25], abs=0.05)


@pytest.mark.parametrize("landmarks", [2048, 100])
def test_probabilities_follow_the_class_shares_at_fifty_to_one(landmarks, monkeypatch):
    monkeypatch.setattr(auto, "MOST_LANDMARKS", landmarks)
    costs, fresh = class_costs(1, 50), blobs([5000, 100], seed=1)
    classifier = fit(blobs([1000, 20], costs=costs)).classifier
    probabilities = classifier.probabilities(fresh.features)
    assert classifier.arrays()["landmarks"].shape[1] == min(landmarks, 1020)
    assert probabilities[:, 1].mean() == pytest.approx(1 / 51, rel=0.35)
    paid = costs[fresh.labels, (probabilities @ costs).argmin(axis=1)].mean()
    assert paid < 0.75 * costs[fresh.labels, probabilities.argmax(axis=1)].mean()


@pytest.mark.parametrize("landmarks", [2048, 30])
def test_a_class_in_one_group_is_learnt_but_not_reported_on(landmarks, monkeypatch):
    monkeypatch.setattr(auto, "MOST_LANDMARKS", landmarks)
    groups = np.r_[np.zeros(20, int), 1:41]
    trained = fit(blobs([20] * 3, spread=0.1, groups=groups))
    assert np.array_equal(np.isnan(trained.held_out).any(axis=1), groups == 0)
    assert np.array_equal(trained.held_out_native == -1, groups == 0)
    assert fresh_accuracy(trained, blobs([20] * 3, spread=0.1, seed=1)) == 1


def test_one_huge_group():
    groups = np.where(np.arange(300) % 100 < 95, -1, np.arange(300))
    trained = fit(blobs([100] * 3, spread=0.7, groups=groups))
    assert not np.isnan(trained.held_out).any()
    assert fresh_accuracy(trained, blobs([200] * 3, spread=0.7, seed=1)) > 0.88


def test_with_every_class_in_one_group_there_is_a_model_but_no_report():
    trained = fit(blobs([30, 30], spread=0.1, groups=[0] * 30 + [1] * 30))
    assert np.isnan(trained.held_out).all()
    assert (trained.held_out_native == -1).all()
    assert fresh_accuracy(trained, blobs([30, 30], spread=0.1, seed=1)) == 1


def test_progress_runs_through_its_stages_in_order():
    steps = []
    parse_method("auto").fit(TRAINING, lambda *step: steps.append(step))
    stages = list(dict.fromkeys(stage for stage, *_ in steps))
    assert stages == ["embedding", "members", "search", "calibration"]
    assert all(0 <= done <= most for _, done, most, *_ in steps)
