"""The worker process: it takes jobs, shows that it is alive, and tidies up after those that are not."""

import logging
import os
import socket
import threading
import uuid
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import NoReturn

from texcost.service.core import OUTAGES, Service
from texcost.service.jobs import durable
from texcost.service.jobs.children import Children
from texcost.service.jobs.running import Running
from texcost.service.process import on_stop_signal
from texcost.storage import jobs
from texcost.storage.scrubbing import scrub

log = logging.getLogger(__name__)


def work(service: Service, pulse: Callable[[], None] = lambda: None) -> NoReturn:
    """Run until SIGTERM or SIGINT, calling `pulse` every second. The database must be migrated."""
    settings, stopping, stopped = service.settings, service.stopping, threading.Event()
    on_stop_signal(stopping.set)
    try:
        member, children = _Member(service), Children(settings)
        member.beat()
        heart = _repeat(member.beat, member.beat_seconds, stopped)
        durable.launch(service.database, member.id, partial(Running, service), children.run)
        member.recover()
        _repeat(member.recover, 1, stopping)
        _repeat(partial(_reconcile, service), 1, stopping)
        _repeat(partial(_prune, service), 2, stopping)
        _repeat(service.store.sweep, 2, stopping)
        _repeat(partial(_scrub, service), 1, stopping)
        log.info("The worker is taking jobs", extra={"worker": member.id, "cores": settings.cores})
        while not stopping.wait(1):
            pulse()
        # A database that is down must not hold up the end.
        threading.Timer(2 * settings.shutdown_seconds + 1, os._exit, [0]).start()
        durable.stop(settings.shutdown_seconds)
        stopped.set()
        heart.join()
        member.leave()
    except Exception:
        log.exception("The worker failed")
    finally:
        # Steps that are still running must leave no trace, so that another worker repeats them.
        os._exit(0 if stopping.is_set() else 1)


class _Member:
    """This worker among the others."""

    def __init__(self, service: Service) -> None:
        self.id = f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
        self._database, self._cores = service.database, service.settings.cores
        self._silence = service.settings.worker_silence_seconds
        self.beat_seconds = self._silence / 6
        self._last_beat = self._unsure_until = 0.0
        self._dropped: dict[str, int] = {}

    def beat(self) -> None:
        with self._database.write() as connection:
            jobs.beat(connection, self.id, self._cores)
            jobs.forget_workers(connection, None, self._silence)
        if self._last_beat and monotonic() - self._last_beat > self._silence / 2:
            self._unsure_until = monotonic() + 2 * self.beat_seconds
        self._last_beat = monotonic()

    def leave(self) -> None:
        with self._database.write() as connection:
            jobs.forget_workers(connection, self.id, self._silence)

    def recover(self) -> None:
        """Queue again what no worker is running. One that was only frozen is fenced out by DBOS."""
        claims = durable.claims()
        with self._database.read() as connection:
            live = jobs.live_workers(connection, self._silence)
        durable.size_queues(max([self._cores, *live.values()]))
        # After an outage every worker looks silent, so the others get a while to be heard again.
        sure = self._unsure_until < monotonic() < self._last_beat + self._silence / 2
        if sure and (silent := set(claims.values()) - live.keys()):
            log.warning("Taking over the jobs of silent workers", extra={"workers": sorted(silent)})
            durable.take_over_from(silent)
        # DBOS lets go of a workflow whose progress it cannot write down. A new one takes a moment to start.
        idle = {workflow for workflow, worker in claims.items() if worker == self.id} - durable.running_here()
        self._dropped = {workflow: self._dropped.get(workflow, 0) + 1 for workflow in idle}
        if dropped := [workflow for workflow, looks in self._dropped.items() if looks > 3]:
            log.warning("Running again what an outage stopped", extra={"workflows": dropped})
            durable.run_again(dropped)
            self._dropped.clear()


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
            Running(service, job_id).fail("The job was given up, as its workers failed again and again.")
        elif after[job_id] > limit:
            Running(service, job_id).fail(f"The job ran for longer than TEXCOST_MAX_JOB_SECONDS, {limit:g}.")


def _prune(service: Service) -> None:
    seconds = service.settings.job_history_days * 86_400
    durable.forget_older_than(seconds)
    with service.database.read() as connection:
        old = jobs.finished_before(connection, seconds)
    if old:
        with service.database.write() as connection:
            jobs.remove(connection, old)


def _scrub(service: Service) -> None:
    started = monotonic()
    try:
        scrub(service.database)
    finally:
        # It holds up every writer, so in a large database a run of deletions gets one now and then.
        service.stopping.wait(20 * max(monotonic() - started - 0.25, 0))
