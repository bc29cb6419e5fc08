"""Images and models that rest on a reading of 0.1.0 keep it, and are never mixed with the corrected one."""

import json
import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pytest

import texcost
from benchmarks.server import Server, answer, run_job
from tests.imaging.image_files import geotiff
from tests.misread.record import KINDS, TRAINING, parts, texture, upload

MISREAD = sorted(KINDS.keys() - {"plain"})


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    shutil.unpack_archive(Path(__file__).with_name("0.1.0.zip"), folder := tmp_path_factory.mktemp("misread"))
    with Server(folder, database_url=None) as server:
        yield server.http, json.loads((folder / "expected.json").read_text()), folder


def refusal(response):
    assert response.status_code == 422, response.text
    return response.json()["detail"]


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"twos"}))
def test_a_model_gives_the_same_probabilities_on_every_path(stored, kind):
    http, expected, _ = stored
    file, mask = KINDS[kind](99)
    model = texcost.Model.load(http.get(f"/models/{kind}@1/file").content)
    found = [
        answer(http.post(f"/models/{kind}@1/predict", files=parts(kind, 99)))["predictions"][0][
            "probabilities"
        ],
        model.predict(texcost.read_image(file, mask=mask))[0].probabilities,
        *([] if mask else [model.map(file).tiles[0].probabilities]),
    ]
    assert found == [pytest.approx(expected[kind]["probabilities"], abs=1e-4)] * len(found)


def test_a_mask_that_was_ignored_is_refused_and_the_image_alone_gives_what_it_gave(stored):
    http, expected, _ = stored
    assert "least value is 1" in refusal(http.post("/models/twos@1/predict", files=parts("twos", 99)))
    (found,) = answer(http.post("/models/twos@1/predict", content=KINDS["twos"](99)[0]))["predictions"]
    assert found["probabilities"] == pytest.approx(expected["twos"]["probabilities"], abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_dataset_previews_and_trains_on_the_pixels_that_it_stored(stored, kind):
    http, expected, folder = stored
    # No vector of this descriptor is cached, so every image is decoded.
    request = {**TRAINING, "dataset": kind, "descriptors": [{"name": "lbp", "radii": [2]}]}
    notes = " ".join(run_job(http, f"/models/{kind}-again/train", request)["notes"])
    assert ("0.1.0 stored and misread 8 of the images" in notes) == (kind in MISREAD)
    intake, then = (answer(http.get(f"/models/{name}"))["intake"] for name in (f"{kind}-again", kind))
    assert intake == then | ({} if kind in MISREAD else {"reading": 2, "band_names": ["vv", "vh"]})
    preview = http.get(f"/datasets/{kind}/images/{expected[kind]['id']}/preview").content
    np.testing.assert_array_equal(
        *map(imagecodecs.png_decode, (preview, (folder / f"{kind}.png").read_bytes()))
    )


def test_the_two_readings_are_never_mixed(stored):
    http, _, _ = stored
    upload(http, "fresh", "aperio", range(10, 18))
    run_job(http, "/models/fresh/train", {**TRAINING, "dataset": "fresh"})
    for model, dataset, cause in ("aperio", "fresh", "corrected way"), ("fresh", "aperio", "misread it"):
        assert cause in refusal(http.post("/evaluations", json={"models": [model], "dataset": dataset}))
    upload(http, "aperio", "aperio", [20])
    mixed = http.post("/models/mixed/train", json={**TRAINING, "dataset": "aperio"})
    assert "One model cannot take both" in refusal(mixed)


def test_files_that_were_read_right_mix_with_new_ones_whose_bands_agree(stored):
    http, _, _ = stored
    assert upload(http, "plain", "plain", range(6, 12))["added"] == 4
    assert run_job(http, "/evaluations", {"models": ["plain@1"], "dataset": "plain"})["images"] == 4
    run_job(http, "/models/named/train", {**TRAINING, "dataset": "plain"})
    swapped = geotiff(texture(99, 2)[:, :, ::-1], description=["VH", "VV"])
    usual, found = (
        answer(http.post("/models/named/predict", content=file))["predictions"][0]["probabilities"]
        for file in (KINDS["plain"](99)[0], swapped)
    )
    assert found == usual
    answer(http.post("/datasets/plain/images", files={"file": ("flat/swapped.tif", swapped)}))
    for path, request in ("/evaluations", {"models": ["named"]}), ("/models/named/train", TRAINING):
        assert "swapped.tif names its bands vh, vv" in refusal(
            http.post(path, json={**request, "dataset": "plain"})
        )
