"""One `texcost serve` that is stopped, frozen, limited, backed up and restored."""

import os
import re
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sqlalchemy import text

from benchmarks.backends import database_url, free_port, postgresql_programs
from benchmarks.server import KEY, Server, answer, eventually, run_job
from benchmarks.workload import QUICK, children_of_workers, family, is_alive, texture_png, textures
from texcost.storage.database import Database

MANUAL = Path(__file__).parents[2] / "docs/deployment.md"


def new_server(database, folder, **settings):
    brief = {"cores": 1, "shutdown_seconds": 1, "worker_silence_seconds": 3}
    return Server(folder, database_url=database_url(database, folder), **brief | settings)


@pytest.fixture(scope="module")
def server(database, tmp_path_factory):
    with new_server(database, tmp_path_factory.mktemp("lifecycle"), keep_deleted_seconds=3600) as running:
        yield running


def held_job(server, seed):
    """A job that has started, and that goes no further since its process is stopped."""
    answer(server.http.post(f"/datasets/held-{seed}/images", files=textures(seed, 60, 1024)))
    job = answer(server.http.post(f"/models/held-{seed}/train", json={"dataset": f"held-{seed}", **QUICK}))[
        "id"
    ]
    eventually(lambda: answer(server.http.get(f"/jobs/{job}"))["stage"] not in (None, "preparing"))
    [child] = children_of_workers(server.process)
    # Between steps the child is idle, and a job that ended then would have no reason to kill it.
    before, deadline = sum(child.cpu_times()[:2]), time.monotonic() + 60
    while sum(child.cpu_times()[:2]) < before + 0.03:
        assert time.monotonic() < deadline
        time.sleep(0.002)
    child.suspend()
    return job, child


def outcome(server, job):
    return answer(server.http.get(f"/jobs/{job}?wait=300"))


def test_a_stopped_server_answers_its_waiters_leaves_no_process_and_finishes_the_job_later(server):
    job, child = held_job(server, 0)
    processes = family(server.process)
    with ThreadPoolExecutor(1) as beside, server.http.stream("GET", f"/jobs/{job}/events") as events:
        waiter = beside.submit(outcome, server, job)
        next(lines := events.iter_lines())
        for _ in range(20):
            answer(server.http.get(f"/jobs/{job}"))
        server.process.terminate()
        assert waiter.result()["state"] == "running"
        list(lines)
    assert server.process.wait(60) == 0
    child.resume()
    eventually(lambda: not any(map(is_alive, processes)), 20)
    assert outcome(server.start(), job)["result"]["version"] == 1
    assert '"level": "error"' not in server.log.read_text()


def test_a_server_replaces_its_frozen_worker(server):
    job, child = held_job(server, 1)
    (worker := child.parent()).suspend()
    child.resume()
    assert outcome(server, job)["result"]["version"] == 1
    assert not is_alive(worker)


def test_a_job_goes_on_once_its_worker_can_write_again(database, server):
    if database != "sqlite":
        pytest.skip("only with SQLite does the worker write to a file")
    job, child = held_job(server, 4)
    allowed = (worker := child.parent()).rlimit(resource.RLIMIT_FSIZE)
    worker.rlimit(resource.RLIMIT_FSIZE, (0, allowed[1]))
    child.resume()
    eventually(lambda: child.status() == "sleeping" and child.cpu_percent(1) == 0)
    worker.rlimit(resource.RLIMIT_FSIZE, allowed)
    assert outcome(server, job)["result"]["version"] == 1
    assert is_alive(worker)


def run_documented(title, server, backup):
    """The manual's commands that start with the comment `title`. It yields after each."""
    [block] = re.findall(rf"^# {title}\n(.*?)^(?:```|$)", MANUAL.read_text(), re.MULTILINE | re.DOTALL)
    programs = Path(sys.executable).parent, postgresql_programs(), os.environ["PATH"]
    variables = {"BACKUP": str(backup), "PATH": os.pathsep.join(map(str, filter(None, programs)))}
    for command in block.splitlines():
        subprocess.run(["sh", "-c", command], env=server.environment | variables, check=True)
        yield


def test_a_backup_made_while_everything_is_deleted_restores_it_all(database, server, tmp_path):
    kind, image = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}[database], texture_png(9, 1, 32)
    answer(server.http.post("/datasets/saved/images", files=textures(2)))
    run_job(server.http, "/models/saved/train", {"dataset": "saved", **QUICK})
    before = answer(server.http.post("/models/saved/predict", content=image))["predictions"]
    job, child = held_job(server, 3)
    (backup := tmp_path / "backup").mkdir()
    for _ in run_documented(f"Back up {kind}", server, backup):
        for path in "/datasets/saved", "/models/saved", "/datasets/held-3":
            assert server.http.delete(path).status_code in (204, 404)
        assert server.http.post(f"/jobs/{job}/cancel").status_code in (200, 404)
    eventually(lambda: not is_alive(child))

    restored = new_server(database, tmp_path / "restored", api_key=None)
    list(run_documented(f"Restore {kind}", restored, backup))
    with restored:
        assert answer(restored.http.post("/models/saved/predict", content=image))["predictions"] == before
        assert run_job(restored.http, "/datasets/saved/features", {"descriptors": "glcm"})["images"] == 12
        assert outcome(restored, job)["state"] == "succeeded"


def test_a_job_past_its_time_fails_and_is_later_forgotten(database, tmp_path):
    with new_server(database, tmp_path, max_job_seconds=2, job_history_days=3 / 86_400) as server:
        job, child = held_job(server, 0)
        assert "TEXCOST_MAX_JOB_SECONDS" in outcome(server, job)["error"]
        eventually(lambda: not is_alive(child))
        eventually(lambda: server.http.get(f"/jobs/{job}").status_code == 404)
        table = "workflow_status" if database == "sqlite" else "dbos.workflow_status"
        with Database(server.database_url).read() as connection:
            eventually(lambda: connection.scalar(text(f"SELECT count(*) FROM {table}")) == 0, 20)


def test_a_database_that_is_down_is_named_without_its_password(tmp_path):
    server = Server(tmp_path, database_url=f"postgresql://me:swordfish@127.0.0.1:{free_port()}/texcost")
    assert server.spawn("worker").wait(120) != 0
    log = server.log.read_text()
    assert "TEXCOST_DATABASE_URL" in log
    assert not re.search(f"swordfish|{KEY}|Traceback", log)
