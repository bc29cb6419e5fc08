"""Trees whose leaves add to the classes' scores: the stored form of every other library's trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.forest import LEAF, Ballots, Forest, Tree
from texcost.learning.scoring import in_blocks
from texcost.learning.stored import Arrays, require, take, within


@dataclass(frozen=True, eq=False)
class ScoringTree:
    """A tree and its terms. Term t adds `amounts[t]` to the class `targets[t]` at the leaf `leaves[t]`."""

    tree: Tree
    leaves: Ints
    """In ascending order."""
    targets: Ints
    amounts: Floats


def scoring_tree(
    feature: ArrayLike, threshold: ArrayLike, left: ArrayLike, right: ArrayLike, values: Floats, targets: Ints
) -> ScoringTree:
    """Rearrange a library's tree, in which x <= threshold goes left and a split's parent comes before it.

    The first four are (nodes,), and `left` is not positive at a leaf. `values` is (nodes, len(targets)).
    """
    children = np.column_stack((left, right)).astype(np.int64)
    splits = children[:, 0] > 0
    order = np.append(0, children[splits])
    exact = np.where(splits, np.asarray(threshold, np.float64), 0)
    rounded = exact.astype(np.float32)
    # Features are single precision, so rounding a threshold down changes no comparison.
    rounded = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
    tree = Tree(
        feature=np.where(splits, np.asarray(feature, np.int64), LEAF)[order],
        threshold=rounded[order],
        left=np.where(splits, 2 * np.cumsum(splits) - 1, 0)[order],
        label=np.zeros(len(order), np.int64),
    )
    values = np.where(splits[:, None], 0.0, values)[order]
    leaves, columns = np.nonzero(values)
    return ScoringTree(tree, leaves, targets[columns], values[leaves, columns])


@dataclass(frozen=True, eq=False)
class SummedTrees:
    form: ClassVar[str] = "summed-trees"

    forest: Forest
    """A leaf with the label n has the terms from `starts[n]` to `starts[n + 1]`."""
    starts: Ints
    targets: Ints
    """(terms,), the class that each term adds to."""
    amounts: Floats
    """(terms,)."""
    base: Floats
    """(classes,), the scores before any tree."""

    @classmethod
    def of(cls, trees: Sequence[ScoringTree], base: Floats) -> "SummedTrees":
        forest = Forest.of([each.tree for each in trees])
        numbers = np.arange(len(forest.nodes.label) + 1)
        leaves = np.concatenate([root + each.leaves for root, each in zip(forest.roots, trees, strict=True)])
        # A spare term at the end keeps the arrays from being empty when no tree has learnt anything.
        return cls(
            replace(forest, nodes=replace(forest.nodes, label=numbers[:-1])),
            np.searchsorted(leaves, numbers),
            np.concatenate([*(each.targets for each in trees), [0]], dtype=np.int64),
            np.concatenate([*(each.amounts for each in trees), [0]], dtype=np.float64),
            base,
        )

    def logits(self, features: Features) -> Floats:
        return in_blocks(self._sums, features, len(self.forest.roots))

    def _sums(self, features: Features) -> Floats:
        return self.base + _add_terms(
            self.forest.vote(features), self.starts, self.targets, self.amounts, len(self.base)
        )

    def native(self, features: Features) -> Ints:
        winners: Ints = self.logits(features).argmax(axis=1)
        return winners

    def arrays(self) -> dict[str, NDArray[Any]]:
        terms = {"starts": self.starts, "targets": self.targets, "amounts": self.amounts}
        return self.forest.arrays() | terms | {"base": self.base}

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> "SummedTrees":
        starts = take(arrays, "starts", np.int64, (None,))
        targets = take(arrays, "targets", np.int64, (None,))
        amounts = take(arrays, "amounts", np.float64, targets.shape)
        base = take(arrays, "base", np.float64, (classes,))
        in_order = within(starts, 0, len(targets)) and (np.diff(starts) >= 0).all()
        require(in_order and (np.diff(starts) <= classes).all(), "the leaves do not share out the terms")
        require(within(targets, 0, classes), f"a leaf adds to none of the {classes} classes")
        return cls(Forest.load(arrays, features, len(starts) - 1), starts, targets, amounts, base)


@kernel
def _add_terms(ballots: Ballots, starts: Ints, targets: Ints, amounts: Floats, classes: int) -> Floats:
    sums = np.zeros((len(ballots), classes))
    for row in range(len(ballots)):
        for leaf in ballots[row]:
            for term in range(starts[leaf], starts[leaf + 1]):
                sums[row, targets[term]] += amounts[term]
    return sums
