"""How the service reads an image or costs, shown without storing either."""

from pydantic import Field

from texcost.costs.spec import MAX_CLASSES, Label
from texcost.errors import InvalidInput
from texcost.imaging.preview import preview_png
from texcost.model.answering import Submitted, read_submitted
from texcost.service import costs
from texcost.service.core import Service
from texcost.service.costs import CostChoice
from texcost.service.replies import CostGrid
from texcost.service.vocabulary import Request


class GridRequest(Request):
    costs: CostChoice
    classes: list[Label] = Field(min_length=2, max_length=MAX_CLASSES)
    """The classes to price, in the order wanted."""


def picture(service: Service, file: Submitted, frame: int | None, size: int) -> bytes:
    return service.memory.run(lambda: preview_png(read_submitted(file, frame, service.settings)[1], size))


def cost_grid(service: Service, request: GridRequest) -> CostGrid:
    if len(set(request.classes)) < len(request.classes):
        raise InvalidInput("A class is listed twice in `classes`. Give each once.")
    chosen = costs.choose(service, request.costs)
    assert chosen is not None
    spec = chosen.spec
    return CostGrid(
        classes=request.classes,
        matrix=spec.matrix_for(request.classes).tolist(),
        dearest_mistake=spec.dearest_mistake(),
        warnings=spec.warnings(),
        **spec.model_dump(include={"review", "priors", "min_recall"}),
    )
