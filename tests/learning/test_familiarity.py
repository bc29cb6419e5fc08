import numpy as np
import pytest

from texcost.errors import InvalidInput
from texcost.learning.familiarity import Familiarity, learn_familiarity


def source(rng, count, seed=0):
    """Histograms with rare bins from four classes, statistics on far larger scales, and a constant."""
    shapes = np.random.default_rng(seed).dirichlet(np.full(300, 0.5), 4)
    histograms = rng.poisson(2000 * shapes[rng.integers(0, 4, count)]) / 2000
    statistics = rng.normal([5e3, -20, 0], [1e3, 5, 1e-3], (count, 3))
    return np.column_stack([histograms, statistics, np.full(count, 0.3)]).astype(np.float32)


@pytest.mark.parametrize(("count", "least", "most"), [(20, 0, 0.15), (300, 0.001, 0.03), (9000, 0.005, 0.02)])
def test_about_one_in_a_hundred_of_the_same_source_is_flagged_and_all_of_another(count, least, most):
    rng = np.random.default_rng(0)
    familiarity = learn_familiarity(source(rng, count), np.arange(count), 0)
    assert least <= familiarity.unfamiliar(source(rng, 4000)).mean() <= most
    assert familiarity.unfamiliar(source(rng, 50, seed=1)).all()
    blank, even = np.eye(1, 304)[0], np.full(304, 1 / 300)
    assert familiarity.unfamiliar(np.array([blank, even], np.float32)).all()


def test_copies_within_a_group_do_not_make_new_images_look_strange():
    rng = np.random.default_rng(1)
    familiarity = learn_familiarity(np.repeat(source(rng, 200), 4, axis=0), np.arange(800) // 4, 0)
    assert familiarity.unfamiliar(source(rng, 2000)).mean() < 0.03


def test_a_single_group_of_identical_rows():
    rows = np.full((4, 3), 0.7, np.float32)
    familiarity = learn_familiarity(rows, np.zeros(4, int), 0)
    assert familiarity.unfamiliar(np.vstack([rows[0], rows[0] + 0.1])).tolist() == [False, True]


@pytest.fixture(scope="module")
def learnt():
    return learn_familiarity(source(np.random.default_rng(2), 100), np.arange(100), 0)


def test_stored_arrays_give_the_same_flags_alone_or_in_a_batch(learnt):
    rows = source(np.random.default_rng(3), 100) * np.linspace(1, 2, 100, dtype=np.float32)[:, None]
    flags = learnt.unfamiliar(rows)
    loaded = Familiarity.load(learnt.arrays(), 304)
    assert 0 < flags.sum() < 100
    assert [loaded.unfamiliar(row[None])[0] for row in rows] == flags.tolist()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("buckets", lambda array: array + 1),
        ("buckets", lambda array: array - 1),
        ("centres", lambda array: array[1:]),
        ("scales", lambda array: array * np.nan),
        ("reaches", lambda array: array[1:]),
        ("bound", lambda array: -array),
        ("landmarks", lambda array: np.tile(array, 2)),
    ],
)
def test_damaged_arrays_are_refused(learnt, name, damage):
    arrays = learnt.arrays()
    with pytest.raises(InvalidInput, match=name):
        Familiarity.load({**arrays, name: damage(arrays[name])}, 304)
