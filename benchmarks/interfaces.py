"""Each feature through HTTP, Python and the command line, on generated inputs that nothing was tuned to.

The floor of an upload is decoding and hashing the files. That of the rest is scikit-image's LBP at three
radii on each image's first band, which is the first thing that a peer would run.
"""

import hashlib
import os
import subprocess
import sys
import time
import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

import texcost
from benchmarks.server import answer, run_job, temporary_server
from benchmarks.serving import seconds
from benchmarks.volume import peak_memory


@dataclass(frozen=True)
class Case:
    name: str
    classes: int
    each: int
    shape: tuple[int, ...]
    dtype: type = np.uint8
    masked: bool = False


CASES = [
    Case("small", 3, 8, (37, 53)),
    Case("usual-colour", 6, 40, (131, 157, 3)),
    Case("ten-times-colour", 6, 40, (415, 497, 3)),
    Case("16-bit-masked", 4, 40, (201, 173), np.uint16, masked=True),
    Case("200-classes", 200, 6, (61, 67)),
]


def write_case(case, folder):
    """Blurred noise whose grain follows the class. Returns the images' paths, and their masks' or None."""
    rng, white = np.random.default_rng(0), 4095 if case.dtype == np.uint16 else 255
    images, masks = [], []
    for label in range(case.classes):
        grain = rng.uniform(0.5, 3, 2)
        for number in range(case.each):
            noise = cv2.GaussianBlur(rng.normal(size=case.shape), (0, 0), grain[0], sigmaY=grain[1])
            pixels = ((0.5 + 0.12 * noise / noise.std()).clip(0, 1) * white).astype(case.dtype)
            inside = cv2.circle(np.zeros(case.shape[:2], np.uint8), (90, 100), 80, 255, -1)
            for paths, kind, array in [(images, "images", pixels), (masks, "masks", inside)][
                : 1 + case.masked
            ]:
                paths.append(folder / "set" / kind / f"c{label}" / f"{number}.png")
                paths[-1].parent.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(paths[-1]), array)
    with zipfile.ZipFile(folder / "set.zip", "w") as archive:
        for path in images + masks:
            archive.write(path, path.relative_to(folder))
    return images, masks or None


def decoded(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def patterns(paths):
    for path in paths:
        plane = np.atleast_3d(decoded(path))[:, :, 0]
        for radius in 1, 3, 5:
            local_binary_pattern(plane, 8, radius, "nri_uniform")


def measure(server, case, folder):
    images, masks = write_case(case, folder)
    http, name = server.http, case.name
    client = texcost.Client(server.url, server.key, trust_env=False)
    environment = server.environment | {"TEXCOST_URL": server.url, "no_proxy": "127.0.0.1"}

    def command(*arguments):
        line = [sys.executable, "-m", "texcost", *map(str, arguments)]
        subprocess.run(line, env=environment, check=True, capture_output=True)

    def post(path, **files):
        parts = [
            (part, (file.name, file.read_bytes())) for part, paths in files.items() for file in paths or ()
        ]
        answer(http.post(path, files=parts))

    def row(feature, floor, times):
        cells = [f"{taken:.2f} s, {taken / floor:.2f}x" for taken in times]
        print(f"| {name} | {feature} | {floor:.2f} s | {' | '.join(cells)} |", flush=True)

    floor = seconds(lambda: [hashlib.sha256(decoded(path)) for path in images + (masks or [])])
    lbp = (
        seconds(partial(patterns, images[:: (step := len(images) // 12)])) * len(images) / len(images[::step])
    )
    uploads = [
        partial(post, f"/datasets/{name}/images", file=[folder / "set.zip"]),
        partial(client.upload, name, folder / "set"),
        partial(command, "upload", name, folder / "set"),
    ]
    trainings = [
        partial(run_job, http, f"/models/{name}/train", {"dataset": name}),
        lambda: client.train(name, name).result(),
        partial(command, "train", name),
    ]
    times = []
    for upload, train in zip(uploads, trainings, strict=True):
        # Stored files and cached features would flatter the later ways.
        http.delete(f"/datasets/{name}")
        times.append((seconds(upload), seconds(train)))
    row("upload", floor, [upload for upload, _ in times])
    row("train", lbp, [train for _, train in times])

    (file := folder / "model.texcost").write_bytes(http.get(f"/models/{name}/file").content)
    model, options = texcost.Model.load(file), [f"--mask={path}" for path in masks or ()]

    def loaded():
        return (
            texcost.read_image(path, mask=mask)
            for path, mask in zip(images, masks or [None] * len(images), strict=True)
        )

    cv2.imwrite(str(sheet := folder / "sheet.tif"), np.vstack([decoded(path) for path in images]))
    if sheet_mask := masks and folder / "sheet-mask.tif":
        cv2.imwrite(str(sheet_mask), np.vstack([decoded(path) for path in masks]))
    features = {
        "predict": (
            partial(post, f"/models/{name}/predict", file=images, mask=masks),
            lambda: model.predict(loaded()),
            partial(command, "predict", file, *images, *options),
        ),
        "features": (
            partial(post, "/features", file=images, mask=masks),
            lambda: [texcost.describe(image) for image in loaded()],
            partial(command, "features", "--offline", *images, *options),
        ),
        "map": (
            partial(post, f"/models/{name}/map?wait=600", file=[sheet], mask=masks and [sheet_mask]),
            lambda: model.map(sheet, mask=sheet_mask).write(folder / "map"),
            partial(
                command, "map", file, sheet, "-o", folder / "map-too", *[f"--mask={sheet_mask}"] * case.masked
            ),
        ),
    }
    for feature, ways in features.items():
        ways[1]()
        row(feature, lbp, map(seconds, ways))
    request = {"dataset": name, "methods": ["svm"], "protocol": {"folds": 3}}
    comparisons = [
        partial(run_job, http, "/comparisons", request),
        lambda: client.compare(name, ["svm"], protocol={"folds": 3}).result(),
        partial(command, "compare", name, "-m", "svm", "--folds", 3),
    ]
    row("compare", lbp, map(seconds, comparisons))


def main():
    print("| input | feature | floor | HTTP | Python | command line |\n|---|---|---|---|---|---|")
    with temporary_server(cores=2) as server:
        time.sleep(8)  # The job worker's children are still loading.
        for case in CASES:
            with TemporaryDirectory() as folder, peak_memory(os.getpid()) as peak:
                measure(server, case, Path(folder))
            print(
                f"| {case.name} | peak memory of the server and commands | {peak[0] / 2**30:.2f} GiB | | | |"
            )


if __name__ == "__main__":
    main()
