"""Training on one side of a split and deciding on the other, with no model kept."""

from dataclasses import replace

import numpy as np

from texcost.arrays import Features, Ints
from texcost.costs.spec import CostSpec
from texcost.evaluation.protocols import Split
from texcost.evaluation.scores import Outcomes, native_outcomes, outcomes
from texcost.learning.method import Method
from texcost.learning.training import no_progress
from texcost.model.recipe import Recipe
from texcost.model.training import held_out_of, training_set


def run_trial(
    method: Method,
    recipe: Recipe,
    features: Features,
    labels: Ints,
    groups: Ints,
    classes: list[str],
    split: Split,
    costs: CostSpec,
    seed: int,
) -> Outcomes:
    """The outcomes on the test rows. A split may use only some of `classes`, as an Outex problem does."""
    used, train_labels = np.unique(labels[split.train], return_inverse=True)
    names, truth = [classes[number] for number in used], np.searchsorted(used, labels[split.test])
    training = training_set(
        recipe, features[split.train], train_labels, groups[split.train], costs, names, seed
    )
    if method.decision == "native":
        decided = method.fit_native(training, no_progress).native(features[split.test])
        nothing_held_out, _ = held_out_of(training, np.full((len(train_labels), len(used)), np.nan))
        rule = nothing_held_out.rule(costs.model_copy(update={"min_recall": {}}), names)
        found = native_outcomes(rule, decided, truth, groups[split.test])
    else:
        fit = method.fit(training, no_progress)
        rule = held_out_of(training, fit.held_out)[0].rule(costs, names)
        decisions = rule.decide(fit.classifier.probabilities(features[split.test]))
        found = outcomes(rule, decisions, truth, groups[split.test])
    return replace(
        found,
        truth=used[found.truth],
        decided=used[found.decided],
        likeliest=used[found.likeliest],
        probabilities=None,
    )
