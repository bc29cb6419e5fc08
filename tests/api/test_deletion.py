"""What goes with a job, an image, a dataset or a model."""

import shutil
from pathlib import Path

import pytest

from benchmarks.server import Server, answer, eventually
from benchmarks.workload import QUICK, texture_png


def upload(http, dataset, patient):
    """Labels that the pixels do not bear out put mistakes in a report, and an unlabelled image a note."""
    files = [
        ("file", (f"{'ab'[n // 6]}/{patient}{n // 2}-{n}.png", texture_png(7, n, 32))) for n in range(12)
    ]
    answer(http.post(f"/datasets/{dataset}/images", files=files, data={"group_pattern": rf"{patient}\d"}))
    answer(
        http.post(f"/datasets/{dataset}/images", files={"file": (f"{patient}.png", texture_png(8, 0, 32))})
    )


def ended(http, *replies):
    jobs = [answer(http.get(f"/jobs/{answer(reply)['id']}?wait=300")) for reply in replies]
    assert [job["error"] for job in jobs] == [None] * len(jobs)
    return [job["id"] for job in jobs]


def train_and_export(http, name):
    return ended(
        http,
        http.post(f"/models/{name}/train", json={"dataset": name, **QUICK}),
        http.post(f"/datasets/{name}/features"),
    )


def traces(server, word):
    """The files of the data folder that hold it."""
    found = []
    for path in server.data.rglob("*"):
        try:
            found += [path.name] if word.encode() in path.read_bytes() else []
        except (IsADirectoryError, FileNotFoundError):
            continue
    return found


def test_a_dataset_and_its_model_leave_no_name_in_the_data_folder(server, http, name):
    upload(http, name, "Hopper")
    trained, exported = train_and_export(http, name)
    comparison = {"dataset": name, "methods": ["knn"], "protocol": {"name": "folds", "folds": 2}}
    compared, mapped = ended(
        http,
        http.post("/comparisons", json=comparison),
        http.post(f"/models/{name}@1/map", files={"file": ("Lovelace.png", texture_png(9, 0, 64))}),
    )
    assert "Hopper" in http.get(f"/models/{name}").text and traces(server, "Hopper")

    assert http.delete(f"/datasets/{name}").status_code == 204
    for path in trained, f"{exported}/files/features.csv", f"{compared}/files/predictions.csv":
        assert http.get(f"/jobs/{path}").status_code == 404
    assert "Hopper" not in http.get(f"/models/{name}").text
    assert answer(http.get(f"/models/{name}"))["report"]["held_out"]["cost"] > 0
    assert answer(http.post(f"/models/{name}/predict", content=texture_png(9, 0, 32)))["predictions"]
    eventually(lambda: not traces(server, "Hopper"), 20)

    assert "Lovelace" in http.get(f"/jobs/{mapped}").text
    assert http.delete(f"/models/{name}").status_code == 204
    assert http.get(f"/jobs/{mapped}").status_code == 404
    eventually(lambda: not traces(server, "Lovelace"), 20)


def test_a_training_that_outlives_its_dataset_keeps_no_name(server, http, name):
    upload(http, name, "Meitner")
    training = http.post(f"/models/{name}/train", json={"dataset": name, "method": "cs-ensemble"})
    assert http.delete(f"/datasets/{name}").status_code == 204
    eventually(lambda: http.get(f"/models/{name}").is_success)
    for path in f"/models/{name}", f"/jobs/{answer(training)['id']}":
        assert "Meitner" not in http.get(path).text
    eventually(lambda: not traces(server, "Meitner"), 20)


