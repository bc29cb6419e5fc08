"""The one table of learning methods."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from pydantic import TypeAdapter, ValidationError

from texcost.errors import InvalidInput
from texcost.learning.auto import Auto
from texcost.learning.boosting import HistBoosting, LightGbm, XgBoost
from texcost.learning.ensembles import C45Ensemble, CsEnsemble
from texcost.learning.kernel_pool import warm_up_pool
from texcost.learning.method import Method
from texcost.learning.neighbours import Knn
from texcost.learning.stacking import SuperLearner
from texcost.learning.summed_trees import SummedTrees, scoring_tree
from texcost.learning.svm import Svm
from texcost.learning.training import TrainingSet, no_progress
from texcost.learning.trees import C45, CsTree
from texcost.learning.voting import VotingTrees
from texcost.named import by_name, explain

METHODS: dict[str, type[Method]] = {
    "auto": Auto,
    "cs-ensemble": CsEnsemble,
    "cs-tree": CsTree,
    "c45": C45,
    "c45-ensemble": C45Ensemble,
    "svm": Svm,
    "knn": Knn,
    "hist-boosting": HistBoosting,
    "lightgbm": LightGbm,
    "xgboost": XgBoost,
    "super-learner": SuperLearner,
}

if TYPE_CHECKING:
    AnyMethod = Method
else:
    AnyMethod = by_name(*METHODS.values())

MethodSpec = str | Mapping[str, object] | Method

_ADAPTER: TypeAdapter[Method] = TypeAdapter(AnyMethod)


def parse_method(spec: MethodSpec) -> Method:
    """The method that a name or an object of options stands for."""
    try:
        return _ADAPTER.validate_python(spec)
    except ValidationError as error:
        raise InvalidInput(f"The method is not valid. {explain(error)}") from None


def warm_up() -> None:
    """Compile, or load from the cache, the kernels that prediction needs."""
    warm_up_pool()
    leaf = scoring_tree([0], [0], [0], [0], np.ones((1, 1)), np.array([0]))
    voting = VotingTrees(SummedTrees.of([leaf], np.zeros(2), 1), np.ones(1))
    row = np.zeros((1, 1), np.float32)
    voting.logits(row)
    voting.native(row)


def warm_up_training() -> None:
    """Compile, or load from the cache, the kernels that only training needs."""
    rows = np.arange(8)
    training = TrainingSet(rows[:, None].astype(np.float32), rows // 4, rows, 1 - np.eye(2), seed=0)
    for method in CsEnsemble(trees=1, prune=True, generations=0), C45():
        method.fit(training, no_progress)
