"""What happens when an upload or a correction says something about pixels that a dataset already holds."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from texcost.labels import label_key
from texcost.service.patients import is_patient_group
from texcost.storage.datasets import StoredImage


@dataclass(frozen=True)
class Claim:
    """What one file or table row says of an image. None says nothing."""

    label: str | None
    group: str | None
    splits: Mapping[str, str]


def merge(image: StoredImage, claim: Claim, *, regroups: bool) -> bool:
    """Update `image`, and say whether the claim's label is in conflict.

    With `regroups` the claim's group and splits replace the stored ones. Otherwise they only fill gaps,
    except that pixels on both sides of a split are never trained on, and that a group which the user gave
    replaces a DICOM patient.
    """
    if claim.group and not _is_among(claim.group, image.group):
        is_given = not is_patient_group(claim.group)
        if image.group is None or (is_given and (regroups or is_patient_group(image.group))):
            image.group = claim.group
    for name, side in claim.splits.items():
        if not regroups and image.splits.get(name, side) != side:
            side = "test"
            image.replaced |= {_mark(f"split {name}", "train")}
        image.splits = {**image.splits, name: side}
    image.label = image.label or claim.label
    if claim.label is None or _is_among(claim.label, image.label):
        return False
    if not _is_among(claim.label, *image.rivals):
        image.rivals = tuple(sorted([*image.rivals, claim.label]))
        image.replaced -= {_mark("label", claim.label)}
    return True


def correct(image: StoredImage, claim: Claim) -> None:
    with correcting(image):
        if claim.label:
            image.label, image.rivals = claim.label, ()
        image.group = claim.group or image.group
        image.splits = {**image.splits, **claim.splits}


@contextmanager
def correcting(image: StoredImage) -> Iterator[None]:
    """The image remembers the labels, group and sides of splits that it loses meanwhile."""
    before = _marks(image)
    yield
    image.replaced = (image.replaced | before) - _marks(image)


def without_replaced(claim: Claim, image: StoredImage) -> Claim:
    """What is left of a claim once all that a correction has replaced is taken out."""
    if not image.replaced:
        return claim

    def stands(kind: str, name: str | None) -> bool:
        return name is None or _mark(kind, name) not in image.replaced

    return replace(
        claim,
        label=claim.label if stands("label", claim.label) else None,
        group=claim.group if stands("group", claim.group) else None,
        splits={name: side for name, side in claim.splits.items() if stands(f"split {name}", side)},
    )


def _is_among(name: str, *others: str | None) -> bool:
    return name in others or label_key(name) in [label_key(other) for other in others if other]


def _marks(image: StoredImage) -> set[str]:
    names = [("label", label) for label in (image.label, *image.rivals)]
    names += [("group", image.group), *((f"split {name}", side) for name, side in image.splits.items())]
    return {_mark(kind, name) for kind, name in names if name}


def _mark(kind: str, name: str) -> str:
    """A hash, as the correction may have been meant to remove a person's name."""
    return hashlib.blake2b(f"{kind}\n{label_key(name)}".encode(), digest_size=8).hexdigest()
