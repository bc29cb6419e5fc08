"""Queries on API keys. Only their hashes are stored."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select, update

from texcost.storage.database import Record, now, page
from texcost.storage.schema import api_keys

# No key can be given a name with a space.
_RETIRED = "retired "


def named(connection: Connection, name: str) -> Record | None:
    return connection.execute(select(api_keys).where(api_keys.c.name == name)).first()


def with_hash(connection: Connection, key_hash: str) -> Record | None:
    return connection.execute(select(api_keys).where(api_keys.c.hash == key_hash)).first()


def active_admins(connection: Connection) -> Sequence[str]:
    query = select(api_keys.c.name).where(api_keys.c.role == "admin", api_keys.c.revoked_at.is_(None))
    return connection.scalars(query).all()


def listed(connection: Connection, limit: int, offset: int) -> tuple[Sequence[Record], int]:
    query = select(api_keys).where(~api_keys.c.name.startswith(_RETIRED))
    return page(connection, query.order_by(api_keys.c.name), limit, offset)


def add(connection: Connection, name: str, key_hash: str, role: str, by: str) -> None:
    row = insert(api_keys).values(
        name=name, hash=key_hash, role=role, created_at=now(connection), created_by=by
    )
    connection.execute(row)


def retire(connection: Connection, key_hash: str, by: str) -> None:
    """Free the key's name, and keep its hash on record as revoked, so that it is never added again."""
    connection.execute(delete(api_keys).where(api_keys.c.hash == key_hash))
    add(connection, _RETIRED + key_hash, key_hash, "predict", by)
    revoke(connection, _RETIRED + key_hash)


def revoke(connection: Connection, name: str) -> None:
    active = update(api_keys).where(api_keys.c.name == name, api_keys.c.revoked_at.is_(None))
    connection.execute(active.values(revoked_at=now(connection)))
