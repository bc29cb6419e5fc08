"""Stored cost matrices."""

from typing import Annotated

from pydantic import Discriminator, Tag

from texcost.costs.reading import read_costs
from texcost.costs.spec import CostSpec
from texcost.service.core import Service
from texcost.service.keys import Caller
from texcost.service.replies import CostMatrix, CostMatrixSummary
from texcost.service.vocabulary import Page, Paging, Reference, Reply, split_reference
from texcost.storage import versions
from texcost.storage.database import Record

CostChoice = Annotated[
    Annotated[Reference, Tag("name")] | Annotated[CostSpec, Tag("object")],
    Discriminator(lambda choice: "name" if isinstance(choice, str) else "object"),
]
"""A stored matrix's name, or the costs themselves."""


class ChosenCosts(Reply):
    spec: CostSpec
    name: str | None
    """With its version, for a stored matrix."""


def put(service: Service, name: str, data: bytes, caller: Caller) -> tuple[CostMatrix, bool]:
    """Store JSON or CSV as a new version, unless the newest one is the same. Also says whether it was new."""
    spec = read_costs(data).model_dump(mode="json")
    with service.database.write() as connection:
        stored = versions.cost_versions(connection, name)
        is_new = not stored or stored[-1].spec != spec
        if is_new:
            versions.add_costs(connection, name, spec, caller.name)
            stored = versions.cost_versions(connection, name)
    return _matrix(stored[-1], [row.version for row in stored]), is_new


def get(service: Service, reference: str) -> CostMatrix:
    name, version = split_reference(reference)
    with service.database.read() as connection:
        row = versions.find_costs(connection, name, version)
        return _matrix(row, [other.version for other in versions.cost_versions(connection, name)])


def listed(service: Service, paging: Paging) -> Page[CostMatrixSummary]:
    with service.database.read() as connection:
        rows, total = versions.newest_costs(connection, paging.limit, paging.offset)
    items = [CostMatrixSummary.model_validate(dict(_matrix(row, []))) for row in rows]
    return Page[CostMatrixSummary](items=items, total=total)


def delete(service: Service, reference: str) -> None:
    with service.database.write() as connection:
        versions.remove_costs(connection, *split_reference(reference))


def choose(service: Service, costs: str | CostSpec | None) -> ChosenCosts | None:
    """The costs that a request names or spells out, as they are now."""
    if not isinstance(costs, str):
        return None if costs is None else ChosenCosts(spec=costs, name=None)
    with service.database.read() as connection:
        row = versions.find_costs(connection, *split_reference(costs))
    return ChosenCosts(spec=row.spec, name=f"{row.name}@{row.version}")


def _matrix(row: Record, all_versions: list[int]) -> CostMatrix:
    spec = CostSpec.model_validate(row.spec)
    return CostMatrix(
        name=row.name,
        version=row.version,
        created_at=row.created_at,
        created_by=row.created_by,
        costs=spec,
        dearest_mistake=spec.dearest_mistake(),
        warnings=spec.warnings(),
        versions=all_versions,
    )
