"""A database as release 0.1.0 wrote it, brought up to date."""

from importlib.resources import files

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, insert

from texcost.service.spelling import Spelling
from texcost.storage import datasets
from texcost.storage.database import Database

NAMES = [("Worn", "P1"), ("worn", "p1"), ("worn", "p1")]


@pytest.fixture
def upgraded(url):
    database, config, old = Database(url), Config(), MetaData()
    config.set_main_option("script_location", str(files("texcost.migrations")))
    with database.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        old.reflect(connection)
        dataset = {"id": 1, "name": "d", "split_costs": {}, "created_at": 0, "created_by": "me"}
        connection.execute(insert(old.tables["datasets"]), dataset)
        same = {"dataset_id": 1, "conflicted": False, "rivals": "[]", "splits": "{}", "splits_hash": 0}
        rows = [
            {"digest": f"d{n}", "blob": f"b{n}", "file": f"{n}.dcm", "label": label, "group": group}
            for n, (label, group) in enumerate(NAMES)
        ]
        connection.execute(insert(old.tables["images"]).values(profile="{}", **same), rows)
    database.migrate()
    yield database
    database.engine.dispose()


def test_images_stay_whole_and_the_secret_is_made_once(upgraded):
    with upgraded.write() as connection:
        images, secret = datasets.all_images(connection, 1), datasets.secret(connection)
        assert [(image.label, image.group) for image in images] == NAMES
        assert [(image.sha256, image.replaced) for image in images] == [(f"b{n}", set()) for n in range(3)]
        datasets.remove_image(connection, 1, images[0])
        assert datasets.deleted(connection, 1, ["d0", "d1"]) == {"d0"}
        datasets.remove(connection, 1)
        assert datasets.deleted(connection, 1, ["d0"]) == set()
    upgraded.migrate()
    with upgraded.read() as connection:
        assert (datasets.secret(connection), len(secret)) == (secret, 32)


def test_two_stored_spellings_each_mean_themselves_and_a_third_means_the_commoner(upgraded):
    with upgraded.read() as connection:
        labels = Spelling("label").read(connection, 1)
    assert [labels.respell(label) for label in ("Worn", "worn", "WORN")] == ["Worn", "worn", "worn"]
    assert (labels.stored("Worn"), labels.stored("WORN")) == (["Worn"], ["worn", "Worn"])
    assert "To join them" in labels.notes["worn"]
