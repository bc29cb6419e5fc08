"""The commands, as a user types them, against the real server."""

import io
import json
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from texcost import read_image
from texcost.cli import main
from texcost.cli.swatches import CLASSES, COSTS, archive, swatch_png


@pytest.fixture
def run(server, monkeypatch, capsys, tmp_path):
    """Run a command in an empty folder, expecting an exit code. No key is typed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TEXCOST_API_KEY", raising=False)
    monkeypatch.setenv("TEXCOST_DATA_DIR", str(tmp_path))
    (tmp_path / "api-key").write_text(server.key)

    def run(line, code=0):
        monkeypatch.setattr(sys, "argv", ["texcost", *shlex.split(line), "--url", server.url])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == code, out + err
        return json.loads(out) if "--json" in line else SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def tiles(run, fabric):
    """A folder `tiles`, and the model as `m.texcost`."""
    Path("tiles").mkdir()
    for label in CLASSES:
        Path(f"tiles/{label}.png").write_bytes(swatch_png(label, 500))
    Path("tiles/README.md").write_text("#")
    run(f"models export {fabric} -o m.texcost")


def test_an_upload_is_tried_with_its_options_and_names_what_it_changes(run, name):
    for seed, file in enumerate(["oak_1.png", "ash_2.png"]):
        Path(file).write_bytes(swatch_png("worn", seed))
    line = f"upload {name} oak_1.png ash_2.png --label-pattern '([a-z]+)_'"
    tried = run(f"{line} --dry-run").out
    assert "nothing was stored" in tried
    run(f"datasets show {name}", code=1)
    assert tried.endswith(run(line).out)
    Path("sheet.csv").write_text("ref,a,b\noak_1.png,Ash,p1\n")
    changed = run(f"upload {name} sheet.csv --file-column ref --label-column a --group-column b").out
    assert "Given a new label, group or split:\n  oak_1.png" in changed
    assert run(f"datasets show {name} --json")["classes"] == {"ash": 2}


def test_from_a_folder_to_a_decision(run, name):
    zipfile.ZipFile(io.BytesIO(archive(12))).extractall("fabric")
    Path("costs.json").write_text(json.dumps(COSTS))
    assert "48 added" in run(f"upload {name} fabric").out
    assert run(f"upload {name} fabric --json")["duplicates"] == 48
    assert "default" in run(f"datasets show {name}").out
    assert "missing cracked: 10" in run(f"costs put {name} costs.json").out
    assert run(f"costs put {name} '{json.dumps(COSTS)}' --json")["version"] == 1

    assert f"{name}@1 is live" in run(f"train {name} --costs {name} --split default -m cs-tree").out
    options = """--costs costs.json --split default -m cs-tree -d '{"name": "lbp", "radii": [1]}'"""
    job = run(f"train {name} {options} --no-wait").out.strip()
    assert "version 1 stays live" in run(f"jobs wait {job}").out
    assert run(f"jobs show {job} --json")["result"]["version"] == 2
    assert job in run("jobs --state succeeded").out
    assert f"{name}@1 minus {name}@2" in run(f"evaluate {name}@1 {name}@2 --dataset {name}").out
    assert "cs-tree  glcm" in run(f"compare {name} -m cs-tree -d lbp -d glcm --split default -o table").out
    assert "Mean cost" in Path("table/comparison.md").read_text()
    run(f"features --dataset {name} -o f.npz")
    assert len(np.load("f.npz")["labels"]) == 48

    run(f"models promote {name}@2")
    assert f"{name}@2 (live): cs-tree on lbp" in run(f"models show {name}").out
    assert "Held-out cost" in run(f"models rescore {name} costs.json").out
    assert "costs 7" in run(f"""models rescore {name} '{{"default": 7}}'""").out
    assert "costs put" in run(f"predict {name} fabric --costs costs.json", 1).err
    run(f"models export {name}")
    assert run(f"models import {name} {name}-2.texcost --json")["version"] == 3
    assert len(run(f"predict {name} fabric/test").out.splitlines()) == 1 + 12
    for things in "models", "costs", "datasets":
        assert name in run(things).out
        run(f"{things} delete {name} --yes")
        assert name not in run(things).out


def test_keys(run, name):
    secret = run(f"keys create {name}").out.strip()
    assert "needs 'admin'" in run(f"keys --key {secret}", 1).err
    assert name in run("keys").out
    run(f"keys revoke {name}")
    assert "revoked" in run(f"models --key {secret}", 1).err


def test_offline_predictions_are_the_servers(run, fabric, tiles, name):
    Path("costs.csv").write_text("class,cost\nworn,900\n")
    run(f"costs put {name} costs.csv")
    cv2.imwrite("mask.png", np.tri(64, dtype=np.uint8))
    answers = []
    for there, here in [
        ("tiles", "tiles"),
        (f"tiles --costs {name}", "tiles --costs costs.csv"),
        ("tiles/worn.png --mask mask.png",) * 2,
    ]:
        served, offline = run(f"predict {fabric} {there} --json"), run(f"predict m.texcost {here} --json")
        assert served["predictions"] == offline["predictions"]
        assert served["model_sha256"] == offline["model_sha256"]
        answers.append(served["predictions"][-1]["expected_costs"])
    assert answers[0] != answers[1] != answers[2] != answers[0]


def test_offline_features_are_the_servers(run, fabric, tiles):
    line = "features tiles -d lbp -d glcm --intensity-range 0 200.5"
    assert run(line).out == run(f"{line} --offline").out
    own = run(f"models show {fabric} --json")["descriptors"]
    asked = " ".join(f"-d {shlex.quote(json.dumps(each))}" for each in own)
    assert run("features tiles --model m.texcost").out == run(f"features tiles {asked}").out


def test_offline_maps_are_the_servers(run, fabric, tiles):
    cv2.imwrite("wide.tif", np.hstack([read_image(f"tiles/{label}.png").pixels for label in CLASSES]))
    served, offline = run(f"map {fabric} wide.tif --json"), run("map m.texcost wide.tif -o here --json")
    assert served.keys() == offline.keys()
    assert (served["summary"], served["sha256"]) == (offline["summary"], offline["sha256"])
    for file in "map.geojson", "overlay.png":
        assert Path("wide-map", file).read_bytes() == Path("here", file).read_bytes()
    assert "4 decided" in run("map m.texcost wide.tif").out


@pytest.mark.parametrize("offline", [False, True])
def test_an_unreadable_image_is_not_success(run, fabric, tiles, offline):
    Path("tiles/cut.png").write_bytes(b"cut")
    for line in f"predict {'m.texcost' if offline else fabric}", f"features {'--offline' * offline}":
        partly = run(f"{line} tiles", 3)
        assert "tiles/worn.png" in partly.out
        assert "tiles/cut.png: The file is not an image" in partly.err
        assert not run(f"{line} tiles/cut.png", 1).out
        assert "absent.png: No such file" in run(f"{line} absent.png", 1).err


def test_a_cancelled_job_is_not_success(run, fabric):
    job = run(f"compare {fabric} -m cs-ensemble --repeats 20 --no-wait").out.strip()
    run(f"jobs cancel {job}")
    assert "was cancelled" in run(f"jobs wait {job}", 1).err
    assert run(f"jobs show {job} --json", 1)["state"] == "cancelled"


def test_an_upload_that_needs_attention_is_not_success(run, tiles, name):
    assert "README.md" in run(f"upload {name} tiles").out
    clash = run(f"upload {name} tiles/worn.png --label other --json", 3)["conflicting"][0]["id"]
    assert "tiles or other" in run(f"datasets images {name} --conflicted").out
    run(f"datasets relabel {name} {clash} tiles")
    Path("tiles/cut.png").write_bytes(b"cut")
    assert "Could not be used:\n  tiles/cut.png" in run(f"upload {name} tiles", 3).out


def test_deleting_asks_first(run, fabric, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    assert "every version" in run(f"models delete {fabric}", 1).err
    assert run(f"models show {fabric} --json")["live"]


def test_users_text_stays_text(run, fabric, tiles):
    odd = "[bold]\x1b]0;x\x07\u202e\n\udcff"
    Path("tiles/worn.png").rename(f"tiles/{odd}.png")
    Path(f"tiles/{odd}.tif").write_bytes(b"cut")
    for line in f"predict {fabric}", "predict m.texcost", "features", "features --offline":
        for text in vars(run(f"{line} tiles", 3)).values():
            assert r"[bold]\x1b]0;x\x07\u202e\n\xff" in text
            assert "".join(text.splitlines()).isprintable()


def test_options_before_a_subcommand_are_refused_and_not_ignored(run, fabric):
    assert "extra argument" in run(f"models --key other show {fabric}", 2).err


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "texcost", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1] for line in shown.stderr.splitlines()}
    assert "predict" in shown.stdout
    assert not loaded & {"numpy", "httpx", "pydantic", "rich.console"}
