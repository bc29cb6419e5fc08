"""Everything about a model that is not an array."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from texcost.costs.spec import CostSpec
from texcost.descriptors.catalogue import AnyDescriptor
from texcost.evaluation.result import Result
from texcost.imaging.intake import Intake
from texcost.learning.catalogue import AnyMethod
from texcost.model.recipe import MOST_DESCRIPTORS
from texcost.model.report import Report

NO_MASK = (
    "It has no mask, but the model was trained on masked images and would misjudge a whole one. "
    "Send a mask with it. To have every pixel read, send a mask that is white all over."
)


class Manifest(Result):
    classes: list[str] = Field(min_length=2)
    method: AnyMethod
    """With every option resolved."""
    descriptors: tuple[AnyDescriptor, ...] = Field(min_length=1, max_length=2 * MOST_DESCRIPTORS)
    """With every option resolved."""
    descriptor_versions: list[int]
    intake: Intake
    """The bands and the intensity range that images are brought to."""
    usual_side: PositiveInt
    """The median of the training images' shorter sides, and so the size of a map's tiles by default."""
    needs_mask: bool = False
    """Whether the training images had masks, so that an image with none is refused."""
    largest_coverage: float = Field(default=0, ge=0, le=1)
    """The greatest share of an image that such a mask kept."""
    costs: CostSpec
    """The costs under which the model decides, unless a request gives others."""
    costs_name: str | None
    """The stored cost matrix, with its version, that those came from."""
    seed: int
    form: str
    """How the classifier's arrays are laid out."""
    report: Report

    def lacks_mask(self, given: bool, coverage: float = 1) -> bool:
        """Transparent or no-data pixels stand for a mask only if they leave as little as those did."""
        return self.needs_mask and not given and coverage >= (1 + self.largest_coverage) / 2

    def without_file_names(self) -> Self:
        """Paths often hold a patient's name or number."""
        report = self.report.model_copy(update={"costliest_mistakes": [], "notes": []})
        return self.model_copy(update={"report": report})

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is listed twice")
        current = [descriptor.version for descriptor in self.descriptors]
        if self.descriptor_versions != current:
            raise ValueError(
                f"its descriptors have the versions {self.descriptor_versions}, and those installed are "
                f"{current}; upgrade texcost"
            )
        return self
