"""The default method: kernel members over families of features, weighted by a genetic search."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from texcost.arrays import Bools, Features, Floats, Ints
from texcost.learning.blending import SEARCH, Blend, blend
from texcost.learning.calibration import Calibration, calibrate
from texcost.learning.embedding import Embedding, learn_embedding
from texcost.learning.folds import Fold, make_folds
from texcost.learning.genetic import GeneticOptions
from texcost.learning.kernel_pool import KernelPool, kernel_count, kernel_points
from texcost.learning.method import Method
from texcost.learning.nesting import inner_folds, report_parts, scores_without
from texcost.learning.ridge import READINGS, penalty_for, regress
from texcost.learning.scoring import Calibrated, checked_rows
from texcost.learning.training import Family, Fit, Member, Progress, TrainingSet

MOST_LANDMARKS = 2048
"""Up to this many rows every row is a landmark. Beyond it, time and memory grow linearly."""
_EXACT_FOLDS = 40
_LANDMARK_FOLDS = 5
_MOST_CALIBRATED_VALUES = 1 << 20
_BLOCK = 2048


class Auto(Method):
    """A pool of kernel classifiers over descriptor families, weighted by a genetic search and calibrated."""

    name: Literal["auto"] = "auto"
    citation: ClassVar[str] = (
        "Hastie, Tibshirani and Buja (1994). Flexible discriminant analysis by optimal scoring. "
        "Journal of the American Statistical Association 89, 1255-1270."
    )

    def fit(self, training: TrainingSet, progress: Progress) -> Fit:
        pool = train_pool(training, progress)
        chosen, calibration = pool.tune(pool.scored, SEARCH, progress)
        held_out = np.full((len(training.labels), len(training.costs)), np.nan)
        held_out_native = np.full(len(training.labels), -1)
        for done, rows in enumerate(pool.report_parts):
            # Each part's search repeats the current step, so that the caller can still cancel.
            step = partial(progress, "calibration", done, len(pool.report_parts))
            rival, rival_calibration = pool.tune_without(rows, lambda *_, step=step: step())
            logits = pool.held_out_logits(rival.weights, rows)
            held_out[rows] = rival_calibration.probabilities(logits)
            held_out_native[rows] = logits.argmax(axis=1)
        classifier = Calibrated(pool.scorer(chosen.weights), calibration, training.features.shape[1])
        members = [
            Member(name, share, family=name.rpartition(" ")[0])
            for name, share in zip(pool.names, chosen.shares.tolist(), strict=True)
        ]
        return Fit(classifier, held_out, held_out_native, members, chosen.search)


@dataclass(frozen=True, eq=False)
class Pool:
    """The trained members, before they are weighted. Each kernel gives a member for each reading."""

    training: TrainingSet
    names: list[str]
    embedding: Embedding
    landmarks: Floats
    """(landmarks, coordinates)."""
    coefficients: Floats
    """(members, landmarks, classes)."""
    offsets: Floats
    """(members, classes)."""
    scores: Features
    """(members, rows, classes), held out."""
    scored: Bools
    """(rows,), those that have held-out scores."""
    report_parts: list[Bools]
    """The scored rows in parts that keep groups whole, or none if the folds had to split groups."""
    inner: list[tuple[Fold, Features]]
    """Each inner fold with its (members, held-out rows, classes) scores."""

    @property
    def priors(self) -> Floats:
        """(classes,), the logarithm of each class's share."""
        return np.log(np.bincount(self.training.labels) / len(self.training.labels))

    def held_out_logits(self, weights: Floats, rows: Bools | Ints) -> Floats:
        logits: Floats = self.priors + sum(
            w * scores[rows] for w, scores in zip(weights, self.scores, strict=True)
        )
        return logits

    def tune(
        self, rows: Bools, options: GeneticOptions, progress: Progress, counts: Ints | None = None
    ) -> tuple[Blend, Calibration]:
        """Weights and a calibration that have seen the held-out scores of these rows only."""
        labels, rng = self.training.labels, np.random.default_rng([self.training.seed, 1])
        known = np.flatnonzero(rows)
        chosen = blend(self.scores, labels, known, self.priors, options, rng, progress)
        known = rng.permutation(known)[: _MOST_CALIBRATED_VALUES // len(self.priors)]
        found = calibrate(self.held_out_logits(chosen.weights, known), labels[known], counts=counts)
        # The search has hedged against a run of right answers already, and twice would be too timid.
        slope = max(found.slope, 1.0)
        return chosen, Calibration(slope, found.biases - (slope - found.slope) * self.priors)

    def tune_without(self, part: Bools, progress: Progress) -> tuple[Blend, Calibration]:
        """Weights and a calibration for scoring the rows of one part, which they have not seen."""
        scores, rows = scores_without(part, self.training.labels, self.inner, self.scores, self.scored)
        # Members trained on fewer rows score on another scale, and the weights are for the usual one.
        usual, own = (each[:, rows].std(axis=2).mean(axis=1) + 1e-12 for each in (self.scores, scores))
        rescaled = replace(self, scores=scores * (usual / own)[:, None, None])
        # Whichever class the part has more of, the rest have less of, and would learn to doubt.
        return rescaled.tune(rows, SEARCH, progress, np.bincount(self.training.labels[self.scored]))

    def scorer(self, weights: Floats) -> KernelPool:
        weighted = self.coefficients * weights[:, None, None]
        by_kernel = weighted.reshape(-1, len(READINGS), *weighted.shape[1:]).sum(axis=1)
        landmarks = np.ascontiguousarray(self.landmarks.T, np.float32)
        return KernelPool(self.embedding, landmarks, by_kernel, weights @ self.offsets + self.priors)


def train_pool(training: TrainingSet, progress: Progress) -> Pool:
    rng = np.random.default_rng(training.seed)
    features, labels = checked_rows(training.features, training.features.shape[1]), training.labels
    families = training.families or (Family("features", 0, features.shape[1]),)
    embedding = learn_embedding(features, families, rng, progress)
    points = np.empty((len(labels), embedding.spans[-1]))
    for start in range(0, len(labels), _BLOCK):
        points[start : start + _BLOCK] = embedding.points(features[start : start + _BLOCK])
        progress("embedding", len(families), len(families))

    landmarks = _landmarks(labels, rng)
    exact = len(landmarks) == len(labels)
    most_folds = _EXACT_FOLDS if exact else _LANDMARK_FOLDS
    folds = make_folds(labels, training.groups, most_folds, rng)
    parts = report_parts(folds)
    if len(parts) < 2 or len(np.unique(labels[np.logical_or.reduce(parts)])) < 2:
        # These groups leave nothing to tune on. Ignoring them gives a usable model, but no honest report.
        folds, parts = make_folds(labels, np.arange(len(labels)), most_folds, rng), []
    inner = inner_folds(labels, parts) if exact else []

    scored = np.logical_or.reduce([fold.held_out for fold in folds])
    kernels, classes = kernel_count(len(families)), len(training.costs)
    shape = kernels * len(READINGS), len(labels), classes
    scores, coefficients, offsets, inner_scores = np.empty(shape, np.float32), [], [], []
    penalty = penalty_for(training.groups)
    for kernel, own_scores in enumerate(np.split(scores, kernels)):
        tick = partial(progress, "members", kernel, kernels)
        regression = regress(
            kernel_points(points, embedding.spans, kernel), labels, penalty, folds, landmarks, tick, inner
        )
        own_scores[:] = regression.held_out
        coefficients.append(regression.coefficients)
        offsets.append(regression.offsets)
        inner_scores.append(regression.inner)
    kernel_names = [*(family.name for family in families), "all"][:kernels]
    return Pool(
        training,
        [f"{name} {reading}" for name in kernel_names for reading in READINGS],
        embedding,
        points[landmarks],
        np.concatenate(coefficients),
        np.concatenate(offsets),
        scores,
        scored,
        parts,
        [(fold, np.concatenate(own)) for fold, *own in zip(inner, *inner_scores, strict=True)],
    )


def _landmarks(labels: Ints, rng: np.random.Generator) -> Ints:
    """Row numbers in order, drawn from the classes in turn so that a rare class keeps all its rows."""
    by_class = np.lexsort((rng.random(len(labels)), labels))
    turn = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.sort(by_class[np.argsort(turn, kind="stable")[:MOST_LANDMARKS]])
