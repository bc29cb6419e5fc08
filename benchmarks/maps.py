"""Tile maps of a 10,000 x 10,000 mosaic of colorectal test images, beside batch prediction on those images.

Exits 1 on a missed target. In Python the rates are per CPU second, and over HTTP per second of waiting,
with the upload. A map's time includes writing its three files. Memory is a process's peak resident set.
"""

import argparse
import io
import json
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import PIL.Image
import tifffile
from joblib import cpu_count
from threadpoolctl import threadpool_limits

import texcost
from benchmarks.scaling import resident_bytes
from benchmarks.server import answer, run_job, temporary_server
from benchmarks.tasks import Task

SIDE, TILE = 10_000, 128
ACROSS = SIDE // TILE + 1
LEAST_RATIO, MOST_BYTES = 0.8, 1 << 30
MODELS = {"auto": {}, "quick": {"method": "cs-tree", "descriptors": ["lbp"]}}
"""The default, and one so quick that reading and writing weigh most."""


def write_mosaic(path, files):
    """Returns the files as laid, row by row. Those of the last row and column are cut short."""
    laid = [files[place % len(files)] for place in range(ACROSS**2)]
    pixels = np.array([PIL.Image.open(io.BytesIO(file)) for file in laid])
    bands = pixels.shape[3:]
    mosaic = (
        pixels.reshape(ACROSS, ACROSS, TILE, TILE, *bands).swapaxes(1, 2).reshape(ACROSS * TILE, -1, *bands)
    )
    tifffile.imwrite(path, mosaic[:SIDE, :SIDE], tile=(256, 256), compression="zlib", predictor=True)
    return laid


def as_rgb(file):
    PIL.Image.open(io.BytesIO(file)).convert("RGB").save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def in_python(model_file, mosaic, files):
    """The map's tiles, its and predict's seconds, predict's labels, and this process's peak memory."""
    threadpool_limits(1)
    model = texcost.Model.load(model_file)
    model.predict(files[:2])
    start = time.process_time()
    written = model.map(mosaic).write(mosaic.with_suffix(""))
    mapped, peak = time.process_time(), resident_bytes("VmHWM")
    labels = [each.label for each in model.predict(files)]
    seconds = mapped - start, time.process_time() - mapped
    return json.loads(written[0].read_bytes())["tiles"], seconds, labels, peak


def over_http(server, name, mosaic, files):
    """The same as `in_python`. Predictions go in batches of 256, on a connection for each core."""

    def predict(first):
        parts = [("file", ("tile.png", file)) for file in files[first : first + 256]]
        return answer(server.http.post(f"/models/{name}/predict", files=parts))["predictions"]

    predict(len(files) - 2)
    processes = list(group_of(server.process.pid))
    for process in processes:
        (process / "clear_refs").write_text("5")  # Forget the peaks of training.
    start = time.perf_counter()
    with mosaic.open("rb") as file:
        job = answer(server.http.post(f"/models/{name}/map?wait=3600", files={"file": file}))
    mapped, peak = time.perf_counter(), max(resident_bytes("VmHWM", process) for process in processes)
    assert job["state"] == "succeeded", job["error"]
    with ThreadPoolExecutor(cpu_count()) as threads:
        labels = [
            each["label"] for batch in threads.map(predict, range(0, len(files), 256)) for each in batch
        ]
    return job["result"]["tiles"], (mapped - start, time.perf_counter() - mapped), labels, peak


def group_of(leader):
    """The /proc folders of the server's processes."""
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(ProcessLookupError):
            if os.getpgid(int(folder.name)) == leader:
                yield folder


def report(title, tiles, seconds, labels, peak):
    whole = [tile for tile in tiles if tile["x"] % TILE == tile["y"] % TILE == 0]
    same = sum(tile["label"] == labels[tile["y"] // TILE * ACROSS + tile["x"] // TILE] for tile in whole)
    mapping, predicting = len(tiles) / seconds[0], len(labels) / seconds[1]
    print(
        f"{title:20}{mapping:9.0f}{predicting:11.0f}{mapping / predicting:7.2f}{peak / 2**20:6.0f}"
        f"{same:8} of {len(whole)}",
        flush=True,
    )
    return mapping >= LEAST_RATIO * predicting and peak < MOST_BYTES and same == (ACROSS - 1) ** 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the colorectal task")
    task = Task(parser.parse_args().data / "colorectal")
    gray = [task.images[row["file"]] for row in task.side("split0", "test")]
    met = []
    print(f"{'':20}    map/s  predict/s  ratio   MiB  same decision")
    with (
        TemporaryDirectory() as folder,
        temporary_server() as server,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes,
    ):
        dataset = task.upload(server.http)
        mosaics = {"gray": gray, "rgb": [as_rgb(file) for file in gray]}
        mosaics = {kind: write_mosaic(Path(folder, f"{kind}.tif"), files) for kind, files in mosaics.items()}
        for name, options in MODELS.items():
            request = {"dataset": dataset, "costs": dataset, "split": "split0", **options}
            run_job(server.http, f"/models/{name}/train", request)
            model_file = server.http.get(f"/models/{name}/file").content
            for kind, files in mosaics.items():
                mosaic = Path(folder, f"{kind}.tif")
                offline = processes.submit(in_python, model_file, mosaic, files).result()
                met.append(report(f"{name}, {kind}, Python", *offline))
                met.append(report(f"{name}, {kind}, HTTP", *over_http(server, name, mosaic, files)))
    print(f"Targets: ratio {LEAST_RATIO}, under 1 GiB, same decisions. {'Met' if all(met) else 'Missed'}.")
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
