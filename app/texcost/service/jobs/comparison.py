"""The job that trains and tests every method on every descriptor under one protocol."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product, starmap
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from texcost.arrays import Bools, Features, Ints
from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput, LimitExceeded, about
from texcost.evaluation.comparison import Cell, compare, comparison_markdown, comparison_rows
from texcost.evaluation.copies import copies_among, sketches
from texcost.evaluation.protocols import Protocol, Split, make_splits
from texcost.evaluation.scores import Outcomes
from texcost.imaging.intake import intake_notes
from texcost.learning.catalogue import AnyMethod
from texcost.learning.method import Method
from texcost.learning.training import growing_costs
from texcost.model.recipe import Recipe, chooses_descriptors, resolve_descriptors
from texcost.model.report import Grouping
from texcost.model.trial import run_trial
from texcost.named import Named
from texcost.service import costs
from texcost.service.core import Service
from texcost.service.costs import ChosenCosts
from texcost.service.jobs import ledger
from texcost.service.jobs.extraction import (
    feature_matrix,
    then_with_features,
    thumbnail_matrix,
)
from texcost.service.jobs.ledger import Order, Origin, Submission
from texcost.service.jobs.requests import Descriptors, LearningRequest
from texcost.service.jobs.running import Next, Running, call
from texcost.service.jobs.selection import Selection, current, is_suite, split_names
from texcost.service.replies import Compared, Job
from texcost.storage.datasets import StoredImage
from texcost.tables import write_csv


class ComparisonRequest(LearningRequest):
    methods: list[AnyMethod] = Field(min_length=1, max_length=32)
    descriptors: list[Descriptors] = Field(default=[[]], min_length=1, max_length=32)
    """Each is a column of the table: a descriptor, a list to join, or `[]` for each method's default."""
    protocol: Protocol = Field(default_factory=lambda: Protocol.model_validate("folds"))


class _Details(BaseModel):
    request: ComparisonRequest
    costs: ChosenCosts | None
    split_costs: dict[str, CostSpec]

    def costs_for(self, split: str) -> CostSpec:
        return self.costs.spec if self.costs else self.split_costs.get(split, CostSpec())


@dataclass(frozen=True)
class _Plan:
    details: _Details
    selection: Selection
    labels: Ints
    entries: dict[tuple[str, str], tuple[Method, Recipe]]
    """By the method's and the descriptor's name in the table."""

    @property
    def recipes(self) -> list[Recipe]:
        return [recipe for _, recipe in self.entries.values()]

    @property
    def own_splits(self) -> dict[str, Split]:
        images = self.selection.images
        return {
            name: Split(
                name, *(np.array([i.splits.get(name) == side for i in images]) for side in ("train", "test"))
            )
            for name in split_names(images)
        }

    def splits(self, groups: Ints, copies: Iterable[Bools] = ()) -> list[Split]:
        """`copies` says, for each of the dataset's own splits, which rows are not to be tested."""
        named, request = self.own_splits, self.details.request
        for own, copied in zip(list(named.values()), copies, strict=False):
            named[own.name] = replace(own, test=own.test & ~copied)
        return make_splits(
            request.protocol, self.labels, groups, named, request.seed, self.selection.examples.classes
        )


def submit(service: Service, request: ComparisonRequest, origin: Origin) -> Job:
    def check() -> Order:
        images, split_costs = current(service, request.dataset)
        own_costs = split_costs if request.protocol.name == "splits" else {}
        details = _Details(request=request, costs=costs.choose(service, request.costs), split_costs=own_costs)
        plan = _plan(service, details, images)
        examples = plan.selection.examples
        splits = plan.splits(examples.group_numbers(None)[0])
        for split in splits:
            classes = [examples.classes[number] for number in np.unique(plan.labels[split.train])]
            growing_costs(details.costs_for(split.name).matrix_for(classes))
        if (cells := len(splits) * len(plan.entries)) > (most := service.settings.max_comparison_cells):
            raise LimitExceeded(f"That is {cells:,} trainings, and TEXCOST_MAX_COMPARISON_CELLS is {most:,}.")
        return Order(details, request.dataset)

    return ledger.submit(service, Submission("comparison", request.dataset, request), origin, check)


def prepare(job: Running) -> Next:
    plan = _resume(job)
    thumbnails = plan.details.request.infer_groups
    return then_with_features(job, plan.selection, plan.recipes, call("comparison.split"), thumbnails)


def split(job: Running) -> Next:
    plan = _resume(job)
    request, copies = plan.details.request, []
    thumbnails = (
        thumbnail_matrix(job, plan.selection, plan.recipes[0].intake) if request.infer_groups else None
    )
    if request.protocol.name == "splits" and thumbnails is not None:
        if not is_suite(plan.details.split_costs):
            copies = [_copies(own, thumbnails) for own in plan.own_splits.values()]
        # A dataset's own splits are a published fact, which a guess at groups must not veto.
        thumbnails = None
    groups, grouping = plan.selection.examples.group_numbers(thumbnails)
    job.keep({"groups": _saved(groups=groups, copies=np.array(copies, bool))})
    cells = product(range(len(plan.entries)), range(len(plan.splits(groups, copies))))
    tasks = [call("comparison.cell", entry=entry, number=number) for entry, number in cells]
    then = call("comparison.summary", grouping=grouping)
    return {"tasks": tasks, "stage": "training", "span": (0.5, 0.98), "then": then}


