"""Compiling kernels, or loading them from the cache, before anybody waits for them."""

import numpy as np

from texcost.descriptors import extraction
from texcost.learning import catalogue
from texcost.learning.familiarity import learn_familiarity


def for_prediction() -> None:
    extraction.warm_up()
    catalogue.warm_up()
    features = np.eye(4, dtype=np.float32)
    learn_familiarity(features, np.arange(4), 0).unfamiliar(features)


def for_training() -> None:
    catalogue.warm_up_training()
