"""A trained model: images in, least-cost decisions out, with no server."""

import hashlib
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from texcost.arrays import Bools, Features, Ints
from texcost.costs.decision import DecisionRule, Decisions, decision_rule
from texcost.costs.min_recall import MAX_RAISE
from texcost.costs.reading import read_costs
from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput, about
from texcost.evaluation.copies import SKETCH_BYTES
from texcost.evaluation.scores import Outcomes, Scores, outcomes
from texcost.imaging.image import Image
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import as_image, opening
from texcost.learning.familiarity import Familiarity
from texcost.learning.forms import load_classifier
from texcost.learning.stored import Arrays, require, take
from texcost.model.answers import Origin, Prediction
from texcost.model.archive import MAX_MODEL_BYTES, unpack
from texcost.model.manifest import NO_MASK, Manifest
from texcost.model.probe import check_features, require_same
from texcost.model.recipe import Recipe
from texcost.model.report import HeldOut
from texcost.named import explain

if TYPE_CHECKING:
    from texcost.model.tile_map import TileMap

ImageSource = Image | NDArray[Any] | str | PathLike[str] | bytes
CostSource = CostSpec | Mapping[str, Any] | str | PathLike[str] | bytes

_BATCH = 256


class Model:
    """Safe to share between threads."""

    def __init__(self, manifest: Manifest, arrays: Arrays) -> None:
        """Check arrays that may have come from anywhere, and the results for the probe image."""
        self.manifest = manifest
        self.classes = manifest.classes
        self.recipe = Recipe(
            intake=manifest.intake, descriptors=tuple(each.pinned() for each in manifest.descriptors)
        )
        require(manifest.intake.bands <= 1024, "it has too many bands")
        for descriptor in manifest.descriptors:
            descriptor.check()
        probe = take(arrays, "probe/features", np.float32, (1, len(self.recipe.names())))
        self._classifier = load_classifier(manifest.form, _section(arrays, "classifier"), probe.size)
        require(
            self._classifier.classes == len(self.classes), "it has another number of classes than the model"
        )
        self._familiarity = Familiarity.load(_section(arrays, "familiarity"), probe.size)
        self.held_out = _load_held_out(_section(arrays, "held_out"), len(self.classes))
        self.trained_on = take(arrays, "trained_on", np.int64, (None,), may_be_empty=True)
        self.sketches = take(arrays, "sketches", np.uint8, (None, SKETCH_BYTES), may_be_empty=True)
        self._own_rule = _stored_rule(manifest, self.held_out)
        check_features(self.recipe, probe)
        stored = take(arrays, "probe/probabilities", np.float64, (1, len(self.classes)))
        require_same("probabilities", self._classifier.probabilities(probe), stored)

    @classmethod
    def load(cls, source: str | PathLike[str] | bytes, *, max_bytes: int = MAX_MODEL_BYTES) -> Self:
        """Open a model file, given its path or its bytes."""
        return cls(*unpack(source if isinstance(source, bytes) else Path(source).read_bytes(), max_bytes))

    def predict(
        self, images: ImageSource | Iterable[ImageSource], costs: CostSource | None = None
    ) -> list[Prediction]:
        """One prediction for each path, file's bytes, RGB array or result of `read_image`, in order.

        `costs` replaces the model's own: a dict in any of the JSON forms, or a JSON or CSV file.
        """
        rule = self._rule_with_warnings(costs)
        predictions: list[Prediction] = []
        rows, origins = [], []
        sources: Any = [images] if _is_one_image(images) else images
        for position, source in enumerate(sources):
            file = fspath(source) if isinstance(source, str | PathLike) else None
            with about(file or f"Image {position}"), opening():
                content = source if file is None else Path(file).read_bytes()
                image = as_image(content)
                rows.append(self.features(image))
            sha256 = hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else image.digest()
            origins.append(Origin(file=file, sha256=sha256, mask_sha256=image.mask_sha256))
            if len(rows) == _BATCH:
                predictions += self.predict_features(np.array(rows), origins, rule)
                rows, origins = [], []
        return predictions + (self.predict_features(np.array(rows), origins, rule) if rows else [])

    def map(
        self,
        image: ImageSource,
        *,
        tile: int | None = None,
        stride: int | None = None,
        costs: CostSource | None = None,
        mask: ImageSource | None = None,
        frame: int | None = None,
        limits: ImagingLimits | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> "TileMap":
        """A decision for each tile of a large image. TIFF is read piece by piece.

        `tile` defaults to the usual side of the training images, and `stride` to `tile`.
        `progress` is told how many tiles are done, and of how many.
        """
        from texcost.imaging.large import open_large
        from texcost.model.tiling import map_image, plan_grid

        rule, limits = self._rule_with_warnings(costs), limits or ImagingLimits()
        file = fspath(image) if isinstance(image, str | PathLike) else None
        with about(file or "The image"), open_large(image, mask, frame, limits) as opened:
            return map_image(self, opened, plan_grid(self, opened, tile, stride, limits), rule, progress)

    def features(self, image: Image) -> Features:
        """(features,) of a whole image."""
        if self.manifest.lacks_mask(image.mask_sha256 is not None, image.coverage):
            raise InvalidInput(NO_MASK)
        return self.recipe.features(image)

    def rule(self, costs: CostSource) -> DecisionRule:
        """The model's own rule for its own costs, however they are written. Others go by expected cost."""
        rule = decision_rule(_as_spec(costs), self.classes, self.held_out.shares)
        return self._own_rule if rule.has_costs_of(self._own_rule) else self.held_out.tuned(rule)

    def rescore(self, costs: CostSource) -> Scores | None:
        """How the held-out images would be decided under `costs`."""
        rule = self.rule(costs)
        return self.manifest.report.held_out if rule is self._own_rule else self.held_out.scores(rule)

    def _rule_with_warnings(self, costs: CostSource | None) -> DecisionRule:
        rule = self._own_rule if costs is None else self.rule(costs)
        for note in rule.notes:
            warnings.warn(note, stacklevel=3)
        return rule

    def decide(self, features: Features, rule: DecisionRule | None) -> tuple[Decisions, Bools]:
        """The decisions on rows of features, under a rule or the model's own, and which are unfamiliar."""
        decisions = (rule or self._own_rule).apply(self._classifier, features)
        return decisions, self._familiarity.unfamiliar(features)

    def predict_features(
        self, features: Features, origins: Sequence[Origin], rule: DecisionRule | None
    ) -> list[Prediction]:
        """Decide on rows of features, under a rule or the model's own."""
        decisions, unfamiliar = self.decide(features, rule)
        labels, review = decisions.labels, decisions.review
        return [
            Prediction(
                **vars(origin),
                label=self.classes[labels[row]],
                likeliest=self.classes[decisions.likeliest[row]],
                expected_cost=decisions.expected_costs[row, labels[row]],
                probabilities=dict(zip(self.classes, decisions.probabilities[row].tolist(), strict=True)),
                expected_costs=dict(zip(self.classes, decisions.expected_costs[row].tolist(), strict=True)),
                review=bool(review[row]),
                unfamiliar=bool(unfamiliar[row]),
            )
            for row, origin in enumerate(origins)
        ]

    def outcomes(self, features: Features, truth: Ints, groups: Ints, rule: DecisionRule) -> Outcomes:
        """What decisions on labelled rows cost under `rule`."""
        return outcomes(rule, rule.apply(self._classifier, features), truth, groups)


def _stored_rule(manifest: Manifest, held_out: HeldOut) -> DecisionRule:
    """With the factors that training found, so that a model decides alike in every release."""
    rule = decision_rule(manifest.costs, manifest.classes, held_out.shares, manifest.method.decision)
    raises = manifest.report.min_recall.factors if manifest.report.min_recall else {}
    fitting = raises.keys() == rule.min_recall.keys() and all(1 <= f <= MAX_RAISE for f in raises.values())
    require(fitting, "its factors do not fit its min_recall")
    return replace(rule, raises=raises)


def _is_one_image(images: object) -> bool:
    if isinstance(images, np.ndarray):
        return images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= ImagingLimits().max_bands)
    return isinstance(images, str | bytes | bytearray) or not isinstance(images, Iterable)


