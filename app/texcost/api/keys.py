"""Routes for API keys."""

from typing import Annotated

from fastapi import Body

from texcost.api.routing import Named, Paged, TheCaller, TheService, needs, new_router
from texcost.service import keys
from texcost.service.keys import Caller, KeyRequest
from texcost.service.replies import Key, NewKey
from texcost.service.vocabulary import Page

router = new_router("keys")


@router.get("/whoami", openapi_extra=needs("predict"))
async def whoami(caller: TheCaller) -> Caller:
    """The name and the role of the key that asks."""
    return caller


@router.post("/keys", status_code=201, openapi_extra=needs("admin"))
def create_key(
    request: Annotated[KeyRequest, Body(examples=[{"name": "line-3", "role": "predict"}])],
    service: TheService,
    caller: TheCaller,
) -> NewKey:
    return keys.create(service, request, caller)


@router.get("/keys", openapi_extra=needs("admin"))
def list_keys(paging: Paged, service: TheService) -> Page[Key]:
    return keys.listed(service, paging)


@router.delete("/keys/{name}", status_code=204, openapi_extra=needs("admin"))
def revoke_key(name: Named, service: TheService) -> None:
    """Once this has answered, no server accepts the key."""
    keys.revoke(service, name)
