"""Trees whose leaves add to the classes' scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from texcost.arrays import Features, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.forest import LEAF, Forest, Tree
from texcost.learning.stored import Arrays, require, take, within

LEAST_PART = 1 / 256
"""A row is not divided more finely than this, which bounds the leaves that it can reach in one tree."""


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
    starts: Ints
    """(nodes + 1,). Node n has the terms from `starts[n]` to `starts[n + 1]`."""
    targets: Ints
    """(terms,), the class that each term adds to."""
    amounts: Floats
    """(terms,)."""
    base: Floats
    """(classes,), the scores before any tree."""
    widths: Floats
    """(features,). Within a band this wide about a threshold, a row goes partly left and partly right."""

    @classmethod
    def of(cls, trees: Sequence[ScoringTree], base: Floats, features: int) -> "SummedTrees":
        """With sharp thresholds."""
        forest = Forest.of([each.tree for each in trees])
        leaves = np.concatenate([root + each.leaves for root, each in zip(forest.roots, trees, strict=True)])
        # A spare term at the end keeps the arrays from being empty when no tree has learnt anything.
        return cls(
            forest,
            np.searchsorted(leaves, np.arange(len(forest.nodes.left) + 1)),
            np.concatenate([*(each.targets for each in trees), [0]], dtype=np.int64),
            np.concatenate([*(each.amounts for each in trees), [0]], dtype=np.float64),
            base,
            np.zeros(features),
        )

    def logits(self, features: Features) -> Floats:
        nodes, sums = self.forest.nodes, np.tile(self.base, (len(features), 1))
        splits = nodes.feature, nodes.threshold, nodes.left
        terms = self.starts, self.targets, self.amounts
        _add_terms(sums, features, self.forest.roots, splits, terms, self.widths)
        return sums

    def native(self, features: Features) -> Ints:
        winners: Ints = self.logits(features).argmax(axis=1)
        return winners

    def arrays(self) -> dict[str, NDArray[Any]]:
        terms = {"starts": self.starts, "targets": self.targets, "amounts": self.amounts}
        return self.forest.arrays() | terms | {"base": self.base, "widths": self.widths}

    @classmethod
    def load(cls, arrays: Arrays, features: int, classes: int) -> "SummedTrees":
        forest = Forest.load(arrays, features, classes)
        starts = take(arrays, "starts", np.int64, (len(forest.nodes.left) + 1,))
        targets = take(arrays, "targets", np.int64, (None,))
        amounts = take(arrays, "amounts", np.float64, targets.shape)
        base = take(arrays, "base", np.float64, (classes,))
        widths = take(arrays, "widths", np.float64, (features,))
        in_order = within(starts, 0, len(targets) + 1) and within(np.diff(starts), 0, classes + 1)
        require(in_order, "the leaves do not share out the terms")
        require(within(targets, 0, classes), f"a leaf adds to none of the {classes} classes")
        require(widths.min() >= 0, "a threshold's width is negative")
        return cls(forest, starts, targets, amounts, base, widths)


@kernel
def _add_terms(
    sums: Floats,
    rows: Features,
    roots: Ints,
    splits: tuple[Ints, Features, Ints],
    terms: tuple[Ints, Ints, Floats],
    widths: Floats,
) -> None:
    feature, threshold, left = splits
    starts, targets, amounts = terms
    nodes, parts = np.empty(int(2 / LEAST_PART), np.int64), np.empty(int(2 / LEAST_PART))
    for root in roots:
        for row in range(len(rows)):
            nodes[0], parts[0], waiting = root, 1.0, 1
            while waiting:
                waiting -= 1
                node, part = nodes[waiting], parts[waiting]
                while feature[node] != LEAF:
                    beyond = np.float64(rows[row, feature[node]]) - np.float64(threshold[node])
                    # With a width of 0 this is infinite or NaN, and the row stays whole.
                    far_part = part * (0.5 - abs(beyond) / widths[feature[node]])
                    children = root + left[node]
                    if far_part >= LEAST_PART:
                        nodes[waiting], parts[waiting] = children + (beyond <= 0), far_part
                        waiting += 1
                        part -= far_part
                    node = children + (beyond > 0)
                for term in range(starts[node], starts[node + 1]):
                    sums[row, targets[term]] += part * amounts[term]
