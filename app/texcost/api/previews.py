"""Routes that show how an image or costs are read. Nothing is stored."""

from typing import Annotated

from fastapi import Body, Query, Request, Response

from texcost.api.bodies import ONE_FILE, only, submitted
from texcost.api.routing import context_of, needs, new_router
from texcost.service import previews
from texcost.service.previews import GridRequest
from texcost.service.replies import CostGrid

router = new_router("previews")

_GRID = {"costs": "demo", "classes": ["cracked", "sound", "stained", "worn"]}


@router.post(
    "/previews",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}},
    openapi_extra=needs("predict", "max_body_bytes", ONE_FILE),
)
async def preview_file(
    request: Request,
    size: Annotated[int, Query(ge=16, le=2048, description="The most pixels a side.")] = 256,
    frame: Annotated[int | None, Query(ge=0, description="Which page or frame to use, from 0.")] = None,
) -> Response:
    """A PNG of an image in any format that is read, such as TIFF or DICOM. It holds none of its tags."""
    context = context_of(request)
    async with submitted(request) as files:
        png = await context.ingest.run(previews.picture, context.service, only(files), frame, size)
    return Response(png, media_type="image/png")


@router.post("/previews/costs", response_model=CostGrid, openapi_extra=needs("predict"))
async def preview_costs(body: Annotated[GridRequest, Body(examples=[_GRID])], request: Request) -> Response:
    """Costs in any form, written out as the whole matrix for these classes."""
    context = context_of(request)
    grid = await context.pricing.run(lambda: previews.cost_grid(context.service, body).model_dump_json())
    return Response(grid, media_type="application/json")
