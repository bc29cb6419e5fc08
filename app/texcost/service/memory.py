"""One budget for the images that are in memory, shared by the processes that share a data folder."""

import ctypes
import fcntl
import os
import re
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TypeVar

from texcost.errors import Busy
from texcost.imaging.memory import CLAIM, Claim

T = TypeVar("T")

_FREE_SHARE = 128
"""Work that needs less than this share of the budget takes no ticket. The threads are few enough."""
_POLL_SECONDS = 0.01
_TURN_SECONDS = 2
"""A ticket that waits holds up those behind it. After this long, it lets a much smaller one pass."""
_MOST_KEPT_BYTES = 4 << 20
_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8


class _MustWait(BaseException):
    """Unwinds the work. It is no `Exception`, which decoders would take for damage."""


class _Ticket:
    """A file named by its place in the queue and its bytes. Its lock dies with its process."""

    def __init__(self, folder: Path, size: int) -> None:
        self.size = size
        queue = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(queue, fcntl.LOCK_EX)
            self._place = 1 + max((place for place, _ in _queue(folder)), default=0)
            self._folder, self._path = folder, folder / f"{self._place}-{size}"
            self._file = self._path.open("xb", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX)
        finally:
            os.close(queue)

    def fits(self, total: int) -> bool:
        """Whether the total covers this ticket and all that are ahead of it."""
        ahead = [(place, size) for place, size in _queue(self._folder) if place < self._place]
        held = sum(size for place, size in ahead if _is_held(self._folder / f"{place}-{size}"))
        return held + self.size <= total

    def holds_up_small_work(self) -> bool:
        return any(place > self._place and 2 * size < self.size for place, size in _queue(self._folder))

    def close(self) -> None:
        with self._file:
            self._path.unlink(missing_ok=True)


def _queue(folder: Path) -> list[tuple[int, int]]:
    """The place and the size of each ticket."""
    names = (re.fullmatch(r"(\d+)-(\d+)", entry.name) for entry in os.scandir(folder))
    return [(int(name[1]), int(name[2])) for name in names if name]


def _is_held(ticket: Path) -> bool:
    try:
        with ticket.open("rb", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            ticket.unlink()
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@dataclass(frozen=True)
class MemoryBudget:
    folder: Path
    total: int
    patience_seconds: float = 60

    @property
    def free_bytes(self) -> int:
        return self.total // _FREE_SHARE

    def run(self, work: Callable[[], T], /, stored: bool = False) -> T:
        """Do the work on one image, which says through `texcost.imaging.memory` what it is about to hold.

        Nobody waits while holding memory, so nothing can deadlock: work that cannot have more at once is
        unwound, and started again when there is enough. A `stored` image was accepted under the limits of
        its day, so it is not refused now. If it needs more than the total, it runs alone.
        """
        tickets: list[_Ticket] = []
        wanted = self.free_bytes

        def reserve(size: int) -> None:
            nonlocal wanted
            if (size := min(size, self.total)) > wanted:
                wanted = size
                tickets.append(_Ticket(self.folder, size - sum(each.size for each in tickets)))
                if not tickets[-1].fits(self.total):
                    raise _MustWait

        while True:
            token = CLAIM.set(Claim(reserve, limited=not stored))
            try:
                with suppress(_MustWait):
                    return work()
            finally:
                CLAIM.reset(token)
                _give_back(tickets, trim=wanted > self.total // 8)
            tickets.append(self._wait_for(wanted))

    def _wait_for(self, size: int) -> _Ticket:
        deadline = time.monotonic() + self.patience_seconds
        while time.monotonic() < deadline:
            with ExitStack() as cleanup:
                ticket = cleanup.enter_context(closing(_Ticket(self.folder, size)))
                turn_end = time.monotonic() + _TURN_SECONDS
                while (now := time.monotonic()) < deadline:
                    if ticket.fits(self.total):
                        cleanup.pop_all()
                        return ticket
                    if now > turn_end and ticket.holds_up_small_work():
                        break
                    time.sleep(_POLL_SECONDS)
        raise Busy("Other images hold all the memory of TEXCOST_MAX_BYTES_IN_FLIGHT. Try again shortly.")


def _give_back(tickets: list[_Ticket], trim: bool) -> None:
    if trim:
        trim_heap()
    while tickets:
        tickets.pop().close()


def trim_heap() -> None:
    """glibc keeps what was freed in blocks of up to 32 MiB, where no other process can use it."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)


def limit_arenas(cores: int) -> None:
    """glibc would make eight heaps a core, each with 64 MiB of addresses and its own freed blocks."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, cores)


def set_aside(data: bytes) -> bytes | IO[bytes]:
    """What to keep of a file once its claim has ended. A large one moves to the spool until it is dropped."""
    if len(data) <= _MOST_KEPT_BYTES:
        return data
    file = TemporaryFile()  # noqa: SIM115
    file.write(data)
    return file
