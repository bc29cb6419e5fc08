import numpy as np
import pytest
from scipy import stats
from statsmodels.stats import contingency_tables, multitest

from tests.evaluation.votes import voted_outcomes
from texcost.costs.decision import DecisionRule
from texcost.evaluation.significance import combined_f_test, cost_difference, holm, mcnemar

RULE = DecisionRule(("sound", "cracked"), np.array([[0.0, 1.0], [4.0, 0.0]]))


def difference(first_wrong, second_wrong, groups, truth=None):
    truth = groups % 2 if truth is None else truth
    sides = [voted_outcomes(RULE, truth ^ wrong, truth, groups) for wrong in (first_wrong, second_wrong)]
    return cost_difference(*sides, seed=0)


def test_hand_worked_f():
    differences = np.array([[2, 1], [3, 1], [2, 2], [1, 2], [0, 2]]) / 100
    assert combined_f_test(differences) == pytest.approx((32 / 10, stats.f.sf(3.2, 10, 5)))
    assert combined_f_test(np.zeros((5, 2))) == (0, 1)
    assert combined_f_test(np.tile([0.3 - 0.2, 0.1], (5, 1))) == (None, 0)


@pytest.mark.parametrize(("first", "second"), [(0, 0), (0, 6), (9, 2), (5, 5), (400, 480)])
def test_mcnemar_equals_statsmodels(first, second):
    rights = np.repeat([[True, True], [True, False], [False, True]], [30, first, second], axis=0)
    expected = contingency_tables.mcnemar([[30, first], [second, 0]], exact=True).pvalue
    assert mcnemar(*rights.T) == pytest.approx(expected)


def test_holm_equals_statsmodels():
    p_values = [*np.random.default_rng(0).random(20) ** 4, 0.001, 0.001, 0.0, 1.0]
    assert holm(p_values) == pytest.approx(multitest.multipletests(p_values, method="holm")[1])
    assert holm([]) == []


def test_with_many_images_the_bootstrap_agrees_with_the_paired_t_test():
    groups = np.arange(3000)
    wrong = np.random.default_rng(0).random((2, 3000)) < [[0.2], [0.22]]
    expected = stats.ttest_rel(*(wrong * np.where(groups % 2, 4.0, 1.0)))
    found = difference(*wrong, groups)
    assert found.difference == pytest.approx(np.mean(expected.confidence_interval()))
    assert found.interval == pytest.approx(expected.confidence_interval(), abs=0.012)
    assert found.p == pytest.approx(expected.pvalue, rel=0.1)


@pytest.mark.parametrize("group_size", [1, 50])
def test_four_groups_that_differ_prove_nothing(group_size):
    groups = np.arange(2000) // group_size
    found = difference(groups < 4, groups < 0, groups, truth=np.zeros(2000, int))
    assert found.p == pytest.approx(2 / 2**4, abs=0.01)
    assert found.interval[0] <= 0 < found.difference < found.interval[1]


@pytest.mark.parametrize(("count", "error_rate"), [(8, 0.4), (60, 0.05), (60, 0.3)])
def test_equal_classifiers_are_seldom_told_apart(count, error_rate):
    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(count), rng.integers(1, 20, count))
    trials = [difference(*(rng.random((2, count)) < error_rate)[:, groups], groups) for _ in range(200)]
    assert np.mean([trial.p < 0.05 for trial in trials]) <= 0.07


def test_the_same_decisions_and_a_single_group():
    wrong = np.arange(10) < 3
    same = difference(wrong, wrong, np.arange(10))
    assert (same.difference, same.interval, same.p) == (0, (0, 0), 1)
    alone = difference(wrong, ~wrong, np.zeros(10, int))
    assert (alone.difference, alone.interval, alone.p) == (-0.4, None, 1)
