import numpy as np

from texcost.evaluation.hamming import least_distances, nearest_earlier_and_later

SIGNS = np.random.default_rng(0).integers(0, 256, (1100, 72), np.uint8)
BITS = np.unpackbits(SIGNS, axis=1).astype(np.float32)
DISTANCES = BITS @ (1 - BITS).T + (1 - BITS) @ BITS.T


def test_the_least_distances_are_those_of_a_plain_sort():
    assert np.array_equal(least_distances(SIGNS[:50], SIGNS, 16), np.sort(DISTANCES[:50])[:, :16])


def test_the_nearest_rows_are_those_of_a_plain_search():
    below = np.where(np.tri(1100, k=-1), DISTANCES, np.inf)
    earlier, later = nearest_earlier_and_later(SIGNS)
    assert earlier.tolist() == below.argmin(axis=1).tolist()
    assert later.tolist() == [*below.argmin(axis=0)[:-1], 1099]
