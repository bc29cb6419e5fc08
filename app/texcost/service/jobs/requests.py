"""The options that several kinds of job share."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from texcost.descriptors.catalogue import AnyDescriptor
from texcost.imaging.intake import Colour, Intake, learn_intake
from texcost.model.recipe import MOST_DESCRIPTORS, least_usual_side
from texcost.model.shortcuts import Shortcut, refuse_shortcuts
from texcost.model.training import check_classes
from texcost.service.costs import CostChoice
from texcost.service.jobs.selection import Selection
from texcost.service.vocabulary import Name, Request, Seed

_Several = Annotated[list[AnyDescriptor], Field(max_length=MOST_DESCRIPTORS)]

Descriptors = Annotated[
    _Several,
    BeforeValidator(
        lambda choice: choice if isinstance(choice, list) else [] if choice is None else [choice],
        json_schema_input_type=_Several | AnyDescriptor | None,
    ),
]
"""One descriptor, or a list whose vectors are joined."""


class IntakeRequest(Request):
    colour: Colour = "auto"
    """With `auto`, a mix of gray and colour images is made gray."""
    intensity_range: tuple[float, float] | None = None
    """The values that become 0 and 255. Without it, one range is learnt for images deeper than 8 bits."""

    def intake(self, selection: Selection) -> Intake:
        colour = "colour" if self.colour == "auto" and selection.stray_gray() else self.colour
        return learn_intake(selection.profiles, colour, self.intensity_range)


class LearningRequest(IntakeRequest):
    dataset: Name
    costs: CostChoice | None = None
    """A stored cost matrix's name, or the costs. The default is the split's own, or 1 for each mistake."""
    seed: Seed = 0
    infer_groups: bool = True
    """Whether images with no group are grouped with their near-duplicates, to keep the estimates honest."""
    crop: int | None = Field(default=None, ge=1, lt=2**31)
    """Read only a central square of this many pixels in every image, in prediction too."""
    allow_shortcuts: list[Shortcut] = Field(default=[], max_length=3)
    """Train even though these alone give the class away, because they will in new images too."""

    def intake(self, selection: Selection) -> Intake:
        return super().intake(selection).model_copy(update={"crop": self.crop})

    def training_images(self, labelled: Selection, choosing_descriptors: bool) -> Selection:
        """Without the few images that would spoil the model for all. Refuses what cannot be learnt from."""
        selection = labelled
        if self.colour == "auto":
            selection = selection.without(selection.stray_gray(), "in gray among colour images")
        if choosing_descriptors:
            least = least_usual_side(selection.profiles, self.crop)
            small = selection.strays(lambda profile: min(profile.rows, profile.columns) < least)
            selection = selection.without(
                small, f"under {least} pixels high or wide, far smaller than the rest"
            )
        check_classes(selection.examples.labels, selection.notes)
        profiles = list(selection.profiles.values())
        refuse_shortcuts(selection.examples, profiles, selection.masked, self.crop, self.allow_shortcuts)
        return selection
