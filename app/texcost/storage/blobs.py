"""Files kept once under the SHA-256 of their content, in a folder or in S3."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

OUTAGES = (BaseError, OSError)
"""What a full or unreachable store raises."""

Content = bytes | IO[bytes]


def key_of(content: Content) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    content.seek(0)
    digest = hashlib.sha256()
    while chunk := content.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()


class Blobs:
    def __init__(self, url: str) -> None:
        self._store = from_url(url) if "://" in url else LocalStore(url, mkdir=True)
        prefix = self._store.prefix if isinstance(self._store, LocalStore) else None
        self._folder = None if prefix is None else Path(prefix)
        # Concurrent syncs share the disk's journal commits, and concurrent requests hide S3's latency.
        self._threads = ThreadPoolExecutor(16, thread_name_prefix="blobs")

    def put(self, contents: Mapping[str, Content]) -> None:
        """Store each content under its key. All of them are on disk when this returns."""
        list(self._threads.map(self._put, contents, contents.values()))
        if contents and self._folder:
            _sync(self._folder)

    def _put(self, key: str, content: Content) -> None:
        if not isinstance(content, bytes):
            content.seek(0)
        obstore.put(self._store, key, content)
        if self._folder:
            _sync(self._folder / key)

    def get(self, key: str) -> bytes:
        if self._folder:
            return (self._folder / key).read_bytes()
        return bytes(obstore.get(self._store, key).bytes())

    def stream(self, key: str) -> Iterator[bytes]:
        return map(bytes, obstore.get(self._store, key).stream(1 << 20))

    @contextmanager
    def as_file(self, key: str) -> Iterator[Path]:
        """A local path from which a large blob can be read piece by piece."""
        if self._folder:
            yield self._folder / key
            return
        with NamedTemporaryFile() as copy:
            copy.writelines(self.stream(key))
            copy.flush()
            yield Path(copy.name)

    def delete(self, keys: Sequence[str]) -> None:
        list(self._threads.map(self._delete, keys))

    def _delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            obstore.delete(self._store, key)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
