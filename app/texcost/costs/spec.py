"""What mistakes cost, as the user states it: by label, before any dataset is known."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from texcost.arrays import Floats
from texcost.costs.dominance import never_cheapest
from texcost.errors import InvalidInput
from texcost.labels import clean_label, label_key

MAX_CLASSES = 2_000
MAX_COST = 1e15
_UNNAMED = ("", " ")
_ROUNDING = 0.011
"""How far from 1 a full set of priors may sum, so that 0.33, 0.33, 0.33 passes."""


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a number")
    return value


Label = Annotated[str, AfterValidator(clean_label)]
Cost = Annotated[float, Field(ge=0, le=MAX_COST), BeforeValidator(_not_boolean)]
Share = Annotated[float, Field(gt=0, le=1), BeforeValidator(_not_boolean)]

_ONE_ERROR = Field(fail_fast=True)
"""An error for every bad item would take a thousand times the memory of the request."""

_CONFIG = ConfigDict(
    frozen=True,
    extra="forbid",
    allow_inf_nan=False,
    coerce_numbers_to_str=True,
    use_attribute_docstrings=True,
)


class Mistake(BaseModel):
    """The cost of one decision for one true class."""

    model_config = _CONFIG

    true: Label
    """The class that the image belongs to."""
    predicted: Label
    """The class that is decided."""
    cost: Cost


class CostSpec(BaseModel):
    """What each mistake costs. With nothing given, every mistake costs 1."""

    model_config = _CONFIG | ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "class_costs": {"tumor": 10},
                    "mistakes": [{"true": "tumor", "predicted": "complex", "cost": 3}],
                }
            ]
        }
    )

    default: Cost = 1.0
    """The cost of a mistake that nothing else prices."""
    class_costs: Annotated[dict[Label, Cost], _ONE_ERROR] = {}
    """The cost of missing each class, whatever is decided in its place."""
    mistakes: Annotated[tuple[Mistake, ...], _ONE_ERROR] = ()
    """Costs of single mistakes. They override the other fields."""
    classes: Annotated[tuple[Label, ...], _ONE_ERROR] | None = None
    """The labels of the rows and columns of `matrix`."""
    matrix: Annotated[tuple[Annotated[tuple[Cost, ...], _ONE_ERROR], ...], _ONE_ERROR] | None = None
    """Every cost, as `matrix[true][predicted]`. It must cover every class of the dataset."""
    review: Cost | None = None
    """The cost of sending an image to a person. A prediction says `review` where that is cheaper."""
    priors: Annotated[dict[Label, Share], _ONE_ERROR] = {}
    """Class shares in deployment. The other classes share the rest as they did in training."""
    min_recall: Annotated[dict[Label, Share], _ONE_ERROR] = {}
    """A class's costs are raised until this recall is assured on new images, as far as its images allow."""

    @field_validator("class_costs", "priors", "min_recall", mode="before")
    @classmethod
    def _keys_stay_distinct(cls, given: Any) -> Any:
        if isinstance(given, dict):
            _refuse_repeats(repr(clean_label(str(label))) for label in given)
        return given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self._labels()) > MAX_CLASSES:
            raise ValueError(f"the costs name {len(self._labels())} classes; the most is {MAX_CLASSES}")
        _refuse_repeats(f"the mistake {each.true!r} taken for {each.predicted!r}" for each in self.mistakes)
        if sum(self.priors.values()) > 1 + _ROUNDING:
            raise ValueError(f"priors are shares of 1, but these sum to {sum(self.priors.values()):g}")
        if self.classes is None and self.matrix is None:
            return self
        if self.classes is None or self.matrix is None:
            raise ValueError("give classes and matrix together: classes labels the rows and columns")
        if self.class_costs or self.default != 1:
            raise ValueError("matrix already prices every mistake, so leave out class_costs and default")
        count = len(self.classes)
        if count < 2:
            raise ValueError("a matrix needs at least two classes")
        _refuse_repeats(f"the class {label!r}" for label in self.classes)
        if len(self.matrix) != count:
            raise ValueError(f"matrix has {len(self.matrix)} rows for {count} classes")
        for label, row in zip(self.classes, self.matrix, strict=True):
            if len(row) != count:
                raise ValueError(f"the matrix row for {label!r} has {len(row)} costs for {count} classes")
        self.matrix_for(self.classes)
        return self

    def matrix_for(self, classes: Sequence[str]) -> Floats:
        """(true, predicted) costs in the order of `classes`. Checks every label that the costs name."""
        self.priors_for(classes, np.ones(len(classes)))
        class_indices(self.min_recall, classes, "min_recall")
        return self._matrix(classes)

    def priors_for(self, classes: Sequence[str], shares: Floats) -> Floats | None:
        """Deployment shares of all `classes`, given their `shares` in training. None without priors."""
        if not self.priors:
            return None
        named = class_indices(self.priors, classes, "priors")
        total = sum(self.priors.values())
        priors = np.array(shares, dtype=np.float64)
        priors[named] = 0
        if len(named) == len(classes):
            if abs(total - 1) > _ROUNDING:
                raise InvalidInput(f"priors names every class, so it must sum to 1, not {total:g}.")
        elif total > 1 - 1e-9:
            others = _listed([label for index, label in enumerate(classes) if index not in named])
            raise InvalidInput(f"priors sums to {total:g} and leaves no share for {others}. Lower it.")
        elif priors.any():
            priors *= (1 - total) / priors.sum()
        priors[named] = list(self.priors.values())
        return priors / float(priors.sum())

    def dearest_mistake(self) -> str:
        """A sentence by which the user can see that rows and columns were read the right way round."""
        labels, matrix = self._own_matrix()
        wrong = ~np.eye(len(labels), dtype=bool)
        dearest = matrix[wrong].max()
        if matrix[wrong].min() == dearest:
            among = "" if self.classes or dearest == self.default else f" among {_listed(labels)}"
            return f"Every mistake{among} costs {dearest:.15g}."
        ties = wrong & (matrix == dearest)
        true, predicted = np.argwhere(ties)[0]
        whole_row = ties[true].sum() == len(labels) - 1 > 1
        decided = "any other class" if whole_row else _spoken(labels[predicted])
        return (
            f"The dearest mistake is deciding {decided} when the true class is "
            f"{_spoken(labels[true])}: it costs {dearest:.15g}."
        )

    def rewards_mistakes(self) -> bool:
        """Whether being always right costs more than guessing, as with counts or gains taken for costs."""
        _, matrix = self._own_matrix()
        return bool(np.trace(matrix) > matrix.mean(axis=1).sum() * (1 + 1e-9))

    def warnings(self) -> list[str]:
        """What is allowed, but probably not meant."""
        labels, matrix = self._own_matrix()
        if (matrix == matrix[:, :1]).all():
            return ["No decision costs more than another, so the likeliest class is always chosen."]
        found = []
        if useless := [labels[index] for index in never_cheapest(matrix) if labels[index] not in _UNNAMED]:
            found.append(
                f"{_listed(useless)} can never be the cheapest decision: another class always costs no more."
            )
        if upside_down := [labels[index] for index in np.flatnonzero(matrix.diagonal() > matrix.min(axis=1))]:
            found.append(
                f"For {_listed(upside_down)}, the right decision costs more than a wrong one. "
                "Check that the figures are costs, not gains or counts."
            )
        if self.review is not None and self.review >= max(matrix.max(), self.default * (not self.classes)):
            found.append(f"No image will be sent for review: at {self.review:g}, no mistake costs more.")
        if self.review is not None and self.review <= matrix.min():
            found.append(f"Nearly every image will be sent for review: at {self.review:g}, it is cheapest.")
        spellings = Counter(map(label_key, labels))
        if alike := [label for label in labels if label not in _UNNAMED and spellings[label_key(label)] > 1]:
            found.append(f"{_listed(alike)} differ only in case or spacing. Use one spelling for one class.")
        return found

    def _labels(self) -> list[str]:
        pairs = (label for mistake in self.mistakes for label in (mistake.true, mistake.predicted))
        return list(dict.fromkeys([*(self.classes or ()), *self.class_costs, *pairs]))

    def _own_matrix(self) -> tuple[list[str], Floats]:
        """The costs among the classes named here, with blank labels for others that the dataset may have."""
        labels = list(self.classes or self._labels())
        count = len(labels)
        seems_whole = self.classes or len(self.class_costs) > 1 or len(self.mistakes) >= count * (count - 1)
        if count < 2 or not seems_whole:
            labels += _UNNAMED if count == 0 else _UNNAMED[:1]
        return labels, self._matrix(labels)

    def _matrix(self, classes: Sequence[str]) -> Floats:
        costs = np.full((len(classes), len(classes)), self.default)
        for index, cost in zip(
            class_indices(self.class_costs, classes, "class_costs"), self.class_costs.values(), strict=True
        ):
            costs[index] = cost
        np.fill_diagonal(costs, 0)
        if self.classes:
            order = class_indices(self.classes, classes, "The cost matrix")
            if omitted := [classes[index] for index in sorted(set(range(len(classes))) - set(order))]:
                raise InvalidInput(
                    f"The cost matrix omits {_listed(omitted)}. Add a row and a column for each."
                )
            costs[np.ix_(order, order)] = self.matrix
        trues = _find([mistake.true for mistake in self.mistakes], classes, "mistakes")
        decided = _find([mistake.predicted for mistake in self.mistakes], classes, "mistakes")
        _refuse_repeats(
            f"The mistake {classes[i]!r} taken for {classes[j]!r}"
            for i, j in zip(trues, decided, strict=True)
        )
        costs[trues, decided] = [mistake.cost for mistake in self.mistakes]
        return costs


