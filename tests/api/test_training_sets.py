"""Training sets that would give a worse model, or a better report, than they seem to."""

import io
import json
from hashlib import sha256

import cv2
import numpy as np
import pytest
import tifffile
from sqlalchemy import create_engine, select, update

import texcost
from benchmarks.server import answer, run_job
from tests.imaging.image_files import geotiff
from texcost.cli.swatches import swatch_png
from texcost.errors import InvalidInput
from texcost.storage.schema import images

QUICK = {"method": "cs-tree", "descriptors": "lbp"}
DISC = 255 * (np.hypot(*np.mgrid[-16:16, -16:16]) < 10).astype(np.uint8)
WHITE = np.full((32, 32), 255, np.uint8)


def encoded(pixels, suffix=".png", quality=95):
    return cv2.imencode(suffix, pixels, [cv2.IMWRITE_JPEG_QUALITY, quality] * (suffix == ".jpg"))[1].tobytes()


def noise(seed, shape=(32, 32)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def upload(http, name, files, **options):
    parts = [("file", item) for item in files.items()]
    return answer(http.post(f"/datasets/{name}/images", files=parts, data=options))


def two_classes(make, count=12, suffixes=(".png", ".png")):
    """`make` gives a file from the class's number and a seed."""
    return {
        f"{label}/{label}{n}{suffixes[number]}": make(number, 100 * number + n)
        for number, label in enumerate("ab")
        for n in range(count)
    }


def with_masks(files, mask_of):
    masks = {file: mask_of(file) for file in files}
    rows = [f"{file},{file[0]},{f'm-{file[2:]}' if mask is not None else ''}" for file, mask in masks.items()]
    parts = {f"m-{file[2:]}": encoded(mask) for file, mask in masks.items() if mask is not None}
    return files | parts | {"labels.csv": "\n".join(["file,label,mask", *rows]).encode()}


def train(http, name, **request):
    return run_job(http, f"/models/{name}/train", {"dataset": name} | request)


def refusal(http, name, **request):
    reply = http.post(f"/models/{name}/train", json={"dataset": name} | request)
    assert reply.status_code == 422, reply.text
    return reply.json()["detail"]


def test_a_model_trained_on_masks_refuses_an_image_with_none(http, name):
    files = two_classes(lambda _, seed: encoded(noise(seed)))
    upload(http, name, with_masks(files, lambda _: DISC))
    train(http, name, **QUICK)
    assert answer(http.get(f"/models/{name}"))["needs_mask"]
    image, speck = encoded(noise(7777)), np.dstack([noise(7777)] * 3 + [np.pad(WHITE[1:], ((1, 0), (0, 0)))])
    for route, content in ("predict", image), ("predict", encoded(speck)), ("map", image):
        reply = http.post(f"/models/{name}/{route}", content=content)
        assert (reply.status_code, "trained on masked images" in reply.text) == (422, True)
    for mask in encoded(DISC), encoded(WHITE):
        reply = answer(http.post(f"/models/{name}/predict", files={"file": image, "mask": mask}))
        assert reply["predictions"][0]["mask_sha256"] == sha256(mask).hexdigest()
    cut_out = encoded(np.dstack([noise(7777)] * 3 + [DISC]))
    assert answer(http.post(f"/models/{name}/predict", content=cut_out))["predictions"][0]["label"]

    model = texcost.Model.load(http.get(f"/models/{name}/file").content)
    with pytest.raises(InvalidInput, match="no mask"):
        model.predict(image)
    (found,) = model.predict(texcost.read_image(image, mask=encoded(WHITE)))
    assert found.mask_sha256 == sha256(encoded(WHITE)).hexdigest()

    upload(http, f"{name}-new", {"a/new.png": image})
    reply = http.post("/evaluations", json={"models": [name], "dataset": f"{name}-new"})
    assert "a/new.png: It has no mask" in reply.json()["detail"]


def test_a_rare_class_that_is_always_masked_makes_the_model_need_masks(http, name):
    files = {f"b/b{n}.png": encoded(noise(n)) for n in range(30)}
    whole = list(files)[:10]
    files |= {f"a/a{n}.png": encoded(noise(100 + n)) for n in range(6)}
    upload(http, name, with_masks(files, lambda file: None if file in whole else DISC))
    train(http, name, **QUICK)
    assert http.post(f"/models/{name}/predict", content=encoded(noise(7777))).status_code == 422


@pytest.mark.parametrize(("count", "other"), [(3, None), (12, None), (12, WHITE), (12, DISC ^ 255)])
def test_masks_that_differ_by_class_are_refused(http, name, count, other):
    files = two_classes(lambda _, seed: encoded(noise(seed)), count)
    upload(http, name, with_masks(files, lambda file: DISC if file[0] == "a" else other))
    assert "mask gives their class away" in refusal(http, name)
    reply = http.post("/comparisons", json={"dataset": name, "methods": ["knn"]})
    assert "mask gives their class away" in reply.json()["detail"]


def test_a_mask_that_is_painted_into_one_class_is_refused_but_a_dark_class_is_not(http, name):
    upload(http, name, two_classes(lambda n, seed: encoded(noise(seed) & (DISC, WHITE)[n])))
    assert "'a' has blacked-out corners in 12 of 12" in refusal(http, name)
    specks = two_classes(lambda n, seed: encoded(noise(seed) * (noise(seed) > (250, 0)[n])))
    upload(http, f"{name}-specks", specks)
    assert train(http, f"{name}-specks", **QUICK)["accuracy"] == 1


def test_a_size_that_gives_the_class_away_is_refused_until_a_crop_removes_it(http, name):
    upload(http, name, two_classes(lambda number, seed: encoded(noise(seed, (16 + 32 * number,) * 2)), 30))
    assert '"crop": 16' in refusal(http, name)
    assert train(http, name, allow_shortcuts=["size"])["accuracy"] > 0.9
    assert train(http, name, crop=16, promote=True)["accuracy"] < 0.7
    large = noise(5, (48, 48))
    whole, centre = (
        answer(http.post(f"/models/{name}/predict", content=encoded(pixels)))["predictions"][0]
        for pixels in (large, large[16:32, 16:32])
    )
    assert whole["probabilities"] == centre["probabilities"]
    assert "central 16" in http.post(f"/models/{name}/map?tile=24", content=encoded(large)).text


@pytest.mark.parametrize("second", [".png", ".jpg"])
def test_an_encoding_that_gives_the_class_away_is_refused(http, name, second):
    suffixes = ".jpg", second
    files = two_classes(lambda n, seed: encoded(noise(seed), suffixes[n], (50, 95)[n]), suffixes=suffixes)
    upload(http, name, files)
    assert "encoding gives their class away" in refusal(http, name)


def jpeg_in_tiff(pixels):
    tifffile.imwrite(file := io.BytesIO(), pixels, compression="jpeg")
    return file.getvalue()


@pytest.mark.parametrize(
    "writers",
    [
        (encoded, jpeg_in_tiff),
        (encoded, lambda pixels: encoded(pixels, ".jp2")),
        (lambda pixels: encoded(pixels, ".jpg", 50), lambda pixels: encoded(pixels, ".jpg", 65)),
    ],
)
def test_any_lossy_codec_or_quality_that_gives_the_class_away_is_refused(http, name, writers):
    upload(http, name, two_classes(lambda number, seed: writers[number](noise(seed))))
    assert "encoding gives their class away" in refusal(http, name)


@pytest.mark.parametrize("shortcut", ["mask", "encoding"])
def test_shortcuts_are_found_in_images_that_the_first_release_stored(server, http, name, shortcut):
    qualities = (50, 95) if shortcut == "encoding" else (95, 95)
    files = two_classes(
        lambda n, seed: encoded(noise(seed), ".jpg", qualities[n]), suffixes=(f"{name}.jpg",) * 2
    )
    upload(http, name, with_masks(files, lambda f: DISC ^ 255 if (shortcut, f[0]) == ("mask", "a") else DISC))
    old = "rows", "columns", "bands", "depth", "minimum", "maximum", "low", "high"
    engine = create_engine(server.database_url)
    with engine.begin() as connection:
        for row in connection.execute(select(images).where(images.c.file.contains(name))).all():
            profile = json.dumps({key: json.loads(row.profile)[key] for key in old})
            connection.execute(update(images).where(images.c.id == row.id).values(profile=profile))
    engine.dispose()
    assert f"{shortcut} gives their class away" in refusal(http, name)


def test_sizes_and_encodings_that_are_mixed_alike_in_every_class_train(http, name):
    def make(_, seed):
        return encoded(noise(seed, (24 + seed % 5 * 4, 32)), (".png", ".jpg")[seed % 2])

    upload(http, name, two_classes(make))
    assert train(http, name, **QUICK)["notes"] == []


def test_one_tiny_image_is_left_out_and_the_rest_choose_the_descriptors(http, name):
    upload(http, name, two_classes(lambda n, seed: swatch_png(("sound", "worn")[n], seed)))
    before = train(http, name)
    upload(http, name, {"sliver.png": encoded(noise(1, (2, 64)))}, label="a")
    after = train(http, name)
    assert after["sha256"] == before["sha256"]
    assert "sliver.png" in " ".join(after["notes"])


def test_one_gray_image_is_left_out_of_a_colour_model(http, name):
    upload(http, name, two_classes(lambda _, seed: encoded(noise(seed, (32, 32, 3)))))
    upload(http, name, {"scan.png": encoded(noise(1))}, label="a")
    assert "scan.png" in " ".join(train(http, name, **QUICK)["notes"])
    intake = answer(http.get(f"/models/{name}"))["intake"]
    assert (intake["bands"], intake["takes_gray"]) == (3, False)
    assert run_job(http, f"/datasets/{name}/features", {})["intake"]["bands"] == 3


def test_a_small_class_that_is_all_gray_makes_the_model_gray(http, name):
    upload(http, name, two_classes(lambda _, seed: encoded(noise(seed, (32, 32, 3)))))
    upload(http, name, {f"{n}.png": encoded(noise(n)) for n in range(2)}, label="c")
    train(http, name, **QUICK)
    model = answer(http.get(f"/models/{name}"))
    assert (model["intake"]["bands"], model["classes"]) == (1, ["a", "b", "c"])


def test_the_only_split_is_respected_and_its_test_side_is_scored(http, name):
    files = two_classes(lambda n, seed: swatch_png(("sound", "worn")[n], seed))
    upload(http, name, {f"{'test' if n % 3 == 0 else 'train'}/{f}": files[f] for n, f in enumerate(files)})
    upload(http, name, {"later.png": swatch_png("sound", 999)}, label="a")
    result = train(http, name, **QUICK)
    assert answer(http.get(f"/models/{name}"))["report"]["images"] == 17
    (scores,) = run_job(http, "/evaluations", {"models": [name], "dataset": name})["models"]
    assert (result["split"], result["test"]["images"]) == ("default", 8)
    assert result["test"]["confusion_matrix"] == scores["confusion_matrix"]

    assert train(http, name, split="all", **QUICK)["test"] is None
    assert answer(http.get(f"/models/{name}@2"))["report"]["images"] == 25
    assert "1 image(s) on neither side" in " ".join(train(http, name, split="default", **QUICK)["notes"])


def test_test_images_that_the_model_cannot_take_are_named_and_do_not_stop_training(http, name):
    files = {f"train/{f}": content for f, content in two_classes(lambda _, s: encoded(noise(s))).items()}
    odd = {
        "a/deep.png": noise(1001).astype(np.uint16) * 3,
        "c/new.png": noise(1002),
        "a/fine.png": noise(1003),
    }
    upload(http, name, files | {f"test/{file}": encoded(pixels) for file, pixels in odd.items()})
    result = train(http, name, **QUICK)
    assert result["test"]["images"] == 1
    assert ["deep.png" in result["notes"][-1], "new.png" in result["notes"][-1]] == [True, True]


def test_a_test_image_with_its_bands_in_another_order_is_named_and_not_scored(http, name):
    def scene(seed, bands=("coastal", "yellow", "nir", "swir")):
        return geotiff(noise(seed, (32, 32, 4)), description=bands)

    files = {f"train/{f}": content for f, content in two_classes(lambda _, seed: scene(seed), 4).items()}
    swapped = scene(1001, ("nir", "yellow", "coastal", "swir"))
    upload(http, name, files | {"test/a/swapped.tif": swapped, "test/a/fine.tif": scene(1002)})
    result = train(http, name, **QUICK)
    assert (result["test"]["images"], "swapped.tif" in result["notes"][-1]) == (1, True)


def test_the_share_of_images_with_a_group_is_reported(http, name):
    files = list(two_classes(lambda _, seed: encoded(noise(seed))).items())
    upload(http, name, dict(files[::4]), group_pattern=r"\w+(?=\.png)")
    upload(http, name, dict(files))
    result = train(http, name, **QUICK)
    assert (result["grouping"], result["grouped_share"]) == ("partial", 0.25)


def test_a_new_version_keeps_the_newest_of_the_live_versions_costs(http, name):
    upload(http, name, two_classes(lambda _, seed: encoded(noise(seed))))
    answer(http.put(f"/cost-matrices/{name}", json={"class_costs": {"a": 5}}))
    train(http, name, costs=name, **QUICK)
    answer(http.put(f"/cost-matrices/{name}", json={"class_costs": {"a": 20}}))

    def costs_after(**request):
        result = train(http, name, promote=True, **QUICK, **request)
        model = answer(http.get(f"/models/{name}"))
        return model["costs_name"], model["costs"]["class_costs"], "keeps the costs" in str(result["notes"])

    assert costs_after() == (f"{name}@2", {"a": 20}, True)
    http.delete(f"/cost-matrices/{name}")
    assert costs_after() == (None, {"a": 20}, True)
    upload(http, f"{name}-other", {f"{c}/{n}.png": encoded(noise([ord(c), n])) for c in "xy" for n in (1, 2)})
    detail = refusal(http, name, dataset=f"{name}-other")
    assert (f"the costs of {name}@3" in detail, '"costs": {}' in detail) == (True, True)
    assert costs_after(costs={}) == (None, {}, False)


def test_a_version_keeps_the_costs_of_a_training_that_has_not_ended(http, fabric, name):
    endless = {"name": "cs-ensemble", "population": 1000, "generations": 10_000, "patience": 10_000}
    request = {"dataset": fabric, "promote": True}
    first = answer(http.post(f"/models/{name}/train", json=request | {"costs": fabric, "method": endless}))
    second = answer(http.post(f"/models/{name}/train", json=request | QUICK))
    answer(http.post(f"/jobs/{first['id']}/cancel"))
    answer(http.get(f"/jobs/{second['id']}?wait=300"))
    assert answer(http.get(f"/models/{name}"))["costs_name"] == "fabric@1"
