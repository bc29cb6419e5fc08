"""Every error, rendered once, as an RFC 9457 problem document."""

import json
import logging
from collections.abc import Mapping, MutableMapping
from http import HTTPStatus
from typing import Any

import cv2
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from texcost import errors
from texcost.named import explain_faults
from texcost.service.core import OUTAGES
from texcost.service.vocabulary import NAME_PATTERN, REFERENCE_PATTERN, TEXT_PATTERN

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[Exception], int] = {
    errors.LimitExceeded: 413,
    errors.InvalidInput: 422,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.Busy: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}
_NAME_RULE = "a name is up to 100 letters, digits, '.', '_' and '-', and starts with neither '.' nor '-'"
_PATTERN_WORDS = {
    NAME_PATTERN: _NAME_RULE,
    REFERENCE_PATTERN: f"{_NAME_RULE}; a version follows as in colon@3",
    TEXT_PATTERN: "control characters are not allowed",
}


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    request_id: str
    reasons: list[str] = Field(
        default=[], description="Where no image could be used: why, for each in order."
    )


def problem_for(error: Exception, scope: MutableMapping[str, Any]) -> Response:
    headers: Mapping[str, str] = {}
    if isinstance(error, errors.TexcostError):
        status, detail = next(code for kind, code in _STATUSES.items() if isinstance(error, kind)), str(error)
    elif isinstance(error, RequestValidationError):
        status, detail = 422, _explain(error)
    elif isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers or {}
        if status in (404, 405):
            detail = (
                f"There is no route {scope['method']} {scope['path']:.200}. The routes are listed at /docs."
            )
    elif isinstance(error, MemoryError) or (
        isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem
    ):
        log.error("Out of memory", exc_info=error, extra={"request_id": scope["request_id"]})
        status, detail = 503, "The server ran out of memory. Try again, or lower TEXCOST_MAX_BYTES_IN_FLIGHT."
    elif isinstance(error, OUTAGES):
        log.error("Storage failed", exc_info=error, extra={"request_id": scope["request_id"]})
        status, detail = 503, "The database or the blob store is down or full. Send the request again later."
    else:
        log.error("A request failed", exc_info=error, extra={"request_id": scope["request_id"]})
        status, detail = 500, "An internal error occurred. The server's log has it under this request id."
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    if isinstance(error, errors.Unreadable):
        body["reasons"] = error.reasons
    text = json.dumps(body | {"request_id": scope["request_id"]})
    return Response(text, status, {**_HEADERS.get(status, {}), **headers}, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    """Other exceptions reach the gate, which calls `problem_for` too."""

    async def handle(request: Request, error: Exception) -> Response:
        return problem_for(error, request.scope)

    for kind in errors.TexcostError, RequestValidationError, HTTPException:
        app.add_exception_handler(kind, handle)


def _explain(error: RequestValidationError) -> str:
    faults = []
    for fault in error.errors()[:10]:
        place = fault["loc"][1:] or fault["loc"]
        if fault["type"] == "json_invalid":
            return f"The body is not valid JSON: {fault['ctx']['error']}, at character {place[0]}."
        if isinstance(fault.get("input"), bytes):
            return "The body must be JSON, sent with 'Content-Type: application/json'. With curl, use --json."
        rule = _PATTERN_WORDS.get(fault.get("ctx", {}).get("pattern"), fault["msg"])
        faults.append({**fault, "loc": place, "msg": rule})
    return explain_faults(faults)
