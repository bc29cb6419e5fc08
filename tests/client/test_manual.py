"""The examples of docs/python.md run as they are written."""

import re
from pathlib import Path

import cv2
import numpy as np

import texcost
from texcost.cli.swatches import swatch_png

MANUAL = Path(__file__).parents[2] / "docs" / "python.md"


def test_the_examples_run(server, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXCOST_URL", server.url)
    monkeypatch.setenv("TEXCOST_API_KEY", server.key)
    for folder, look in ("tiles/tumor", "cracked"), ("tiles/stroma", "worn"), ("new-tiles", "sound"):
        Path(folder).mkdir(parents=True)
        for seed in range(9):
            Path(folder, f"{seed}.png").write_bytes(swatch_png(look, seed))
    Path("costs.csv").write_text("class,cost\ntumor,10\n")
    cv2.imwrite("slide.tif", np.tile(texcost.read_image("new-tiles/1.png").pixels, (2, 2)))

    first, *others = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    exec(re.sub('"(colon|clinic)"', repr(name), first), found := {})
    with texcost.Client(server.url, server.key) as found["client"]:
        exec("\n".join(others).replace('"colon"', repr(name)), found)
    assert found["prediction"].label in ("tumor", "stroma")
    assert Path("comparison.md").exists() and Path("slide-map/overlay.png").exists()
