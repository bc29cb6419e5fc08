"""Generated pictures of woven fabric, sound and faulty."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from texcost.arrays import Bytes

CLASSES = ("cracked", "sound", "stained", "worn")
COSTS = {"default": 1, "class_costs": {"cracked": 10}}


def swatch_png(label: str, seed: int, side: int = 64) -> bytes:
    return cv2.imencode(".png", _swatch(label, seed, side))[1].tobytes()


def _swatch(label: str, seed: int, side: int = 64) -> Bytes:
    rng = np.random.default_rng([CLASSES.index(label), seed])
    row, column = np.mgrid[:side, :side] * rng.uniform(0.8, 1.1) + rng.uniform(0, 7, (2, 1, 1))
    weave = np.sin(row) * np.sin(column) * rng.uniform(*(8, 24) if label == "worn" else (20, 45))
    pixels = rng.uniform(110, 150) + weave + rng.normal(0, 9, (side, side))
    if label == "stained":
        blots = cv2.GaussianBlur(rng.normal(0, 1, (side, side)), (0, 0), 5)
        pixels -= rng.uniform(5, 30) * np.maximum(blots / blots.std(), 0)
    elif label == "cracked":
        path = side / 2 + np.cumsum(rng.normal(rng.uniform(-4, 4, 2), 3, (6, 2)), axis=0)
        crack = cv2.polylines(np.zeros((side, side), np.uint8), [path.astype(np.int32)], False, 1)
        pixels -= rng.uniform(35, 90) * crack
    swatch: Bytes = pixels.clip(0, 255).astype(np.uint8)
    return swatch


def archive(per_class: int = 60) -> bytes:
    """Class folders under `train/` and, with a quarter of the images, `test/`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for label in CLASSES:
            for seed in range(per_class):
                side = "test" if seed % 4 == 3 else "train"
                file.writestr(f"{side}/{label}/{label}-{seed:03}.png", swatch_png(label, seed))
    return buffer.getvalue()


def write_samples(folder: Path) -> Path:
    """The files that the README and the tutorial use. One that is there already may have been edited."""
    folder.mkdir(exist_ok=True)
    samples: dict[str, Callable[[], bytes]] = {
        "tiles.zip": archive,
        "costs.csv": lambda: b"class,cost\ncracked,10\n",
        "tile.png": lambda: swatch_png("cracked", seed=1000),
        "roll.png": _roll_png,
    }
    for name, content in samples.items():
        if not (folder / name).exists():
            # An interruption must leave no half of a file under its real name.
            (draft := folder / ".draft").write_bytes(content())
            draft.replace(folder / name)
    return folder


def _roll_png() -> bytes:
    faults = {9: "cracked", 20: "stained", 21: "stained", 26: "worn"}
    swatches = [_swatch(faults.get(place, "sound"), 2000 + place) for place in range(32)]
    roll = np.block([swatches[start : start + 8] for start in range(0, 32, 8)])
    return cv2.imencode(".png", roll)[1].tobytes()
