"""Indices of diversity and evenness from ecology, for a community of species.

A community is two arrays in ascending order of abundance: `species[k]` species have `abundances[k]`
individuals each. Both are positive. `absent` counts further species with no individuals, which only the
Kempton-Taylor and Gini indices see. An index with no finite value is 0 unless a comment says otherwise.
"""

import math

import numpy as np

from texcost.arrays import Floats
from texcost.compiled import kernel

BIODIVERSITY = (
    "berger_parker",
    "fisher_alpha",
    "kempton_taylor",
    "margalef",
    "mcintosh_evenness",
    "menhinick",
    "shannon",
)
EXTENDED = (
    "brillouin",
    "strong",
    "simpson",
    "enspie",
    "chao1",
    "gini",
    "mcintosh_dominance",
    "heip",
    "pielou",
    "simpson_evenness",
)


@kernel
def biodiversity(abundances: Floats, species: Floats, absent: float) -> Floats:
    """(7,): the indices of BiT, in the order of `BIODIVERSITY`."""
    indices = np.zeros(7)
    if abundances.size == 0:
        return indices
    richness, individuals, squares, entropy = _totals(abundances, species)
    indices[0] = abundances[-1] / individuals
    indices[1] = _fisher_alpha(richness, individuals)
    indices[2] = _kempton_taylor(abundances, species, absent, richness)
    indices[3] = (richness - 1) / math.log(individuals) if individuals > 1 else 0
    indices[4] = math.sqrt(squares / ((individuals - richness + 1) ** 2 + richness - 1))
    indices[5] = richness / math.sqrt(individuals)
    indices[6] = entropy / math.log(2)
    return indices


@kernel
def extended(abundances: Floats, species: Floats, absent: float) -> Floats:
    """(10,): the indices that E-BiT adds, in the order of `EXTENDED`."""
    indices = np.zeros(10)
    if abundances.size == 0:
        return indices
    richness, individuals, squares, entropy = _totals(abundances, species)
    log_factorials = singletons = doubletons = lorenz_area = strong = 0.0
    rarer_species = rarer_individuals = 0.0
    for k in range(abundances.size):
        abundance, count = abundances[k], species[k]
        log_factorials += count * math.lgamma(abundance + 1)
        singletons += count * (abundance == 1)
        doubletons += count * (abundance == 2)
        lorenz_area += count * (rarer_individuals + abundance * (count + 1) / 2)
        rarer_species += count
        rarer_individuals += count * abundance
        strong = max(strong, rarer_species / richness - rarer_individuals / individuals)

    indices[0] = (math.lgamma(individuals + 1) - log_factorials) / individuals
    indices[1] = strong
    indices[2] = 1 - squares / individuals**2
    indices[3] = individuals**2 / squares
    indices[4] = richness + singletons * (singletons - 1) / (2 * (doubletons + 1))
    indices[5] = max(0.0, 1 - 2 * lorenz_area / (individuals * (richness + absent)))
    if individuals > 1:
        indices[6] = (individuals - math.sqrt(squares)) / (individuals - math.sqrt(individuals))
    # A lone species is perfectly even, as in scikit-bio.
    indices[7] = math.expm1(entropy) / (richness - 1) if richness > 1 else 1
    indices[8] = entropy / math.log(richness) if richness > 1 else 1
    indices[9] = indices[3] / richness
    return indices


@kernel
def _totals(abundances: Floats, species: Floats) -> tuple[float, float, float, float]:
    """The species, the individuals, the sum of squared abundances, and Shannon's entropy in nats."""
    richness = individuals = squares = entropy = 0.0
    for k in range(abundances.size):
        richness += species[k]
        individuals += species[k] * abundances[k]
        squares += species[k] * abundances[k] ** 2
    for k in range(abundances.size):
        share = abundances[k] / individuals
        entropy -= species[k] * share * math.log(share)
    return richness, individuals, squares, entropy


@kernel
def _fisher_alpha(richness: float, individuals: float) -> float:
    """The root of alpha ln(1 + individuals / alpha) = richness, by bisection of ln alpha."""
    # The root is infinite when every species has one individual.
    target = min(richness, individuals - 0.5)
    low, high = -30.0, 2 * math.log(individuals) + 5
    for _ in range(56):
        middle = (low + high) / 2
        alpha = math.exp(middle)
        if alpha * math.log1p(individuals / alpha) < target:
            low = middle
        else:
            high = middle
    return math.exp(high)


@kernel
def _kempton_taylor(abundances: Floats, species: Floats, absent: float, richness: float) -> float:
    """The slope of rank against log abundance, between the quartiles."""
    first, last = math.ceil((richness + absent) / 4), math.floor(3 * (richness + absent) / 4)
    lower = upper = 0.0
    rank = absent
    for k in range(abundances.size):
        if rank <= first:
            lower = abundances[k]
        if rank <= last:
            upper = abundances[k]
        rank += species[k]
    return (last - first) / math.log(upper / lower) if upper > lower > 0 else 0.0
