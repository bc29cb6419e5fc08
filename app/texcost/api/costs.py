"""Routes for cost matrices."""

from typing import Annotated

from anyio import to_thread
from fastapi import Path, Request, Response

from texcost.api.bodies import ONE_FILE, only, submitted
from texcost.api.routing import Named, Paged, TheCaller, TheService, needs, new_router
from texcost.service import costs
from texcost.service.replies import CostMatrix, CostMatrixSummary
from texcost.service.vocabulary import REFERENCE_PATTERN, Page

router = new_router("cost matrices")

Reference = Annotated[
    str,
    Path(
        pattern=REFERENCE_PATTERN, description="`clinic`, or `clinic@2` for one version.", examples=["demo"]
    ),
]

_BODY = {
    "application/json": {
        "schema": {"$ref": "#/components/schemas/CostSpec"},
        "example": {"default": 1, "class_costs": {"cracked": 10}},
    },
    "text/csv": {
        "schema": {"type": "string"},
        "example": "true/predicted,cracked,sound\ncracked,0,10\nsound,1,0\n",
    },
    "multipart/form-data": ONE_FILE["multipart/form-data"],
}


@router.put(
    "/cost-matrices/{name}",
    responses={201: {"model": CostMatrix, "description": "A new version."}},
    response_description="The newest version, which holds the same costs.",
    openapi_extra=needs("train", body=_BODY),
)
async def put_costs(
    name: Named, request: Request, response: Response, service: TheService, caller: TheCaller
) -> CostMatrix:
    """Store costs as a new version. In CSV, rows are true classes and columns are predicted ones."""
    async with submitted(request) as files:
        (content := only(files).content).seek(0)
        matrix, is_new = await to_thread.run_sync(costs.put, service, name, content.read(), caller)
    response.status_code = 201 if is_new else 200
    return matrix


@router.get("/cost-matrices", openapi_extra=needs("predict"))
def list_costs(paging: Paged, service: TheService) -> Page[CostMatrixSummary]:
    """The newest version of each."""
    return costs.listed(service, paging)


@router.get("/cost-matrices/{name}", openapi_extra=needs("predict"))
def get_costs(name: Reference, service: TheService) -> CostMatrix:
    return costs.get(service, name)


@router.delete("/cost-matrices/{name}", status_code=204, openapi_extra=needs("train"))
def delete_costs(name: Reference, service: TheService) -> None:
    """Delete one version, or all. Models keep their own copy of their costs."""
    costs.delete(service, name)
