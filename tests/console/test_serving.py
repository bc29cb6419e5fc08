"""The console's files, and the routes that exist for its sake."""

import re
from pathlib import Path

import cv2
import numpy as np

from benchmarks.server import answer
from texcost import console

STATIC = Path(console.__file__).with_name("static")


def test_every_file_is_served_without_a_key_and_under_a_strict_policy(server):
    with server.client(None) as stranger:
        files = [f"console/{path.relative_to(STATIC).as_posix()}" for path in STATIC.rglob("*.*")]
        for path in "", *files:
            reply = stranger.get(f"{server.url}/{path}")
            policy = reply.headers["content-security-policy"]
            assert reply.status_code == 200
            assert policy.startswith("default-src 'none'")
            assert "unsafe" not in policy
        assert stranger.get(f"{server.url}/console/absent.js").status_code == 404


def test_no_script_turns_text_into_markup():
    for script in STATIC.rglob("*.js"):
        assert not re.search(r"(inner|outer|Adjacent)HTML|document\.write", script.read_text("utf-8")), script


def test_a_tiff_is_previewed_as_a_small_png_in_its_own_colours(http):
    tiff = cv2.imencode(".tif", np.full((40, 80, 3), (10, 100, 200), np.uint8))[1].tobytes()
    reply = http.post("/previews", params={"size": 20}, files={"file": ("a.tif", tiff)})
    shown = cv2.imdecode(np.frombuffer(reply.content, np.uint8), cv2.IMREAD_UNCHANGED)
    assert reply.headers["content-type"] == "image/png"
    assert np.array_equal(shown, np.full((10, 20, 3), (10, 100, 200)))
    assert http.post("/previews", content=b"no picture").status_code == 422


def test_costs_are_written_out_in_the_order_asked(http):
    mistakes = [{"true": "tumor", "predicted": "fat", "cost": 3}]
    costs = {"default": 2, "class_costs": {"tumor": 10}, "mistakes": mistakes, "review": 0.5}
    grid = answer(http.post("/previews/costs", json={"costs": costs, "classes": ["tumor", "stroma", "fat"]}))
    assert (grid["matrix"], grid["review"]) == ([[0, 10, 3], [2, 0, 2], [2, 2, 0]], 0.5)
    refusal = http.post("/previews/costs", json={"costs": costs, "classes": ["tumour", "fat"]})
    assert "Did you mean 'tumour'?" in refusal.json()["detail"]
    assert http.post("/previews/costs", json={"costs": {}, "classes": ["a", "a"]}).status_code == 422
