"""Jobs as their callers see them: submitting, watching, cancelling and deleting."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from texcost.errors import Busy, Conflict, NotFound
from texcost.service.core import Service
from texcost.service.keys import Caller
from texcost.service.replies import Job, Kind, State
from texcost.service.vocabulary import Page, Paging, split_reference
from texcost.storage import datasets, jobs, versions
from texcost.storage.blobs import key_of
from texcost.storage.database import Record
from texcost.storage.scrubbing import request_scrub


class JobQuery(Paging):
    state: State | None = None
    kind: Kind | None = Field(default=None)


@dataclass(frozen=True)
class Origin:
    caller: Caller
    idempotency_key: str | None = None


@dataclass(frozen=True)
class Order:
    """A checked request, with all that it refers to pinned down."""

    details: BaseModel
    dataset: str | None = None
    """The job gets a snapshot of its images."""
    models: Sequence[str] = ()
    """Each "name@version" becomes a file of the job, under that name."""
    large: bool = False
    """Large jobs queue apart from the same key's small ones."""


@dataclass(frozen=True)
class Submission:
    kind: Kind
    subject: str
    request: BaseModel
    inputs: Mapping[str, IO[bytes]] = field(default_factory=dict)
    """Each becomes a file of the job, under its name."""


def submit(service: Service, submission: Submission, origin: Origin, check: Callable[[], Order]) -> Job:
    """Queue a job, or return the one that the same idempotency key started."""
    blobs = {name: key_of(content) for name, content in submission.inputs.items()}
    asked = f"{submission.kind} {submission.subject} {submission.request.model_dump_json()} {blobs}"
    fingerprint = hashlib.sha256(asked.encode()).hexdigest()
    key = origin.idempotency_key and f"{origin.caller.name} {origin.idempotency_key}"
    with service.database.read() as connection:
        if earlier := _admit(service, connection, origin.caller, key, fingerprint):
            return Job.model_validate(earlier)
    order, job_id = check(), uuid.uuid4().hex
    queue = service.queue
    with service.store.write_with(
        {blobs[name]: data for name, data in submission.inputs.items()}
    ) as connection:
        if earlier := _admit(service, connection, origin.caller, key, fingerprint):
            return Job.model_validate(earlier)
        jobs.add(
            connection,
            id=job_id,
            kind=submission.kind,
            subject=submission.subject,
            dataset=order.dataset,
            details=order.details.model_dump_json(),
            idempotency_key=key,
            fingerprint=fingerprint,
            created_by=origin.caller.name,
        )
        if order.dataset:
            jobs.take_snapshot(connection, job_id, datasets.find(connection, order.dataset).id)
        for reference in order.models:
            blobs[reference] = versions.find_model(connection, *split_reference(reference)).blob
        for name, blob in blobs.items():
            jobs.add_file(connection, job_id, name, blob, is_result=False)
        share = f"{origin.caller.name} {submission.kind} {'large' if order.large else 'small'}"
        queue.enqueue(connection, job_id, {"step": submission.kind, "arguments": {}}, share)
        return Job.model_validate(jobs.find(connection, job_id))


def _admit(
    service: Service, connection: Connection, caller: Caller, key: str | None, fingerprint: str
) -> Record | None:
    if earlier := jobs.with_idempotency_key(connection, key) if key else None:
        if earlier.fingerprint != fingerprint:
            raise Conflict(
                f"This Idempotency-Key started job {earlier.id} from another request. Use a new key."
            )
        return earlier
    most = service.settings.max_queued_jobs
    if (free := most - jobs.count_unfinished(connection)) <= 0:
        raise Busy(f"{most} jobs are queued or running, which is TEXCOST_MAX_QUEUED_JOBS. Try again later.")
    if not caller.may("train") and (own := jobs.count_unfinished(connection, created_by=caller.name)) >= free:
        raise Busy(
            f"This key has {own} jobs queued or running, and the rest of TEXCOST_MAX_QUEUED_JOBS is kept "
            "for other keys. Try again later."
        )
    return None


def get(service: Service, job_id: str, caller: Caller) -> Job:
    """A key that may only predict sees no job but its own."""
    with service.database.read() as connection:
        return Job.model_validate(jobs.find(connection, job_id, **_visible_to(caller)))


def listed(service: Service, query: JobQuery, caller: Caller) -> Page[Job]:
    equal = query.model_dump(include={"state", "kind"}, exclude_none=True) | _visible_to(caller)
    with service.database.read() as connection:
        rows, total = jobs.listed(connection, equal, query.limit, query.offset)
    return Page[Job](items=rows, total=total)


def cancel(service: Service, job_id: str, caller: Caller) -> Job:
    with service.database.write() as connection:
        job = jobs.find(connection, job_id, **_visible_to(caller))
        if not jobs.finish(connection, job_id, "cancelled") and job.state != "cancelled":
            raise Conflict(f"The job has already {job.state}, so there is nothing to cancel.")
        return Job.model_validate(jobs.find(connection, job_id))


def delete(service: Service, job_id: str, caller: Caller) -> None:
    with service.database.write() as connection:
        job = jobs.find(connection, job_id, **_visible_to(caller))
        if job.state in jobs.UNFINISHED:
            raise Conflict(f"The job is {job.state}. Cancel it, or wait for its end, before you delete it.")
        jobs.remove(connection, [job_id])
        request_scrub(connection)
    service.store.sweep()


def result_file(service: Service, job_id: str, name: str, caller: Caller) -> Iterator[bytes]:
    job = get(service, job_id, caller)
    if job.state != "succeeded":
        raise Conflict(f"The job's state is '{job.state}'. It has files only once it has succeeded.")
    with service.database.read() as connection:
        files = jobs.files(connection, job_id)
    if name not in files:
        raise NotFound(f"The job has no file '{name}'. It has: {', '.join(sorted(files)) or 'none'}.")
    return service.blobs.stream(files[name])


def _visible_to(caller: Caller) -> dict[str, str]:
    return {} if caller.may("train") else {"created_by": caller.name}
