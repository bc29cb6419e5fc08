"""Starting the server's processes. Heavy imports wait until `prepare_process` has limited threads."""

import logging
import multiprocessing
import os
import resource
import shlex
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from texcost.errors import InvalidInput
from texcost.service.process import die_with_parent, prepare_process
from texcost.service.settings import Settings, read_settings

if TYPE_CHECKING:
    from fastapi import FastAPI

    from texcost.service.core import Service

log = logging.getLogger(__name__)

_WORKER_START_SECONDS = 120.0


def run_server(host: str, port: int, workers: int, jobs: bool, demo: bool) -> None:
    """Whatever may fail comes before the key is changed, and the port before anything is written."""
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    settings = _prepare()
    from texcost.service.core import open_service
    from texcost.service.keys import given_key, install_first_key

    given_key(settings)
    # Each connection is an open file, and so is each large upload.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # uvicorn raises the signal again once it has shut down, which would skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # Counters are mapped files, and a write to one on the data's full disk would kill the process.
    with _listen(host, port) as listener, TemporaryDirectory(prefix="texcost-metrics-") as counters:
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters
        service = open_service(settings, migrate=True)
        from texcost.api.app import create_app

        app = create_app(service)
        config = uvicorn.Config(
            f"{__name__}:application" if workers > 1 else app,
            factory=workers > 1,
            workers=workers,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=settings.shutdown_seconds,
            timeout_worker_healthcheck=60,
        )
        key, url = install_first_key(service), _url(host, listener.getsockname()[1])
        print(
            f"texcost is starting at {url} (the console), with the API's reference at {url}/docs", flush=True
        )
        _explain_key(settings, in_force=key is not None)
        if demo:
            from texcost.cli.demo import run_demo

            threading.Thread(target=run_demo, args=(url, key, settings), daemon=True).start()
        with _supervised_worker(settings) if jobs else nullcontext(), suppress(KeyboardInterrupt):
            if workers > 1:
                Multiprocess(config, sockets=[listener]).run()
            else:
                uvicorn.Server(config).run(sockets=[listener])


def _explain_key(settings: Settings, in_force: bool) -> None:
    file, remedy = (
        settings.key_file.absolute(),
        "To replace the key 'admin', start with a new TEXCOST_API_KEY.",
    )
    if settings.api_key:
        if not in_force:
            log.warning(f"TEXCOST_API_KEY is a key that was replaced or revoked, and stays refused. {remedy}")
    elif in_force:
        print(f"To use its key: export TEXCOST_API_KEY=$(cat {shlex.quote(str(file))})", flush=True)
    else:
        log.warning(f"The keys are as they were, and {file} holds none of them. {remedy}")


def application() -> "FastAPI":
    service = _start(migrate=False)
    from texcost.api.app import create_app

    return create_app(service)


def run_worker(migrate: bool, pulse: Connection | None = None) -> None:
    service = _start(migrate)
    from texcost.service.jobs.worker import work

    work(service, lambda: pulse.send_bytes(b"") if pulse else None)


def _prepare() -> Settings:
    die_with_parent()
    prepare_process(settings := read_settings())
    return settings


def _start(migrate: bool) -> "Service":
    settings = _prepare()
    from texcost.service.core import open_service

    return open_service(settings, migrate)


def _listen(host: str, port: int) -> socket.socket:
    """It is held from here on, so that nothing else can take the port once the key has changed."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InvalidInput(f"Cannot listen on {host}, port {port}: {error.strerror}. Try --port.") from None
    # Connections inherit it. asyncio sets it only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(host: str, port: int) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"


@contextmanager
def _supervised_worker(settings: Settings) -> Iterator[None]:
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            pulses, far_end = multiprocessing.Pipe(duplex=False)
            process = multiprocessing.get_context("spawn").Process(target=run_worker, args=(False, far_end))
            process.start()
            # Waits are counted, and not timed, since a host that was suspended stopped both processes.
            waits_left = 2 * _WORKER_START_SECONDS
            while process.is_alive() and waits_left > 0 and not stopping.wait(0.5):
                waits_left -= 1
                while pulses.poll():
                    pulses.recv_bytes()
                    waits_left = 2 * max(settings.worker_silence_seconds, 10)
            if stopping.is_set():
                process.terminate()
                process.join(2 * settings.shutdown_seconds + 2)
            # A frozen worker may hold SQLite's lock, which only its death frees.
            process.kill()
            process.join()
            if not stopping.wait(1):
                log.error("The job worker died or froze, and is restarted", extra={"code": process.exitcode})

    thread = threading.Thread(target=supervise)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
