"""The closed forms of the kernel members, against refitting and against the textbook."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from tests.learning.samples import blobs
from texcost.learning.folds import make_folds
from texcost.learning.nesting import inner_folds, report_parts
from texcost.learning.ridge import SHARPNESS, penalty_for, regress, similarities

TRAINING = blobs([24, 15, 9], groups=np.arange(48) // 3)
POINTS = TRAINING.features / np.linalg.norm(TRAINING.features.astype(float), axis=1, keepdims=True)
LABELS, PENALTY = TRAINING.labels, 0.05
FOLDS = make_folds(LABELS, TRAINING.groups, 4, np.random.default_rng(0))


def fitted(points=POINTS, labels=LABELS, folds=FOLDS, landmarks=None):
    landmarks = np.arange(len(points)) if landmarks is None else landmarks
    return regress(points, labels, PENALTY, folds, landmarks, lambda: None)


def centred(scores):
    return scores - scores.mean(axis=1, keepdims=True)


def test_held_out_outputs_equal_refitting_scikit_learn():
    indicators = np.eye(3)[LABELS]
    for fold in FOLDS:
        oracle = KernelRidge(PENALTY, kernel="rbf", gamma=SHARPNESS / 2)
        outputs = oracle.fit(POINTS[fold.training], indicators[fold.training]).predict(POINTS[fold.held_out])
        assert fitted().held_out[0, fold.held_out] == pytest.approx(outputs - indicators.mean(0), abs=1e-5)


def mahalanobis_scores(rows):
    """Minus half of every point's squared distance to each class's mean, in the kernel's own space."""
    variances, axes = np.linalg.eigh(similarities(POINTS @ POINTS.T))
    mapped = axes * np.sqrt(variances.clip(0))
    means = np.array([mapped[rows & (label == LABELS)].mean(axis=0) for label in range(3)])
    within = (mapped - means[LABELS])[rows]
    metric = np.linalg.inv(within.T @ within + PENALTY * np.eye(len(mapped)))
    gaps = mapped[:, None] - means
    return centred(-np.einsum("rci,ij,rcj->rc", gaps, metric, gaps) / 2)


def test_the_discriminant_is_a_mahalanobis_distance():
    regression = fitted()
    scores = similarities(POINTS @ POINTS.T) @ regression.coefficients[1] + regression.offsets[1]
    assert centred(scores) == pytest.approx(mahalanobis_scores(np.ones(48, bool)), abs=1e-6)
    for fold in FOLDS:
        expected = mahalanobis_scores(fold.training)[fold.held_out]
        assert regression.held_out[1, fold.held_out] == pytest.approx(expected, abs=1e-5)


def test_an_inner_fold_is_scored_without_either_of_its_parts():
    inner = inner_folds(LABELS, report_parts(FOLDS))
    regression = regress(POINTS, LABELS, PENALTY, FOLDS, np.arange(48), lambda: None, inner)
    assert len(inner) == 6
    for fold, scores in zip(inner, regression.inner, strict=True):
        assert scores[1] == pytest.approx(mahalanobis_scores(fold.training)[fold.held_out], abs=1e-5)


def test_landmarks_that_hold_every_distinct_point_lose_nothing():
    points, labels = np.tile(POINTS, (2, 1)), np.tile(LABELS, 2)
    folds = make_folds(labels, np.arange(96) % 48 // 3, 4, np.random.default_rng(0))
    exact, reduced = fitted(points, labels, folds), fitted(points, labels, folds, np.arange(50))
    cosines = POINTS @ points.T
    expected = similarities(cosines.copy()) @ exact.coefficients
    assert similarities(cosines[:, :50]) @ reduced.coefficients == pytest.approx(expected, abs=1e-3)
    assert np.corrcoef(exact.held_out.ravel(), reduced.held_out.ravel())[0, 1] > 0.99


def test_the_penalty_follows_the_size_of_groups_up_to_a_limit():
    alone = penalty_for(np.arange(600))
    assert penalty_for(np.arange(600) // 3) == pytest.approx(3 * alone)
    assert penalty_for(np.arange(600) // 300) == pytest.approx(8 * alone)
