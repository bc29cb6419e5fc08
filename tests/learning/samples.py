"""Generated training sets."""

import numpy as np

from texcost.learning.training import TrainingSet


def training_set(features, labels, costs=None, groups=None, seed=0):
    labels = np.asarray(labels, np.int64)
    return TrainingSet(
        np.asarray(features, np.float32).reshape(len(labels), -1),
        labels,
        np.arange(len(labels)) if groups is None else np.asarray(groups),
        1 - np.eye(labels.max() + 1) if costs is None else np.asarray(costs, np.float64),
        seed,
    )


def blobs(sizes, features=6, spread=1.0, seed=0, costs=None, groups=None):
    """Gaussian classes. The seed moves the rows, but not the classes' centres."""
    centres = np.random.default_rng(99).normal(size=(len(sizes), features))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(0, spread, (len(labels), features))
    return training_set(centres[labels] + noise, labels, costs, groups)


def class_costs(*costs):
    return np.array(costs, np.float64)[:, None] * (1 - np.eye(len(costs)))
