"""Nothing that scores a row for the report has seen its label."""

from dataclasses import replace

import numpy as np
import pytest

from tests.learning.samples import blobs, training_set
from texcost.learning import crossfitting
from texcost.learning.catalogue import parse_method
from texcost.learning.folds import make_folds
from texcost.learning.training import Family, no_progress

FAMILIES = tuple(Family(str(n), 20 * n, 20 * n + 20) for n in range(6))


def test_random_labels_are_reported_at_chance():
    rng, labels, reported = np.random.default_rng(0), np.arange(12) % 2, []
    for _ in range(100):
        training = replace(training_set(rng.random((12, 120)), labels), families=FAMILIES)
        reported.append((parse_method("auto").fit(training, no_progress).held_out.argmax(1) == labels).mean())
    assert abs(np.mean(reported) - 0.5) < 2 * np.std(reported) / np.sqrt(100)


@pytest.mark.parametrize("method", ["knn", "svm", "cs-tree"])
def test_a_fold_is_scored_the_same_whatever_its_labels(method, monkeypatch):
    training = blobs([15, 15], spread=2)
    folds = make_folds(training.labels, training.groups, 5, np.random.default_rng(0))
    monkeypatch.setattr(crossfitting, "make_folds", lambda *_: folds)
    rows = folds[0].held_out
    swapped = replace(training, labels=np.where(rows, 1 - training.labels, training.labels))
    one, other = (parse_method(method).fit(each, no_progress).held_out for each in (training, swapped))
    assert one[rows] == pytest.approx(other[rows])
    assert one[~rows] != pytest.approx(other[~rows])
