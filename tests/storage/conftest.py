import pytest

from benchmarks.backends import database_url
from texcost.storage.database import Database


@pytest.fixture
def url(database, tmp_path):
    """Of an empty database."""
    return database_url(database, tmp_path) or f"sqlite:///{tmp_path}/texcost.db"


@pytest.fixture
def migrated(url):
    (opened := Database(url)).migrate()
    yield opened
    opened.engine.dispose()