def class_indices(labels: Iterable[str], classes: Sequence[str], field: str) -> list[int]:
    """Where each label is among `classes`. No class may be named twice. Messages start with `field`."""
    indices = _find(labels, classes, field)
    _refuse_repeats(f"{field}: the class {classes[index]!r}" for index in indices)
    return indices


def _find(labels: Iterable[str], classes: Sequence[str], field: str) -> list[int]:
    exact = {label: index for index, label in enumerate(classes)}
    keys = [label_key(label) for label in classes]
    indices = []
    for label in labels:
        if label in exact:
            indices.append(exact[label])
        elif keys.count(label_key(label)) == 1:
            indices.append(keys.index(label_key(label)))
        else:
            holding = [key for key in keys if label_key(label) in key]
            nearest = get_close_matches(label_key(label), keys, n=1, cutoff=0.5) or holding
            hint = f" Did you mean {classes[keys.index(nearest[0])]!r}?" if nearest else ""
            raise InvalidInput(
                f"{field} names {label!r}, which is not a class.{hint} The classes are {_listed(classes)}."
            )
    return indices


def _refuse_repeats(things: Iterable[str]) -> None:
    for thing, count in Counter(things).items():
        if count > 1:
            raise InvalidInput(f"{thing} is repeated. Give it once.")


def _listed(labels: Sequence[str], most: int = 20) -> str:
    shown = ", ".join(map(repr, labels[:most]))
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most} more"


def _spoken(label: str) -> str:
    return "another class" if label in _UNNAMED else repr(label)
