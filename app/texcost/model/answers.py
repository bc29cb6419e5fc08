"""What is said of each image that is sent along: its decision, its vector, or why it has none."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from texcost.errors import Unreadable
from texcost.evaluation.result import Result
from texcost.imaging.intake import Intake


class Origin(Result):
    file: str | None
    """The file's name, if it had one."""
    sha256: str | None
    """Of the file's bytes, or of the pixels where an array was given."""
    mask_sha256: str | None = None
    """Of the mask's file, or null if the image came with none."""


class Decision(Result):
    label: str
    """The decision: the class with the least expected cost."""
    likeliest: str
    """The class with the highest probability."""
    expected_cost: float
    """The expected cost of `label`."""
    probabilities: dict[str, float]
    expected_costs: dict[str, float]
    """What deciding on each class is expected to cost."""
    review: bool
    """Whether sending the image to a person is cheaper than any decision."""
    unfamiliar: bool
    """Whether the image lies further from the training images than 99% of held-out ones did."""


class Prediction(Decision, Origin):
    pass


class Failure(Result):
    file: str | None
    error: str


class Predictions(Result):
    model: str
    version: int
    model_sha256: str
    costs: str | None
    """The stored cost matrix and its version, or null if the costs had no name."""
    request_id: str
    predictions: list[Prediction | Failure]
    """In the order of the files."""
    notes: tuple[str, ...] = ()
    """What the request's costs ask for that this model cannot assure."""


class Vector(Result):
    file: str | None
    values: list[float]


class Vectors(Result):
    names: list[str]
    images: list[Vector | Failure]
    intake: Intake
    """The bands and the intensity range that every image was brought to."""
    notes: list[str]

    def rows(self) -> Iterator[list[object]]:
        yield ["file", *self.names, "error"]
        for image in self.images:
            if isinstance(image, Vector):
                yield [image.file, *image.values, ""]
            else:
                yield [image.file, *[""] * len(self.names), image.error]


def require_an_answer(answers: Sequence[object]) -> None:
    failures = [answer for answer in answers if isinstance(answer, Failure)]
    if len(failures) == len(answers):
        message = " ".join(f"{each.file or 'The body'}: {each.error}" for each in failures[:5])
        raise Unreadable(message, [each.error for each in failures])


def feature_query(
    descriptors: Any, colour: str | None, intensity_range: tuple[float, float] | None, frame: int | None
) -> dict[str, Any]:
    """The options of a request for vectors, in the form that a URL's query takes."""
    choices = [descriptors] if isinstance(descriptors, str | Mapping) else descriptors
    ends = [np.format_float_positional(float(end), trim="-") for end in intensity_range or ()]
    query = {
        "descriptor": [each if isinstance(each, str) else json.dumps(dict(each)) for each in choices],
        "colour": colour,
        "intensity_range": ",".join(ends) or None,
        "frame": frame,
    }
    return {name: value for name, value in query.items() if value is not None}
