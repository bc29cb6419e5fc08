"""The one table of learning methods."""

from typing import TYPE_CHECKING

import numpy as np

from texcost.learning.calibration import Calibration
from texcost.learning.forest import LEAF, Forest, Tree
from texcost.learning.method import Method
from texcost.learning.trees import CsEnsemble, CsTree
from texcost.learning.voting import VotingTrees
from texcost.named import by_name

METHODS: dict[str, type[Method]] = {"cs-ensemble": CsEnsemble, "cs-tree": CsTree}

if TYPE_CHECKING:
    AnyMethod = Method
else:
    AnyMethod = by_name(*METHODS.values())


def warm_up() -> None:
    """Compile, or load from the cache, the kernels that prediction needs."""
    leaf = Tree(np.array([LEAF]), np.zeros(1, np.float32), np.array([0]), np.array([0]))
    classifier = VotingTrees(Forest.of([leaf], 1), np.ones(1), Calibration(1.0, np.zeros(2)))
    classifier.probabilities(np.zeros((1, 1), np.float32))
