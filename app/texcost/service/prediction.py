"""Decisions and feature vectors for images that are sent along, and not kept."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
from pydantic import BaseModel, Field

from texcost.descriptors.catalogue import parse_descriptor
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.image import Image
from texcost.imaging.intake import Colour, Intake, intake_notes, learn_intake, profile
from texcost.imaging.reading import read_image
from texcost.model.pipeline import Prediction
from texcost.model.recipe import MOST_DESCRIPTORS, Recipe
from texcost.service import costs, models
from texcost.service.core import Service
from texcost.service.vocabulary import Reply
from texcost.storage.database import batches

_KEPT_BYTES = 256 << 20


@dataclass(frozen=True)
class Submitted:
    file: str | None
    content: IO[bytes]
    mask: IO[bytes] | None = None


class Failure(Reply):
    file: str | None
    error: str


class Predictions(Reply):
    model: str
    version: int
    model_sha256: str
    costs: str | None
    """The stored cost matrix and its version, or null if the costs had no name."""
    request_id: str
    predictions: list[Prediction | Failure]
    """In the order of the files."""


class FeatureOptions(BaseModel):
    descriptor: list[str] = Field(
        default=["lbp"],
        min_length=1,
        max_length=MOST_DESCRIPTORS,
        description='A name, or JSON such as {"name": "lbp", "radii": [1, 2]}. Repeat it to join several.',
    )
    colour: Colour = Field(default="auto", description="With `auto`, a mix of gray and colour is made gray.")
    intensity_range: str | None = Field(
        default=None,
        pattern=r"^-?[0-9]+(\.[0-9]+)?,-?[0-9]+(\.[0-9]+)?$",
        max_length=60,
        description="`low,high`: the values that become 0 and 255. Without it, images deeper than 8 bits "
        "share one range learnt from this request, and their vectors do not compare with another request's.",
    )
    frame: int | None = Field(default=None, ge=0, description="Which page or frame to use, from 0.")


class Vector(Reply):
    file: str | None
    values: list[float]


class Vectors(Reply):
    names: list[str]
    images: list[Vector | Failure]
    intake: Intake
    """The bands and the intensity range that every image was brought to."""
    notes: list[str]

    def rows(self) -> Iterator[list[object]]:
        yield ["file", *self.names, "error"]
        for image in self.images:
            if isinstance(image, Vector):
                yield [image.file, *image.values, ""]
            else:
                yield [image.file, *[""] * len(self.names), image.error]


def predict(
    service: Service,
    reference: str,
    files: Sequence[Submitted],
    costs_name: str | None,
    frame: int | None,
    request_id: str,
) -> Predictions:
    loaded, chosen = models.load(service, reference), costs.choose(service, costs_name)
    model = loaded.model
    _limit_reply(service, len(files) * 2 * len(model.classes))
    rule = model.rule(chosen.spec) if chosen else None
    answers: list[Prediction | Failure] = []
    for batch in batches(files, 256):
        failures, rows, origins = {}, [], []
        for place, file in enumerate(batch):
            try:
                data, image = _read(service, file, frame)
                rows.append(model.recipe.features(image))
                origins.append((file.file, hashlib.sha256(data).hexdigest()))
            except InvalidInput as error:
                failures[place] = Failure(file=file.file, error=str(error))
        decided = iter(model.predict_features(np.array(rows), origins, rule) if rows else ())
        answers += [failures.get(place) or next(decided) for place in range(len(batch))]
    _require_an_answer(answers)
    return Predictions(
        model=loaded.name,
        version=loaded.version,
        model_sha256=loaded.sha256,
        costs=chosen.name if chosen else model.manifest.costs_name,
        request_id=request_id,
        predictions=answers,
    )


def describe(service: Service, files: Sequence[Submitted], options: FeatureOptions) -> Vectors:
    descriptors = tuple(dict.fromkeys(map(parse_descriptor, options.descriptor)))
    for descriptor in descriptors:
        descriptor.check()
    answers: dict[int, Vector | Failure] = {}
    profiles, kept, kept_bytes = {}, {}, 0
    for place, file in enumerate(files):
        try:
            _, image = _read(service, file, options.frame)
        except InvalidInput as error:
            answers[place] = Failure(file=file.file, error=str(error))
            continue
        profiles[f"{file.file or 'the image'} (file {place + 1})"] = profile(image)
        # The range depends on all the images, and decoding some twice beats holding them all.
        if (kept_bytes := kept_bytes + image.pixels.nbytes) <= _KEPT_BYTES or len(files) == 1:
            kept[place] = image
    if not profiles:
        _require_an_answer(list(answers.values()))
    low, _, high = (options.intensity_range or "").partition(",")
    intake = learn_intake(profiles, options.colour, (float(low), float(high)) if low else None)
    recipe = Recipe(intake=intake, descriptors=descriptors)
    names = recipe.names()
    _limit_reply(service, len(files) * len(names))
    for place, file in enumerate(files):
        if place not in answers:
            try:
                image = kept.pop(place) if place in kept else _read(service, file, options.frame)[1]
                answers[place] = Vector(file=file.file, values=recipe.vector(image).tolist())
            except InvalidInput as error:
                answers[place] = Failure(file=file.file, error=str(error))
    images = [answers[place] for place in range(len(files))]
    _require_an_answer(images)
    return Vectors(names=names, images=images, intake=intake, notes=intake_notes(profiles, intake))


def _read(service: Service, file: Submitted, frame: int | None) -> tuple[bytes, Image]:
    data = read_within(file.content, service.settings.max_file_bytes, "TEXCOST_MAX_FILE_BYTES")
    mask = file.mask and read_within(file.mask, service.settings.max_file_bytes, "TEXCOST_MAX_FILE_BYTES")
    return data, read_image(data, mask=mask or None, frame=frame, limits=service.settings)


def read_within(file: IO[bytes], most: int, setting: str) -> bytes:
    if (size := file.seek(0, 2)) > most:
        raise LimitExceeded(f"The file has {size:,} bytes, and {setting} is {most:,}.")
    file.seek(0)
    return file.read()


def _limit_reply(service: Service, values: int) -> None:
    if values > (most := service.settings.max_reply_values):
        raise LimitExceeded(
            f"The reply would hold {values:,} numbers, and TEXCOST_MAX_REPLY_VALUES is {most:,}. "
            "Send fewer images at a time."
        )


def _require_an_answer(answers: Sequence[object]) -> None:
    failures = [answer for answer in answers if isinstance(answer, Failure)]
    if len(failures) == len(answers):
        raise InvalidInput(" ".join(f"{each.file or 'The body'}: {each.error}" for each in failures[:5]))
