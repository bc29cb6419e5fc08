"""Keep what this version stores, for later ones to open: `python -m tests.stored.record`.

Run it once for each release that changes a stored format. Never replace a released file.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import texcost
from benchmarks.server import Server, answer, run_job
from texcost.cli.swatches import CLASSES, COSTS, swatch_png

# Between them: every form of classifier, and every descriptor that needs no download.
MODELS = {
    "auto": ("auto", []),
    "trees": ({"name": "cs-ensemble", "trees": 5}, ["lbp", "compound-lbp"]),
    "boosted": ({"name": "hist-boosting", "rounds": 5}, ["glcm", "haralick"]),
    "svm": ({"name": "svm", "kernel": "rbf"}, [{"name": "completed-lbp", "radii": [1], "levels": 2}]),
    "knn": ("knn", ["ebit", {"name": "bit", "variant": "bitdesc", "preprocess": True}]),
    "stack": (
        {"name": "super-learner", "trees": 3, "stacking_folds": 2, "folds": 2},
        ["colour", "filter-bank"],
    ),
}


def record(folder):
    sample = swatch_png("cracked", 100, side=32)
    files = [
        ("file", (f"{label}/roll{n // 2}-{n}.png", swatch_png(label, n, side=32)))
        for label in CLASSES
        for n in range(6)
    ]
    with Server(folder) as server:
        http = server.http
        answer(http.post("/datasets/fabric/images", files=files, data={"group_pattern": r"roll\d"}))
        answer(http.put("/cost-matrices/mill", json=COSTS))
        for name, (method, descriptors) in MODELS.items():
            request = {"dataset": "fabric", "costs": "mill", "method": method, "descriptors": descriptors}
            run_job(http, f"/models/{name}/train", request)
        predictions = {
            name: answer(http.post(f"/models/{name}/predict", content=sample))["predictions"][0]
            for name in MODELS
        }
        paths = [
            "/datasets/fabric",
            "/datasets/fabric/images",
            "/cost-matrices/mill",
            *(f"/models/{name}" for name in MODELS),
        ]
        replies = {path: answer(http.get(path)) for path in paths}
    with Server(folder, "--no-jobs") as server:
        request = {"dataset": "fabric", "method": "c45", "descriptors": {"name": "lbp", "radii": [2]}}
        queued = answer(server.http.post("/models/queued/train", json=request))["id"]
    with closing(sqlite3.connect(server.data / "texcost.db")) as database:
        database.executescript("DELETE FROM workers; VACUUM")
    shutil.rmtree(server.data / "spool")
    server.log.unlink()
    (folder / "sample.png").write_bytes(sample)
    (folder / "expected.json").write_text(
        json.dumps({"predictions": predictions, "replies": replies, "queued": queued})
    )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        record(Path(temporary))
        shutil.make_archive(Path(__file__).with_name(texcost.__version__), "zip", temporary)
