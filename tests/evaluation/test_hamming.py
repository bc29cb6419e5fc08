import numpy as np

from texcost.evaluation.hamming import least_distances, nearest_earlier_and_later, rotated_signs

POINTS = np.random.default_rng(0).standard_normal((1100, 576), np.float32)
SIGNS = rotated_signs(POINTS)
BITS = np.unpackbits(SIGNS, axis=1).astype(np.float32)
DISTANCES = BITS @ (1 - BITS).T + (1 - BITS) @ BITS.T


def test_the_least_distances_are_those_of_a_plain_sort():
    assert np.array_equal(least_distances(SIGNS[:50], SIGNS, 16), np.sort(DISTANCES[:50])[:, :16])


def test_the_nearest_rows_are_those_of_a_plain_search():
    below = np.where(np.tri(1100, k=-1), DISTANCES, np.inf)
    earlier, later = nearest_earlier_and_later(POINTS)
    assert earlier.tolist() == below.argmin(axis=1).tolist()
    assert later.tolist() == [*below.argmin(axis=0)[:-1], 1099]


def test_like_rows_find_each_other_among_too_many_to_compare():
    points = np.random.default_rng(0).standard_normal((30_000, 576), np.float32)
    points[-300:] += 0.9 * points[:300]
    earlier, later = nearest_earlier_and_later(points)
    assert np.mean(earlier[-300:] == np.arange(300)) > 0.99
    assert np.mean(later[:300] == np.arange(29_700, 30_000)) > 0.99
