"""Growing and pruning, against hand-worked trees, scikit-learn and plain recursive twins."""

from statistics import NormalDist

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.tree import DecisionTreeClassifier

from tests.learning.samples import blobs, class_costs, training_set
from texcost.errors import InvalidInput
from texcost.learning.forest import LEAF
from texcost.learning.pruning import extra_errors
from texcost.learning.training import growing_costs, no_progress
from texcost.learning.trees import C45, CsTree


def grown(method, training):
    """A leaf is its label, and a split is (feature, threshold, left, right)."""
    tree = method.grower(training)(np.arange(training.features.shape[1]))

    def nested(node):
        if tree.feature[node] == LEAF:
            return tree.label[node]
        return tree.feature[node], tree.threshold[node], nested(tree.left[node]), nested(tree.left[node] + 1)

    return nested(0)


def test_cs_tree_cuts_at_the_midpoint_and_c45_at_a_training_value():
    training = training_set([1, 2, 3, 7, 8, 9], [0, 0, 0, 1, 1, 1])
    assert grown(CsTree(), training) == (0, 5, 0, 1)
    assert grown(C45(), training) == (0, 3, 0, 1)


def test_a_midpoint_that_rounds_up_gives_way_to_the_lower_value():
    low = np.nextafter(np.float32(1), np.float32(2))
    high = np.nextafter(low, np.float32(2))
    assert grown(CsTree(), training_set([low, low, high, high], [0, 0, 1, 1])) == (0, low, 0, 1)


@pytest.mark.parametrize(("cost", "label"), [(2, 0), (3, 0), (4, 1)])
def test_a_leaf_takes_the_cheapest_label_on_raw_counts(cost, label):
    assert grown(CsTree(), training_set([0] * 4, [0, 0, 0, 1], class_costs(1, cost))) == label


def test_tied_features_go_to_the_first():
    column = np.arange(4)
    assert grown(CsTree(), training_set(np.c_[column, column], [0, 0, 1, 1]))[0] == 0


@pytest.mark.parametrize(
    ("cost", "omega", "feature"), [(1.1, 1, 0), (1.2, 1, 1), (3.6, 0.5, 0), (3.8, 0.5, 1)]
)
def test_eg2_trades_gain_for_feature_cost(cost, omega, feature):
    # Feature 0 gains 1 bit. Feature 1 gains 0.5488, and 1 / (2 ** 0.5488 - 1) = 2.160, whose square is 4.667.
    training = training_set(np.c_[np.arange(8), [0, 0, 0, 1, 1, 1, 1, 1]], [0] * 4 + [1] * 4)
    assert grown(CsTree(feature_costs=(cost, 0), omega=omega, prune=False), training)[0] == feature


def test_feature_costs_must_match_the_features():
    method = CsTree(feature_costs=(1, 2))
    method.check(2)
    with pytest.raises(InvalidInput, match="2 values, but the descriptors give 6"):
        method.fit(blobs([4, 4]), no_progress)


@pytest.mark.parametrize("seed", range(10))
def test_the_root_split_is_that_of_a_class_weighted_scikit_learn_tree(seed):
    weights = np.random.default_rng(seed).choice([1, 10], 5)
    training = blobs([30, 50, 20, 40, 25], seed=seed, costs=class_costs(*weights))
    oracle = DecisionTreeClassifier(criterion="entropy", max_depth=1, min_samples_leaf=2)
    oracle.fit(training.features, training.labels, sample_weight=weights[training.labels])
    feature, threshold, *_ = grown(CsTree(prune=False), training)
    assert (feature, threshold) == (oracle.tree_.feature[0], pytest.approx(oracle.tree_.threshold[0]))


@pytest.mark.parametrize("factor", [1e-200, 3, 1e300])
def test_the_unit_of_the_costs_changes_nothing(factor):
    costs = class_costs(1, 5, 2)
    trees = [grown(CsTree(), blobs([40] * 3, costs=each)) for each in (costs, factor * costs)]
    assert trees[0] == trees[1]


def test_trees_grow_on_what_a_mistake_adds():
    assert growing_costs(np.array([[1.0, 4], [3, 2]])) == pytest.approx(np.array([[0, 1.5], [0.5, 0]]))
    with pytest.raises(InvalidInput, match="No mistake costs more"):
        growing_costs(np.ones((2, 2)))


@pytest.mark.parametrize(
    ("size", "errors", "extra"), [(6, 0, 1.237797), (16, 1, 1.475715), (14, 5, 1.761120), (3, 3, 0)]
)
def test_extra_errors(size, errors, extra):
    assert extra_errors(size, errors) == pytest.approx(extra, abs=1e-6)


def twin_extra(n, e):
    if e in (0, n):
        return 0 if e else n * (1 - 0.25 ** (1 / n))
    z, f = NormalDist().inv_cdf(0.75), (e + 0.5) / n
    return (
        n * (f + z * z / (2 * n) + z * (f * (1 - f) / n + z * z / (4 * n * n)) ** 0.5) / (1 + z * z / n) - e
    )


def twin_cuts(column, labels, weights, least):
    """Every allowed cut's (gains in bits, midpoints, rows on the left)."""
    order = np.argsort(column)
    values = column[order].astype(float)
    lefts = np.arange(1, len(order))
    lefts = lefts[(np.diff(values) > 0) & (lefts >= least) & (len(order) - lefts >= least)]
    masses = np.diag(weights)[labels[order]].cumsum(axis=0)
    sides = masses[lefts - 1], masses[-1] - masses[lefts - 1]
    after = sum(side.sum(axis=1) * entropy(side.clip(0), base=2, axis=1) for side in sides)
    return (
        entropy(masses[-1], base=2) - after / masses[-1].sum(),
        (values[lefts - 1] + values[lefts]) / 2,
        lefts,
    )


