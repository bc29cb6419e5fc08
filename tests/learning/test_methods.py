"""What every method of the two papers promises."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.learning.samples import blobs, class_costs, training_set
from texcost.errors import InvalidInput
from texcost.learning import scoring
from texcost.learning.catalogue import METHODS, parse_method
from texcost.learning.crossfitting import CrossFitted
from texcost.learning.forms import load_classifier
from texcost.learning.training import no_progress
from texcost.named import name_of

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {
    "cs-ensemble": {"trees": 15},
    "cs-tree": {},
    "c45": {},
    "c45-ensemble": {"trees": 15},
    "svm": {},
    "knn": {"k": 1},
    "hist-boosting": {"rounds": 6, "folds": 2},
    "lightgbm": {"rounds": 6, "folds": 2},
    "xgboost": {"rounds": 6, "folds": 2},
    "super-learner": {"trees": 2, "folds": 2, "stacking_folds": 2},
}
ONE_OF_EACH_FORM = ["cs-ensemble", "svm", "knn", "hist-boosting", "super-learner"]
TRAINING = blobs([40] * 3, spread=0.7, costs=class_costs(1, 5, 1))
FRESH = blobs([100] * 3, spread=0.7, seed=1)


def quick(name):
    return parse_method({"name": name, **QUICK[name]})


@cache
def fitted(name):
    return quick(name).fit(TRAINING, no_progress)


def accuracy(probabilities, labels):
    return (probabilities.argmax(axis=1) == labels).mean()


def test_the_catalogue_is_keyed_by_name_and_covered_here():
    assert all(name == name_of(kind) and kind.citation for name, kind in METHODS.items())
    assert {name for name, kind in METHODS.items() if issubclass(kind, CrossFitted)} == set(QUICK)


@pytest.mark.parametrize("name", QUICK)
def test_a_method_learns_and_reports_what_it_will_do(name):
    fit = fitted(name)
    probabilities = fit.classifier.probabilities(FRESH.features)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert accuracy(probabilities, FRESH.labels) > 0.8
    assert (fit.classifier.native(FRESH.features) == FRESH.labels).mean() > 0.75
    assert accuracy(fit.held_out, TRAINING.labels) > 0.75


@pytest.mark.parametrize("name", QUICK)
def test_the_same_seed_gives_the_same_model_by_either_path(name):
    arrays = fitted(name).classifier.arrays()
    again = quick(name).fit(TRAINING, no_progress).classifier.arrays()
    native = quick(name).fit_native(TRAINING, no_progress).arrays()
    for key, array in arrays.items():
        assert np.array_equal(array, again[key])
        assert np.array_equal(array, native[key]) or key in ("slope", "biases")


def test_another_seed_gives_other_trees():
    other = quick("cs-ensemble").fit_native(replace(TRAINING, seed=2**40), no_progress)
    assert not np.array_equal(other.arrays()["feature"], fitted("cs-ensemble").classifier.arrays()["feature"])


@pytest.mark.parametrize("name", QUICK)
def test_a_stored_model_predicts_the_same_in_any_batch(name, monkeypatch):
    original = fitted(name).classifier
    probabilities, native = original.probabilities(FRESH.features), original.native(FRESH.features)
    loaded = load_classifier(original.form, original.arrays(), 6)
    assert np.array_equal(loaded.probabilities(FRESH.features), probabilities)
    assert loaded.probabilities(FRESH.features[:0]).shape == (0, 3)
    monkeypatch.setattr(scoring, "BLOCK_VALUES", 1000)
    assert loaded.probabilities(FRESH.features) == pytest.approx(probabilities)
    assert np.array_equal(loaded.native(np.asfortranarray(FRESH.features)), native)


def test_prediction_needs_no_training_library_and_no_kernel_beyond_the_warm_up(tmp_path):
    for name in ONE_OF_EACH_FORM:
        classifier = fitted(name).classifier
        np.savez(tmp_path / classifier.form, **classifier.arrays())
    script = """
import pathlib, sys, numpy as np
from numba.core import registry
from texcost.learning import catalogue, forms
catalogue.warm_up()
registry.CPUDispatcher.compile = None
for path in pathlib.Path(sys.argv[1]).iterdir():
    classifier = forms.load_classifier(path.stem, dict(np.load(path)), 6)
    rows = np.zeros((2, 6), np.float32)
    print(classifier.probabilities(rows).shape, classifier.native(rows).shape)
