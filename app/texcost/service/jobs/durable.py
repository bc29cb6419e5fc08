"""All use of DBOS. It remembers which steps of a job have run, and hands the rest to a live worker."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, SetEnqueueOptions
from dbos import error as dbos_errors
from sqlalchemy import Connection

from texcost.service.jobs.running import Call, Next, Running
from texcost.storage.database import FROZEN_WRITER_SECONDS, OUTAGES, Database

_APPLICATION = "texcost"
# DBOS would derive this from the source, and so strand at each upgrade the jobs that it interrupts.
# A workflow whose sequence of steps changes needs a new name instead.
_VERSION = "1"
_JOB, _TASK = "job", "task"
_UNFINISHED = ["ENQUEUED", "PENDING"]
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_MOST_RECOVERIES = 100
_MOST_BUSY_SHARES = 16
"""Each job that a worker has taken holds a thread."""


class Queue:
    """The side that submits jobs."""

    def __init__(self, database: Database) -> None:
        self._url = database.url
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def migrate(self) -> None:
        DBOS.migrate(self._url)

    def enqueue(self, connection: Connection, job_id: str, call: Call, share: str) -> None:
        """Each `share` has job slots of its own, and the same chance as any other of a free task slot."""
        options: Any = {
            "queue_name": _JOB,
            "workflow_name": _JOB,
            "workflow_id": job_id,
            "app_version": _VERSION,
            "queue_partition_key": share,
        }
        self._client.enqueue_in_transaction(connection, options, job_id, call, share)


class _Suspended(BaseException):
    """DBOS records any `Exception` as a workflow's outcome. This leaves the workflow to be run again."""


_running: set[tuple[str, int]] = set()
"""The workflows that this process is running, each with its thread."""


@contextmanager
def _tracked() -> Iterator[None]:
    _running.add(entry := (str(DBOS.workflow_id), threading.get_ident()))
    try:
        yield
    except OUTAGES as error:
        # DBOS waits for PostgreSQL to come back, but not for room on SQLite's disk.
        raise _Suspended from error
    finally:
        _running.discard(entry)


def _is_news(record: logging.LogRecord) -> bool:
    """DBOS reports each workflow of a cancelled job as a fault."""
    error = record.exc_info[1] if record.exc_info else None
    cancelled = isinstance(error, dbos_errors.DBOSAwaitedWorkflowCancelledError)
    return not cancelled and "was cancelled" not in str(record.msg)


def launch(
    database: Database,
    worker: str,
    open_job: Callable[[str], Running],
    run: Callable[[Running, Call], Next | None],
) -> None:
    """Start taking jobs in this process. `run` performs a step, trying again where that may help."""
    logging.getLogger("dbos").addFilter(_is_news)
    DBOS(
        config={
            "name": _APPLICATION,
            "system_database_url": database.url,
            "sys_db_pool_size": 8,
            "sys_db_idle_transaction_timeout_sec": FROZEN_WRITER_SECONDS,
            "application_version": _VERSION,
            "executor_id": worker,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "use_listen_notify": False,
            "log_level": "WARNING",
        }
    )

    @DBOS.step(name="perform")
    def perform(job_id: str, call: Call) -> Next | None:
        return run(open_job(job_id), call)

    @DBOS.workflow(name=_TASK, max_recovery_attempts=_MOST_RECOVERIES)
    @_tracked()
    def task(job_id: str, call: Call) -> None:
        perform(job_id, call)

    @DBOS.workflow(name=_JOB, max_recovery_attempts=_MOST_RECOVERIES)
    @_tracked()
    def job(job_id: str, call: Call, share: str = "earlier") -> None:
        report = open_job(job_id).throttled_report()
        while following := perform(job_id, call):
            tasks, stage, span = following["tasks"], following["stage"], following["span"]
            call = following["then"]
            if tasks:
                report(stage, 0, len(tasks), span)
            if len(tasks) == 1:
                perform(job_id, tasks[0])
                continue
            handles = []
            for place, each in enumerate(tasks, start=1):
                # Within a share, a small job's few tasks go before the later tasks of a large one.
                with SetEnqueueOptions(queue_partition_key=share, priority=place):
                    handles.append(DBOS.enqueue_workflow(_TASK, task, job_id, each))
            for done, handle in enumerate(handles, start=1):
                handle.get_result(polling_interval_sec=0.1)
                report(stage, done, len(tasks), span)

    DBOS.launch()


def size_queues(cores: int) -> None:
    """DBOS keeps one limit for all workers."""
    # Jobs mostly wait for their tasks. One task more than there are cores keeps the cores from waiting.
    jobs = max(2 * cores, 4)
    for name, slots, for_a_share in (_JOB, _MOST_BUSY_SHARES * jobs, jobs), (_TASK, cores + 1, cores + 1):
        queue = DBOS.retrieve_queue(name)
        if queue is None or queue.partition_worker_concurrency != for_a_share:
            DBOS.register_queue(
                name,
                worker_concurrency=slots,
                partition_worker_concurrency=for_a_share,
                polling_interval_sec=0.2,
                on_conflict="always_update",
            )


def unfinished_jobs() -> set[str]:
    found = DBOS.list_workflows(name=_JOB, status=_UNFINISHED, load_input=False, load_output=False)
    return {workflow.workflow_id for workflow in found}


def claims() -> dict[str, str]:
    """The worker that has taken each workflow that is under way."""
    found = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
    return {workflow.workflow_id: workflow.executor_id or "" for workflow in found}


def running_here() -> set[str]:
    return {workflow for workflow, _ in _running.copy()}


def run_again(workflows: Collection[str]) -> None:
    DBOS.resume_workflows(list(workflows))


def cancel(job_ids: Collection[str]) -> None:
    if job_ids:
        DBOS.cancel_workflows(list(job_ids), cancel_children=True)


def take_over_from(workers: Collection[str]) -> None:
    DBOS.recover_workflows(list(workers))


def forget_older_than(seconds: float) -> None:
    """Also the workflows of jobs that were deleted. They hold only numbers and options, and may wait."""
    before = datetime.fromtimestamp(max(time.time() - seconds, 0), UTC).isoformat()
    old = DBOS.list_workflows(
        name=_JOB, status=_ENDED, end_time=before, limit=500, load_input=False, load_output=False
    )
    # One at a time, since a statement takes a limited number of tasks.
    for workflow in old:
        DBOS.delete_workflow(workflow.workflow_id, delete_children=True)


def stop(seconds: int) -> None:
    DBOS.destroy(workflow_completion_timeout_sec=seconds)
