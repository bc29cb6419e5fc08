import asyncio
import threading

import pytest

from benchmarks.server import Server, answer
from texcost.api.lanes import Lane
from texcost.cli.swatches import CLASSES, swatch_png
from texcost.errors import Busy

LIMITS = {
    "max_body_bytes": 100_000,
    "max_json_bytes": 1000,
    "max_parts": 10,
    "max_pixels": 5000,
    "max_classes": 3,
    "max_queued_jobs": 1,
    "max_comparison_cells": 3,
    "max_reply_values": 500,
}


def parts(labels, count=2):
    return [("file", (f"{label}/{n}.png", swatch_png(label, n))) for label in labels for n in range(count)]


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("strict"), "--no-jobs", **LIMITS) as server:
        answer(server.http.post("/datasets/four/images", files=parts(CLASSES)))
        answer(server.http.post("/datasets/two/images", files=parts(CLASSES[:2], 5)))
        yield server.http


@pytest.mark.parametrize(
    ("setting", "path", "request_"),
    [
        ("MAX_BODY_BYTES", "/features", {"content": bytes(100_001)}),
        ("MAX_BODY_BYTES", "/features", {"content": [bytes(60_000)] * 2}),
        ("MAX_JSON_BYTES", "/models/m/train", {"json": {"dataset": "x" * 1000}}),
        ("MAX_PARTS", "/datasets/d/images", {"files": parts(CLASSES, 3)}),
        ("MAX_PIXELS", "/features", {"content": swatch_png("worn", 0, side=80)}),
        ("MAX_CLASSES", "/models/m/train", {"json": {"dataset": "four"}}),
        ("MAX_COMPARISON_CELLS", "/comparisons", {"json": {"dataset": "two", "methods": ["c45"]}}),
        ("MAX_REPLY_VALUES", "/features", {"files": parts(CLASSES, 1)}),
    ],
)
def test_a_refusal_names_its_setting(strict, setting, path, request_):
    reply = strict.post(path, **request_)
    assert reply.status_code in (413, 422)
    assert f"TEXCOST_{setting}" in reply.json()["detail"]


def test_a_full_job_queue_asks_for_a_retry_until_there_is_room(strict):
    first, second = (strict.post("/models/m/train", json={"dataset": "two"}) for _ in range(2))
    assert (first.status_code, second.status_code, "retry-after" in second.headers) == (202, 503, True)
    answer(strict.post(f"/jobs/{first.json()['id']}/cancel"))
    assert strict.post("/models/m/train", json={"dataset": "two"}).status_code == 202


def test_a_full_lane_refuses_and_then_recovers():
    async def overfill():
        lane, gate = Lane("test", threads=1, most_waiting=1), threading.Event()
        admitted = [asyncio.ensure_future(lane.run(gate.wait)) for _ in range(2)]
        await asyncio.sleep(0)
        with pytest.raises(Busy):
            await lane.run(int)
        gate.set()
        return [*await asyncio.gather(*admitted), await lane.run(int)]

    assert asyncio.run(overfill()) == [True, True, 0]
