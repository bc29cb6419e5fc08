"""Finds decisions that a cost matrix rules out whatever the image shows."""

import numpy as np

from texcost.arrays import Floats

_MOST_CLASSES_FOR_MIXTURES = 50
_TOLERANCE = 1e-9


def never_cheapest(matrix: Floats) -> list[int]:
    """The columns of `matrix` (true, predicted) that no class probabilities make strictly cheapest."""
    lowest = matrix == matrix.min(axis=1, keepdims=True)
    cheapest_when_certain = lowest[lowest.sum(axis=1) == 1].any(axis=0)
    return [int(column) for column in np.flatnonzero(~cheapest_when_certain) if _is_beaten(matrix, column)]


def _is_beaten(matrix: Floats, column: np.intp) -> bool:
    count = len(matrix)
    if count > _MOST_CLASSES_FOR_MIXTURES:
        # The exact test would take minutes, so try only the likeliest rivals.
        rivals = [rival for rival in np.argsort(matrix[column])[:8] if rival != column]
        return bool((matrix[:, rivals] <= matrix[:, [column]]).all(axis=0).any())

    from scipy.optimize import linprog  # Slow to import, and ordinary costs never come this far.

    savings = np.delete(matrix - matrix[:, [column]], column, axis=1).T
    savings /= np.maximum(np.abs(savings).max(axis=1, keepdims=True), np.finfo(float).tiny)
    # Over probabilities p, maximise the margin m subject to savings @ p >= m.
    best = linprog(
        c=[*np.zeros(count), -1],
        A_ub=np.column_stack([-savings, np.ones(count - 1)]),
        b_ub=np.zeros(count - 1),
        A_eq=[[*np.ones(count), 0]],
        b_eq=[1],
        bounds=[(0, 1)] * count + [(None, None)],
    )
    return bool(best.success and -best.fun <= _TOLERANCE)
