"""Two servers and a worker that start at once on an empty database. With PostgreSQL, files are in S3."""

import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
import tifffile

from benchmarks.backends import database_url, moto_s3
from benchmarks.server import KEY, Server, answer, eventually, run_job
from benchmarks.workload import QUICK, texture_png, textures


@pytest.fixture(scope="module")
def cluster(database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as cleanup:
        if url := database_url(database, folder):
            shared, s3 = {"blob_url": "s3://textures/texcost"}, cleanup.enter_context(moto_s3("textures"))
        else:
            shared, s3 = {"data_dir": folder / "data"}, {}
        hosts = [
            Server(folder / name, *arguments, database_url=url, cores=1, **shared)
            for name, *arguments in (("first", "--workers", 2, "--no-jobs"), ("second",), ("third",))
        ]
        for host in hosts:
            host.environment |= s3
            cleanup.push(host)
        hosts[0].launch()
        hosts[1].launch()
        hosts[2].spawn("worker")
        for host in hosts[:2]:
            host.until_ready()
        yield hosts


def metric(server, name):
    """Asked on a new connection, which any of the server's processes may take."""
    with server.client(KEY) as http:
        found = re.search(rf"^{re.escape(name)} (\S+)$", http.get(f"{server.url}/metrics").text, re.MULTILINE)
    return float(found[1]) if found else 0


def test_what_one_server_is_given_the_other_serves(cluster):
    first, second, _ = cluster
    eventually(lambda: metric(first, "texcost_workers") == 2)
    answer(first.http.post("/datasets/shared/images", files=textures(0, 30, 1024)))
    assert run_job(second.http, "/models/shared/train", {"dataset": "shared", **QUICK})["version"] == 1
    reply = answer(first.http.post("/models/shared/predict", content=texture_png(1, 1, 1024)))
    assert reply["predictions"][0]["label"] == "rough"
    file = io.BytesIO()
    tifffile.imwrite(file, np.zeros((1024, 2048), np.uint8), tile=(256, 256))
    job = answer(first.http.post("/models/shared/map?wait=300", content=file.getvalue()))
    assert job["state"] == "succeeded", job


def test_a_training_outlives_its_dataset(cluster):
    first, second, _ = cluster
    answer(first.http.post("/datasets/passing/images", files=textures(3, 14, 1024)))
    job = answer(first.http.post("/models/passing/train", json={"dataset": "passing"}))["id"]
    assert second.http.delete("/datasets/passing").status_code == 204
    assert answer(second.http.get(f"/jobs/{job}?wait=300"))["state"] == "succeeded"
    assert answer(first.http.get("/models/passing"))["report"]["images"] == 14


def test_an_export_does_not_outlive_its_dataset(cluster):
    first, second, _ = cluster
    answer(first.http.post("/datasets/brief/images", files=textures(2, 14, 1024)))
    job = answer(first.http.post("/datasets/brief/features"))["id"]
    assert second.http.delete("/datasets/brief").status_code == 204
    assert first.http.get(f"/jobs/{job}?wait=300").json().get("state", "cancelled") == "cancelled"
    assert first.http.get(f"/jobs/{job}/files/features.csv").status_code in (404, 409)


def test_a_deletion_racing_an_upload_of_the_same_bytes_loses_none(cluster):
    first, second, _ = cluster
    for seed in range(10, 16):
        files = textures(seed, 4)
        answer(first.http.post("/datasets/going/images", files=files))
        with ThreadPoolExecutor(1) as beside:
            deletion = beside.submit(first.http.delete, "/datasets/going")
            answer(second.http.post("/datasets/staying/images", files=files))
        assert deletion.result().status_code == 204
    assert run_job(first.http, "/datasets/staying/features", {})["images"] == 24


def test_every_process_of_a_server_reports_the_requests_of_all(cluster):
    first = cluster[0]

    def ask(_):
        with first.client(KEY) as http:
            answer(http.get("/methods"))

    name = 'texcost_requests_total{route="list_methods",status="200"}'
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(ask, range(40)))
        eventually(lambda: metric(first, name) == 40, 10)
        assert set(threads.map(metric, [first] * 12, [name] * 12)) == {40}


def test_logs_are_json_with_no_fault_and_no_secret(cluster):
    request_id = cluster[0].http.get("/models").headers["x-request-id"]
    eventually(lambda: request_id in cluster[0].log.read_text())
    for host in cluster:
        text, given = host.log.read_text(), host.environment
        lines = [json.loads(line) for line in text.splitlines() if not line.startswith("texcost is starting")]
        assert [line for line in lines if line["level"] == "error"] == []
        passwords = re.findall(r":(\w+)@", given.get("TEXCOST_DATABASE_URL", ""))
        for secret in KEY, given.get("AWS_SECRET_ACCESS_KEY", KEY), *passwords:
            assert secret not in text
