"""What is said of each image that is sent along: its decision, its vector, or why it has none."""

from collections.abc import Iterator, Sequence

from texcost.errors import Unreadable
from texcost.evaluation.result import Result
from texcost.imaging.intake import Intake


class Prediction(Result):
    file: str | None
    """The file's name, if it had one."""
    sha256: str | None
    """Of the file's bytes, or of the pixels where an array was given."""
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


class Failure(Result):
    file: str | None
    error: str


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
