"""The commands that train, evaluate and compare."""

from typing import Annotated

import typer

from texcost.cli.jobs import Folder, Wait, check_waits, follow
from texcost.cli.session import (
    Colour,
    Costs,
    Descriptors,
    IntensityRange,
    Session,
    choice,
    command,
    costs_choice,
)
from texcost.cli.terminal import note

Seed = Annotated[int | None, typer.Option(help="The same seed and inputs give the same result.")]
InferGroups = Annotated[
    bool, typer.Option(help="Group images that have no group with their near-duplicates.")
]
Crop = Annotated[int | None, typer.Option(help="Read only a central square of this many pixels.")]
Shortcuts = Annotated[
    list[str] | None,
    typer.Option("--allow-shortcut", metavar="size|mask|encoding", help="Let this give the class away."),
]

_METHOD = "A name, or a JSON object of options."


@command
def train(
    session: Session,
    model: Annotated[str, typer.Argument(help="The model's name.")],
    dataset: Annotated[str | None, typer.Option(help="Default: the dataset with the model's name.")] = None,
    costs: Costs = None,
    method: Annotated[str | None, typer.Option("--method", "-m", help=f"{_METHOD} Default: auto.")] = None,
    descriptors: Descriptors = None,
    split: Annotated[
        str | None, typer.Option(help="Default: the dataset's only one. `all` uses every image.")
    ] = None,
    colour: Colour = None,
    intensity_range: IntensityRange = None,
    crop: Crop = None,
    allow_shortcuts: Shortcuts = None,
    infer_groups: InferGroups = True,
    seed: Seed = None,
    promote: Annotated[bool, typer.Option("--promote", help="Make it live. A first version is.")] = False,
    wait: Wait = True,
) -> None:
    """Train a new version of a model."""
    pending = session.client.train(
        model,
        dataset or model,
        costs=costs_choice(costs),
        method=method and choice(method),
        descriptors=descriptors and [*map(choice, descriptors)],
        split=split,
        colour=colour,
        intensity_range=intensity_range,
        crop=crop,
        allow_shortcuts=allow_shortcuts,
        infer_groups=infer_groups,
        seed=seed,
        promote=promote,
    )
    if costs is None:
        note("With no --costs, it keeps the live version's or the split's. Failing those, a mistake costs 1.")
    follow(session, pending.job, wait)


@command
def evaluate(
    session: Session,
    models: Annotated[list[str], typer.Argument(help="Each is NAME or NAME@VERSION.")],
    dataset: Annotated[str, typer.Option(help="The labelled images to score on.")],
    split: Annotated[str | None, typer.Option(help="Score on this split's test side alone.")] = None,
    costs: Costs = None,
    new_groups: Annotated[
        bool, typer.Option("--new-groups", help="Its groups are not those of training, whatever their names.")
    ] = False,
    infer_groups: Annotated[bool, typer.Option(help="Leave out near-copies of training images.")] = True,
    output: Folder = None,
    wait: Wait = True,
) -> None:
    """Score models on images that none was trained on, and say which is cheaper."""
    check_waits(wait, output)
    pending = session.client.evaluate(
        models,
        dataset,
        split=split,
        costs=costs_choice(costs),
        new_groups=new_groups,
        infer_groups=infer_groups,
    )
    follow(session, pending.job, wait, output)


@command
def compare(
    session: Session,
    dataset: str,
    methods: Annotated[list[str], typer.Option("--method", "-m", help=f"{_METHOD} Repeat it for several.")],
    descriptors: Descriptors = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="folds|test_fraction|splits|5x2", help="Default: 5 folds.")
    ] = None,
    folds: Annotated[int | None, typer.Option(help="How many folds.")] = None,
    test_fraction: Annotated[float | None, typer.Option(help="The share that is tested.")] = None,
    repeats: Annotated[int | None, typer.Option(help="How many times to split afresh.")] = None,
    splits: Annotated[list[str] | None, typer.Option("--split", help="One of the dataset's own.")] = None,
    costs: Costs = None,
    colour: Colour = None,
    intensity_range: IntensityRange = None,
    crop: Crop = None,
    allow_shortcuts: Shortcuts = None,
    infer_groups: InferGroups = True,
    seed: Seed = None,
    output: Folder = None,
    wait: Wait = True,
) -> None:
    """Train and test each method on each descriptor, and say which differences are real."""
    check_waits(wait, output)
    pending = session.client.compare(
        dataset,
        [*map(choice, methods)],
        descriptors=descriptors and [*map(choice, descriptors)],
        protocol={
            "name": protocol,
            "folds": folds,
            "test_fraction": test_fraction,
            "repeats": repeats,
            "splits": splits,
        },
        costs=costs_choice(costs),
        colour=colour,
        intensity_range=intensity_range,
        crop=crop,
        allow_shortcuts=allow_shortcuts,
        infer_groups=infer_groups,
        seed=seed,
    )
    follow(session, pending.job, wait, output)
