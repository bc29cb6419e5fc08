import hashlib

import numpy as np
import pytest

import texcost
from benchmarks.server import answer, eventually
from tests.api.test_memory import sparse_tiff
from tests.imaging.image_files import pillow, tiff
from texcost.cli.swatches import CLASSES, swatch_png

SWATCHES = [swatch_png(CLASSES[place % 4], 500 + place) for place in range(12)]
MOSAIC = np.block([[texcost.read_image(SWATCHES[4 * r + c]).pixels for c in range(4)] for r in range(3)])
FILE = tiff(MOSAIC, tile=(48, 48), compression="zlib")
BLANK = pillow(np.zeros((1999, 1999), np.uint8), "PNG")


def mapped(http, model, query="", **request):
    job = answer(http.post(f"/models/{model}/map?wait=120&{query}", **request))
    assert job["state"] == "succeeded", job
    return job


def decisions(tiles):
    return [(tile["label"], pytest.approx(tile["probabilities"], abs=1e-4)) for tile in tiles]


def test_a_map_equals_predict_and_the_offline_files_and_keeps_no_image(server, http, fabric, tmp_path):
    job = mapped(http, fabric, files={"file": ("loom.tif", FILE)})
    result, digest = job["result"], hashlib.sha256(FILE).hexdigest()
    predicted = answer(http.post(f"/models/{fabric}/predict", files=[("file", each) for each in SWATCHES]))
    assert decisions(result["tiles"]) == [(p["label"], p["probabilities"]) for p in predicted["predictions"]]
    assert (result["file"], result["sha256"], result["summary"]["tile"]) == ("loom.tif", digest, 64)
    for field in "model", "version", "model_sha256", "costs":
        assert result[field] == predicted[field]

    files = {name: http.get(f"/jobs/{job['id']}/files/{name}") for name in result.pop("files")}
    assert files["map.json"].json() == result
    _, overlay, geojson = (
        texcost.Model.load(http.get(f"/models/{fabric}/file").content).map(FILE).write(tmp_path)
    )
    assert files["overlay.png"].content == overlay.read_bytes()
    assert files["map.geojson"].content == geojson.read_bytes()
    assert http.get(f"/jobs/{job['id']}/files/image").status_code == 404
    eventually(lambda: not list(server.data.rglob(f"{digest}*")), 30)


def test_options_may_be_in_the_url_or_the_form(http, fabric, name):
    answer(http.put(f"/cost-matrices/{name}", json={"class_costs": {"worn": 1e9}}))
    stack = tiff(np.stack([MOSAIC * 0, MOSAIC]))
    raw = mapped(http, fabric, f"tile=96&stride=48&costs={name}&frame=1", content=stack)["result"]
    fields = {"tile": "96", "stride": "48", "costs": name, "frame": "1"}
    form = mapped(http, fabric, "tile=96", files={"file": stack, "mask": b""}, data=fields)["result"]
    assert raw["tiles"] == form["tiles"] and len(raw["tiles"]) == 15
    assert raw["costs"] == f"{name}@1" and max(raw["tiles"][0]["expected_costs"].values()) > 100


def test_a_large_masked_map_is_put_together_from_its_tasks(http, fabric):
    large = np.tile(MOSAIC, (14, 11))
    inside = np.zeros(large.shape, bool)
    inside[-64:], inside[:, :64] = True, True
    files = {"file": tiff(large, tile=(256, 256)), "mask": tiff(inside, compression="zlib")}
    result = mapped(http, fabric, files=files)["result"]
    expected = texcost.Model.load(http.get(f"/models/{fabric}/file").content).map(large, mask=inside)
    assert result["summary"]["counts"]["masked"] == 41 * 43
    assert [(tile["x"], tile["y"]) for tile in result["tiles"]] == [(t.x, t.y) for t in expected.tiles]
    assert decisions(result["tiles"]) == [(tile.label, tile.probabilities) for tile in expected.tiles]


@pytest.mark.parametrize(
    ("query", "parts", "status", "words"),
    [
        ("", {"file": ("cut.tif", FILE[:9000])}, 422, "cut.tif: The TIFF file is cut off"),
        ("", {"file": tiff(MOSAIC * np.uint16(7))}, 422, "16-bit"),
        ("", {"mask": pillow(MOSAIC[1:], "PNG")}, 422, "The mask is 256 x 191"),
        ("tile=193", {}, 422, "holds no tile"),
        ("tiles=64", {}, 422, "tiles"),
        ("costs=absent", {}, 404, "absent"),
        ("", {"stride": (None, "wide")}, 422, "stride"),
        ("tile=64", {"tile": (None, "96")}, 422, "both 64 and 96"),
        ("", {"costs": ("costs.csv", b"a,1")}, 422, "'costs' is a file"),
        ("stride=1", {"file": tiff(np.zeros((1100, 1100), np.uint8))}, 413, "TEXCOST_MAX_MAP_TILES"),
        ("tile=1000&stride=1", {"file": BLANK}, 413, "1,000,000,000,000 pixels"),
        ("tile=1000&stride=10", {"file": BLANK}, 413, "TEXCOST_MAX_MAP_TILE_PIXELS"),
        ("tile=9000", {"file": sparse_tiff((9000, 9000, 16), "f4")}, 413, "TEXCOST_MAX_IMAGE_BYTES"),
    ],
)
def test_bad_input_is_refused_before_queueing(http, fabric, query, parts, status, words):
    before = answer(http.get("/jobs?kind=map"))["total"]
    response = http.post(f"/models/{fabric}/map?{query}", files={"file": FILE, **parts})
    assert response.status_code == status and words in response.json()["detail"]
    assert answer(http.get("/jobs?kind=map"))["total"] == before
