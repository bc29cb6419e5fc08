"""Reading files by key, which is the SHA-256 of their content."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, bindparam, select

from texcost.errors import NotFound
from texcost.storage.bucket import Bucket, Content
from texcost.storage.database import Database, batches
from texcost.storage.schema import blobs

__all__ = ["Blobs", "Content", "file_name", "file_names", "key_of"]

_WRITERS = select(blobs.c.key, blobs.c.writer).where(blobs.c.key.in_(bindparam("keys", expanding=True)))


def key_of(content: Content) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    content.seek(0)
    digest = hashlib.sha256()
    while chunk := content.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()


def file_name(key: str, writer: str) -> str:
    """Bytes that are stored again get a new name, so that no deletion, however late it lands, hits them."""
    return f"{key}-{writer}"


def file_names(connection: Connection, keys: Collection[str]) -> dict[str, str]:
    """The name in the bucket of each key that is stored."""
    return {
        key: file_name(key, writer)
        for batch in batches(list(keys))
        for key, writer in connection.execute(_WRITERS, {"keys": batch})
    }


def _check(key: str, found: str) -> None:
    if found != key:
        raise NotFound(f"The stored file {key} is damaged. Restore it from a backup.")


@dataclass(frozen=True)
class Blobs:
    database: Database
    bucket: Bucket

    def get(self, key: str) -> bytes:
        [content] = self.each([key])
        return content

    def each(self, keys: Sequence[str]) -> Iterator[bytes]:
        """The contents in order, which is quicker than one by one."""
        with self._names(keys) as names:
            for key, content in zip(keys, self.bucket.read(names), strict=True):
                _check(key, key_of(content))
                yield content

    def stream(self, key: str) -> Iterator[bytes]:
        """A damaged file raises at its end, which breaks the download off."""

        def checked(chunks: Iterator[bytes]) -> Iterator[bytes]:
            digest = hashlib.sha256()
            for chunk in chunks:
                digest.update(chunk)
                yield chunk
            _check(key, digest.hexdigest())

        with self._names([key]) as [name]:
            return checked(self.bucket.stream(name))

    @contextmanager
    def as_file(self, key: str) -> Iterator[Path]:
        """A local path from which a large blob can be read piece by piece."""
        with ExitStack() as cleanup:
            with self._names([key]) as [name]:
                path = cleanup.enter_context(self.bucket.as_file(name))
            yield path

    @contextmanager
    def _names(self, keys: Sequence[str]) -> Iterator[list[str]]:
        missing = NotFound(
            "A stored file is gone. Unless it has just been deleted, check that every process has the same "
            "TEXCOST_BLOB_URL, or restore the files from a backup."
        )
        with self.database.read() as connection:
            names = file_names(connection, keys)
        if not names.keys() >= set(keys):
            raise missing
        try:
            yield [names[key] for key in keys]
        except FileNotFoundError:
            raise missing from None
