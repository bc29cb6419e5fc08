"""Where the files of one request wait. They share one temporary file, and so one descriptor."""

import io
import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any, BinaryIO, cast

from anyio import to_thread

from texcost.imaging.file_part import FilePart
from texcost.storage.room import require_room

UNSPOOLED_BYTES = 1 << 20
"""A body up to this size stays in memory."""
_LONGEST_READ = 1 << 30
"""One system call reads less than 2 GiB."""


class Spool:
    """Bytes end to end: in memory while they are few, and then in a file that has no name."""

    def __init__(self) -> None:
        self.size = 0
        self._buffer = bytearray()
        self._file: IO[bytes] | None = None
        self._cleanup = ExitStack()

    def write(self, data: bytes | memoryview) -> None:
        self._buffer += data
        self.size += len(data)

    async def spill(self) -> None:
        if len(self._buffer) > UNSPOOLED_BYTES:
            await to_thread.run_sync(self._flush)

    async def finish(self) -> None:
        if self._file:
            await to_thread.run_sync(self._flush)

    def _flush(self) -> None:
        self._file = self._file or self._cleanup.enter_context(TemporaryFile())  # noqa: SIM115
        require_room(Path(gettempdir()), len(self._buffer))
        self._file.write(self._buffer)
        self._file.flush()
        self._buffer.clear()

    def part(self, start: int, end: int) -> BinaryIO:
        if self._file:
            return cast(BinaryIO, _Part(self._file, start, end - start))
        return io.BytesIO(memoryview(self._buffer)[start:end])

    async def close(self) -> None:
        self._buffer = bytearray()
        if self._file:
            await to_thread.run_sync(self._cleanup.close)


class _Part(FilePart):
    """Threads may read different parts at once."""

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        data = b"".join(
            os.pread(self._file.fileno(), min(_LONGEST_READ, end - place), self._start + place)
            for place in range(self._position, end, _LONGEST_READ)
        )
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        view, count = memoryview(buffer).cast("B"), 0
        while data := self.read(min(len(view) - count, UNSPOOLED_BYTES)):
            view[count : count + len(data)] = data
            count += len(data)
        return count
