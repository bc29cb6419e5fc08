"""The worker process: it takes jobs, shows that it is alive, and tidies up after those that are not."""

import logging
import os
import signal
import socket
import threading
import uuid
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from texcost.service.core import OUTAGES, Service
from texcost.service.jobs import durable
from texcost.service.jobs.children import Children
from texcost.service.jobs.running import Running
from texcost.storage import jobs

log = logging.getLogger(__name__)


def work(service: Service) -> NoReturn:
    """Run until SIGTERM or SIGINT. The database must be migrated."""
    settings, stopping = service.settings, threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: stopping.set())
    worker = f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    children = Children(settings)
    _beat(service, worker)
    durable.launch(service.database, worker, settings.cores, partial(Running, service), children.run)
    heart = _repeat(partial(_beat, service, worker), settings.worker_silence_seconds / 6, stopping)
    _repeat(partial(_take_over, service, worker), 1, stopping)
    _repeat(partial(_reconcile, service), 1, stopping)
    _repeat(partial(_tidy, service), 2, stopping)
    log.info("The worker is taking jobs", extra={"worker": worker, "cores": settings.cores})
    while not stopping.wait(1):
        pass
    try:
        durable.stop(settings.shutdown_seconds)
        heart.join(settings.shutdown_seconds)
        _beat(service, worker, alive=False)
    finally:
        # Steps that are still running must leave no trace, so that another worker repeats them.
        os._exit(0)


def _repeat(chore: Callable[[], None], seconds: float, stopping: threading.Event) -> threading.Thread:
    def loop() -> None:
        while not stopping.wait(seconds):
            try:
                chore()
            except OUTAGES as error:
                log.warning("The database or the blob store failed", extra={"error": type(error).__name__})
            except Exception:
                if not stopping.is_set():
                    log.exception("A chore failed")

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread


def _beat(service: Service, worker: str, alive: bool = True) -> None:
    with service.database.write() as connection:
        jobs.beat(connection, worker, alive)


def _take_over(service: Service, worker: str) -> None:
    """Queue again what silent workers were running. One that was only frozen is fenced out by DBOS."""
    with service.database.read() as connection:
        silences = jobs.workers_by_silence(connection)
    limit = service.settings.worker_silence_seconds
    # After an outage every worker looks silent, so the others get until this one has been heard again.
    if silences.get(worker, limit) >= limit:
        return
    if silent := {other for other, seconds in silences.items() if seconds > limit}:
        holding = silent & durable.busy_workers()
        if holding:
            log.warning("Taking over the jobs of silent workers", extra={"workers": sorted(holding)})
            durable.take_over_from(holding)
        # A worker is remembered for a day, in case it thaws, takes a job and dies before its next beat.
        if gone := [other for other in silent - holding if silences[other] > 86_400]:
            with service.database.write() as connection:
                jobs.forget_workers(connection, gone)


def _reconcile(service: Service) -> None:
    """End each job whose workflow has stopped or overrun, and each workflow whose job has ended."""
    # A job and its workflow are created together, and each list is compared with one that was read later.
    with service.database.read() as connection:
        before = jobs.unfinished(connection)
    workflows = durable.unfinished_jobs()
    with service.database.read() as connection:
        after = jobs.unfinished(connection)
        ended = [job for job in workflows - after.keys() if jobs.state(connection, job) != "succeeded"]
    durable.cancel(ended)
    limit = service.settings.max_job_seconds
    for job_id in before.keys() & after.keys():
        if job_id not in workflows:
            Running(service, job_id).fail(f"The job was given up because {durable.why_it_stopped(job_id)}.")
        elif after[job_id] > limit:
            Running(service, job_id).fail(f"The job ran for longer than TEXCOST_MAX_JOB_SECONDS, {limit:g}.")


def _tidy(service: Service) -> None:
    with service.database.read() as connection:
        old = jobs.finished_before(connection, service.settings.job_history_days * 86_400)
    if old:
        durable.forget(old)
        with service.database.write() as connection:
            jobs.remove(connection, old)
    service.store.sweep()
