"""The options that several kinds of job share."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from texcost.descriptors.catalogue import AnyDescriptor
from texcost.imaging.intake import Colour, Intake, learn_intake
from texcost.model.recipe import MOST_DESCRIPTORS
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
        return learn_intake(selection.profiles, self.colour, self.intensity_range)


class LearningRequest(IntakeRequest):
    dataset: Name
    costs: CostChoice | None = None
    """A stored cost matrix's name, or the costs. The default is the split's own, or 1 for each mistake."""
    seed: Seed = 0
    infer_groups: bool = True
    """Whether images with no group are grouped with their near-duplicates, to keep the estimates honest."""
