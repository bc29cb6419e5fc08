"""Decisions and feature vectors for images that are sent along, and not kept."""

from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import TypeVar

from texcost.errors import LimitExceeded
from texcost.imaging.memory import Runner
from texcost.model.answering import FeatureOptions, Submitted, decide_files, describe_files
from texcost.model.answers import Predictions, Vectors, require_an_answer
from texcost.service import costs, models
from texcost.service.core import Service

T = TypeVar("T")

_LONGEST_VECTOR = 1 << 18
"""Each number has a name, which takes several times its memory."""


def predict(
    service: Service,
    reference: str,
    files: Sequence[Submitted],
    costs_name: str | None,
    frame: int | None,
    request_id: str,
) -> Predictions:
    loaded, chosen = models.load(service, reference), costs.choose(service, costs_name)
    model = loaded.model
    _limit_reply(service, len(files), 2 * len(model.classes))
    rule = model.rule(chosen.spec) if chosen else None
    answers = decide_files(model, files, rule, frame, service.settings, service.threads, _runner(service))
    require_an_answer(answers)
    return Predictions(
        model=loaded.name,
        version=loaded.version,
        model_sha256=loaded.sha256,
        costs=chosen.name if chosen else model.manifest.costs_name,
        request_id=request_id,
        predictions=answers,
        notes=rule.notes if rule else (),
    )


def describe(service: Service, files: Sequence[Submitted], options: FeatureOptions) -> Vectors:
    return describe_files(files, options, service.settings, partial(_limit_reply, service), _runner(service))


def _runner(service: Service) -> Runner:
    """Small files can hold large images, so a request's size does not bound its time."""
    seconds = service.settings.max_request_seconds
    deadline = monotonic() + seconds

    def run(work: Callable[[], T], /) -> T:
        if monotonic() > deadline:
            raise LimitExceeded(
                f"The request used up TEXCOST_MAX_REQUEST_SECONDS, {seconds:g}. Send fewer images at once."
            )
        return service.memory.run(work)

    return run


def _limit_reply(service: Service, images: int, values: int) -> None:
    if values > _LONGEST_VECTOR:
        raise LimitExceeded(
            f"A vector would hold over {_LONGEST_VECTOR:,} numbers. Ask for fewer or shorter descriptors."
        )
    if images * values > (most := service.settings.max_reply_values):
        raise LimitExceeded(
            f"The reply would hold at least {images * values:,} numbers, and TEXCOST_MAX_REPLY_VALUES is "
            f"{most:,}. Send fewer images at a time."
        )
