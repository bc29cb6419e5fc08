import shutil
from dataclasses import replace

import pytest
from sqlalchemy import update

from texcost.errors import Busy, NotFound
from texcost.storage import datasets, features, jobs
from texcost.storage.blobs import Blobs, key_of
from texcost.storage.bucket import open_bucket
from texcost.storage.datasets import StoredImage
from texcost.storage.schema import litter
from texcost.storage.store import Store

PIXELS, OTHER = b"pixels", b"other pixels"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "blobs"


@pytest.fixture
def store(migrated, folder):
    return Store(migrated, open_bucket(str(folder)))


def upload(store, name, *contents):
    with store.write_with({key_of(content): content for content in contents}) as connection:
        images = [StoredImage(key, key, None, None, "a.png", "{}") for key in map(key_of, contents)]
        datasets.save_images(connection, datasets.ensure(connection, name, "me").id, images)


def delete(store, name):
    with store.database.write() as connection:
        datasets.remove(connection, datasets.find(connection, name).id)
    store.sweep()


def read(store, content):
    return Blobs(store.database, store.bucket).get(key_of(content))


def on_disk(folder):
    return sorted(path.read_bytes() for path in folder.iterdir())


def pausing(store, method, meanwhile):
    """The store as a process sees it that stands still just before its first `put` or `delete`."""
    pending = [meanwhile]

    class Paused:
        def __getattr__(self, name):
            if name == method and pending:
                pending.pop()()
            return getattr(store.bucket, name)

    return replace(store, bucket=Paused())


def let_time_pass(store):
    with store.database.write() as connection:
        connection.execute(update(litter).values(due=0))
    store.sweep()


def test_bytes_are_kept_once_until_their_last_holder_goes(store, folder):
    upload(store, "a", PIXELS, OTHER)
    upload(store, "b", PIXELS)
    assert on_disk(folder) == [OTHER, PIXELS]
    delete(store, "a")
    assert on_disk(folder) == [read(store, PIXELS)]
    delete(store, "b")
    assert on_disk(folder) == []


def test_a_deletion_that_lands_late_spares_the_same_bytes_uploaded_since(store, folder):
    upload(store, "a", PIXELS)
    delete(pausing(store, "delete", lambda: upload(store, "b", PIXELS)), "a")
    assert on_disk(folder) == [read(store, PIXELS)]


def test_an_upload_writes_the_bytes_that_are_deleted_under_it(store, folder):
    upload(store, "a", PIXELS)
    upload(pausing(store, "put", lambda: delete(store, "a")), "b", PIXELS, OTHER)
    assert on_disk(folder) == [read(store, OTHER), read(store, PIXELS)]


def test_two_uploads_of_the_same_bytes_at_once_leave_one_file(store, folder):
    upload(pausing(store, "put", lambda: upload(store, "a", PIXELS)), "b", PIXELS)
    store.sweep()
    assert on_disk(folder) == [read(store, PIXELS)]


def test_a_writer_that_was_given_up_acknowledges_nothing(store):
    with pytest.raises(Busy):
        upload(pausing(store, "put", lambda: let_time_pass(store)), "a", PIXELS)
    with pytest.raises(NotFound):
        read(store, PIXELS)


def test_files_that_no_row_came_to_hold_are_swept(store, folder):
    with store.write_with({key_of(PIXELS): PIXELS}):
        pass
    with pytest.raises(KeyError), store.write_with({key_of(OTHER): OTHER}):
        raise KeyError
    store.sweep()
    assert on_disk(folder) == []


def test_a_killed_writers_files_are_swept_later(store, folder):
    with pytest.raises(SystemExit), store.write_with({key_of(PIXELS): PIXELS}):
        raise SystemExit
    store.sweep()
    assert on_disk(folder) == [PIXELS]
    let_time_pass(store)
    assert on_disk(folder) == []


def test_deleted_files_can_be_kept_for_a_backup(store, folder):
    upload(store, "a", PIXELS)
    delete(replace(store, keep_deleted_seconds=600), "a")
    store.sweep()
    assert on_disk(folder) == [PIXELS]
    let_time_pass(store)
    assert on_disk(folder) == []


def test_a_snapshot_holds_pixels_and_features_until_its_job_ends(store, folder):
    def cached():
        with store.database.read() as connection:
            return features.cached(connection, [key_of(PIXELS)], ["lbp"])

    upload(store, "a", PIXELS)
    with store.database.write() as connection:
        jobs.add(connection, id="j", kind="train", subject="a", details="", fingerprint="", created_by="me")
        jobs.take_snapshot(connection, "j", datasets.find(connection, "a").id)
        features.save(connection, [(key_of(PIXELS), "lbp", b"1234")])
    delete(store, "a")
    assert (read(store, PIXELS), len(cached())) == (PIXELS, 1)
    with store.database.write() as connection:
        assert jobs.finish(connection, "j", "failed", error="a\0b")
        assert not jobs.finish(connection, "j", "succeeded")
    store.sweep()
    assert (on_disk(folder), cached()) == ([], set())


def test_a_damaged_or_lost_file_is_named_as_such(store, folder):
    upload(store, "a", PIXELS)
    (path := next(folder.iterdir())).write_bytes(OTHER)
    with pytest.raises(NotFound, match="damaged"):
        read(store, PIXELS)
    with pytest.raises(NotFound, match="damaged"):
        list(Blobs(store.database, store.bucket).stream(key_of(PIXELS)))
    path.unlink()
    with pytest.raises(NotFound, match="TEXCOST_BLOB_URL"):
        read(store, PIXELS)


def test_a_nearly_full_disk_keeps_room_for_deleting(store, folder, monkeypatch):
    upload(store, "a", PIXELS)
    disk = shutil.disk_usage(folder)._replace(total=1 << 30, free=1 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    with pytest.raises(OSError, match="nearly full"):
        upload(store, "b", OTHER)
    delete(store, "a")
    assert on_disk(folder) == []
