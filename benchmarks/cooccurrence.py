"""Time haralick against mahotas, and glcm against scikit-image, at 256 levels. Exits 1 on a missed target."""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import mahotas
import numpy as np
from skimage.feature import graycomatrix, graycoprops

import texcost
from benchmarks.photographs import photograph
from benchmarks.timing import best_times
from texcost.arrays import Bytes, Floats

SIZES = (64, 150, 512, 2048)
LEAST_MEAN, LEAST_EACH = 15, 5


def by_mahotas(image: Bytes) -> Floats:
    return mahotas.features.haralick(image, return_mean=True)


def by_scikit_image(image: Bytes) -> Floats:
    matrices = graycomatrix(image, [1], np.arange(4) * np.pi / 4, levels=256, symmetric=True, normed=True)
    properties = "contrast", "dissimilarity", "homogeneity", "ASM", "energy", "correlation"
    return np.array([graycoprops(matrices, name).mean() for name in properties])


PEERS = {"haralick": ("mahotas", by_mahotas), "glcm": ("scikit-image", by_scikit_image)}


def speed_up(descriptor: str, images: list[Bytes]) -> float:
    """Check that the peer gives the same values, and print the mean time of each."""
    peer_name, peer = PEERS[descriptor]
    times = []
    for image in images:
        ours, theirs = partial(texcost.describe, image, descriptor), partial(peer, image)
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-8, atol=1e-10)
        times.append(best_times(ours, theirs, rounds=3))
    our_ms, their_ms = 1000 * np.mean(times, axis=0)
    print(
        f"{descriptor} {len(images[0]):5} px {our_ms:8.3f} ms   "
        f"{peer_name} {their_ms:7.2f} ms {their_ms / our_ms:7.1f}x"
    )
    return their_ms / our_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="photographs (default: four of scikit-image's)")
    sources = parser.parse_args().files or ["camera", "grass", "brick", "immunohistochemistry"]
    met = True
    for descriptor in PEERS:
        ratios = [
            speed_up(descriptor, [photograph(source, size, colour=False) for source in sources])
            for size in SIZES
        ]
        mean, least = geometric_mean(ratios), min(ratios)
        print(
            f"geometric mean {mean:.1f}x (target {LEAST_MEAN}x), least {least:.1f}x (target {LEAST_EACH}x)\n"
        )
        met &= mean >= LEAST_MEAN and least >= LEAST_EACH
    raise SystemExit(0 if met else 1)


if __name__ == "__main__":
    main()
