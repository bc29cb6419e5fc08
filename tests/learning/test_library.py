"""Each stored model gives the scores of the library that trained it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler

from tests.learning.samples import blobs, training_set
from texcost.errors import InvalidInput
from texcost.learning import boosting
from texcost.learning.calibration import softmax
from texcost.learning.catalogue import parse_method
from texcost.learning.forms import load_classifier
from texcost.learning.library import Scaling
from texcost.learning.training import no_progress

pytestmark = pytest.mark.filterwarnings("error")


def both(spec, classes, coarse):
    """(stored classifier, library's estimator, rows, the same rows scaled)."""
    training, rows = blobs([30] * classes), blobs([50] * classes, seed=1).features
    if coarse:  # Many rows then lie exactly on a threshold.
        training, rows = replace(training, features=training.features.round()), (2 * rows).round() / 2
    method, scaling = parse_method(spec), Scaling.of(training.features)
    fitted = method.fit_native(training, no_progress)
    estimator = method.estimate(replace(training, features=scaling(training.features)))
    return load_classifier(fitted.form, fitted.arrays(), 6), estimator, rows, scaling(rows)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("spec", "coarse"),
    [
        *(({"name": name, "rounds": 8}, True) for name in ("hist-boosting", "lightgbm", "xgboost")),
        *(({"name": name, "rounds": 8}, False) for name in ("hist-boosting", "lightgbm", "xgboost")),
        ({"name": "super-learner", "trees": 11, "stacking_folds": 2}, False),
    ],
)
def test_probabilities_are_the_librarys(spec, coarse, classes):
    stored, estimator, rows, scaled = both(spec, classes, coarse)
    assert softmax(stored.scorer.logits(rows)) == pytest.approx(estimator.predict_proba(scaled), abs=1e-5)
    assert (stored.native(rows) == estimator.predict(scaled)).all()


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("options", [{"c": 1.7}, {"kernel": "rbf"}, {"kernel": "rbf", "gamma": 9}])
def test_svm_margins_and_votes_are_the_librarys(options, classes):
    stored, estimator, rows, scaled = both({"name": "svm", **options}, classes, coarse=False)
    margins = estimator.decision_function(scaled)
    expected = -margins[:, None] if classes == 2 else margins
    assert stored.scorer.scorer.margins(scaled) == pytest.approx(expected, abs=1e-6)
    assert (stored.native(rows) == estimator.predict(scaled)).all()


@pytest.mark.parametrize("k", [1, 4, 500])
def test_neighbour_shares_are_the_librarys(k):
    stored, estimator, rows, scaled = both({"name": "knn", "k": k}, 4, coarse=False)
    assert stored.scorer.scorer.shares(scaled) == pytest.approx(estimator.predict_proba(scaled))
    assert (stored.native(rows) == estimator.predict(scaled)).all()


def test_scaling_comes_from_the_training_rows():
    training, rows = blobs([9, 9]).features, 3 * blobs([9, 9], seed=1).features
    assert Scaling.of(training)(rows) == pytest.approx(MinMaxScaler().fit(training).transform(rows), abs=1e-5)


def test_constant_and_nearly_constant_features_stay_finite():
    scaling = Scaling.of(np.array([[7, 0], [7, 1e-40]], np.float32))
    assert scaling(np.array([[9, 1e30]], np.float32)).tolist() == [[0, 1e6]]


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_missing_extra_says_how_to_install_it(name, monkeypatch):
    monkeypatch.setattr(boosting, "find_spec", lambda package: None)
    with pytest.raises(InvalidInput, match=rf"{name}.*texcost\[boosting\]"):
        parse_method(name).check(6)


def test_misread_trees_are_not_stored():
    class Mirrored(boosting.HistBoosting):
        def read_trees(self, estimator):
            for feature, threshold, left, right, value in super().read_trees(estimator):
                yield feature, threshold, right, left, value

    with pytest.raises(RuntimeError, match="cannot read the trees"):
        Mirrored(rounds=2).fit_native(blobs([30, 30]), no_progress)


def test_gamma_without_the_rbf_kernel_is_refused():
    with pytest.raises(InvalidInput, match="gamma belongs to the RBF kernel"):
        parse_method({"name": "svm", "gamma": 2})


def test_the_super_learner_names_the_cause_when_features_say_nothing():
    with pytest.raises(InvalidInput, match="No single feature"):
        parse_method("super-learner").fit_native(training_set(np.ones(8), [0, 1] * 4), no_progress)
