"""The job that writes a whole dataset's features to a file."""

from collections.abc import Sequence
from tempfile import TemporaryFile
from typing import IO, Literal

import numpy as np
from pydantic import Field

from texcost.arrays import Features
from texcost.errors import InvalidInput
from texcost.imaging.intake import intake_notes
from texcost.model.recipe import Recipe
from texcost.service.core import Service
from texcost.service.jobs import ledger
from texcost.service.jobs.extraction import feature_matrix, then_with_features
from texcost.service.jobs.ledger import Order, Origin, Submission
from texcost.service.jobs.requests import Descriptors, IntakeRequest
from texcost.service.jobs.running import Next, Running, call
from texcost.service.jobs.selection import Selection, current
from texcost.service.replies import Exported, Job
from texcost.storage.datasets import StoredImage
from texcost.tables import write_csv


class ExportRequest(IntakeRequest):
    descriptors: Descriptors = Field(default=["lbp"], min_length=1, validate_default=True)
    format: Literal["csv", "npz"] = "csv"


def submit(service: Service, dataset: str, request: ExportRequest, origin: Origin) -> Job:
    def check() -> Order:
        _plan(service, request, current(service, dataset)[0])
        return Order(request, dataset)

    return ledger.submit(service, Submission("features", dataset, request), origin, check)


def prepare(job: Running) -> Next:
    selection, recipe = _plan(job.service, job.details(ExportRequest), job.images())
    return then_with_features(job, selection, [recipe], call("features.write"))


def write(job: Running) -> None:
    request = job.details(ExportRequest)
    selection, recipe = _plan(job.service, request, job.images())
    job.report("writing", 0, 1, (0.5, 1))
    matrix = feature_matrix(job, selection.examples.digests, recipe.intake, recipe.descriptors)
    columns = _columns(selection.images)
    with TemporaryFile() as file:
        if request.format == "csv":
            _write_csv(file, columns, recipe.names(), matrix)
        else:
            text = {name: np.array(values) for name, values in {"names": recipe.names(), **columns}.items()}
            text["files"], text["labels"], text["groups"], text["ids"] = map(
                text.pop, ("file", "label", "group", "id")
            )
            np.savez(file, allow_pickle=False, features=matrix, **text)
        notes = intake_notes(selection.profiles, recipe.intake)
        result = Exported(images=len(matrix), features=matrix.shape[1], intake=recipe.intake, notes=notes)
        job.keep({f"features.{request.format}": file}, result)


def _plan(
    service: Service, request: ExportRequest, images: Sequence[StoredImage]
) -> tuple[Selection, Recipe]:
    if not images:
        raise InvalidInput("The dataset has no images.")
    selection = Selection(images)
    descriptors = dict.fromkeys(descriptor.pinned() for descriptor in request.descriptors)
    recipe = Recipe(intake=request.intake(selection), descriptors=tuple(descriptors))
    selection.check(recipe, service.settings)
    return selection, recipe


def _columns(images: Sequence[StoredImage]) -> dict[str, list[str]]:
    """An image under two labels is written with none."""
    splits = sorted({name for image in images for name in image.splits})
    return {
        "file": [image.file for image in images],
        "label": ["" if image.rivals else image.label or "" for image in images],
        "group": [image.group or "" for image in images],
        "id": [image.digest for image in images],
        **{
            name if name.startswith("split") else f"split_{name}": [
                image.splits.get(name, "") for image in images
            ]
            for name in splits
        },
    }


def _write_csv(file: IO[bytes], columns: dict[str, list[str]], names: list[str], matrix: Features) -> None:
    file.write(write_csv([[*columns, *names]]).encode())
    for *text, values in zip(*columns.values(), matrix, strict=True):
        file.write(write_csv([[*text, *values.tolist()]]).encode())
