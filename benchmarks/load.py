"""Many clients upload, train, predict and delete at once. Prediction is then timed during training."""

import itertools
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.backends import database_url
from benchmarks.server import Server, answer, eventually, run_job
from benchmarks.workload import QUICK, megabytes, options, texture_png, textures

_IMAGE = texture_png(0, 0, 160)
_MOST_GROWTH = 1.1
_MOST_SLOWDOWN = 3


def predict(http, model="steady"):
    return http.post(f"/models/{model}/predict", content=_IMAGE)


def client(server, number, deadline):
    """The count of each (action, status). Four clients share each name, so that they race."""
    random, name, replies = Random(number), f"shared-{number // 4}", Counter()
    with server.client(server.key) as http:
        actions = {
            "predict": lambda: predict(http, random.choice(("steady", name))),
            "upload": lambda: http.post(f"/datasets/{name}/images", files=textures(random.randrange(500))),
            "train": lambda: http.post(f"/models/{name}/train?wait=20", json={"dataset": name, **QUICK}),
            "delete": lambda: http.delete(f"/{random.choice(('datasets', 'models'))}/{name}"),
        }
        while time.monotonic() < deadline:
            [action] = random.choices(list(actions), weights=(80, 12, 3, 5))
            response = actions[action]()
            deliberate = response.status_code == 503 and "TEXCOST_MAX_" in response.text
            replies[action, "busy" if deliberate else response.status_code] += 1
    return replies


def unfinished_jobs(http):
    return sum(answer(http.get("/jobs", params={"state": state}))["total"] for state in ("queued", "running"))


def mixed(server, clients, seconds):
    deadline, memory = time.monotonic() + seconds, []
    with ThreadPoolExecutor(clients) as threads:
        runs = [threads.submit(client, server, number, deadline) for number in range(clients)]
        while time.monotonic() < deadline:
            memory.append(megabytes(server.process))
            time.sleep(0.5)
    replies = sum((run.result() for run in runs), Counter())
    eventually(lambda: not unfinished_jobs(server.http), 600)
    # The first quarter is left to caches and thread pools.
    _, early, _, late = (np.median(quarter) for quarter in np.array_split(memory, 4))
    print(f"{replies.total():,} requests from {clients} clients in {seconds} s")
    for (action, status), count in sorted(replies.items(), key=str):
        print(f"  {action:8} {status}: {count:,}")
    print(f"memory: {early:.0f} MiB in the second quarter, {late:.0f} in the last")
    faults = [f"{action}: {status}" for action, status in replies if str(status).startswith("5")]
    faults += [job["error"] for job in answer(server.http.get("/jobs?state=failed"))["items"]]
    if "database is locked" in server.log.read_text():
        faults.append("the log has 'database is locked'")
    return faults, late / early


def p99_milliseconds(http, seconds):
    """One request every 20 ms, so that training has the time to get in the way."""
    deadline, times = time.monotonic() + seconds, []
    while (start := time.monotonic()) < deadline:
        answer(predict(http))
        times.append(time.monotonic() - start)
        time.sleep(0.02)
    return 1000 * np.percentile(times, 99)


def slowdown_in_training(http, seconds, images):
    answer(http.post("/datasets/heavy/images", files=textures(1000, images, 256)))
    idle = p99_milliseconds(http, seconds)
    # Each range is another intake, so no job finds its features in the cache.
    requests = ({"dataset": "heavy", "intensity_range": [0, 255 + n]} for n in itertools.count())
    with ThreadPoolExecutor(1) as beside:
        timing = beside.submit(p99_milliseconds, http, seconds)
        while not timing.done():
            if unfinished_jobs(http) < 3:
                answer(http.post("/models/heavy/train", json=next(requests)))
            else:
                time.sleep(0.5)
    print(f"prediction's p99: {idle:.1f} ms idle, {timing.result():.1f} ms during training")
    return timing.result() / idle


def main():
    arguments = options(__doc__).parse_args()
    seconds, timed, images = (10, 2, 40) if arguments.short else (300, 30, 1000)
    with (
        TemporaryDirectory() as folder,
        Server(folder, database_url=database_url(arguments.database, folder)) as server,
    ):
        answer(server.http.post("/datasets/steady/images", files=textures(0, 40, 160)))
        run_job(server.http, "/models/steady/train", {"dataset": "steady"})
        faults, growth = mixed(server, 64, seconds)
        slowdown = slowdown_in_training(server.http, timed, images)
    print(f"memory grew {growth:.2f}x (at most {_MOST_GROWTH}), p99 {slowdown:.2f}x ({_MOST_SLOWDOWN})")
    if not arguments.short and (growth > _MOST_GROWTH or slowdown > _MOST_SLOWDOWN):
        faults.append("memory or latency grew too much")
    print(*faults or ["no faults"], sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
