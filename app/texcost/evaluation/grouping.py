"""Groups of near-duplicate images, for those that were given none."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from texcost.arrays import Bools, Features, Floats, Ints
from texcost.evaluation.hamming import nearest_earlier_and_later
from texcost.evaluation.thumbnails import aligned

_CORRELATIONS = (0.35, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""Images join at the first. A group that is too loose or too large is taken apart at the next."""
_LEAST_MEAN_CORRELATION = 0.3
_LARGEST_SHARE = 2 / 3
_CHANCE_DEVIATIONS = 3.0

_BLOCK = 512
_MOST_EXACT = 4096


def infer_groups(thumbnails: Features, labels: Ints, given: Ints | None = None) -> Ints:
    """(rows,), a number that near-duplicates share and that no other row has.

    `thumbnails` is (rows, values), with rows of length 1 or 0, so that their products are correlations.
    `given` numbers the known groups, with -1 for a row in none. Only such a row can join another's group.
    """
    count, thumbnails = len(labels), aligned(thumbnails)
    given = np.full(count, -1) if given is None else given
    rows, matches, correlations = _links(thumbnails, labels)
    correlations[(given[rows] >= 0) & (given[matches] >= 0)] = 0
    groups, unsettled = np.arange(count), np.ones(count, bool)
    for least in _CORRELATIONS:
        kept = unsettled[rows] & (correlations >= least)
        firsts = _firsts(rows[kept], matches[kept], count)
        settled = unsettled & _sound(thumbnails, labels, firsts)[firsts]
        groups[settled] = firsts[settled]
        unsettled &= ~settled
        if not unsettled.any():
            break
    known = np.flatnonzero(given >= 0)
    _, first, group = np.unique(given[known], return_index=True, return_inverse=True)
    own = np.arange(count)
    own[known] = known[first[group]]
    # A row that resembles images of two known groups follows the likest, and does not merge them.
    joined = groups.copy()
    bridges = (
        (groups[rows] == groups[matches]) & (correlations > 0) & ((given[rows] < 0) != (given[matches] < 0))
    )
    for link in np.flatnonzero(bridges)[np.argsort(correlations[bridges])]:
        loose, anchor = sorted((rows[link], matches[link]), key=given.__getitem__)
        own[loose] = joined[groups[loose]] = own[anchor]
    return np.where((given >= 0) | (own != np.arange(count)), own, joined[groups])


def _firsts(rows: Ints, matches: Ints, count: int) -> Ints:
    """(count,), the first row that each is connected to by these links."""
    links = coo_array((np.ones(len(rows), bool), (rows, matches)), shape=(count, count))
    _, component = connected_components(links, directed=False)
    firsts: Ints = np.unique(component, return_index=True)[1][component]
    return firsts


def _links(thumbnails: Features, labels: Ints) -> tuple[Ints, Ints, Floats]:
    """Each row's best matches, as (rows, matches, correlations), with 0 where chance could explain one."""
    chance, found = np.empty(len(labels)), []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        own = thumbnails[members]
        chance[members] = _chance_correlations(own, np.random.default_rng(0))
        rows, matches, correlations = _best_matches(own)
        found.append((members[rows], members[matches], correlations))
    if len(found) > 1:
        # Copies that were split by their labels would each teach the other's fold the wrong answer.
        rows, matches, correlations = _best_matches(thumbnails)
        across = labels[rows] != labels[matches]
        found.append((rows[across], matches[across], correlations[across]))
    rows, matches, correlations = map(np.concatenate, zip(*found, strict=True))
    correlations[correlations < np.maximum(chance[rows], chance[matches])] = 0
    return rows, matches, correlations


def _best_matches(thumbnails: Features) -> tuple[Ints, Ints, Floats]:
    """Each row's likest earlier row and likest later row, as (rows, matches, correlations).

    These two links a row connect any set of near-duplicates, whereas all their pairs may not fit in memory.
    """
    count = len(thumbnails)
    if count > _MOST_EXACT:
        earlier, later = nearest_earlier_and_later(thumbnails)
    else:
        earlier = _likest_earlier(thumbnails)
        later = count - 1 - _likest_earlier(thumbnails[::-1].copy())[::-1]
    correlations = [np.einsum("ij,ij->i", thumbnails, thumbnails[match]) for match in (earlier, later)]
    return (
        np.tile(np.arange(count), 2),
        np.concatenate([earlier, later]),
        np.concatenate(correlations, dtype=np.float64),
    )


def _likest_earlier(points: Features) -> Ints:
    """(rows,). The first row is matched with itself."""
    matches = np.empty(len(points), np.int64)
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        products = points[block] @ points[: block.stop].T
        products[:, block][~np.tri(len(products), k=-1, dtype=bool)] = -np.inf
        matches[block] = products.argmax(axis=1)
    return matches


def _chance_correlations(thumbnails: Features, rng: np.random.Generator) -> Floats:
    """(rows,), how like each image another of its class may be by chance: high for weaves and tiny images."""
    others = thumbnails[rng.permutation(len(thumbnails))[:128]]
    # A low quantile, since the image itself and its duplicates may be most of a small class.
    share = 1 - _LARGEST_SHARE
    typical = np.quantile(np.abs(thumbnails @ others.T), share, axis=1, method="lower")
    deviation = np.arctanh(np.minimum(typical, 0.99)) / ndtri((1 + share) / 2)
    chance: Floats = np.minimum(np.tanh(_CHANCE_DEVIATIONS * deviation), _CORRELATIONS[-1])
    return chance


def _sound(thumbnails: Features, labels: Ints, component: Ints) -> Bools:
    """(components,), false for a chain whose ends are unalike, and for most of a class."""
    sizes = np.bincount(component)
    members = coo_array((np.ones(len(component), np.float32), (component, np.arange(len(component)))))
    sums = members.tocsr() @ thumbnails
    pair_total = np.einsum("ij,ij->i", sums, sums) - sizes
    tight = pair_total >= _LEAST_MEAN_CORRELATION * sizes * (sizes - 1)
    held = coo_array((np.ones(len(labels)), (component, labels)))
    held.sum_duplicates()
    tight[held.row[held.data > _LARGEST_SHARE * np.bincount(labels)[held.col]]] = False
    sound: Bools = (sizes == 1) | tight
    return sound
