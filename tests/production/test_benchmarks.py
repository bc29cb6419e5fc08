"""The short form of each benchmark. All but chaos run on the database on which they have more to find."""

import subprocess
import sys

import pytest


def short(benchmark, database, root):
    command = [sys.executable, "-m", f"benchmarks.{benchmark}", "--short", "--database", database]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_kills_a_freeze_a_restart_and_a_full_disk_lose_nothing(database, pytestconfig):
    assert "no faults" in short("chaos", database, pytestconfig.rootpath)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_many_clients_meet_no_error(database, pytestconfig):
    assert "no faults" in short("load", database, pytestconfig.rootpath)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_damaged_input_causes_no_server_error(database, pytestconfig):
    assert "no faults" in short("fuzz", database, pytestconfig.rootpath)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_two_workers_share_an_extraction(database, pytestconfig):
    assert "two workers are" in short("workers", database, pytestconfig.rootpath)
