"""The commands that answer about local images, through a server or offline."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from texcost.cli import views
from texcost.cli.jobs import awaited, fetch, job_lines
from texcost.cli.session import (
    PARTLY_DONE,
    Colour,
    Descriptors,
    Frame,
    IntensityRange,
    Session,
    choice,
    command,
    costs_choice,
    is_file,
)
from texcost.cli.terminal import counting, note, plain, progress_bar
from texcost.errors import InvalidInput

Model = Annotated[
    str, typer.Argument(help="NAME or NAME@VERSION on the server, or a .texcost file for offline use.")
]
OtherCosts = Annotated[
    str | None, typer.Option(help="Other costs: a stored matrix's name or, offline, a JSON or CSV file.")
]
Masks = Annotated[list[str] | None, typer.Option("--mask", help="One for each image, in the same order.")]


@command
def predict(
    session: Session,
    model: Model,
    images: Annotated[list[str], typer.Argument(help="Image files, or folders of them.")],
    costs: OtherCosts = None,
    masks: Masks = None,
    frame: Frame = None,
) -> None:
    """Give each image the decision that costs least."""
    with progress_bar("Predicting") as advance:
        if is_file(model, ".texcost"):
            from texcost.cli import offline

            result = offline.predict(Path(model), images, costs, masks, frame, counting(advance))
        else:
            result = session.client.predict(
                model, images, costs=_stored(costs), masks=masks, frame=frame, progress=counting(advance)
            )
    session.show(result, views.predictions)
    _report_failures(result.predictions)


@command
def features(
    session: Session,
    images: Annotated[list[str] | None, typer.Argument(help="Image files, or folders of them.")] = None,
    descriptors: Descriptors = None,
    offline: Annotated[bool, typer.Option("--offline", help="Compute here, with no server.")] = False,
    model: Annotated[
        str | None, typer.Option(help="A model file, whose own features are computed here.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(help="A stored dataset, in place of files.")] = None,
    colour: Colour = None,
    intensity_range: IntensityRange = None,
    masks: Masks = None,
    frame: Frame = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="A CSV file or, for a dataset, an .npz one.")
    ] = None,
) -> None:
    """Compute descriptor vectors, as CSV."""
    chosen = [*map(choice, descriptors or ["lbp"])]
    if dataset:
        if images or offline or model or masks or frame is not None or not output:
            raise typer.BadParameter("--dataset needs --output, and goes with no images, masks or model.")
        form = "npz" if output.lower().endswith(".npz") else "csv"
        pending = session.client.export_features(
            dataset, descriptors=chosen, colour=colour, intensity_range=intensity_range, format=form
        )
        job = awaited(session, pending.job)
        note(f"Wrote {pending.save(f'features.{form}', output)}")
        session.show(job, job_lines)
        return
    if not images or (output or "").lower().endswith(".npz"):
        raise typer.BadParameter("Give images and write CSV, or give --dataset.")
    if model and (descriptors or colour or intensity_range):
        raise typer.BadParameter("--model fixes the descriptors, the colour and the intensity range.")
    with progress_bar("Describing"):
        if offline or model:
            from texcost.cli.offline import describe, describe_as_model

            if model:
                result = describe_as_model(Path(model), images, masks, frame)
            else:
                result = describe(images, masks, chosen, colour, intensity_range, frame)
        else:
            result = session.client.features(
                images, chosen, masks=masks, colour=colour, intensity_range=intensity_range, frame=frame
            )
    from texcost.tables import write_csv

    rows = ([plain(each) if isinstance(each, str) else each for each in row] for row in result.rows())
    if output:
        Path(output).write_bytes(write_csv(rows).encode())
    if session.as_json:
        session.show(result, lambda _: [])
    elif not output:
        sys.stdout.write(write_csv(rows))
    note(*result.notes)
    _report_failures(result.images)


@command
def map_image(
    session: Session,
    model: Model,
    image: Annotated[str, typer.Argument(help="A large image.")],
    tile: Annotated[int | None, typer.Option(min=1, help="Default: the training images' side.")] = None,
    stride: Annotated[int | None, typer.Option(min=1, help="Default: the tile's side.")] = None,
    costs: OtherCosts = None,
    mask: Annotated[str | None, typer.Option(help="An image that is non-zero where pixels count.")] = None,
    frame: Frame = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="A folder for the files. Default: IMAGE-map, here.")
    ] = None,
) -> None:
    """Decide on each tile of a large image."""
    folder = output or f"{Path(image).stem}-map"
    options: dict[str, Any] = {"tile": tile, "stride": stride, "mask": mask, "frame": frame}
    if is_file(model, ".texcost"):
        from texcost.cli import offline

        with progress_bar("Map") as advance:
            found = offline.map_image(Path(model), image, costs, progress=counting(advance), **options)
        head, written = {**found.provenance, "summary": found.summary}, found.write(folder)
        summary = found.summary
    else:
        with progress_bar("Sending"):
            pending = session.client.map(model, image, costs=_stored(costs), **options)
        job = awaited(session, pending.job)
        result = pending.result()
        head, written = result.model_dump(exclude={"tiles", "notes"}), fetch(session, job, folder)
        note(*result.notes)
        summary = result.summary
    session.show({**head, "files": written}, lambda _: views.tile_map(summary))
    note(*(f"Wrote {file}" for file in written))
    if summary.counts.failed:
        note(f"texcost: {summary.counts.failed:,} tiles have no decision. map.json says why.")
        raise typer.Exit(PARTLY_DONE)


def _stored(costs: str | None) -> str | None:
    if costs_choice(costs) != costs:
        raise InvalidInput("A server decides under stored costs. First run: texcost costs put NAME FILE")
    return costs


def _report_failures(answers: Sequence[object]) -> None:
    from texcost.model.answers import Failure

    if failures := [each for each in answers if isinstance(each, Failure)]:
        note(*(f"texcost: {each.file}: {each.error}" for each in failures))
        raise typer.Exit(PARTLY_DONE)
