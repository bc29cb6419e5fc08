"""Queries on datasets and their images."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Select, Table, bindparam, delete, func, insert, select, update

from texcost.errors import NotFound
from texcost.storage.database import Record, batches, now, page, upsert
from texcost.storage.schema import aliases, datasets, deleted_images, hash_key, images
from texcost.storage.store import discard


@dataclass(slots=True)
class StoredImage:
    digest: str
    """Of the pixels and the mask. A dataset holds each digest once."""
    blob: str
    mask_blob: str | None
    frame: int | None
    file: str
    profile: str
    """JSON."""
    label: str | None = None
    group: str | None = None
    rivals: Sequence[str] = ()
    """Other labels given to the same pixels."""
    splits: Mapping[str, str] = field(default_factory=dict)
    """"train" or "test", by the split's name."""
    id: int = 0
    sent_sha256: str | None = None
    """Of the file as it was sent, where the blob holds only a part of it."""
    sent_mask_sha256: str | None = None
    replaced: frozenset[str] = frozenset()
    """Hashes of the labels, groups and sides of splits that corrections have replaced."""

    @property
    def sha256(self) -> str:
        return self.sent_sha256 or self.blob


_FIXED = ("digest", "blob", "mask_blob", "frame", "file", "profile")
_SENT = ("sent_sha256", "sent_mask_sha256")
_parse = lru_cache(maxsize=4096)(json.loads)


def select_images(table: Table) -> Select[*tuple[Any, ...]]:
    columns = (*_FIXED, "label", "group", "rivals", "splits", "id", *_SENT, "replaced")
    return select(*(table.c[name] for name in columns)).order_by(table.c.id)


def as_images(rows: Iterable[Record]) -> list[StoredImage]:
    return [
        StoredImage(*row[:8], tuple(_parse(row[8])), _parse(row[9]), *row[10:13], _words(row[13]))  # type: ignore[call-arg]
        for row in rows
    ]


@lru_cache(maxsize=256)
def _words(text: str | None) -> frozenset[str]:
    return frozenset((text or "").split())


def _hash(text: str) -> int:
    """Stands in an index for text of any length. PostgreSQL indexes none above 2,700 bytes."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


@lru_cache(maxsize=256)
def _splits_columns(sides: tuple[tuple[str, str], ...]) -> tuple[str, int]:
    text = json.dumps(dict(sorted(sides)))
    return text, _hash(text)


def _annotations(image: StoredImage) -> dict[str, object]:
    splits, splits_hash = _splits_columns(tuple(image.splits.items()))
    return {
        "label": image.label,
        "group": image.group,
        "conflicted": bool(image.rivals),
        "rivals": json.dumps(sorted(image.rivals)) if image.rivals else "[]",
        "splits": splits,
        "splits_hash": splits_hash,
        "replaced": " ".join(sorted(image.replaced)) or None,
    }


def find(connection: Connection, name: str) -> Record:
    row = connection.execute(select(datasets).where(datasets.c.name == name)).first()
    if row is None:
        raise NotFound(f"There is no dataset named '{name}'. Upload images to that name to create it.")
    return row


def ensure(connection: Connection, name: str, by: str) -> Record:
    new = upsert(connection, datasets).values(
        name=name, split_costs={}, created_at=now(connection), created_by=by
    )
    connection.execute(new.on_conflict_do_nothing())
    return find(connection, name)


def listed(connection: Connection, limit: int, offset: int) -> tuple[Sequence[Record], int]:
    return page(connection, select(datasets).order_by(datasets.c.name), limit, offset)


def remove(connection: Connection, dataset_id: int) -> None:
    discard(connection, images, images.c.dataset_id == dataset_id)
    connection.execute(delete(datasets).where(datasets.c.id == dataset_id))


def set_split_costs(connection: Connection, dataset_id: int, costs: Mapping[str, Any]) -> None:
    connection.execute(update(datasets).where(datasets.c.id == dataset_id).values(split_costs=costs))


def tallies(connection: Connection, dataset_id: int) -> list[tuple[str | None, bool, Mapping[str, str], int]]:
    """How many images have each (label, conflicted, splits)."""
    kind = images.c.label, images.c.conflicted, images.c.splits_hash
    counts = select(func.min(images.c.id).label("example"), func.count().label("images"))
    kinds = counts.where(images.c.dataset_id == dataset_id).group_by(*kind).subquery()
    query = select(*kind[:2], images.c.splits, kinds.c.images).where(images.c.id == kinds.c.example)
    return [(row[0], row[1], _parse(row[2]), row[3]) for row in connection.execute(query)]


def count_groups(connection: Connection, dataset_id: int) -> int:
    query = select(func.count(images.c.group.distinct())).where(images.c.dataset_id == dataset_id)
    return connection.execute(query).scalar_one()


def names(connection: Connection, dataset_id: int, column: str, after_id: int) -> tuple[list[str], int]:
    """The labels or groups of the images after that one, commonest first, and the last image's id."""
    name, newer = images.c[column], (images.c.dataset_id == dataset_id, images.c.id > after_id)
    query = select(name, func.max(images.c.id)).where(*newer).group_by(name)
    rows = connection.execute(query.order_by(func.count().desc(), func.min(images.c.id))).all()
    found = [text for text, _ in rows if text]
    if column == "label":
        rivals = connection.scalars(select(images.c.rivals).where(*newer, images.c.conflicted).distinct())
        found += sorted({label for labels in rivals for label in _parse(labels)})
    return found, max((last for _, last in rows), default=after_id)


