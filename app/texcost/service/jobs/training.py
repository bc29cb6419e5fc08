"""The job that trains a model and publishes it as a new version."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput, about
from texcost.evaluation.scores import score
from texcost.imaging.intake import intake_notes
from texcost.imaging.label_table import DEFAULT_SPLIT
from texcost.learning.catalogue import AnyMethod
from texcost.model.archive import pack
from texcost.model.manifest import Manifest
from texcost.model.pipeline import Model
from texcost.model.provenance import group_fingerprints
from texcost.model.recipe import Recipe, chooses_descriptors, resolve_descriptors, usual_side
from texcost.model.report import Tested
from texcost.model.training import Plan, train
from texcost.service import costs, models
from texcost.service.core import Service
from texcost.service.costs import ChosenCosts
from texcost.service.jobs import ledger
from texcost.service.jobs.extraction import feature_matrix, has_features, then_with_features, thumbnail_matrix
from texcost.service.jobs.ledger import Order, Origin, Submission
from texcost.service.jobs.requests import Descriptors, LearningRequest
from texcost.service.jobs.running import Next, Running, call
from texcost.service.jobs.scoring import Unseen
from texcost.service.jobs.selection import Selection, costs_of_split, current, is_suite, split_names
from texcost.service.replies import Job, Trained
from texcost.service.vocabulary import Text
from texcost.storage import jobs, versions
from texcost.storage.blobs import key_of
from texcost.storage.datasets import StoredImage

_ALL_IMAGES = "all"


class TrainRequest(LearningRequest):
    method: AnyMethod = Field(default="auto", validate_default=True)
    descriptors: Descriptors = Field(default=[])
    """By default `auto` chooses, and other methods use `lbp`. `["pretrained"]` adds to what `auto` chose."""
    split: Text | None = None
    """Train on this split's training side and score its test side. The default is the dataset's only
    split, or the one named `default`. `all` trains on every image."""
    promote: bool = False
    """Make the new version live. A model's first version always is."""


class _Details(BaseModel):
    name: str
    by: str
    request: TrainRequest
    costs: ChosenCosts
    costs_from: str | None = None
    """The version or the training whose costs were kept, since the request gave none."""
    is_suite: bool = False


@dataclass(frozen=True)
class _Run:
    plan: Plan
    training: Selection
    split: str | None
    test: Selection


def submit(service: Service, name: str, request: TrainRequest, origin: Origin) -> Job:
    def check() -> Order:
        images, split_costs = current(service, request.dataset)
        chosen, source = _costs(service, name, request, _split(images, request.split), split_costs)
        details = _Details(
            name=name,
            by=origin.caller.name,
            request=request,
            costs=chosen,
            costs_from=source,
            is_suite=is_suite(split_costs),
        )
        _plan(service, details, images)
        return Order(details, request.dataset)

    return ledger.submit(service, Submission("train", name, request), origin, check)


def prepare(job: Running) -> Next:
    run = _plan(job.service, job.details(_Details), job.images())
    return then_with_features(job, run.training, [run.plan.recipe], call("train.fit"), True, run.test)


def fit(job: Running) -> None:
    details = job.details(_Details)
    request, run = details.request, _plan(job.service, details, job.images())
    examples, recipe = run.plan.examples, run.plan.recipe
    features = feature_matrix(job, examples.digests, recipe.intake, recipe.descriptors)
    thumbnails = thumbnail_matrix(job, run.training, recipe.intake)
    manifest, arrays = train(run.plan, features, thumbnails, job.progress(0.5, 1))
    del features
    groups = sorted(group_fingerprints(examples.groups))
    if run.split and (run.test.images or run.test.notes):
        manifest = _with_test_scores(job, Model(manifest, arrays), run.split, run.test, groups)
    file = pack(manifest.without_file_names(), arrays)
    # Loading runs every check that prediction will, so a version that is published can be served.
    Model.load(file, max_bytes=job.service.settings.max_model_bytes)
    with job.write({(blob := key_of(file)): file}) as connection:
        if jobs.is_detached(connection, job.id):
            manifest = manifest.without_file_names()
        published = models.publish(
            connection,
            details.name,
            manifest,
            blob,
            request.promote,
            details.by,
            dataset=request.dataset,
            job_id=job.id,
            trained_groups=groups,
        )
        report = manifest.report
        figures = {
            name: getattr(report.held_out, name, None) for name in ("cost", "cost_interval", "accuracy")
        }
        figures |= {name: getattr(report, name) for name in ("grouping", "grouped_share", "test", "notes")}
        result = Trained(**dict(published), **figures, costs=manifest.costs_name, split=run.split)
        job.succeed(connection, result.model_dump(mode="json"))


