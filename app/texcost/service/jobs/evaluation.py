"""The job that scores stored models on images that none of them was trained on."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from pydantic import BaseModel, Field

from texcost.errors import InvalidInput, about
from texcost.evaluation.bootstrap import LEVEL
from texcost.evaluation.scores import score
from texcost.evaluation.significance import CostDifference, cost_difference, holm
from texcost.model.pipeline import Model
from texcost.model.provenance import fingerprints
from texcost.service import costs, models
from texcost.service.core import Service
from texcost.service.costs import ChosenCosts, CostChoice
from texcost.service.jobs import ledger
from texcost.service.jobs.extraction import (
    feature_matrix,
    needs_thumbnails,
    then_with_features,
    thumbnail_matrix,
)
from texcost.service.jobs.ledger import Order, Origin, Submission
from texcost.service.jobs.running import Next, Running, call
from texcost.service.jobs.selection import Selection, costs_of_split, current
from texcost.service.replies import Difference, Evaluation, Job, LeftOut, ModelScores
from texcost.service.vocabulary import Name, Reference, Request, Text
from texcost.storage.datasets import StoredImage
from texcost.tables import write_csv


class EvaluationRequest(Request):
    models: list[Reference] = Field(min_length=1, max_length=8)
    dataset: Name
    split: Text | None = None
    """Score on this split's test side alone."""
    costs: CostChoice | None = None
    """Every model decides and is scored under these. The default is the split's, or the first model's."""


class _Details(BaseModel):
    models: list[str]
    split: str | None
    costs: ChosenCosts


def submit(service: Service, request: EvaluationRequest, origin: Origin) -> Job:
    def check() -> Order:
        loaded = {
            each.reference: each.model for each in (models.load(service, name) for name in request.models)
        }
        images, split_costs = current(service, request.dataset)
        first = next(iter(loaded.values())).manifest
        chosen = costs.choose(service, request.costs) or costs_of_split(split_costs, request.split)
        details = _Details(
            models=list(loaded),
            split=request.split,
            costs=chosen or ChosenCosts(spec=first.costs, name=first.costs_name),
        )
        _unseen(service, details, loaded, images)
        return Order(details, request.dataset, details.models)

    return ledger.submit(service, Submission("evaluation", request.dataset, request), origin, check)


def prepare(job: Running) -> Next:
    _, loaded, selection, _ = _resume(job)
    recipes = [model.recipe for model in loaded.values()]
    return then_with_features(
        job, selection, recipes, call("evaluation.score"), needs_thumbnails(selection, True)
    )


def evaluate(job: Running) -> None:
    details, loaded, selection, left_out = _resume(job)
    job.report("scoring", 0, 1, (0.5, 1))
    examples, first = selection.examples, loaded[details.models[0]]
    groups, _ = examples.group_numbers(thumbnail_matrix(job, selection, first.recipe.intake, True))
    outcomes, scores = {}, []
    for reference, model in loaded.items():
        features = feature_matrix(job, examples.digests, model.recipe.intake, model.recipe.descriptors)
        rule = model.rule(details.costs.spec)
        outcomes[reference] = model.outcomes(features, examples.label_numbers(model.classes), groups, rule)
        scores.append(ModelScores(model=reference, **dict(score(outcomes[reference], rule))))

    pairs = list(combinations(details.models, 2))
    gaps = [cost_difference(outcomes[one], outcomes[other]) for one, other in pairs]
    differences = [
        Difference(**dict(gap), first=one, second=other, p_holm=p, cheaper=_cheaper(one, other, gap, p))
        for (one, other), gap, p in zip(pairs, gaps, holm([gap.p for gap in gaps]), strict=True)
    ]
    decided = [[first.classes[number] for number in each.decided] for each in outcomes.values()]
    rows = [["file", "label", *outcomes], *zip(examples.files, examples.labels, *decided, strict=True)]
    result = Evaluation(
        images=len(groups),
        left_out=left_out,
        costs=details.costs.name,
        models=scores,
        differences=differences,
        notes=selection.notes,
    )
    job.keep({"predictions.csv": write_csv(rows).encode()}, result)


def _cheaper(one: str, other: str, gap: CostDifference, p: float) -> str | None:
    return None if p >= LEVEL else one if gap.difference < 0 else other


def _resume(job: Running) -> tuple[_Details, dict[str, Model], Selection, LeftOut]:
    details = job.details(_Details)
    loaded = {reference: job.service.model_in(job.files[reference]) for reference in details.models}
    return details, loaded, *_unseen(job.service, details, loaded, job.images())


def _unseen(
    service: Service, details: _Details, loaded: dict[str, Model], images: Sequence[StoredImage]
) -> tuple[Selection, LeftOut]:
    labelled = Selection.labelled(images, details.split, "test")
    trained_on = np.concatenate([model.trained_on for model in loaded.values()])
    seen = np.isin(fingerprints(labelled.examples.digests, labelled.examples.groups), trained_on)
    left_out = LeftOut(trained_on=seen[:, 0].sum(), same_group=(seen[:, 1] & ~seen[:, 0]).sum())
    selection = Selection(
        [labelled.images[row] for row in np.flatnonzero(~seen.any(axis=1)).tolist()], labelled.notes
    )
    if not selection.images:
        raise InvalidInput(
            f"No image is left to score: the models were trained on {left_out.trained_on}, and on the "
            f"groups of {left_out.same_group} more. Use new images, or train with a split and name it here."
        )
    classes = loaded[details.models[0]].classes
    for reference, model in loaded.items():
        with about(reference):
            if model.classes != classes:
                odd = sorted({*model.classes} ^ {*classes})[0]
                raise InvalidInput(f"It differs from {details.models[0]} in its classes, such as '{odd}'.")
            if unknown := sorted({*selection.examples.labels} - {*classes}):
                raise InvalidInput(f"It has no class '{unknown[0]}'. Relabel or remove those images.")
            selection.check(model.recipe, service.settings)
            model.rule(details.costs.spec)
    return selection, left_out
