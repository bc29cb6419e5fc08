"""Commands for datasets."""

from pathlib import Path
from typing import Annotated

import typer

from texcost.cli import views
from texcost.cli.session import PARTLY_DONE, Frame, Session, Yes, command, confirm, group
from texcost.cli.terminal import counting, progress_bar

app = group("List, inspect, relabel and delete datasets.")


@command
def upload(
    session: Session,
    dataset: Annotated[str, typer.Argument(help="Its name. It is created if needed.")],
    paths: Annotated[list[str], typer.Argument(help="Folders, archives, images and label tables.")],
    label: Annotated[str | None, typer.Option(help="The class of every image.")] = None,
    label_level: Annotated[
        int | None, typer.Option(help="Which folder is the class: 1 is the one named, -1 the image's own.")
    ] = None,
    label_pattern: Annotated[
        str | None, typer.Option(help="A regular expression whose first capture in a path is the class.")
    ] = None,
    group: Annotated[str | None, typer.Option(help="The patient, slide or part of every image.")] = None,
    group_pattern: Annotated[
        str | None, typer.Option(help="A regular expression whose first capture in a path is the group.")
    ] = None,
    file_column: Annotated[str | None, typer.Option(help="The label table's column of image names.")] = None,
    label_column: Annotated[str | None, typer.Option(help="The label table's column of classes.")] = None,
    group_column: Annotated[str | None, typer.Option(help="The label table's column of groups.")] = None,
    background: Annotated[
        str | None, typer.Option(help="The class of an unlabelled image whose annotation is empty.")
    ] = None,
    frame: Frame = None,
    relabel: Annotated[bool, typer.Option("--relabel", help="Let new labels replace stored ones.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the result, but store nothing.")] = False,
    batch_mb: Annotated[int, typer.Option(min=1, help="The most to send in one request.")] = 32,
) -> None:
    """Add labelled images to a dataset. Run it again to resume."""
    with progress_bar("Uploading") as advance:
        result = session.client.upload(
            dataset,
            *map(Path, paths),
            label=label,
            label_level=label_level,
            label_pattern=label_pattern,
            group=group,
            group_pattern=group_pattern,
            file_column=file_column,
            label_column=label_column,
            group_column=group_column,
            background=background,
            dry_run=dry_run,
            frame=frame,
            on_conflict="relabel" if relabel else "report",
            batch_bytes=batch_mb * 1_000_000,
            progress=counting(advance),
        )
    session.show(result, lambda shown: views.uploaded(shown, dry_run))
    if result.failed or result.conflicts:
        raise typer.Exit(PARTLY_DONE)


@app.command("list")
@command
def list_datasets(session: Session) -> None:
    """List the datasets."""
    session.show(session.client.datasets(), views.datasets)


@app.command()
@command
def show(session: Session, dataset: str) -> None:
    """Show a dataset's classes and splits."""
    session.show(session.client.dataset(dataset), views.dataset)


@app.command()
@command
def images(
    session: Session,
    dataset: str,
    label: Annotated[str | None, typer.Option(help="Only those with this label.")] = None,
    conflicted: Annotated[bool, typer.Option("--conflicted", help="Only those with two labels.")] = False,
) -> None:
    """List a dataset's images."""
    session.show(session.client.images(dataset, label=label, conflicted=conflicted or None), views.images)


@app.command()
@command
def relabel(session: Session, dataset: str, id: str, label: str) -> None:
    """Set one image's label, which also settles a conflict."""
    session.show(session.client.change_image(dataset, id, label=label), lambda image: views.images([image]))


@app.command()
@command
def delete(session: Session, dataset: str, yes: Yes = False) -> None:
    """Delete a dataset, its images and its jobs. Its models stay."""
    confirm(yes, f"Delete the dataset {dataset}?")
    session.client.delete_dataset(dataset)
    session.done(f"Deleted {dataset}.", deleted=dataset)
