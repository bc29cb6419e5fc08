"""Decisions and feature vectors for images that are sent along, and not kept."""

from collections.abc import Sequence
from functools import partial

from texcost.model.answering import FeatureOptions, Submitted, decide_files, describe_files
from texcost.model.answers import Predictions, Vectors, require_an_answer
from texcost.service import costs, models
from texcost.service.core import Service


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
    _limit_reply(service, len(files) * 2 * len(model.classes))
    rule = model.rule(chosen.spec) if chosen else None
    answers = decide_files(model, files, rule, frame, service.settings, service.threads)
    require_an_answer(answers)
    return Predictions(
        model=loaded.name,
        version=loaded.version,
        model_sha256=loaded.sha256,
        costs=chosen.name if chosen else model.manifest.costs_name,
        request_id=request_id,
        predictions=answers,
    )


def describe(service: Service, files: Sequence[Submitted], options: FeatureOptions) -> Vectors:
    return describe_files(files, options, service.settings, partial(_limit_reply, service))


def _limit_reply(service: Service, values: int) -> None:
    service.settings.check_reply_size(values, "reply", "Send fewer images at a time.")
