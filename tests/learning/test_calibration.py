import numpy as np
import pytest

from texcost.learning.calibration import calibrate, softmax


def test_a_known_distortion_is_undone():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (6000, 3))
    truth = softmax(logits)
    labels = (rng.random((6000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    distorted = 3 * logits + np.array([4, 0, -2])
    assert np.abs(calibrate(distorted, labels).probabilities(distorted) - truth).max() < 0.04


def test_scores_that_say_nothing_give_the_class_shares():
    labels = np.repeat([0, 1], [900, 100])
    logits = np.random.default_rng(0).normal(size=(1000, 2))
    assert calibrate(logits, labels).probabilities(logits)[:, 1] == pytest.approx(0.1, abs=0.05)


def test_a_few_right_answers_give_confidence_but_not_certainty():
    labels = np.arange(30) % 3
    logits = 4 * np.eye(3)[labels]
    assert 0.92 < calibrate(logits, labels).probabilities(logits)[0, 0] < 0.99


def test_a_class_that_was_never_held_out_can_still_win():
    labels = np.arange(40) % 2
    calibration = calibrate(4 * np.eye(3)[labels], labels)
    assert calibration.probabilities(4 * np.eye(3)).argmax(axis=1).tolist() == [0, 1, 2]
