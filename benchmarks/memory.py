"""Sixteen at once of each of the worst images that the default limits allow. Exits 1 if 2 GiB is passed.

Each kind is made as large as the limits allow, and sent to predict, /features, previews, an upload and a map.
A model is then trained on it while more predictions arrive. Memory is the sum over the server's processes,
sampled every 10 ms on Linux. Resident sets count shared libraries once for each process, so the sum is more
than a cgroup would charge.
"""

import argparse
import io
import math
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory

import imagecodecs
import numpy as np
import PIL.Image
import psutil
import tifffile

from benchmarks.server import Server, answer, run_job
from texcost.errors import LimitExceeded
from texcost.imaging.memory import CLAIM, Claim
from texcost.model.answering import Submitted, read_submitted
from texcost.service.settings import Settings

CAP, AT_ONCE, SMALL = 2 << 30, 16, 64
LIMITS = Settings.model_construct()
ANSWERED_OR_REFUSED = {200, 413, 503}


def tiff(pixels, **options):
    colour = "rgb" if pixels.shape[2:] == (3,) else "minisblack"
    options = {"compression": "zlib", "compressionargs": {"level": 1}, "rowsperstrip": len(pixels)} | options
    tifffile.imwrite(file := io.BytesIO(), pixels, photometric=colour, planarconfig="contig", **options)
    return file.getvalue()


def pillow(format, pixels, **options):
    PIL.Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def with_nan(pixels):
    pixels[0, 0] = np.nan
    return tiff(pixels, predictor=True)


def padded(pixels):
    """As long a file as is allowed, less room for its pixels. Decoders ignore what follows the image."""
    return png(pixels).ljust((LIMITS.max_image_bytes // 3 - (1 << 20)) * (len(pixels) > SMALL), b"\0")


png = partial(imagecodecs.png_encode, level=1)


@dataclass(frozen=True)
class Kind:
    encode: object
    bands: int = 3
    depth: str = "uint8"
    masked: bool = False

    def files(self, side, seed=0):
        """The image, which repeats so that its file is small, and its mask or None."""
        noise = np.random.default_rng(seed).integers(0, 100 + 100 * (seed % 2), (8, 8, self.bands))
        pixels = np.tile(noise.astype(self.depth), (side // 8, side // 8, 1)).squeeze()
        # Two far corners leave the most pixels to be filled in.
        inside = np.zeros((side, side), np.uint8)
        inside[:31, :31] = inside[-31:, -31:] = 255
        return self.encode(pixels), png(inside) if self.masked else None

    def largest(self):
        """The side and the files, shrunk by what each refusal says until one is accepted."""
        side = math.isqrt(min(LIMITS.max_pixels, LIMITS.max_image_bytes // (4 * self.bands)))
        while True:
            image, mask = self.files(side := side // 8 * 8)
            token = CLAIM.set(Claim(lambda size: None))
            try:
                read_submitted(Submitted(None, io.BytesIO(image), mask and io.BytesIO(mask)), None, LIMITS)
                return side, image, mask
            except LimitExceeded as refusal:
                needed = int(re.findall(r"take ([\d,]+) bytes", str(refusal))[0].replace(",", ""))
                side = min(side - 8, int(side * math.sqrt(LIMITS.max_image_bytes / needed)))
            finally:
                CLAIM.reset(token)


KINDS = {
    "most-pixels": Kind(png, bands=1),
    "most-bands": Kind(tiff, bands=16),
    "deepest": Kind(with_nan, bands=16, depth="float64"),
    "masked": Kind(png, masked=True),
    "png": Kind(png),
    "progressive-jpeg": Kind(partial(pillow, "JPEG", progressive=True, subsampling=0)),
    "jpeg-2000": Kind(partial(imagecodecs.jpeg2k_encode, level=20)),
    "webp": Kind(partial(pillow, "WEBP", lossless=True, method=0, quality=0)),
    "largest-file": Kind(padded),
}


@contextmanager
def watched(server):
    """Yields a list that ends with the peak of the summed resident sets."""
    root, peak, done = psutil.Process(server.process.pid), [0], threading.Event()
    processes = [root, *root.children(recursive=True)]

    def watch():
        while not done.wait(0.01):
            with suppress(psutil.NoSuchProcess):
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in processes))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()
    assert all(each.is_running() for each in processes), "a process of the server died"


def dataset_parts(path, image, mask):
    return [("file", (f"{path}.png", image))] + [("file", (f"{path}_mask.png", mask))] * bool(mask)


def try_kind(server, name):
    """Returns whether all went well."""
    kind, http = KINDS[name], server.http
    small = [part for n in range(12) for part in dataset_parts(f"c{n % 2}/n{n}", *kind.files(SMALL, n))]
    answer(http.post(f"/datasets/{name}/images", files=small))
    train = partial(run_job, http, f"/models/{name}/train", {"dataset": name})
    train()
    side, image, mask = kind.largest()
    files = [("file", ("big", image))] + [("mask", ("mask", mask))] * bool(mask)
    routes = {
        "predict": (f"/models/{name}/predict", files),
        "features": ("/features?descriptor=colour&descriptor=filter-bank&intensity_range=0,255", files),
        "preview": ("/previews", files[:1]),
        "upload": (f"/datasets/{name}/images", dataset_parts("c0/big", image, mask)),
        "map": (f"/models/{name}/map?stride=512&wait=600", files),
    }

    def send(route):
        path, parts = routes[route]
        # httpx sends a stream in chunks, but copies what is left of plain bytes after each send.
        reply = http.post(path, files=[(part, (file, io.BytesIO(data))) for part, (file, data) in parts])
        if reply.status_code != 200 or (route == "map" and reply.json()["state"] != "succeeded"):
            print(f"  {route}: {reply.status_code} {reply.text[:300]}")
        return reply.status_code

    started = time.monotonic()
    with watched(server) as sending, ThreadPoolExecutor(AT_ONCE) as threads:
        statuses = Counter(threads.map(send, (list(routes) * AT_ONCE)[:AT_ONCE]))
    seconds = time.monotonic() - started
    with watched(server) as training, ThreadPoolExecutor() as threads:
        meanwhile = threads.map(send, ["predict"] * 2)
        train()
        is_sound = {*statuses, *meanwhile} <= ANSWERED_OR_REFUSED
    print(
        f"{name}: {side} x {side}, {len(image) / 2**20:.1f} MiB. {dict(statuses)} in {seconds:.0f} s. "
        f"Peak {sending[0] >> 20} MiB, and {training[0] >> 20} MiB in training",
        flush=True,
    )
    return is_sound and max(sending[0], training[0]) <= CAP


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--rlimit", choices=["AS", "DATA"], help="Also cap each process by this limit.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        server = Server(folder, cores=2)
        if arguments.rlimit:
            server.program = ("prlimit", f"--{arguments.rlimit.lower()}={CAP}", *server.program)
        with server:
            passed = [try_kind(server, name) for name in arguments.kinds]
            with watched(server) as resting:
                answer(server.http.get(f"{server.url}/readyz"))
                time.sleep(0.5)
            print(f"At rest afterwards: {resting[0] >> 20} MiB")
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
