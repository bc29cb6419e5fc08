"""The two ways to grow a tree, and the methods that grow just one."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from texcost.arrays import Floats, Ints
from texcost.errors import InvalidInput
from texcost.learning.calibration import share_logits
from texcost.learning.crossfitting import CrossFitted, Trained
from texcost.learning.forest import Forest, Tree
from texcost.learning.growing import SortedColumns, grow_c45, grow_eg2
from texcost.learning.pruning import collapse, prune_by_cost, prune_c45
from texcost.learning.training import Progress, TrainingSet, class_weights, growing_costs
from texcost.learning.voting import VotingTrees

ENSEMBLE_PAPER = "Schaefer, Krawczyk, Doshi and Nakashima. Cost-sensitive texture classification."

Grower = Callable[[Ints], Tree]
"""From the features that a tree may test to the finished tree."""


class TreeMethod(CrossFitted):
    """A method with a way to grow trees."""

    prune: bool = Field(default=True, description="Replace subtrees that are not expected to pay.")

    @abstractmethod
    def grower(self, training: TrainingSet) -> Grower:
        """Do the work that all trees on these rows share."""


class CostSensitiveGrowth(TreeMethod):
    feature_costs: tuple[Annotated[float, Field(ge=0, le=1e12)], ...] | None = Field(
        default=None,
        description="The price of measuring each feature, in the order of the feature names. "
        "Dear features are tested less. By default all are free.",
    )
    omega: float = Field(default=1, ge=0, le=1, description="How much `feature_costs` count; 0 ignores them.")

    def check(self, features: int) -> None:
        if self.feature_costs is not None and len(self.feature_costs) != features:
            raise InvalidInput(
                f"feature_costs has {len(self.feature_costs)} values, but the descriptors give {features} "
                "features. Give one cost per feature, or leave feature_costs out."
            )

    def favour(self, costs: Floats) -> Floats:
        return share_logits(class_weights(growing_costs(costs)))

    def grower(self, training: TrainingSet) -> Grower:
        columns, costs = SortedColumns.of(training.features), growing_costs(training.costs)
        prices = (np.array(self.feature_costs or np.zeros(len(columns.values))) + 1.0) ** self.omega
        class_sizes = np.bincount(training.labels, minlength=len(costs))

        def grow(subspace: Ints) -> Tree:
            grown = grow_eg2(columns, training.labels, costs, subspace, prices)
            return prune_by_cost(grown, costs, class_sizes) if self.prune else grown.tree

        return grow


class C45Growth(TreeMethod):
    def grower(self, training: TrainingSet) -> Grower:
        columns, classes = SortedColumns.of(training.features), len(training.costs)

        def grow(subspace: Ints) -> Tree:
            tree = collapse(grow_c45(columns, training.labels, classes, subspace))
            return prune_c45(tree, columns.values, training.labels, classes) if self.prune else tree

        return grow


class OneTree(TreeMethod):
    def train(self, training: TrainingSet, progress: Progress) -> Trained:
        progress("growing", 0, 1)
        tree = self.grower(training)(np.arange(training.features.shape[1]))
        progress("growing", 1, 1)
        return Trained(VotingTrees.of(Forest.of([tree]), np.ones(1), training))


class CsTree(CostSensitiveGrowth, OneTree):
    """One decision tree whose splits, leaves and pruning all follow the costs."""

    name: Literal["cs-tree"] = "cs-tree"
    citation: ClassVar[str] = ENSEMBLE_PAPER


class C45(C45Growth, OneTree):
    """One C4.5 decision tree: splits by gain ratio, and pessimistic pruning with subtree raising."""

    name: Literal["c45"] = "c45"
    citation: ClassVar[str] = "Quinlan (1993). C4.5: Programs for Machine Learning. Morgan Kaufmann."
