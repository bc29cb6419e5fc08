"""Write bitdesc.npz: generated images and what Bitdesc 0.1.4 makes of them.

pip install --no-deps --target /tmp/bitdesc Bitdesc==0.1.4
PYTHONPATH=/tmp/bitdesc python tests/descriptors/record_bitdesc.py
"""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from Channel_Split import crimmins
from ClassBit import BiT

random = np.random.default_rng(0)
shape = 23, 31, 3
waves = 128 + 90 * np.sin(np.indices(shape).T @ [0.4, 0.7, 2]).T + random.normal(0, 4, shape)
# Bitdesc's Crimmins filter overflows on gray values within 2 of either end, so these images have none.
images = {
    "noise": random.integers(2, 254, shape, np.uint8),
    "waves": waves.astype(np.uint8),
    "dim": random.integers(2, 12, shape, np.uint8),
}
images["noise"][::3, ::2, 0] = 0
images["noise"][1::3, ::2, 2] = 255

arrays = {}
with tempfile.TemporaryDirectory() as folder:
    for name, image in images.items():
        path = f"{folder}/{name}.png"
        cv2.imwrite(path, image[:, :, ::-1])
        arrays[name] = image
        for suffix, on in ("plain", False), ("filtered", True):
            features = BiT(path, unsharpfilter=on, crimminsfilter=on, normalization=False).features()
            arrays[f"{name}_{suffix}"] = features

# Given int32, the filter does not overflow.
arrays["speckled"] = random.choice(np.array([0, 1, 2, 3, 4, 252, 253, 254, 255], np.uint8), (37, 70))
arrays["despeckled"] = crimmins(arrays["speckled"].astype(np.int32)).astype(np.uint8)
np.savez_compressed(Path(__file__).with_name("bitdesc.npz"), **arrays)
