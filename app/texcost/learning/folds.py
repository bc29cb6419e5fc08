"""Cross-validation folds that keep groups whole and spread every class evenly."""

from dataclasses import dataclass

import numpy as np

from texcost.arrays import Bools, Ints
from texcost.compiled import kernel


@dataclass(frozen=True, eq=False)
class Fold:
    """Two (rows,) masks. A row of this fold is in neither if `training` lacks its class."""

    training: Bools
    held_out: Bools


def make_folds(labels: Ints, groups: Ints, most: int, rng: np.random.Generator) -> list[Fold]:
    """Up to `most` folds, and none if every class lies in a single group."""
    fold_of_row = assign_folds(labels, groups, most, rng)
    folds = []
    for index in np.unique(fold_of_row):
        training = fold_of_row != index
        held_out = ~training & np.isin(labels, labels[training])
        if held_out.any():
            folds.append(Fold(training, held_out))
    return folds


def assign_folds(labels: Ints, groups: Ints, most: int, rng: np.random.Generator) -> Ints:
    """(rows,), the number of each row's fold.

    There are no more folds than the most widespread class has groups. Further folds could not hold every
    class, and a fold's own class would always be the rarest in its training rows.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    classes = int(labels.max()) + 1
    groups_per_class = np.bincount(np.unique(group * classes + labels) % classes)
    count = min(most, int(groups_per_class.max()))
    largest_first = np.lexsort((rng.random(len(sizes)), -sizes))
    starts = np.concatenate(([0], np.cumsum(sizes)))
    by_group = labels[np.argsort(group, kind="stable")]
    return _deal(by_group, starts, largest_first, np.bincount(labels), count)[group]


@kernel
def _deal(labels: Ints, starts: Ints, order: Ints, class_sizes: Ints, count: int) -> Ints:
    """Give each group g, which is `labels[starts[g]:starts[g + 1]]`, to the fold poorest in its classes."""
    fold_of_group = np.empty(len(order), np.int64)
    held = np.zeros((count, len(class_sizes)), np.int64)
    fold_sizes = np.zeros(count, np.int64)
    for group in order:
        members = labels[starts[group] : starts[group + 1]]
        choice, least = 0, (np.inf, 0)
        for fold in range(count):
            overlap = 0.0
            for label in members:
                overlap += held[fold, label] / class_sizes[label] ** 2
            if (overlap, fold_sizes[fold]) < least:
                choice, least = fold, (overlap, fold_sizes[fold])
        fold_of_group[group] = choice
        fold_sizes[choice] += len(members)
        for label in members:
            held[choice, label] += 1
    return fold_of_group
