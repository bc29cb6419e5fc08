"""What the two papers' commands share: comparisons by each method's own vote, and tables kept as they end."""

import json
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.server import answer, run_job
from texcost.evaluation.bootstrap import LEVEL


def add_output_option(parser):
    parser.add_argument("--out", type=Path, help="a folder to save each table in, with its jobs' JSON")


def upload(http, dataset, files, **options):
    """`files` are (name, bytes). A table from part of them would pass for one from all, so none may drop."""
    parts = [("file", file) for file in files]
    added = answer(http.post(f"/datasets/{dataset}/images", files=parts, data=options))
    if added["conflicts"]:
        raise SystemExit(f"{dataset} holds the same image under two labels: {added}")
    for skipped in added["skipped"]:
        print(f"Skipped {skipped['file']}: {skipped['reason']}")
    return answer(http.get(f"/datasets/{dataset}"))


def compare(http, methods, descriptors, **request):
    """The papers split by image, so no groups are inferred. Given groups still hold."""
    native = [method | {"decision": "native"} for method in methods]
    request |= {"methods": native, "descriptors": descriptors, "infer_groups": False}
    return run_job(http, "/comparisons", request)


def wins(comparison, measure, names):
    """Whom each result beats, in brackets if only without Holm's correction. `names` follow the results."""
    entries = [(result["method"], result["descriptor"]) for result in comparison["results"]]
    name_of = dict(zip(entries, names, strict=True))
    beaten = {name: [] for name in names}
    for test in comparison["tests"]:
        if test["measure"] == measure and test["p"] < LEVEL and test["difference"]:
            pair = [name_of[test[side]["method"], test[side]["descriptor"]] for side in ("first", "second")]
            winner, loser = pair if (test["difference"] > 0) == (measure == "accuracy") else pair[::-1]
            beaten[winner].append(loser if test["better"] else f"[{loser}]")
    return beaten


def accuracy(result, published=None):
    spread = result["accuracy_deviation"]
    ours = f"{100 * result['accuracy']:.2f}" + ("" if spread is None else f" ± {100 * spread:.1f}")
    return ours if published is None else f"{ours} ({published:.2f})"


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def show(out, name, *paragraphs, **comparisons):
    text = "\n\n".join(paragraphs) + "\n"
    print(text, flush=True)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / f"{name}.md").write_text(text, "utf-8")
        (out / f"{name}.json").write_text(json.dumps(comparisons), "utf-8")


@contextmanager
def timed(server, subject):
    """Print the wall time, and the CPU time of this process and all the server's."""

    def cpu_seconds():
        root = psutil.Process(server.process.pid)
        family = [root, *root.children(recursive=True)]
        return time.process_time() + sum(sum(process.cpu_times()[:4]) for process in family)

    wall, cpu = time.monotonic(), cpu_seconds()
    yield
    print(f"{subject}: {time.monotonic() - wall:.0f} s wall, {cpu_seconds() - cpu:.0f} s CPU.\n", flush=True)
