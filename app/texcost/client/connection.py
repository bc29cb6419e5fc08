"""Sending one request: its key, its retries, and its problem document as an exception."""

import json
import random
import shutil
import time
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from texcost import errors
from texcost.client.address import api_key, is_loopback, server_url
from texcost.named import explain
from texcost.service.vocabulary import Page

T = TypeVar("T")
ReplyType = TypeVar("ReplyType", bound=BaseModel)

_KINDS: dict[int, type[errors.TexcostError]] = {
    400: errors.InvalidInput,
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    408: errors.Busy,
    409: errors.Conflict,
    413: errors.LimitExceeded,
    422: errors.InvalidInput,
    503: errors.Busy,
}
_NO_KEY = (
    "The server needs an API key. Set TEXCOST_API_KEY or, for a server on this machine, "
    "set TEXCOST_DATA_DIR to its data folder."
)
_GATEWAY_FAULTS = (502, 503, 504)
_LONGEST_PAUSE = 5.0


class Unreachable(errors.TexcostError):
    """No answer came from the server."""


class ServerError(errors.TexcostError):
    """The server failed, or what answered is not a texcost server."""


class Connection:
    def __init__(
        self, url: str | None, key: str | None, patience: float, timeout: float, **options: Any
    ) -> None:
        self.url, self.patience, self._has_answered = server_url(url), patience, False
        key = api_key(key, self.url)
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
            # A proxy named in the environment must not see a local server's key.
            **{"trust_env": not is_loopback(self.url), **options},
        )

    def send(self, method: str, path: str, *, repeatable: bool = False, **request: Any) -> httpx.Response:
        """`repeatable` says that doing it twice is the same as once, so that a lost reply can be retried."""
        request["params"] = given(**request.get("params", {}))

        def attempt() -> httpx.Response:
            return self._accept(self.http.request(method, path, **request))

        return self._retried(attempt, repeatable or method in ("GET", "PUT"))

    def ask(self, kind: type[ReplyType], method: str, path: str, **request: Any) -> ReplyType:
        return self.parse(kind, self.send(method, path, **request).content)

    def parse(self, kind: type[ReplyType], content: bytes) -> ReplyType:
        try:
            return kind.model_validate_json(content)
        except ValidationError as error:
            raise ServerError(
                f"The reply from {self.url} is not what this texcost expects. Check the URL, and that the "
                f"server has the same version. {explain(error):.300}"
            ) from None

    def pages(self, kind: type[ReplyType], path: str, /, **query: Any) -> Iterator[ReplyType]:
        page_type: type[Page[ReplyType]] = Page[kind]  # type: ignore[valid-type]
        offset = 0
        while True:
            page = self.ask(page_type, "GET", path, params={"limit": 1000, "offset": offset, **query})
            yield from page.items
            offset += len(page.items)
            if not page.items or offset >= page.total:
                return

    def download(self, path: str, destination: str | PathLike[str]) -> Path:
        """The destination is touched only once the whole file has arrived."""

        def attempt() -> Path:
            with self.http.stream("GET", path) as response, TemporaryFile() as spool:
                spool.writelines(self._accept(response).iter_bytes())
                spool.seek(0)
                with Path(destination).open("wb") as file:
                    shutil.copyfileobj(spool, file)
            return Path(destination)

        return self._retried(attempt, repeatable=True)

    def events(self, path: str) -> Iterator[bytes]:
        """The data of each server-sent event. If the stream breaks, they just end."""
        try:
            with self.http.stream("GET", path) as response:
                unfinished = b""
                for chunk in response.iter_bytes() if response.is_success else ():
                    # iter_lines would also break at U+2028, which JSON may hold.
                    *lines, unfinished = (unfinished + chunk).split(b"\n")
                    yield from (line[5:] for line in lines if line.startswith(b"data:"))
        except httpx.TransportError:
            return

    def _accept(self, response: httpx.Response) -> httpx.Response:
        self._has_answered = True
        if not response.is_success:
            response.read()
            response.raise_for_status()
        return response

    def _retried(self, attempt: Callable[[], T], repeatable: bool) -> T:
        deadline, backoff = None, 0.1
        while True:
            error: errors.TexcostError
            try:
                return attempt()
            except httpx.HTTPStatusError as refusal:
                response = refusal.response
                error, asked = self._problem(response), response.headers.get("retry-after", "")
                # texcost's own 408 or 503 means that nothing was done. A gateway's does not.
                again = isinstance(error, errors.Busy) or (
                    repeatable and response.status_code in _GATEWAY_FAULTS
                )
            except httpx.RequestError as fault:
                unsent = isinstance(fault, httpx.ConnectError | httpx.ConnectTimeout)
                advice = "Is it running?" if unsent else "The request may or may not have been carried out."
                cause = str(fault).rstrip(".") or type(fault).__name__
                error, asked = Unreachable(f"No answer from the server at {self.url} ({cause}). {advice}"), ""
                # A server that was never there is a wrong URL, not a restart.
                again = self._has_answered if unsent else repeatable
            pause = (int(asked) if asked.isdecimal() else backoff) * random.uniform(1, 1.25)
            deadline = deadline or time.monotonic() + self.patience
            if not again or time.monotonic() + pause > deadline:
                raise error
            time.sleep(pause)
            backoff = min(2 * backoff, _LONGEST_PAUSE)

    def _problem(self, response: httpx.Response) -> errors.TexcostError:
        status = response.status_code
        error: errors.TexcostError
        try:
            problem = json.loads(response.content)
            detail, request_id = problem["detail"], problem["request_id"]
        except (ValueError, KeyError, TypeError):
            moved = f" It points to {response.headers['location']}." if response.has_redirect_location else ""
            error = ServerError(
                f"{self.url} answered {status} {response.reason_phrase}, and not as texcost does.{moved} "
                "Check the URL, and any proxy before the server."
            )
        else:
            if status == 401 and "authorization" not in self.http.headers:
                error = errors.Unauthorized(_NO_KEY)
            elif reasons := problem.get("reasons"):
                error = errors.Unreadable(detail, reasons)
            elif status in _KINDS:
                error = _KINDS[status](detail)
            else:
                error = ServerError(f"{detail} ({request_id})")
            error.request_id = request_id
        error.status = status
        return error


def route(*segments: str) -> str:
    """A path under /api/v1. Whatever a name holds, it cannot reach another route."""
    for segment in segments:
        if segment in ("", ".", "..") or "/" in segment or not segment.isprintable():
            raise errors.InvalidInput(f"{segment!r} is not a name. Use letters, digits, '.', '_' and '-'.")
    return "/".join(["/api/v1", *(quote(segment, safe="@") for segment in segments)])


def given(**options: Any) -> dict[str, Any]:
    """Those that are not None, so that the server's defaults apply to the rest."""
    return {name: value for name, value in options.items() if value is not None}
