import numpy as np
import pytest

from texcost.evaluation.shortcuts import gives_away

LABELS = np.repeat(np.arange(10), 20)
ALONE = np.arange(len(LABELS))
JITTER = np.random.default_rng(0).integers(-10, 11, len(LABELS))


@pytest.mark.parametrize(
    "sizes",
    [
        np.where(LABELS == 3, 96, 128),
        np.where(LABELS < 5, 96, 128),
        np.where(LABELS == 3, 128, 128 + 5 * JITTER + 1),
        80 + 12 * LABELS + JITTER,
    ],
    ids=["one class", "half the classes", "one fixed size amid others", "ranges that overlap"],
)
def test_sizes_that_follow_the_class_give_it_away(sizes):
    assert gives_away(sizes.astype(float), LABELS, ALONE, 0.7)


@pytest.mark.parametrize(("classes", "each"), [(2, 2), (2, 5), (2, 50), (10, 3), (100, 2)])
def test_sizes_that_do_not_follow_it_seldom_seem_to(classes, each):
    labels, rng = np.repeat(np.arange(classes), each), np.random.default_rng(1)
    draws = (rng.integers(0, kinds, len(labels)).astype(float) for kinds in (2, 1000) for _ in range(25))
    assert sum(gives_away(sizes, labels, np.arange(len(labels)), 0.7) for sizes in draws) <= 1


def test_a_size_for_each_of_a_few_patients_says_nothing_of_new_patients():
    groups = np.repeat(np.arange(6), 20)
    sizes = np.array([100.0, 130, 160, 110, 140, 170])[groups]
    assert not gives_away(sizes, groups // 3, groups, 0.7)
    assert gives_away(100.0 + groups // 3, groups // 3, groups, 0.7)
