"""How much faster two single-core workers extract features than one, and what else an image costs."""

import os
import time
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import psutil

from benchmarks.backends import database_url
from benchmarks.server import Server, answer, eventually
from benchmarks.workload import family, options, textures

_SIDE = 256
_BATCH = 1000


def add_worker(server, number):
    """Tied to one core, with the child that it starts."""
    cores = sorted(os.sched_getaffinity(0))
    worker = server.spawn("worker")
    psutil.Process(worker.pid).cpu_affinity([cores[number % len(cores)]])
    eventually(lambda: server.log.read_text().count("The worker is taking jobs") > number)
    return worker


def cpu_seconds(processes):
    return sum(sum(member.cpu_times()[:2]) for process in processes for member in family(process))


@contextmanager
def timed(what, images, processes):
    """Prints the rate by the clock, and the CPU time that the processes took."""
    rate, started, before = SimpleNamespace(), time.monotonic(), cpu_seconds(processes)
    yield rate
    rate.per_second = images / (time.monotonic() - started)
    each = 1000 * (cpu_seconds(processes) - before) / images
    print(f"{what:20} {rate.per_second:8.0f} images a second {each:8.3f} ms of CPU each", flush=True)


def extraction_rate(server, workers, images):
    """From the submission until the features of `auto` are stored. Writing them out is left aside."""
    http = server.http
    # Jobs enough to warm every child.
    for job in [answer(http.post("/models/few/train", json={"dataset": "few"})) for _ in range(4)]:
        answer(http.get(f"/jobs/{job['id']}?wait=3600"))
    # Another range is another intake, so the second run finds nothing in the cache.
    request = {"format": "npz", "intensity_range": [0, 255 + len(workers)]}
    request["descriptors"] = answer(http.get("/models/few"))["descriptors"]
    with timed(f"features, {len(workers)} worker", images, workers) as rate:
        with timed("submission", images, [server.process]):
            job = answer(http.post("/datasets/tiles/features", json=request))
        while job["stage"] in (None, "preparing", "features") and not job["finished_at"]:
            time.sleep(0.1)
            job = answer(http.get(f"/jobs/{job['id']}"))
    job = answer(http.get(f"/jobs/{job['id']}?wait=3600"))
    assert job["state"] == "succeeded", job
    return rate.per_second, job["result"]["features"]


def main():
    arguments = options(__doc__).parse_args()
    images = 600 if arguments.short else 10 * _BATCH
    print(f"{images:,} gray images of {_SIDE} px, on {arguments.database}")
    uploads = [textures(seed, min(_BATCH, images), _SIDE) for seed in range(0, images, _BATCH)]
    with (
        TemporaryDirectory() as folder,
        Server(folder, "--no-jobs", database_url=database_url(arguments.database, folder), cores=1) as server,
    ):
        answer(server.http.post("/datasets/few/images", files=textures(images, 24, _SIDE)))
        with timed("upload", images, [server.process]):
            for files in uploads:
                answer(server.http.post("/datasets/tiles/images", files=files))
        workers = [add_worker(server, 0)]
        one, length = extraction_rate(server, workers, images)
        two, _ = extraction_rate(server, [*workers, add_worker(server, 1)], images)
        with timed("deletion", images, [server.process]):
            server.http.delete("/datasets/tiles").raise_for_status()
    print(f"each image has {length:,} features, of 4 bytes each")
    print(f"two workers are {two / one:.2f}x as fast as one (at least 1.7)")


if __name__ == "__main__":
    main()
