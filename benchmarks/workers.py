"""How much faster two single-core workers extract features than one, and what each image costs in storage."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from sqlalchemy import func, select

from benchmarks.backends import database_url
from benchmarks.server import Server, answer, eventually, run_job
from benchmarks.workload import family, options, textures
from texcost.storage.database import Database
from texcost.storage.schema import features

_SIDE = 256
_BATCH = 1000


def add_worker(server, number):
    """Tied to one core, with the child that it starts."""
    cores = sorted(os.sched_getaffinity(0))
    worker = server.spawn("worker")
    psutil.Process(worker.pid).cpu_affinity([cores[number % len(cores)]])
    eventually(lambda: server.log.read_text().count("The worker is taking jobs") > number)
    return worker


def cpu_seconds(workers):
    return sum(sum(member.cpu_times()[:2]) for worker in workers for member in family(worker))


def extraction_seconds(http, request):
    """From the submission until the features are stored, by the clock. Writing them out is left aside."""
    started, job = time.monotonic(), answer(http.post("/datasets/tiles/features", json=request))
    while job["stage"] in (None, "preparing", "features") and not job["finished_at"]:
        time.sleep(0.1)
        job = answer(http.get(f"/jobs/{job['id']}"))
    seconds = time.monotonic() - started
    assert (job := answer(http.get(f"/jobs/{job['id']}?wait=3600")))["state"] == "succeeded", job
    return seconds


def main():
    arguments = options(__doc__).parse_args()
    images = 400 if arguments.short else 10 * _BATCH
    with (
        TemporaryDirectory() as folder,
        Server(folder, "--no-jobs", database_url=database_url(arguments.database, folder), cores=1) as server,
    ):
        http, workers, rates, uploading = server.http, [], [], 0
        for seed in range(0, images, _BATCH):
            files, started = textures(seed, min(_BATCH, images), _SIDE), time.monotonic()
            answer(http.post("/datasets/tiles/images", files=files))
            uploading += time.monotonic() - started
        print(f"{images:,} gray images of {_SIDE} px, uploaded at {images / uploading:.0f} a second")
        answer(http.post("/datasets/few/images", files=textures(images, 24, _SIDE)))
        for number in range(2):
            workers.append(add_worker(server, number))
            # Jobs enough to warm every child. They also show which descriptors `auto` takes.
            for _ in range(4):
                job = answer(http.post("/models/few/train", json={"dataset": "few"}))
            answer(http.get(f"/jobs/{job['id']}?wait=3600"))
            run_job(http, "/models/few/train", {"dataset": "few"})
            # Another range is another intake, so the second run finds nothing in the cache.
            request = {"format": "npz", "intensity_range": [0, 255 + number]}
            request["descriptors"] = answer(http.get("/models/few"))["descriptors"]
            before = cpu_seconds(workers)
            rates.append(images / extraction_seconds(http, request))
            each = 1000 * (cpu_seconds(workers) - before) / images
            print(f"{number + 1} worker(s): {rates[-1]:.0f} images a second, {each:.1f} ms of CPU each")
        url = database_url(arguments.database, folder) or f"sqlite:///{Path(folder, 'data/texcost.db')}"
        with Database(url).read() as connection:
            stored = connection.scalar(select(func.sum(func.length(features.c.vector))))
    print(f"features: {stored / (2 * images + 24) / 1000:.1f} kB an image")
    print(f"two workers are {rates[1] / rates[0]:.2f}x as fast as one (at least 1.7)")


if __name__ == "__main__":
    main()
