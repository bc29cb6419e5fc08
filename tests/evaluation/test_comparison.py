import numpy as np
import pytest

from tests.evaluation.votes import voted_outcomes
from texcost.costs.decision import DecisionRule
from texcost.evaluation.comparison import Cell, Comparison, compare, comparison_markdown, comparison_rows
from texcost.evaluation.protocols import Protocol, make_splits
from texcost.evaluation.significance import combined_f_test

RULE = DecisionRule(("sound", "cracked"), np.array([[0.0, 1.0], [10.0, 0.0]]))
ROWS = np.arange(200)
TRUTH = ROWS % 2


def cells_of(mistakes, protocol, groups=ROWS):
    """`mistakes` maps each method to the rows that it gets wrong whenever they are tested."""
    cells = []
    for split in make_splits(Protocol.model_validate(protocol), TRUTH, groups, {}, 0):
        rows = ROWS[split.test]
        for method, wrong in mistakes.items():
            outcomes = voted_outcomes(RULE, TRUTH[rows] ^ np.isin(rows, wrong), TRUTH[rows], groups[rows])
            cells.append(Cell(method, "lbp", split.name, rows, outcomes))
    return cells


def compared(mistakes, protocol="folds", groups=ROWS):
    return compare(cells_of(mistakes, protocol, groups), five_by_two=protocol == "5x2", seed=0)


def test_the_more_accurate_method_can_be_the_dearer():
    comparison = compared({"svm": range(1, 41, 2), "cs-tree": range(0, 120, 2)})
    figures = [(result.accuracy, result.cost) for result in comparison.results]
    assert np.array(figures) == pytest.approx(np.array([(0.9, 1.0), (0.7, 0.3)]))
    verdicts = [(pair.measure, pair.test, pair.better) for pair in comparison.tests]
    assert verdicts == [("accuracy", "mcnemar", "first"), ("cost", "group-bootstrap", "second")]
    assert [pair.difference for pair in comparison.tests] == pytest.approx([0.2, 0.7])
    assert Comparison.model_validate_json(comparison.model_dump_json()) == comparison

    rows = comparison_rows(comparison)
    assert len(rows) == 1 + 2 * 6
    assert rows[6] == ["svm", "lbp", "", 200, pytest.approx(0.9), pytest.approx(1), "cs-tree on lbp", ""]
    markdown = comparison_markdown(comparison)
    assert "| svm | **90.00 ± " in markdown
    assert "| cs-tree | **0.3000 ± " in markdown
    assert "- cs-tree on lbp is cheaper than svm on lbp" in markdown


def test_repeats_of_an_image_are_not_new_evidence():
    mistakes = {"svm": [], "knn": range(4)}
    once, often = compared(mistakes), compared(mistakes, {"folds": 5, "repeats": 20})
    assert often.images == 200
    assert [(pair.test, pair.better) for pair in often.tests] == [("group-bootstrap", None)] * 2
    assert [pair.p for pair in often.tests] == pytest.approx([pair.p for pair in once.tests], abs=0.01)


def test_images_of_one_group_are_not_new_evidence():
    mistakes = {"svm": [], "knn": range(30)}
    assert [pair.better for pair in compared(mistakes).tests] == ["first", "first"]
    assert [pair.better for pair in compared(mistakes, groups=ROWS // 10).tests] == [None, None]


def test_holm_runs_over_all_pairs():
    pair = compared({"svm": [], "knn": range(7), "c45": range(4)}).tests[0]
    assert (pair.p, pair.p_holm, pair.better) == (pytest.approx(2 / 128), pytest.approx(6 / 128), "first")


def test_five_by_two_pairs_the_halves_in_whatever_order_cells_finish():
    cells = cells_of({"svm": range(10), "knn": range(60)}, "5x2")
    costs = np.reshape([cell.outcomes.costs.mean() for cell in cells], (5, 2, 2))
    shuffled = [cells[0], *np.random.default_rng(0).permutation(cells[1:])]
    pair = compare(shuffled, five_by_two=True, seed=0).tests[1]
    assert (pair.test, pair.better) == ("5x2cv-f", "first")
    assert (pair.statistic, pair.p) == pytest.approx(combined_f_test(costs[..., 0] - costs[..., 1]))


@pytest.mark.parametrize("protocol", ["5x2", "test_fraction"])
def test_a_single_method_has_figures_and_no_tests(protocol):
    comparison = compared({"svm": []}, protocol)
    assert comparison.tests == []
    assert "| svm | **100.00" in comparison_markdown(comparison)


def test_a_missing_cell_is_not_averaged_over():
    with pytest.raises(ValueError, match="one cell for each split"):
        compare(cells_of({"svm": [], "knn": []}, "folds")[:-1], five_by_two=False, seed=0)


def test_names_stay_text_in_markdown():
    markdown = comparison_markdown(compared({"a|b\n<img src=x> [c](d) *e*": [], "knn": range(60)}))
    assert markdown.count(r"a\|b \<img src=x\> \[c\](d\) \*e\*") == 4
