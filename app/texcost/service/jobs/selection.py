"""Which of a dataset's images a job uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.intake import ImageProfile
from texcost.model.recipe import Recipe
from texcost.model.training import Examples
from texcost.service.core import Service
from texcost.service.costs import ChosenCosts
from texcost.service.settings import Settings
from texcost.storage import datasets
from texcost.storage.datasets import StoredImage


@dataclass(frozen=True)
class Selection:
    images: Sequence[StoredImage]
    notes: Sequence[str] = ()
    """What was left out."""

    @classmethod
    def labelled(cls, images: Sequence[StoredImage], split: str | None = None, side: str = "train") -> Self:
        """The images with one label, in an order that does not depend on how they were uploaded."""
        if split is not None:
            names = sorted({name for image in images for name in image.splits})
            if split not in names:
                raise InvalidInput(
                    f"The dataset has no split '{split}'. It has: {', '.join(names) or 'none':.400}."
                )
            images = [image for image in images if image.splits.get(split) == side]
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


def current(service: Service, dataset: str) -> tuple[list[StoredImage], Mapping[str, Any]]:
    """A dataset's images as they are now, and its splits' own costs."""
    with service.database.read() as connection:
        row = datasets.find(connection, dataset)
        return datasets.all_images(connection, row.id), row.split_costs


def costs_of_split(split_costs: Mapping[str, Any], split: str | None) -> ChosenCosts | None:
    own = split_costs.get(split or "")
    return own and ChosenCosts(spec=CostSpec.model_validate(own), name=None)
