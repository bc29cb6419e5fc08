"""The job that decides on every tile of a large image."""

import math
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from tempfile import TemporaryFile
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from texcost.errors import LimitExceeded, about
from texcost.imaging.image import Window
from texcost.imaging.large import LargeImage, open_large
from texcost.imaging.memory import unbudgeted
from texcost.model.answering import Submitted
from texcost.model.grid import Grid
from texcost.model.tiling import Part, assemble, hold_piece, map_piece, plan_grid
from texcost.service import costs, models
from texcost.service.core import Service
from texcost.service.costs import ChosenCosts
from texcost.service.jobs import ledger
from texcost.service.jobs.ledger import Order, Origin, Submission
from texcost.service.jobs.running import Next, Running, call
from texcost.service.replies import Job, Mapped, Provenance
from texcost.service.vocabulary import Reference, Request, split_reference

MOST_LISTED_TILES = 10_000
_MOST_LISTED_VALUES = 400_000
_TASK_PIXELS = 12_000_000
_LARGE_WORK = 10
_MOST_TASKS = 1000
_MOST_REMOTE_TASKS = 32
"""From S3, each task fetches the whole file."""


class MapRequest(Request):
    tile: int | None = Field(default=None, ge=1, lt=2**31)
    """The side of a tile in pixels. The default is the usual side of the training images."""
    stride: int | None = Field(default=None, ge=1, lt=2**31)
    """Pixels from one tile to the next. The default is `tile`, and less makes them overlap."""
    costs: Reference | None = None
    """Decide under this cost matrix, not the model's own."""
    frame: int | None = Field(default=None, ge=0)
    """Which page or frame to use, from 0."""


class _Details(BaseModel):
    file: str | None
    model: str
    costs: ChosenCosts | None
    frame: int | None
    grid: Grid
    grain: tuple[int, int]
    pixel_bytes: int
    in_memory: bool

    @property
    def pieces(self) -> list[Window]:
        return list(self.grid.pieces(self.grain, self.pixel_bytes))


def submit(service: Service, reference: str, image: Submitted, request: MapRequest, origin: Origin) -> Job:
    settings = service.settings
    mask = image.mask if image.mask and image.mask.seek(0, 2) else None

    def check() -> Order:
        loaded, chosen = models.load(service, reference), costs.choose(service, request.costs)
        if chosen:
            loaded.model.rule(chosen.spec)
        with (
            about(image.file or "The body"),
            open_large(image.content, mask, request.frame, settings) as opened,
        ):
            grid = plan_grid(loaded.model, opened, request.tile, request.stride, settings)
        if (values := grid.count * 2 * len(loaded.model.classes)) > settings.max_map_values:
            raise LimitExceeded(
                f"The map would hold {values:,} numbers, and TEXCOST_MAX_MAP_VALUES is "
                f"{settings.max_map_values:,}. Choose a larger stride."
            )
        details = _Details(
            file=image.file,
            model=loaded.reference,
            costs=chosen,
            frame=request.frame,
            grid=grid,
            grain=opened.grain,
            pixel_bytes=opened.pixel_bytes,
            in_memory=opened.in_memory,
        )
        return Order(details, models=[loaded.reference], large=_work(grid) > _LARGE_WORK)

    inputs = {"image": image.content} | ({"mask": mask} if mask else {})
    return ledger.submit(
        service, Submission("map", reference, request, inputs), origin, partial(service.memory.run, check)
    )


def _work(grid: Grid) -> float:
    """In tasks of about a second."""
    return max(grid.count * grid.tile**2, grid.height * grid.width) / _TASK_PIXELS


def prepare(job: Running) -> Next:
    details, settings = job.details(_Details), job.service.settings
    grid, cores = details.grid, settings.cores
    work = _work(grid)
    most = _MOST_TASKS if urlsplit(settings.blobs).scheme in ("", "file") else _MOST_REMOTE_TASKS
    if details.in_memory:
        # Each task decodes anew a file that cannot be read in pieces, so it should do more than that.
        most = min(most, math.ceil(work * _TASK_PIXELS / (2 * grid.height * grid.width)))
    # A multiple of the cores, so that none idles during the last round.
    count = math.ceil(min(work, most) / cores) * cores if work > 0.5 else 1
    count = min(count, len(details.pieces))
    tasks = [call("map.pieces", first=first, every=count) for first in range(count)]
    return {"tasks": tasks, "stage": "tiles", "span": (0, 0.95), "then": call("map.write")}


def map_pieces(job: Running, first: int, every: int) -> None:
    details, service = job.details(_Details), job.service
    model, pieces = service.model_in(job.files[details.model]), details.pieces
    rule = model.rule(details.costs.spec) if details.costs else None
    # An image that is read whole holds its memory throughout, and any other only for a piece.
    budgeted = partial(service.memory.run, stored=True)
    for_image, for_piece = (budgeted, unbudgeted) if details.in_memory else (unbudgeted, budgeted)

    def part(opened: LargeImage, place: int) -> bytes:
        hold_piece(model, opened, details.grid, service.settings)
        return map_piece(model, opened, details.grid, pieces[place], rule).to_bytes()

    def parts() -> dict[str, bytes]:
        with open_large(image, mask, details.frame, service.settings) as opened:
            places = range(first, len(pieces), every)
            return {_part_name(place): for_piece(partial(part, opened, place)) for place in places}

    with ExitStack() as stack:
        image = stack.enter_context(service.blobs.as_file(job.files["image"]))
        mask = stack.enter_context(service.blobs.as_file(job.files["mask"])) if "mask" in job.files else None
        with about(details.file or "The body"):
            made = for_image(parts)
    job.keep(made)


def write(job: Running) -> None:
    details, service, files = job.details(_Details), job.service, job.files
    job.report("writing", 0, 1, (0.95, 1))
    model, (name, version) = service.model_in(files[details.model]), split_reference(details.model)
    stored = (service.blobs.get(files[_part_name(place)]) for place in range(len(details.pieces)))
    provenance = Provenance(
        file=details.file,
        sha256=files["image"],
        model=name,
        version=version,
        model_sha256=files[details.model],
        costs=details.costs.name if details.costs else model.manifest.costs_name,
    )
    with about(details.file or "The body"):
        found = assemble(model, details.grid, map(Part.from_bytes, stored))
    notes = model.rule(details.costs.spec).notes if details.costs else ()
    found = replace(found, provenance=provenance.model_dump() | {"notes": notes})
    listed = found.summary.counts.decided + found.summary.counts.failed
    few = listed <= MOST_LISTED_TILES and listed * 2 * len(model.classes) <= _MOST_LISTED_VALUES
    with ExitStack() as stack:
        written = {name: stack.enter_context(TemporaryFile()) for name in found.writers}
        for name, write_to in found.writers.items():
            write_to(written[name])
        tiles = found.tiles if few else None
        job.keep(written, Mapped(**dict(provenance), summary=found.summary, tiles=tiles, notes=notes))


def _part_name(place: int) -> str:
    return f"part-{place}"
