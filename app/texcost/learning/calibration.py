"""Turning held-out scores into probabilities that are free of the training costs."""

from dataclasses import dataclass

import numpy as np

from texcost.arrays import Floats, Ints

SLOPE_PENALTY = 0.5
TREND_PENALTY = 0.5
BIAS_PENALTY = 2.0

SHARE_FLOOR = 0.02
"""Added to a share of votes, so that a class with no vote stays possible."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """softmax(slope * logits + biases)."""

    slope: float
    biases: Floats
    """(classes,)."""

    def probabilities(self, logits: Floats) -> Floats:
        """(rows, classes) in and out."""
        return softmax(self.slope * logits + self.biases)


def calibrate(
    logits: Floats, labels: Ints, favour: Floats | None = None, counts: Ints | None = None
) -> Calibration:
    """Fit to (rows, classes) held-out logits by penalised maximum likelihood.

    `favour` is the (classes,) logarithm of the weight that training gave each class, if it gave any.
    A few images cannot fix a bias of their own, so each bias is drawn towards a trend in its class's size
    and favour. A class that `labels` lacks takes no part, and follows the trend in favour alone.
    `counts` are the (classes,) sizes whose shares the rows are weighted to, if not their own.
    """
    from scipy.optimize import minimize

    classes = logits.shape[1]
    seen, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(seen) < 2:
        return Calibration(1.0, np.zeros(classes))
    weights = np.ones(len(labels))
    if counts is not None:
        wanted = counts[seen] * len(labels) / counts[seen].sum()
        weights, sizes = (wanted / sizes)[labels], wanted
    trends = np.zeros((2, classes))
    trends[0, seen] = np.log(sizes) - np.log(sizes).mean()
    if favour is not None:
        trends[1] = favour - favour[seen].mean()

    logits, rows = logits[:, seen], len(labels)
    # As in Platt's scaling, soft targets stop a run of right answers from being taken for certainty.
    doubt = 2 / (rows + 2)
    targets = np.tile(doubt * sizes / rows, (rows, 1))
    targets[np.arange(rows), labels] += 1 - doubt
    targets *= weights[:, None]
    start = np.r_[1, np.zeros(2 + len(seen))]
    penalties = np.r_[SLOPE_PENALTY, TREND_PENALTY, TREND_PENALTY, np.full(len(seen), BIAS_PENALTY)]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        predicted = softmax(parameters[0] * logits + (parameters[1:3] @ trends[:, seen] + parameters[3:]))
        residual = weights[:, None] * predicted - targets
        by_class, moved = residual.sum(axis=0), parameters - start
        value = penalties @ moved**2 - np.vdot(targets, np.log(predicted + 1e-300))
        gradient = np.r_[np.vdot(residual, logits), trends[:, seen] @ by_class, by_class]
        return value, gradient + 2 * penalties * moved

    bounds = [(0, None)] + [(None, None)] * (len(start) - 1)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    biases = found[1:3] @ trends
    biases[seen] += found[3:]
    return Calibration(float(found[0]), biases)


def share_logits(shares: Floats) -> Floats:
    """Logits for shares of a vote, which are often exactly 0."""
    return np.log(shares + SHARE_FLOOR)


def softmax(logits: Floats) -> Floats:
    """(rows, classes) in and out."""
    odds: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
