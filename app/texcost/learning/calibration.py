"""Turning held-out scores into probabilities that are free of the training costs."""

from dataclasses import dataclass

import numpy as np

from texcost.arrays import Floats, Ints

SLOPE_PENALTY = 0.5


@dataclass(frozen=True, eq=False)
class Calibration:
    """softmax(slope * logits + biases)."""

    slope: float
    biases: Floats
    """(classes,)."""

    def probabilities(self, logits: Floats) -> Floats:
        """(rows, classes) in and out."""
        return _softmax(self.slope * logits + self.biases)


def calibrate(logits: Floats, labels: Ints) -> Calibration:
    """Fit to (rows, classes) held-out logits by penalised maximum likelihood."""
    from scipy.optimize import minimize

    biases = np.zeros(logits.shape[1])
    seen, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(seen) < 2:
        return Calibration(1.0, biases)
    logits = logits[:, seen]
    rows = len(labels)
    doubt = 2 / (rows + 2)
    targets = np.tile(doubt * sizes / rows, (rows, 1))
    targets[np.arange(rows), labels] += 1 - doubt

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slope = parameters[0]
        predicted = _softmax(slope * logits + parameters[1:])
        residual = predicted - targets
        value = SLOPE_PENALTY * (slope - 1) ** 2 - np.vdot(targets, np.log(predicted + 1e-300))
        return value, np.r_[np.vdot(residual, logits) + 2 * SLOPE_PENALTY * (slope - 1), residual.sum(axis=0)]

    bounds = [(0, None)] + [(None, None)] * len(seen)
    found = minimize(loss, np.r_[1, biases[seen]], jac=True, method="L-BFGS-B", bounds=bounds).x
    biases[seen] = found[1:] - found[1:].mean()
    return Calibration(float(found[0]), biases)


def _softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
