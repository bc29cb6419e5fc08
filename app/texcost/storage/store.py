"""The database and the blobs together: blobs are written before their rows, and deleted after them."""

import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, delete, insert, literal, select, update

from texcost.errors import Busy
from texcost.storage import blobs, database
from texcost.storage.blobs import Blobs, Content
from texcost.storage.database import Database, batches, now
from texcost.storage.schema import features, images, job_files, job_images, loose, models

OUTAGES = (*database.OUTAGES, *blobs.OUTAGES)

_LEASE_SECONDS = 3600
_BLOB_HOLDERS = (
    images.c.blob,
    images.c.mask_blob,
    job_images.c.blob,
    job_images.c.mask_blob,
    job_files.c.blob,
    models.c.blob,
)
_DIGEST_HOLDERS = (images.c.digest, job_images.c.digest)


@dataclass(frozen=True)
class Store:
    database: Database
    blobs: Blobs

    @contextmanager
    def write_with(self, contents: Mapping[str, Content]) -> Iterator[Connection]:
        """Store blobs by key, then open the transaction whose rows may refer to them.

        A lease keeps `sweep` off them meanwhile. Those that no row refers to in the end are swept later.
        """
        if not contents:
            with self.database.write() as connection:
                yield connection
            return
        lease = uuid.uuid4().hex
        with self.database.write() as connection:
            stored = _held(connection, _BLOB_HOLDERS, contents)
            spared = insert(loose).values(lease=lease, spared_until=now(connection) + _LEASE_SECONDS)
            connection.execute(spared, [{"blob": key} for key in contents])
        release = update(loose).where(loose.c.lease == lease).values(lease=None, spared_until=0)
        try:
            self.blobs.put({key: content for key, content in contents.items() if key not in stored})
            with self.database.write() as connection:
                if connection.execute(release).rowcount != len(contents):
                    raise Busy("Storing the files took too long, so they were discarded. Send them again.")
                yield connection
        except Exception:
            with self.database.write() as connection:
                connection.execute(release)
            raise

    def sweep(self) -> None:
        """Delete the loose blobs and features that nothing holds."""
        while True:
            with self.database.read() as connection:
                due = select(loose).where(loose.c.spared_until < now(connection)).limit(500)
                if connection.execute(due).first() is None:
                    return
            with self.database.write() as connection:
                rows = connection.execute(due).all()
                connection.execute(delete(loose).where(loose.c.id.in_([row.id for row in rows])))
                digests = {row.digest for row in rows if row.digest}
                digests -= _held(connection, _DIGEST_HOLDERS, digests)
                connection.execute(delete(features).where(features.c.digest.in_(digests)))
                keys = {row.blob for row in rows}
                # Inside the transaction, so that no upload of the same bytes can slip in between.
                self.blobs.delete(sorted(keys - _held(connection, (*_BLOB_HOLDERS, loose.c.blob), keys)))


def discard(connection: Connection, table: Table, where: ColumnElement[bool]) -> int:
    """Delete rows that refer to blobs, leaving those blobs for `Store.sweep`. Returns how many rows."""
    digest = table.c.get("digest", literal(None, loose.c.digest.type))
    for name in {"blob", "mask_blob"} & set(table.c.keys()):
        freed = select(table.c[name], digest, literal(0.0)).where(where, table.c[name].is_not(None))
        connection.execute(insert(loose).from_select(["blob", "digest", "spared_until"], freed))
    return connection.execute(delete(table).where(where)).rowcount


def _held(connection: Connection, holders: Collection[Column[Any]], values: Collection[str]) -> set[str]:
    unheld = set(values)
    for holder in holders:
        for batch in batches(list(unheld)):
            unheld -= set(connection.scalars(select(holder).where(holder.in_(batch))))
    return set(values) - unheld
