"""A first run through the public API, on generated textures."""

import shlex
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from texcost.cli.swatches import COSTS, archive, swatch_png
from texcost.cli.terminal import note
from texcost.client import Client
from texcost.errors import TexcostError
from texcost.service.settings import Settings


def run_demo(url: str, key: str | None, settings: Settings) -> None:
    sample = settings.data_dir.absolute() / "cracked.png"
    sample.write_bytes(swatch_png("cracked", seed=1000))
    try:
        with Client(url, key, trust_env=False) as client:
            _train(client)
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


def _train(client: Client) -> None:
    print("Waiting for the kernels. The first start compiles them, which takes a minute.", flush=True)
    while not client.ready():
        time.sleep(0.25)
    print(
        "Training the model 'demo' on generated fabric, where a missed crack is the dearest mistake.",
        flush=True,
    )
    with TemporaryDirectory() as folder:
        (images := Path(folder, "fabric.zip")).write_bytes(archive())
        client.upload("demo", images)
    client.put_costs("demo", COSTS)
    client.train("demo", "demo", costs="demo", split="default", promote=True).result()
