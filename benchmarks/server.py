"""A real `texcost serve` on a free loopback port, for benchmarks and tests."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.backends import database_url, free_port

KEY = "a-key-for-this-run"


class Server:
    """`settings` are TEXCOST_* variables in lower case and without the prefix. None unsets one.

    With TEXCOST_TEST_DATABASE=postgresql, each folder gets a database of its own in place of SQLite.
    """

    program = (sys.executable, "-m", "texcost")

    def __init__(self, folder, *arguments, **settings):
        self.folder, self.arguments, self.port = Path(folder), arguments, free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data, self.log = self.folder / "data", self.folder / "server.log"
        self.url, self.key = f"http://127.0.0.1:{self.port}", KEY
        chosen = {"data_dir": self.data, "api_key": KEY, **settings}
        if "database_url" not in chosen:
            chosen["database_url"] = database_url(os.environ.get("TEXCOST_TEST_DATABASE", "sqlite"), folder)
        self.database_url = chosen["database_url"] or f"sqlite:///{chosen['data_dir']}/texcost.db"
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("TEXCOST_", "AWS_"))
        }
        self.environment = inherited | {
            f"TEXCOST_{name.upper()}": str(value) for name, value in chosen.items() if value is not None
        }
        self.http = self.client(KEY)
        self.process, self._spawned = None, []

    def client(self, key):
        """An httpx client whose paths are relative to /api/v1."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=3700, trust_env=False)

    def spawn(self, *arguments):
        """Run a `texcost` command with this server's settings, in a process group of its own."""
        with self.log.open("ab") as log:
            command = [*self.program, *map(str, arguments)]
            process = subprocess.Popen(
                command, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        self._spawned.append(process)
        return process

    def launch(self):
        self.process = self.spawn("serve", "--port", self.port, *self.arguments)

    def start(self):
        self.launch()
        return self.until_ready()

    def until_ready(self):
        deadline = time.monotonic() + 400
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.http.get(f"{self.url}/readyz").is_success:
                    return self
            time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log.read_text()[-4000:]}")

    def kill(self):
        """End the server and all else that `spawn` started."""
        while self._spawned:
            process = self._spawned.pop()
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()


@contextmanager
def temporary_server(*arguments, **settings):
    with TemporaryDirectory() as folder, Server(folder, *arguments, **settings) as server:
        yield server


def answer(response):
    assert response.is_success, f"{response.status_code} {response.text[:2000]}"
    return response.json()


def eventually(look, seconds=120):
    """The first true result of `look`."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return found


def run_job(http, path, request):
    """The result of a job that must succeed."""
    job = answer(http.post(path, params={"wait": 3600}, json=request))
    assert job["state"] == "succeeded", job
    return job["result"]
