"""Routes that start jobs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVarTuple

from fastapi import Body, Depends, Header, Request, Response

from texcost.api.jobs import Wait, waited
from texcost.api.routing import Named, TheCaller, context_of, needs, new_router
from texcost.service.core import Service
from texcost.service.jobs import comparison, evaluation, export, training
from texcost.service.jobs.ledger import Origin
from texcost.service.replies import Job

router = new_router("starting jobs")

Arguments = TypeVarTuple("Arguments")
IdempotencyKey = Annotated[
    str | None,
    Header(
        pattern=r"^[ -~]{1,200}$", description="Sending a request again with the same key gives the same job."
    ),
]


@dataclass(frozen=True)
class Starter:
    request: Request
    response: Response
    origin: Origin
    wait: float

    async def start(
        self, submit: Callable[[Service, *Arguments, Origin], Job], *arguments: *Arguments
    ) -> Job:
        return await self.reply(await self.submit(submit, *arguments))

    async def submit(
        self, submit: Callable[[Service, *Arguments, Origin], Job], *arguments: *Arguments
    ) -> Job:
        context = context_of(self.request)
        return await context.submission.run(lambda: submit(context.service, *arguments, self.origin))

    async def reply(self, job: Job) -> Job:
        """202 while the job goes on, and 200 once it has ended, in whatever state."""
        job = await waited(context_of(self.request).service, job, self.origin.caller, self.wait)
        self.response.headers["Location"] = f"/api/v1/jobs/{job.id}"
        self.response.status_code = 200 if job.finished else 202
        return job


async def _starter(
    request: Request,
    response: Response,
    caller: TheCaller,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Starter:
    return Starter(request, response, Origin(caller, idempotency_key), wait)


TheStarter = Annotated[Starter, Depends(_starter)]

STARTS_A_JOB: dict[str, Any] = {
    "status_code": 202,
    "response_description": "The job, which is queued or running.",
    "responses": {200: {"model": Job, "description": "The job, which has ended. Its `state` says how."}},
}


@router.post("/models/{name}/train", **STARTS_A_JOB, openapi_extra=needs("train"))
async def train(
    name: Named,
    body: Annotated[
        training.TrainRequest, Body(examples=[{"dataset": "demo", "costs": "demo", "split": "default"}])
    ],
    starter: TheStarter,
) -> Job:
    """Train a new version of the model."""
    return await starter.start(training.submit, name, body)


@router.post("/datasets/{name}/features", **STARTS_A_JOB, openapi_extra=needs("train"))
async def export_features(
    name: Named,
    starter: TheStarter,
    body: Annotated[
        export.ExportRequest | None, Body(examples=[{"descriptors": ["lbp"], "format": "csv"}])
    ] = None,
) -> Job:
    """Write every image's features, with its label and group, to `features.csv` or `features.npz`."""
    return await starter.start(export.submit, name, body or export.ExportRequest())


@router.post("/evaluations", **STARTS_A_JOB, openapi_extra=needs("train"))
async def evaluate(
    body: Annotated[
        evaluation.EvaluationRequest,
        Body(examples=[{"models": ["demo@1"], "dataset": "demo", "split": "default"}]),
    ],
    starter: TheStarter,
) -> Job:
    """Score stored models on images and groups that none was trained on, and say which is cheaper."""
    return await starter.start(evaluation.submit, body)


_COMPARISON = {
    "dataset": "demo",
    "methods": ["cs-tree", "svm"],
    "descriptors": ["lbp", "ebit"],
    "protocol": "5x2",
}


@router.post("/comparisons", **STARTS_A_JOB, openapi_extra=needs("train"))
async def compare(
    body: Annotated[comparison.ComparisonRequest, Body(examples=[_COMPARISON])], starter: TheStarter
) -> Job:
    """Train and test each method on each descriptor, and say which differences are significant."""
    return await starter.start(comparison.submit, body)
