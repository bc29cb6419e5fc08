"""The guards on a body as it arrives: its size, its silences, and the memory that all bodies hold."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message, Receive

from texcost.service.settings import Settings
from texcost.service.spool import UNSPOOLED_BYTES

_MOST_HELD_BYTES = 256 << 20
_FREE_BYTES = 64 << 10
"""A body that holds no more than its connection's own buffer is never turned away."""
_PARSED_JSON = 16
"""How many times its text a JSON body may take, as Python objects."""


class Bodies:
    """Those of one process. Refusals are `HTTPException`s, as FastAPI turns any other into a bare 400."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._held = settings, 0

    @contextmanager
    def guarded(self, request: Request, limit: str) -> Iterator[Receive]:
        """What to read the body from. `limit` names the setting that bounds it."""
        most, silence = getattr(self._settings, limit), self._settings.upload_silence_seconds
        received = held = 0

        def admit(size: int) -> None:
            nonlocal held
            if size > most:
                raise HTTPException(413, f"The body is larger than TEXCOST_{limit.upper()}, {most:,} bytes.")
            wanted = size * _PARSED_JSON if limit == "max_json_bytes" else min(size, UNSPOOLED_BYTES)
            if wanted > max(held, _FREE_BYTES):
                if (others := self._held - held) and others + wanted > _MOST_HELD_BYTES:
                    raise HTTPException(503, "Too many large requests are under way. Try again shortly.")
                self._held, held = others + wanted, wanted

        async def receive() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout(silence):
                    message = await request.receive()
            except TimeoutError:
                detail = f"The body stopped for TEXCOST_UPLOAD_SILENCE_SECONDS, {silence:g}. Send it again."
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            admit(received := received + len(message.get("body", b"")))
            return message

        try:
            admit(int(request.headers.get("content-length", 0)))
            yield receive
        finally:
            self._held -= held
