"""The descriptors that `auto` reads by default, and how their vectors divide into families."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from texcost.descriptors.base import Descriptor
from texcost.descriptors.colour import Colour
from texcost.descriptors.completed_lbp import CompletedLbp
from texcost.descriptors.compound_lbp import CompoundLbp
from texcost.descriptors.filter_bank import FilterBank
from texcost.descriptors.lbp import CircularDescriptor
from texcost.descriptors.pretrained import Pretrained
from texcost.learning.training import Family

_MOST_LEVELS = 6
_COARSEST_SIDE = 8


def auto_descriptors(bands: int, smallest_side: int, usual_side: int) -> list[Descriptor]:
    """Descriptors at every scale that fits, given the least and the median of the images' shorter sides."""
    banks = [FilterBank(levels=levels) for levels in range(1, _MOST_LEVELS + 1)]
    fitting = [
        bank
        for bank in banks
        if bank.least_size() <= smallest_side and usual_side >> bank.levels - 1 >= _COARSEST_SIDE
    ]
    bank = (fitting or banks[:1])[-1]
    patterns = [CompletedLbp(radii=(1.0, 3.0)), CompletedLbp(radii=(1.0,))]
    patterns = [each for each in patterns if each.least_size() <= smallest_side][:1]
    return [Colour(levels=max(1, bank.levels - 1)), bank, *patterns]


def families_of(descriptors: Sequence[Descriptor], bands: int) -> tuple[Family, ...]:
    """A family for each descriptor, or for each part of one, over their vectors joined in order."""
    families: list[Family] = []
    uses: Counter[str] = Counter()
    for descriptor in descriptors:
        uses[descriptor.name] += 1
        suffix = f"#{uses[descriptor.name]}" if uses[descriptor.name] > 1 else ""
        depth = 2 if isinstance(descriptor, Colour | FilterBank) else 1
        histogram = isinstance(descriptor, CircularDescriptor | CompoundLbp)
        breadth = 4 if isinstance(descriptor, Pretrained) else 1
        for name, values in groupby(".".join(name.split(".")[:depth]) for name in descriptor.names(bands)):
            start = families[-1].stop if families else 0
            families.append(Family(name + suffix, start, start + len(list(values)), histogram, breadth))
    return tuple(families)
