"""Training on one side of a split and deciding on the other, with no model kept."""

from dataclasses import replace

import numpy as np

from texcost.arrays import Features, Ints
from texcost.costs.decision import decision_rule
from texcost.costs.spec import CostSpec
from texcost.evaluation.protocols import Split
from texcost.evaluation.scores import Outcomes, outcomes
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
    rule = decision_rule(costs, names, np.bincount(train_labels) / len(train_labels), method.decision)
    if rule.by_vote:  # A vote needs no calibration, and so no folds.
        classifier = method.fit_native(training, no_progress)
    else:
        fit = method.fit(training, no_progress)
        classifier, rule = fit.classifier, held_out_of(training, fit.held_out)[0].tuned(rule)
    found = outcomes(rule, rule.apply(classifier, features[split.test]), truth, groups[split.test])
    return replace(
        found,
        truth=used[found.truth],
        decided=used[found.decided],
        likeliest=used[found.likeliest],
        probabilities=None,
    )
