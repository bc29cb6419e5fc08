"""Whether an image is like the training images at all. A classifier answers confidently either way."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from texcost.arrays import Bools, Features, Floats, Ints
from texcost.compiled import kernel
from texcost.learning.stored import Arrays, require, take

FAMILIAR_SHARE = 0.99

_SKETCH_LENGTH = 192
_MOST_LANDMARKS = 1024
_MOST_SAMPLED = 8192
_BLOCK = 512


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The distance to the nearest of some training images, in a count sketch of standardised features."""

    centres: Floats
    """(features,)."""
    scales: Floats
    """(features,), each a random sign over the feature's deviation."""
    buckets: Ints
    """(features,), the place in the sketch that each feature is added to."""
    bound: Floats
    """(1,), the most deviations that one feature counts for."""
    landmarks: Features
    """(landmarks, sketch length)."""
    threshold: Floats
    """(1,), the largest familiar squared distance."""

    def unfamiliar(self, features: Features) -> Bools:
        """(rows,), true where a row lies further from the training rows than 99% of held-out ones did."""
        if features.ndim != 2 or features.shape[1] != len(self.centres):
            raise ValueError(f"expected {len(self.centres)} features a row, not the shape {features.shape}")
        sketches = _sketch(
            features, self.centres, self.scales, self.buckets, self.bound[0], self.landmarks.shape[1]
        )
        distances = _nearest(
            sketches, np.full(len(sketches), -1), self.landmarks, np.zeros(len(self.landmarks), np.int64)
        )
        flags: Bools = ~(distances <= self.threshold[0])
        return flags

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def load(cls, arrays: Arrays, features: int) -> Self:
        landmarks = take(arrays, "landmarks", np.float32, (None, None))
        buckets = take(arrays, "buckets", np.int64, (features,))
        require(
            buckets.min() >= 0 and buckets.max() < landmarks.shape[1], "'buckets' points outside the sketch"
        )
        bound, threshold = (take(arrays, name, np.float64, (1,)) for name in ("bound", "threshold"))
        require(bound[0] > 0 and threshold[0] >= 0, "'bound' or 'threshold' is too low")
        centres, scales = (take(arrays, name, np.float64, (features,)) for name in ("centres", "scales"))
        return cls(centres, scales, buckets, bound, landmarks, threshold)


def learn_familiarity(features: Features, groups: Ints, seed: int) -> Familiarity:
    """Set the threshold from each row's distance to the landmarks of other groups."""
    rng = np.random.default_rng(seed)
    sample = rng.permutation(len(features))[:_MOST_SAMPLED]
    blocks = np.split(sample, range(_BLOCK, len(sample), _BLOCK))
    centres = np.sum([features[block].sum(axis=0, dtype=np.float64) for block in blocks], axis=0) / len(
        sample
    )
    squares = np.sum([np.square(features[block] - centres).sum(axis=0) for block in blocks], axis=0)
    # The floor keeps rounding in a constant feature from counting, and lets any real change in it count.
    deviations = np.maximum(np.sqrt(squares / len(sample)), 1e-5 * np.abs(centres) + 1e-12)
    scales = rng.choice([-1.0, 1.0], len(centres)) / deviations
    length = min(len(centres), _SKETCH_LENGTH)
    buckets = rng.permutation(len(centres)) % length
    # No training row can lie beyond the root, so a new row with one rare histogram bin must not either.
    bound = min(math.sqrt(len(sample)), 10.0)
    sketches = np.concatenate(
        [_sketch(features[block], centres, scales, buckets, bound, length) for block in blocks]
    )

    _, group = np.unique(groups[sample], return_inverse=True)
    if np.ptp(group[:_MOST_LANDMARKS]) == 0:
        group = np.arange(len(sample))
    landmarks = sketches[:_MOST_LANDMARKS].copy()
    distances = np.sort(_nearest(sketches, group, landmarks, group[:_MOST_LANDMARKS]))
    rank = min(math.ceil(FAMILIAR_SHARE * (len(sample) + 1)), len(sample))
    return Familiarity(
        centres, scales, buckets, np.array([bound]), landmarks, distances[rank - 1 : rank].copy()
    )


def _sketch(
    features: Features, centres: Floats, scales: Floats, buckets: Ints, bound: float, length: int
) -> Features:
    rows = np.ascontiguousarray(features, np.float32).view()
    # Numba would compile anew for each other layout or flag.
    rows.setflags(write=False)
    sketches = np.zeros((len(rows), length), np.float32)
    _add_to_buckets(rows, centres, scales, buckets, bound, sketches)
    return sketches


@kernel
def _add_to_buckets(
    rows: Features, centres: Floats, scales: Floats, buckets: Ints, bound: float, sketches: Features
) -> None:
    for row in range(len(rows)):
        values, sketch = rows[row], sketches[row]
        for feature in range(len(values)):
            deviations = (values[feature] - centres[feature]) * scales[feature]
            sketch[np.uint64(buckets[feature])] += min(max(deviations, -bound), bound)


def _nearest(sketches: Features, groups: Ints, landmarks: Features, landmark_groups: Ints) -> Floats:
    """(rows,), the squared distance to the nearest landmark of another group."""
    lengths = np.einsum("ij,ij->i", landmarks, landmarks)
    distances = np.empty(len(sketches))
    for start in range(0, len(sketches), _BLOCK):
        block = slice(start, start + _BLOCK)
        scores = lengths - 2 * sketches[block] @ landmarks.T
        scores[groups[block, None] == landmark_groups] = np.inf
        # Measured afresh, as the product's rounding depends on the batch and leaves a copy above 0.
        distances[block] = np.square(sketches[block] - landmarks[scores.argmin(axis=1)]).sum(axis=1)
    return distances
