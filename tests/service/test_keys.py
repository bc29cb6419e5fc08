"""Which key is in force after each start."""

import os
import socket
import subprocess
import sys
import tempfile

import pytest

from benchmarks.backends import database_url
from texcost.errors import InvalidInput, Unauthorized
from texcost.service import keys
from texcost.service.core import Service
from texcost.service.settings import Settings
from texcost.service.vocabulary import Paging


@pytest.fixture
def start(database, tmp_path, monkeypatch):
    """Opens one database from any host's folder, and installs the key as `serve` does."""
    monkeypatch.setattr(tempfile, "tempdir", None)
    url = database_url(database, tmp_path) or f"sqlite:///{tmp_path}/texcost.db"

    def start(api_key=None, host="first"):
        service = Service(Settings(data_dir=tmp_path / host, database_url=url, api_key=api_key, cores=1))
        service.database.migrate()
        start.service = service
        return keys.install_first_key(service)

    return start


def in_force(start, *secrets):
    def accepted(secret):
        try:
            return keys.Keyring(start.service).look_up(secret).role == "admin"
        except Unauthorized:
            return False

    return [secret for secret in secrets if accepted(secret)]


def test_a_retired_key_returns_from_no_file_and_no_environment(start):
    made = start()
    assert start() == made
    assert [start("second"), start("third")] == ["second", "third"]
    file = start.service.settings.key_file
    assert not file.exists()
    file.write_text(made)
    for stale in (), (made,), ("second",), ("second", "elsewhere"), (None, "elsewhere"):
        assert start(*stale) is None
        assert in_force(start, made, "second", "third") == ["third"]
    assert [key.name for key in keys.listed(start.service, Paging()).items] == ["admin"]
    assert start("fourth") == "fourth"


def test_a_file_that_the_database_does_not_know_replaces_no_key(start):
    start("current")
    start.service.settings.key_file.write_text("replaced-long-ago\n")
    assert [start(), start("replaced-long-ago")] == [None, None]
    assert in_force(start, "current", "replaced-long-ago") == ["current"]


def test_a_revoked_key_stays_revoked_when_its_name_gets_another(start):
    start("leaked")
    admin = keys.Caller("admin", "admin")
    other = keys.create(start.service, keys.KeyRequest(name="ops", role="admin"), admin).key
    keys.revoke(start.service, "admin")
    assert [start("leaked"), start("fresh"), start("leaked")] == [None, "fresh", None]
    assert in_force(start, "leaked", "fresh", other) == ["fresh", other]


def test_the_folders_own_key_in_the_environment_changes_nothing(start):
    made = start()
    assert start(made) == start() == made


@pytest.mark.parametrize("unusable", [" ", "clé", "two\nlines"])
def test_a_key_that_no_client_can_send_locks_nobody_out(start, unusable):
    start("current")
    with pytest.raises(InvalidInput, match="TEXCOST_API_KEY"):
        start(unusable)
    assert in_force(start, "current") == ["current"]


def test_an_empty_key_file_is_replaced(start, tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "first/api-key").touch()
    assert start() == (tmp_path / "first/api-key").read_text().strip() != ""


@pytest.mark.parametrize("database", ["sqlite"])
def test_a_start_on_a_port_in_use_changes_nothing(start, tmp_path):
    start("current")
    settings = {"DATA_DIR": tmp_path / "second", "DATABASE_URL": start.service.database.url, "API_KEY": "new"}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = subprocess.run(
            [sys.executable, "-m", "texcost", "serve", "--port", str(taken.getsockname()[1])],
            env=os.environ | {f"TEXCOST_{name}": str(value) for name, value in settings.items()},
            capture_output=True,
            text=True,
        )
    assert failed.returncode == 1 and "--port" in failed.stderr
    assert in_force(start, "current", "new") == ["current"]
    assert not (tmp_path / "second").exists()
