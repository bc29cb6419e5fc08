"""Mean test cost over HTTP on five tasks and five splits each, and how well the reports foretold it."""

import argparse
from pathlib import Path
from statistics import geometric_mean, mean

from benchmarks.server import run_job, temporary_server
from benchmarks.tasks import NAMES, SPLITS, Task

# The rivals' mean test costs on the same splits, in the order of NAMES. docs/benchmarks.md describes them.
RIVALS = {
    "paper": (0.4615, 0.5019, 0.2835, 2.2279, 1.4605),
    "stock": (0.1115, 0.2840, 0.1235, 0.7796, 1.1778),
    "DINOv2": (0.0112, 0.1914, 0.0621, 0.5372, 0.8206),
}
SETUPS = {
    "cs-ensemble": ("paper", {"method": "cs-ensemble", "descriptors": ["lbp"]}),
    "auto": ("stock", {}),
    "pretrained": ("DINOv2", {"descriptors": ["pretrained"]}),
}


def run(http, dataset, split, request, scored_on=None):
    """The training job's result, and the model's scores on the test side."""
    trained = run_job(
        http, f"/models/{dataset}/train", {"dataset": dataset, "costs": dataset, "split": split} | request
    )
    test = {"models": [f"{dataset}@{trained['version']}"], "dataset": scored_on or dataset, "split": split}
    # The rivals were scored on every test image, near-copies included.
    return trained, run_job(http, "/evaluations", test | {"infer_groups": False})["models"][0]


def costs(http, tasks, setup):
    rival, request = SETUPS[setup]
    print(
        f"\n{setup}\n{'task':14} {'test cost':>9} {rival:>7} {'ratio':>6} {'reported':>8} "
        f"{'in interval':>11} accuracy"
    )
    ratios, held = [], 0
    for task in tasks:
        runs = [run(http, task.name, split, request) for split in SPLITS]
        cost, theirs = mean(test["cost"] for _, test in runs), RIVALS[rival][NAMES.index(task.name)]
        inside = sum(
            low <= test["cost"] <= high for trained, test in runs for low, high in [trained["cost_interval"]]
        )
        ratios.append(cost / theirs)
        held += inside
        reported, accuracy = (
            mean(trained["cost"] for trained, _ in runs),
            mean(test["accuracy"] for _, test in runs),
        )
        print(
            f"{task.name:14} {cost:9.4f} {theirs:7.4f} {ratios[-1]:6.3f} {reported:8.4f} "
            f"{inside:11} {accuracy:8.2%}",
            flush=True,
        )
    print(
        f"geometric mean {geometric_mean(ratios):.3f}; {held} of {len(tasks) * len(SPLITS)} "
        "intervals held the test cost"
    )


def without_groups(http, folder):
    name = Task(folder / "magnetic-tile").upload(http, "no-groups", groups=False)
    runs = [run(http, name, split, {}) for split in SPLITS]
    print("\nmagnetic-tile with its groups withheld, reported / test cost:")
    print(", ".join(f"{trained['cost']:.3f} / {test['cost']:.3f}" for trained, test in runs))


def accuracy(http, folder):
    Task(folder / "kth-tips").upload(http)
    archive = (folder / "Outex_TC_00024.zip").read_bytes()
    http.post("/datasets/outex/images", files={"file": ("outex.zip", archive)}).raise_for_status()
    for dataset, protocol in ("kth-tips", {"test_fraction": 0.3, "repeats": 10}), ("outex", "splits"):
        request = {"dataset": dataset, "methods": ["auto"], "protocol": protocol, "infer_groups": False}
        (result,) = run_job(http, "/comparisons", request)["results"]
        print(f"accuracy with equal costs on {dataset}, {protocol}: {result['accuracy']:.2%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of tasks")
    checks = {"no-groups": without_groups, "accuracy": accuracy}
    parser.add_argument(
        "--parts", nargs="+", choices=[*SETUPS, *checks], default=["cs-ensemble", "auto", *checks]
    )
    parser.add_argument("--tasks", nargs="+", choices=NAMES, default=NAMES)
    arguments = parser.parse_args()
    tasks = [Task(arguments.data / name) for name in arguments.tasks]
    with temporary_server() as server:
        for task in tasks:
            task.upload(server.http)
        for part in arguments.parts:
            if part in SETUPS:
                costs(server.http, tasks, part)
            else:
                checks[part](server.http, arguments.data)


if __name__ == "__main__":
    main()
