"""Results of the client's own: a whole upload, and replies whose classes on the server it cannot load."""

from typing import Any

from texcost.costs.spec import CostSpec
from texcost.imaging.intake import Intake
from texcost.imaging.uploads import Skipped
from texcost.model.report import Report
from texcost.service.replies import Ingested, Promotion, Role, Version, VersionSummary
from texcost.service.vocabulary import Reply


class Uploaded(Ingested):
    failed: list[Skipped]
    """Those of `skipped` that were meant to count, unlike a README or a hidden file."""


class ModelDetails(Version):
    classes: list[str]
    method: dict[str, Any]
    descriptors: list[dict[str, Any]]
    descriptor_versions: list[int]
    intake: Intake
    usual_side: int
    needs_mask: bool
    largest_coverage: float
    costs: CostSpec
    costs_name: str | None
    seed: int
    form: str
    report: Report
    versions: list[VersionSummary]
    promotions: list[Promotion]


class Caller(Reply):
    name: str
    role: Role
