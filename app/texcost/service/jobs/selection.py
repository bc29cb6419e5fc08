"""Which of a dataset's images a job uses."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.intake import ImageProfile, Intake
from texcost.model.manifest import Manifest
from texcost.model.recipe import Recipe
from texcost.model.training import Examples
from texcost.service.core import Service
from texcost.service.costs import ChosenCosts
from texcost.service.patients import is_patient_group
from texcost.service.rereading import with_readings
from texcost.service.settings import Settings
from texcost.storage import datasets
from texcost.storage.datasets import StoredImage

_STRAY_SHARE = 0.1
_MASKED_SHARE = 0.75
"""Above this share of masked images in a class, a model has seen too few whole ones to find it."""
_CUT_OUT_COVERAGE = 0.9
"""Transparent or no-data pixels that leave less than this of an image amount to a mask."""


@dataclass(frozen=True)
class Selection:
    images: Sequence[StoredImage]
    notes: Sequence[str] = ()
    """What was left out."""

    @classmethod
    def labelled(
        cls,
        images: Sequence[StoredImage],
        split: str | None = None,
        side: str = "train",
        unsided: str | None = None,
    ) -> Self:
        """The images with one label, in an order that does not depend on how they were uploaded.

        `unsided` is the side for images that the split does not list.
        """
        if split is not None:
            names = split_names(images)
            if split not in names:
                raise InvalidInput(
                    f"The dataset has no split '{split}'. It has: {', '.join(names) or 'none':.400}."
                )
            images = [image for image in images if image.splits.get(split, unsided) == side]
        left_out = {
            "no label": [image for image in images if image.label is None],
            "two labels": [image for image in images if image.rivals],
        }
        notes = [
            f"Left out {len(those)} image(s) with {fault}, such as {those[0].file}."
            for fault, those in left_out.items()
            if those
        ]
        usable = [image for image in images if image.label is not None and not image.rivals]
        if not usable:
            where = f"The {side} side of the split '{split}'" if split else "The dataset"
            raise InvalidInput(" ".join([f"{where} has no labelled image.", *notes]))
        return cls(sorted(usable, key=lambda image: image.digest), notes)

    def where(self, kept: Iterable[bool]) -> "Selection":
        return Selection([image for image, keep in zip(self.images, kept, strict=True) if keep], self.notes)

    def strays(self, is_odd: Callable[[ImageProfile], bool]) -> list[StoredImage]:
        """The odd images, if they are few and every class keeps most of its images without them."""
        odd = [image for image, each in zip(self.images, self.profiles.values(), strict=True) if is_odd(each)]
        sizes, lost = (Counter(image.label for image in those) for those in (self.images, odd))
        spared = all(sizes[label] - count >= max(2, count) for label, count in lost.items())
        return odd if spared and len(odd) <= _STRAY_SHARE * len(self.images) else []

    def stray_gray(self) -> list[StoredImage]:
        in_colour = any(profile.bands == 3 for profile in self.profiles.values())
        return self.strays(lambda profile: profile.gray) if in_colour else []

    def without(self, images: Sequence[StoredImage], fault: str) -> "Selection":
        if not images:
            return self
        gone = {image.id for image in images}
        names = ", ".join(image.file for image in images[:10]) + (" and more" if len(images) > 10 else "")
        return Selection(
            [image for image in self.images if image.id not in gone],
            [*self.notes, f"Left out {len(images)} image(s) {fault}: {names}."],
        )

    def read_alike(self, intake: Intake) -> "Selection":
        """Without the images that `intake` would read otherwise than their cached features assume."""
        odd = []
        for image, profile in zip(self.images, self.profiles.values(), strict=True):
            try:
                intake.check_stored({image.file: profile})
            except InvalidInput:
                odd.append(image)
        return self.without(odd, "whose bands or reading differ from the training images'")

    def without_shared_patient(self) -> "Selection":
        """Anonymisers write one PatientID into every file, and that would leave nothing to hold out."""
        groups = {image.group for image in self.images}
        if len(groups) != 1 or not is_patient_group(*groups):
            return self
        note = "Every image has the same DICOM PatientID, so it is not used as a group. Give groups yourself."
        return Selection([replace(image, group=None) for image in self.images], [*self.notes, note])

    @cached_property
    def masked(self) -> list[bool]:
        return [
            profile.coverage != 1 if image.mask_blob else (profile.coverage or 1) < _CUT_OUT_COVERAGE
            for image, profile in zip(self.images, self.profiles.values(), strict=True)
        ]

    @property
    def largest_coverage(self) -> float | None:
        """The greatest share of an image that a mask keeps, or None unless some class is mostly masked."""
        sizes, masked = Counter(self.examples.labels), Counter(compress(self.examples.labels, self.masked))
        if all(count <= _MASKED_SHARE * sizes[label] for label, count in masked.items()):
            return None
        return max(profile.coverage or 0 for profile in compress(self.profiles.values(), self.masked))

    def lacking_masks(self, manifest: Manifest) -> list[bool]:
        return [
            manifest.lacks_mask(image.mask_blob is not None, profile.coverage or 1)
            for image, profile in zip(self.images, self.profiles.values(), strict=True)
        ]

    @property
    def group_notes(self) -> list[str]:
        if (share := self.examples.grouped_share) in (0, 1):
            return []
        return [
            f"Only {share:.1%} of the images have a group. If the others share patients, slides or parts, "
            "the scores are too good: give them groups."
        ]

    @cached_property
    def profiles(self) -> dict[str, ImageProfile]:
        """By file name, with the image's id added where names repeat."""
        profiles: dict[str, ImageProfile] = {}
        for image in self.images:
            name = f"{image.file} ({image.digest})" if image.file in profiles else image.file
            profiles[name] = ImageProfile.model_validate_json(image.profile)
        return profiles

    @cached_property
    def examples(self) -> Examples:
        return Examples(
            digests=[image.digest for image in self.images],
            files=[image.file for image in self.images],
            labels=[image.label or "" for image in self.images],
            groups=[image.group for image in self.images],
        )

    def check(self, recipe: Recipe, settings: Settings) -> None:
        recipe.check(self.profiles)
        if (classes := len(self.examples.classes)) > settings.max_classes:
            raise LimitExceeded(
                f"The dataset has {classes:,} classes, and TEXCOST_MAX_CLASSES is {settings.max_classes:,}. "
                "Check that the labels came from the right folder level or column."
            )
        if (values := len(self.images) * len(recipe.names())) > settings.max_feature_values:
            raise LimitExceeded(
                f"The job needs {values:,} feature values in memory, and TEXCOST_MAX_FEATURE_VALUES is "
                f"{settings.max_feature_values:,}. Use fewer images or shorter descriptors."
            )


def split_names(images: Sequence[StoredImage]) -> list[str]:
    return sorted({name for image in images for name in image.splits})


def current(service: Service, dataset: str) -> tuple[list[StoredImage], Mapping[str, Any]]:
    """A dataset's images as they are now, and its splits' own costs."""
    with service.database.read() as connection:
        row = datasets.find(connection, dataset)
        images = datasets.all_images(connection, row.id)
    return with_readings(service, images), row.split_costs


def is_suite(split_costs: Mapping[str, Any]) -> bool:
    """An Outex suite tests the training samples under another lamp or turn, so those are not copies."""
    return bool(split_costs)


def costs_of_split(split_costs: Mapping[str, Any], split: str | None) -> ChosenCosts | None:
    own = split_costs.get(split or "")
    return own and ChosenCosts(spec=CostSpec.model_validate(own), name=None)
