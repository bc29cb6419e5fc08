"""What happens when an upload says something about pixels that a dataset already holds."""

from collections.abc import Mapping
from dataclasses import dataclass

from texcost.storage.datasets import StoredImage


@dataclass(frozen=True)
class Claim:
    """What one file or table row says of an image. None says nothing."""

    label: str | None
    group: str | None
    splits: Mapping[str, str]


def merge(image: StoredImage, claim: Claim, *, relabel: bool, corrects: bool) -> bool:
    """Update `image`, and say whether the claim's label is in conflict.

    With `relabel` the claim's label replaces the stored ones. With `corrects` its group and splits do.
    Otherwise they only fill gaps, except that pixels on both sides of a split are never trained on.
    """
    if claim.group is not None and (corrects or image.group is None):
        image.group = claim.group
    image.splits = {
        **image.splits,
        **{name: side for name, side in claim.splits.items() if corrects or image.splits.get(name) != "test"},
    }
    if claim.label is None:
        return False
    if relabel or image.label is None:
        image.label, image.rivals = claim.label, ()
    elif claim.label != image.label:
        image.rivals = sorted({*image.rivals, claim.label})
    return claim.label != image.label