def run_cell(job: Running, entry: int, number: int) -> None:
    if f"cell-{entry}-{number}" in job.files:
        return
    plan, (groups, splits) = _resume(job), _splits(job)
    names, (method, recipe) = list(plan.entries.items())[entry]
    chosen, classes = splits[number], plan.selection.examples.classes
    with about(f"{' on '.join(names)}, split {chosen.name}"):
        spec, seed = plan.details.costs_for(chosen.name), plan.details.request.seed
        found = run_trial(
            method, recipe, _features(job, recipe), plan.labels, groups, classes, chosen, spec, seed
        )
    job.keep(
        {f"cell-{entry}-{number}": _saved(**{k: v for k, v in vars(found).items() if k != "probabilities"})}
    )


def summarise(job: Running, grouping: Grouping) -> None:
    plan, (_, splits) = _resume(job), _splits(job)
    request = plan.details.request
    cells = [
        Cell(
            *names,
            each.name,
            np.flatnonzero(each.test),
            Outcomes(probabilities=None, **_loaded(job, f"cell-{e}-{n}")),
        )
        for (e, names), (n, each) in product(enumerate(plan.entries), enumerate(splits))
    ]
    comparison = compare(cells, five_by_two=request.protocol.five_by_two, seed=request.seed)
    notes = [*plan.selection.notes, *intake_notes(plan.selection.profiles, plan.recipes[0].intake)]
    name = plan.details.costs and plan.details.costs.name
    own = plan.own_splits if request.protocol.name == "splits" else {}
    copies = {each.name: int(own[each.name].test.sum() - each.test.sum()) for each in splits if own}
    if any(copies.values()):
        notes.append(
            f"Left out {sum(copies.values())} test image(s) that are near-copies of training images."
        )
    result = Compared(
        **dict(comparison),
        costs=name,
        grouping=grouping,
        grouped_share=plan.selection.examples.grouped_share,
        near_copies=copies,
        notes=[*notes, *plan.selection.group_notes],
    )
    files = {
        "comparison.json": result.model_dump_json(),
        "comparison.csv": write_csv(comparison_rows(comparison)),
        "comparison.md": comparison_markdown(comparison),
        "predictions.csv": write_csv(_prediction_rows(plan, cells, len(splits))),
    }
    job.keep({name: text.encode() for name, text in files.items()}, result)


def _prediction_rows(plan: _Plan, cells: list[Cell], splits: int) -> Iterator[Sequence[str]]:
    examples = plan.selection.examples
    classes = np.array(examples.classes, object)
    yield ["split", "file", "label", *(" on ".join(names) for names in plan.entries)]
    for number, first in enumerate(cells[:splits]):
        decided = [classes[cell.outcomes.decided] for cell in cells[number::splits]]
        for row, *labels in zip(first.rows, *decided, strict=True):
            yield [first.split, examples.files[row], examples.labels[row], *labels]


def _plan(service: Service, details: _Details, images: Sequence[StoredImage]) -> _Plan:
    request = details.request
    choosing = any(starmap(chooses_descriptors, product(request.methods, request.descriptors)))
    selection = request.training_images(Selection.labelled(images).without_shared_patient(), choosing)
    intake, entries = request.intake(selection), {}
    for asked, method in product(request.descriptors, request.methods):
        recipe = Recipe(
            intake=intake, descriptors=resolve_descriptors(method, asked, intake, selection.profiles)
        )
        selection.check(recipe, service.settings)
        method.check(len(recipe.names()))
        entries[_title(method), " + ".join(map(_title, asked)) or "default"] = method, recipe
    return _Plan(details, selection, selection.examples.label_numbers(selection.examples.classes), entries)


def _copies(split: Split, thumbnails: Features) -> Bools:
    """(rows,), true for the test images that are near-copies of training images."""
    copied = split.test.copy()
    copied[split.test] = copies_among(thumbnails[split.test], sketches(thumbnails[split.train]))
    if copied.any() and copied.sum() == split.test.sum():
        raise InvalidInput(
            f"Every test image of the split '{split.name}' is a near-copy of a training image. "
            'To score them anyway, add "infer_groups": false.'
        )
    return copied


def _title(choice: Named) -> str:
    """The name, with any options that differ from the defaults."""
    options = choice.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
    listed = ", ".join(f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in options.items())
    return f"{choice.name} ({listed})" if listed else choice.name


# A process runs many cells of one job in a row, so it keeps what they share.
@lru_cache(maxsize=1)
def _resume(job: Running) -> _Plan:
    return _plan(job.service, job.details(_Details), job.images())


@lru_cache(maxsize=1)
def _splits(job: Running) -> tuple[Ints, list[Split]]:
    saved = _loaded(job, "groups")
    return saved["groups"], _resume(job).splits(saved["groups"], saved.get("copies", ()))


@lru_cache(maxsize=1)
def _features(job: Running, recipe: Recipe) -> Features:
    return feature_matrix(job, _resume(job).selection.examples.digests, recipe.intake, recipe.descriptors)


def _saved(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _loaded(job: Running, name: str) -> dict[str, Any]:
    return dict(np.load(io.BytesIO(job.service.blobs.get(job.files[name]))))
