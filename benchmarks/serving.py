"""Prediction and training on `colorectal` beside the stock pipeline, and the cost of starting up."""

import argparse
import os
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import joblib

import texcost
from benchmarks.hammer import encoded, hammer
from benchmarks.server import Server, answer, free_port, run_job
from benchmarks.tasks import Task

PREDICT = "/api/v1/models/tiles/predict"
CORES = 2


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def stock_script(data, output):
    """What the stock user runs, from the archive to a saved model."""
    from benchmarks import stock

    task = Task(Path(data))
    rows, (classes, costs) = task.side("split0", "train"), task.costs
    labels = [classes.index(row["label"]) for row in rows]
    model = stock.train([task.images[row["file"]] for row in rows], labels, range(len(rows)), CORES)
    joblib.dump((model, classes, costs), output)


def training(task, server, folder):
    """Both sides get the 1,600 training images alone, and two cores."""

    with zipfile.ZipFile(folder / "tiles.zip", "w") as archive:
        for row in task.side("split0", "train"):
            archive.writestr(row["file"], task.images[row["file"]])

    def ours():
        http = server.http
        answer(
            http.post(
                "/datasets/tiles/images", files={"file": ("tiles.zip", (folder / "tiles.zip").read_bytes())}
            )
        )
        answer(http.put("/cost-matrices/tiles", content=(task.folder / "costs.csv").read_bytes()))
        run_job(http, "/models/tiles/train", {"dataset": "tiles", "costs": "tiles"})

    script = (
        f"from benchmarks.serving import *; stock_script({str(task.folder)!r}, {str(folder / 'stock')!r})"
    )
    times = []
    for _ in range(3):
        theirs = seconds(lambda: subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True))
        times.append((seconds(ours), theirs))
        server.http.delete("/datasets/tiles").raise_for_status()
    mine, theirs = map(median, zip(*times, strict=True))
    print(
        f"upload to trained model: {mine:.1f} s, stock script {theirs:.1f} s, ratio {mine / theirs:.2f}",
        flush=True,
    )


@contextmanager
def stock_server(folder):
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "--factory",
        "benchmarks.stock:application",
        "--port",
        str(port),
    ]
    with subprocess.Popen(
        [*command, "--log-level", "warning"], env=os.environ | {"STOCK_MODEL": str(folder / "stock")}
    ) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}/docs", trust_env=False)
                    break
                time.sleep(0.2)
            yield port
        finally:
            process.kill()


def rate(port, path, images, batch, connections):
    requests = [encoded(path, images[start : start + batch]) for start in range(0, len(images), batch)]
    hammer(port, requests, connections, 1)
    return hammer(port, requests, connections, 5)


def prediction(server, images, folder):
    with stock_server(folder) as port:
        for batch, connections in (1, 1), (1, 8), (64, 1), (64, 4):
            (mine, _), (theirs, _) = (
                rate(*target, images, batch, connections)
                for target in ((server.port, PREDICT), (port, "/predict"))
            )
            print(
                f"{batch} a request on {connections} connection(s): {mine * batch:.0f} images/s, "
                f"stock {theirs * batch:.0f}, ratio {mine / theirs:.1f}",
                flush=True,
            )
        _, bare = rate(port, "/bare", images, 1, 1)
    _, served = rate(server.port, PREDICT, images, 1, 1)
    (folder / "model").write_bytes(server.http.get("/models/tiles/file").content)
    model = texcost.Model.load(folder / "model")
    alone = median(seconds(lambda image=image: model.predict([image])) for image in images)
    print(
        f"a request takes {served * 1e3:.2f} ms: {alone * 1e3:.2f} in the model, {bare * 1e3:.2f} "
        "as in a bare "
        f"upload route, and {(served - alone - bare) * 1e3:.2f} more"
    )


def restarts(folder, images):
    rates = []
    for workers in 1, 2:
        server = Server(folder, "--workers", workers, cores=CORES)
        start = time.perf_counter()
        with server:
            ready = time.perf_counter() - start
            first = seconds(
                lambda server=server: answer(server.http.post("/models/tiles/predict", content=images[0]))
            )
            time.sleep(8)  # The job worker's children are still loading.
            rates.append(rate(server.port, PREDICT, images, 1, 16)[0])
        print(
            f"--workers {workers}: ready in {ready:.1f} s, first answer in {first * 1e3:.0f} ms, "
            f"{rates[-1]:.0f} images/s"
        )
    print(f"two workers serve {rates[1] / rates[0]:.2f} times what one does")
    (folder / "tile.png").write_bytes(images[0])
    command = [sys.executable, "-m", "texcost"]
    for name, arguments in {
        "--help": ["--help"],
        "offline predict": ["predict", folder / "model", folder / "tile.png"],
    }.items():
        runs = [
            seconds(lambda a=arguments: subprocess.run(command + a, check=True, capture_output=True))
            for _ in range(5)
        ]
        print(f"texcost {name}: {median(runs):.2f} s")


def main(data):
    task = Task(data / "colorectal")
    images = [task.images[row["file"]] for row in task.side("split0", "test")][::5]
    with TemporaryDirectory() as name:
        folder = Path(name)
        with Server(folder, cores=CORES) as server:
            training(task, server, folder)
            prediction(server, images, folder)
        restarts(folder, images)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of tasks")
    main(parser.parse_args().data)
