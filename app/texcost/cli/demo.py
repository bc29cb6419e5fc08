"""A first run through the public API, on generated textures."""

import json
import shlex
import sys
import time
from contextlib import suppress
from typing import Any

import httpx

from texcost.cli.swatches import COSTS, archive, swatch_png
from texcost.service.settings import Settings


def run_demo(url: str, key: str | None, settings: Settings) -> None:
    with httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=None, trust_env=False
    ) as http:
        print("Waiting for the kernels. The first start compiles them, which takes a minute.", flush=True)
        while not _is_ready(http):
            time.sleep(0.25)
        print(
            "Training the model 'demo' on generated fabric, where a missed crack is the dearest mistake.",
            flush=True,
        )
        _answer(http.post("/api/v1/datasets/demo/images", files={"file": ("fabric.zip", archive())}))
        _answer(http.put("/api/v1/cost-matrices/demo", json=COSTS))
        request = {"dataset": "demo", "costs": "demo", "split": "default", "promote": True}
        if error := _answer(http.post("/api/v1/models/demo/train?wait=3600", json=request))["error"]:
            print(f"The demo's training failed: {error}", file=sys.stderr, flush=True)
            return
        sample = settings.data_dir.absolute() / "cracked.png"
        sample.write_bytes(swatch_png("cracked", seed=1000))
        reply = _answer(
            http.post("/api/v1/models/demo/predict", files={"file": (sample.name, sample.read_bytes())})
        )
    secret = (
        "$TEXCOST_API_KEY" if settings.api_key else f"$(cat {shlex.quote(str(settings.key_file.absolute()))})"
    )
    print(json.dumps(reply["predictions"][0], indent=2))
    print(f"\nThe server is still running. Open {url}, or try this in another terminal:\n")
    part = shlex.quote(f"file=@{sample}")
    print(
        f'curl -H "Authorization: Bearer {secret}" -F {part} {url}/api/v1/models/demo/predict\n', flush=True
    )


def _is_ready(http: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return http.get("/readyz").is_success
    return False


def _answer(response: httpx.Response) -> Any:
    if response.is_error:
        raise RuntimeError(f"The demo stopped: {response.json()['detail']}")
    return response.json()
