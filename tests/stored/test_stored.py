"""What each release stored still opens, whole, and predicts the same."""

import json
import shutil
from pathlib import Path

import pytest

import texcost
from benchmarks.server import Server, answer
from texcost.descriptors.catalogue import DESCRIPTORS
from texcost.learning.forms import FORMS

RELEASES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.stem)
def stored(request, tmp_path_factory):
    shutil.unpack_archive(request.param, folder := tmp_path_factory.mktemp("stored"))
    with Server(folder, database_url=None) as server:
        yield (
            server.http,
            json.loads((folder / "expected.json").read_text()),
            (folder / "sample.png").read_bytes(),
        )


def holds(now, then):
    """Later replies may have more fields."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_datasets_costs_and_reports_read_as_they_did(stored):
    http, expected, _ = stored
    for path, reply in expected["replies"].items():
        assert holds(answer(http.get(path)), reply), path


def test_every_model_predicts_the_same_on_the_server_and_from_its_file(stored):
    http, expected, sample = stored
    for name, then in expected["predictions"].items():
        (served,) = answer(http.post(f"/models/{name}/predict", content=sample))["predictions"]
        (offline,) = texcost.Model.load(http.get(f"/models/{name}/file").content).predict([sample])
        for now in served, offline.model_dump():
            assert now["label"] == then["label"], name
            assert now["probabilities"] == pytest.approx(then["probabilities"], abs=1e-3), name


def test_a_queued_job_runs_on_the_stored_pixels(stored):
    http, expected, _ = stored
    assert answer(http.get(f"/jobs/{expected['queued']}?wait=300"))["state"] == "succeeded"


def test_the_newest_release_covers_every_form_and_descriptor(tmp_path):
    shutil.unpack_archive(RELEASES[-1], tmp_path)
    replies = json.loads((tmp_path / "expected.json").read_text())["replies"]
    models = [reply for path, reply in replies.items() if path.startswith("/models/")]
    assert {model["form"] for model in models} == set(FORMS)
    assert {each["name"] for model in models for each in model["descriptors"]} >= set(DESCRIPTORS) - {
        "pretrained"
    }