def test_an_image_takes_its_name_from_reports_and_files_and_leaves_the_scores(server, http, name):
    upload(http, name, "Noether")
    trained, exported = train_and_export(http, name)
    before = answer(http.get(f"/models/{name}"))["report"]
    mistake, *others = before["costliest_mistakes"]
    [unlabelled] = [i for i in answer(http.get(f"/datasets/{name}/images"))["items"] if i["label"] is None]
    assert "Noether.png" in http.get(f"/jobs/{trained}").text

    for image in mistake["image"], unlabelled["id"]:
        assert http.delete(f"/datasets/{name}/images/{image}").status_code == 204
    after = answer(http.get(f"/models/{name}"))["report"]
    assert (after["held_out"], after["costliest_mistakes"]) == (before["held_out"], others)
    assert answer(http.get(f"/jobs/{trained}"))["result"]["cost"] == before["held_out"]["cost"]
    assert answer(http.get(f"/jobs/{exported}"))["result"]["files"] == []
    eventually(lambda: not traces(server, mistake["file"]) + traces(server, "Noether.png"), 20)


def test_an_ended_job_is_deleted_by_its_own_key_or_one_that_trains(server, http, fabric, name):
    own, other = (
        server.client(answer(http.post("/keys", json={"name": name + end, "role": "predict"}))["key"])
        for end in "12"
    )
    file = {"file": ("Franklin.png", texture_png(9, 0, 64))}
    for job, client in zip(
        ended(own, *(own.post(f"/models/{fabric}/map", files=file) for _ in "12")), (own, http), strict=True
    ):
        assert other.delete(f"/jobs/{job}").status_code == 404
        assert [client.delete(f"/jobs/{job}").status_code for _ in "12"] == [204, 404]
        assert client.get(f"/jobs/{job}/files/map.json").status_code == 404
    eventually(lambda: not traces(server, "Franklin"), 20)


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """What 0.1.0 stored, with no worker, so that jobs stay queued. Its paths are like `roll2-5.png`."""
    folder = tmp_path_factory.mktemp("upgraded")
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", folder)
    with Server(folder, "--no-jobs", database_url=None, max_queued_jobs=8) as server:
        yield server


def state(http, reply):
    return answer(http.get(f"/jobs/{answer(reply)['id']}"))["state"]


@pytest.mark.parametrize("model", ["knn", "first"])
def test_deleting_a_model_cancels_its_training(upgraded, model):
    http, request = upgraded.http, {"dataset": "fabric", **QUICK}
    queued, other = (http.post(f"/models/{each}/train", json=request) for each in (model, model.upper()))
    assert http.delete(f"/jobs/{answer(queued)['id']}").status_code == 409
    assert http.delete(f"/models/{model}").status_code == 204
    assert [state(http, queued), state(http, other)] == ["cancelled", "queued"]
    assert [http.delete(f"/models/{each}").status_code for each in (model, model.upper())] == [404, 204]


def test_a_key_that_predicts_cannot_fill_the_queue_and_its_maps_go_with_their_model(upgraded):
    http = upgraded.http
    scanner = upgraded.client(answer(http.post("/keys", json={"name": "scanner", "role": "predict"}))["key"])
    file = {"file": ("Curie.png", texture_png(9, 0, 64))}
    replies = [scanner.post("/models/svm/map", files=file) for _ in range(8)]
    assert [reply.status_code for reply in replies] == [202] * 4 + [503] * 4
    assert http.post("/datasets/fabric/features").status_code == 202
    assert http.delete("/models/svm").status_code == 204
    assert {state(scanner, reply) for reply in replies[:4]} == {"cancelled"}
    assert traces(upgraded, "Curie") == []


def test_names_that_an_earlier_release_stored_go_too(upgraded):
    http = upgraded.http
    assert traces(upgraded, "/roll")
    assert http.delete("/datasets/fabric").status_code == 204
    left = {job["subject"]: job for job in answer(http.get("/jobs"))["items"]}
    assert left.pop("queued")["state"] == "queued"
    assert {job["state"] for job in left.values()} == {"cancelled"}
    assert http.delete("/models/queued").status_code == 204
    assert [name for roll in range(3) for name in traces(upgraded, f"roll{roll}")] == []
