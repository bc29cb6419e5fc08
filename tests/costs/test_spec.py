import numpy as np
import pytest
from pydantic import ValidationError

from texcost.costs.dominance import never_cheapest
from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput

CLASSES = ["complex", "stroma", "tumor"]


def mistake(true, predicted, cost):
    return {"true": true, "predicted": predicted, "cost": cost}


def dense(*rows):
    return CostSpec(classes=list("abc"[: len(rows)]), matrix=rows)


def test_with_no_costs_every_mistake_costs_one():
    assert CostSpec().matrix_for(CLASSES).tolist() == (1 - np.eye(3)).tolist()
    assert CostSpec().dearest_mistake() == "Every mistake costs 1."
    assert CostSpec().warnings() == []


def test_mistakes_override_class_costs_which_override_the_default():
    spec = CostSpec(default=2, class_costs={" Tumor": 10}, mistakes=[mistake("tumor", "COMPLEX", 3)])
    assert spec.matrix_for(CLASSES).tolist() == [[0, 2, 2], [2, 0, 2], [3, 10, 0]]


def test_a_dense_matrix_is_matched_by_label():
    assert dense([0.5, 1], [7, 0]).matrix_for(["b", "a"]).tolist() == [[0, 7], [1, 0.5]]


def test_exact_spelling_wins_where_classes_differ_only_in_case():
    assert CostSpec(class_costs={"A": 5}).matrix_for(["a", "A"]).tolist() == [[0, 1], [5, 0]]


def test_numbers_may_be_labels():
    assert CostSpec(classes=[1, 0], matrix=[[0, 4], [1, 0]]).matrix_for(["0", "1"]).tolist() == [
        [0, 1],
        [4, 0],
    ]


@pytest.mark.parametrize(
    "spec", [CostSpec(), dense([0, 1], [2, 0]), CostSpec(mistakes=[mistake("a", "b", 2)], priors={"a": 0.1})]
)
def test_a_spec_survives_storage(spec):
    assert CostSpec.model_validate(spec.model_dump(mode="json")) == spec


@pytest.mark.parametrize(
    "fields",
    [
        {"class_costs": {"tumour": 2}},
        {"priors": {"tumour": 0.1}},
        {"min_recall": {"tumour": 0.9}},
        {"mistakes": [mistake("stroma", "tumour", 2)]},
        {"classes": ["stroma", "tumour"], "matrix": [[0, 1], [1, 0]]},
    ],
)
def test_an_unknown_label_suggests_the_nearest(fields):
    with pytest.raises(InvalidInput, match=r"'tumour'.*Did you mean 'tumor'"):
        CostSpec(**fields).matrix_for(CLASSES)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"classes": ["stroma", "tumor"], "matrix": [[0, 1], [1, 0]]}, "omits 'complex'"),
        ({"class_costs": {"tumor": 1, "Tumor": 2}}, "'tumor' is repeated"),
        ({"mistakes": [mistake("tumor", "stroma", 1), mistake("Tumor", "stroma", 2)]}, "repeated"),
        ({"priors": {"tumor": 0.5, "stroma": 0.5}}, "no share for 'complex'"),
        ({"priors": dict.fromkeys(CLASSES, 0.2)}, "must sum to 1"),
    ],
)
def test_costs_that_do_not_fit_the_classes(fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        CostSpec(**fields).matrix_for(CLASSES)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"default": -1}, "greater than or equal to 0"),
        ({"default": True}, "not a number"),
        ({"review": float("nan")}, "finite"),
        ({"min_recall": {"a": 95}}, "less than or equal to 1"),
        ({"priors": {"a": 0.7, "b": 0.7}}, "sum to 1.4"),
        ({"class_costs": {"a": 1, "a ": 2}}, "repeated"),
        ({"class_cost": {}}, "Extra"),
        ({"matrix": [[0, 1], [1, 0]]}, "together"),
        ({"classes": ["a", "a"], "matrix": [[0, 1], [1, 0]]}, "repeated"),
        ({"classes": ["a", "b"], "matrix": [[0, 1], [1]]}, "row for 'b' has 1"),
        ({"classes": ["a", "b"], "matrix": [[0, 1]]}, "1 rows"),
        ({"classes": ["a", "b"], "matrix": [[0, 1], [1, 0]], "class_costs": {"a": 2}}, "leave out"),
        ({"classes": ["a", "b"], "matrix": [[0, 1], [1, 0]], "priors": {"c": 0.1}}, "not a class"),
        ({"class_costs": {f"c{n}": 1 for n in range(2001)}}, "most is 2000"),
    ],
)
def test_malformed_costs(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        CostSpec(**fields)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (dense([0, 1], [7, 0]), "deciding 'a' when the true class is 'b': it costs 7."),
        (
            CostSpec(class_costs={"b": 2.5}),
            "deciding another class when the true class is 'b': it costs 2.5.",
        ),
        (CostSpec(class_costs={"a": 0.2, "b": 0.5}), "when the true class is 'b': it costs 0.5."),
        (CostSpec(class_costs={"a": 2, "b": 2}), "Every mistake among 'a', 'b' costs 2."),
        (CostSpec(mistakes=[mistake("a", "b", 9)]), "deciding 'b' when the true class is 'a': it costs 9."),
    ],
)
def test_the_dearest_mistake_is_spelt_out(spec, words):
    assert spec.dearest_mistake().endswith(words)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (CostSpec(class_costs={"a": 0}), "'a' can never be the cheapest"),
        (dense([0, 2, 1.1], [2, 0, 1.1], [1, 1, 1]), "'c' can never be the cheapest"),
        (dense([9, 1], [1, 9]), "not gains or counts"),
        (CostSpec(default=0), "No decision costs more"),
        (CostSpec(review=1), "No image will be sent for review"),
        (CostSpec(review=0), "every image will be sent for review"),
        (CostSpec(class_costs={"a": 1, "A": 2}), "differ only in case"),
    ],
)
def test_doubtful_costs_get_a_warning(spec, words):
    assert words in " ".join(spec.warnings())


def test_a_class_that_is_cheapest_only_when_in_doubt_gets_no_warning():
    assert dense([0, 2, 0.9], [2, 0, 0.9], [1, 1, 1]).warnings() == []


def test_never_cheapest_agrees_with_a_search_over_probabilities():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([0.4] * 3, 20_000)
    for matrix in rng.integers(0, 5, (30, 3, 3)) + rng.permutation(9).reshape(3, 3) / 11:
        winners = set((probabilities @ matrix).argmin(axis=1).tolist())
        assert set(never_cheapest(matrix)) == {0, 1, 2} - winners


def test_a_free_class_is_found_among_hundreds():
    matrix = 1 - np.eye(200)
    matrix[7] = 0
    assert never_cheapest(matrix) == [7]


@pytest.mark.parametrize(
    "fields", [{"mistakes": [1] * 9}, {"matrix": [["x"] * 3] * 3}, {"class_costs": dict.fromkeys("abc", -1)}]
)
def test_only_the_first_bad_item_is_reported(fields):
    with pytest.raises(ValueError, match=r"^1 validation error"):
        CostSpec(**fields)