def _with_test_scores(job: Running, model: Model, split: str, test: Selection, groups: list[int]) -> Manifest:
    manifest, recipe = model.manifest, model.recipe
    suits = zip(test.images, has_features(job, test, recipe), test.lacking_masks(manifest), strict=True)
    unsuited = [i for i, described, bare in suits if bare or not described or i.label not in model.classes]
    test = test.without(
        unsuited, "of the test side, whose class, size, bands, values or mask the model cannot take"
    )
    unseen = Unseen.among(test, [model], groups)
    details = job.details(_Details)
    if (infer_groups := details.request.infer_groups) and not details.is_suite:
        unseen = unseen.without_copies(job, [model])
    scores, notes = None, [*manifest.report.notes, *test.notes]
    if unseen.selection.images:
        rule = model.rule(manifest.costs)
        found = unseen.outcomes(job, model, rule, unseen.groups(job, model, infer_groups))
        scores = Tested(**dict(score(found, rule)), split=split, left_out=unseen.left_out)
    elif test.images:
        notes.append(
            "No test image was scored: each is a near-copy of a training image, or shares its group."
        )
    report = manifest.report.model_copy(update={"test": scores, "notes": notes})
    return manifest.model_copy(update={"report": report})


def _split(images: Sequence[StoredImage], asked: str | None) -> str | None:
    """Several splits test different images, so none of them is the dataset's own unless its name says so."""
    names = split_names(images)
    if asked is not None:
        return None if asked == _ALL_IMAGES and asked not in names else asked
    return names[0] if len(names) == 1 else DEFAULT_SPLIT if DEFAULT_SPLIT in names else None


def _costs(
    service: Service, name: str, request: TrainRequest, split: str | None, split_costs: Mapping[str, Any]
) -> tuple[ChosenCosts, str | None]:
    """The costs to train with, and where they come from if they are kept from earlier."""
    if chosen := costs.choose(service, request.costs):
        return chosen, None
    kept, source = _coming_costs(service, name) or models.live_costs(service, name) or (None, None)
    own = costs_of_split(split_costs, split)
    # Costs that nobody chose give way to the split's own.
    unchosen = [CostSpec(), *map(CostSpec.model_validate, split_costs.values() if own else ())]
    if kept and (kept.name or kept.spec not in unchosen):
        return kept, source
    return own or ChosenCosts(spec=CostSpec(), name=None), None


def _coming_costs(service: Service, name: str) -> tuple[ChosenCosts, str] | None:
    """Those of an unfinished training whose version will go live."""
    with service.database.read() as connection:
        waiting = map(_Details.model_validate_json, jobs.unfinished_details(connection, "train", name))
        is_first, coming = not versions.promotions_of(connection, name), None
    for details in waiting:
        if details.request.promote or (is_first and not coming):
            coming = details.costs, "the training before it"
    return coming


def _plan(service: Service, details: _Details, images: Sequence[StoredImage]) -> _Run:
    request, chosen = details.request, details.costs
    whole, split = Selection(images).without_shared_patient(), _split(images, request.split)
    images = whole.images
    tested = [image for image in images if split and image.splits.get(split) == "test"]
    notes = _split_notes(images, split, request.split is not None)
    try:
        # Images that came after the split was made are there to be learnt from.
        labelled = Selection.labelled(images, split, unsided=None if request.split else "train")
        selection = request.training_images(
            labelled, chooses_descriptors(request.method, request.descriptors)
        )
    except InvalidInput as error:
        raise type(error)(" ".join([str(error), *notes])) from None
    intake = request.intake(selection)
    descriptors = resolve_descriptors(request.method, request.descriptors, intake, selection.profiles)
    recipe = Recipe(intake=intake, descriptors=descriptors)
    selection.check(recipe, service.settings)
    notes += [
        *whole.notes,
        *selection.notes,
        *intake_notes(selection.profiles, intake),
        *selection.group_notes,
    ]
    if details.costs_from:
        kept = f"the costs {chosen.name}" if chosen.name else "the costs"
        notes.append(f"No costs were given, so it keeps {kept} of {details.costs_from}.")
        remedy = 'Give "costs", or "costs": {} for 1 a mistake.'
        with about(f"{remedy} With none, it would keep {kept} of {details.costs_from}, which do not fit"):
            chosen.spec.matrix_for(selection.examples.classes)
    plan = Plan(
        selection.examples,
        recipe,
        request.method,
        chosen.spec,
        request.seed,
        usual_side(selection.profiles, request.crop),
        chosen.name,
        notes,
        request.infer_groups,
        selection.largest_coverage,
    )
    test = sorted((i for i in tested if i.label is not None and not i.rivals), key=lambda image: image.digest)
    return _Run(plan, selection, split, Selection(test).read_alike(intake))


def _split_notes(images: Sequence[StoredImage], split: str | None, is_named: bool) -> list[str]:
    sides = Counter(image.splits.get(split or "") for image in images)
    if split is None and any("test" in image.splits.values() for image in images):
        return ["The dataset's test images were trained on too."]
    if not is_named and sides["test"]:
        return [
            f"The {sides['test']} test image(s) of the split '{split}' stay out of training. "
            f'To train on them too, add "split": "{_ALL_IMAGES}".'
        ]
    if is_named and 0 < sides[None] < len(images):
        return [f"Left out {sides[None]} image(s) on neither side of the split '{split}'."]
    return []
