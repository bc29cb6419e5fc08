"""Which images and groups a model was trained on, kept as hashes so that the file names no patient."""

import hashlib
from collections.abc import Sequence

import numpy as np

from texcost.arrays import Ints


def fingerprints(digests: Sequence[str], groups: Sequence[str | None]) -> Ints:
    """(images, 2): a number for the pixels, and one for the group that repeats it if there is none."""
    hashes = b"".join(
        hashlib.blake2b(text.encode(), digest_size=8).digest()
        for digest, group in zip(digests, groups, strict=True)
        for text in (digest, digest if group is None else f"group {group}")
    )
    return np.frombuffer(hashes, "<i8").astype(np.int64).reshape(-1, 2)
