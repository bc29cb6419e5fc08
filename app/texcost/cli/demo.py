"""A first run through the public API, on generated textures."""

import shlex
import time
from pathlib import Path

from texcost.cli.swatches import COSTS, write_samples
from texcost.cli.terminal import note
from texcost.client import Client
from texcost.errors import TexcostError
from texcost.service.settings import Settings


def run_demo(url: str, key: str | None, settings: Settings) -> None:
    samples = write_samples(settings.data_dir.absolute() / "samples")
    sample = samples / "tile.png"
    try:
        with Client(url, key, trust_env=False) as client:
            _train(client, samples)
            prediction = client.predict("demo", sample).predictions[0]
    except TexcostError as error:
        note(f"The demo stopped: {error}")
        return
    secret = (
        "$TEXCOST_API_KEY" if settings.api_key else f"$(cat {shlex.quote(str(settings.key_file.absolute()))})"
    )
    print(prediction.model_dump_json(indent=2))
    print(f"\nThe server is still running. Open {url}, or try this in another terminal:\n")
    part = shlex.quote(f"file=@{sample}")
    print(
        f'curl -H "Authorization: Bearer {secret}" -F {part} {url}/api/v1/models/demo/predict\n', flush=True
    )


def _train(client: Client, samples: Path) -> None:
    print("Waiting for the kernels. The first start compiles them, which takes a minute.", flush=True)
    while not client.ready():
        time.sleep(0.25)
    print(
        "Training the model 'demo' on generated fabric, where a missed crack is the dearest mistake.",
        flush=True,
    )
    client.upload("demo", samples / "tiles.zip")
    client.put_costs("demo", COSTS)
    client.train("demo", "demo", costs="demo", split="default", promote=True).result()
