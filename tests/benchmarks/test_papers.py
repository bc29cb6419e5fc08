import json
import struct

import cv2
import numpy as np
import pytest

from benchmarks import ensemble_paper
from benchmarks.papers import wins
from benchmarks.server import answer

CLASSES = ("canvas001", "carpet002", "tile005")
PER_CLASS = 8


def write_suite(folder, problems, side=32):
    """Sun rasters of noise, so that every method errs. Problem p prices every mistake at p + 1."""
    rng, count = np.random.default_rng(side + problems), len(CLASSES) * PER_CLASS
    (folder / "images").mkdir(parents=True)
    header = struct.pack(">8I", 0x59A66A95, side, side, 8, side * side, 1, 0, 0)
    for number in range(count):
        (folder / f"images/{number:06}.ras").write_bytes(header + rng.bytes(side * side))
    for problem in range(problems):
        order = rng.permuted(np.arange(count).reshape(len(CLASSES), -1), axis=1)
        lists = {"classes": [f"{label}\t{number}\t{problem + 1}" for number, label in enumerate(CLASSES)]}
        for part, half in zip(("train", "test"), np.hsplit(order, 2), strict=True):
            lists[part] = [f"{number:06}.ras {number // PER_CLASS}" for number in half.flat]
        (folder / f"{problem:03}").mkdir()
        for part, lines in lists.items():
            (folder / f"{problem:03}/{part}.txt").write_text("\n".join([str(len(lines)), *lines]))
    return folder


def test_a_real_suite_runs_its_first_ten_problems_under_their_own_costs(http, name, tmp_path):
    request = ensemble_paper.real_suite(write_suite(tmp_path / "Outex_TC_00005", 12), http, name)
    assert request["protocol"] == {"splits": [f"{problem:03}" for problem in range(10)]}
    ensemble_paper.tables(http, request | {"protocol": {"splits": ["006"]}}, tmp_path)
    comparisons = json.loads((tmp_path / "32px.json").read_text())
    results = [result for comparison in comparisons.values() for result in comparison["results"]]
    assert len(results) == 12
    for result in results:
        assert 0 < result["cost"] == pytest.approx(7 * (1 - result["accuracy"]))
    assert f"| {100 * results[0]['accuracy']:.2f} (80.24) |" in (tmp_path / "32px.md").read_text("utf-8")


def test_crops_cover_their_tile_and_share_its_group(http, name):
    rng = np.random.default_rng(0)
    tiles = {label: list(rng.integers(0, 256, (3, 64, 64), np.uint8)) for label in CLASSES}
    request = ensemble_paper.cut_suite(tiles, 32, http, name)
    dataset = answer(http.get(f"/datasets/{name}"))
    assert (dataset["classes"], dataset["groups"]) == (dict.fromkeys(CLASSES, 12), 9)
    assert request["costs"] == {"class_costs": {"canvas001": 1, "carpet002": 2, "tile005": 5}}
    a, b, c, d, *_ = (
        cv2.imdecode(np.frombuffer(png, np.uint8), 0) for _, png in ensemble_paper.crops(tiles, 32)
    )
    assert np.array_equal(np.block([[a, b], [c, d]]), tiles["canvas001"][0])


def test_wins_go_to_the_cheaper_and_are_bracketed_without_holm():
    a, b, c = ({"method": method, "descriptor": "lbp"} for method in "abc")
    tests = [
        {"first": a, "second": b, "measure": "cost", "difference": 1, "p": 0.001, "better": "second"},
        {"first": a, "second": c, "measure": "cost", "difference": -1, "p": 0.04, "better": None},
        {"first": b, "second": c, "measure": "cost", "difference": -1, "p": 0.06, "better": None},
        {"first": a, "second": b, "measure": "accuracy", "difference": 1, "p": 0.001, "better": "first"},
    ]
    comparison = {"results": [a, b, c], "tests": tests}
    assert wins(comparison, "cost", "ABC") == {"A": ["[C]"], "B": ["A"], "C": []}
    assert wins(comparison, "accuracy", "ABC") == {"A": ["B"], "B": [], "C": []}
