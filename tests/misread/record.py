"""Keep what 0.1.0 stores of files that it misreads: `python -m tests.misread.record`, with that release."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import numpy as np

from benchmarks.server import Server, answer, run_job
from tests.imaging.image_files import geotiff, noise, palette_file, pillow, tiff

REGION = np.broadcast_to(np.arange(16) < 9, (16, 16))
TRAINING = {"method": "svm", "descriptors": [{"name": "lbp", "radii": [1]}]}


def texture(seed, bands):
    """Odd seeds are striped."""
    return (
        noise(16, 16, bands, top=100, seed=seed) + np.uint8(seed % 2 * 40) * (np.arange(16) % 2 > 0)[:, None]
    )


def aperio(seed):
    stream = imagecodecs.jpeg2k_encode(texture(seed, 3) + 70, reversible=True, codecformat="j2k", mct=False)
    return tiff(
        iter([bytes(stream)]), shape=(16, 16, 3), dtype="u1", compression=33003, photometric="rgb"
    ), None


def saturated(seed):
    pixels = texture(seed, 4)
    pixels[:12, :, 3] = 255
    return tiff(pixels), None


KINDS = {
    "plain": lambda seed: (geotiff(texture(seed, 2), description=["VV", "VH"]), None),
    "scaled": lambda seed: (
        geotiff(texture(seed, 1)[:, :, 0] * np.uint16(9), scale=[1e-4], offset=[-0.1]),
        None,
    ),
    "aperio": aperio,
    "saturated": saturated,
    "palette": lambda seed: (pillow(texture(seed, 3), "PNG"), palette_file(REGION, [(9, 9, 9), (255, 0, 0)])),
    "twos": lambda seed: (pillow(texture(seed, 3), "PNG"), pillow(REGION + np.uint8(1), "PNG")),
}
"""From a seed to a file and its mask."""


def upload(http, dataset, kind, seeds):
    files = [
        ("file", (f"{('flat', 'striped')[seed % 2]}/{seed}{suffix}", content))
        for seed in seeds
        for suffix, content in zip((".tif", "_mask.png"), KINDS[kind](seed), strict=True)
        if content
    ]
    return answer(http.post(f"/datasets/{dataset}/images", files=files))


def parts(kind, seed):
    return {
        name: content for name, content in zip(("file", "mask"), KINDS[kind](seed), strict=True) if content
    }


def record(folder):
    expected = {}
    with Server(folder) as server:
        http = server.http
        for kind in KINDS:
            assert upload(http, kind, kind, range(8))["added"] == 8
            run_job(http, f"/models/{kind}/train", {"dataset": kind, **TRAINING})
            (prediction,) = answer(http.post(f"/models/{kind}/predict", files=parts(kind, 99)))["predictions"]
            first = answer(http.get(f"/datasets/{kind}/images"))["items"][0]["id"]
            (folder / f"{kind}.png").write_bytes(http.get(f"/datasets/{kind}/images/{first}/preview").content)
            expected[kind] = {"probabilities": prediction["probabilities"], "id": first}
    with closing(sqlite3.connect(server.data / "texcost.db")) as database:
        database.executescript("UPDATE workflow_status SET executor_id = NULL; DELETE FROM workers")
        database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    for journal in server.data.glob("texcost.db-*"):
        journal.unlink()
    shutil.rmtree(server.data / "spool")
    server.log.unlink()
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        record(Path(temporary))
        shutil.make_archive(Path(__file__).with_name("0.1.0"), "zip", temporary)
