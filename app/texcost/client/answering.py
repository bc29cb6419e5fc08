"""Predictions and vectors for any number of local images."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from texcost.client.connection import Connection, route
from texcost.errors import Unreadable
from texcost.imaging.sources import Loaded, Source, Sources, list_images, load_batches
from texcost.model.answers import Failure, Prediction, Predictions, Vector, Vectors, require_an_answer

Answer = TypeVar("Answer", Prediction | Failure, Vector | Failure)
Progress = Callable[[int, int], None]
"""Called with how many files are done, and how many there are."""


def predict(
    connection: Connection,
    model: str,
    sources: Sources,
    masks: Sequence[Source | None] | None,
    query: dict[str, Any],
    progress: Progress | None,
) -> Predictions:
    images, reply = list_images(sources), None
    answers: list[Prediction | Failure] = []
    headers = {"X-Request-ID": uuid.uuid4().hex}
    for batch in load_batches(images, masks):
        request = {"files": _parts(batch), "params": query, "headers": headers, "repeatable": True}
        try:
            reply = connection.ask(Predictions, "POST", route("models", model, "predict"), **request)
        except Unreadable as error:
            answers += [Failure(file=e.file, error=why) for e, why in zip(batch, error.reasons, strict=True)]
        else:
            answers += _named(reply.predictions, batch)
            # A promotion, or new costs, in the meantime must not reach only the later batches.
            model, query = (
                f"{reply.model}@{reply.version}",
                {**query, "costs": query["costs"] and reply.costs},
            )
        if progress:
            progress(len(answers), len(images))
    require_an_answer(answers)
    assert reply is not None
    return reply.model_copy(update={"predictions": answers})


def describe(
    connection: Connection, sources: Sources, masks: Sequence[Source | None] | None, query: dict[str, Any]
) -> Vectors:
    """One request, since the bands and the intensity range are learnt from all the images together."""
    images = [each for batch in load_batches(list_images(sources), masks) for each in batch]
    reply = connection.ask(
        Vectors, "POST", route("features"), files=_parts(images), params=query, repeatable=True
    )
    return reply.model_copy(update={"images": _named(reply.images, images)})


def _named(answers: Sequence[Answer], batch: Sequence[Loaded]) -> list[Answer]:
    """With each file's name as the caller has it. Multipart changes some characters."""
    return [
        answer.model_copy(update={"file": sent.file}) for answer, sent in zip(answers, batch, strict=True)
    ]


def _parts(batch: Sequence[Loaded]) -> list[tuple[str, tuple[str | None, bytes]]]:
    parts: list[tuple[str, tuple[str | None, bytes]]] = [
        ("file", (each.file or f"Image {n}", each.content)) for n, each in enumerate(batch)
    ]
    if any(each.mask for each in batch):
        parts += [("mask", ("mask", each.mask) if each.mask else (None, b"")) for each in batch]
    return parts
