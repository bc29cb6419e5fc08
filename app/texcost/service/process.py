"""What each of texcost's processes sets up for itself: logs, threads, compiled kernels and its own end."""

import json
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from types import FrameType
from typing import TYPE_CHECKING

from texcost.service.settings import Settings

if TYPE_CHECKING:
    from texcost.service.core import Service

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def prepare_process(settings: Settings) -> None:
    """Call this before NumPy is imported. Work is spread over requests and processes, not within a solver."""
    for library in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM":
        os.environ.setdefault(library, "1")
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("texcost").setLevel(settings.log_level.upper())
    # DBOS adds a plain-text handler to a logger that has none. pydicom's messages quote patient tags.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
    logging.getLogger("pydicom").disabled = True


def die_with_parent() -> None:
    """Leave no orphan, even when the parent is killed outright."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(parent,), daemon=True).start()


def on_stop_signal(act: Callable[[], None], then_as_before: bool = False) -> None:
    """Only a process's main thread can handle SIGINT and SIGTERM, so in another this does nothing."""

    def handle(number: int, frame: FrameType | None) -> None:
        act()
        if then_as_before and callable(handler := before[number]):
            handler(number, frame)

    if threading.current_thread() is threading.main_thread():
        before = {int(number): signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}


def compile_kernels(service: "Service", training: bool = False) -> None:
    """The first process to get here compiles. The others wait for it, and load the result."""
    from texcost.model import warm_up

    if training:
        with service.lock("training-kernels"):
            warm_up.for_training()
    with service.lock("prediction-kernels"):
        warm_up.for_prediction()
