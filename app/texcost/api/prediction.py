"""Routes that answer at once about the images sent to them."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from texcost.api.bodies import IMAGES, submitted, with_form_fields
from texcost.api.metrics import record_predictions
from texcost.api.routing import ModelReference, context_of, needs, new_router
from texcost.model.answering import FeatureOptions
from texcost.model.answers import Predictions, Vectors
from texcost.service import prediction
from texcost.service.vocabulary import Reference
from texcost.tables import write_csv

router = new_router("prediction")


class PredictQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    costs: Reference | None = Field(
        default=None, description="Decide under this cost matrix, not the model's own."
    )
    frame: int | None = Field(default=None, ge=0, description="Which page or frame to use, from 0.")


class FeatureQuery(FeatureOptions):
    model_config = ConfigDict(extra="forbid")

    format: Literal["json", "csv"] | None = Field(
        default=None, description="`Accept: text/csv` also gives CSV."
    )


@router.post(
    "/models/{model}/predict",
    response_model=Predictions,
    openapi_extra=needs("predict", "max_body_bytes", IMAGES),
)
async def predict(
    model: ModelReference, query: Annotated[PredictQuery, Query()], request: Request
) -> Response:
    """The least-cost decision for each image. One that cannot be read gets an `error`; if all do, 422."""
    context = context_of(request)
    async with submitted(request, PredictQuery.model_fields) as files:
        query = await with_form_fields(request, query)
        reply = await context.prediction.run(
            prediction.predict,
            context.service,
            model,
            files,
            query.costs,
            query.frame,
            request.scope["request_id"],
        )
    record_predictions(reply)
    return Response(reply.model_dump_json(), media_type="application/json")


@router.post(
    "/features",
    response_model=Vectors,
    responses={200: {"content": {"text/csv": {}}}},
    openapi_extra=needs("predict", "max_body_bytes", IMAGES),
)
async def compute_features(query: Annotated[FeatureQuery, Query()], request: Request) -> Response:
    """Descriptor vectors, with a name for each value."""
    context = context_of(request)

    def answer(options: FeatureQuery) -> Response:
        vectors = prediction.describe(context.service, files, options)
        if options.format == "csv" or (
            not options.format and "text/csv" in request.headers.get("accept", "")
        ):
            return Response(write_csv(vectors.rows()), media_type="text/csv")
        return Response(vectors.model_dump_json(), media_type="application/json")

    async with submitted(request, FeatureQuery.model_fields) as files:
        return await context.prediction.run(answer, await with_form_fields(request, query))
