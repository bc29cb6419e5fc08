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
        workers = jobs.live_workers(connection, service.settings.worker_silence_seconds)
        return Health(jobs.count_by_state(connection), len(workers))
