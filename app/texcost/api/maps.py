"""The route that starts a tile map."""

from typing import Annotated

from fastapi import Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from texcost.api.bodies import file_body, is_form, only, submitted
from texcost.api.jobs import Wait
from texcost.api.routing import BINARY, ModelReference, needs, new_router
from texcost.api.submissions import STARTS_A_JOB, TheStarter
from texcost.errors import InvalidInput
from texcost.service.jobs import mapping
from texcost.service.jobs.mapping import MapRequest
from texcost.service.replies import Job

router = new_router("starting jobs")

_OPTIONS = tuple(MapRequest.model_fields)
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
    async with submitted(request, _OPTIONS) as files:
        job = await starter.submit(mapping.submit, model, only(files), await _options(request, query))
    return await starter.reply(job)


async def _options(request: Request, query: MapQuery) -> MapRequest:
    options = query.model_dump(include=set(_OPTIONS), exclude_none=True)
    for name, value in (await request.form()).multi_items() if is_form(request) else ():
        if name not in _OPTIONS or value == "":
            continue
        if not isinstance(value, str):
            raise InvalidInput(f"The part '{name}' is a file. Give it as text, as in ?tile=256&costs=NAME.")
        if str(options.setdefault(name, value)) != value:
            raise InvalidInput(
                f"{name} is given as both {options[name]!s:.80} and {value:.80}. Give it once."
            )
    try:
        return MapRequest.model_validate(options)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None
