"""A model decides alike under its own costs, whether they are left out or given again in any form."""

import numpy as np
import pytest

from texcost import read_image
from texcost.cli.swatches import swatch_png
from texcost.costs.spec import CostSpec
from texcost.descriptors.lbp import Lbp
from texcost.descriptors.thumbnail import SIDE
from texcost.errors import InvalidInput
from texcost.imaging.intake import learn_intake, profile
from texcost.learning.catalogue import parse_method
from texcost.learning.training import no_progress
from texcost.model.archive import MAX_MODEL_BYTES, pack, unpack
from texcost.model.pipeline import Model
from texcost.model.recipe import Recipe
from texcost.model.report import MinRecall
from texcost.model.training import Examples, Plan, train

IMAGE = read_image(swatch_png("cracked", 0, 32))
RECIPE = Recipe(intake=learn_intake({"a": profile(IMAGE)}), descriptors=(Lbp(radii=(1,)),))
TRUTH = np.arange(50) % 2
OWN = {"class_costs": {"b": 20}}
AS_A_GRID = b",B,a\nB,0,20\na,1,0\n"


def rows(seed):
    noise = np.random.default_rng(seed).normal(size=(len(TRUTH), len(RECIPE.names())))
    return (noise + 0.5 * TRUTH[:, None]).astype(np.float32)


def model_file(decision, costs):
    names = [f"{row:064x}" for row in range(len(TRUTH))]
    examples = Examples(names, names, ["ab"[label] for label in TRUTH], [None] * len(TRUTH))
    method = parse_method({"name": "knn", "decision": decision})
    plan = Plan(examples, RECIPE, method, CostSpec(**costs), 0, 32)
    return pack(*train(plan, rows(0), np.zeros((len(TRUTH), SIDE * SIDE), np.float32), no_progress))


def decided(model, costs=None):
    return model.decide(rows(1), costs and model.rule(costs))[0]


@pytest.mark.parametrize("costs", [OWN, AS_A_GRID])
def test_a_vote_stands_under_the_models_own_costs(costs):
    model = Model.load(model_file("native", OWN))
    vote = decided(model)
    assert (vote.labels != vote.expected_costs.argmin(axis=1)).any()
    assert decided(model, costs).labels.tolist() == vote.labels.tolist()
    scored = model.outcomes(rows(1), TRUTH, np.arange(len(TRUTH)), model.rule(costs))
    assert scored.decided.tolist() == vote.labels.tolist()
    assert model.rescore(costs) == model.manifest.report.held_out


@pytest.mark.parametrize("other", [{"class_costs": {"b": 21}}, {"review": 0.3}, {"priors": {"b": 0.4}}])
def test_other_costs_decide_by_expected_cost(other):
    decisions = decided(Model.load(model_file("native", OWN)), OWN | other)
    assert decisions.labels.tolist() == decisions.expected_costs.argmin(axis=1).tolist()


def test_a_stored_model_keeps_the_factors_that_it_was_trained_with():
    costs = {"min_recall": {"b": 0.95}}
    manifest, arrays = unpack(model_file("expected-cost", costs), MAX_MODEL_BYTES)

    def stored(factors):
        report = manifest.report.model_copy(update={"min_recall": MinRecall(factors=factors, price=0)})
        return Model.load(pack(manifest.model_copy(update={"report": report}), arrays))

    for given in None, costs:
        decisions = decided(stored({"b": 1.5}), given)
        assert decisions.labels.tolist() == (decisions.probabilities[:, 1] > 0.4).tolist()
    with pytest.raises(InvalidInput, match="factors"):
        stored({"a": 1.5})


def test_a_recall_that_cannot_be_assured_is_said_wherever_it_is_asked_for():
    costs = {"min_recall": {"b": 0.95}}
    assert (
        "needs 59 images" in Model.load(model_file("expected-cost", costs)).manifest.report.held_out.notes[0]
    )
    model = Model.load(model_file("expected-cost", OWN))
    assert "needs 59 images" in model.rescore(costs).notes[0]
    with pytest.warns(UserWarning, match="needs 59 images"):
        model.predict(IMAGE, costs)
