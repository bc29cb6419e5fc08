"""Routes for watching, cancelling and deleting jobs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic
from typing import Annotated

from anyio import to_thread
from fastapi import Depends, Path, Query, Response
from fastapi.sse import EventSourceResponse

from texcost.api.routing import TheCaller, TheService, download, needs, new_router
from texcost.errors import NotFound
from texcost.service.core import Service
from texcost.service.jobs import ledger
from texcost.service.jobs.ledger import JobQuery
from texcost.service.keys import Caller
from texcost.service.replies import Job
from texcost.service.vocabulary import NAME_PATTERN, Page

router = new_router("jobs")

JobId = Annotated[str, Path(pattern=NAME_PATTERN, description="The `id` of the reply that started the job.")]
Wait = Annotated[
    float, Query(ge=0, le=86_400, description="Hold the reply until the job ends, or for this many seconds.")
]

_POLL_SECONDS = 0.1


async def follow(service: Service, job: Job, caller: Caller, seconds: float) -> AsyncIterator[Job]:
    """The job now and after each change, until it ends, the time is up or the server stops.

    Between looks, nothing is held.
    """
    deadline = monotonic() + seconds
    yield job
    while not job.finished and not service.stopping.is_set() and (left := deadline - monotonic()) > 0:
        await asyncio.sleep(min(_POLL_SECONDS, left))
        if (latest := await to_thread.run_sync(ledger.get, service, job.id, caller)) != job:
            yield (job := latest)


async def waited(service: Service, job: Job, caller: Caller, seconds: float) -> Job:
    async for latest in follow(service, job, caller, seconds):
        job = latest
    return job


def _job(id: JobId, service: TheService, caller: TheCaller) -> Job:
    return ledger.get(service, id, caller)


TheJob = Annotated[Job, Depends(_job)]


@router.get("/jobs", openapi_extra=needs("predict"))
def list_jobs(query: Annotated[JobQuery, Query()], service: TheService, caller: TheCaller) -> Page[Job]:
    """Newest first, and without their results. A `predict` key sees only its own."""
    return ledger.listed(service, query, caller)


@router.get("/jobs/{id}", openapi_extra=needs("predict"))
async def get_job(job: TheJob, service: TheService, caller: TheCaller, wait: Wait = 0) -> Job:
    return await waited(service, job, caller, wait)


@router.get("/jobs/{id}/events", response_class=EventSourceResponse, openapi_extra=needs("predict"))
async def job_events(job: TheJob, service: TheService, caller: TheCaller) -> AsyncIterator[Job]:
    """Server-sent events: the job after each change. The stream closes when the job ends."""
    # The job may end and be deleted between two looks.
    with suppress(NotFound):
        async for latest in follow(service, job, caller, float("inf")):
            yield latest


@router.post("/jobs/{id}/cancel", openapi_extra=needs("predict"))
def cancel_job(id: JobId, service: TheService, caller: TheCaller) -> Job:
    """Once this has answered, the job publishes nothing."""
    return ledger.cancel(service, id, caller)


@router.delete("/jobs/{id}", status_code=204, openapi_extra=needs("predict"))
def delete_job(id: JobId, service: TheService, caller: TheCaller) -> None:
    """Delete an ended job and its files. A model that it trained stays. A `predict` key deletes its own."""
    ledger.delete(service, id, caller)


@router.get(
    "/jobs/{id}/files/{name}",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}},
    openapi_extra=needs("predict"),
)
def get_job_file(
    id: JobId,
    name: Annotated[str, Path(pattern=NAME_PATTERN, description="One of the result's `files`.")],
    service: TheService,
    caller: TheCaller,
) -> Response:
    return download(name, ledger.result_file(service, id, name, caller))
