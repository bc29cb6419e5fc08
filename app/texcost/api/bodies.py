"""Bodies that may be either multipart files or the bare content of one file."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import Any

from fastapi import Request
from starlette.datastructures import FormData, UploadFile

from texcost.api.routing import BINARY, context_of
from texcost.errors import InvalidInput
from texcost.model.answering import Submitted


def file_body(properties: dict[str, Any]) -> dict[str, Any]:
    form = {"type": "object", "required": ["file"], "properties": properties}
    return {"multipart/form-data": {"schema": form}, "application/octet-stream": {"schema": BINARY}}


_MASKS = "If any, one for each file in the same order, non-zero where pixels count. An empty file means none."
IMAGES = file_body(
    {
        "file": {"type": "array", "items": BINARY},
        "mask": {"type": "array", "items": BINARY, "description": _MASKS},
    }
)
ONE_FILE = file_body({"file": BINARY})


@asynccontextmanager
async def submitted(request: Request, options: Collection[str] = ()) -> AsyncIterator[list[Submitted]]:
    """`options` names the other parts that a form may have. The route reads those itself."""
    if is_form(request):
        async with request.form(max_files=context_of(request).service.settings.max_parts) as form:
            yield _paired(form, options)
        return
    with SpooledTemporaryFile(1 << 20) as body:
        async for chunk in request.stream():
            body.write(chunk)
        if not body.tell():
            raise InvalidInput("The request has no body. Send a file, as in: curl -F file=@NAME")
        yield [Submitted(None, body)]


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


def only(files: list[Submitted]) -> Submitted:
    if len(files) > 1:
        raise InvalidInput(f"This route takes one file, and {len(files)} were sent.")
    return files[0]


def _paired(form: FormData, options: Collection[str]) -> list[Submitted]:
    parts: dict[str, list[UploadFile]] = {"file": [], "mask": []}
    for name, part in form.multi_items():
        if name in options:
            continue
        if name not in parts:
            # Ignoring a part such as costs=clinic would answer another question than the one asked.
            raise InvalidInput(
                f"The part {name!r:.80} is not 'file' or 'mask'. Give options in the URL, as in ?costs=NAME."
            )
        if isinstance(part, UploadFile):
            parts[name].append(part)
        elif part:
            raise InvalidInput(f"The part '{name}' is text, not a file. With curl, write -F {name}=@NAME.")
    files, masks = parts.values()
    if not files:
        raise InvalidInput("No file was sent. Send a part named 'file', as in: curl -F file=@NAME")
    if masks and len(masks) != len(files):
        raise InvalidInput(f"There are {len(files)} 'file' parts and {len(masks)} 'mask' parts. {_MASKS}")
    return [
        Submitted(file.filename, file.file, masks[n].file if masks else None) for n, file in enumerate(files)
    ]
