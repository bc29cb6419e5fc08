import csv
import hashlib
import io

import cv2
import numpy as np
import pytest

import texcost
from benchmarks.server import answer
from texcost.cli.swatches import CLASSES, swatch_png


def predict(http, model, contents, **query):
    files = [("file", (f"{n}.png", content)) for n, content in enumerate(contents)]
    return http.post(f"/models/{model}/predict", files=files, params=query)


def pixels_of(content):
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)


def encoded(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def test_the_decision_has_the_least_expected_cost(http, fabric):
    contents = [swatch_png(label, seed) for label in CLASSES for seed in range(100, 110)]
    reply = predict(http, fabric, contents)
    body = answer(reply)
    assert (body["version"], body["costs"], body["request_id"]) == (
        1,
        "fabric@1",
        reply.headers["x-request-id"],
    )
    for content, found in zip(contents, body["predictions"], strict=True):
        chances = found["probabilities"]
        expected = {
            decided: sum(
                p * (10 if true == "cracked" else 1) for true, p in chances.items() if true != decided
            )
            for decided in CLASSES
        }
        assert found["expected_costs"] == pytest.approx(expected)
        assert (found["label"], found["likeliest"]) == (
            min(expected, key=expected.get),
            max(chances, key=chances.get),
        )
        assert found["sha256"] == hashlib.sha256(content).hexdigest()
    assert np.mean([found["likeliest"] for found in body["predictions"]] == np.repeat(CLASSES, 10)) > 0.6


def test_other_costs_move_the_decision_and_not_the_probabilities(http, fabric, name):
    answer(http.put(f"/cost-matrices/{name}", json={"class_costs": {"stained": 1e12}, "review": 1e-9}))
    own, other = (
        answer(predict(http, fabric, [swatch_png("worn", 100)], **query)) for query in ({}, {"costs": name})
    )
    (before,), (after,) = own["predictions"], other["predictions"]
    assert (other["costs"], after["label"], after["review"], before["review"]) == (
        f"{name}@1",
        "stained",
        True,
        False,
    )
    assert after["probabilities"] == before["probabilities"]
    scores = answer(http.post(f"/models/{fabric}/rescore", json={"costs": name}))["held_out"]
    assert scores["recall"]["stained"]["value"] == 1


def test_an_unreadable_file_spoils_only_its_own_answer(http, fabric):
    good = swatch_png("sound", 100)
    answers = answer(predict(http, fabric, [good, b"", good[:200], good]))["predictions"]
    assert [("error" in each, each["file"]) for each in answers] == [
        (n in (1, 2), f"{n}.png") for n in range(4)
    ]
    assert predict(http, fabric, [good[:200]]).status_code == 422


def test_a_blank_image_is_unfamiliar(http, fabric):
    assert answer(predict(http, fabric, [encoded(np.zeros((64, 64), np.uint8))]))["predictions"][0][
        "unfamiliar"
    ]


@pytest.mark.parametrize("misplaced", [{"data": {"cost": "fabric"}}, {"params": {"cost": "fabric"}}])
def test_an_option_that_would_be_ignored_is_refused(http, fabric, misplaced):
    reply = http.post(f"/models/{fabric}/predict", files={"file": swatch_png("sound", 1)}, **misplaced)
    assert reply.status_code == 422
    assert "cost" in reply.json()["detail"]


def test_an_exported_model_decides_alike_offline_and_on_import(http, fabric, name, tmp_path):
    file, content = http.get(f"/models/{fabric}/file").content, swatch_png("cracked", 100)
    served = answer(predict(http, fabric, [content]))
    assert served["model_sha256"] == hashlib.sha256(file).hexdigest()
    assert answer(http.post(f"/models/{name}/file", files={"file": file}))["live"]
    assert answer(predict(http, name, [content]))["predictions"] == served["predictions"]

    (path := tmp_path / "a.png").write_bytes(content)
    for found in texcost.Model.load(file).predict([path, content, np.dstack([pixels_of(content)] * 3)]):
        assert found.probabilities == pytest.approx(served["predictions"][0]["probabilities"], abs=1e-5)
    assert http.post(f"/models/{name}/file", content=file[:-100]).status_code == 422


def test_features_equal_those_of_the_library_as_json_and_as_csv(http):
    content, chosen = swatch_png("worn", 1), ['{"name": "lbp", "radii": [2], "mapping": "riu2"}', "glcm"]
    expected = np.concatenate([texcost.describe(content, descriptor) for descriptor in chosen]).tolist()
    request = {"params": {"descriptor": chosen}, "files": {"file": ("=1+1.png", content)}}
    reply = answer(http.post("/features", **request))
    assert reply["images"] == [{"file": "=1+1.png", "values": expected}]
    header, row = csv.reader(
        io.StringIO(http.post("/features", **request, headers={"Accept": "text/csv"}).text)
    )
    assert (header[1:-1], list(map(float, row[1:-1]))) == (reply["names"], expected)
    assert not row[0].startswith("=")


def test_each_mask_goes_with_its_file(http):
    content, mask = swatch_png("worn", 1), np.zeros((64, 64), np.uint8)
    mask[:, :32] = 1
    parts = [
        ("file", ("a", content)),
        ("file", ("b", content)),
        ("mask", (None, b"")),
        ("mask", ("m", encoded(mask))),
    ]
    whole, half = (image["values"] for image in answer(http.post("/features", files=parts))["images"])
    assert whole == texcost.describe(content).tolist()
    assert half == texcost.describe(pixels_of(content)[:, :32]).tolist()
    assert http.post("/features", files=parts[:2] + parts[3:]).status_code == 422


def test_a_blank_tile_among_colour_ones_gets_a_vector_of_their_length(http):
    colour = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    files = [("file", encoded(colour)), ("file", encoded(np.full_like(colour, 255)))]
    reply = answer(http.post("/features?descriptor=bit", files=files))
    assert [len(image["values"]) for image in reply["images"]] == [56, 56]


def test_the_catalogues_give_lengths_and_options(http):
    descriptors = {entry["name"]: entry for entry in answer(http.get("/descriptors"))["items"]}
    methods = {entry["name"]: entry for entry in answer(http.get("/methods"))["items"]}
    assert descriptors["ebit"]["lengths"] == {"gray": 24, "colour": 66}
    assert methods["cs-ensemble"]["defaults"]["trees"] == 50
    assert "radii" in descriptors["lbp"]["options"]["properties"]


def test_options_may_be_fields_of_the_form(http, fabric, name):
    answer(http.put(f"/cost-matrices/{name}", json={"class_costs": {"stained": 50}}))
    files, path = {"file": swatch_png("worn", 1)}, f"/models/{fabric}/predict"
    assert answer(http.post(path, files=files, data={"costs": name, "frame": 0}))["costs"] == f"{name}@1"
    assert http.post(f"{path}?costs={fabric}", files=files, data={"costs": name}).status_code == 422
    assert http.post(f"{path}?costs={fabric}&costs={name}", files=files).status_code == 422
    options = {"descriptor": ["glcm", "ebit"], "format": "csv"}
    form, url = (http.post("/features", files=files, **{place: options}) for place in ("data", "params"))
    assert form.text == url.text and "glcm" in form.text and "lbp" not in form.text


def test_the_catalogues_are_paged(http):
    whole, page = (answer(http.get(f"/methods{query}")) for query in ("", "?offset=1&limit=2"))
    assert page == {"items": whole["items"][1:3], "total": whole["total"]}


def test_an_empty_mask_file_is_not_taken_for_no_mask(http):
    reply = http.post("/features", files={"file": swatch_png("worn", 1), "mask": ("lost.png", b"")})
    assert reply.status_code == 422
    assert "mask" in reply.json()["detail"]


def test_a_lone_deep_image_is_never_stretched_where_that_would_change_its_features(http):
    dim = pixels_of(swatch_png("worn", 1)).astype(np.uint16) * 8
    alone, together = {"file": encoded(dim)}, [("file", encoded(dim)), ("file", encoded(dim + 1024))]
    assert "intensity_range" in http.post("/features?descriptor=haralick", files=alone).json()["detail"]
    assert (
        answer(http.post("/features", files=alone))["images"][0]["values"] == texcost.describe(dim).tolist()
    )
    (given,) = answer(http.post("/features?descriptor=haralick&intensity_range=0,4095", files=alone))[
        "images"
    ]
    assert given["values"] == texcost.describe(dim, "haralick", intensity_range=(0, 4095)).tolist()
    darker, brighter = answer(http.post("/features?descriptor=haralick", files=together))["images"]
    assert darker["values"][5] < brighter["values"][5] - 100
