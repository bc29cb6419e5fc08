"""Compiling kernels, or loading them from the cache, before anybody waits for them."""

import numpy as np

from texcost.descriptors import extraction
from texcost.descriptors.thumbnail import SIDE
from texcost.evaluation.copies import copies_among, sketches
from texcost.evaluation.grouping import infer_groups
from texcost.evaluation.protocols import Protocol, make_splits
from texcost.learning import catalogue
from texcost.learning.familiarity import learn_familiarity


def for_prediction() -> None:
    extraction.warm_up()
    catalogue.warm_up()
    features = np.eye(4, dtype=np.float32)
    learn_familiarity(features, np.arange(4), 0).unfamiliar(features)
    # A comparison's splits are checked before it is queued.
    for protocol in "folds", "5x2":
        make_splits(Protocol.model_validate(protocol), np.arange(20) % 2, np.arange(20), {}, seed=0)


def for_training() -> None:
    catalogue.warm_up_training()
    thumbnails = np.eye(4, SIDE * SIDE, dtype=np.float32)
    infer_groups(thumbnails, np.arange(4) % 2)
    copies_among(thumbnails, sketches(thumbnails))
