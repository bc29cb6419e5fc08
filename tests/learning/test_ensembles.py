import numpy as np
import pytest

from tests.learning.samples import blobs, class_costs, training_set
from texcost.learning.ensembles import C45Ensemble, CsEnsemble
from texcost.learning.forest import LEAF, tally, vote_costs
from texcost.learning.training import no_progress
from texcost.learning.trees import CsTree


def test_a_generation_scores_as_its_individuals_do():
    rng = np.random.default_rng(0)
    ballots, labels = rng.integers(5, size=(80, 9), dtype=np.uint32), rng.integers(5, size=80)
    costs, population = rng.random((5, 5)), rng.integers(3, size=(13, 9)) / 2  # Coarse weights make ties.
    expected = [costs[labels, tally(ballots, each, 5).argmax(axis=1)].mean() for each in population]
    assert vote_costs(ballots, labels, costs, population) == pytest.approx(expected)


def test_votes_add_their_weights():
    totals = tally(np.array([[2, 0, 2]], np.uint32), np.array([0.25, 1, 0.5]), 3)
    assert totals.tolist() == [[1, 0, 0.75]]


def test_each_tree_keeps_to_its_share_of_the_features():
    trained = CsEnsemble(trees=8).train(blobs([60] * 3, features=10, spread=3), no_progress)
    forest = trained.scorer.shares.forest
    used = [frozenset(tree) - {LEAF} for tree in np.split(forest.nodes.feature, forest.roots[1:])]
    assert [len(features) for features in used] == [4] * 8
    assert len(set(used)) > 4


@pytest.mark.parametrize(("kind", "prices"), [(CsEnsemble, (1, 7, 2)), (C45Ensemble, (1, 1, 1))])
def test_the_search_lowers_the_training_cost_or_error_rate(kind, prices):
    training = blobs([60] * 3, spread=2, costs=class_costs(1, 7, 2))
    trained = kind(trees=10, prune=True).train(training, no_progress)
    paid = class_costs(*prices)[training.labels, trained.scorer.native(training.features)].mean()
    assert trained.search.best[-1] == pytest.approx(paid)
    assert trained.search.best[-1] < trained.search.best[0]
    assert [member.weight for member in trained.members] == trained.scorer.weights.tolist()


def test_held_out_fitness_sees_through_memorised_noise():
    noise = training_set(np.random.default_rng(0).random((200, 10)), np.arange(200) % 2)
    best = {
        fitness: CsEnsemble(trees=15, fitness=fitness).train(noise, no_progress).search.best[-1]
        for fitness in ("training", "held-out")
    }
    assert best["training"] < 0.02
    assert best["held-out"] > 0.3


def test_shares_cross_a_threshold_gradually_but_the_vote_does_not():
    # The threshold is 5 and every row lies 1 from its class's median, so the band is 3 wide.
    scorer = CsTree().train(training_set([0, 0, 2, 2, 8, 8, 10, 10], [0] * 4 + [1] * 4), no_progress).scorer
    rows = (5 + 3 * np.array([[-0.6], [-0.25], [0], [0.1], [0.6]])).astype(np.float32)
    assert scorer.shares.logits(rows)[:, 1] == pytest.approx([0, 0.25, 0.5, 0.6, 1], abs=1e-6)
    assert scorer.native(rows).tolist() == [0, 0, 0, 1, 1]


def test_a_leaf_keeps_its_cheap_classes():
    scorer = CsTree().train(training_set([0] * 4, [0, 0, 0, 1], class_costs(1, 9)), no_progress).scorer
    row = np.zeros((1, 1), np.float32)
    assert (scorer.native(row).tolist(), scorer.shares.logits(row).tolist()) == ([1], [[0.75, 0.25]])


def test_shares_sum_to_one_in_deep_trees():
    training = blobs([300] * 4, features=3, spread=5)
    scorer = CsEnsemble(trees=3, generations=2).train(training, no_progress).scorer
    assert scorer.shares.logits(training.features).sum(axis=1) == pytest.approx(1)
