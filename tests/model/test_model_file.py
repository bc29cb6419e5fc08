import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import texcost
from texcost.cli.swatches import swatch_png
from texcost.errors import InvalidInput, LimitExceeded
from texcost.model.archive import pack, unpack


@pytest.fixture(scope="module")
def file(http, fabric):
    return http.get(f"/models/{fabric}/file").content


def with_member(file, name, change):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(file)) as source, zipfile.ZipFile(buffer, "w") as target:
        for member in source.namelist():
            target.writestr(member, change(source.read(member)) if member == name else source.read(member))
    return buffer.getvalue()


def with_document(file, change):
    def rewrite(text):
        change(document := json.loads(text))
        return json.dumps(document)

    return with_member(file, "model.json", rewrite)


def test_unpacking_and_packing_changes_nothing(file):
    assert pack(*unpack(file, 1 << 30)) == file


def test_no_array_may_be_missing(file):
    manifest, arrays = unpack(file, 1 << 30)
    for name in arrays:
        with pytest.raises(InvalidInput):
            texcost.Model(manifest, {other: array for other, array in arrays.items() if other != name})


@pytest.mark.parametrize("name", ["probe/features", "probe/probabilities"])
def test_a_model_that_gives_other_numbers_here_is_refused(file, name):
    manifest, arrays = unpack(file, 1 << 30)
    with pytest.raises(InvalidInput, match="probe image"):
        texcost.Model(manifest, arrays | {name: np.roll(arrays[name], 1)})


def test_one_small_descriptor_that_drifts_is_noticed_among_long_ones(http, fabric, name):
    request = {
        "dataset": fabric,
        "method": "knn",
        "descriptors": [{"name": "lbp", "mapping": "none"}, "glcm"],
    }
    http.post(f"/models/{name}/train?wait=60", json=request)
    manifest, arrays = unpack(http.get(f"/models/{name}/file").content, 1 << 30)
    drifted = arrays["probe/features"].copy()
    drifted[0, -6] *= 1.5
    with pytest.raises(InvalidInput, match="glcm"):
        texcost.Model(manifest, arrays | {"probe/features": drifted})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda document: document.update(format=3), "format 3"),
        (lambda document: document["model"]["descriptor_versions"].append(9), "versions"),
        (lambda document: document["model"]["classes"].append("extra"), "classes"),
        (lambda document: document["model"].update(form="pickle"), "pickle"),
        (lambda document: document["model"]["intake"].update(least_contrast=float("inf")), "finite"),
    ],
)
def test_a_document_that_does_not_fit_is_refused_with_its_cause(file, change, cause):
    with pytest.raises(InvalidInput, match=cause):
        texcost.Model.load(with_document(file, change))


def test_an_array_of_objects_is_never_unpickled(file):
    buffer = io.BytesIO()
    np.save(buffer, np.array([print], object), allow_pickle=True)
    with pytest.raises(InvalidInput, match="header"):
        texcost.Model.load(with_member(file, "trained_on.npy", lambda _: buffer.getvalue()))


def test_a_file_that_expands_past_the_limit_is_refused(file):
    with pytest.raises(LimitExceeded, match="TEXCOST_MAX_MODEL_BYTES"):
        texcost.Model.load(file, max_bytes=1000)


def test_offline_prediction_takes_other_costs_and_names_a_bad_file(file, tmp_path):
    model = texcost.Model.load(file)
    (found,) = model.predict(swatch_png("worn", 100), costs={"class_costs": {"sound": 1e12}})
    (usual,) = model.predict(swatch_png("worn", 100))
    assert found.label == "sound" != usual.label
    assert found.probabilities == usual.probabilities
    (tmp_path / "empty.png").touch()
    with pytest.raises(InvalidInput, match=r"empty\.png"):
        model.predict([swatch_png("sound", 100), tmp_path / "empty.png"])


def test_offline_prediction_loads_no_server_and_no_training_library(file, tmp_path):
    (tmp_path / "model").write_bytes(file)
    (tmp_path / "a.png").write_bytes(swatch_png("sound", 100))
    script = "import sys, texcost; texcost.Model.load('model').predict(['a.png']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert "texcost.model.pipeline" in loaded
    assert not {"fastapi", "sqlalchemy", "torch", "sklearn"} & set(loaded)


def test_the_file_names_no_training_file(http, fabric, name):
    http.post(
        f"/models/{name}/train?wait=60", json={"dataset": fabric, "method": "c45", "descriptors": "bit"}
    )
    assert ".png" in http.get(f"/models/{name}").text
    manifest, _ = unpack(http.get(f"/models/{name}/file").content, 1 << 30)
    assert ".png" not in manifest.model_dump_json()
