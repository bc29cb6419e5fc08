import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from tests.learning.samples import blobs
from texcost.errors import InvalidInput
from texcost.learning.estimators import CostSensitiveClassifier

SAMPLE = blobs([60, 60], spread=2)
NAMES = np.array(["tumour", "stroma"])[SAMPLE.labels]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks_pass():
    results = check_estimator(CostSensitiveClassifier({"name": "cs-tree", "folds": 2}), on_fail=None)
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    } == {}


def test_costs_follow_the_sorted_labels_and_move_only_the_decision():
    costs = np.array([[0, 1], [20, 0]])
    plain, wary = (CostSensitiveClassifier("svm", each).fit(SAMPLE.features, NAMES) for each in (None, costs))
    probabilities = wary.predict_proba(SAMPLE.features)
    assert np.array_equal(probabilities, plain.predict_proba(SAMPLE.features))
    assert np.array_equal(wary.predict(SAMPLE.features) == "tumour", probabilities[:, 1] > 1 / 21)
    assert (wary.predict(SAMPLE.features) == "tumour").sum() > (
        plain.predict(SAMPLE.features) == "tumour"
    ).sum()


def test_a_native_decision_ignores_the_costs():
    method = {"name": "knn", "k": 1, "decision": "native"}
    classifier = CostSensitiveClassifier(method, [[0, 1], [1000, 0]])
    classifier.fit(SAMPLE.features, NAMES, groups=[f"slide {row % 7}" for row in range(120)])
    assert np.array_equal(classifier.predict(SAMPLE.features), NAMES)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"costs": np.ones((3, 3))}, "2 classes"),
        ({"costs": [[0, -1], [1, 0]]}, "negative"),
        ({"method": "oak"}, "oak"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises(InvalidInput, match=cause):
        CostSensitiveClassifier(**options).fit(SAMPLE.features, NAMES)
