"""From the features of labelled images to a model file with its report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from texcost.arrays import Bools, Features, Floats, Ints
from texcost.costs.min_recall import check_targets
from texcost.costs.spec import CostSpec
from texcost.errors import InvalidInput
from texcost.evaluation.copies import sketches
from texcost.evaluation.grouping import infer_groups
from texcost.labels import label_key
from texcost.learning.familiarity import learn_familiarity
from texcost.learning.method import Method
from texcost.learning.stored import Arrays
from texcost.learning.training import Progress, TrainingSet, growing_costs
from texcost.model.manifest import Manifest
from texcost.model.pool import families_of
from texcost.model.probe import probe_features
from texcost.model.provenance import fingerprints
from texcost.model.recipe import Recipe
from texcost.model.report import Grouping, HeldOut, Report, costliest_mistakes


@dataclass(frozen=True)
class Examples:
    """Labelled images. Each list has an entry per image."""

    digests: list[str]
    files: list[str]
    labels: list[str]
    groups: list[str | None]

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels))

    @property
    def grouped_share(self) -> float:
        return 1 - self.groups.count(None) / len(self.groups)

    def label_numbers(self, classes: Sequence[str]) -> Ints:
        number = {label: index for index, label in enumerate(classes)}
        return np.array([number[label] for label in self.labels], np.int64)

    def group_numbers(self, thumbnails: Features | None) -> tuple[Ints, Grouping]:
        """The given groups. With thumbnails, images that have none are joined to their near-duplicates."""
        first: dict[str | int, int] = {}
        keys = (row if group is None else label_key(group) for row, group in enumerate(self.groups))
        numbers = np.array([first.setdefault(key, row) for row, key in enumerate(keys)], np.int64)
        loose = np.flatnonzero([group is None for group in self.groups])
        if thumbnails is not None and len(loose):
            numbers[loose] = -1
            numbers = infer_groups(thumbnails, self.label_numbers(self.classes), numbers)
        if len(loose) < len(numbers):
            return numbers, "partial" if len(loose) else "given"
        return numbers, "inferred" if len(np.unique(numbers)) < len(numbers) else "none"


@dataclass(frozen=True)
class Plan:
    """A training run with every choice made. Making one checks all that needs no pixels."""

    examples: Examples
    recipe: Recipe
    method: Method
    costs: CostSpec
    seed: int
    usual_side: int
    costs_name: str | None = None
    notes: list[str] = field(default_factory=list)
    infer_groups: bool = True
    largest_coverage: float | None = None
    """The greatest share of an image that a mask keeps, or None if the model will need no masks."""

    def __post_init__(self) -> None:
        growing_costs(self.costs.matrix_for(self.examples.classes))
        check_targets(self.costs.min_recall)
        self.method.check(len(self.recipe.names()))
        if self.method.decision == "native" and (self.costs.review is not None or self.costs.min_recall):
            raise InvalidInput(
                "A method's own vote cannot follow 'review' or 'min_recall'. "
                'Leave those out of the costs, or leave out "decision": "native".'
            )


def check_classes(labels: Sequence[str], notes: Sequence[str]) -> None:
    """`notes` say what was left out, which may be why a class is too small."""
    counts, left_out = Counter(labels), "".join(f" {note}" for note in notes)
    if len(counts) < 2:
        raise InvalidInput(f"The only class is '{labels[0]}'. Add images of another class.{left_out}")
    spellings: dict[str, str] = {}
    for label in counts:
        if (other := spellings.setdefault(label_key(label), label)) != label:
            raise InvalidInput(
                f"The classes '{other}' and '{label}' differ only in spelling, so costs would miss one of "
                "them. Upload a label table, by itself, that gives their images one label or two unlike ones."
            )
    if lone := sorted(label for label, count in counts.items() if count < 2):
        raise InvalidInput(
            f"Only one training image has the label {_listed(lone)}, and a class needs at least two. "
            f"Add images of that class, or relabel or delete the one.{left_out}"
        )


def training_set(
    recipe: Recipe,
    features: Features,
    labels: Ints,
    groups: Ints,
    costs: CostSpec,
    classes: list[str],
    seed: int,
) -> TrainingSet:
    families = families_of(recipe.descriptors, recipe.intake.bands)
    return TrainingSet(features, labels, groups, costs.matrix_for(classes), seed, families)


def held_out_of(training: TrainingSet, probabilities: Floats) -> tuple[HeldOut, Bools]:
    """The predictions of the rows that could be held out, and which rows those are."""
    known = np.isfinite(probabilities.sum(axis=1))
    shares = np.bincount(training.labels) / len(training.labels)
    kept = probabilities[known].astype(np.float64)
    return HeldOut(shares, kept, training.labels[known], training.groups[known]), known


def train(
    plan: Plan, features: Features, thumbnails: Features, progress: Progress
) -> tuple[Manifest, Arrays]:
    """`features` and `thumbnails` have a row for each example."""
    examples, recipe, classes = plan.examples, plan.recipe, plan.examples.classes
    groups, grouping = examples.group_numbers(thumbnails if plan.infer_groups else None)
    labels = examples.label_numbers(classes)
    training = training_set(recipe, features, labels, groups, plan.costs, classes, plan.seed)
    fit = plan.method.fit(training, progress)
    progress("report", 0, 1)

    held_out, known = held_out_of(training, fit.held_out)
    rule, votes = held_out.rule(plan.costs, classes, plan.method.decision), fit.held_out_native[known]
    mistakes = []
    if known.any():
        digests, files = (
            [each[row] for row in np.flatnonzero(known)] for each in (examples.digests, examples.files)
        )
        mistakes = costliest_mistakes(held_out.outcomes(rule, votes), classes, digests, files)
    manifest = Manifest(
        classes=classes,
        method=plan.method,
        descriptors=recipe.descriptors,
        descriptor_versions=[descriptor.version for descriptor in recipe.descriptors],
        intake=recipe.intake,
        usual_side=plan.usual_side,
        needs_mask=plan.largest_coverage is not None,
        largest_coverage=plan.largest_coverage or 0,
        costs=plan.costs,
        costs_name=plan.costs_name,
        seed=plan.seed,
        form=fit.classifier.form,
        report=Report(
            images=len(labels),
            class_counts=dict(zip(classes, np.bincount(labels).tolist(), strict=True)),
            grouping=grouping,
            grouped_share=examples.grouped_share,
            held_out=held_out.scores(rule, votes),
            min_recall=held_out.min_recall(rule),
            costliest_mistakes=mistakes,
            members=fit.members,
            search=fit.search,
            notes=[*plan.notes, *plan.costs.warnings(), *rule.notes, *_unestimated(classes, held_out)],
        ),
    )
    probe = probe_features(recipe)
    sections = {
        "classifier": fit.classifier.arrays(),
        "familiarity": learn_familiarity(features, groups, plan.seed).arrays(),
        "held_out": vars(held_out),
        "probe": {"features": probe, "probabilities": fit.classifier.probabilities(probe).astype(np.float64)},
    }
    arrays = {
        f"{section}/{name}": array for section, named in sections.items() for name, array in named.items()
    }
    arrays |= {"trained_on": np.unique(fingerprints(examples.digests)), "sketches": sketches(thumbnails)}
    return manifest, arrays


def _unestimated(classes: list[str], held_out: HeldOut) -> list[str]:
    missing = [classes[number] for number in np.setdiff1d(np.arange(len(classes)), held_out.labels)]
    if not missing:
        return []
    return [
        f"No image of {_listed(missing)} could be held out, because each of these classes lies in one group. "
        "Their recall, and their share of the cost, are not estimated. Add images from other groups."
    ]


def _listed(labels: list[str], most: int = 10) -> str:
    rest = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(f"'{label}'" for label in labels[:most]) + rest
