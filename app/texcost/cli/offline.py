"""The server's own answers, computed here."""

import hashlib
import io
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ValidationError

from texcost.costs.decision import DecisionRule
from texcost.errors import InvalidInput, about
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.sources import list_images, load_batches, name_of
from texcost.model.answering import FeatureOptions, Submitted, decide_files, describe_files, vector_of
from texcost.model.answers import Failure, Prediction, Predictions, Vectors, feature_query, require_an_answer
from texcost.model.pipeline import Model
from texcost.named import explain

if TYPE_CHECKING:
    from texcost.model.tile_map import TileMap

Options = TypeVar("Options", bound=BaseModel)


def predict(
    file: Path,
    images: Sequence[str],
    costs: str | None,
    masks: Sequence[str] | None,
    frame: int | None,
    progress: Callable[[int, int], None],
) -> Predictions:
    """A model file has no version, so that is 0."""
    model, sha256 = _open(file)
    rule, found, limits = _rule(model, costs), list_images(images), _limits()
    answers: list[Prediction | Failure] = []
    # The GIL leaves nothing for more threads to gain.
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as threads:
        for batch in _batches(found, masks):
            answers += decide_files(model, batch, rule, frame, limits, threads)
            progress(len(answers), len(found))
    require_an_answer(answers)
    return Predictions(
        model=name_of(file.name),
        version=0,
        model_sha256=sha256,
        costs=None if costs else model.manifest.costs_name,
        request_id=uuid.uuid4().hex,
        predictions=answers,
        notes=rule.notes if rule else (),
    )


def describe(images: Sequence[str], masks: Sequence[str] | None, *query: Any) -> Vectors:
    files = [each for batch in _batches(list_images(images), masks) for each in batch]
    return describe_files(files, _checked(FeatureOptions, feature_query(*query)), _limits())


def describe_as_model(
    file: Path, images: Sequence[str], masks: Sequence[str] | None, frame: int | None
) -> Vectors:
    recipe, limits = _open(file)[0].recipe, _limits()
    batches = _batches(list_images(images), masks)
    vectors = [vector_of(recipe, each, frame, limits) for batch in batches for each in batch]
    require_an_answer(vectors)
    return Vectors(names=recipe.names(), images=vectors, intake=recipe.intake, notes=[])


def map_image(file: Path, image: str, costs: str | None, **options: Any) -> "TileMap":
    model, sha256 = _open(file)
    _rule(model, costs)
    with Path(image).open("rb") as content:
        provenance = {
            "file": name_of(image),
            "sha256": hashlib.file_digest(content, "sha256").hexdigest(),
            "model": name_of(file.name),
            "version": 0,
            "model_sha256": sha256,
            "costs": None if costs else model.manifest.costs_name,
        }
    return replace(model.map(image, costs=costs, limits=_limits(), **options), provenance=provenance)


def _open(file: Path) -> tuple[Model, str]:
    data = file.read_bytes()
    with about(str(file)):
        return Model.load(data), hashlib.sha256(data).hexdigest()


def _rule(model: Model, costs: str | None) -> DecisionRule | None:
    if costs is None:
        return None
    if not Path(costs).exists():
        raise InvalidInput(f"With a model file, --costs is a JSON or CSV file, and there is no {costs}.")
    with about(costs):
        return model.rule(costs)


def _batches(images: Sequence[Any], masks: Sequence[str] | None) -> Iterator[list[Submitted]]:
    for batch in load_batches(images, masks):
        yield [
            Submitted(e.file, io.BytesIO(e.content), io.BytesIO(e.mask) if e.mask else None) for e in batch
        ]


def _limits() -> ImagingLimits:
    """From the server's own variables, without the time that its settings take to import."""
    values = {name: os.environ.get(f"TEXCOST_{name.upper()}") for name in ImagingLimits.model_fields}
    return _checked(ImagingLimits, {name: value for name, value in values.items() if value})


def _checked(kind: type[Options], values: dict[str, Any]) -> Options:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
