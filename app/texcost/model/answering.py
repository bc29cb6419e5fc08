"""Answering for each of many files, so that one unreadable file does not cost the others their answers.

The server and the offline commands both come through here.
"""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import IO

import numpy as np
from pydantic import BaseModel, Field

from texcost.arrays import Features
from texcost.costs.decision import DecisionRule
from texcost.descriptors.catalogue import parse_descriptor
from texcost.descriptors.extraction import lone_intake
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.image import Image
from texcost.imaging.intake import Colour, intake_notes, learn_intake, profile
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image
from texcost.model.answers import Failure, Prediction, Vector, Vectors, require_an_answer
from texcost.model.pipeline import Model
from texcost.model.recipe import MOST_DESCRIPTORS, Recipe

_BATCH = 256
_KEPT_BYTES = 256 << 20


@dataclass(frozen=True)
class Submitted:
    file: str | None
    content: IO[bytes]
    mask: IO[bytes] | None = None


@dataclass(frozen=True)
class _Described:
    features: Features
    origin: tuple[str | None, str]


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
        description="`low,high`: the values that become 0 and 255. Without it, the deep images of a "
        "request share a range learnt from them, and a lone one is refused if its range would matter.",
    )
    frame: int | None = Field(default=None, ge=0, description="Which page or frame to use, from 0.")


def decide_files(
    model: Model,
    files: Sequence[Submitted],
    rule: DecisionRule | None,
    frame: int | None,
    limits: ImagingLimits,
    threads: Executor,
) -> list[Prediction | Failure]:
    """Kernels and decoders release the GIL, so `threads` describe a batch's images side by side."""

    def described(file: Submitted) -> _Described | Failure:
        try:
            data, image = _read(file, frame, limits)
            return _Described(model.recipe.features(image), (file.file, hashlib.sha256(data).hexdigest()))
        except InvalidInput as error:
            return Failure(file=file.file, error=str(error))

    answers: list[Prediction | Failure] = []
    for start in range(0, len(files), _BATCH):
        batch = list((threads.map if len(files) > 1 else map)(described, files[start : start + _BATCH]))
        sound = [each for each in batch if isinstance(each, _Described)]
        rows, origins = np.array([each.features for each in sound]), [each.origin for each in sound]
        decided = iter(model.predict_features(rows, origins, rule) if sound else ())
        answers += [each if isinstance(each, Failure) else next(decided) for each in batch]
    return answers


def describe_files(
    files: Sequence[Submitted],
    options: FeatureOptions,
    limits: ImagingLimits,
    check_size: Callable[[int], None] = lambda values: None,
) -> Vectors:
    """`check_size` is told how many numbers there will be, before any is computed."""
    descriptors = tuple(dict.fromkeys(map(parse_descriptor, options.descriptor)))
    for descriptor in descriptors:
        descriptor.check()
    answers: dict[int, Vector | Failure] = {}
    profiles, kept, kept_bytes = {}, {}, 0
    for place, file in enumerate(files):
        try:
            _, image = _read(file, options.frame, limits)
        except InvalidInput as error:
            answers[place] = Failure(file=file.file, error=str(error))
            continue
        profiles[f"{file.file or 'the image'} (file {place + 1})"] = profile(image)
        # The range depends on all the images, and decoding some twice beats holding them all.
        if (kept_bytes := kept_bytes + image.pixels.nbytes) <= _KEPT_BYTES or len(files) == 1:
            kept[place] = image
    if not profiles:
        require_an_answer(list(answers.values()))
    low, _, high = (options.intensity_range or "").partition(",")
    intake = learn_intake(profiles, options.colour, (float(low), float(high)) if low else None)
    if len(profiles) == 1 and intake.depth != "uint8" and not low:
        intake = lone_intake(image, descriptors, options.colour)
    recipe = Recipe(intake=intake, descriptors=descriptors)
    names = recipe.names()
    check_size(len(files) * len(names))
    images = [
        answers.get(place) or vector_of(recipe, file, options.frame, limits, kept.pop(place, None))
        for place, file in enumerate(files)
    ]
    require_an_answer(images)
    return Vectors(names=names, images=images, intake=intake, notes=intake_notes(profiles, intake))


def vector_of(
    recipe: Recipe, file: Submitted, frame: int | None, limits: ImagingLimits, decoded: Image | None = None
) -> Vector | Failure:
    try:
        image = _read(file, frame, limits)[1] if decoded is None else decoded
        return Vector(file=file.file, values=recipe.vector(image).tolist())
    except InvalidInput as error:
        return Failure(file=file.file, error=str(error))


def _read(file: Submitted, frame: int | None, limits: ImagingLimits) -> tuple[bytes, Image]:
    data = read_within(file.content, limits.max_file_bytes, "TEXCOST_MAX_FILE_BYTES")
    mask = read_within(file.mask, limits.max_file_bytes, "TEXCOST_MAX_FILE_BYTES") if file.mask else None
    return data, read_image(data, mask=mask, frame=frame, limits=limits)


def read_within(file: IO[bytes], most: int, setting: str) -> bytes:
    if (size := file.seek(0, 2)) > most:
        raise LimitExceeded(f"The file has {size:,} bytes, and {setting} is {most:,}.")
    file.seek(0)
    return file.read()
