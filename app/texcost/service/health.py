"""The state of the whole service, for probes and metrics."""

from dataclasses import dataclass

from texcost.service.core import Service
from texcost.storage import jobs


@dataclass(frozen=True)
class Health:
    jobs: dict[str, int]
    """By state."""
    live_workers: int


def health(service: Service) -> Health:
    with service.database.read() as connection:
        silences = jobs.workers_by_silence(connection).values()
        alive = sum(seconds <= service.settings.worker_silence_seconds for seconds in silences)
        return Health(jobs.count_by_state(connection), alive)
