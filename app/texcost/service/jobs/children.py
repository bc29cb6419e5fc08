"""Warm child processes for CPU work. They keep the worker's heartbeat going, and can be killed to cancel."""

import multiprocessing
import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import Empty, LifoQueue

from texcost.service.core import Service
from texcost.service.jobs.running import Call, Next, Running
from texcost.service.process import compile_kernels, die_with_parent, prepare_process
from texcost.service.settings import Settings

_POLL_SECONDS = 0.25
_NICENESS = 10


class Interrupted(Exception):
    """A step did not finish, through no fault of the job's. It is worth trying again."""


class Children:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: LifoQueue[_Child] = LifoQueue()
        for _ in range(settings.cores):
            self._idle.put(_Child(settings))

    def run(self, job: Running, call: Call) -> Next | None:
        """Run a step in the next free child, unless the job ends first."""
        while job.is_wanted():
            with suppress(Empty):
                child = self._idle.get(timeout=_POLL_SECONDS)
                break
        else:
            return None
        try:
            if not child.process.is_alive():
                child = child.replaced()
            return child.run(job, call)
        finally:
            self._idle.put(child if child.is_free else child.replaced())


class _Child:
    def __init__(self, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self._settings = settings
        self._pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(settings, far_end), name="texcost-child")
        self.process.start()
        far_end.close()
        self.is_free = True

    def replaced(self) -> "_Child":
        self.process.kill()
        self.process.join()
        self._pipe.close()
        return _Child(self._settings)

    def run(self, job: Running, call: Call) -> Next | None:
        self.is_free, wanted = False, True
        try:
            self._pipe.send((job.id, call))
            while not self._pipe.poll(_POLL_SECONDS):
                # One more wait after the job ends spares the child that has itself just ended it.
                if not wanted:
                    return None
                wanted = job.is_wanted()
            reply: Next | Interrupted | None = self._pipe.recv()
        except (EOFError, OSError):
            raise Interrupted("its process was killed, perhaps for want of memory") from None
        self.is_free = True
        if isinstance(reply, Interrupted):
            raise reply
        return reply


def _serve(settings: Settings, pipe: Connection) -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(_NICENESS)
    prepare_process(settings)
    from texcost.service.jobs.steps import log, perform

    service = Service(settings)
    compile_kernels(service, training=True)
    with suppress(EOFError, BrokenPipeError):
        while True:
            job_id, call = pipe.recv()
            reply: Next | Interrupted | None
            try:
                reply = perform(service, job_id, call)
            except Exception as error:
                log.warning("A step was interrupted", exc_info=True, extra={"job": job_id})
                reply = Interrupted(f"the database or the blob store failed ({type(error).__name__})")
            pipe.send(reply)
