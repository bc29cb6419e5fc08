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


def group_fingerprints(group: str) -> set[int]:
    """Of the name in any spelling, and of the name as it is, which is what a file of format 1 holds."""
    return set(fingerprints([f"group {label_key(group)}", f"group {group}"]).tolist())
