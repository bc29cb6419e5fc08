"""Answering for each of many files, so that one unreadable file does not cost the others their answers.

The server and the offline commands both come through here.
"""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import IO

import numpy as np
from pydantic import BaseModel, Field

from texcost.arrays import Features, Floats
from texcost.costs.decision import DecisionRule
from texcost.descriptors.catalogue import parse_descriptor
from texcost.descriptors.extraction import lone_intake
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.formats.request import Request
from texcost.imaging.image import Image
from texcost.imaging.intake import Colour, ImageProfile, intake_notes, learn_intake, profile
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.memory import Runner, hold_description, unbudgeted
from texcost.imaging.reading import read_image
from texcost.model.answers import Failure, Origin, Prediction, Vector, Vectors, require_an_answer
from texcost.model.pipeline import Model
from texcost.model.recipe import MOST_DESCRIPTORS, Recipe

_BATCH = 256
_KEPT_BYTES = 16 << 20


@dataclass(frozen=True)
class Submitted:
    file: str | None
    content: IO[bytes]
    mask: IO[bytes] | None = None


@dataclass(frozen=True)
class _Described:
    features: Features
    origin: Origin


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
    run: Runner = unbudgeted,
) -> list[Prediction | Failure]:
    """Kernels and decoders release the GIL, so `threads` describe a batch's images side by side."""

    def describe(file: Submitted) -> _Described:
        sha256, image = read_submitted(file, frame, limits)
        origin = Origin(file=file.file, sha256=sha256, mask_sha256=image.mask_sha256)
        return _Described(model.features(image), origin)

    def described(file: Submitted) -> _Described | Failure:
        try:
            return run(partial(describe, file))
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
    check_size: Callable[[int, int], None] = lambda images, values: None,
    run: Runner = unbudgeted,
) -> Vectors:
    """`check_size` is told of the images and of the numbers for each, before any is computed."""
    if len(files) == 1 and run is not unbudgeted:
        # Under one claim, the image can stay decoded whatever its size.
        return run(partial(describe_files, files, options, limits, check_size))
    descriptors = tuple(dict.fromkeys(map(parse_descriptor, options.descriptor)))
    for descriptor in descriptors:
        descriptor.check()
    answers: dict[int, Vector | Failure] = {}
    profiles: dict[str, ImageProfile] = {}
    kept: dict[int, Image] = {}
    room = _KEPT_BYTES

    def decoded(place: int) -> Image:
        return kept.get(place) or read_submitted(files[place], options.frame, limits)[1]

    def look_at(place: int) -> None:
        nonlocal room
        image = decoded(place)
        profiles[f"{files[place].file or 'the image'} (file {place + 1})"] = profile(image)
        # The range depends on all the images, and decoding some twice beats holding them all.
        size = image.pixels.nbytes + (0 if image.mask is None else image.mask.nbytes)
        if size <= room or len(files) == 1:
            kept[place], room = image, room - size

    for place, file in enumerate(files):
        try:
            run(partial(look_at, place))
        except InvalidInput as error:
            answers[place] = Failure(file=file.file, error=str(error))
    if not profiles:
        require_an_answer(list(answers.values()))
    low, _, high = (options.intensity_range or "").partition(",")
    intake = learn_intake(profiles, options.colour, (float(low), float(high)) if low else None)
    if len(profiles) == 1 and intake.depth != "uint8" and not low:
        [lone] = set(range(len(files))) - answers.keys()
        intake = run(lambda: lone_intake(decoded(lone), descriptors, options.colour))
    # One descriptor at a time, as the names of them all could fill the memory.
    for values in accumulate(len(descriptor.names(intake.bands)) for descriptor in descriptors):
        check_size(len(files), values)
    recipe = Recipe(intake=intake, descriptors=descriptors)
    images = [
        answers.get(place) or vector_of(recipe, file, options.frame, limits, kept.pop(place, None), run)
        for place, file in enumerate(files)
    ]
    require_an_answer(images)
    return Vectors(names=recipe.names(), images=images, intake=intake, notes=intake_notes(profiles, intake))


def vector_of(
    recipe: Recipe,
    file: Submitted,
    frame: int | None,
    limits: ImagingLimits,
    decoded: Image | None = None,
    run: Runner = unbudgeted,
) -> Vector | Failure:
    def describe() -> Floats:
        if decoded:
            hold_description(decoded, limits)
        return recipe.vector(decoded or read_submitted(file, frame, limits)[1])

    try:
        return Vector(file=file.file, values=run(describe).tolist())
    except InvalidInput as error:
        return Failure(file=file.file, error=str(error))


def read_submitted(file: Submitted, frame: int | None, limits: ImagingLimits) -> tuple[str, Image]:
    """The file's SHA-256 and its image, with the memory to describe that."""

    def read(content: IO[bytes], is_mask: bool) -> bytes:
        Request(limits, is_mask=is_mask).check_bytes(content.seek(0, 2))
        content.seek(0)
        return content.read()

    data, mask = read(file.content, False), read(file.mask, True) if file.mask else None
    image = read_image(data, mask=mask, frame=frame, limits=limits)
    hold_description(image, limits)
    return hashlib.sha256(data).hexdigest(), image


def read_within(file: IO[bytes], most: int, setting: str) -> bytes:
    if (size := file.seek(0, 2)) > most:
        raise LimitExceeded(f"The file has {size:,} bytes, and {setting} is {most:,}.")
    file.seek(0)
    return file.read()
