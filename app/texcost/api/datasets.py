"""Routes for datasets and their images."""

from typing import Annotated

from fastapi import Path, Query, Request, Response
from starlette.datastructures import UploadFile

from texcost.api.bodies import with_form_fields
from texcost.api.routing import BINARY, Named, Paged, TheCaller, TheService, context_of, needs, new_router
from texcost.errors import InvalidInput
from texcost.service import datasets
from texcost.service.datasets import ImageChange, ImageQuery
from texcost.service.ingest import IngestOptions, Upload, ingest
from texcost.service.replies import Dataset, DatasetImage, Ingested
from texcost.service.vocabulary import Page

router = new_router("datasets")

ImageId = Annotated[str, Path(pattern="^[0-9a-f]{64}$", description="The `id` from the list of images.")]

_FILES = {"type": "array", "items": BINARY, "description": "Images, zip or tar archives, or a label table."}
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": _FILES, **IngestOptions.model_json_schema()["properties"]},
}


@router.post(
    "/datasets/{name}/images",
    openapi_extra=needs("train", "max_body_bytes", {"multipart/form-data": {"schema": _FORM}}),
)
async def upload_images(
    name: Named, query: Annotated[IngestOptions, Query()], request: Request, caller: TheCaller
) -> Ingested:
    """Add images, creating the dataset if needed. Options may be form fields or query parameters."""
    context = context_of(request)
    async with request.form() as form:
        files = form.getlist("file")
        uploads = [Upload(_name_of(part), part.file) for part in files if isinstance(part, UploadFile)]
        if not files or len(uploads) < len(files):
            raise InvalidInput(
                "Send each file as a multipart part named 'file', as in: curl -F file=@tiles.zip"
            )
        if "mask" in form:
            raise InvalidInput(
                "An upload has no 'mask' part. Send each mask as a 'file', named as a_mask.png is for a.png, "
                "or listed in a label table's mask column."
            )
        options = await with_form_fields(request, query)
        return await context.ingest.run(ingest, context.service, name, uploads, options, caller)


def _name_of(part: UploadFile) -> str:
    """Starlette reads a name that is not UTF-8 as Latin-1, whatever it is."""
    name = part.filename or "file"
    try:
        part.headers["content-disposition"].encode("latin-1").decode()
    except UnicodeError:
        return name.encode("latin-1", "replace").decode("utf-8", "surrogateescape")
    return name


@router.get("/datasets", openapi_extra=needs("train"))
def list_datasets(paging: Paged, service: TheService) -> Page[Dataset]:
    return datasets.listed(service, paging)


@router.get("/datasets/{name}", openapi_extra=needs("train"))
def get_dataset(name: Named, service: TheService) -> Dataset:
    return datasets.get(service, name)


@router.delete("/datasets/{name}", status_code=204, openapi_extra=needs("train"))
def delete_dataset(name: Named, service: TheService) -> None:
    """Delete the dataset, its jobs, and the pixels and features that nothing else holds. Its models stay."""
    datasets.delete(service, name)


@router.get("/datasets/{name}/images", openapi_extra=needs("train"))
def list_images(
    name: Named, query: Annotated[ImageQuery, Query()], service: TheService
) -> Page[DatasetImage]:
    return datasets.list_images(service, name, query)


@router.get("/datasets/{name}/images/{id}", openapi_extra=needs("train"))
def get_image(name: Named, id: ImageId, service: TheService) -> DatasetImage:
    return datasets.get_image(service, name, id)


@router.get(
    "/datasets/{name}/images/{id}/preview",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}},
    openapi_extra=needs("train"),
)
def preview_image(
    name: Named, id: ImageId, service: TheService, size: Annotated[int, Query(ge=16, le=2048)] = 256
) -> Response:
    """A PNG of at most `size` pixels a side. It holds none of the original file's tags."""
    return Response(datasets.preview_image(service, name, id, size), media_type="image/png")


@router.patch("/datasets/{name}/images/{id}", openapi_extra=needs("train"))
def change_image(name: Named, id: ImageId, change: ImageChange, service: TheService) -> DatasetImage:
    return datasets.change_image(service, name, id, change)


@router.delete("/datasets/{name}/images/{id}", status_code=204, openapi_extra=needs("train"))
def delete_image(name: Named, id: ImageId, service: TheService) -> None:
    datasets.delete_image(service, name, id)
