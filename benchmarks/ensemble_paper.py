"""The ensemble paper's 4 methods x 3 descriptors at three image sizes, over HTTP, beside its own figures."""

import argparse
import io
import zipfile
from functools import partial
from itertools import cycle, product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.papers import accuracy, add_output_option, compare, show, table, timed, upload, wins
from benchmarks.server import answer, temporary_server

METHODS = ("c45", "cs-tree", "c45-ensemble", "cs-ensemble")
DESCRIPTORS = {
    "LBP": {"name": "lbp", "mapping": "none"},
    "uniform LBP": {"name": "lbp", "mapping": "u2"},
    "compound LBP": {"name": "compound-lbp"},
}
RUNS = 10
CLASSES = 24
CLASS_COSTS = (1, 2, 5, 10)
"""The cost of missing each of the cut classes, in turn."""

# By image side, then in the order of METHODS and of DESCRIPTORS: (accuracy, cost).
PUBLISHED = {
    128: (
        ((85.32, 90.60), (86.11, 103.20), (88.29, 85.09)),
        ((93.25, 48.34), (92.91, 58.29), (94.05, 44.35)),
        ((90.23, 60.11), (91.28, 65.25), (92.61, 59.04)),
        ((99.41, 21.96), (99.29, 24.50), (99.97, 20.02)),
    ),
    64: (
        ((87.21, 120.89), (88.03, 108.00), (89.61, 99.75)),
        ((91.24, 57.50), (90.75, 60.25), (95.06, 39.50)),
        ((94.28, 89.75), (94.42, 87.55), (94.11, 54.90)),
        ((98.60, 32.60), (98.72, 33.50), (99.02, 27.80)),
    ),
    32: (
        ((80.24, 185.90), (80.97, 174.50), (82.64, 159.80)),
        ((88.24, 68.45), (87.86, 70.00), (90.66, 53.75)),
        ((92.63, 66.90), (93.12, 62.50), (94.57, 50.55)),
        ((95.34, 45.80), (95.02, 47.25), (96.12, 40.30)),
    ),
}


def source_tiles(path):
    """The first CLASSES classes of a suite's first problem, with its training images: one lamp lit those."""
    with zipfile.ZipFile(path) as archive:
        first = min(name for name in archive.namelist() if name.endswith("/classes.txt"))
        problem = zipfile.Path(archive, first).parent

        def records(name):
            return [line.split() for line in (problem / name).read_text().splitlines()[1:] if line.strip()]

        def pixels(file):
            content = (problem.parent / "images" / file).read_bytes()
            return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)

        training = records("train.txt")
        return {
            name: [pixels(file) for file, label in training if label == number]
            for name, number, _ in records("classes.txt")[:CLASSES]
        }


def crops(tiles, side):
    """(path, PNG) for every square that does not overlap another."""
    for label, images in tiles.items():
        for number, tile in enumerate(images):
            for top, left in product(*(range(0, length - side + 1, side) for length in tile.shape)):
                png = cv2.imencode(".png", tile[top : top + side, left : left + side])[1].tobytes()
                yield f"{label}/{label}-{number}_{top}_{left}.png", png


def cut_suite(tiles, side, http, dataset):
    """Upload the crops, grouped by tile. The F-test's five halvings, used both ways, are the ten runs."""
    upload(http, dataset, [zipped(crops(tiles, side))], group_pattern=r"/(\w+-\d+)_")
    costs = {"class_costs": dict(zip(tiles, cycle(CLASS_COSTS)))}
    return {"dataset": dataset, "costs": costs, "protocol": "5x2"}


def real_suite(path, http, dataset):
    """Upload a suite as it is. Its first problems are the runs, each under its own costs."""
    if path.is_dir():
        files = (file for file in sorted(path.rglob("*")) if file.is_file())
        archive = zipped((file.relative_to(path).as_posix(), file.read_bytes()) for file in files)
    else:
        archive = path.name, path.read_bytes()
    splits = upload(http, dataset, [archive])["splits"]
    problems = sorted(name for name, split in splits.items() if split["costs"] and name.isdigit())
    if not problems:
        raise SystemExit(f"{path} is not one Outex suite, with an images folder beside 000/classes.txt.")
    return {"dataset": dataset, "protocol": {"splits": problems[:RUNS]}}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files:
            archive.writestr(name, content)
    return "images.zip", buffer.getvalue()


def image_side(http, dataset):
    """The size tells which published table a suite belongs to, whatever its name."""
    side = answer(http.get(f"/datasets/{dataset}/images", params={"limit": 1}))["items"][0]["rows"]
    if side not in PUBLISHED:
        raise SystemExit(f"The suite's images are {side} px high. The paper's are 128, 64 or 32.")
    return side


def tables(http, request, out):
    """A job per descriptor, so that Holm's correction runs over the methods that it compares."""
    side, methods = image_side(http, request["dataset"]), [{"name": name} for name in METHODS]
    comparisons = {name: compare(http, methods, [each], **request) for name, each in DESCRIPTORS.items()}
    columns = [
        column(comparison, [row[number] for row in PUBLISHED[side]])
        for number, comparison in enumerate(comparisons.values())
    ]
    titles = product(
        METHODS, ("accuracy, %", "more accurate than", "cost", "share of c45's cost", "cheaper than")
    )
    rows = [[*title, *cells] for title, *cells in zip(titles, *columns, strict=True)]
    first = next(iter(comparisons.values()))
    tests = " and ".join(dict.fromkeys(test["test"] for test in first["tests"]))
    show(
        out,
        f"{side}px",
        f"### {side} px",
        f"{first['images']} images in {first['groups']} groups, {len(first['splits'])} runs. Test: {tests}.",
        table(["method", "", *DESCRIPTORS], rows),
        **comparisons,
    )


def column(comparison, published):
    """The paper gives no unit of cost, so costs compare only as shares of C4.5's."""
    results = comparison["results"]
    beaten = {measure: wins(comparison, measure, METHODS) for measure in ("accuracy", "cost")}
    for method, result, (their_accuracy, their_cost) in zip(METHODS, results, published, strict=True):
        share = f"{result['cost'] / results[0]['cost']:.2f}" if results[0]["cost"] else "-"
        yield accuracy(result, their_accuracy)
        yield ", ".join(beaten["accuracy"][method]) or "-"
        yield f"{result['cost']:.3f} ({their_cost:.2f})"
        yield f"{share} ({their_cost / published[0][1]:.2f})"
        yield ", ".join(beaten["cost"][method]) or "-"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("data", nargs="?", type=Path, help="the folder that holds Outex_TC_00024.zip")
    source.add_argument(
        "--suites", nargs="+", type=Path, help="the real Outex TC_00003, 4 and 5, as archives or folders"
    )
    parser.add_argument(
        "--sides", nargs="+", type=int, choices=PUBLISHED, default=list(PUBLISHED), help="the sizes to cut"
    )
    add_output_option(parser)
    arguments = parser.parse_args()
    paths = arguments.suites or [arguments.data / "Outex_TC_00024.zip"]
    if missing := [str(path) for path in paths if not path.exists()]:
        parser.error(f"not found: {', '.join(missing)}")
    if arguments.suites:
        suites = {str(path): partial(real_suite, path) for path in paths}
    else:
        tiles = source_tiles(paths[0])
        suites = {f"{side} px": partial(cut_suite, tiles, side) for side in arguments.sides}
    with temporary_server() as server, timed(server, "In all"):
        for number, (name, suite) in enumerate(suites.items()):
            with timed(server, name):
                tables(server.http, suite(server.http, f"suite-{number}"), arguments.out)


if __name__ == "__main__":
    main()
