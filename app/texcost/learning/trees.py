"""The two ways to grow a tree, and the methods that grow just one."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from texcost.arrays import Features, Floats, Ints
from texcost.errors import InvalidInput
from texcost.learning.calibration import share_logits
from texcost.learning.crossfitting import CrossFitted, Trained
from texcost.learning.forest import LEAF, Forest, Tree
from texcost.learning.growing import SortedColumns, grow_c45, grow_eg2
from texcost.learning.pruning import collapse, prune_by_cost, prune_c45
from texcost.learning.stored import Arrays, require, take, within
from texcost.learning.training import Progress, TrainingSet, class_weights, growing_costs

ENSEMBLE_PAPER = "Schaefer, Krawczyk, Doshi and Nakashima. Cost-sensitive texture classification."

PARENT_ROWS = 10
"""A node's class shares count as this many rows in each of its children."""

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
        return Trained(SingleTree.of(tree, training))


class CsTree(CostSensitiveGrowth, OneTree):
    """One decision tree whose splits, leaves and pruning all follow the costs."""

    name: Literal["cs-tree"] = "cs-tree"
    citation: ClassVar[str] = ENSEMBLE_PAPER


class C45(C45Growth, OneTree):
    """One C4.5 decision tree: splits by gain ratio, and pessimistic pruning with subtree raising."""

    name: Literal["c45"] = "c45"
    citation: ClassVar[str] = "Quinlan (1993). C4.5: Programs for Machine Learning. Morgan Kaufmann."


@dataclass(frozen=True, eq=False)
class SingleTree:
    """One vote says nothing of doubt, so each leaf also keeps the class shares of its training rows."""

    form: ClassVar[str] = "single-tree"

    forest: Forest
    """One tree, whose labels number its leaves."""
    choices: Ints
    """(leaves,), the class that each leaf stands for."""
    shares: NDArray[np.float32]
    """(leaves, classes)."""

    @classmethod
    def of(cls, tree: Tree, training: TrainingSet) -> "SingleTree":
        is_leaf = tree.feature == LEAF
        leaves, splits = np.flatnonzero(is_leaf), np.flatnonzero(~is_leaf)
        forest = Forest.of([replace(tree, label=np.cumsum(is_leaf) - is_leaf)])
        counts = np.zeros((len(is_leaf), len(training.costs)))
        np.add.at(counts, (leaves[forest.vote(training.features)[:, 0]], training.labels), 1)
        for node in splits[::-1]:
            counts[node] = counts[tree.left[node]] + counts[tree.left[node] + 1]

        sizes = counts.sum(axis=1, keepdims=True)
        shares = counts / sizes
        for node in splits:
            children = slice(tree.left[node], tree.left[node] + 2)
            shares[children] = (counts[children] + PARENT_ROWS * shares[node]) / (
                sizes[children] + PARENT_ROWS
            )
        return cls(forest, tree.label[leaves], shares[leaves].astype(np.float32))

    def logits(self, features: Features) -> Floats:
        return share_logits(self.shares[self.forest.vote(features)[:, 0]].astype(np.float64))

    def native(self, features: Features) -> Ints:
        return self.choices[self.forest.vote(features)[:, 0]]

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.forest.arrays() | {"choices": self.choices, "shares": self.shares}

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> "SingleTree":
        choices = take(arrays, "choices", np.int64, (None,))
        shares = take(arrays, "shares", np.float32, (len(choices), classes))
        forest = Forest.load(arrays, features, len(choices))
        require(len(forest.roots) == 1, "it has more than one tree")
        require(within(choices, 0, classes), f"a leaf stands for none of the {classes} classes")
        require(shares.min() >= 0, "a class share is negative")
        return cls(forest, choices, shares)
