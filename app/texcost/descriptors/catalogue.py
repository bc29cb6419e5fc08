"""The table of descriptors, and how one is chosen."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from texcost.descriptors.base import Descriptor
from texcost.descriptors.bit import Bit, Ebit
from texcost.descriptors.colour import Colour
from texcost.descriptors.completed_lbp import CompletedLbp
from texcost.descriptors.compound_lbp import CompoundLbp
from texcost.descriptors.cooccurrence import Glcm, Haralick
from texcost.descriptors.filter_bank import FilterBank
from texcost.descriptors.lbp import Lbp
from texcost.descriptors.pretrained import Pretrained
from texcost.errors import InvalidInput
from texcost.named import by_name, explain

DESCRIPTORS: dict[str, type[Descriptor]] = {
    "lbp": Lbp,
    "compound-lbp": CompoundLbp,
    "glcm": Glcm,
    "haralick": Haralick,
    "bit": Bit,
    "ebit": Ebit,
    "completed-lbp": CompletedLbp,
    "colour": Colour,
    "filter-bank": FilterBank,
    "pretrained": Pretrained,
}

if TYPE_CHECKING:
    AnyDescriptor = Descriptor
else:
    AnyDescriptor = by_name(*DESCRIPTORS.values())

DescriptorSpec = str | Mapping[str, object] | Descriptor

_ADAPTER: TypeAdapter[Descriptor] = TypeAdapter(AnyDescriptor)


def parse_descriptor(spec: DescriptorSpec) -> Descriptor:
    """The descriptor that a name, an object of options or such an object's JSON stands for."""
    try:
        return _parse_text(spec) if isinstance(spec, str) else _ADAPTER.validate_python(spec)
    except ValidationError as error:
        raise InvalidInput(f"The descriptor is not valid. {explain(error)}") from None


@lru_cache(maxsize=64)
def _parse_text(spec: str) -> Descriptor:
    return _ADAPTER.validate_json(spec) if spec.lstrip().startswith("{") else _ADAPTER.validate_python(spec)
