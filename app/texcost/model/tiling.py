"""Deciding on the tiles of a large image, a piece at a time."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from texcost.arrays import Features
from texcost.costs.decision import DecisionRule
from texcost.errors import InvalidInput, LimitExceeded, NothingInside
from texcost.imaging.conversions import normalised
from texcost.imaging.formats.request import Request
from texcost.imaging.image import Image, Window
from texcost.imaging.intake import profile
from texcost.imaging.large import LargeImage
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.memory import hold_window
from texcost.imaging.reading import masked
from texcost.model.grid import Grid
from texcost.model.manifest import NO_MASK
from texcost.model.pipeline import Model
from texcost.model.tile_map import TileMap, answer_type

_BATCH = 256
_SAMPLED_TILES = 9
_USUAL_OVERLAP = 64
"""How many tiles hold each pixel at a stride of an eighth of the tile."""
_HEAVY_SHARE = 20
_ERRORS = TypeAdapter(dict[int, str])


@dataclass(frozen=True)
class Part:
    """What one piece of the image adds to the map."""

    piece: Window
    answers: NDArray[Any]
    """(tiles,) of `answer_type`."""
    errors: dict[int, str]
    """By tile number."""
    backdrop: NDArray[np.float32]
    """The piece in gray at the overlay's scale, with NaN where there is no data."""

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        errors = np.frombuffer(_ERRORS.dump_json(self.errors), np.uint8)
        np.savez(buffer, piece=self.piece, answers=self.answers, errors=errors, backdrop=self.backdrop)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as arrays:
            errors = _ERRORS.validate_json(arrays["errors"].tobytes())
            return cls(Window(*arrays["piece"].tolist()), arrays["answers"], errors, arrays["backdrop"])


def plan_grid(
    model: Model, image: LargeImage, tile: int | None, stride: int | None, limits: ImagingLimits
) -> Grid:
    """Resolve the defaults, and refuse what can be known to fail without reading the whole image."""
    for name, value in ("tile", tile), ("stride", stride):
        if value is not None and not (isinstance(value, int | np.integer) and value > 0):
            raise InvalidInput(f"{name} is {value!r}. Give a whole number of pixels, from 1.")
    height, width = image.shape
    side = int(tile or model.manifest.usual_side)
    grid = Grid(height, width, side, min(int(stride or side), 2**31))
    if side < (least := model.recipe.least_size()):
        raise InvalidInput(
            f"tile is {side}, but the model's descriptors need at least {least} pixels. "
            f"It was trained on images of {model.manifest.usual_side}."
        )
    if side > (crop := model.recipe.intake.crop or side):
        raise InvalidInput(f"tile is {side}, but the model reads only the central {crop} pixels of each.")
    if model.manifest.lacks_mask(given=image.read_mask is not None):
        raise InvalidInput(NO_MASK)
    if side > min(height, width):
        raise InvalidInput(
            f"It is {width} x {height} pixels, which holds no tile of {side} x {side}. "
            "Choose a smaller tile, or send the image to predict."
        )
    if grid.count > limits.max_map_tiles:
        raise LimitExceeded(
            f"With tile {side} and stride {grid.stride} it has {grid.count:,} tiles, over the limit of "
            f"{limits.max_map_tiles:,}. Choose a larger stride, or raise TEXCOST_MAX_MAP_TILES."
        )
    _check_work(grid, limits)
    if side * side > limits.max_pixels:
        raise LimitExceeded(
            f"A tile of {side} x {side} pixels is over the limit of {limits.max_pixels:,}. "
            "Choose a smaller tile, or raise TEXCOST_MAX_PIXELS."
        )
    Request(limits).check_piece(max(side, image.grain[0]), max(side, image.grain[1]))
    hold_piece(model, image, grid, limits)
    _check_form(model, image, grid)
    return grid


