import csv
import io
from hashlib import sha256

import numpy as np
import pytest

import texcost
from benchmarks.server import answer, run_job
from texcost.cli.swatches import CLASSES, swatch_png


def run_for_files(http, path, request):
    job = answer(http.post(path, params={"wait": 300}, json=request))
    assert job["state"] == "succeeded", job
    return job["result"], {
        name: http.get(f"/jobs/{job['id']}/files/{name}") for name in job["result"]["files"]
    }


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.text)))


def cost_of(rows, column):
    return np.mean([(10 if row["label"] == "cracked" else 1) * (row[column] != row["label"]) for row in rows])


def test_exported_features_are_the_same_in_both_formats_and_carry_labels(http, fabric):
    _, table = run_for_files(http, f"/datasets/{fabric}/features", {"descriptors": "haralick"})
    _, arrays = run_for_files(
        http, f"/datasets/{fabric}/features", {"descriptors": "haralick", "format": "npz"}
    )
    rows, saved = rows_of(table["features.csv"]), np.load(io.BytesIO(arrays["features.npz"].content))
    assert [[float(row[name]) for name in saved["names"]] for row in rows] == saved["features"].tolist()
    assert [row["label"] for row in rows] == saved["labels"].tolist()
    (place,) = np.flatnonzero(saved["files"] == "train/worn/worn-001.png")
    assert saved["features"][place] == pytest.approx(
        texcost.describe(swatch_png("worn", 1), "haralick"), rel=1e-6
    )


def test_cached_features_need_no_pixels_and_new_images_cost_only_themselves(server, http, name):

    base = int(name[5:], 16)
    old = {f"{label}/{n}.png": swatch_png(label, base + n) for label in CLASSES[:2] for n in range(4)}
    answer(http.post(f"/datasets/{name}/images", files=[("file", item) for item in old.items()]))
    request = {"dataset": name, "method": "cs-tree"}
    run_job(http, f"/models/{name}/train", request)
    for content in old.values():
        (blob,) = server.data.glob(f"blobs/{sha256(content).hexdigest()}*")
        blob.unlink()
    answer(
        http.post(
            f"/datasets/{name}/images", files={"file": swatch_png("sound", base + 9)}, data={"label": "sound"}
        )
    )
    run_job(http, f"/models/{name}/train", request)
    assert answer(http.get(f"/models/{name}@2"))["report"]["images"] == 9


def test_an_evaluation_scores_only_what_no_model_saw(http, fabric, name):
    weak = {"dataset": fabric, "split": "default", "method": "knn", "descriptors": "bit"}
    run_job(http, f"/models/{name}/train", weak)
    result, files = run_for_files(http, "/evaluations", {"models": [fabric, name], "dataset": fabric})
    assert (result["images"], result["left_out"], result["costs"]) == (
        24,
        {"trained_on": 72, "same_group": 0, "near_copies": 0},
        "fabric@1",
    )
    rows = rows_of(files["predictions.csv"])
    costs = [cost_of(rows, scores["model"]) for scores in result["models"]]
    assert [scores["cost"] for scores in result["models"]] == pytest.approx(costs)
    assert result["differences"][0]["difference"] == pytest.approx(costs[0] - costs[1])


def test_an_evaluation_leaves_out_the_groups_that_were_trained_on(http, name):
    def add(dataset, seeds):
        files = [
            ("file", (f"{label}/roll{n // 2}-{n}.png", swatch_png(label, n)))
            for label in CLASSES[:2]
            for n in seeds
        ]
        answer(http.post(f"/datasets/{dataset}/images", files=files, data={"group_pattern": r"roll\d+"}))

    add(name, range(5))
    run_job(http, f"/models/{name}/train", {"dataset": name, "method": "cs-tree"})
    request = {"models": [name], "dataset": name}
    assert "No image is left" in http.post("/evaluations", json=request).json()["detail"]
    add(name, range(5, 8))
    result = run_job(http, "/evaluations", request)
    assert (result["images"], result["left_out"]) == (
        4,
        {"trained_on": 10, "same_group": 2, "near_copies": 0},
    )


def test_a_comparison_on_a_split_agrees_with_training_and_evaluating(http, fabric, name):
    choice = {"dataset": fabric, "costs": fabric, "infer_groups": False}
    run_job(http, f"/models/{name}/train", choice | {"method": "svm", "split": "default"})
    (scores,) = run_job(http, "/evaluations", {"models": [name], "dataset": fabric, "split": "default"})[
        "models"
    ]
    (entry,) = run_job(http, "/comparisons", choice | {"methods": ["svm"], "protocol": "splits"})["results"]
    assert (entry["cost"], entry["accuracy"]) == pytest.approx((scores["cost"], scores["accuracy"]))


def test_a_comparison_comes_as_json_csv_markdown_and_predictions(http, fabric):
    methods = [{"name": "c45", "decision": "native"}, {"name": "knn", "decision": "native"}]
    request = {
        "dataset": fabric,
        "costs": fabric,
        "methods": methods,
        "descriptors": [["lbp", "glcm"]],
        "protocol": "5x2",
    }
    result, files = run_for_files(http, "/comparisons", request)
    assert {test["test"] for test in result["tests"]} == {"5x2cv-f"}
    rows = rows_of(files["predictions.csv"])
    assert len(rows) == 5 * 96
    for entry in result["results"]:
        assert entry["cost"] == pytest.approx(cost_of(rows, f"{entry['method']} on {entry['descriptor']}"))
    assert len(rows_of(files["comparison.csv"])) == 2 * 11
    assert "lbp + glcm" in files["comparison.md"].text
    assert files["comparison.json"].json()["results"] == result["results"]
