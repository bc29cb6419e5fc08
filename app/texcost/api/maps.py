"""The route that starts a tile map."""

from typing import Annotated

from fastapi import Query, Request

from texcost.api.bodies import file_body, only, submitted, with_form_fields
from texcost.api.jobs import Wait
from texcost.api.routing import BINARY, ModelReference, needs, new_router
from texcost.api.submissions import STARTS_A_JOB, TheStarter
from texcost.service.jobs import mapping
from texcost.service.jobs.mapping import MapRequest
from texcost.service.replies import Job

router = new_router("starting jobs")

_MASK = "Of the image's size, and non-zero where pixels count. Tiles wholly outside it are skipped."
_BODY = file_body({"file": BINARY, "mask": {**BINARY, "description": _MASK}})


class MapQuery(MapRequest):
    wait: Wait = 0


@router.post("/models/{model}/map", **STARTS_A_JOB, openapi_extra=needs("predict", "max_body_bytes", _BODY))
async def map_image(
    model: ModelReference, query: Annotated[MapQuery, Query()], request: Request, starter: TheStarter
) -> Job:
    """Decide on each tile of a large image, and write `map.json`, `overlay.png` and `map.geojson`.

    `tile`, `stride`, `costs` and `frame` may also be fields of the form.
    """
    async with submitted(request, MapRequest.model_fields) as files:
        options = await with_form_fields(request, MapRequest(**query.model_dump(exclude={"wait"})))
        job = await starter.submit(mapping.submit, model, only(files), options)
    return await starter.reply(job)
