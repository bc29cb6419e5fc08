"""Probes and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from texcost.api.metrics import exposition
from texcost.api.routing import TheService, context_of, needs, new_router
from texcost.errors import Busy
from texcost.service.health import health

probes = APIRouter(tags=["operations"])
router = new_router("operations", prefix="")


@probes.get("/healthz", openapi_extra={"security": []})
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "alive"}


@probes.get("/readyz", responses={503: {"description": "Not ready."}}, openapi_extra={"security": []})
def readyz(request: Request) -> dict[str, str]:
    """The kernels are compiled and the database answers."""
    context = context_of(request)
    if not context.ready.is_set():
        raise Busy(
            "The kernels are being loaded. At the first start they are compiled, which takes a minute."
        )
    health(context.service)
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=needs("predict"))
def metrics(service: TheService) -> Response:
    return Response(exposition(health(service)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
