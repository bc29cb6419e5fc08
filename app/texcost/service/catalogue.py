"""The descriptors and methods on offer, with their options."""

import inspect
from functools import cache
from typing import Any

from texcost.descriptors.base import Descriptor
from texcost.descriptors.catalogue import DESCRIPTORS
from texcost.errors import InvalidInput
from texcost.learning.catalogue import METHODS
from texcost.learning.method import Method
from texcost.service.vocabulary import Page, Reply


class Entry(Reply):
    name: str
    description: str
    citation: str
    defaults: dict[str, Any]
    options: dict[str, Any]
    """The JSON Schema of the object that chooses it."""
    unavailable: str | None
    """Why it cannot be used on this server, if it cannot."""


class DescriptorEntry(Entry):
    lengths: dict[str, int] | None
    """The vector's length with default options, for `gray` and `colour` images. Null if a network decides."""


@cache
def descriptors() -> Page[DescriptorEntry]:
    items = []
    for kind in DESCRIPTORS.values():
        default = kind.model_validate({})
        lengths = None
        if default.name != "pretrained":
            lengths = {"gray": len(default.names(1)), "colour": len(default.names(3))}
        items.append(DescriptorEntry(**dict(_entry(default)), lengths=lengths))
    return Page[DescriptorEntry](items=items, total=len(items))


@cache
def methods() -> Page[Entry]:
    return Page[Entry](
        items=[_entry(kind.model_validate({})) for kind in METHODS.values()], total=len(METHODS)
    )


def _entry(default: Descriptor | Method) -> Entry:
    unavailable = None
    try:
        default.check() if isinstance(default, Descriptor) else default.check(1)
    except InvalidInput as error:
        unavailable = str(error)
    return Entry(
        name=default.name,
        description=inspect.getdoc(type(default)) or "",
        citation=default.citation,
        defaults=default.model_dump(mode="json"),
        options=default.model_json_schema(),
        unavailable=unavailable,
    )