def _as_spec(costs: CostSource) -> CostSpec:
    if isinstance(costs, str | PathLike | bytes):
        return read_costs(costs if isinstance(costs, bytes) else Path(costs).read_bytes())
    try:
        return CostSpec.model_validate(costs)
    except ValidationError as error:
        raise InvalidInput(f"The costs are not valid. {explain(error)}") from None


def _section(arrays: Arrays, name: str) -> Arrays:
    return {
        key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")
    }


def _load_held_out(arrays: Arrays, classes: int) -> HeldOut:
    shares = take(arrays, "shares", np.float64, (classes,))
    require(shares.min() > 0 and np.isclose(shares.sum(), 1), "its class shares do not add up to 1")
    if "labels" in arrays and arrays["labels"].size == 0:
        return HeldOut(shares, np.empty((0, classes)), np.empty(0, np.int64), np.empty(0, np.int64))
    labels = take(arrays, "labels", np.int64, (None,))
    require(labels.min() >= 0 and labels.max() < classes, "a held-out label is of no class")
    probabilities = take(arrays, "probabilities", np.float64, (len(labels), classes))
    whole = probabilities.min() >= 0 and np.allclose(probabilities.sum(axis=1), 1, atol=1e-4)
    require(whole, "its held-out probabilities do not add up to 1")
    return HeldOut(shares, probabilities, labels, take(arrays, "groups", np.int64, labels.shape))
