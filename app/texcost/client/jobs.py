"""Following a job to its result."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Generic

from texcost.client.connection import Connection, ReplyType, route
from texcost.errors import TexcostError
from texcost.service.replies import Job

_RECONNECT_SECONDS = 0.5


class JobFailed(TexcostError):
    """The job failed or was cancelled."""

    def __init__(self, job: Job) -> None:
        ending = "failed" if job.state == "failed" else "was stopped"
        super().__init__(f"Job {job.id} " + (f"{ending}: {job.error}" if job.error else f"was {job.state}."))
        self.job = job


def watch(connection: Connection, job_id: str) -> Iterator[Job]:
    """The job after each change, until it ends. It is followed across a restart of the server."""
    while True:
        yield (job := connection.ask(Job, "GET", route("jobs", job_id)))
        for data in () if job.finished else connection.events(route("jobs", job_id, "events")):
            yield (job := connection.parse(Job, data))
        if job.finished:
            return
        time.sleep(_RECONNECT_SECONDS)


@dataclass(frozen=True)
class Pending(Generic[ReplyType]):
    """A job that has been started. It goes on whether or not anyone waits."""

    job: Job
    """As it was when it was accepted."""
    _kind: type[ReplyType]
    _connection: Connection

    def result(self, progress: Callable[[Job], None] | None = None) -> ReplyType:
        """Wait for the end, calling `progress` at each change. Raises JobFailed unless it succeeded."""
        for job in watch(self._connection, self.job.id):
            if progress:
                progress(job)
        if job.state != "succeeded":
            raise JobFailed(job)
        return self._kind.model_validate(job.result)

    def save(self, name: str, destination: str | PathLike[str]) -> Path:
        """Wait for the end, and write one of the job's files."""
        self.result()
        return self._connection.download(route("jobs", self.job.id, "files", name), destination)
