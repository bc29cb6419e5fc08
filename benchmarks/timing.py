"""Timing that stays fair on a busy machine: CPU time, contestants in turn, the best of several rounds."""

import math
import time
from collections.abc import Callable

_LEAST_SECONDS = 0.02
"""A quick task is repeated for this long, so that the clock's own cost does not count."""


def best_times(*tasks: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each task's least CPU seconds per call. An untimed first call lets it compile and fill its caches."""
    for task in tasks:
        task()
    times = [[_seconds_per_call(task) for task in tasks] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def _seconds_per_call(task: Callable[[], object]) -> float:
    calls = 1
    while True:
        start = time.process_time()
        for _ in range(calls):
            task()
        elapsed = time.process_time() - start
        if elapsed >= _LEAST_SECONDS:
            return elapsed / calls
        calls = math.ceil(1.2 * calls * _LEAST_SECONDS / max(elapsed, 1e-5))
