"""How an image becomes a row of features. Training and prediction both go through here."""

import hashlib
from collections.abc import Mapping, Sequence
from statistics import median_low

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from texcost.arrays import Features, Floats
from texcost.descriptors.base import Descriptor
from texcost.descriptors.catalogue import AnyDescriptor
from texcost.descriptors.extraction import extract
from texcost.descriptors.lbp import Lbp
from texcost.errors import InvalidInput
from texcost.imaging.image import Image
from texcost.imaging.intake import ImageProfile, Intake
from texcost.learning.method import Method
from texcost.model.pool import auto_descriptors

MOST_DESCRIPTORS = 32


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True)

    intake: Intake
    descriptors: tuple[AnyDescriptor, ...] = Field(min_length=1)

    def names(self) -> list[str]:
        """A unique name for each feature. A descriptor's second use, with other options, adds "#2"."""
        names, uses = [], dict.fromkeys((descriptor.name for descriptor in self.descriptors), 0)
        for descriptor in self.descriptors:
            uses[descriptor.name] += 1
            suffix = f"#{uses[descriptor.name]}" if uses[descriptor.name] > 1 else ""
            names += [name + suffix for name in descriptor.names(self.intake.bands)]
        return names

    def least_size(self) -> int:
        return max(descriptor.least_size() for descriptor in self.descriptors)

    def vector(self, image: Image) -> Floats:
        """(features,)."""
        return np.concatenate(extract(self.intake.conform(image), self.descriptors))

    def features(self, image: Image) -> Features:
        """(features,), at the precision that is cached and learnt from."""
        return self.vector(image).astype(np.float32)

    def check(self, profiles: Mapping[str, ImageProfile]) -> None:
        """Refuse, without decoding anything, what cannot be computed for these images, given by file name."""
        self.intake.check_stored(profiles)
        name, smallest = min(profiles.items(), key=lambda item: _side(item[1]))
        if self.intake.crop and self.intake.crop < (least := self.least_size()):
            raise InvalidInput(
                f"crop is {self.intake.crop}, but the descriptors need at least {least} pixels."
            )
        for descriptor in self.descriptors:
            descriptor.check()
            if _side(smallest) < (least := descriptor.least_size()):
                raise InvalidInput(
                    f"{name} has {smallest.rows} rows and {smallest.columns} columns, but {descriptor.name} "
                    f"with these options needs at least {least} x {least} pixels. "
                    "Remove the images that are too small, or choose smaller options."
                )


def cache_key(intake: Intake, descriptor: Descriptor) -> str:
    """What, besides the pixels and the mask, decides a descriptor's vector."""
    conversion = intake.model_dump_json(include={"bands", "depth", "intensity_range"})
    conversion += f" crop {intake.crop}" if intake.crop else ""
    text = f"{conversion} {descriptor.model_dump_json()} {descriptor.version}"
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def resolve_descriptors(
    method: Method, asked: Sequence[Descriptor], intake: Intake, profiles: Mapping[str, ImageProfile]
) -> tuple[Descriptor, ...]:
    """The descriptors asked for, or the method's own. `pretrained` by itself joins those of `auto`."""
    asked = [descriptor.pinned() for descriptor in asked]
    if chooses_descriptors(method, asked):
        usual = usual_side(profiles, intake.crop)
        return (*auto_descriptors(intake.bands, min(usual, *map(_side, profiles.values())), usual), *asked)
    return tuple(dict.fromkeys(asked)) or (Lbp(),)


def chooses_descriptors(method: Method, asked: Sequence[Descriptor]) -> bool:
    return method.name == "auto" and all(descriptor.name == "pretrained" for descriptor in asked)


def least_usual_side(profiles: Mapping[str, ImageProfile], crop: int | None) -> int:
    """The side below which one image would make `auto` drop a scale that the usual image has."""
    usual = usual_side(profiles, crop)
    return max(descriptor.least_size() for descriptor in auto_descriptors(1, usual, usual))


def usual_side(profiles: Mapping[str, ImageProfile], crop: int | None) -> int:
    median = median_low(map(_side, profiles.values()))
    return min(median, crop or median)


def _side(profile: ImageProfile) -> int:
    return min(profile.rows, profile.columns)
