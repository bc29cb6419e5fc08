"""A job as its steps see it. A step may run more than once, and in any worker."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict, TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection

from texcost.service.core import OUTAGES, Service
from texcost.storage import jobs
from texcost.storage.blobs import Content, key_of
from texcost.storage.datasets import StoredImage

Details = TypeVar("Details", bound=BaseModel)

_REPORT_SECONDS = 0.25


class Call(TypedDict):
    step: str
    """A name in the table of steps."""
    arguments: dict[str, Any]
    """Never the name of a file or a group: DBOS keeps these after their dataset is deleted."""


class Next(TypedDict):
    """What follows a step: tasks that workers share, and then one more step."""

    tasks: list[Call]
    stage: str
    span: tuple[float, float]
    """The job's progress before and after the tasks."""
    then: Call


def call(step: str, **arguments: object) -> Call:
    return {"step": step, "arguments": arguments}


class Ended(Exception):
    """The job was cancelled, or another run of the step has finished it."""


@dataclass(frozen=True)
class Running:
    service: Service
    id: str

    def details(self, kind: type[Details]) -> Details:
        with self._read() as connection:
            text = jobs.details(connection, self.id)
        return kind.model_validate_json(text)

    def images(self, ids: list[int] | None = None) -> list[StoredImage]:
        """The dataset as it was when the job was submitted."""
        with self._read() as connection:
            return jobs.snapshot(connection, self.id, ids)

    @cached_property
    def files(self) -> dict[str, str]:
        """Blobs by name."""
        with self._read() as connection:
            return jobs.files(connection, self.id)

    def progress(self, start: float, end: float) -> Callable[..., None]:
        """Reports stages that together take the job from `start` to `end`. Each gets half of what is left."""
        spans: dict[str, tuple[float, float]] = {}
        latest: Sequence[float] = ()
        throttled = self.throttled_report()

        def report(stage: str, done: int, most: int, curve: Sequence[float] = ()) -> None:
            nonlocal start, latest
            if stage not in spans:
                spans[stage] = start, (start := (start + end) / 2)
            latest = curve or latest
            throttled(stage, done, most, spans[stage], latest)

        return report

    def throttled_report(self) -> Callable[..., None]:
        """`report`, for each new stage and otherwise a few times a second."""
        stages: set[str] = set()
        due = 0.0

        def report(stage: str, *facts: Any) -> None:
            nonlocal due
            if stage not in stages or time.monotonic() >= due:
                self.report(stage, *facts)
                stages.add(stage)
                due = time.monotonic() + _REPORT_SECONDS

        return report

    def report(
        self, stage: str, done: int, most: int, span: tuple[float, float], curve: Sequence[float] = ()
    ) -> None:
        """Progress is not worth failing for."""
        progress = span[0] + (span[1] - span[0]) * done / max(most, 1)
        with suppress(*OUTAGES), self.service.database.write() as connection:
            jobs.report(connection, self.id, stage, done, most, progress)
            if curve:
                jobs.report_curve(connection, self.id, curve)

    @contextmanager
    def write(self, contents: Mapping[str, Content] | None = None) -> Iterator[Connection]:
        """A transaction that opens only while the job is running, after storing blobs by key."""
        with self.service.store.write_with(contents or {}) as connection:
            self._require_running(connection)
            yield connection

    def keep(self, files: Mapping[str, Content], result: BaseModel | None = None) -> None:
        """Store files by name for later steps. With a `result`, end the job and keep them for its caller."""
        blobs = {name: key_of(content) for name, content in files.items()}
        with self.write({blobs[name]: content for name, content in files.items()}) as connection:
            for name, blob in blobs.items():
                jobs.add_file(connection, self.id, name, blob, is_result=result is not None)
            if result is not None:
                self.succeed(connection, result.model_dump(mode="json") | {"files": sorted(files)})

    def succeed(self, connection: Connection, result: Mapping[str, Any]) -> None:
        jobs.finish(connection, self.id, "succeeded", result)

    def fail(self, error: str) -> None:
        with self.service.database.write() as connection:
            jobs.finish(connection, self.id, "failed", error=error)

    def is_wanted(self) -> bool:
        """False once the job has ended. An outage is no reason to drop work."""
        with suppress(*OUTAGES), self.service.database.read() as connection:
            return jobs.is_unfinished(connection, self.id)
        return True

    @contextmanager
    def _read(self) -> Iterator[Connection]:
        """An ended job has let go of its images and files, so what was read of it is not whole."""
        with self.service.database.read() as connection:
            yield connection
            self._require_running(connection)

    def _require_running(self, connection: Connection) -> None:
        if not jobs.is_unfinished(connection, self.id):
            raise Ended
