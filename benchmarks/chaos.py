"""Kill, freeze and starve a service while clients upload, train and delete. Nothing acknowledged may be lost.

The service runs on a small file system of its own, which is mounted where no other process sees it.
"""

import itertools
import os
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
from sqlalchemy import select

from benchmarks.backends import PostgreSQL
from benchmarks.server import Server, answer, eventually
from benchmarks.workload import QUICK, children_of_workers, family, is_alive, options, textures
from texcost.storage.database import Database
from texcost.storage.schema import litter

_STUCK_SECONDS = 600


class Clients:
    """Each sends a request again until it is answered, and remembers what was acknowledged."""

    def __init__(self, server):
        self.http, self.stopping, self.statuses = server.http, threading.Event(), Counter()
        self.kept, self.jobs, self.faults = {}, [], []
        self.seeds = itertools.count()

    def send(self, method, path, **content):
        def attempt():
            with suppress(httpx.TransportError):
                response = self.http.request(method, path, **content)
                self.statuses[response.status_code] += 1
                if response.status_code != 503:
                    return [response]
            time.sleep(0.3)
            return None

        [response] = eventually(attempt, _STUCK_SECONDS)
        # A deletion whose reply was lost finds nothing the second time.
        if response.is_error and (method, response.status_code) != ("DELETE", 404):
            self.faults.append(f"{method} {path}: {response.status_code} {response.text}")
        return response

    def upload(self):
        """The bytes that are kept have just been deleted from another dataset, or are being so."""
        files, name = textures(seed := next(self.seeds)), f"kept-{seed}"
        self.send("POST", "/datasets/scratch/images", files=files)
        with ThreadPoolExecutor(1) as beside:
            deletion = beside.submit(self.send, "DELETE", "/datasets/scratch")
            reply = self.send("POST", f"/datasets/{name}/images", files=files)
            deletion.result()
        self.kept[name] = sum(answer(reply)["classes"].values())
        self.stopping.wait(1)

    def submit(self, count):
        """The dataset is deleted as soon as the job has its snapshot."""
        name = f"training-{(seed := next(self.seeds))}"
        self.send("POST", f"/datasets/{name}/images", files=textures(seed, count, 1024))
        request = {"json": {"dataset": name, **QUICK}, "headers": {"Idempotency-Key": name}}
        self.jobs.append(job := answer(self.send("POST", "/models/chaos/train", **request))["id"])
        self.send("DELETE", f"/datasets/{name}")
        return job

    def train(self):
        self.outcome(self.submit(count=14))

    def outcome(self, job):
        return eventually(
            lambda: (found := self.send("GET", f"/jobs/{job}?wait=5").json())["finished_at"] and found,
            _STUCK_SECONDS,
        )

    def listed(self, path):
        pages = (answer(self.send("GET", path, params={"offset": n})) for n in itertools.count(0, 100))
        return [
            item for page in itertools.takewhile(lambda page: page["items"], pages) for item in page["items"]
        ]

    @contextmanager
    def busy(self):
        def repeat(act):
            while not self.stopping.is_set():
                act()

        with ThreadPoolExecutor(3) as threads:
            loops = [threads.submit(repeat, act) for act in (self.upload, self.train, self.train)]
            try:
                yield
            finally:
                self.stopping.set()
        for loop in loops:
            loop.result()


class Saboteur:
    """The service is `texcost serve` with its own worker, and one more `texcost worker`."""

    def __init__(self, server, postgresql, seed):
        self.server, self.postgresql, self.random = server, postgresql, random.Random(seed)
        self.worker, self.kills, self.orphans = server.spawn("worker"), Counter(), []

    def children(self):
        return children_of_workers(self.server.process) + children_of_workers(self.worker)

    def kill(self, kind):
        if kind == "api":
            victim = psutil.Process(self.server.process.pid)
        else:
            victim = self.random.choice(eventually(self.children))
            victim = victim.parent() if kind == "worker" else victim
        doomed = family(victim)
        victim.kill()
        self.kills[kind] += 1
        with suppress(AssertionError):
            eventually(lambda: not any(map(is_alive, doomed)), 20)
        for orphan in filter(is_alive, doomed):
            self.orphans.append(orphan.cmdline())
            orphan.kill()
        if kind == "api":
            self.server.process.wait()
            self.server.start()
        elif victim.pid == self.worker.pid:
            self.worker.wait()
            self.worker = self.server.spawn("worker")

    def freeze_worker(self, seconds):
        self.worker.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.worker.send_signal(signal.SIGCONT)

    def restart_database(self, seconds):
        """SQLite lives in the processes, so all of them die at once."""
        if self.postgresql:
            self.postgresql.crash()
            time.sleep(seconds)
            self.postgresql.start()
        else:
            self.server.kill()
            self.server.start()
            self.worker = self.server.spawn("worker")

    def fill_disk(self, disk, seconds):
        deadline = time.monotonic() + seconds
        with (disk / "ballast").open("wb", buffering=0) as ballast:
            while time.monotonic() < deadline:
                try:
                    ballast.write(bytes(1 << 20))
                except OSError:
                    time.sleep(0.02)
                    if not self.postgresql:
                        _empty_write_ahead_log(disk / "texcost.db")
        (disk / "ballast").unlink()
        if self.postgresql:
            # It gives up when it cannot write its log.
            time.sleep(2)
            self.postgresql.start()


