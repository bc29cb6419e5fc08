import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, select, update

from texcost.errors import InvalidInput
from texcost.storage import datasets, versions
from texcost.storage.database import Database
from texcost.storage.datasets import StoredImage
from texcost.storage.schema import last_versions, metadata


def test_the_migrations_give_the_schema(migrated):
    migrated.migrate()
    with migrated.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_writers_with_connections_of_their_own_take_turns(migrated, url):
    with migrated.write() as connection:
        connection.execute(insert(last_versions).values(kind="a", name="a", version=0))

    def count_up(database):
        for _ in range(20):
            with database.write() as connection:
                seen = connection.scalar(select(last_versions.c.version))
                connection.execute(update(last_versions).values(version=seen + 1))
        database.engine.dispose()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(count_up, [Database(url) for _ in range(3)]))
    with migrated.read() as connection:
        assert connection.scalar(select(last_versions.c.version)) == 60


def test_a_failed_write_leaves_nothing_on_a_connection_that_has_read(migrated):
    with migrated.read() as connection:
        assert versions.cost_versions(connection, "clinic") == []
    with pytest.raises(KeyError), migrated.write() as connection:
        versions.add_costs(connection, "clinic", {}, "me")
        raise KeyError
    with migrated.write() as connection:
        assert versions.add_costs(connection, "clinic", {}, "me") == 1


def test_many_splits_and_long_paths_can_be_stored(migrated):
    splits, path = {secrets.token_hex(20): "train" for _ in range(200)}, secrets.token_hex(3000)
    images = [StoredImage(digest, "blob", None, None, "a.png", "{}", "x", splits=splits) for digest in "ab"]
    with migrated.write() as connection:
        dataset = datasets.ensure(connection, "outex", "me").id
        datasets.save_images(connection, dataset, [*images, StoredImage("c", "blob", None, None, "c", "{}")])
        datasets.add_aliases(connection, dataset, [(path, "a"), (path, "a")])
        tallies = sorted(datasets.tallies(connection, dataset), key=lambda tally: tally[-1])
        assert tallies == [(None, False, {}, 1), ("x", False, splits, 2)]
        assert datasets.paths(connection, dataset).count((path, "a")) == 1


@pytest.mark.parametrize(
    "url",
    [
        "secret",
        "sqlite://",
        "mysql://me:secret@db/x",
        "postgresql://me:a@secret@db/x",
        "postgresql://me:secret/x",
    ],
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(InvalidInput, match="TEXCOST_DATABASE_URL") as refusal:
        Database(url)
    assert "secret" not in str(refusal.value)


def test_the_scheme_that_hosting_services_print_is_understood():
    url = Database("postgres://me:p%40ss@db/x?connect_timeout=3").engine.url
    assert (url.drivername, url.password, url.query["connect_timeout"]) == ("postgresql+psycopg", "p@ss", "3")
