"""Multipart forms and bare bodies, read into a spool."""

import json
from collections.abc import AsyncIterator
from typing import IO, Any, cast

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.datastructures import FormData, Headers, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Receive, Scope

from texcost.errors import LimitExceeded
from texcost.service.spool import Spool

_MOST_TEXT_BYTES = 8 << 20
_MOST_OPTIONS = 1000
_MOST_MEMBERS = 10_000


class SpooledRequest(Request):
    """A request whose files last until `close`. Starlette's own keeps up to 1 MiB of every part in memory."""

    def __init__(self, scope: Scope, receive: Receive, most_parts: int) -> None:
        super().__init__(scope, receive)
        self._most_parts, self._spool = most_parts, Spool()

    async def as_file(self) -> IO[bytes]:
        """The whole body."""
        async for chunk in self.stream():
            self._spool.write(chunk)
            await self._spool.spill()
        await self._spool.finish()
        return self._spool.part(0, self._spool.size)

    async def _get_form(self, **_: Any) -> FormData:
        if self._form is None:
            kind, options = parse_options_header(self.headers.get("content-type"))
            form = _Form(self._spool, self._most_parts)
            if kind.lower() == b"multipart/form-data":
                await form.read(options.get(b"boundary", b""), self.stream())
            self._form = form.fields()
        return self._form

    async def json(self) -> Any:
        return json.loads(await self.body(), object_hook=_of_few_members)

    async def close(self) -> None:
        await self._spool.close()


def _of_few_members(members: dict[str, Any]) -> dict[str, Any]:
    """Validation would make an error for each unknown one, a hundred times its size."""
    if len(members) > _MOST_MEMBERS:
        raise HTTPException(413, f"An object in the body has over {_MOST_MEMBERS:,} members.")
    return members


class _Form:
    """Takes the parser's callbacks. A part is a file if it has a file name, and otherwise text."""

    def __init__(self, spool: Spool, most_parts: int) -> None:
        self._spool, self._most_parts = spool, most_parts
        self._parts: list[tuple[str, str | tuple[str, bytes, int, int]]] = []
        self._files = self._text_bytes = self._start = 0
        self._header, self._disposition, self._text = b"", b"", bytearray()
        self._name, self._file_name, self._ended = "", cast(str | None, None), False

    async def read(self, boundary: bytes, chunks: AsyncIterator[bytes]) -> None:
        if not boundary:
            raise HTTPException(400, "The form's Content-Type names no boundary.")
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._on_header_name,
                    "on_header_value": self._on_header_value,
                    "on_header_end": self._on_header_end,
                    "on_headers_finished": self._on_part_begin,
                    "on_part_data": self._on_data,
                    "on_part_end": self._on_part_end,
                    "on_end": self._on_end,
                },
            )
            async for chunk in chunks:
                parser.write(chunk)
                await self._spool.spill()
        except FormParserError:
            raise HTTPException(400, "The body is not a valid multipart form.") from None
        if not self._ended:
            raise HTTPException(400, "The form ends before its last boundary. Send the whole of it again.")
        await self._spool.finish()

    def fields(self) -> FormData:
        def upload(name: str, disposition: bytes, start: int, end: int) -> UploadFile:
            headers = Headers(raw=[(b"content-disposition", disposition)])
            return _Upload(self._spool.part(start, end), size=end - start, filename=name, headers=headers)

        return FormData(
            [(name, part if isinstance(part, str) else upload(*part)) for name, part in self._parts]
        )

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition += data[start:end]

    def _on_header_end(self) -> None:
        self._header = b""

    def _on_part_begin(self) -> None:
        _, options = parse_options_header(self._disposition)
        if b"name" not in options:
            raise HTTPException(400, "A part of the form has no name in its Content-Disposition.")
        self._count_text(len(self._disposition))
        self._name, self._start = _text(options[b"name"]), self._spool.size
        self._file_name = _text(options[b"filename"]) if b"filename" in options else None
        self._files += self._file_name is not None
        # Each file may come with an empty `mask`, which is text.
        if self._files > self._most_parts or len(self._parts) >= 2 * self._most_parts + _MOST_OPTIONS:
            raise LimitExceeded(
                f"The form has more parts than TEXCOST_MAX_PARTS, {self._most_parts:,}. "
                "Send an archive, or several requests."
            )

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._file_name is None:
            self._count_text(end - start)
            self._text += data[start:end]
        else:
            self._spool.write(memoryview(data)[start:end])

    def _on_part_end(self) -> None:
        name = self._file_name
        self._parts.append(
            (
                self._name,
                _text(self._text)
                if name is None
                else (name, self._disposition, self._start, self._spool.size),
            )
        )
        self._disposition, self._text = b"", bytearray()

    def _on_end(self) -> None:
        self._ended = True

    def _count_text(self, size: int) -> None:
        self._text_bytes += size
        if self._text_bytes > _MOST_TEXT_BYTES:
            raise LimitExceeded(
                f"The form's names and text fields hold over {_MOST_TEXT_BYTES:,} bytes. "
                "Send each file as a file, as in: curl -F file=@NAME"
            )


class _Upload(UploadFile):
    async def close(self) -> None:
        """It has nothing of its own to close, and Starlette would take a thread for each part."""


def _text(raw: bytes | bytearray) -> str:
    """As Starlette reads it."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")
