"""One real server for the whole run. Tests that share it use names of their own."""

import os
import uuid

import pytest

from benchmarks import backends
from benchmarks.server import Server, answer, run_job
from texcost.cli.swatches import COSTS, archive

for library in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
    os.environ.setdefault(library, "1")


def _require(database):
    if database == "postgresql" and not backends.postgresql_programs() and not os.environ.get("CI"):
        pytest.skip("PostgreSQL's pg_ctl is not installed")


@pytest.fixture(scope="session", params=backends.DATABASES)
def database(request):
    """Runs a test on each kind of database."""
    _require(request.param)
    return request.param


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """On SQLite, or on what TEXCOST_TEST_DATABASE names."""
    _require(os.environ.get("TEXCOST_TEST_DATABASE"))
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def http(server):
    return server.http


@pytest.fixture(scope="session")
def fabric(http):
    """The name of a dataset with the split "default", of costs and of a model. Tests change none."""
    answer(http.post("/datasets/fabric/images", files={"file": ("fabric.zip", archive(24))}))
    answer(http.put("/cost-matrices/fabric", json=COSTS))
    run_job(http, "/models/fabric/train", {"dataset": "fabric", "costs": "fabric", "split": "default"})
    return "fabric"


@pytest.fixture
def name():
    return f"test-{uuid.uuid4().hex[:8]}"
