import numpy as np
import pytest
from sklearn.metrics import confusion_matrix
from statsmodels.stats.proportion import proportion_confint

from tests.evaluation.votes import voted_outcomes
from texcost.costs.decision import DecisionRule
from texcost.errors import InvalidInput
from texcost.evaluation.scores import Scores, outcomes, score

MATRIX = np.array([[0.0, 1.0], [10.0, 0.0]])
RULE = DecisionRule(("sound", "cracked"), MATRIX)
PROBABILITIES = np.array([[0.95, 0.05], [0.95, 0.05], [0.75, 0.25], [0.75, 0.25], [0.0, 1.0]])
TRUTH = np.array([0, 0, 0, 1, 1])


def decided_scores(rule):
    return score(outcomes(rule, rule.decide(PROBABILITIES), TRUTH, np.array([7, 7, 2, 3, 4])), rule)


def voted_scores(decided, truth, groups, rule=RULE, seed=0):
    return score(voted_outcomes(rule, decided, truth, groups), rule, seed)


def test_hand_worked_scores():
    scores = decided_scores(RULE)
    assert (scores.images, scores.groups, scores.review_rate) == (5, 4, 0)
    assert scores.confusion_matrix == [[2, 1], [0, 2]]
    assert (scores.cost, scores.likeliest_cost, scores.saving) == pytest.approx((0.2, 2.0, 1.8))
    assert scores.accuracy == pytest.approx(0.8)
    points = [(point.low, point.probability, point.accuracy, point.images) for point in scores.calibration]
    assert np.array(points) == pytest.approx(np.array([(0.7, 0.75, 0.5, 2), (0.9, 2.9 / 3, 1, 3)]))
    assert scores.calibration_error == pytest.approx((0.5 + 0.1) / 5)
    assert Scores.model_validate_json(scores.model_dump_json()) == scores


def test_a_reviewed_image_costs_the_review():
    scores = decided_scores(DecisionRule(RULE.classes, MATRIX, review=0.6))
    assert (scores.review_rate, scores.cost) == pytest.approx((0.4, 0.24))


def test_means_follow_priors_and_counts_do_not():
    scores = decided_scores(DecisionRule(RULE.classes, MATRIX, priors=np.array([0.9, 0.1])))
    assert (scores.cost, scores.accuracy, scores.likeliest_cost) == pytest.approx((0.3, 0.7, 0.5))
    assert scores.confusion_matrix == [[2, 1], [0, 2]]


def test_confusion_and_recall_equal_other_libraries():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 200)
    decided = np.where(rng.random(200) < 0.7, truth, rng.integers(0, 4, 200))
    scores = voted_scores(decided, truth, np.arange(200), DecisionRule(tuple("abcd"), 1 - np.eye(4)))
    expected = confusion_matrix(truth, decided)
    assert scores.confusion_matrix == expected.tolist()
    for index, label in enumerate("abc"):
        bounds = proportion_confint(expected[index, index], expected[index].sum(), method="wilson")
        assert (scores.recall[label].low, scores.recall[label].high) == pytest.approx(bounds)
    assert scores.recall["d"].value is None
    assert (scores.calibration_error, scores.calibration, scores.saving) == (None, [], 0)


def test_recall_bounds_count_groups():
    truth, groups = np.arange(240) // 120, np.arange(240) // 30
    recall = voted_scores(truth ^ (groups == 7), truth, groups).recall
    for label, found in ("sound", 4), ("cracked", 3):
        bounds = proportion_confint(found, 4, method="wilson")
        assert (recall[label].low, recall[label].high) == pytest.approx(bounds)
        assert (recall[label].images, recall[label].groups) == (120, 4)


def test_no_mistakes_do_not_promise_none():
    highs = []
    for count in 50, 500, 5000:
        truth = np.arange(count) % 2
        low, high = voted_scores(truth, truth, np.arange(count)).cost_interval
        assert low == 0
        assert 3 * 5.5 / count < high < 10 * 10 / count  # From the rule of three to ten dear mistakes.
        highs.append(high)
    assert highs == sorted(highs, reverse=True)


@pytest.mark.parametrize(
    ("error_rate", "group_size"), [(0.003, 1), (0.03, 1), (0.3, 1), (0.05, 6), (0.2, 40)]
)
def test_the_interval_holds_the_cost_on_new_images(error_rate, group_size):
    rng = np.random.default_rng(1)
    groups = np.arange(240) // group_size
    truth = groups % 2

    def decisions():
        return truth ^ (rng.random(groups.max() + 1) < error_rate)[groups]

    held = 0
    for seed in range(60):
        low, high = voted_scores(decisions(), truth, groups, seed=seed).cost_interval
        held += low <= MATRIX[truth, decisions()].mean() <= high
    assert held >= 54


@pytest.mark.parametrize("count", [900, 20_000])
def test_with_many_mistakes_the_interval_is_the_normal_one(count):
    truth = np.arange(count) % 2
    decided = truth ^ (np.random.default_rng(2).random(count) < 0.3)
    low, high = voted_scores(decided, truth, np.arange(count)).cost_interval
    assert (high - low) / 2 == pytest.approx(
        1.96 * MATRIX[truth, decided].std() * np.sqrt(2 / count), rel=0.1
    )


def test_one_group_says_nothing_of_others():
    assert voted_scores(TRUTH, TRUTH, np.zeros(5, int)).cost_interval == (0, 10)


def test_nothing_to_score_is_refused():
    with pytest.raises(InvalidInput, match="No image is left"):
        voted_scores(*np.empty((3, 0), int))
