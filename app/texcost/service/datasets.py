"""Looking at datasets, and changing or deleting what they hold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from pydantic import Field
from sqlalchemy import Connection

from texcost.errors import NotFound
from texcost.imaging.image import Image
from texcost.imaging.intake import ImageProfile
from texcost.imaging.preview import preview_png
from texcost.imaging.reading import read_stored
from texcost.labels import clean_label, is_missing
from texcost.service import erasure
from texcost.service.core import Service
from texcost.service.merging import correcting
from texcost.service.replies import Dataset, DatasetImage, NamedSplit
from texcost.service.spelling import Column, Spelling
from texcost.service.vocabulary import Page, Paging, Request, Text
from texcost.storage import datasets
from texcost.storage.database import Record
from texcost.storage.datasets import StoredImage


class ImageQuery(Paging):
    label: Text | None = Field(default=None, description="Only images with this label.")
    group: Text | None = Field(default=None, description="Only images of this group.")
    conflicted: bool | None = Field(default=None, description="Only images with, or without, two labels.")


class ImageChange(Request):
    """A field that is left out stays as it is, and null clears it."""

    label: Text | None = None
    """Setting it also settles a conflict."""
    group: Text | None = None


def get(service: Service, name: str) -> Dataset:
    with service.database.read() as connection:
        return summarise(connection, datasets.find(connection, name))


def listed(service: Service, paging: Paging) -> Page[Dataset]:
    with service.database.read() as connection:
        rows, total = datasets.listed(connection, paging.limit, paging.offset)
        return Page[Dataset](items=[summarise(connection, row) for row in rows], total=total)


def delete(service: Service, name: str) -> None:
    with service.database.write() as connection:
        datasets.remove(connection, datasets.find(connection, name).id)
        erasure.forget_dataset(connection, name)
    service.store.purge()


def summarise(connection: Connection, dataset: Record) -> Dataset:
    classes: Counter[str] = Counter()
    sides: Counter[tuple[str, str]] = Counter()
    unlabelled = conflicts = 0
    for label, conflicted, splits, count in datasets.tallies(connection, dataset.id):
        if conflicted:
            conflicts += count
        elif label is None:
            unlabelled += count
        else:
            classes[label] += count
            sides.update(dict.fromkeys(splits.items(), count))
    return Dataset(
        name=dataset.name,
        created_at=dataset.created_at,
        created_by=dataset.created_by,
        images=classes.total() + unlabelled + conflicts,
        classes=dict(sorted(classes.items())),
        unlabelled=unlabelled,
        conflicts=conflicts,
        groups=datasets.count_groups(connection, dataset.id),
        splits={
            name: NamedSplit(
                train=sides[name, "train"], test=sides[name, "test"], costs=dataset.split_costs.get(name)
            )
            for name in sorted({name for name, _ in sides})
        },
    )


def list_images(service: Service, name: str, query: ImageQuery) -> Page[DatasetImage]:
    among: dict[str, Sequence[object]] = (
        {} if query.conflicted is None else {"conflicted": [query.conflicted]}
    )
    with service.database.read() as connection:
        dataset = datasets.find(connection, name)
        for column in get_args(Column):
            if (given := getattr(query, column)) is not None:
                among[column] = Spelling(column).read(connection, dataset.id).stored(given)
        images, total = datasets.image_page(connection, dataset.id, among, query.limit, query.offset)
    return Page[DatasetImage](items=[_shown(image) for image in images], total=total)


def get_image(service: Service, name: str, digest: str) -> DatasetImage:
    with service.database.read() as connection:
        return _shown(_find_image(connection, name, digest))


def preview_image(service: Service, name: str, digest: str, size: int) -> bytes:
    with service.database.read() as connection:
        image = _find_image(connection, name, digest)
    return service.memory.run(lambda: preview_png(next(decode(service, [image])), size), stored=True)


def change_image(service: Service, name: str, digest: str, change: ImageChange) -> DatasetImage:
    with service.database.write() as connection:
        image, dataset_id = _find_image(connection, name, digest), datasets.find(connection, name).id
        with correcting(image):
            if "label" in change.model_fields_set:
                image.label, image.rivals = _spelt(connection, dataset_id, "label", change.label), ()
            if "group" in change.model_fields_set:
                image.group = _spelt(connection, dataset_id, "group", change.group)
        datasets.save_images(connection, dataset_id, [image])
    return _shown(image)


def _spelt(connection: Connection, dataset_id: int, column: Column, given: str | None) -> str | None:
    if given is None:
        return None
    stored = Spelling(column).read(connection, dataset_id).stored(name := clean_label(given))
    return stored[0] if stored else None if is_missing(name) else name


def delete_image(service: Service, name: str, digest: str) -> None:
    with service.database.write() as connection:
        image = _find_image(connection, name, digest)
        datasets.remove_image(connection, datasets.find(connection, name).id, image)
        erasure.forget_image(connection, name, image)
    service.store.sweep()


def decode(service: Service, images: Sequence[StoredImage]) -> Iterator[Image]:
    contents = service.blobs.each([key for image in images for key in (image.blob, image.mask_blob) if key])
    for image in images:
        data, mask = next(contents), next(contents) if image.mask_blob else None
        readings = ImageProfile.model_validate_json(image.profile).readings
        yield read_stored(data, mask, image.frame, readings, service.settings)


def _find_image(connection: Connection, name: str, digest: str) -> StoredImage:
    found = datasets.by_digest(connection, datasets.find(connection, name).id, [digest])
    if not found:
        raise NotFound(f"The dataset '{name}' has no image with the id {digest}.")
    return found[digest]


def _shown(image: StoredImage) -> DatasetImage:
    profile = ImageProfile.model_validate_json(image.profile)
    return DatasetImage(
        id=image.digest,
        file=image.file,
        label=image.label,
        conflicting_labels=list(image.rivals),
        group=image.group,
        splits=image.splits,
        sha256=image.sha256,
        mask_sha256=image.sent_mask_sha256 or image.mask_blob,
        frame=image.frame,
        masked=image.mask_blob is not None,
        **profile.model_dump(include={"rows", "columns", "bands", "depth"}),
    )
