"""What the benchmarks and tests of a running service share: images, options and a view of its processes."""

import argparse
import io
import zipfile
from contextlib import suppress

import cv2
import numpy as np
import psutil

from benchmarks.backends import DATABASES

QUICK = {"method": "knn", "descriptors": "lbp", "infer_groups": False}
"""Training options under which extracting features is most of the work."""


def texture_png(seed, number, side):
    """Even numbers are smooth and odd ones rough. The pattern repeats, which keeps the file small."""
    patch = np.random.default_rng([seed, number]).integers(0, 256, (32, 32), np.uint8)
    patch = patch if number % 2 else cv2.blur(patch, (3, 3))
    pixels = np.tile(patch, (side // 32, side // 32))
    return cv2.imencode(".png", pixels, [cv2.IMWRITE_PNG_COMPRESSION, 3])[1].tobytes()


def textures(seed, count=12, side=32):
    """The `files` of an upload in two classes. Each seed gives other images."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number in range(count):
            label = "rough" if number % 2 else "smooth"
            archive.writestr(f"{label}/{seed}-{number}.png", texture_png(seed, number, side))
    return {"file": ("textures.zip", buffer.getvalue())}


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--short", action="store_true", help="a brief run that only shows that it works")
    return parser


def family(process):
    """A process and all its descendants."""
    with suppress(psutil.NoSuchProcess):
        leader = psutil.Process(process.pid)
        return [leader, *leader.children(recursive=True)]
    return []


def children_of_workers(process):
    """The descendants that run steps. They alone lower their priority."""
    members, found = family(process), []
    for member in members[1:]:
        with suppress(psutil.NoSuchProcess):
            if member.nice() > members[0].nice() and is_alive(member):
                found.append(member)
    return found


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def megabytes(process):
    """The resident memory of a process and its descendants."""
    total = 0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total / 2**20
