"""Taxonomic indices: how far apart the gray levels of a histogram lie, as species in a tree.

`levels` are the gray levels that occur, ascending, and `counts` their numbers of pixels. With one level there
is no pair of species, and every index is 0.
"""

import numpy as np

from texcost.arrays import Floats, Ints
from texcost.compiled import kernel

TAXONOMIC = (
    "taxonomic_diversity",
    "taxonomic_distinctness",
    "phylogenetic_distance_sum",
    "intensive_quadratic_entropy",
    "extensive_quadratic_entropy",
    "nearest_neighbour_distance",
    "total_taxonomic_distinctness",
)


@kernel
def tree_indices(levels: Ints, counts: Ints) -> Floats:
    """(7,), where a distance is the number of edges between two leaves of the tree of `_grow`."""
    richness = levels.size
    if richness < 2:
        return np.zeros(7)
    left_child, leaves, pixels = _grow(levels, counts)
    total = pixels[0]
    # The edge above a node is on the path from each leaf below the node to each leaf elsewhere.
    weighted = distances = pixel_pairs = 0.0
    for node in range(1, left_child.size):
        crossing = pixels[node] * (total - pixels[node])
        weighted += crossing
        distances += 2 * leaves[node] * (richness - leaves[node])
        if leaves[node] == 1:
            pixel_pairs += crossing / 2
    diversity = weighted / (total * (total - 1) / 2)
    nearest = _sum_of_nearest_distances(left_child) / richness
    return _indices(richness, diversity, weighted / pixel_pairs, distances, nearest)


@kernel
def rank_indices(counts: Ints) -> Floats:
    """(7,), as Bitdesc computes them: it builds no tree.

    Its distance from rank i to rank j is j - i + 2, or 2 from the first to the second, and it sums over all
    i and all j but the first. These are the closed forms of those sums.
    """
    richness = counts.size
    if richness < 2:
        return np.zeros(7)
    total = rank_sum = 0.0
    for rank in range(richness):
        total += counts[rank]
        rank_sum += rank * counts[rank]
    darkest = float(counts[0])
    pixel_pairs = total * (total - darkest)
    weighted = darkest * (rank_sum - counts[1]) + 2 * pixel_pairs
    pairs = richness * (richness - 1) / 2
    distances = 5 * pairs - 1
    return _indices(richness, weighted / pairs, weighted / pixel_pairs, distances, distances / pairs)


@kernel
def _indices(richness: int, diversity: float, distinctness: float, distances: float, near: float) -> Floats:
    indices = np.empty(7)
    indices[0] = diversity
    indices[1] = distinctness
    indices[2] = distinctness * richness * (richness - 1) / 2
    indices[3] = distances / richness**2
    indices[4] = distances
    indices[5] = near
    indices[6] = distances / (richness - 1)
    return indices


@kernel
def _grow(levels: Ints, counts: Ints) -> tuple[Ints, Ints, Floats]:
    """Split the levels at their pixels' mean, again and again. A level equal to the mean goes right.

    Per node, parents first: its left child (the right one follows it; 0 for a leaf), its leaves, its pixels.
    """
    nodes = 2 * levels.size - 1
    left_child, first, leaves = (
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.int64),
    )
    pixels = np.zeros(nodes)
    leaves[0] = levels.size
    free = 1
    for node in range(nodes):
        start, stop = first[node], first[node] + leaves[node]
        count = level_sum = 0
        for k in range(start, stop):
            count += counts[k]
            level_sum += counts[k] * levels[k]
        pixels[node] = count
        if leaves[node] > 1:
            cut = start
            while levels[cut] * count < level_sum:
                cut += 1
            left_child[node] = free
            first[free], leaves[free] = start, cut - start
            first[free + 1], leaves[free + 1] = cut, stop - cut
            free += 2
    return left_child, leaves, pixels


@kernel
def _sum_of_nearest_distances(left_child: Ints) -> int:
    """The sum, over the leaves, of the distance to the nearest other leaf."""
    nodes = left_child.size
    below, elsewhere = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    for node in range(nodes - 1, -1, -1):
        left = left_child[node]
        if left:
            below[node] = 1 + min(below[left], below[left + 1])
    elsewhere[0] = nodes
    total = 0
    for node in range(nodes):
        left = left_child[node]
        if left:
            elsewhere[left] = 1 + min(elsewhere[node], 1 + below[left + 1])
            elsewhere[left + 1] = 1 + min(elsewhere[node], 1 + below[left])
        else:
            total += elsewhere[node]
    return total
