"""Warm child processes for CPU work. They keep the worker's heartbeat going, and can be killed to cancel."""

import logging
import math
import multiprocessing
import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from queue import Empty, LifoQueue

from texcost.service.core import OUTAGES, Service
from texcost.service.jobs.running import Call, Next, Running
from texcost.service.memory import trim_heap
from texcost.service.process import compile_kernels, die_with_parent, on_stop_signal, prepare_process
from texcost.service.settings import Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 10
_NICENESS = 10


class Interrupted(Exception):
    """A step did not finish, through no fault of the job's. It is worth trying again."""

    def __init__(self, cause: str, tries: int) -> None:
        super().__init__(cause, tries)
        self.cause, self.tries = cause, tries


_KILLED = "its process was killed, perhaps for want of memory", 8
_STORAGE_FAILED = "the database or the blob store is down or full", 100


class Children:
    def __init__(self, settings: Settings) -> None:
        self._idle: LifoQueue[_Child] = LifoQueue()
        for _ in range(settings.cores):
            self._idle.put(_Child(settings))

    def run(self, job: Running, call: Call) -> Next | None:
        """Run a step, and again whenever it is interrupted, unless the job ends first."""
        faults: Counter[str] = Counter()
        while job.is_wanted():
            try:
                return self._run_once(job, call)
            except Interrupted as fault:
                faults[fault.cause] += 1
                log.warning("A step was interrupted", extra={"job": job.id, "cause": fault.cause})
                if faults[fault.cause] >= fault.tries:
                    with suppress(*OUTAGES):
                        job.fail(f"The job was given up after {fault.tries} tries, because {fault.cause}.")
                time.sleep(min(faults[fault.cause] / 2, _LONGEST_PAUSE_SECONDS))
        return None

    def _run_once(self, job: Running, call: Call) -> Next | None:
        while True:
            with suppress(Empty):
                child = self._idle.get(timeout=_POLL_SECONDS)
                break
            if not job.is_wanted():
                return None
        try:
            return child.run(job, call)
        finally:
            self._idle.put(child)


class _Child:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        process = context.Process(target=_serve, args=(self._settings, far_end), name="texcost-child")
        with far_end:
            process.start()
        self._process = process

    def _replace(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()
        # If there is no memory for a process now, the next step tries again.
        with suppress(OSError):
            self._start()

    def run(self, job: Running, call: Call) -> Next | None:
        if not self._process.is_alive():
            self._replace()
        wanted = True
        try:
            self._pipe.send((job.id, call))
            while not self._pipe.poll(_POLL_SECONDS):
                # One more wait after the job ends spares the child that has itself just ended it.
                if not wanted:
                    self._replace()
                    return None
                wanted = job.is_wanted()
            reply: Next | Interrupted | None = self._pipe.recv()
        except (EOFError, OSError):
            self._replace()
            raise Interrupted(*_KILLED) from None
        if isinstance(reply, Interrupted):
            raise reply
        return reply


def _serve(settings: Settings, pipe: Connection) -> None:
    die_with_parent()
    # A terminal or systemd signals the whole group, and the worker then gives steps time to finish.
    on_stop_signal(lambda: None)
    os.nice(_NICENESS)
    prepare_process(settings)
    from texcost.service.jobs.steps import perform

    service = Service(settings)
    service.memory = replace(service.memory, patience_seconds=math.inf)
    compile_kernels(service, training=True)
    with suppress(EOFError, BrokenPipeError):
        while True:
            job_id, call = pipe.recv()
            reply: Next | Interrupted | None
            try:
                reply = perform(service, job_id, call)
            except Exception:
                log.warning("Storage failed", exc_info=True, extra={"job": job_id})
                reply = Interrupted(*_STORAGE_FAILED)
            pipe.send(reply)
            if not pipe.poll(_POLL_SECONDS):
                trim_heap()
