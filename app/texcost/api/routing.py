"""What routes have in common: their guard, their collaborators and their documented parameters."""

import threading
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute

from texcost.api.forms import SpooledRequest
from texcost.api.lanes import Lane
from texcost.api.problems import MEDIA_TYPE
from texcost.api.receiving import Bodies
from texcost.errors import InvalidInput
from texcost.service.core import Service
from texcost.service.keys import Caller
from texcost.service.replies import Role
from texcost.service.vocabulary import NAME_PATTERN, REFERENCE_PATTERN, Paging

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".geojson": "application/geo+json",
    ".json": "application/json",
    ".md": "text/markdown",
    ".png": "image/png",
}
_PROBLEM = {
    "description": "A problem document whose `detail` names the cause.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
BINARY = {"type": "string", "format": "binary"}


@dataclass(frozen=True)
class Context:
    service: Service
    bodies: Bodies
    ingest: Lane
    submission: Lane
    prediction: Lane
    pricing: Lane
    ready: threading.Event = field(default_factory=threading.Event)


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


class GuardedRoute(APIRoute):
    """Checks the caller's role, the query's names and the body's size before any of the body is read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        extra = self.openapi_extra or {}
        role, limit = extra["x-role"], extra["x-body-limit"]
        known = [
            each.alias
            for each in get_flat_params(self.dependant)
            if not isinstance(each.field_info, params.Path | params.Header)
        ]

        async def guarded(request: Request) -> Response:
            request.scope["caller"].require(role)
            _refuse_unknown(request, known)
            context = context_of(request)
            with context.bodies.guarded(request, limit) as receive:
                spooled = SpooledRequest(request.scope, receive, context.service.settings.max_parts)
                try:
                    return await handler(spooled)
                finally:
                    await spooled.close()

        return guarded


def _refuse_unknown(request: Request, known: list[str]) -> None:
    """FastAPI ignores them, so DELETE /models/colon?version=2 would delete every version."""
    for name in request.query_params:
        if name not in known:
            raise InvalidInput(
                f"The URL has the option {name!r:.80}, and this route's URL takes "
                f"{', '.join(dict.fromkeys(known)) or 'none'}. /docs shows what goes in its path and body."
            )


def new_router(tag: str, prefix: str = "/api/v1") -> APIRouter:
    responses: dict[int | str, dict[str, Any]] = {"4XX": _PROBLEM, "5XX": _PROBLEM}
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute, responses=responses)


def needs(role: Role, limit: str = "max_json_bytes", body: dict[str, Any] | None = None) -> dict[str, Any]:
    """For `openapi_extra`: the least role, the setting that bounds the body, and a body parsed by hand."""
    described = {"requestBody": {"required": True, "content": body}} if body else {}
    return {"x-role": role, "x-body-limit": limit, **described}


def download(name: str, chunks: Iterable[bytes]) -> Response:
    """`name` is the server's own, never a user's text."""
    media_type = _MEDIA_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")
    return StreamingResponse(
        chunks, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, media_type
    )


async def _service(request: Request) -> Service:
    return context_of(request).service


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


TheService = Annotated[Service, Depends(_service)]
TheCaller = Annotated[Caller, Depends(_caller)]
Paged = Annotated[Paging, Query()]
Named = Annotated[
    str, Path(pattern=NAME_PATTERN, description="Letters, digits, `.`, `_` and `-`.", examples=["demo"])
]
ModelReference = Annotated[
    str,
    Path(
        pattern=REFERENCE_PATTERN,
        description="`colon` for the live version, or `colon@3`.",
        examples=["demo"],
    ),
]
