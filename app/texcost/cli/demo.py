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
    if key is None:
        note("The demo stopped: it needs a key that is in force. Start again with one in TEXCOST_API_KEY.")
        return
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
    """Only what is missing is made, since the rest may be the user's own by now."""
    print("Waiting for the kernels. The first start compiles them, which takes a minute.", flush=True)
    while not client.ready():
        time.sleep(0.25)
    for job in list(client.jobs(kind="train")):
        if job.subject == "demo" and not job.finished:
            print("Waiting for the training of 'demo' that is under way.", flush=True)
            list(client.watch(job.id))
    if any(model.name == "demo" for model in client.models()):
        print("The model 'demo' is there already, and stays as it is.", flush=True)
        return
    print(
        "Training the model 'demo' on generated fabric, where a missed crack is the dearest mistake.",
        flush=True,
    )
    if all(dataset.name != "demo" for dataset in client.datasets()):
        client.upload("demo", samples / "tiles.zip")
    if all(costs.name != "demo" for costs in client.cost_matrices()):
        client.put_costs("demo", COSTS)
    split = "default" if "default" in client.dataset("demo").splits else None
    client.train("demo", "demo", costs="demo", split=split).result()