assert not {"sklearn", "lightgbm", "xgboost", "scipy.optimize"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert done.stdout == "(2, 3) (2,)\n" * len(ONE_OF_EACH_FORM), done.stderr
    assert done.returncode == 0, done.stderr


def damaged(array):
    """Versions of an array that no loader may accept."""
    yield from (array[:0], array[None], array.astype(np.float16), array.astype(str))
    for value in (np.nan, np.inf) if array.dtype.kind == "f" else (-(2**63), -2, 10**6, 2**63 - 1):
        copy = array.copy()
        copy.flat[0] = value
        yield copy


@pytest.mark.parametrize("name", ONE_OF_EACH_FORM)
def test_damaged_arrays_are_refused(name):
    classifier = fitted(name).classifier
    arrays = classifier.arrays()
    for key, array in arrays.items():
        without = {other: arrays[other] for other in arrays if other != key}
        for version in [without, *(without | {key: each} for each in damaged(array))]:
            with pytest.raises(InvalidInput, match="damaged"):
                load_classifier(classifier.form, version, 6)
    with pytest.raises(InvalidInput, match="damaged"):
        load_classifier(classifier.form, arrays, 5)


@pytest.mark.parametrize(
    ("key", "value"), [("left", 0), ("weights", 0), ("amounts", -1), ("widths", -1), ("slope", -1)]
)
def test_cycles_and_impossible_numbers_are_refused(key, value):
    arrays = fitted("cs-ensemble").classifier.arrays()
    with pytest.raises(InvalidInput, match="damaged"):
        load_classifier("voting-trees", arrays | {key: np.full_like(arrays[key], value)}, 6)


def test_an_unknown_form_is_refused():
    with pytest.raises(InvalidInput, match="Upgrade texcost"):
        load_classifier("hologram", {}, 6)


@pytest.mark.parametrize("rows", [np.zeros((2, 5)), np.zeros(6), np.full((1, 6), np.nan)])
def test_unusable_rows_are_refused(rows):
    classifier = fitted("cs-tree").classifier
    for predict in classifier.probabilities, classifier.native:
        with pytest.raises(InvalidInput, match="features"):
            predict(rows)


@pytest.mark.parametrize("name", QUICK)
@pytest.mark.parametrize("classes", [2, 5])
def test_two_images_per_class(name, classes):
    fit = quick(name).fit(blobs([2] * classes, spread=0.01), no_progress)
    fresh = blobs([4] * classes, spread=0.01, seed=1)
    assert fit.held_out.sum(axis=1) == pytest.approx(1)
    assert accuracy(fit.classifier.probabilities(fresh.features), fresh.labels) > 1 / classes


@pytest.mark.parametrize("name", ["cs-ensemble", "cs-tree", "c45", "knn"])
def test_two_hundred_classes(name):
    training, fresh = (blobs([4] * 200, features=12, spread=0.02, seed=seed) for seed in (0, 1))
    classifier = quick(name).fit(training, no_progress).classifier
    assert accuracy(classifier.probabilities(fresh.features), fresh.labels) > 0.85


@pytest.mark.parametrize("name", ["hist-boosting", "lightgbm", "xgboost"])
def test_boosting_does_not_diverge_on_many_classes(name):
    training = blobs([6] * 100, spread=0.3)
    classifier = quick(name).fit_native(training, no_progress)
    assert (classifier.native(training.features) == training.labels).mean() > 0.8


@pytest.mark.parametrize("name", ["cs-ensemble", "cs-tree", "svm"])
def test_probabilities_are_free_of_the_costs_at_fifty_to_one(name):
    costs = class_costs(1, 50)
    training, fresh = blobs([1000, 20], costs=costs), blobs([5000, 100], seed=1)
    probabilities = quick(name).fit(training, no_progress).classifier.probabilities(fresh.features)
    assert probabilities[:, 1].mean() == pytest.approx(1 / 51, rel=0.35)
    paid = costs[fresh.labels, (probabilities @ costs).argmin(axis=1)].mean()
    assert paid < 0.75 * costs[fresh.labels, probabilities.argmax(axis=1)].mean()


@pytest.mark.parametrize("name", QUICK)
def test_a_class_in_one_group_is_learnt_but_not_reported_on(name):
    groups = np.r_[np.zeros(20, int), 1:41]
    training = blobs([20] * 3, spread=0.1, groups=groups, costs=class_costs(5, 1, 1))
    fit = quick(name).fit(training, no_progress)
    assert np.array_equal(np.isnan(fit.held_out).any(axis=1), groups == 0)
    assert np.array_equal(fit.held_out_native == -1, groups == 0)
    assert accuracy(fit.classifier.probabilities(training.features), training.labels) > 0.9


def test_a_fold_may_lack_the_only_class_with_a_price():
    training = blobs([20] * 3, spread=0.1, groups=np.r_[np.zeros(20, int), 1:41], costs=class_costs(5, 0, 0))
    assert (quick("cs-tree").fit(training, no_progress).classifier.native(training.features[:20]) == 0).all()


def test_with_every_class_in_one_group_a_model_is_calibrated_but_has_no_report():
    training = blobs([30, 30], spread=0.1, groups=[0] * 30 + [1] * 30)
    fit = quick("cs-ensemble").fit(training, no_progress)
    assert np.isnan(fit.held_out).all()
    assert (fit.held_out_native == -1).all()
    assert fit.classifier.calibration.slope != 1
    assert accuracy(fit.classifier.probabilities(training.features), training.labels) == 1


@pytest.mark.parametrize("name", ["cs-ensemble", "knn"])
def test_copies_in_a_group_do_not_flatter_the_report(name):
    rng, groups = np.random.default_rng(0), np.arange(400) // 4
    training = training_set(rng.random((100, 6))[groups], groups % 2, groups=groups)
    assert (quick(name).fit(training, no_progress).held_out_native == training.labels).mean() < 0.65


def test_progress_runs_through_its_stages_in_order():
    steps = []
    quick("cs-ensemble").fit(TRAINING, lambda *step: steps.append(step))
    assert list(dict.fromkeys(stage for stage, *_ in steps)) == ["growing", "search", "calibration"]
    assert all(0 <= done <= most for _, done, most, *_ in steps)
    assert steps[-1] == ("calibration", 15, 15)
