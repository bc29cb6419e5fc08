"""The database and the bucket together: files are written before their rows, and deleted after them."""

import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, delete, insert, literal, select, update

from texcost.errors import Busy
from texcost.storage import bucket, database
from texcost.storage.blobs import file_name, file_names
from texcost.storage.bucket import Bucket, Content
from texcost.storage.database import Database, batches, now
from texcost.storage.schema import blobs, features, images, job_files, job_images, litter, loose, models
from texcost.storage.scrubbing import scrub

OUTAGES = (*database.OUTAGES, *bucket.OUTAGES)

_WRITING_SECONDS = 3600
_BATCH = 500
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
    bucket: Bucket
    keep_deleted_seconds: float = 0

    @contextmanager
    def write_with(self, contents: Mapping[str, Content]) -> Iterator[Connection]:
        """Store blobs by key, then open the transaction whose rows may refer to them.

        A new file counts as litter until that transaction commits, so a writer that dies leaves none behind.
        """
        writer, written = secrets.token_hex(8), set[str]()
        try:
            # A third round is needed only if a blob that was there is swept while the others are written.
            while True:
                with self.database.write() as connection:
                    lacking = contents.keys() - file_names(connection, contents)
                    if not (unwritten := lacking - written):
                        _register(connection, writer, lacking, len(written))
                        yield connection
                        if unused := lacking - _held(connection, _BLOB_HOLDERS, lacking):
                            connection.execute(insert(loose), [{"blob": key} for key in unused])
                        return
                    files = {file_name(key, writer): contents[key] for key in unwritten}
                    draft = insert(litter).values(writer=writer, due=now(connection) + _WRITING_SECONDS)
                    connection.execute(draft, [{"name": name} for name in files])
                written |= unwritten
                self.bucket.put(files)
        except Exception:
            if written:
                with suppress(*OUTAGES), self.database.write() as connection:
                    _abandon(connection, litter.c.writer == writer)
            raise

    def sweep(self) -> None:
        """Delete the blobs and features that nothing holds. What an outage stops, the next sweep finishes."""
        with suppress(*OUTAGES):
            while self._release_loose():
                pass
            while self._delete_litter():
                pass

    def purge(self) -> None:
        """Sweep, and also scrub the database's file of the names that were deleted."""
        self.sweep()
        with suppress(*OUTAGES):
            scrub(self.database)

    def _release_loose(self) -> bool:
        some = select(loose).limit(_BATCH)
        with self.database.read() as connection:
            if connection.execute(some.limit(1)).first() is None:
                return False
        with self.database.write() as connection:
            rows = connection.execute(some).all()
            connection.execute(delete(loose).where(loose.c.id.in_([row.id for row in rows])))
            digests = {row.digest for row in rows if row.digest}
            digests -= _held(connection, _DIGEST_HOLDERS, digests)
            connection.execute(delete(features).where(features.c.digest.in_(digests)))
            keys = {row.blob for row in rows}
            if unheld := file_names(connection, keys - _held(connection, _BLOB_HOLDERS, keys)):
                connection.execute(delete(blobs).where(blobs.c.key.in_(unheld)))
                later = insert(litter).values(due=now(connection) + self.keep_deleted_seconds)
                connection.execute(later, [{"name": name} for name in unheld.values()])
        return True

    def _delete_litter(self) -> bool:
        with self.database.read() as connection:
            due = litter.c.due <= now(connection)
            rows = connection.execute(select(litter).where(due).limit(_BATCH)).all()
        if names := [row.name for row in rows if row.writer is None]:
            self.bucket.delete(names)
        if rows:
            with self.database.write() as connection:
                connection.execute(delete(litter).where(litter.c.name.in_(names)))
                # Only once this commits is it certain that their writer cannot register them after all.
                _abandon(connection, litter.c.writer.in_({row.writer for row in rows if row.writer}))
        return bool(rows)


def discard(connection: Connection, table: Table, where: ColumnElement[bool]) -> int:
    """Delete rows that refer to blobs, leaving those blobs for `Store.sweep`. Returns how many rows."""
    digest = table.c.get("digest", literal(None, loose.c.digest.type))
    for name in {"blob", "mask_blob"} & set(table.c.keys()):
        freed = select(table.c[name], digest).where(where, table.c[name].is_not(None))
        connection.execute(insert(loose).from_select(["blob", "digest"], freed))
    return connection.execute(delete(table).where(where)).rowcount


def _register(connection: Connection, writer: str, keys: Collection[str], written: int) -> None:
    """Make the writer's files of these keys the stored ones. Its others lost a race, and stay litter."""
    own, claimed = litter.c.writer == writer, 0
    for batch in batches([file_name(key, writer) for key in keys]):
        claimed += connection.execute(delete(litter).where(own, litter.c.name.in_(batch))).rowcount
    if claimed < len(keys):
        raise Busy("Storing the files took too long, so they were discarded. Send them again.")
    if keys:
        connection.execute(insert(blobs).values(writer=writer), [{"key": key} for key in keys])
    if claimed < written:
        _abandon(connection, own)


def _abandon(connection: Connection, where: ColumnElement[bool]) -> None:
    connection.execute(update(litter).where(where).values(writer=None, due=0))


def _held(connection: Connection, holders: Collection[Column[Any]], values: Collection[str]) -> set[str]:
    unheld = set(values)
    for holder in holders:
        for batch in batches(list(unheld)):
            unheld -= set(connection.scalars(select(holder).where(holder.in_(batch))))
    return set(values) - unheld
