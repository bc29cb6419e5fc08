"""Hashes by which an evaluation knows the images and the groups that a model was trained on.

A group's name can be guessed from its hash, so those stay in the server's database and out of model files.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from texcost.arrays import Ints
from texcost.labels import label_key


def fingerprints(texts: Iterable[str]) -> Ints:
    hashes = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(hashes, "<i8").astype(np.int64)


def group_fingerprints(groups: Iterable[str | None]) -> set[int]:
    """Of each name in any spelling, and of the name as it is, which is what a file of format 1 holds."""
    names = (name for group in set(groups) if group for name in (label_key(group), group))
    return set(fingerprints(f"group {name}" for name in names).tolist())
