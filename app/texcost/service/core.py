"""What every use case is handed: the settings, the store and the loaded models."""

import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from filelock import FileLock
from sqlalchemy.exc import SQLAlchemyError

from texcost.errors import InvalidInput
from texcost.service.memory import MemoryBudget, limit_arenas
from texcost.service.settings import Settings
from texcost.storage.blobs import Blobs
from texcost.storage.bucket import open_bucket
from texcost.storage.database import Database
from texcost.storage.store import OUTAGES, Store

if TYPE_CHECKING:
    from texcost.model.pipeline import Model
    from texcost.service.jobs.durable import Queue

__all__ = ["OUTAGES", "Service", "open_service"]


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings.spool.mkdir(exist_ok=True)
        # The system's temporary folder is often small, in memory, or less guarded than the data.
        tempfile.tempdir = str(settings.spool)
        limit_arenas(settings.cores)
        self.memory = MemoryBudget(settings.data_dir.absolute() / "memory", settings.max_bytes_in_flight)
        self.memory.folder.mkdir(exist_ok=True)
        self.database = Database(settings.database)
        bucket = open_bucket(settings.blobs)
        self.blobs = Blobs(self.database, bucket)
        self.store = Store(self.database, bucket, settings.keep_deleted_seconds)
        self.stopping = threading.Event()
        """Set once this process has been told to stop."""
        self.threads = ThreadPoolExecutor(settings.cores, thread_name_prefix="batch")
        self.model_in = lru_cache(settings.cached_models)(self._load_model)

    @cached_property
    def queue(self) -> "Queue":
        from texcost.service.jobs.durable import Queue

        return Queue(self.database)

    def migrate(self) -> None:
        """Bring the database up to date. Any number of processes may do so at once."""
        with self.lock("migration"):
            self.database.migrate()
            self.queue.migrate()

    def lock(self, name: str) -> FileLock:
        """A lock among the processes that share this data folder."""
        return FileLock(self.settings.spool / f"{name}.lock")

    def _load_model(self, blob: str) -> "Model":
        from texcost.model.pipeline import Model

        return Model.load(self.blobs.get(blob), max_bytes=self.settings.max_model_bytes)


def open_service(settings: Settings, migrate: bool) -> Service:
    try:
        service = Service(settings)
        if migrate:
            service.store.bucket.check()
            service.migrate()
    except (*OUTAGES, SQLAlchemyError) as error:
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        raise InvalidInput(
            f"Cannot open the storage ({cause}). "
            "Check TEXCOST_DATA_DIR, TEXCOST_DATABASE_URL and TEXCOST_BLOB_URL."
        ) from None
    return service
