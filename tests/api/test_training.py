import json

import cv2
import numpy as np
import pytest

from benchmarks.server import answer, run_job
from texcost.cli.swatches import CLASSES, swatch_png

QUICK = {"method": "cs-tree", "descriptors": "lbp"}


def add(http, dataset, label, seeds, **options):
    files = [("file", (f"{label}{seed}.png", swatch_png(label, seed))) for seed in seeds]
    return answer(http.post(f"/datasets/{dataset}/images", files=files, data={"label": label, **options}))


def test_the_report_comes_from_the_training_side_alone(http, fabric):
    model = answer(http.get(f"/models/{fabric}"))
    report, scores = model["report"], model["report"]["held_out"]
    assert (model["method"]["name"], model["costs_name"], model["classes"]) == (
        "auto",
        "fabric@1",
        list(CLASSES),
    )
    assert report["images"] == np.sum(scores["confusion_matrix"]) == 72
    assert scores["cost_interval"][0] <= scores["cost"] <= scores["cost_interval"][1]
    assert scores["accuracy"] > 0.6
    assert len(report["members"]) > 1
    assert report["search"]["best"] == sorted(report["search"]["best"], reverse=True)


def test_the_same_seed_gives_the_same_file_and_only_promotion_changes_what_is_live(http, fabric, name):
    request = {"dataset": fabric, "method": {"name": "cs-ensemble", "trees": 9}, "seed": 3}
    first, second = (run_job(http, f"/models/{name}/train", request) for _ in range(2))
    third = run_job(http, f"/models/{name}/train", request | {"seed": 4, "promote": True})
    assert first["sha256"] == second["sha256"] != third["sha256"]
    assert [(each["version"], each["live_version"]) for each in (first, second, third)] == [
        (1, 1),
        (2, 1),
        (3, 3),
    ]

    model = answer(http.put(f"/models/{name}/live", json={"version": 2}))
    assert [(each["version"], each["created_by"]) for each in model["promotions"]] == [
        (n, "admin") for n in (2, 3, 1)
    ]
    assert answer(http.get(f"/models/{name}"))["version"] == 2
    assert [http.delete(f"/models/{name}{v}").status_code for v in ("@2", "@3", "", "")] == [
        409,
        204,
        204,
        404,
    ]
    assert run_job(http, f"/models/{name}/train", request)["live_version"] == 4


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"dataset": "absent"}, 404, "absent"),
        ({"costs": "absent"}, 404, "absent"),
        ({"costs": {"class_costs": {"craked": 5}}}, 422, "cracked"),
        ({"costs": {"default": 0}}, 422, "nothing to learn"),
        ({"method": {"name": "svm", "decision": "native"}, "costs": {"review": 0.3}}, 422, "review"),
        ({"split": "other"}, 422, "default"),
        ({"method": "forest"}, 422, "cs-ensemble"),
        ({"method": {"name": "cs-ensemble", "tres": 3}}, 422, "tres"),
        ({"descriptors": [{"name": "lbp", "radii": [40]}]}, 422, "81 x 81"),
        ({"colour": "colour"}, 422, "gray"),
        ({"cost": "fabric"}, 422, "cost"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause_and_nothing_is_queued(
    http, fabric, name, change, status, cause
):
    reply = http.post(f"/models/{name}/train", json={"dataset": fabric} | change)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert cause in reply.json()["detail"]
    assert name not in [job["subject"] for job in answer(http.get("/jobs"))["items"]]


def test_one_class_or_a_class_of_one_is_refused_and_two_of_each_train(http, name):
    for label, seeds, cause in ("sound", [1, 2], "'sound'"), ("worn", [1], "'worn'"):
        add(http, name, label, seeds)
        reply = http.post(f"/models/{name}/train", json={"dataset": name})
        assert reply.status_code == 422
        assert cause in reply.json()["detail"]
    add(http, name, "worn", [2])
    assert run_job(http, f"/models/{name}/train", {"dataset": name})["live"]


def test_classes_that_each_lie_in_one_group_train_and_claim_no_estimate(http, name):
    for label in "sound", "worn":
        add(http, name, label, range(4), group=f"roll of {label}")
    result = run_job(http, f"/models/{name}/train", {"dataset": name})
    assert (result["cost"], result["grouping"]) == (None, "given")
    assert "one group" in result["notes"][-1]
    assert answer(http.post(f"/models/{name}/predict", content=swatch_png("worn", 50)))["predictions"][0][
        "label"
    ]


def test_deep_images_share_one_range_and_a_shallow_one_is_refused(http, name):
    def deep(label, seed):
        pixels = cv2.imdecode(np.frombuffer(swatch_png(label, seed), np.uint8), 0).astype(np.uint16)
        return cv2.imencode(".png", pixels * (16 if label == "sound" else 8))[1].tobytes()

    files = [("file", (f"{label}/{n}.png", deep(label, n))) for label in ("sound", "worn") for n in range(8)]
    answer(http.post(f"/datasets/{name}/images", files=files))
    run_job(
        http, f"/models/{name}/train", {"dataset": name, "method": "knn", "descriptors": ["glcm", "haralick"]}
    )
    assert 3000 < answer(http.get(f"/models/{name}"))["intake"]["intensity_range"]["high"] < 4096
    assert (
        answer(http.post(f"/models/{name}/predict", content=deep("worn", 99)))["predictions"][0]["label"]
        == "worn"
    )
    assert "16-bit" in http.post(f"/models/{name}/predict", content=swatch_png("worn", 99)).json()["detail"]


def test_events_follow_a_job_to_its_end(http, fabric, name):
    reply = http.post(f"/models/{name}/train", json={"dataset": fabric, "method": "cs-ensemble"})
    assert (reply.status_code, reply.headers["location"]) == (202, f"/api/v1/jobs/{reply.json()['id']}")
    lines = http.get(f"/jobs/{reply.json()['id']}/events").text.splitlines()
    events = [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:")]
    progress = [event["progress"] for event in events]
    assert progress == sorted(progress)
    assert (events[-1]["state"], progress[-1]) == ("succeeded", 1)
    assert len(events[-1]["curve"]) > 1
    assert http.post(f"/jobs/{reply.json()['id']}/cancel").status_code == 409


def test_a_cancelled_job_publishes_nothing(http, fabric, name):
    endless = {
        "name": "cs-ensemble",
        "trees": 500,
        "population": 1000,
        "generations": 10_000,
        "patience": 10_000,
    }
    job = answer(http.post(f"/models/{name}/train?wait=0.3", json={"dataset": fabric, "method": endless}))
    assert answer(http.post(f"/jobs/{job['id']}/cancel"))["state"] == "cancelled"
    assert run_job(http, f"/models/{name}/train", {"dataset": fabric, **QUICK})["version"] == 1


def test_an_idempotency_key_starts_one_job(http, fabric, name):
    def train(**change):
        request = {"dataset": fabric, **QUICK, **change}
        return http.post(f"/models/{name}/train?wait=60", json=request, headers={"Idempotency-Key": name})

    assert answer(train())["id"] == answer(train())["id"]
    assert train(seed=1).status_code == 409
    assert len(answer(http.get(f"/models/{name}"))["versions"]) == 1


def test_json_that_curl_sends_as_a_form_is_explained(http, name):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert "--json" in http.post(f"/models/{name}/train", content=b"{}", headers=headers).json()["detail"]