def first_best(scores):
    return int(np.argmax(np.array(scores) >= max(scores) * (1 - 1e-9)))


def twin_cs_tree(x, y, costs, prices, all_labels):
    """The pruned tree and its charge."""
    losses = costs[y].sum(axis=0)
    label = int(np.argmax(losses <= losses.min() * (1 + 1e-9)))
    mistake = costs[all_labels[all_labels != label], label].mean()
    as_leaf = losses[label] + mistake * twin_extra(len(y), (y != label).sum())
    candidates = [
        ((2**gain - 1) / prices[feature], feature, np.float32(middle))
        for feature in range(x.shape[1] if losses[label] and len(y) >= 4 else 0)
        for gain, middle, _ in zip(*twin_cuts(x[:, feature], y, costs.sum(axis=1), 2), strict=True)
        if gain > 1e-9
    ]
    if not candidates:
        return label, as_leaf
    _, feature, threshold = candidates[first_best([score for score, *_ in candidates])]
    goes_left = x[:, feature] <= threshold
    (left, a), (right, b) = (
        twin_cs_tree(x[m], y[m], costs, prices, all_labels) for m in (goes_left, ~goes_left)
    )
    return (label, as_leaf) if as_leaf <= a + b + 0.1 else ((feature, threshold, left, right), a + b)


def coarse_blobs(seed, costs=None):
    """Rounded, so that values repeat."""
    sample = blobs([60, 45, 30], features=3, seed=seed)
    return training_set(sample.features.round(1), sample.labels, costs)


@pytest.mark.parametrize("seed", range(3))
def test_cs_tree_equals_its_twin(seed):
    rng = np.random.default_rng(seed)
    training, feature_costs = coarse_blobs(seed, rng.uniform(0, 5, (3, 3)) * (1 - np.eye(3))), rng.random(3)
    x, y, costs = training.features, training.labels, growing_costs(training.costs)
    expected, _ = twin_cs_tree(x, y, costs, (feature_costs + 1) ** 0.7, y)
    assert grown(CsTree(feature_costs=tuple(feature_costs), omega=0.7), training) == expected


def twin_c45(x, y, all_x):
    """The collapsed tree and its training errors."""
    label = np.bincount(y).argmax()
    errors, candidates = (y != label).sum(), []
    for feature in range(x.shape[1] if errors and len(y) >= 4 else 0):
        gains, middles, lefts = twin_cuts(x[:, feature], y, np.ones(3), np.clip(0.1 * len(y) / 3, 2, 25))
        if len(gains) and (gain := gains.max() - np.log2(len(gains)) / len(y)) > 1e-9:
            best = first_best(gains)
            ratio = gain / entropy([lefts[best], len(y) - lefts[best]], base=2)
            candidates.append((gain, ratio, feature, np.float32(middles[best])))
    if not candidates:
        return label, errors
    enough = np.mean([gain for gain, *_ in candidates]) - 0.001
    *_, feature, middle = candidates[first_best([ratio * (gain >= enough) for gain, ratio, *_ in candidates])]
    threshold = all_x[all_x[:, feature] <= middle, feature].max()
    goes_left = x[:, feature] <= threshold
    (left, a), (right, b) = (twin_c45(x[m], y[m], all_x) for m in (goes_left, ~goes_left))
    return (label, errors) if a + b >= errors else ((feature, threshold, left, right), a + b)


def twin_charge(tree, x, y):
    if not isinstance(tree, tuple):
        errors = len(y) - np.bincount(y).max()
        return errors + twin_extra(len(y), errors)
    m = x[:, tree[0]] <= tree[1]
    return twin_charge(tree[2], x[m], y[m]) + twin_charge(tree[3], x[~m], y[~m])


def twin_pruned(tree, x, y, raisings):
    leaf = np.bincount(y).argmax()
    if not isinstance(tree, tuple):
        return leaf
    m = x[:, tree[0]] <= tree[1]
    tree = (
        *tree[:2],
        twin_pruned(tree[2], x[m], y[m], raisings),
        twin_pruned(tree[3], x[~m], y[~m], raisings),
    )
    larger = tree[2] if m.mean() > 0.5 else tree[3]
    as_leaf, as_it_is, raised = (twin_charge(each, x, y) for each in (leaf, tree, larger))
    if as_leaf <= min(as_it_is, raised) + 0.1:
        return leaf
    if raised <= as_it_is + 0.1:
        raisings.append(larger)
        return twin_pruned(larger, x, y, raisings)
    return tree


def test_c45_equals_its_twin_and_raises_subtrees():
    raisings = []
    for seed in range(12):
        training = coarse_blobs(seed, class_costs(1, 9, 3))
        x, y = training.features, training.labels
        collapsed, _ = twin_c45(x, y, x)
        assert grown(C45(prune=False), training) == collapsed
        assert grown(C45(), training) == twin_pruned(collapsed, x, y, raisings)
    assert raisings


def test_c45_takes_very_close_values_for_equal():
    labels = [0] * 4 + [1] * 4
    assert grown(C45(), training_set(np.arange(8) * 9e-6, labels)) == 0
    assert grown(C45(), training_set(np.arange(8) * 2e-5, labels)) == (0, np.float32(6e-5), 0, 1)
