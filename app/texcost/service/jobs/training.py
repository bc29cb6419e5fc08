"""The job that trains a model and publishes it as a new version."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from texcost.costs.spec import CostSpec
from texcost.imaging.intake import intake_notes
from texcost.learning.catalogue import AnyMethod
from texcost.model.pipeline import Model
from texcost.model.recipe import Recipe, resolve_descriptors, usual_side
from texcost.model.training import Plan, check_classes, train
from texcost.service import costs, models
from texcost.service.core import Service
from texcost.service.costs import ChosenCosts
from texcost.service.jobs import ledger
from texcost.service.jobs.extraction import (
    feature_matrix,
    needs_thumbnails,
    then_with_features,
    thumbnail_matrix,
)
from texcost.service.jobs.ledger import Order, Origin, Submission
from texcost.service.jobs.requests import Descriptors, LearningRequest
from texcost.service.jobs.running import Next, Running, call
from texcost.service.jobs.selection import Selection, costs_of_split, current
from texcost.service.replies import Job, Trained
from texcost.service.vocabulary import Text
from texcost.storage.blobs import key_of
from texcost.storage.datasets import StoredImage


class TrainRequest(LearningRequest):
    method: AnyMethod = Field(default="auto", validate_default=True)
    descriptors: Descriptors = Field(default=[])
    """By default `auto` chooses, and other methods use `lbp`. `["pretrained"]` adds to what `auto` chose."""
    split: Text | None = None
    """Train on this split's training side alone."""
    promote: bool = False
    """Make the new version live. A model's first version always is."""


class _Details(BaseModel):
    name: str
    by: str
    request: TrainRequest
    costs: ChosenCosts


def submit(service: Service, name: str, request: TrainRequest, origin: Origin) -> Job:
    def check() -> Order:
        images, split_costs = current(service, request.dataset)
        chosen = costs.choose(service, request.costs) or costs_of_split(split_costs, request.split)
        details = _Details(
            name=name,
            by=origin.caller.name,
            request=request,
            costs=chosen or ChosenCosts(spec=CostSpec(), name=None),
        )
        _plan(service, details, images)
        return Order(details, request.dataset)

    return ledger.submit(service, Submission("train", name, request), origin, check)


def prepare(job: Running) -> Next:
    details = job.details(_Details)
    selection, plan = _plan(job.service, details, job.images())
    thumbnails = needs_thumbnails(selection, details.request.infer_groups)
    return then_with_features(job, selection, [plan.recipe], call("train.fit"), thumbnails)


def fit(job: Running) -> None:
    details = job.details(_Details)
    request = details.request
    selection, plan = _plan(job.service, details, job.images())
    features = feature_matrix(job, plan.examples.digests, plan.recipe.intake, plan.recipe.descriptors)
    thumbnails = thumbnail_matrix(job, selection, plan.recipe.intake, request.infer_groups)
    manifest, file = train(plan, features, thumbnails, job.progress(0.5, 1))
    del features
    # Loading runs every check that prediction will, so a version that is published can be served.
    Model.load(file, max_bytes=job.service.settings.max_model_bytes)
    blob, report = key_of(file), manifest.report
    figures = {name: getattr(report.held_out, name, None) for name in ("cost", "cost_interval", "accuracy")}
    with job.write({blob: file}) as connection:
        published = models.publish(
            connection,
            details.name,
            manifest,
            blob,
            request.promote,
            details.by,
            dataset=request.dataset,
            job_id=job.id,
        )
        result = Trained(**dict(published), **figures, grouping=report.grouping, notes=report.notes)
        job.succeed(connection, result.model_dump(mode="json"))


def _plan(service: Service, details: _Details, images: Sequence[StoredImage]) -> tuple[Selection, Plan]:
    request = details.request
    selection = Selection.labelled(images, request.split)
    check_classes(selection.examples.labels, selection.notes)
    intake = request.intake(selection)
    descriptors = resolve_descriptors(request.method, request.descriptors, intake.bands, selection.profiles)
    recipe = Recipe(intake=intake, descriptors=descriptors)
    selection.check(recipe, service.settings)
    notes = [*selection.notes, *intake_notes(selection.profiles, intake)]
    if request.split is None and any("test" in image.splits.values() for image in selection.images):
        notes.append("No split was named, so the dataset's test images were trained on too.")
    chosen = details.costs
    return selection, Plan(
        selection.examples,
        recipe,
        request.method,
        chosen.spec,
        request.seed,
        usual_side(selection.profiles),
        chosen.name,
        notes,
    )
