"""Removing from SQLite's files the bytes of rows that were deleted.

`secure_delete` zeroes a deleted row, but not the copies left behind when rows moved between pages, nor the
earlier pages in the write-ahead log. The file's `user_version` says how much is left to do.
"""

from enum import IntEnum

from sqlalchemy import Connection

from texcost.storage.database import Database
from texcost.storage.schema import blobs, features, litter, loose, metadata

# These hold no names, and most of the file's bytes. VACUUM would copy them too.
_NAMELESS = (features, blobs, loose, litter)
# Writers wait while a checkpoint waits for readers.
_CHECKPOINT_PATIENCE_MILLISECONDS = 2000


class _Remains(IntEnum):
    NOWHERE = 0
    IN_LOG = 1
    IN_PAGES = 2


def request_scrub(connection: Connection) -> None:
    """Call this in a transaction that deletes names."""
    if connection.dialect.name == "sqlite":
        _record(connection, _Remains.IN_PAGES)


def scrub(database: Database) -> None:
    """Do what was requested. What a long reader or a full disk stops, the next call finishes."""
    if not database.is_sqlite:
        return
    with database.read() as connection:
        if _remains(connection) == _Remains.NOWHERE:
            return
        # Closing it then undoes its pragmas, and any transaction that failed.
        connection.detach()
        run = connection.exec_driver_sql
        run("PRAGMA foreign_keys=OFF")
        run("BEGIN IMMEDIATE")
        if _remains(connection) == _Remains.IN_PAGES:
            for name in (table.name for table in metadata.sorted_tables if table not in _NAMELESS):
                run(f'CREATE TABLE scrubbed AS SELECT * FROM "{name}"')
                run(f'DELETE FROM "{name}"')
                run(f'INSERT INTO "{name}" SELECT * FROM scrubbed')
                run("DROP TABLE scrubbed")
            _record(connection, _Remains.IN_LOG)
        rebuilt = _rebuilds(connection)
        run("COMMIT")
        run(f"PRAGMA busy_timeout={_CHECKPOINT_PATIENCE_MILLISECONDS}")
        blocked = run("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    if not blocked:
        with database.write() as connection:
            if _remains(connection) == _Remains.IN_LOG and _rebuilds(connection) == rebuilt:
                _record(connection, _Remains.NOWHERE)


def _remains(connection: Connection) -> _Remains:
    return _Remains(connection.exec_driver_sql("PRAGMA user_version").scalar_one())


def _rebuilds(connection: Connection) -> int:
    """It rises whenever a table is made, and so tells whether another process has scrubbed since."""
    return int(connection.exec_driver_sql("PRAGMA schema_version").scalar_one())


def _record(connection: Connection, remains: _Remains) -> None:
    connection.exec_driver_sql(f"PRAGMA user_version={remains.value}")
