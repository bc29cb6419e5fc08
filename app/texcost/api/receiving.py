"""The guards on a body as it arrives: its size, its silences, and the memory that all bodies hold."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message, Receive

from texcost.service.settings import Settings
from texcost.service.spool import UNSPOOLED_BYTES

_MOST_HELD_BYTES = 256 << 20
"""For each key, so that one whose requests linger turns away none but its own."""
_FREE_BYTES = 64 << 10
"""A body no larger than its connection's own buffer is never turned away."""
_PARSED_JSON = 32
"""How many times its text a JSON body may take, as Python objects."""


class Bodies:
    """Those of one process. Refusals are `HTTPException`s, as FastAPI turns any other into a bare 400."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held: Counter[str] = Counter()

    @contextmanager
    def guarded(self, request: Request, limit: str) -> Iterator[Receive]:
        """What to read the body from. `limit` names the setting that bounds it."""
        most, silence = getattr(self._settings, limit), self._settings.upload_silence_seconds
        key, received, held = request.scope["caller"].name, 0, 0

        def admit(size: int) -> None:
            nonlocal held
            if size > most:
                raise HTTPException(413, f"The body is larger than TEXCOST_{limit.upper()}, {most:,} bytes.")
            wanted = size * _PARSED_JSON if limit == "max_json_bytes" else min(size, UNSPOOLED_BYTES)
            if size > _FREE_BYTES and wanted > held:
                if (others := self._held[key] - held) and others + wanted > _MOST_HELD_BYTES:
                    raise HTTPException(
                        503, "This key has too many large requests under way. Try again shortly."
                    )
                self._held[key], held = others + wanted, wanted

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
            self._held[key] -= held
