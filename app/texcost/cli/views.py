"""Each result as lines for a person to read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from texcost.cli.terminal import cell, table

if TYPE_CHECKING:
    from texcost.client.details import ModelDetails, Uploaded
    from texcost.evaluation.scores import Scores
    from texcost.model.answers import Predictions
    from texcost.model.report import Tested
    from texcost.model.tile_map import Summary
    from texcost.service import replies

_MOST_LISTED = 10
_WIDEST_MATRIX = 16


def _first_few(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_MOST_LISTED])
    if len(lines) > _MOST_LISTED:
        yield f"  and {len(lines) - _MOST_LISTED:,} more, which --json lists."


def uploaded(result: Uploaded, dry_run: bool = False) -> Iterator[str]:
    if dry_run:
        yield "This was a dry run, so nothing was stored. A real upload would give:"
    yield (
        f"{result.dataset}: {result.added:,} added, {result.duplicates:,} already there, "
        f"{result.updated:,} updated."
    )
    yield from ["", *table(["class", "images"], result.classes.items()), ""]
    if result.label_level:
        yield f"The labels are the folders at level {result.label_level}."
    if result.unlabelled:
        yield f"Images with no label: {result.unlabelled:,}. Give --label, class folders or a label table."
    yield from result.notes
    for title, images in (
        ("Given a new label, group or split:", result.changed),
        ("Corrected since they were first sent, and left as corrected:", result.corrections_kept),
        ("Deleted earlier, and now back:", result.returned),
    ):
        if images:
            yield from [title, *_first_few([f"{image.file} (id {image.id})" for image in images])]
    failed = set(result.failed)
    set_aside = [each for each in result.skipped if each not in failed]
    for title, files in ("Set aside:", set_aside), ("Could not be used:", result.failed):
        if files:
            yield from [title, *_first_few([f"{each.file}: {each.reason}" for each in files])]
    if result.conflicting:
        yield "Under two labels, and so out of training until `texcost datasets relabel` chooses one:"
        yield from _first_few(
            [f"{c.file} = {c.stored_file}: {' or '.join(c.labels)} (id {c.id})" for c in result.conflicting]
        )


def datasets(items: Sequence[replies.Dataset]) -> list[str]:
    return table(
        ["dataset", "images", "classes", "groups", "conflicts", "splits"],
        [(d.name, d.images, len(d.classes), d.groups, d.conflicts, ", ".join(d.splits)) for d in items],
    )


def dataset(item: replies.Dataset) -> Iterator[str]:
    yield (
        f"{item.name}: {item.images:,} images in {item.groups:,} named groups; "
        f"{item.unlabelled:,} with no label and {item.conflicts:,} with two."
    )
    yield from ["", *table(["class", "images"], item.classes.items())]
    if item.splits:
        rows = [(name, split.train, split.test) for name, split in item.splits.items()]
        yield from ["", *table(["split", "train", "test"], rows)]


def images(items: Sequence[replies.DatasetImage]) -> list[str]:
    return table(
        ["id", "label", "group", "file"],
        [(i.id, " or ".join([i.label or "-", *i.conflicting_labels]), i.group, i.file) for i in items],
    )


def cost_matrices(items: Sequence[replies.CostMatrixSummary]) -> list[str]:
    return table(["costs", "dearest mistake"], [(f"{c.name}@{c.version}", c.dearest_mistake) for c in items])


def cost_matrix(item: replies.CostMatrix) -> Iterator[str]:
    yield f"{item.name}@{item.version}: {item.dearest_mistake}"
    spec = item.costs
    if spec.classes and spec.matrix:
        yield from _matrix(spec.classes, [[f"{cost:g}" for cost in row] for row in spec.matrix])
    else:
        yield f"A mistake costs {spec.default:g}" + (", but:" if spec.class_costs or spec.mistakes else ".")
    yield from (f"  missing {label}: {cost:g}" for label, cost in spec.class_costs.items())
    yield from (f"  {each.true} taken for {each.predicted}: {each.cost:g}" for each in spec.mistakes)
    if spec.review is not None:
        yield f"A review costs {spec.review:g}."
    for title, shares in ("Priors", spec.priors), ("Least recall", spec.min_recall):
        if shares:
            yield f"{title}: " + ", ".join(f"{label} {share:g}" for label, share in shares.items())
    yield from item.warnings


def _matrix(classes: Sequence[str], cells: Sequence[Sequence[object]]) -> list[str]:
    if len(classes) > _WIDEST_MATRIX:
        return ["", "The matrix is too wide to show here. --json has it."]
    rows = [(label, *row) for label, row in zip(classes, cells, strict=True)]
    return ["", *table(["true \\ decided", *classes], rows)]


def _headline(figures: Scores | replies.Trained | None) -> str:
    if figures is None or figures.cost is None:
        return "No image could be held out, so the cost is unknown."
    return (
        f"Held-out cost {cell(figures.cost)} an image (95% interval {cell(figures.cost_interval)}), "
        f"accuracy {figures.accuracy:.1%}."
    )


def _tested(test: Tested | None) -> list[str]:
    if test is None:
        return []
    return [f"On {test.images:,} test images: cost {cell(test.cost)}, accuracy {test.accuracy:.1%}."]


def scores(figures: Scores | None) -> Iterator[str]:
    yield _headline(figures)
    if figures is None:
        return
    yield f"Always taking the likeliest class would cost {cell(figures.likeliest_cost)}."
    if figures.review_rate:
        yield f"{figures.review_rate:.1%} of images go to review."
    recalls = [(label, r.images, r.value, (r.low, r.high)) for label, r in figures.recall.items()]
    yield from ["", *table(["class", "images", "recall", "95% interval"], recalls)]
    yield from _matrix(figures.classes, figures.confusion_matrix)


def published(result: replies.Published) -> Iterator[str]:
    reference = f"{result.model}@{result.version}"
    if result.live:
        yield f"{reference} is live."
    else:
        yield (
            f"{reference} is stored, and version {result.live_version} stays live. "
            f"To switch: texcost models promote {reference}"
        )


def trained(result: replies.Trained) -> list[str]:
    return [
        *published(result),
        _headline(result),
        *_tested(result.test),
        f"Grouping: {result.grouping}.",
        *result.notes,
    ]


def models(items: Sequence[replies.VersionSummary]) -> list[str]:
    return table(
        ["model", "live", "method", "dataset", "images", "cost", "accuracy", "created"],
        [
            (f"{m.name}@{m.version}", m.live, m.method, m.dataset, m.images, m.cost, m.accuracy, m.created_at)
            for m in items
        ],
    )


def model(item: ModelDetails) -> Iterator[str]:
    descriptors = ", ".join(dict.fromkeys(each["name"] for each in item.descriptors))
    yield f"{item.name}@{item.version}{' (live)' * item.live}: {item.method['name']} on {descriptors}."
    yield f"Trained on {item.report.images:,} images. Grouping: {item.report.grouping}."
    yield f"Costs{f' {item.costs_name}' * bool(item.costs_name)}: {item.costs.dearest_mistake()}"
    if item.needs_mask:
        yield "It was trained on masked images, so each image needs a mask."
    yield from item.report.notes
    yield from _tested(item.report.test)
    yield from scores(item.report.held_out)


def jobs(items: Sequence[replies.Job]) -> list[str]:
    return table(
        ["id", "kind", "subject", "state", "done", "created"],
        [(j.id, j.kind, j.subject, j.state, f"{j.progress:.0%}", j.created_at) for j in items],
    )


def evaluation(result: replies.Evaluation) -> Iterator[str]:
    yield (
        f"Scored on {result.images:,} images. Left out: {result.left_out.trained_on:,} that were trained on, "
        f"{result.left_out.same_group:,} more from their groups, "
        f"and {result.left_out.near_copies:,} near-copies."
    )
    rows = [(each.model, each.cost, each.cost_interval, each.accuracy) for each in result.models]
    yield from ["", *table(["model", "cost", "95% interval", "accuracy"], rows)]
    for pair in result.differences:
        verdict = f"{pair.cheaper} is cheaper" if pair.cheaper else "chance could explain it"
        yield (
            f"{pair.first} minus {pair.second}: {cell(pair.difference)} "
            f"(95% interval {cell(pair.interval)}, p = {pair.p_holm:.3g}); {verdict}."
        )
    yield from result.notes


def comparison(result: replies.Compared) -> Iterator[str]:
    yield f"{result.images:,} images in {result.groups:,} groups. Splits: {len(result.splits)}."
    rows = [
        (each.method, each.descriptor, each.cost, each.cost_deviation, each.accuracy)
        for each in sorted(result.results, key=lambda each: each.cost)
    ]
    yield from ["", *table(["method", "descriptor", "cost", "deviation", "accuracy"], rows), ""]
    wins = [pair for pair in result.tests if pair.measure == "cost" and pair.better]
    for pair in wins:
        cheap, dear = (pair.first, pair.second) if pair.better == "first" else (pair.second, pair.first)
        yield (
            f"{cheap.method} on {cheap.descriptor} is cheaper than {dear.method} on {dear.descriptor} "
            f"(p = {pair.p_holm:.3g})."
        )
    if result.tests and not wins:
        yield "Chance could explain every difference in cost."
    yield from result.notes


def exported(result: replies.Exported) -> list[str]:
    return [f"{result.features:,} features of {result.images:,} images.", *result.notes]


def predictions(result: Predictions) -> list[str]:
    from texcost.model.answers import Prediction

    rows = [
        (
            each.file,
            each.label,
            each.expected_cost,
            f"{each.likeliest} ({each.probabilities[each.likeliest]:.0%})",
            ", ".join(flag for flag in ("review", "unfamiliar") if getattr(each, flag)),
        )
        for each in result.predictions
        if isinstance(each, Prediction)
    ]
    return [*table(["file", "decision", "expected cost", "likeliest", "flags"], rows), *result.notes]


def tile_map(summary: Summary) -> Iterator[str]:
    counts = summary.counts
    yield (
        f"{summary.columns:,} x {summary.rows:,} tiles of {summary.tile} pixels: {counts.decided:,} decided, "
        f"{counts.masked:,} masked, {counts.failed:,} failed."
    )
    yield (
        f"Mean expected cost {cell(summary.expected_cost)}; {counts.review:,} for review, "
        f"{counts.unfamiliar:,} unfamiliar."
    )
    yield from ["", *table(["decision", "tiles"], [each for each in summary.classes.items() if each[1]])]


def keys(items: Sequence[replies.Key]) -> list[str]:
    return table(
        ["key", "role", "created", "by", "revoked"],
        [(k.name, k.role, k.created_at, k.created_by, k.revoked_at) for k in items],
    )
