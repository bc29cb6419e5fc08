"""The shapes that many requests and replies share."""

from datetime import datetime
from typing import Annotated, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")

_NAME = r"[A-Za-z0-9_][A-Za-z0-9._-]{0,99}"
NAME_PATTERN = rf"^{_NAME}$"
REFERENCE_PATTERN = rf"^{_NAME}(@[1-9][0-9]{{0,8}})?$"
TEXT_PATTERN = r"^[^\x00-\x1f]*$"

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Reference = Annotated[str, Field(pattern=REFERENCE_PATTERN)]
Text = Annotated[str, Field(pattern=TEXT_PATTERN, max_length=200)]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="The same seed and inputs give the same result.")]


def split_reference(reference: str) -> tuple[str, int | None]:
    """ "colon@3" is ("colon", 3), and "colon" is ("colon", None)."""
    name, _, version = reference.partition("@")
    return name, int(version) if version else None


class Request(BaseModel):
    """A misspelt field is an error, not a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True, use_attribute_docstrings=True)


class Created(Reply):
    created_at: datetime
    created_by: str
    """The name of the API key."""


class Paging(BaseModel):
    limit: int = Field(default=100, ge=1, le=1000, description="The most items to return.")
    offset: int = Field(default=0, ge=0, lt=2**31, description="How many items to pass over.")


class Page(Reply, Generic[T]):
    items: list[T]
    total: int
    """How many items there are on all pages."""

    def part(self, paging: Paging) -> Self:
        """One page of a list that is held whole."""
        return self.model_copy(update={"items": self.items[paging.offset :][: paging.limit]})
