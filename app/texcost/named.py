"""Choices, such as descriptors and methods, that are given by name or as an object with options."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError


class Named(BaseModel):
    """A choice and its options. A subclass narrows the name: `name: Literal["lbp"] = "lbp"`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    name: str


def name_of(kind: type[Named]) -> str:
    return str(kind.model_fields["name"].default)


def by_name(*classes: type[Named]) -> Any:
    """The type of a field that holds one of `classes`, given as "lbp" or as {"name": "lbp", "radii": [1]}."""
    names = tuple(name_of(kind) for kind in classes)
    known = ", ".join(names)

    def as_object(choice: object) -> object:
        if isinstance(choice, classes):
            return choice
        options = choice if isinstance(choice, Mapping) else {"name": choice}
        if "name" not in options:
            raise ValueError(f'the object needs a "name", one of: {known}')
        if options["name"] not in names:
            raise ValueError(f"unknown name {options['name']!r:.80}; choose one of: {known}")
        return options

    objects: Any = Annotated[reduce(or_, classes), Field(discriminator="name")]
    bare_names: Any = Literal[names]
    return Annotated[objects, BeforeValidator(as_object, json_schema_input_type=bare_names | objects)]


def explain(error: ValidationError) -> str:
    """One sentence per fault, each saying where it lies, what is wrong and what was given."""
    return explain_faults(error.errors())


def explain_faults(faults: Sequence[Mapping[str, Any]]) -> str:
    return " ".join(map(_sentence, faults[:10]))


def _sentence(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "extra_forbidden":
        problem = "there is no such option"
    elif fault["type"] == "missing":
        problem = "a value is required"
    elif fault["type"] == "value_error":
        problem = str(fault["ctx"]["error"]).rstrip(".")
    else:
        problem = f"{fault['msg'][0].lower()}{fault['msg'][1:]} (got {fault['input']!r:.80})"
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: {problem}." if place else f"{problem[:1].upper()}{problem[1:]}."
