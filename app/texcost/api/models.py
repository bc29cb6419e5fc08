"""Routes for model versions."""

from typing import Annotated

from fastapi import Body, Query, Request, Response

from texcost.api.bodies import ONE_FILE, only, submitted
from texcost.api.routing import (
    ModelReference,
    Named,
    Paged,
    TheCaller,
    TheService,
    context_of,
    download,
    needs,
    new_router,
)
from texcost.model.answering import read_within
from texcost.service import models
from texcost.service.models import LiveChoice, ModelDetails, RescoreRequest
from texcost.service.replies import Published, Rescored, VersionSummary
from texcost.service.vocabulary import Page

router = new_router("models")


@router.get("/models", openapi_extra=needs("predict"))
def list_models(paging: Paged, service: TheService) -> Page[VersionSummary]:
    """Every version of every model."""
    return models.listed(service, paging)


@router.get("/models/{model}", openapi_extra=needs("predict"))
def get_model(model: ModelReference, service: TheService, caller: TheCaller) -> ModelDetails:
    """A version's resolved options and report, and the list of the other versions."""
    return models.get(service, model, caller)


@router.delete("/models/{model}", status_code=204, openapi_extra=needs("train"))
def delete_model(model: ModelReference, service: TheService) -> None:
    """Delete a version that is not live or, with a bare name, every version.

    A bare name also cancels the model's unfinished trainings and maps, and deletes those that have ended.
    """
    models.delete(service, model)


@router.put("/models/{name}/live", openapi_extra=needs("train"))
def set_live_version(name: Named, choice: LiveChoice, service: TheService, caller: TheCaller) -> ModelDetails:
    return models.promote(service, name, choice, caller)


@router.post("/models/{model}/rescore", openapi_extra=needs("predict"))
async def rescore(
    model: ModelReference,
    body: Annotated[RescoreRequest, Body(examples=[{"costs": {"class_costs": {"cracked": 50}}}])],
    request: Request,
) -> Rescored:
    """How the held-out images would be decided under other costs. Nothing is trained or stored."""
    context = context_of(request)
    return await context.pricing.run(models.rescore, context.service, model, body)


@router.get(
    "/models/{model}/file",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
    openapi_extra=needs("train"),
)
def export_model(model: ModelReference, service: TheService) -> Response:
    """The model as one file, for another server or for `texcost.Model.load`."""
    return download(*models.export(service, model))


@router.post(
    "/models/{name}/file", status_code=201, openapi_extra=needs("train", "max_model_bytes", ONE_FILE)
)
async def import_model(
    name: Named,
    request: Request,
    caller: TheCaller,
    promote: Annotated[bool, Query(description="Make it live. A first version always is.")] = False,
) -> Published:
    """Check a model file, and add it as a new version."""
    context = context_of(request)
    service = context.service

    def add() -> Published:
        data = read_within(only(files).content, service.settings.max_model_bytes, "TEXCOST_MAX_MODEL_BYTES")
        return models.import_file(service, name, data, promote, caller)

    async with submitted(request) as files:
        return await context.ingest.run(add)
