"""Named files in a folder or in S3. A name is written once and never used again."""

import ctypes
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Protocol

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, from_url

from texcost.errors import InvalidInput
from texcost.storage.room import require_room

if TYPE_CHECKING:
    from obstore.store import RetryConfig

OUTAGES = (BaseError, OSError)
"""What a full or unreachable bucket raises. A name that it lacks raises `FileNotFoundError`."""

Content = bytes | IO[bytes]

_CHUNK_BYTES = 1 << 20

_SYNCFS = getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)
"""Linux's sync of one whole file system. For many small files it costs a tenth of syncing each."""
_FEW_FILES = 32


class Bucket(Protocol):
    def check(self) -> None:
        """Raises unless the bucket can be reached."""

    def put(self, contents: Mapping[str, Content]) -> None:
        """All of them are on disk when this returns."""

    def read(self, names: Sequence[str]) -> Iterator[bytes]: ...

    def stream(self, name: str) -> Iterator[bytes]: ...

    def as_file(self, name: str) -> AbstractContextManager[Path]:
        """A local path from which a large file can be read piece by piece."""

    def delete(self, names: Sequence[str]) -> None:
        """Those that do not exist are passed over."""


def open_bucket(url: str) -> Bucket:
    if "://" not in url:
        return _Folder(Path(url))
    if not url.startswith("file:") and "@" in url:
        raise InvalidInput(
            "TEXCOST_BLOB_URL must hold no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    # obstore would go on trying for three minutes, while a caller waits for its 503.
    patience: RetryConfig = {"max_retries": 5, "retry_timeout": timedelta(seconds=20)}
    store = from_url(url, mkdir=True) if url.startswith("file:") else from_url(url, retry_config=patience)
    return _Folder(Path(store.prefix or "/")) if isinstance(store, LocalStore) else _Remote(store)


class _Folder:
    """obstore does not sync, and a writer that is killed leaves it a draft under a name that nobody knows."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder
        # Concurrent syncs share the disk's journal commits.
        self._threads = ThreadPoolExecutor(16, thread_name_prefix="bucket")

    def check(self) -> None:
        if not os.access(self._folder, os.R_OK | os.W_OK | os.X_OK):
            raise PermissionError(f"this user may not write to {self._folder}")

    def put(self, contents: Mapping[str, Content]) -> None:
        size = sum(len(each) if isinstance(each, bytes) else each.seek(0, 2) for each in contents.values())
        require_room(self._folder, size)
        # Opened first, since syncfs reports the write errors that came after its descriptor was opened.
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            if _SYNCFS and len(contents) > _FEW_FILES:
                for name, content in contents.items():
                    self._put(name, content, sync=False)
                if _SYNCFS(descriptor):
                    raise OSError(ctypes.get_errno(), f"The disk that holds {self._folder} failed to sync")
            else:
                _finish_all(self._threads, self._put, contents)
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def _put(self, name: str, content: Content, sync: bool = True) -> None:
        with open(f"{self._folder}/{name}", "xb", opener=partial(os.open, mode=0o660)) as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                content.seek(0)
                shutil.copyfileobj(content, file, _CHUNK_BYTES)
            if sync:
                file.flush()
                os.fsync(file.fileno())

    def read(self, names: Sequence[str]) -> Iterator[bytes]:
        return ((self._folder / name).read_bytes() for name in names)

    def stream(self, name: str) -> Iterator[bytes]:
        def chunks(file: IO[bytes]) -> Iterator[bytes]:
            with file:
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk

        return chunks((self._folder / name).open("rb"))

    def as_file(self, name: str) -> AbstractContextManager[Path]:
        return nullcontext((self._folder / name).resolve(strict=True))

    def delete(self, names: Sequence[str]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)


class _Remote:
    """Concurrent requests hide the network's latency."""

    _READ_AHEAD = 8

    def __init__(self, store: ObjectStore) -> None:
        self._store = store
        self._threads = ThreadPoolExecutor(16, thread_name_prefix="bucket")

    def check(self) -> None:
        # Under a prefix that holds nothing, so that the list is short.
        obstore.list_with_delimiter(self._store, "check")

    def put(self, contents: Mapping[str, Content]) -> None:
        _finish_all(self._threads, self._put, contents)

    def _put(self, name: str, content: Content) -> None:
        if not isinstance(content, bytes):
            content.seek(0)
        obstore.put(self._store, name, content)

    def read(self, names: Sequence[str]) -> Iterator[bytes]:
        for start in range(0, len(names), self._READ_AHEAD):
            yield from self._threads.map(self._read, names[start : start + self._READ_AHEAD])

    def _read(self, name: str) -> bytes:
        return bytes(obstore.get(self._store, name).bytes())

    def stream(self, name: str) -> Iterator[bytes]:
        return map(bytes, obstore.get(self._store, name).stream(_CHUNK_BYTES))

    @contextmanager
    def as_file(self, name: str) -> Iterator[Path]:
        # It has no name in any folder, so a process that is killed leaves no copy behind.
        with TemporaryFile() as copy:
            copy.writelines(self.stream(name))
            copy.seek(0)
            yield Path(f"/dev/fd/{copy.fileno()}")

    def delete(self, names: Sequence[str]) -> None:
        list(self._threads.map(self._delete, names))

    def _delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            obstore.delete(self._store, name)


def _finish_all(
    threads: ThreadPoolExecutor, put: Callable[[str, Content], None], contents: Mapping[str, Content]
) -> None:
    """After a failure too, no write is still going on, so that what was written can be deleted."""
    writes = [threads.submit(put, name, content) for name, content in contents.items()]
    for write in wait(writes, return_when=FIRST_EXCEPTION).not_done:
        write.cancel()
    wait(writes)
    for write in writes:
        if not write.cancelled():
            write.result()
