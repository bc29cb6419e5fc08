"""The job that scores stored models on images that none of them was trained on."""

from collections.abc import Sequence
from itertools import combinations, compress

import numpy as np
from pydantic import BaseModel, Field

from texcost.errors import InvalidInput, about
from texcost.evaluation.bootstrap import LEVEL
from texcost.evaluation.scores import score
from texcost.evaluation.significance import CostDifference, cost_difference, holm
from texcost.model.manifest import NO_MASK
from texcost.model.pipeline import Model
from texcost.model.provenance import fingerprints, group_fingerprints
from texcost.service import costs, models
from texcost.service.core import Service
from texcost.service.costs import ChosenCosts, CostChoice
from texcost.service.jobs import ledger
from texcost.service.jobs.extraction import then_with_features
from texcost.service.jobs.ledger import Order, Origin, Submission
from texcost.service.jobs.running import Next, Running, call
from texcost.service.jobs.scoring import Unseen
from texcost.service.jobs.selection import Selection, costs_of_split, current, is_suite
from texcost.service.replies import Difference, Evaluation, Job, ModelScores
from texcost.service.vocabulary import Name, Reference, Request, Text
from texcost.storage import versions
from texcost.storage.datasets import StoredImage
from texcost.tables import write_csv


class EvaluationRequest(Request):
    models: list[Reference] = Field(min_length=1, max_length=8)
    dataset: Name
    split: Text | None = None
    """Score on this split's test side alone."""
    costs: CostChoice | None = None
    """Every model decides and is scored under these. The default is the split's, or the first model's."""
    new_groups: bool = False
    """Say that these patients, slides or parts are not those of training, though their names may match."""
    infer_groups: bool = True
    """Whether near-copies of training images are left out, and near-duplicates count as one group."""


class _Details(BaseModel):
    models: list[str]
    split: str | None
    costs: ChosenCosts
    infer_groups: bool = True
    is_suite: bool = False
    new_groups: bool = False
    trained_groups: list[int] = []
    """Fingerprints."""


def submit(service: Service, request: EvaluationRequest, origin: Origin) -> Job:
    def check() -> Order:
        stored = [models.load(service, name) for name in request.models]
        loaded = {each.reference: each.model for each in stored}
        images, split_costs = current(service, request.dataset)
        first = next(iter(loaded.values())).manifest
        chosen = costs.choose(service, request.costs) or costs_of_split(split_costs, request.split)
        details = _Details(
            models=list(loaded),
            split=request.split,
            costs=chosen or ChosenCosts(spec=first.costs, name=first.costs_name),
            infer_groups=request.infer_groups,
            is_suite=is_suite(split_costs),
            new_groups=request.new_groups,
            trained_groups=[]
            if request.new_groups
            else [group for each in stored for group in _trained_groups(service, each, images)],
        )
        _unseen(service, details, loaded, images)
        return Order(details, request.dataset, details.models)

    return ledger.submit(service, Submission("evaluation", request.dataset, request), origin, check)


def _trained_groups(service: Service, stored: models.Loaded, images: Sequence[StoredImage]) -> list[int]:
    """From this server's record, or else from the model's training images where the dataset has them all."""
    model, report = stored.model, stored.model.manifest.report
    with service.database.read() as connection:
        if (recorded := versions.trained_groups(connection, stored.sha256)) is not None:
            return recorded
    if report.grouping not in ("given", "partial") or len(model.trained_on) > report.images:
        return []
    seen = list(compress(images, np.isin(fingerprints(i.digest for i in images), model.trained_on)))
    is_cut = len(model.trained_on) < report.images
    if len(seen) < report.images and (is_cut or any(image.group for image in images)):
        raise InvalidInput(
            f"{stored.reference} was imported, and a model file does not say which groups it was trained on. "
            'If none of these images comes from one of those, add "new_groups": true. Otherwise upload its '
            "training images to this dataset, with their groups."
        )
    return list(group_fingerprints(image.group for image in seen))


def prepare(job: Running) -> Next:
    details, loaded, unseen = _resume(job)
    recipes = [model.recipe for model in loaded.values()]
    return then_with_features(job, unseen.selection, recipes, call("evaluation.score"), details.infer_groups)


def evaluate(job: Running) -> None:
    details, loaded, unseen = _resume(job)
    job.report("scoring", 0, 1, (0.5, 1))
    notes = list(unseen.selection.notes)
    if details.infer_groups and not details.is_suite:
        unseen = _require_images(unseen.without_copies(job, loaded.values()))
        notes += [
            f"{reference} is too old to know near-copies of its training images. If in doubt, train again."
            for reference, model in loaded.items()
            if not len(model.sketches)
        ]
    examples, first = unseen.selection.examples, loaded[details.models[0]]
    groups = unseen.groups(job, first, details.infer_groups)
    outcomes, scores = {}, []
    for reference, model in loaded.items():
        rule = model.rule(details.costs.spec)
        outcomes[reference] = unseen.outcomes(job, model, rule, groups)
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
        left_out=unseen.left_out,
        costs=details.costs.name,
        models=scores,
        differences=differences,
        notes=notes,
    )
    job.keep({"predictions.csv": write_csv(rows).encode()}, result)


def _cheaper(one: str, other: str, gap: CostDifference, p: float) -> str | None:
    return None if p >= LEVEL else one if gap.difference < 0 else other


def _resume(job: Running) -> tuple[_Details, dict[str, Model], Unseen]:
    details = job.details(_Details)
    loaded = {reference: job.service.model_in(job.files[reference]) for reference in details.models}
    return details, loaded, _unseen(job.service, details, loaded, job.images())


def _unseen(
    service: Service, details: _Details, loaded: dict[str, Model], images: Sequence[StoredImage]
) -> Unseen:
    labelled = Selection.labelled(images, details.split, "test")
    # A file of format 1 holds its groups' fingerprints among its images'.
    in_files = (each for model in loaded.values() for each in model.trained_on.tolist())
    groups = [] if details.new_groups else [*details.trained_groups, *in_files]
    unseen = _require_images(Unseen.among(labelled, loaded.values(), groups))
    selection = unseen.selection
    classes = loaded[details.models[0]].classes
    for reference, model in loaded.items():
        with about(reference):
            if model.classes != classes:
                odd = sorted({*model.classes} ^ {*classes})[0]
                raise InvalidInput(f"It differs from {details.models[0]} in its classes, such as '{odd}'.")
            if unknown := sorted({*selection.examples.labels} - {*classes}):
                raise InvalidInput(f"It has no class '{unknown[0]}'. Relabel or remove those images.")
            selection.check(model.recipe, service.settings)
            for image in compress(selection.images, selection.lacking_masks(model.manifest)):
                raise InvalidInput(f"{image.file}: {NO_MASK}")
            model.rule(details.costs.spec)
    return unseen


def _require_images(unseen: Unseen) -> Unseen:
    if unseen.selection.images:
        return unseen
    left_out = unseen.left_out
    causes = [
        f"The models were trained on {left_out.trained_on}. Use new images, or train with a split.",
        f"{left_out.same_group} share a group's name with training images. "
        'If those are other patients, slides or parts, add "new_groups": true.',
        f"{left_out.near_copies} are near-copies of training images. "
        'To score them anyway, add "infer_groups": false.',
    ]
    counts = left_out.trained_on, left_out.same_group, left_out.near_copies
    raise InvalidInput(" ".join(["No image is left to score.", *compress(causes, counts)]))
