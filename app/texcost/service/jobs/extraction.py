"""Features of stored images: computed in shards that workers share, and cached."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from texcost.arrays import Features
from texcost.descriptors.base import Descriptor
from texcost.descriptors.catalogue import DESCRIPTORS
from texcost.descriptors.extraction import extract
from texcost.descriptors.thumbnail import Thumbnail
from texcost.errors import InvalidInput
from texcost.imaging.image import Image
from texcost.imaging.intake import Intake
from texcost.model.recipe import Recipe, cache_key
from texcost.service.jobs.running import Call, Next, Running, call
from texcost.service.jobs.selection import Selection
from texcost.service.stored_pixels import with_pixels
from texcost.storage import features
from texcost.storage.datasets import StoredImage

_SHARD_PIXELS = 12_000_000
"""About a second's work."""
_IMAGE_OVERHEAD_PIXELS = 12_000
_NETWORK_PIXELS = 500_000
"""What one pass of a pretrained network costs, in the same coin."""


class Wanted(BaseModel):
    """Descriptors that share one intake. Unlike a recipe's, they may include the thumbnail."""

    model_config = ConfigDict(frozen=True)

    intake: Intake
    options: list[dict[str, Any]]
    required: bool = True

    @property
    def descriptors(self) -> dict[str, Descriptor]:
        """By cache key."""
        kinds: dict[str, type[Descriptor]] = {**DESCRIPTORS, "thumbnail": Thumbnail}
        chosen = (kinds[options["name"]].model_validate(options) for options in self.options)
        return {cache_key(self.intake, descriptor): descriptor for descriptor in chosen}


def then_with_features(
    job: Running,
    selection: Selection,
    recipes: Sequence[Recipe],
    then: Call,
    thumbnails: bool = False,
    optional: Selection | None = None,
) -> Next:
    """Compute whichever features of the recipes are not cached, and then go on.

    An image of `optional` that does not suit the recipes gets no features, and does not fail the job.
    """
    by_intake: dict[Intake, list[Descriptor]] = {}
    for recipe in recipes:
        by_intake.setdefault(recipe.intake, [Thumbnail()] if thumbnails else []).extend(recipe.descriptors)
    tasks = [
        task
        for intake, descriptors in by_intake.items()
        for images, required in ((selection, True), (optional, False))
        if images is not None
        for task in _shards(
            job,
            images,
            Wanted(
                intake=intake,
                options=[each.model_dump(mode="json") for each in descriptors],
                required=required,
            ),
        )
    ]
    return {"tasks": tasks, "stage": "features", "span": (0, 0.5), "then": then}


def _shards(job: Running, selection: Selection, wanted: Wanted) -> Iterator[Call]:
    descriptors = wanted.descriptors
    with job.service.database.read() as connection:
        cached = features.cached(connection, selection.examples.digests, list(descriptors))
    overhead = _IMAGE_OVERHEAD_PIXELS + _NETWORK_PIXELS * sum(
        descriptor.name == "pretrained" for descriptor in descriptors.values()
    )
    work = {
        image.id: profile.rows * profile.columns * profile.bands + overhead
        for image, profile in zip(selection.images, selection.profiles.values(), strict=True)
        if any((image.digest, key) not in cached for key in descriptors)
    }
    total, cores = sum(work.values()), job.service.settings.cores
    # A multiple of the cores, so that none idles during the last round.
    count = math.ceil(total / _SHARD_PIXELS / cores) * cores if total > _SHARD_PIXELS / 2 else 1
    ids = sorted(work, key=work.__getitem__, reverse=True)
    for shard in range(min(count, len(ids))):
        yield call("extract", wanted=wanted.model_dump(mode="json"), ids=ids[shard::count])


def extract_shard(job: Running, wanted: dict[str, Any], ids: list[int]) -> None:
    plan, images = Wanted.model_validate(wanted), job.images(ids)
    descriptors = plan.descriptors
    with job.service.database.read() as connection:
        cached = features.cached(connection, [image.digest for image in images], list(descriptors))
    lacking = {
        image.id: [key for key in descriptors if (image.digest, key) not in cached] for image in images
    }

    def rows_of(stored: StoredImage, image: Image) -> list[tuple[str, str, bytes]]:
        keys = lacking[stored.id]
        try:
            found = extract(plan.intake.conform(image), [descriptors[key] for key in keys])
        except InvalidInput:
            if plan.required:
                raise
            return []
        return [(stored.digest, key, v.astype("<f4").tobytes()) for key, v in zip(keys, found, strict=True)]

    images = [image for image in images if lacking[image.id]]
    vectors = [row for rows in with_pixels(job.service, images, rows_of) for row in rows]
    with job.write() as connection:
        features.save(connection, vectors)


def feature_matrix(
    job: Running, digests: Sequence[str], intake: Intake, descriptors: Sequence[Descriptor]
) -> Features:
    """(digests, features), from the cache that `then_with_features` has filled."""
    edges = np.cumsum([0, *(len(descriptor.names(intake.bands)) for descriptor in descriptors)])
    matrix = np.empty((len(digests), edges[-1]), np.float32)
    row_of = {digest: row for row, digest in enumerate(digests)}
    found = 0
    with job.service.database.read() as connection:
        for descriptor, start, stop in zip(descriptors, edges, edges[1:], strict=False):
            block = matrix[:, start:stop]
            for digest, vector in features.read(connection, digests, cache_key(intake, descriptor)):
                block[row_of[digest]] = np.frombuffer(vector, "<f4")
                found += 1
    if found != len(digests) * len(descriptors):
        raise RuntimeError("features are missing from the cache")
    return matrix


def thumbnail_matrix(job: Running, selection: Selection, intake: Intake) -> Features:
    return feature_matrix(job, selection.examples.digests, intake, [Thumbnail()])


def has_features(job: Running, selection: Selection, recipe: Recipe) -> list[bool]:
    keys = [cache_key(recipe.intake, each) for each in (Thumbnail(), *recipe.descriptors)]
    with job.service.database.read() as connection:
        cached = features.cached(connection, selection.examples.digests, keys)
    return [all((digest, key) in cached for key in keys) for digest in selection.examples.digests]
