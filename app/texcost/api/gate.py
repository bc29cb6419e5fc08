"""What every request passes first: its id, its key, and its line in the log and the metrics."""

import asyncio
import logging
import re
import time
import uuid

from anyio import to_thread
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from texcost.api.metrics import record
from texcost.api.problems import problem_for
from texcost.errors import Busy, Unauthorized
from texcost.service.keys import Caller, Keyring

log = logging.getLogger("texcost.requests")

PROBES = ("/healthz", "/readyz")
_OPEN_PAGES = {*PROBES, "/", "/docs", "/openapi.json", "/favicon.ico"}
_OPEN_FOLDERS = ("/docs/assets/", "/console/")
"""Files of the package itself. None holds any data."""
_REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


class Gate:
    """Middleware rather than a dependency, since FastAPI reads the whole body before a dependency runs."""

    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app, self._keyring = app, keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers, path, status = time.perf_counter(), Headers(scope=scope), scope["path"], 0
        offered = headers.get("x-request-id", "")
        scope["request_id"] = request_id = offered if _REQUEST_ID.fullmatch(offered) else uuid.uuid4().hex

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = (b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message["headers"], *marks]
            await send(message)

        try:
            if path not in _OPEN_PAGES and not path.startswith(_OPEN_FOLDERS):
                scope["caller"] = await self._caller(headers)
            await self._app(scope, receive, send_marked)
        except ClientDisconnect:
            status = 499
        except asyncio.CancelledError:
            # uvicorn would answer 500, though the same request can succeed on another server.
            if not status:
                stopping = Busy("The server is stopping. Send the request again.")
                await problem_for(stopping, scope)(scope, receive, send_marked)
            raise
        except Exception as error:
            if status:
                raise
            await problem_for(error, scope)(scope, receive, send_marked)
        finally:
            if path not in PROBES:
                _account(scope, status, time.perf_counter() - started)

    async def _caller(self, headers: Headers) -> Caller:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise Unauthorized("Send an API key in the header 'Authorization: Bearer KEY'.")
        return self._keyring.remembered(secret) or await to_thread.run_sync(self._keyring.look_up, secret)


def _account(scope: Scope, status: int, seconds: float) -> None:
    record(getattr(scope.get("route"), "name", "none"), status, seconds)
    facts = {
        "request_id": scope["request_id"],
        "method": scope["method"],
        "path": scope["path"],
        "status": status,
        "milliseconds": round(seconds * 1000, 1),
        "key": getattr(scope.get("caller"), "name", None),
    }
    log.info("request", extra=facts)