def _check_work(grid: Grid, limits: ImagingLimits) -> None:
    """Each tile is described afresh, so a small stride can make hours of work of a small image."""
    work = grid.count * grid.tile**2
    heavy = work > _USUAL_OVERLAP * grid.height * grid.width
    if work > (most := limits.max_map_tile_pixels // (_HEAVY_SHARE if heavy else 1)):
        where = f" where tiles overlap more than {_USUAL_OVERLAP} times" * heavy
        raise LimitExceeded(
            f"With tile {grid.tile} and stride {grid.stride}, its {grid.count:,} tiles hold {work:,} pixels, "
            f"over the limit of {most:,}{where}. "
            "Choose a larger stride, or raise TEXCOST_MAX_MAP_TILE_PIXELS."
        )


def hold_piece(model: Model, image: LargeImage, grid: Grid, limits: ImagingLimits) -> None:
    """The memory for `map_piece` on any piece. The first is a whole one, and its tiles reach past it."""
    rows, columns = map(max, next(grid.pieces(image.grain, image.pixel_bytes)).shape, image.grain)
    reach = min(rows + grid.tile, grid.height), min(columns + grid.tile, grid.width)
    hold_window(reach, grid.tile, model.recipe.intake.bands, image.pixel_bytes, limits)


def _check_form(model: Model, image: LargeImage, grid: Grid) -> None:
    """Refuse bands or a depth that the model cannot take, as a few tiles show them.

    A blank tile, or a gray one in a colour file, says nothing about the others.
    """
    refusal = None
    few = _SAMPLED_TILES if image.grain[0] * image.grain[1] < 1 << 24 else 1
    for number in np.unique((np.arange(few) + 0.5) * grid.count // few).astype(int).tolist():
        window = grid.window(number)
        stored = image.read(window)(window)
        try:
            tile = normalised(stored)
            if tile.bands == stored.bands and not profile(tile).blank:
                return model.recipe.intake.check_form(tile)
        except NothingInside:
            continue
        except InvalidInput as error:
            refusal = error
    if refusal:
        raise refusal
    return None


def map_image(
    model: Model,
    image: LargeImage,
    grid: Grid,
    rule: DecisionRule | None,
    progress: Callable[[int, int], None] | None,
) -> TileMap:
    parts, done = [], 0
    for piece in grid.pieces(image.grain, image.pixel_bytes):
        parts.append(map_piece(model, image, grid, piece, rule))
        if progress:
            progress(done := done + len(grid.starting_in(piece)), grid.count)
    return assemble(model, grid, parts)


def map_piece(model: Model, image: LargeImage, grid: Grid, piece: Window, rule: DecisionRule | None) -> Part:
    numbers = grid.starting_in(piece)
    last = grid.window(numbers[-1]) if numbers else piece
    reach = piece._replace(bottom=max(piece.bottom, last.bottom), right=max(piece.right, last.right))
    crop = image.read(reach)
    inside = image.read_mask(reach) if image.read_mask else None
    answers, errors = [np.empty(0, answer_type(len(model.classes)))], {}
    for start in range(0, len(numbers), _BATCH):
        rows, coverage = [], {}
        for number in numbers[start : start + _BATCH]:
            window = grid.window(number)
            if inside is not None and not inside[window.within(reach)].any():
                continue
            try:
                # The steps that `read_image` takes for a file and its mask.
                tile = normalised(crop(window))
                if inside is not None:
                    tile = masked(tile, inside[window.within(reach)])
                rows.append(model.recipe.features(tile))
                coverage[number] = tile.coverage
            except NothingInside:
                pass
            except InvalidInput as error:
                errors[number] = str(error)
        if rows:
            answers.append(_answers(model, np.array(rows), coverage, rule))
    return Part(piece, np.concatenate(answers), errors, _shrunk(crop(piece), grid.in_backdrop(piece).shape))


def _answers(
    model: Model, features: Features, coverage: dict[int, float], rule: DecisionRule | None
) -> NDArray[Any]:
    decisions, unfamiliar = model.decide(features, rule)
    answers = np.empty(len(features), answer_type(len(model.classes)))
    columns = {"number": list(coverage), "coverage": list(coverage.values()), "unfamiliar": unfamiliar}
    for name, values in (vars(decisions) | columns).items():
        answers[name] = values
    return answers


def _shrunk(image: Image, shape: tuple[int, int]) -> NDArray[np.float32]:
    if not all(shape):
        return np.empty(shape, np.float32)
    # Averaging every pixel would take as long as a quick model's decisions.
    step = max(1, len(image.pixels) // (2 * shape[0]))
    with np.errstate(over="ignore", invalid="ignore"):
        bands = np.atleast_3d(image.pixels[::step, ::step]).astype(np.float32)
        gray = bands @ np.full(image.bands, 1 / image.bands, np.float32)
    if image.mask is not None:
        gray[~image.mask[::step, ::step]] = np.nan
    return np.asarray(cv2.resize(gray, shape[::-1], interpolation=cv2.INTER_AREA), np.float32)


def assemble(model: Model, grid: Grid, parts: Iterable[Part]) -> TileMap:
    backdrop, answered, errors = np.full(grid.backdrop_shape, np.nan, np.float32), [], {}
    covered = 0
    for part in parts:
        backdrop[grid.in_backdrop(part.piece).slices] = part.backdrop
        answered.append(part.answers)
        covered += part.piece.shape[0] * part.piece.shape[1]
        errors.update(part.errors)
    answers = np.concatenate(answered)
    if len(np.unique(answers["number"])) < len(answers) or covered != grid.height * grid.width:
        raise InvalidInput("Its pieces do not fit together, as texcost was upgraded midway. Map it again.")
    if not len(answers):
        raise InvalidInput(
            f"The model can take no tile of it. {errors[min(errors)]}"
            if errors
            else "Every tile is masked, transparent or marked as no data, so nothing is left to map."
        )
    return TileMap(grid, model.classes, answers[np.argsort(answers["number"])], errors, backdrop)
