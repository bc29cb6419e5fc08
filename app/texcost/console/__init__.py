"""The web console: static pages that hold no data, and call the public API with the user's key."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from texcost.errors import NotFound

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).with_name("static")
# Browsers run modules only under the right type, and the system's table of types may have it wrong.
_MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    path.relative_to(_FOLDER).as_posix(): path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache", "Referrer-Policy": "no-referrer"}


@router.get("/")
async def console_page() -> Response:
    return await console_file("index.html")


@router.get("/console/{name:path}")
async def console_file(name: str) -> Response:
    if not (path := _FILES.get(name)):
        raise NotFound(f"The console has no file {name!r:.200}. Its page is at /.")
    return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])