def _empty_write_ahead_log(path):
    """SQLite would otherwise go on writing in the room that its log already has."""
    with closing(sqlite3.connect(path, timeout=0.1)) as connection, suppress(sqlite3.OperationalError):
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def running_job(clients):
    job = clients.submit(count=60)
    eventually(lambda: clients.send("GET", f"/jobs/{job}").json()["stage"] == "features", _STUCK_SECONDS)
    return job


def seconds_to_resume(clients, saboteur):
    """From the death of every worker to the end of the job that they were running."""
    job, started = running_job(clients), time.monotonic()
    for worker in {child.parent() for child in saboteur.children()}:
        worker.kill()
    saboteur.worker.kill()
    saboteur.worker.wait()
    saboteur.worker = saboteur.server.spawn("worker")
    clients.outcome(job)
    return time.monotonic() - started


def seconds_to_cancel(clients, saboteur):
    """Until the process that runs the job is dead. It is stopped first, so that its step cannot just end."""
    clients.jobs.remove(job := running_job(clients))
    for child in (children := saboteur.children()):
        child.suspend()
    time.sleep(1)
    started = time.monotonic()
    clients.send("POST", f"/jobs/{job}/cancel")
    eventually(lambda: not all(map(is_alive, children)))
    seconds = time.monotonic() - started
    for child in filter(is_alive, children):
        with suppress(psutil.NoSuchProcess):
            child.resume()
    return seconds


def audit(clients, server):
    """Faults in what the service holds, found through its API."""
    for name, count in clients.kept.items():
        images = clients.listed(f"/datasets/{name}/images")
        if len(images) != count or count != 12:
            yield f"{name} has {len(images)} images, and {count} of 12 were acknowledged"
        # This reads each file, and checks it against its hash.
        export = answer(clients.send("POST", f"/datasets/{name}/features?wait={_STUCK_SECONDS}"))
        if export["state"] != "succeeded":
            yield f"{name} cannot be read: {export}"
        clients.send("DELETE", f"/datasets/{name}")
    for job in clients.listed("/jobs"):
        if job["kind"] == "train" and (job["state"] == "succeeded") != (job["id"] in clients.jobs):
            yield f"a job failed, is stuck, or was started twice: {job}"
    versions = clients.listed("/models")
    if sorted(version["job_id"] for version in versions) != sorted(clients.jobs):
        yield f"{len(clients.jobs)} jobs published {len(versions)} versions"
    for version in versions:
        clients.send("GET", f"/models/chaos@{version['version']}/file")
    clients.send("DELETE", "/models/chaos")
    database = Database(server.database_url)

    def strays():
        """A killed writer's files wait for an hour."""
        with database.read() as connection:
            waiting = set(connection.scalars(select(litter.c.name)))
        return len({path.name for path in (server.data / "blobs").iterdir()} - waiting)

    with suppress(AssertionError):
        eventually(lambda: not strays(), 20)
    if strays():
        yield f"{strays()} files outlived all that held them"


def run(arguments, folder, disk):
    silence, kills = (3, 3) if arguments.short else (15, arguments.kills)
    with ExitStack() as cleanup:
        postgresql = cleanup.enter_context(PostgreSQL(disk)) if arguments.database == "postgresql" else None
        settings = {"database_url": postgresql and postgresql.url("chaos"), "worker_silence_seconds": silence}
        server = cleanup.enter_context(Server(folder, cores=1, log_level="warning", **settings))
        clients, saboteur = Clients(server), Saboteur(server, postgresql, arguments.seed)
        with clients.busy():
            for number in range(kills):
                time.sleep(saboteur.random.uniform(0, 1 if arguments.short else 6))
                saboteur.kill(("child", "worker", "api", "worker", "child")[number % 5])
            print(f"killed: {dict(saboteur.kills)}", flush=True)
            eventually(lambda: len(saboteur.children()) == 2)
            saboteur.freeze_worker(2 * silence)
            saboteur.restart_database(silence)
            done = len(clients.jobs)
            eventually(lambda: len(clients.jobs) > done, _STUCK_SECONDS)
            saboteur.fill_disk(disk, 2 * silence)
            print("froze a worker, restarted the database and filled the disk", flush=True)
        faults = [] if saboteur.worker.poll() is None else ["the worker died by itself"]
        cancel, resume = seconds_to_cancel(clients, saboteur), seconds_to_resume(clients, saboteur)
        faults += [*audit(clients, server), *clients.faults, *(f"orphan: {o}" for o in saboteur.orphans)]
    print(f"acknowledged: {sum(clients.kept.values())} images and {len(clients.jobs)} jobs")
    print(f"replies: {dict(sorted(clients.statuses.items()))}")
    print(
        f"a cancel took {cancel:.2f} s (at most 2), and a dead worker's job ended after {resume:.1f} s (60)"
    )
    if not arguments.short and (cancel > 2 or resume > 60):
        faults.append("a cancel or a resumption was too slow")
    return faults


def main():
    parser = options(__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="used by the run inside the mount namespace")
    arguments = parser.parse_args()
    if folder := arguments.folder:
        (disk := folder / "data").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "texcost", disk], check=True)
        faults = run(arguments, folder, disk)
        print(*faults or ["no faults"], sep="\n")
        return bool(faults)
    as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    with TemporaryDirectory(prefix="chaos-") as folder:
        Path(folder).chmod(0o711)
        inside = [sys.executable, "-m", "benchmarks.chaos", *sys.argv[1:], "--folder", folder]
        if failed := subprocess.run(["unshare", "--mount", *as_user, *inside]).returncode:
            with suppress(FileNotFoundError):
                print(Path(folder, "server.log").read_text()[-20_000:], file=sys.stderr)
    return failed


if __name__ == "__main__":
    sys.exit(main())
