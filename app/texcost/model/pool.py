"""The descriptors that `auto` reads by default, and how their vectors divide into families."""

from collections.abc import Sequence

from texcost.descriptors.base import Descriptor
from texcost.descriptors.lbp import Lbp
from texcost.learning.training import Family

_HISTOGRAMS = {"lbp", "compound-lbp", "completed-lbp"}


def auto_descriptors(bands: int, smallest_side: int, usual_side: int) -> list[Descriptor]:
    """Descriptors at every scale that fits the images, given the least and the median of their shorter sides."""
    return [Lbp(radii=tuple(radius for radius in (1.0, 2.0, 3.0) if radius == 1 or 2 * radius < smallest_side))]


def families_of(descriptors: Sequence[Descriptor], bands: int) -> tuple[Family, ...]:
    """A family for each descriptor, over their vectors joined in order."""
    families: list[Family] = []
    for descriptor in descriptors:
        start = families[-1].stop if families else 0
        stop = start + len(descriptor.names(bands))
        families.append(Family(descriptor.name, start, stop, descriptor.name in _HISTOGRAMS))
    return tuple(families)
