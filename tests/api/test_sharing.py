"""Jobs share the workers."""

import io

import numpy as np
import tifffile

from benchmarks.server import answer, eventually, run_job
from benchmarks.workload import QUICK, texture_png, textures


def test_small_jobs_pass_large_maps_of_another_key_or_their_own(server, http, name):
    scanner = server.client(answer(http.post("/keys", json={"name": name, "role": "predict"}))["key"])
    answer(http.post(f"/datasets/{name}/images", files=textures(3)))
    run_job(http, f"/models/{name}/train", {"dataset": name, **QUICK})
    slide = io.BytesIO()
    tifffile.imwrite(slide, np.zeros((16384, 16384), np.uint8), tile=(512, 512), compression="zstd")
    path = f"/models/{name}/map?tile=256&stride=128"
    large = [answer(scanner.post(path, content=slide.getvalue())) for _ in range(5)]
    try:
        eventually(lambda: answer(http.get(f"/jobs/{large[0]['id']}"))["stage"] == "tiles")
        small = [
            http.post(f"/models/{name}/train", json={"dataset": name, **QUICK, "descriptors": "glcm"}),
            scanner.post(f"/models/{name}/map", content=texture_png(1, 1, 64)),
        ]
        for reply in small:
            assert answer(http.get(f"/jobs/{answer(reply)['id']}?wait=120"))["state"] == "succeeded"
        assert answer(scanner.get("/jobs?state=succeeded"))["total"] == 1
    finally:
        for job in large:
            http.post(f"/jobs/{job['id']}/cancel")
