"""The one exception family. Each message names the file, the value and the remedy where it has them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class TexcostError(Exception):
    """Something that the caller can put right."""

    status: int | None = None
    request_id: str | None = None
    """The client sets these two from the server's reply."""


class InvalidInput(TexcostError, ValueError):
    """The input is malformed, ambiguous, or does not fit the rest of the request."""


class LimitExceeded(InvalidInput):
    """The input is past a stated limit. The message names the setting."""


class NothingInside(InvalidInput):
    """Every pixel of an image lies outside its mask."""


class Unreadable(InvalidInput):
    """Not one of the images could be used. `reasons` says why, for each in order."""

    def __init__(self, message: str, reasons: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.reasons = list(reasons)


class NotFound(TexcostError):
    """Nothing is stored under that name."""


class Conflict(TexcostError):
    """The request is sound, but what is stored forbids it."""


class Unauthorized(TexcostError):
    """The API key is missing or unknown."""


class Forbidden(TexcostError):
    """The API key's role does not allow the request."""


class Busy(TexcostError):
    """There is no capacity just now. The same request may succeed shortly."""


@contextmanager
def about(file: str) -> Iterator[None]:
    """Put the file's name before the message of any fault in the input."""
    try:
        yield
    except InvalidInput as error:
        raise type(error)(f"{file}: {error}") from None
