"""Queries on the things that have numbered versions: cost matrices and models."""

from collections.abc import Sequence

from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select

from texcost.errors import NotFound
from texcost.storage.database import Record, now, page, upsert
from texcost.storage.schema import cost_matrices, last_versions, models, promotions
from texcost.storage.store import discard

_LIVE = (
    select(promotions.c.version)
    .where(promotions.c.name == models.c.name)
    .order_by(promotions.c.id.desc())
    .limit(1)
    .scalar_subquery()
)
_MODELS = select(
    *(column for column in models.c if column.name not in ("manifest", "trained_groups")),
    (models.c.version == _LIVE).label("live"),
).order_by(models.c.name, models.c.version)

# Every prediction runs one of these two, so they are built once and read little.
_NAMED = select(models.c.name, models.c.version, models.c.blob).where(models.c.name == bindparam("name"))
_LIVE_MODEL = _NAMED.where(models.c.version == _LIVE)
_NUMBERED_MODEL = _NAMED.where(models.c.version == bindparam("version"))


def _add(connection: Connection, table: Table, name: str, by: str, **values: object) -> int:
    counter = upsert(connection, last_versions).values(kind=table.name, name=name, version=1)
    raised = counter.on_conflict_do_update(
        index_elements=["kind", "name"], set_={"version": last_versions.c.version + 1}
    )
    version: int = connection.execute(raised.returning(last_versions.c.version)).scalar_one()
    row = insert(table).values(
        name=name, version=version, created_at=now(connection), created_by=by, **values
    )
    connection.execute(row)
    return version


def _missing(kind: str, name: str, version: int | None, remedy: str) -> NotFound:
    if version is None:
        return NotFound(f"There is no {kind} named '{name}'. {remedy}")
    return NotFound(f"There is no version {version} of a {kind} named '{name}'.")


def add_costs(connection: Connection, name: str, spec: object, by: str) -> int:
    return _add(connection, cost_matrices, name, by, spec=spec)


def cost_versions(connection: Connection, name: str) -> Sequence[Record]:
    query = select(cost_matrices).where(cost_matrices.c.name == name).order_by(cost_matrices.c.version)
    return connection.execute(query).all()


def find_costs(connection: Connection, name: str, version: int | None) -> Record:
    """That version, or the newest."""
    query = select(cost_matrices).where(cost_matrices.c.name == name)
    if version is not None:
        query = query.where(cost_matrices.c.version == version)
    row = connection.execute(query.order_by(cost_matrices.c.version.desc()).limit(1)).first()
    if row is None:
        raise _missing("cost matrix", name, version, "Upload one under that name first.")
    return row


def newest_costs(connection: Connection, limit: int, offset: int) -> tuple[Sequence[Record], int]:
    others = cost_matrices.alias()
    newest = select(func.max(others.c.version)).where(others.c.name == cost_matrices.c.name).scalar_subquery()
    query = select(cost_matrices).where(cost_matrices.c.version == newest).order_by(cost_matrices.c.name)
    return page(connection, query, limit, offset)


def remove_costs(connection: Connection, name: str, version: int | None) -> None:
    find_costs(connection, name, version)
    rows = delete(cost_matrices).where(cost_matrices.c.name == name)
    connection.execute(rows if version is None else rows.where(cost_matrices.c.version == version))


def add_model(connection: Connection, name: str, by: str, **values: object) -> int:
    return _add(connection, models, name, by, **values)


def find_model(connection: Connection, name: str, version: int | None) -> Record:
    """The name, version and blob of that version, or of the live one."""
    query = _LIVE_MODEL if version is None else _NUMBERED_MODEL
    row = connection.execute(query, {"name": name, "version": version}).first()
    if row is None:
        raise _missing("model", name, version, "Train or import one, and wait for its job to succeed.")
    return row


def model_details(connection: Connection, name: str, version: int | None) -> Record:
    query = _MODELS.add_columns(models.c.manifest).where(
        models.c.name == name, models.c.version == (_LIVE if version is None else version)
    )
    row = connection.execute(query).first()
    if row is None:
        raise _missing("model", name, version, "Train or import one, and wait for its job to succeed.")
    return row


def trained_groups(connection: Connection, blob: str) -> list[int] | None:
    """The fingerprints of a model file's training groups, or None unless this server recorded them."""
    query = select(models.c.trained_groups).where(models.c.blob == blob, models.c.trained_groups.is_not(None))
    found = connection.scalars(query).all()
    return [each for groups in found for each in groups] if found else None


def model_versions(connection: Connection, name: str) -> Sequence[Record]:
    return connection.execute(_MODELS.where(models.c.name == name)).all()


def all_models(connection: Connection, limit: int, offset: int) -> tuple[Sequence[Record], int]:
    return page(connection, _MODELS, limit, offset)


def promote(connection: Connection, name: str, version: int, by: str) -> None:
    row = insert(promotions).values(name=name, version=version, created_at=now(connection), created_by=by)
    connection.execute(row)


def promotions_of(connection: Connection, name: str) -> Sequence[Record]:
    """Newest first."""
    query = select(promotions).where(promotions.c.name == name).order_by(promotions.c.id.desc())
    return connection.execute(query).all()


def remove_model(connection: Connection, name: str, version: int | None) -> None:
    named = models.c.name == name
    discard(connection, models, named if version is None else named & (models.c.version == version))
    if version is None:
        connection.execute(delete(promotions).where(promotions.c.name == name))