def all_images(connection: Connection, dataset_id: int) -> list[StoredImage]:
    return as_images(connection.execute(select_images(images).where(images.c.dataset_id == dataset_id)))


def image_page(
    connection: Connection, dataset_id: int, among: Mapping[str, Collection[object]], limit: int, offset: int
) -> tuple[list[StoredImage], int]:
    query = select_images(images).where(images.c.dataset_id == dataset_id)
    rows, total = page(
        connection, query.where(*(images.c[k].in_(v) for k, v in among.items())), limit, offset
    )
    return as_images(rows), total


def by_digest(connection: Connection, dataset_id: int, digests: Collection[str]) -> dict[str, StoredImage]:
    query = select_images(images).where(images.c.dataset_id == dataset_id).order_by(None)
    return {
        image.digest: image
        for batch in batches(list(digests))
        for image in as_images(connection.execute(query.where(images.c.digest.in_(batch))))
    }


def all_digests(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(images.c.digest)).all()


def paths(connection: Connection, dataset_id: int) -> list[tuple[str, str]]:
    """Every (path, digest) that was uploaded."""
    own = select(images.c.file, images.c.digest).where(images.c.dataset_id == dataset_id)
    further = own.with_only_columns(aliases.c.file, images.c.digest).join_from(images, aliases)
    return [(file, digest) for file, digest in connection.execute(own.union_all(further))]


def save_images(connection: Connection, dataset_id: int, changed: Collection[StoredImage]) -> None:
    """Insert the images that have no id, and store the labels, groups and splits of the others."""
    new = [{name: getattr(i, name) for name in _FIXED + _SENT} | _annotations(i) for i in changed if not i.id]
    if new:
        connection.execute(insert(images).values(dataset_id=dataset_id), new)
    if known := [{"known_id": image.id} | _annotations(image) for image in changed if image.id]:
        connection.execute(update(images).where(images.c.id == bindparam("known_id")), known)


def add_aliases(connection: Connection, dataset_id: int, further: Collection[tuple[str, str]]) -> None:
    """Remember more (path, digest) pairs."""
    if further:
        known = by_digest(connection, dataset_id, {digest for _, digest in further})
        rows = [
            {"image_id": known[digest].id, "file_hash": _hash(file), "file": file} for file, digest in further
        ]
        connection.execute(upsert(connection, aliases).on_conflict_do_nothing(), rows)


def remove_image(connection: Connection, dataset_id: int, image: StoredImage) -> None:
    discard(connection, images, images.c.id == image.id)
    connection.execute(insert(deleted_images).values(dataset_id=dataset_id, digest_hash=_hash(image.digest)))


def deleted(connection: Connection, dataset_id: int, digests: Collection[str]) -> set[str]:
    """Those of the digests that were deleted from the dataset."""
    by_hash, column = {_hash(digest): digest for digest in digests}, deleted_images.c.digest_hash
    query = select(column).where(deleted_images.c.dataset_id == dataset_id)
    return {
        by_hash[found]
        for batch in batches(list(by_hash))
        for found in connection.scalars(query.where(column.in_(batch)))
    }


def forget_deleted(connection: Connection, dataset_id: int, digests: Collection[str]) -> None:
    query = delete(deleted_images).where(deleted_images.c.dataset_id == dataset_id)
    for batch in batches([_hash(digest) for digest in digests]):
        connection.execute(query.where(deleted_images.c.digest_hash.in_(batch)))


def secret(connection: Connection) -> bytes:
    return bytes(connection.execute(select(hash_key.c.secret)).scalar_one())
