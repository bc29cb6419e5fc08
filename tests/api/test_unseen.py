"""Scores come from images that are new to the model, and its file tells nobody whose images it saw."""

import hashlib
import io
import zipfile

import cv2
import numpy as np
import pytest

from benchmarks.server import answer, run_job
from texcost.cli.swatches import swatch_png
from texcost.model.archive import pack, unpack

QUICK = {"method": "cs-tree"}


def swatches(seeds, folder=""):
    return {
        f"{folder}{label}/patient{seed % 100 // 2}-{seed}.png": swatch_png(label, seed)
        for label in ("sound", "stained")
        for seed in seeds
    }


def as_jpeg(files, folder=""):
    decoded = {file: cv2.imdecode(np.frombuffer(content, np.uint8), 0) for file, content in files.items()}
    return {
        f"{folder}{f[:-4]}.jpg": cv2.imencode(".jpg", pixels)[1].tobytes() for f, pixels in decoded.items()
    }


def upload(http, name, files, **options):
    answer(http.post(f"/datasets/{name}/images", files=[("file", f) for f in files.items()], data=options))


def guessable(file, groups):
    """The groups whose hash, as format 1 made it, is anywhere in a model file."""
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    return [g for g in groups if hashlib.blake2b(f"group {g}".encode(), digest_size=8).digest() in content]


@pytest.fixture
def grouped(http, name):
    """A model trained on patient0 to patient3, and a dataset `NAME-new` of patient2 to patient5."""
    upload(http, name, swatches(range(8)), group_pattern=r"patient\d+")
    upload(http, f"{name}-new", swatches(range(104, 112)), group_pattern=r"patient\d+")
    # The seed makes the model's file this test's own.
    run_job(http, f"/models/{name}/train", {"dataset": name, "seed": int(name[5:], 16), **QUICK})
    return {"models": [name], "dataset": f"{name}-new"}


def test_copies_of_training_images_are_left_out_and_counted(http, name):
    upload(http, name, training := swatches(range(12)))
    run_job(http, f"/models/{name}/train", {"dataset": name, **QUICK})
    upload(http, f"{name}-new", as_jpeg(training))
    request = {"models": [name], "dataset": f"{name}-new"}
    assert "24 are near-copies" in answer(http.post("/evaluations?wait=300", json=request))["error"]
    upload(http, f"{name}-new", swatches(range(50, 55)))
    result = run_job(http, "/evaluations", request)
    assert (result["images"], result["left_out"]["near_copies"]) == (10, 24)
    assert run_job(http, "/evaluations", request | {"infer_groups": False})["images"] == 34


def test_copies_on_the_test_side_are_left_out_of_a_comparison_and_a_report(http, name):
    copies = as_jpeg(swatches(range(4)), "test/")
    upload(http, name, swatches(range(12), "train/") | swatches(range(50, 55), "test/") | copies)
    result = run_job(http, "/comparisons", {"dataset": name, "methods": ["cs-tree"], "protocol": "splits"})
    assert (result["images"], result["near_copies"]) == (10, {"default": 8})
    test = run_job(http, f"/models/{name}/train", {"dataset": name, **QUICK})["test"]
    assert (test["images"], test["left_out"]["near_copies"]) == (10, 8)


def test_an_outex_problem_is_scored_whole_though_it_tests_the_training_samples_again(http, name):
    files, rows = {"000/classes.txt": b"2\nsound 0 1\nstained 1 1\n"}, {"train": ["12"], "test": ["12"]}
    for seed in range(12):
        pixels = cv2.imdecode(np.frombuffer(swatch_png(("sound", "stained")[seed % 2], seed), np.uint8), 0)
        for side, lamp in ("train", 1), ("test", 0.8):
            files[f"images/{side}{seed}.bmp"] = cv2.imencode(".bmp", (pixels * lamp).astype(np.uint8))[
                1
            ].tobytes()
            rows[side].append(f"{side}{seed}.bmp {seed % 2}")
    upload(http, name, files | {f"000/{side}.txt": "\n".join(rows[side]).encode() for side in rows})
    results = (
        run_job(http, f"/models/{name}/train", {"dataset": name, **QUICK})["test"],
        run_job(http, "/evaluations", {"models": [name], "dataset": name, "split": "000"}),
        run_job(http, "/comparisons", {"dataset": name, "methods": ["cs-tree"], "protocol": "splits"}),
    )
    assert [each["images"] for each in results] == [12, 12, 12]


def test_groups_that_only_share_their_names_can_be_declared_new(http, grouped):
    assert run_job(http, "/evaluations", grouped)["left_out"]["same_group"] == 8
    assert run_job(http, "/evaluations", grouped | {"new_groups": True})["images"] == 16


def test_a_group_is_known_in_another_spelling(http, name, grouped):
    upload(http, f"{name}-upper", swatches([60]), group="PATIENT1")
    reply = http.post("/evaluations", json=grouped | {"dataset": f"{name}-upper"})
    assert '"new_groups": true' in reply.json()["detail"]


def test_no_group_can_be_guessed_from_a_model_file(http, name, grouped):
    file = http.get(f"/models/{name}/file").content
    assert guessable(file, [f"patient{n}" for n in range(10)]) == []

    answer(http.post(f"/models/{name}-copy/file", content=file))
    request = grouped | {"models": [f"{name}-copy"]}
    assert run_job(http, "/evaluations", request)["left_out"]["same_group"] == 8
    http.delete(f"/models/{name}")
    assert "does not say which groups" in http.post("/evaluations", json=request).json()["detail"]
    upload(http, f"{name}-new", swatches(range(8)), group_pattern=r"patient\d+")
    left_out = run_job(http, "/evaluations", request)["left_out"]
    assert (left_out["trained_on"], left_out["same_group"]) == (16, 8)


def test_a_file_of_the_first_format_knows_its_groups_and_is_exported_without_them(http, name, grouped):
    manifest, arrays = unpack(http.get(f"/models/{name}/file").content, 1 << 30)
    groups = [f"patient{n}" for n in range(4)]
    hashes = b"".join(hashlib.blake2b(f"group {g}".encode(), digest_size=8).digest() for g in groups)
    old = pack(
        manifest, arrays | {"trained_on": np.append(arrays["trained_on"], np.frombuffer(hashes, "<i8"))}
    )
    assert guessable(old, groups) == groups
    answer(http.post(f"/models/{name}-old/file", content=old))
    result = run_job(http, "/evaluations", grouped | {"models": [f"{name}-old"]})
    assert result["left_out"]["same_group"] == 8
    exported = http.get(f"/models/{name}-old/file").content
    assert guessable(exported, groups) == []
    assert len(unpack(exported, 1 << 30)[1]["trained_on"]) == 16


def test_a_copy_with_no_group_joins_the_group_of_its_original(http, name):
    upload(http, name, swatches(range(8)), group_pattern=r"patient\d+")
    upload(http, name, as_jpeg(swatches(range(4))))
    run_job(http, f"/models/{name}/train", {"dataset": name, **QUICK})
    assert answer(http.get(f"/models/{name}"))["report"]["held_out"]["groups"] == 4
