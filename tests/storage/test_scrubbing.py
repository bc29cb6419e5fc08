import random
import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from texcost.storage import datasets, features, scrubbing
from texcost.storage.database import Database
from texcost.storage.datasets import StoredImage


@pytest.fixture
def database():
    return "sqlite"


def fill(database, seed):
    """Rows of three datasets share pages, and move between them when one dataset goes."""
    rng = random.Random(seed)
    with database.write() as connection:
        for _ in range(500):
            name = rng.choice(["PATIENT", "kept", "other"])
            images = [
                StoredImage(
                    rng.randbytes(32).hex(), "", None, None, name, "x" * rng.randrange(200), "a", name
                )
                for _ in range(3)
            ]
            datasets.save_images(connection, datasets.ensure(connection, name.lower(), "me").id, images)
        datasets.remove(connection, datasets.find(connection, "other").id)
        features.save(connection, [(str(n), "recipe", bytes(rng.randrange(9000))) for n in range(500)])


def delete(database):
    with database.write() as connection:
        datasets.remove(connection, datasets.find(connection, "patient").id)
        scrubbing.request_scrub(connection)


def kept(database):
    with database.read() as connection:
        return datasets.all_images(connection, datasets.find(connection, "kept").id)


def holds_the_name(folder):
    """Read by another process, since closing a file here would drop SQLite's locks on it."""
    return subprocess.run(["grep", "-rqa", "PATIENT", folder]).returncode == 0


@pytest.mark.parametrize("written_securely", [True, False])
def test_a_scrub_leaves_no_byte_of_a_deleted_name_and_every_other_row(migrated, tmp_path, written_securely):
    if not written_securely:
        with migrated.read() as connection:
            connection.exec_driver_sql("PRAGMA secure_delete=OFF")
            connection.exec_driver_sql("PRAGMA application_id=0")
    fill(migrated, 1)
    (reopened := Database(migrated.url)).migrate()
    before = kept(reopened)
    delete(reopened)
    assert holds_the_name(tmp_path)
    scrubbing.scrub(reopened)
    assert not holds_the_name(tmp_path)
    assert kept(reopened) == before
    with reopened.read() as connection:
        assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1


def test_the_next_scrub_finishes_what_a_reader_held_up(migrated, tmp_path, monkeypatch):
    monkeypatch.setattr(scrubbing, "_CHECKPOINT_PATIENCE_MILLISECONDS", 1)
    fill(migrated, 0)
    with closing(sqlite3.connect(tmp_path / "texcost.db")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM images")
        delete(migrated)
        scrubbing.scrub(migrated)
        assert holds_the_name(tmp_path)
    scrubbing.scrub(migrated)
    assert not holds_the_name(tmp_path)


def test_only_its_owner_may_read_a_new_database(migrated, tmp_path):
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("texcost.db*")} == {0o600}
