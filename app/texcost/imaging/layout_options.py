"""What the sender of an upload can say about its labels and groups."""

import time
from collections.abc import Sequence
from typing import Annotated, Self

import regex
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from texcost.errors import LimitExceeded
from texcost.labels import clean_label

PATTERN_SECONDS = 2.0
"""For all the paths of one request."""
_MAX_PATTERN_LENGTH = 100_000


class LayoutOptions(BaseModel):
    """How to label and group the images of an upload. A label table's rows come before these."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    label: Annotated[str, AfterValidator(clean_label)] | None = None
    """The class of every image sent, in place of its folder."""
    label_level: int | None = Field(default=None, ge=-64, le=64)
    """Which folder of a path is the class: 1 is the top one, and -1 the one that holds the image."""
    group: Annotated[str, AfterValidator(clean_label)] | None = None
    """The patient, slide or part that every image sent comes from. No split divides a group."""
    group_pattern: str | None = Field(default=None, min_length=1, max_length=500)
    """A regular expression searched in each path. Its first capture (or whole match) is the group."""
    label_pattern: str | None = Field(default=None, min_length=1, max_length=500)
    """A regular expression searched in each path. Its first capture (or whole match) is the class."""
    file_column: str | None = Field(default=None, min_length=1, max_length=200)
    """The heading of the label table's column that names the images."""
    label_column: str | None = Field(default=None, min_length=1, max_length=200)
    """The heading of the label table's column that holds the classes."""
    group_column: str | None = Field(default=None, min_length=1, max_length=200)
    """The heading of the label table's column that holds the groups."""
    background: Annotated[str, AfterValidator(clean_label)] | None = None
    """The class of an image that has no other label and whose annotation is empty."""

    @field_validator("group_pattern", "label_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            if pattern.startswith("--") and "\r\n" in pattern:
                raise ValueError("curl -F takes a leading ( for a nested form; send it with --form-string")
            if _written_out_length(pattern) > _MAX_PATTERN_LENGTH:
                raise ValueError("its {n} counts are too large; use + or * in their place")
            try:
                regex.compile(pattern)
            except (regex.error, RecursionError) as error:
                raise ValueError(f"{pattern!r:.80} is not a regular expression: {error}") from error
        return pattern

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.label_level == 0:
            raise ValueError("label_level counts from 1 for the top folder, or from -1 for the image's own")
        if (
            len(given := [name for name in ("label", "label_level", "label_pattern") if getattr(self, name)])
            > 1
        ):
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        if self.group is not None and self.group_pattern is not None:
            raise ValueError("give group or group_pattern, not both")
        return self

    @property
    def headings(self) -> dict[str, str]:
        """By column, those that were given."""
        given = {"file": self.file_column, "label": self.label_column, "group": self.group_column}
        return {column: heading for column, heading in given.items() if heading}

    @property
    def states_labels(self) -> bool:
        return bool(self.label or self.label_level or self.label_pattern)


def _written_out_length(pattern: str) -> int:
    """An upper bound. Compiling writes counted repeats out in full, and no timeout covers that."""
    length = 0
    for before, count in regex.findall(r"(?<=(.))\{([\d\s]+)", pattern, regex.DOTALL):
        times = max(int("".join(count.split()) or 1), 1)
        may_hold_repeats = before in ")}" or regex.search(r"\(\?[\w-]*x", pattern)
        length = max(length, 1) * times if may_hold_repeats else length + times
    return length


def captures(option: str, pattern: str | None, paths: Sequence[str]) -> dict[str, slice]:
    """For each path in which the pattern finds some text, where that is."""
    if pattern is None:
        return {}
    compiled = regex.compile(pattern)
    found, seconds_left = {}, PATTERN_SECONDS
    for path in paths:
        start = time.thread_time()
        try:
            match = compiled.search(path, timeout=max(seconds_left, 1e-9))
        except TimeoutError as error:
            raise LimitExceeded(
                f"{option} took over {PATTERN_SECONDS:g} seconds, reaching {path!r}. Simplify it."
            ) from error
        seconds_left -= time.thread_time() - start
        if match:
            numbers = range(1, compiled.groups + 1) or [0]
            if (number := next((each for each in numbers if (match[each] or "").strip()), None)) is not None:
                found[path] = slice(*match.span(number))
    return found
