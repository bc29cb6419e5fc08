"""The descriptors and methods on offer, with their options."""

import inspect
from functools import cache

from texcost.descriptors.base import Descriptor
from texcost.descriptors.catalogue import DESCRIPTORS
from texcost.errors import InvalidInput
from texcost.learning.catalogue import METHODS
from texcost.learning.method import Method
from texcost.service.replies import DescriptorEntry, Entry
from texcost.service.vocabulary import Page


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
