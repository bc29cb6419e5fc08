"""Large datasets: uploading beside decoding and hashing, training from 5,000 to 50,000 images, and lists."""

import argparse
import hashlib
import io
import threading
import time
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import psutil

from benchmarks.server import answer, run_job, temporary_server
from benchmarks.serving import seconds
from benchmarks.tasks import Task


def crops(task, count, side, seed):
    """A zip of random crops. Each is named after its source, which is its group."""
    rng, buffer = np.random.default_rng(seed), io.BytesIO()
    sources = [
        (row["label"], cv2.imdecode(np.frombuffer(task.images[row["file"]], np.uint8), 0))
        for row in task.rows
    ]
    with zipfile.ZipFile(buffer, "w") as archive:
        for number in range(count):
            label, pixels = sources[source := rng.integers(len(sources))]
            top, left = rng.integers(len(pixels) - side + 1, size=2)
            crop = np.rot90(pixels[top : top + side, left : left + side], rng.integers(4))
            archive.writestr(
                f"{label}/s{source}-{seed}-{number}.png", cv2.imencode(".png", crop)[1].tobytes()
            )
    return buffer.getvalue()


def decode_and_hash(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            hashlib.sha256(cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), cv2.IMREAD_UNCHANGED))


def upload(http, name, content):
    answer(
        http.post(
            f"/datasets/{name}/images",
            files={"file": ("crops.zip", content)},
            data={"group_pattern": r"/(s\d+)-"},
        )
    )


@contextmanager
def peak_memory(pid):
    """Gives a list whose one item ends as the most bytes resident at once in the process's descendants."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                peak[0] = max(
                    peak[0],
                    sum(each.memory_info().rss for each in psutil.Process(pid).children(recursive=True)),
                )

    threading.Thread(target=watch).start()
    try:
        yield peak
    finally:
        done.set()


def uploading(server, task):
    for side in 64, 128:
        content = crops(task, 5000, side, seed=side)
        floor, taken = (
            seconds(lambda c=content: decode_and_hash(c)),
            seconds(lambda c=content: upload(server.http, "up", c)),
        )
        print(
            f"5,000 images of {side} px: uploaded in {taken:.2f} s, decoded and hashed in "
            f"{floor:.2f} s, ratio {taken / floor:.1f}",
            flush=True,
        )
        server.http.delete("/datasets/up").raise_for_status()


def growth(server, task):
    times = []
    for count in 5000, 50_000:
        upload(server.http, f"d{count}", crops(task, count, 64, seed=count))
        with peak_memory(server.process.pid) as peak:
            start = time.perf_counter()
            result = run_job(server.http, "/models/crops/train", {"dataset": f"d{count}"})
            times.append(time.perf_counter() - start)
        print(
            f"{count} images: trained in {times[-1]:.1f} s and {peak[0] / 2**30:.2f} GiB, accuracy "
            f"{result['accuracy']:.1%}",
            flush=True,
        )
    print(f"time grew {times[1] / times[0]:.1f} times")


def lists(server, task):
    upload(server.http, "many", crops(task, 100_000, 24, seed=1))
    label = task.rows[-1]["label"]
    for path in (
        "",
        "/many",
        "/many/images",
        "/many/images?offset=99000",
        f"/many/images?label={label}",
        "/many/images?conflicted=true",
    ):
        taken = median(seconds(lambda p=path: answer(server.http.get(f"/datasets{p}"))) for _ in range(5))
        print(f"GET /datasets{path} at 100,000 images: {taken * 1e3:.0f} ms")


PARTS = {"uploading": uploading, "growth": growth, "lists": lists}


def main(data, parts=tuple(PARTS)):
    task = Task(data / "colorectal")
    for part in parts:
        with temporary_server(cores=2) as server:
            time.sleep(8)  # The job worker's children are still loading.
            PARTS[part](server, task)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of tasks")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    main(**vars(parser.parse_args()))
