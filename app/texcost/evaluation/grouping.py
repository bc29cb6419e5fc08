"""Groups of near-duplicate images, for datasets that give none."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from texcost.arrays import Features, Ints


def infer_groups(thumbnails: Features, labels: Ints) -> Ints:
    """(rows,), a number that near-duplicates of one class share and that no other row has."""
    groups = np.arange(len(labels))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        _, joined = connected_components(thumbnails[rows] @ thumbnails[rows].T > 0.7)
        groups[rows] = rows[joined]
    return groups
