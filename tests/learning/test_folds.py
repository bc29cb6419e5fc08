import numpy as np
import pytest

from texcost.learning.folds import make_folds


def folds_of(labels, groups):
    return make_folds(np.asarray(labels), np.asarray(groups), 5, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(3))
def test_groups_stay_whole_and_every_row_is_held_out_once(seed):
    rng = np.random.default_rng(seed)
    groups = 1000 * rng.integers(40, size=300)
    folds = folds_of(rng.integers(4, size=300), groups)
    assert (sum(fold.held_out for fold in folds) == 1).all()
    assert not any(set(groups[fold.training]) & set(groups[fold.held_out]) for fold in folds)


def test_a_rare_class_is_spread_evenly():
    labels = np.repeat([0, 1], [250, 5])
    assert [np.bincount(labels[f.held_out]).tolist() for f in folds_of(labels, range(255))] == [[50, 1]] * 5


def test_two_rows_per_class_give_two_folds():
    labels = np.arange(20) // 2
    assert [labels[fold.held_out].tolist() for fold in folds_of(labels, range(20))] == [[*range(10)]] * 2


def test_a_class_in_one_group_is_never_held_out():
    folds = folds_of([0, 0, 1, 1, 2, 2], [0, 1, 2, 3, 4, 4])
    assert sum(fold.held_out for fold in folds).tolist() == [1, 1, 1, 1, 0, 0]
    assert folds_of([0, 0, 1, 1], [0, 0, 1, 1]) == []
