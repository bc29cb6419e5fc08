"""Prometheus metrics. Under PROMETHEUS_MULTIPROC_DIR, any process of a server reports for them all."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from texcost.model.answers import Failure, Predictions
from texcost.service.health import Health
from texcost.service.replies import State

_BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30, 300)
_REQUESTS = Counter("texcost_requests", "Requests answered.", ["route", "status"])
_SECONDS = Histogram("texcost_request_seconds", "Time to answer a request.", ["route"], buckets=_BUCKETS)
_IMAGES = Counter("texcost_predictions", "Images sent to predict.", ["model", "outcome"])
_UNFAMILIAR = Counter("texcost_unfamiliar_images", "Images unlike the training images.", ["model"])


def record(route: str, status: int, seconds: float) -> None:
    _REQUESTS.labels(route, status).inc()
    _SECONDS.labels(route).observe(seconds)


def record_predictions(reply: Predictions) -> None:
    for answer in reply.predictions:
        if isinstance(answer, Failure):
            _IMAGES.labels(reply.model, "error").inc()
            continue
        _IMAGES.labels(reply.model, "review" if answer.review else "decided").inc()
        if answer.unfamiliar:
            _UNFAMILIAR.labels(reply.model).inc()


@dataclass(frozen=True)
class _Shared:
    """Figures from the database, which are the same on every host."""

    health: Health

    def collect(self) -> Iterator[Metric]:
        jobs = GaugeMetricFamily("texcost_jobs", "Jobs on record.", labels=["state"])
        for state in get_args(State):
            jobs.add_metric([state], self.health.jobs.get(state, 0))
        yield jobs
        yield GaugeMetricFamily(
            "texcost_workers", "Workers with a recent heartbeat.", self.health.live_workers
        )


def exposition(health: Health) -> bytes:
    own = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(own := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(own) + generate_latest(_Shared(health))
