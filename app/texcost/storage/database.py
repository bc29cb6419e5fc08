"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    Row,
    Select,
    Table,
    create_engine,
    event,
    func,
    literal_column,
    make_url,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from texcost.errors import InvalidInput

log = logging.getLogger(__name__)

T = TypeVar("T")
Record = Row[*tuple[Any, ...]]

OUTAGES = (OperationalError, InterfaceError, InternalError, PoolTimeout)
"""What a restarting, full or overloaded database raises. The same call may succeed later."""

_WRITER_LOCK = int.from_bytes(b"texcost")
_VACUUMED = int.from_bytes(b"texc")
_PATIENCE_SECONDS = 60
FROZEN_WRITER_SECONDS = 20
"""PostgreSQL ends a transaction whose process is silent for this long, and so frees its locks."""

# Without these, a query to a host that has vanished waits for hours.
_LIBPQ_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


class Database:
    """One writer at a time on both databases, so a write transaction may read, decide and write safely."""

    def __init__(self, url: str) -> None:
        parsed = _parse(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.url = parsed.render_as_string(hide_password=False)
        self.engine = create_engine(
            parsed,
            connect_args={"timeout": _PATIENCE_SECONDS, "isolation_level": None} if self.is_sqlite else {},
            pool_size=8,
            max_overflow=8,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
        # On both databases each query of a reader stands alone, which saves PostgreSQL two round trips.
        self._readers = (
            self.engine if self.is_sqlite else self.engine.execution_options(isolation_level="AUTOCOMMIT")
        )
        # Threads queue here in order, rather than each holding a connection while it polls for the lock.
        self._writer = threading.Lock()

    def read(self) -> Connection:
        return self._readers.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that holds the writer's lock from its start. Keep it short."""
        if not self._writer.acquire(timeout=_PATIENCE_SECONDS):
            raise PoolTimeout("Other writers have held the database for too long.")
        try:
            with self.engine.begin() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    connection.exec_driver_sql(
                        f"SET LOCAL idle_in_transaction_session_timeout = '{FROZEN_WRITER_SECONDS}s'; "
                        f"SET LOCAL lock_timeout = '{_PATIENCE_SECONDS}s'; "
                        f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
                    )
                yield connection
        finally:
            self._writer.release()

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(files("texcost.migrations")).replace("%", "%%"))
        if self.is_sqlite:
            # SQLite would let every user read it. Its other files take this one's permissions.
            Path(str(self.engine.url.database)).touch(0o600)
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA auto_vacuum=FULL")
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                _vacuum_once(connection)
        with self.write() as config.attributes["connection"]:
            command.upgrade(config, "head")


def _parse(url: str) -> URL:
    """The message leaves the URL out, as it may hold a password."""
    with suppress(ArgumentError, ValueError):
        parsed = make_url(url)
        if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
            return parsed
        # A second @ belongs to the password, and the rest of it would be logged as the host's name.
        if parsed.get_backend_name() in ("postgres", "postgresql") and "@" not in (parsed.host or ""):
            query = {**_LIBPQ_DEFAULTS, **parsed.query}
            return parsed.set("postgresql+psycopg", database=parsed.database or parsed.username, query=query)
    raise InvalidInput(
        "TEXCOST_DATABASE_URL must be sqlite:///PATH or postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "with any @, / or % in the password written as %40, %2F or %25."
    )


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.executescript(
        "PRAGMA foreign_keys=ON; PRAGMA synchronous=FULL; PRAGMA journal_size_limit=16777216; "
        "PRAGMA secure_delete=ON"
    )


def _vacuum_once(connection: Connection) -> None:
    """A file written without `secure_delete` may hold deleted rows in any page, where no scrub finds them."""
    if connection.exec_driver_sql("PRAGMA application_id").scalar() != _VACUUMED:
        try:
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql(f"PRAGMA application_id={_VACUUMED}")
        except OperationalError as error:
            log.warning("VACUUM failed, and is left for the next start", extra={"error": error.orig})


def now(connection: Connection) -> ColumnElement[float]:
    if connection.dialect.name == "sqlite":
        return literal_column("((julianday('now') - 2440587.5) * 86400)", Double)
    return literal_column("CAST(EXTRACT(EPOCH FROM statement_timestamp()) AS DOUBLE PRECISION)", Double)


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that offers `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def count(connection: Connection, query: Select[*tuple[Any, ...]]) -> int:
    counting = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
    return int(connection.execute(counting).scalar_one())


def page(
    connection: Connection, query: Select[*tuple[Any, ...]], limit: int, offset: int
) -> tuple[Sequence[Record], int]:
    """Some rows of an ordered query, and how many there are in all."""
    return connection.execute(query.limit(limit).offset(offset)).all(), count(connection, query)


def batches(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
