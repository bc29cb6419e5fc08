from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput
from texcost.model.report import HeldOut


def held_out(shares, probabilities, labels):
    return HeldOut(shares, probabilities, labels, np.arange(len(labels)))


def two_classes(chances_of_b, labels=()):
    probabilities = np.array([[1 - p, p] for p in chances_of_b]).reshape(-1, 2)
    return held_out(np.array([0.5, 0.5]), probabilities, np.array(labels, dtype=np.int64))


def rule_for(evidence=None, **fields):
    evidence = evidence or two_classes([])
    return evidence.rule(CostSpec(**fields), "abcd"[: len(evidence.shares)])


def test_the_cheapest_class_need_not_be_the_likeliest():
    decided = rule_for(class_costs={"b": 10}).decide(np.array([[0.8, 0.2], [0.95, 0.05]]))
    assert decided.labels.tolist() == [1, 0]
    assert decided.likeliest.tolist() == [0, 0]
    np.testing.assert_allclose(decided.expected_costs, [[2, 0.8], [0.5, 0.95]])
    assert decided.review.tolist() == [False, False]


def test_a_tie_goes_to_the_likeliest():
    assert rule_for(class_costs={"a": 3}).decide(np.array([[0.25, 0.75]])).labels.tolist() == [1]
    assert rule_for(default=0).decide(np.array([[0.4, 0.6]])).labels.tolist() == [1]


def test_no_rows_give_no_decisions():
    assert rule_for(review=0.1).decide(np.empty((0, 2))).labels.shape == (0,)


def test_review_is_chosen_only_where_it_is_cheaper_and_keeps_the_label():
    decided = rule_for(review=0.25).decide(np.array([[0.4, 0.6], [0.75, 0.25], [0.9, 0.1]]))
    assert decided.review.tolist() == [True, False, False]
    assert decided.labels.tolist() == [1, 0, 0]


def test_priors_follow_bayes_rule_and_the_rest_share_as_in_training():
    evidence = held_out(np.array([0.5, 0.125, 0.375]), np.empty((0, 3)), np.empty(0, dtype=np.int64))
    rule = rule_for(evidence, priors={"a": 0.2})
    np.testing.assert_allclose(rule.priors, [0.2, 0.2, 0.6])
    given = np.array([[0.5, 0.125, 0.375], [0.8, 0.2, 0]])
    np.testing.assert_allclose(rule.decide(given).probabilities, [[0.2, 0.2, 0.6], [0.5, 0.5, 0]])
    assert given[1].tolist() == [0.8, 0.2, 0]


def test_min_recall_raises_costs_just_enough_and_reports_the_users_costs():
    evidence = two_classes([0.9, 0.6, 0.2, 0.1, 0.05, 0.7, 0.8, 0.8, 0.9], [1, 1, 1, 1, 0, 1, 1, 1, 1])
    rule = rule_for(evidence, min_recall={"B": 0.5, "a": 1})  # 7 of 8 happen by 9 in 256 at a recall of 0.5.
    assert rule.raises == {"b": pytest.approx(4, rel=1e-5), "a": 1}
    decided = rule.decide(evidence.probabilities)
    assert decided.labels.tolist() == [1, 1, 1, 0, 0, 1, 1, 1, 1]
    np.testing.assert_allclose(decided.expected_costs[2], [0.2, 0.8])


def test_min_recall_counts_after_priors():
    rule = rule_for(two_classes([0.5], [1]), priors={"b": 0.1}, min_recall={"b": 1})
    assert rule.raises["b"] == pytest.approx(9, rel=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_recalls_are_reached_by_the_least_raises_or_no_raises_reach_them(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(200) % 4
    odds = np.exp(rng.normal(size=(200, 4)) + 1.5 * np.eye(4)[labels])
    evidence = held_out(np.full(4, 0.25), odds / odds.sum(axis=1, keepdims=True), labels)
    matrix = rng.uniform(1, 5, (4, 4)) * (1 - 0.9 * np.eye(4))
    # Of 50 images, 43 assure a recall of 0.75, and 40 one of 0.68.
    try:
        rule = rule_for(
            evidence, classes=list("abcd"), matrix=matrix.tolist(), min_recall={"a": 0.75, "c": 0.68}
        )
    except InvalidInput:
        for a, c in product(np.geomspace(1, 1e4, 50), repeat=2):
            hits = (evidence.probabilities * [a, 1, c, 1] @ matrix).argmin(axis=1) == labels
            assert hits[labels == 0].mean() < 0.86 or hits[labels == 2].mean() < 0.8
        return

    def recall(rule, index):
        return (rule.decide(evidence.probabilities).labels[labels == index] == index).mean()

    for index, label, wanted in [(0, "a", 0.86), (2, "c", 0.8)]:
        assert recall(rule, index) >= wanted
        lower = replace(rule, raises=rule.raises | {label: rule.raises[label] * 0.9999})
        assert rule.raises[label] == 1 or recall(lower, index) < wanted


@pytest.mark.parametrize(
    ("evidence", "fields", "cause"),
    [
        (two_classes([0.9, 0], [1, 1]), {"min_recall": {"b": 1}}, "only 1 of its 2 held-out"),
        (two_classes([0.2], [1]), {"min_recall": {"b": 1}, "class_costs": {"b": 0}}, "cost more than a hit"),
        (two_classes([0.7, 0.3], [0, 1]), {"min_recall": {"a": 1, "b": 1}}, "together"),
        (two_classes([0.5, 0.5], [0, 1]), {"min_recall": {"a": 1, "b": 1}}, "together"),
        (two_classes([0.2], [0]), {"min_recall": {"b": 0.5}}, "none of its images"),
    ],
)
def test_an_unreachable_recall_says_why(evidence, fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        rule_for(evidence, **fields)
