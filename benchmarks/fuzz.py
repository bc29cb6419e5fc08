"""Send a server generated requests and damaged files. None may cause a 5xx, a crash or a hang."""

import json
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory, mkdtemp

import httpx
import psutil

from benchmarks import mutations
from benchmarks.backends import database_url
from benchmarks.server import Server, answer, run_job
from benchmarks.workload import options, texture_png, textures
from texcost.cli.swatches import COSTS, archive

_MOST_SECONDS = 30
_MOST_EXTRA_BYTES = 3 << 30
"""Address space beyond what the idle server has."""
_MODELS = (
    {"method": "auto"},
    {"method": {"name": "cs-ensemble", "trees": 3}, "descriptors": ["completed-lbp", "glcm"]},
    {"method": {"name": "c45", "decision": "native"}, "descriptors": ["haralick", "compound-lbp"]},
    {"method": "svm", "descriptors": "bit"},
    {"method": "knn", "descriptors": "ebit"},
    {"method": "hist-boosting"},
    {"method": "super-learner"},
)


class Fuzzer:
    """Each kind of file has a method that yields a damaged file, and then the reply to it."""

    def __init__(self, server, models):
        self.server, self.http, self.faults, self._kept = server, server.http, [], None
        self._images, self._archives = mutations.images(), mutations.archives()
        self._costs, self._labels = mutations.cost_tables(), mutations.label_tables()
        answer(self.http.post("/datasets/seed/images", files=textures(0, 24)))
        self._models = []
        for request in models:
            version = run_job(self.http, "/models/seed/train", {"dataset": "seed", **request})["version"]
            self._models.append(self.http.get(f"/models/seed@{version}/file").content)
        self._cap_memory()

    def _cap_memory(self):
        process = psutil.Process(self.server.process.pid)
        process.rlimit(resource.RLIMIT_AS, (process.memory_info().vms + _MOST_EXTRA_BYTES,) * 2)

    def _send(self, method, path, file=None, **content):
        files = file and {"file": file}
        response = self.http.request(method, path, files=files, timeout=_MOST_SECONDS, **content)
        if response.is_server_error:
            response.raise_for_status()
        return response

    def _predict(self, path):
        reply = self._send("POST", path, ("a.png", texture_png(1, 1, 64)))
        for prediction in reply.json()["predictions"] if reply.is_success else ():
            numbers = [*prediction["probabilities"].values(), *prediction["expected_costs"].values()]
            if None in numbers or abs(sum(prediction["probabilities"].values()) - 1) > 1e-3:
                raise httpx.HTTPError(f"the answer makes no sense: {prediction}")

    def images(self, random):
        yield (data := mutations.damage_image(random, random.choice(self._images)))
        path = random.choice(("/datasets/images/images", "/features", "/models/seed/predict"))
        yield self._send("POST", path, ("image", data))

    def archives(self, random):
        yield (data := mutations.damage_archive(random, random.choice(self._archives)))
        reply = self._send("POST", "/datasets/archives/images", ("archive", data))
        if reply.is_success and random.random() < 0.1:
            self._send("GET", "/datasets/archives/images")
            self._send("DELETE", "/datasets/archives")
        yield reply

    def tables(self, random):
        yield (data := mutations.damage_table(random, random.choice(self._costs + self._labels * 3)))
        reply = self._send("PUT", "/cost-matrices/tables", ("costs.csv", data))
        if reply.is_success:
            self._predict("/models/seed/predict?costs=tables")
            self._send("DELETE", "/cost-matrices/tables")
        else:
            reply = self._send("POST", "/datasets/seed/images", ("labels.csv", data))
        yield reply

    def models(self, random):
        yield (data := mutations.damage_model(random, random.choice(self._models)))
        reply = self._send("POST", "/models/models/file?promote=true", ("model", data))
        if reply.is_success:
            self._predict("/models/models/predict")
            self._send("POST", "/models/models/rescore", json={"costs": {"min_recall": {"rough": 0.9}}})
            for method, path in ("GET", "/models/models"), ("GET", "/models"), ("DELETE", "/models/models"):
                self._send(method, path)
        yield reply

    def run(self, kind, count, seed):
        statuses = Counter()
        for number in range(count):
            data = next(case := getattr(self, kind)(Random(f"{seed} {kind} {number}")))
            try:
                statuses[next(case).status_code] += 1
            except httpx.HTTPError as error:
                statuses["fault"] += 1
                self._record(f"{kind}-{number}", data, error)
        print(f"{kind}: {dict(statuses)}", flush=True)

    def _record(self, name, data, error):
        self._kept = self._kept or Path(mkdtemp(prefix="fuzz-faults-"))
        (self._kept / name).write_bytes(data)
        (self._kept / f"{name}.log").write_bytes(self.server.log.read_bytes()[-8000:])
        self.faults.append(f"{self._kept / name}: {type(error).__name__} {error!s:.150}".splitlines()[0])
        print(self.faults[-1], flush=True)
        if isinstance(error, httpx.TransportError):
            self.server.kill()
            self.server.start()
            self._cap_memory()

    def routes(self, examples, seed, phases):
        """The schema's examples name what is stored here, so that requests get past their look-ups."""
        answer(self.http.post("/datasets/demo/images", files={"file": ("demo.zip", archive(12))}))
        answer(self.http.put("/cost-matrices/demo", json=COSTS))
        run_job(self.http, "/models/demo/train", {"dataset": "demo", "split": "default"})
        self.server.log.write_bytes(b"")
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{self.server.url}/openapi.json"]
        settings = {
            "header": f"Authorization: Bearer {self.server.key}",
            "checks": "not_a_server_error,response_schema_conformance,content_type_conformance",
            "phases": phases,
            "max-examples": examples,
            "seed": seed,
            "request-timeout": _MOST_SECONDS,
            "max-redirects": 0,
            "suppress-health-check": "all",
            "warnings": "off",
        }
        # A reply that waits for its job, as it was asked to, would count as a hang.
        (self.server.folder / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
        command += [f"--{name}={value}" for name, value in settings.items()]
        # Deletions come last, or the other routes would find nothing to work on.
        for which in "exclude", "include":
            chosen = [*command, f"--{which}-method=DELETE"]
            done = subprocess.run(chosen, cwd=self.server.folder, capture_output=True, text=True)
            print(done.stdout[-20_000 if done.returncode else -400 :], done.stderr[-2000:], flush=True)
            if done.returncode:
                self.faults.append("Schemathesis found faults")
        for line in self.server.log.read_text(errors="replace").splitlines():
            if '"level": "error"' in line:
                self.faults.append(json.loads(line).get("exception", line)[-1500:])


def main():
    kinds = ["images", "archives", "tables", "models", "routes"]
    parser = options(__doc__)
    parser.add_argument("--only", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--mutations", type=int, default=10_000, help="of each kind of file")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        url = database_url(arguments.database, folder)
        server = Server(folder, database_url=url, cores=1, log_level="warning", max_job_seconds=300)
        if not arguments.short:
            # A kernel that reads outside an array then raises, where it might have gone unnoticed.
            server.environment |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": f"{folder}/kernels"}
        with server:
            fuzzer = Fuzzer(server, _MODELS[: 2 if arguments.short else None])
            for kind in arguments.only:
                if kind != "routes":
                    fuzzer.run(kind, 100 if arguments.short else arguments.mutations, arguments.seed)
                elif arguments.short:
                    fuzzer.routes(3, arguments.seed, "examples,fuzzing")
                else:
                    fuzzer.routes(100, arguments.seed, "examples,coverage,fuzzing,stateful")
    print(*dict.fromkeys(fuzzer.faults) or ["no faults"], sep="\n")
    return bool(fuzzer.faults)


if __name__ == "__main__":
    sys.exit(main())
