"""Whether an image is like the training images at all. A classifier answers confidently either way."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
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
    """The distance to the nearest landmark, a training image, in a count sketch of standardised features.

    Features enter as signed square roots, which keeps the full bins of a histogram from drowning the rest.
    """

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
    reaches: Floats
    """(landmarks,), the largest familiar squared distance from each."""

    def unfamiliar(self, features: Features) -> Bools:
        """(rows,), true where a row lies further from the training rows than 99% of held-out ones did."""
        if features.ndim != 2 or features.shape[1] != len(self.centres):
            raise ValueError(f"expected {len(self.centres)} features a row, not the shape {features.shape}")
        length = self.landmarks.shape[1]
        sketches = _sketch(features, self.centres, self.scales, self.buckets, self.bound[0], length)
        nearest, distances = _nearest(sketches, self.landmarks, self._lengths)
        flags: Bools = ~(distances <= self.reaches[nearest])
        return flags

    @cached_property
    def _lengths(self) -> Features:
        lengths: Features = np.square(self.landmarks).sum(axis=1)
        return lengths

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def load(cls, arrays: Arrays, features: int) -> Self:
        centres, scales = (take(arrays, name, np.float64, (features,)) for name in ("centres", "scales"))
        buckets = take(arrays, "buckets", np.int64, (features,))
        bound = take(arrays, "bound", np.float64, (1,))
        landmarks = take(arrays, "landmarks", np.float32, (None, None))
        reaches = take(arrays, "reaches", np.float64, (len(landmarks),))
        count, length = landmarks.shape
        require(count <= _MOST_LANDMARKS and length <= _SKETCH_LENGTH, "'landmarks' is too large")
        require(buckets.min() >= 0 and buckets.max() < length, "'buckets' points outside the sketch")
        require(bound[0] > 0 and reaches.min() >= 0, "'bound' or 'reaches' is too low")
        return cls(centres, scales, buckets, bound, landmarks, reaches)


def learn_familiarity(features: Features, groups: Ints, seed: int) -> Familiarity:
    """Set the reaches from each row's distance to the landmarks of other groups."""
    rng = np.random.default_rng(seed)
    sample = rng.permutation(len(features))[:_MOST_SAMPLED]
    blocks = np.split(sample, range(_BLOCK, len(sample), _BLOCK))
    centres, deviations = _moments(features, blocks)
    scales = rng.choice([-1.0, 1.0], len(centres)) / deviations
    length = min(len(centres), _SKETCH_LENGTH)
    buckets = rng.permutation(len(centres)) % length
    # No training row can lie beyond the root, so a new row with one rare histogram bin must not either.
    bound = min(math.sqrt(len(sample)), 10.0)
    sketches = np.vstack(
        [_sketch(features[block], centres, scales, buckets, bound, length) for block in blocks]
    )
    landmarks = sketches[:_MOST_LANDMARKS].copy()

    group = groups[sample]
    if (group[:_MOST_LANDMARKS] == group[0]).all():
        group = np.arange(len(sample))
    barred = group[:, None] == group[:_MOST_LANDMARKS]
    nearest, distances = _nearest(sketches, landmarks, np.square(landmarks).sum(axis=1), barred)
    spacings = _spacings(landmarks, barred[:_MOST_LANDMARKS])
    rank = min(math.ceil(FAMILIAR_SHARE * (len(sample) + 1)), len(sample))
    threshold = np.sort(distances / spacings[nearest])[rank - 1]
    return Familiarity(centres, scales, buckets, np.array([bound]), landmarks, threshold * spacings)


def _moments(features: Features, blocks: list[Ints]) -> tuple[Floats, Floats]:
    """(features,) means and deviations of the signed square roots of these rows."""
    sums, squares = np.zeros((2, features.shape[1]))
    for block in blocks:
        rows = features[block]
        sizes = np.abs(rows)
        sums += np.copysign(np.sqrt(sizes), rows).sum(axis=0, dtype=np.float64)
        squares += sizes.sum(axis=0, dtype=np.float64)
    count = sum(map(len, blocks))
    centres = sums / count
    # The floor keeps rounding in a constant feature from counting, and lets any real change in it count.
    return centres, np.sqrt(np.maximum(squares / count - centres**2, 1e-6 * centres**2 + 1e-14))


def _spacings(landmarks: Features, barred: Bools) -> Floats:
    """(landmarks,), larger where the training images lie further apart.

    One reach for all would be set by the most varied class, and let strange images pass beside the others.
    """
    lengths = np.square(landmarks).sum(axis=1)
    distances = np.where(barred, np.nan, lengths[:, None] + lengths - 2 * landmarks @ landmarks.T)
    spread = np.nanmean(np.sort(distances, axis=1)[:, :3], axis=1, dtype=np.float64)
    # A power below 1, since three neighbours are a rough guide, and a floor for copies of one image.
    spacings: Floats = np.maximum(spread, 1e-2 * max(float(np.median(spread)), 1e-2)) ** 0.7
    return spacings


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
    standard = np.empty(len(centres), np.float32)
    for row in range(len(rows)):
        values, sketch = rows[row], sketches[row]
        # Two loops, because only the first can be vectorised.
        for feature in range(len(values)):
            root = math.copysign(math.sqrt(abs(values[feature])), values[feature])
            standard[feature] = min(max((root - centres[feature]) * scales[feature], -bound), bound)
        for feature in range(len(values)):
            sketch[np.uint64(buckets[feature])] += standard[feature]


def _nearest(
    sketches: Features, landmarks: Features, lengths: Features, barred: Bools | None = None
) -> tuple[Ints, Floats]:
    """Each row's nearest landmark, other than those (rows, landmarks) `barred`, and the squared distance."""
    nearest, distances = np.empty(len(sketches), np.int64), np.empty(len(sketches))
    for start in range(0, len(sketches), _BLOCK):
        block = slice(start, start + _BLOCK)
        scores = lengths - 2 * sketches[block] @ landmarks.T
        if barred is not None:
            scores[barred[block]] = np.inf
        nearest[block] = scores.argmin(axis=1)
        # Measured afresh, as the product's rounding depends on the batch and leaves a copy above 0.
        distances[block] = np.square(sketches[block] - landmarks[nearest[block]]).sum(axis=1)
    return nearest, distances
