"""Bodies that may be either multipart files or the bare content of one file."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any, TypeVar, cast, get_origin

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData, UploadFile

from texcost.api.forms import SpooledRequest
from texcost.api.routing import BINARY
from texcost.errors import InvalidInput
from texcost.model.answering import Submitted

Options = TypeVar("Options", bound=BaseModel)


def file_body(properties: dict[str, Any]) -> dict[str, Any]:
    form = {"type": "object", "required": ["file"], "properties": properties}
    return {"multipart/form-data": {"schema": form}, "application/octet-stream": {"schema": BINARY}}


_MASKS = "If any, one for each file in the same order, non-zero where pixels count. `mask=` stands for none."
IMAGES = file_body(
    {
        "file": {"type": "array", "items": BINARY},
        "mask": {"type": "array", "items": BINARY, "description": _MASKS},
    }
)
ONE_FILE = file_body({"file": BINARY})


@asynccontextmanager
async def submitted(request: Request, options: Collection[str] = ()) -> AsyncIterator[list[Submitted]]:
    """`options` names the other parts that a form may have. `with_form_fields` reads those."""
    if _is_form(request):
        yield _paired(await request.form(), options)
        return
    body = await cast(SpooledRequest, request).as_file()
    if not body.seek(0, 2):
        raise InvalidInput("The request has no body. Send a file, as in: curl -F file=@NAME")
    yield [Submitted(None, body)]


async def with_form_fields(request: Request, query: Options) -> Options:
    """The URL's options joined by the fields of the form, which must be open."""
    declared = type(query).model_fields
    fields: list[tuple[str, object]] = [
        item for item in request.query_params.multi_items() if item[0] in declared
    ]
    if _is_form(request):
        fields += [item for item in (await request.form()).multi_items() if item[0] not in ("file", "mask")]
    given: dict[str, Any] = {}
    for name, value in fields:
        if not isinstance(value, str):
            raise InvalidInput(f"The part {name!r:.80} is a file. Give it as text.")
        if not value:
            continue
        if name in declared and get_origin(declared[name].annotation) is list:
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) != value:
            raise InvalidInput(
                f"{name:.80} is given as both {given[name]:.80} and {value:.80}. Give it once."
            )
    try:
        return query.model_validate(given) if given else query
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


def only(files: list[Submitted]) -> Submitted:
    if len(files) > 1:
        raise InvalidInput(f"This route takes one file, and {len(files)} were sent.")
    return files[0]


def _paired(form: FormData, options: Collection[str]) -> list[Submitted]:
    parts: dict[str, list[UploadFile | None]] = {"file": [], "mask": []}
    for name, part in form.multi_items():
        if name in options:
            continue
        if name not in parts:
            # Ignoring a part such as cost=clinic would answer another question than the one asked.
            raise InvalidInput(f"The part {name!r:.80} is not one of: {', '.join([*parts, *options])}.")
        if isinstance(part, str) and part:
            raise InvalidInput(f"The part '{name}' is text, not a file. With curl, write -F {name}=@NAME.")
        # A browser sends a file input that was left empty as a file with no name and no content.
        parts[name].append(part if isinstance(part, UploadFile) and (part.filename or part.size) else None)
    files = [file for file in parts["file"] if file]
    masks = [mask.file if mask else None for mask in parts["mask"]]
    if not any(parts["mask"]):
        masks = [None] * len(files)
    if not files:
        raise InvalidInput("No file was sent. Send a part named 'file', as in: curl -F file=@NAME")
    if len(masks) != len(files):
        raise InvalidInput(f"There are {len(files)} 'file' parts and {len(masks)} 'mask' parts. {_MASKS}")
    return [Submitted(file.filename, file.file, mask) for file, mask in zip(files, masks, strict=True)]
