"""Queries on API keys. Only their hashes are stored."""

from collections.abc import Sequence

from sqlalchemy import Connection, select, update

from texcost.storage.database import Record, now, page, upsert
from texcost.storage.schema import api_keys


def named(connection: Connection, name: str) -> Record | None:
    return connection.execute(select(api_keys).where(api_keys.c.name == name)).first()


def with_hash(connection: Connection, key_hash: str) -> Record | None:
    return connection.execute(select(api_keys).where(api_keys.c.hash == key_hash)).first()


def active_admins(connection: Connection) -> Sequence[str]:
    query = select(api_keys.c.name).where(api_keys.c.role == "admin", api_keys.c.revoked_at.is_(None))
    return connection.scalars(query).all()


def listed(connection: Connection, limit: int, offset: int) -> tuple[Sequence[Record], int]:
    return page(connection, select(api_keys).order_by(api_keys.c.name), limit, offset)


def put(connection: Connection, name: str, key_hash: str, role: str, by: str) -> None:
    values = {
        "hash": key_hash,
        "role": role,
        "created_at": now(connection),
        "created_by": by,
        "revoked_at": None,
    }
    row = upsert(connection, api_keys).values(name=name, **values)
    connection.execute(row.on_conflict_do_update(index_elements=["name"], set_=values))


def revoke(connection: Connection, name: str) -> None:
    active = update(api_keys).where(api_keys.c.name == name, api_keys.c.revoked_at.is_(None))
    connection.execute(active.values(revoked_at=now(connection)))
