"""`texcost.describe(image, "lbp")` against scikit-image on one thread, and the LBP family's peak memory.

Run as `python -m benchmarks.lbp`. It exits with 1 if a target is missed.
"""

import sys
import tracemalloc
from functools import partial

import cv2
import numpy as np
from skimage import data
from skimage.feature import local_binary_pattern

import texcost
from benchmarks.timing import best_times
from texcost.arrays import Bytes, Floats

LEAST_SPEEDUP = {32: 15, 128: 40, 256: 40, 512: 40, 1024: 40, 2048: 40}
LARGE_SIDE = 8000
MOST_MEMORY = 6
"""As a multiple of the decoded image, which is included."""
FAMILY = "lbp", "compound-lbp", "completed-lbp"


def gravel(side: int) -> Bytes:
    """A photograph that ships with scikit-image, repeated or cut to size."""
    photograph = data.gravel()
    return np.pad(photograph, (0, max(side - len(photograph), 0)), "wrap")[:side, :side].copy()


def scikit_image_lbp(image: Bytes) -> Floats:
    histograms = []
    for radius in 1, 3, 5:
        labels = local_binary_pattern(image, 8, radius, "nri_uniform")[radius:-radius, radius:-radius]
        histograms.append(np.bincount(labels.astype(np.intp).ravel(), minlength=59) / labels.size)
    return np.concatenate(histograms)


def compare_speed() -> bool:
    print("| side | scikit-image ms | lbp ms | speed-up | target | compound-lbp ms | completed-lbp ms |")
    print("|---|---|---|---|---|---|---|")
    met = True
    for side, target in LEAST_SPEEDUP.items():
        image = gravel(side)
        # Only bits that tie with the centre may differ.
        np.testing.assert_allclose(texcost.describe(image, "lbp"), scikit_image_lbp(image), atol=0.01)
        family = [partial(texcost.describe, image, name) for name in FAMILY]
        times = best_times(partial(scikit_image_lbp, image), *family, rounds=3)
        peer, lbp, compound, completed = (1e3 * seconds for seconds in times)
        print(f"| {side} | {peer:.3f} | {lbp:.3f} | {peer / lbp:.0f}x | {target}x ", end="")
        print(f"| {compound:.3f} | {completed:.3f} |")
        met &= peer / lbp >= target
    return met


def peak_memory(image: Bytes, options: dict[str, object], masked: bool) -> float:
    """The most that NumPy, OpenCV's results and Numba hold at once, as a multiple of the image."""
    tracemalloc.start()
    texcost.describe(image, options, mask=np.ones(image.shape[:2], bool) if masked else None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return 1 + peak / image.nbytes


def compare_memory() -> bool:
    print(f"\n| peak memory at {LARGE_SIDE} px, target under {MOST_MEMORY}x | defaults | mask and 4 levels |")
    print("|---|---|---|")
    gray = gravel(LARGE_SIDE)
    peaks = []
    for kind, image in ("gray", gray), ("RGB", np.dstack([gray, gray[::-1], gray[:, ::-1]])):
        for name in FAMILY:
            texcost.describe(image[:128, :128], {"name": name, "levels": 2})
            plain = peak_memory(image, {"name": name}, masked=False)
            full = peak_memory(image, {"name": name, "levels": 4}, masked=True)
            print(f"| {name}, {kind} | {plain:.2f}x | {full:.2f}x |")
            peaks += plain, full
    return max(peaks) < MOST_MEMORY


if __name__ == "__main__":
    cv2.setNumThreads(1)
    sys.exit(0 if all([compare_speed(), compare_memory()]) else 1)
