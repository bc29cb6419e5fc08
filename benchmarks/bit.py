"""Time bit against Bitdesc on 150 px colour photographs. Exits 1 on a missed target.

Bitdesc is no dependency, and it would install a second OpenCV. Keep it in a folder of its own:

    pip install --no-deps --target /tmp/bitdesc Bitdesc==0.1.4
    PYTHONPATH=/tmp/bitdesc python -m benchmarks.bit
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image

import texcost
from benchmarks.photographs import photograph
from benchmarks.timing import best_times

try:
    from ClassBit import BiT
except ModuleNotFoundError:
    raise SystemExit(__doc__) from None

SIZE = 150
TARGETS = {True: 150, False: 500}
"""The least speed-up with preprocessing, and without."""
VARIANTS = ("ecology", "bitdesc")


def seconds(source: str | Path, preprocess: bool) -> list[float]:
    """Bitdesc's time, then each variant's."""
    image = photograph(source, SIZE, colour=True)
    ours = [
        partial(texcost.describe, image, {"name": "bit", "variant": variant, "preprocess": preprocess})
        for variant in VARIANTS
    ]
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        # Bitdesc reads only files. An uncompressed one adds next to nothing to its time.
        path = f"{folder}/photograph.bmp"
        PIL.Image.fromarray(image).save(path)
        peer = BiT(path, unsharpfilter=preprocess, crimminsfilter=preprocess, normalization=False)
        return best_times(peer.features, *ours, rounds=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help="photographs (default: three of scikit-image's)")
    sources = parser.parse_args().files or ["astronaut", "chelsea", "immunohistochemistry"]
    met = True
    for preprocess, target in TARGETS.items():
        their_ms, *ours = 1000 * np.mean([seconds(source, preprocess) for source in sources], axis=0)
        for variant, our_ms in zip(VARIANTS, ours, strict=True):
            print(
                f"{variant}, preprocess {preprocess!s:5} {our_ms:6.3f} ms   "
                f"Bitdesc {their_ms:4.0f} ms {their_ms / our_ms:5.0f}x (target {target}x)"
            )
            met &= their_ms / our_ms >= target
    raise SystemExit(0 if met else 1)


if __name__ == "__main__":
    main()
