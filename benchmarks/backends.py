"""A PostgreSQL and an S3 of our own, on free loopback ports."""

import atexit
import hashlib
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

DATABASES = ("sqlite", "postgresql")
# Read now, as a service that is opened in this process moves the temporary folder under its data.
_TEMPORARY = tempfile.gettempdir()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgresql_programs():
    """The folder that holds `pg_ctl`, or None. Debian keeps it off the PATH."""
    if found := shutil.which("pg_ctl"):
        return Path(found).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")
    return max((path.parent for path in installed), key=lambda path: float(path.parent.name), default=None)


class PostgreSQL:
    """A new cluster in a temporary folder under `parent`."""

    def __init__(self, parent=_TEMPORARY):
        self.programs = postgresql_programs()
        if not self.programs:
            raise RuntimeError("Install PostgreSQL, and put its pg_ctl on the PATH.")
        self.folder = Path(tempfile.mkdtemp(prefix="postgresql-", dir=parent))
        self.port, self.password = free_port(), secrets.token_hex(12)
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.

    def _run(self, program, *arguments, check=True):
        command = [self.programs / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout} {done.stderr}")
        return done.returncode == 0

    def __enter__(self):
        (self.folder / "password").write_text(self.password)
        if self._user:
            shutil.chown(self.folder, self._user)
        access = "-U", "texcost", "--pwfile=password", "--auth=scram-sha-256"
        self._run("initdb", *access, "--encoding=UTF8", "--no-locale", "--no-sync")
        with (self.folder / "data/postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses='127.0.0.1'\nport={self.port}\nunix_socket_directories=''\n")
            settings.write("max_wal_size=64MB\nmin_wal_size=32MB\n")
        self.start()
        return self

    def start(self):
        if not self._run("pg_ctl", "status", check=False):
            self._run("pg_ctl", "start", "--log=log")

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate", check=False)

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def url(self, name):
        """Of the database of that name, which is created if need be."""
        import psycopg

        server = f"postgresql://texcost:{self.password}@127.0.0.1:{self.port}"
        with (
            psycopg.connect(f"{server}/postgres", autocommit=True) as connection,
            suppress(psycopg.errors.DuplicateDatabase),
        ):
            connection.execute(f'CREATE DATABASE "{name}"')
        return f"{server}/{name}"


@cache
def shared_postgresql():
    atexit.register((cleanup := ExitStack()).close)
    return cleanup.enter_context(PostgreSQL())


def database_url(kind, folder):
    """The same for the same folder. None stands for the SQLite file in the data folder."""
    assert kind in DATABASES, kind
    name = hashlib.sha256(bytes(Path(folder).absolute())).hexdigest()[:16]
    return shared_postgresql().url(name) if kind == "postgresql" else None


@contextmanager
def moto_s3(bucket):
    """The environment variables that reach a new bucket. With them, no client looks for credentials."""
    import httpx
    from moto.server import ThreadedMotoServer

    endpoint = f"http://127.0.0.1:{(port := free_port())}"
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    try:
        httpx.put(f"{endpoint}/{bucket}", trust_env=False).raise_for_status()
        yield {
            "AWS_ENDPOINT": endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "texcost",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(12),
        }
    finally:
        server.stop()
