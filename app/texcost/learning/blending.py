"""Weights for the members of a pool, from their held-out scores."""

from dataclasses import dataclass

import numpy as np

from texcost.arrays import Features, Floats, Ints
from texcost.learning.genetic import GeneticOptions, evolve
from texcost.learning.training import Progress, Search

SEARCH = GeneticOptions(population=40, generations=60, mutation_deviation=0.15)
EVENNESS = 10.0
"""What putting all the weight on one member adds to the summed log loss. It steadies small sets."""
DOUBT = 0.5
"""The number of mistakes that the search assumes beyond those it sees."""
_LEAST_MARGIN = 0.01
"""Keeps a member that knows nothing from having its rounding errors magnified."""
_RIVALS = 8
_MOST_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Contest:
    """Each row's true class against its strongest rivals, which is all that its log loss depends on."""

    margins: Features
    """(members, rivals, rows), each rival's score less that of the true class."""
    head_starts: Features
    """(rivals, rows), the same for the logarithms of the class shares."""

    @classmethod
    def of(cls, scores: Features, labels: Ints, priors: Floats) -> "Contest":
        """`scores` is (members, rows, classes) and `priors` (classes,)."""
        rows = np.arange(len(labels))
        consensus = np.tensordot(1 / (scores.std(axis=2).mean(axis=1) + 1e-12), scores, 1)
        consensus[rows, labels] = -np.inf
        rivals = np.argsort(-consensus, axis=1, kind="stable")[:, : min(_RIVALS, len(priors) - 1)].T
        margins = scores[:, rows, rivals] - scores[:, None, rows, labels]
        return cls(np.ascontiguousarray(margins), (priors[rivals] - priors[labels]).astype(np.float32))

    def log_losses(self, weights: Floats) -> Floats:
        """(blends,), the mean log loss under each line of (blends, members) weights."""
        odds = np.tensordot(weights.astype(np.float32), self.margins, 1)
        # As in calibration, a little doubt stops a run of right answers from being taken for certainty.
        doubt = -DOUBT * odds.mean(axis=(1, 2)) / (odds.shape[2] + 2)
        odds += self.head_starts
        np.exp(np.minimum(odds, 80, out=odds), out=odds)
        losses: Floats = np.log1p(odds.sum(axis=1)).mean(axis=1, dtype=np.float64) + doubt
        return losses

    def temperatures(self) -> Floats:
        """(members,), the weight with which each member does best alone, to within a tenth."""
        weights: Floats = 1 / (np.abs(self.margins).mean(axis=(1, 2), dtype=np.float64) + _LEAST_MARGIN)
        for step in 4, 2, 2**0.5, 2**0.25:
            trials = np.outer([1, step, 1 / step], weights)
            losses = np.array([self.log_losses(np.diag(trial)) for trial in trials])
            weights = trials[losses.argmin(axis=0), np.arange(len(weights))]
        return weights


@dataclass(frozen=True, eq=False)
class Blend:
    shares: Floats
    """(members,), which sum to 1."""
    weights: Floats
    """(members,), what each member's scores are multiplied by."""
    search: Search


def blend(
    scores: Features,
    labels: Ints,
    rows: Ints,
    priors: Floats,
    options: GeneticOptions,
    rng: np.random.Generator,
    progress: Progress,
) -> Blend:
    """Search for the weights that give `rows` of (members, all rows, classes) scores the least log loss."""
    rows = rng.permutation(rows)[:_MOST_ROWS]
    contest = Contest.of(scores[:, rows], labels[rows], priors)
    temperatures = contest.temperatures()

    def decode(population: Floats) -> tuple[Floats, Floats]:
        """A gene for each member, then one for sharpness: members that agree are surer than each alone."""
        # Cubes let a few members dominate, where genes spread evenly over 0 to 1 would not.
        cubes = population[:, :-1] ** 3 + 1e-12
        shares = cubes / cubes.sum(axis=1, keepdims=True)
        return shares, shares * temperatures * (0.8 + population[:, -1:])

    def fitness(population: Floats) -> Floats:
        shares, weights = decode(population)
        unevenness: Floats = np.square(shares).sum(axis=1)
        return contest.log_losses(weights) + EVENNESS * unevenness / len(rows)

    genes, search = evolve(fitness, len(scores) + 1, options, rng, progress)
    shares, weights = decode(genes[None])
    return Blend(shares[0], weights[0], search)
