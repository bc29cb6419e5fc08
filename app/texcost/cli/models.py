"""Commands for model versions."""

from typing import Annotated

import typer

from texcost.cli import views
from texcost.cli.session import Session, Yes, command, confirm, costs_choice, group
from texcost.errors import InvalidInput

app = group("List, inspect, promote, export, import and delete models.")

Model = Annotated[str, typer.Argument(help="NAME for the live version, or NAME@VERSION.")]


@app.command("list")
@command
def list_models(session: Session) -> None:
    """List every version of every model."""
    session.show(session.client.models(), views.models)


@app.command()
@command
def show(session: Session, model: Model) -> None:
    """Show how a model did on held-out images."""
    session.show(session.client.model(model), views.model)


@app.command()
@command
def rescore(
    session: Session,
    model: Model,
    costs: Annotated[str, typer.Argument(help="A stored cost matrix's name, or a JSON or CSV file.")],
) -> None:
    """Show how the held-out images would be decided under other costs."""
    result = session.client.rescore(model, costs_choice(costs))
    session.show(result, lambda each: [each.dearest_mistake, *views.scores(each.held_out)])


@app.command()
@command
def promote(session: Session, model: Annotated[str, typer.Argument(help="NAME@VERSION.")]) -> None:
    """Make a version the live one."""
    name, _, version = model.partition("@")
    if not version.isdecimal():
        raise InvalidInput(f"{model} names no version. Write it as in {name}@2.")
    session.show(session.client.promote(name, int(version)), lambda _: [f"{model} is live."])


@app.command()
@command
def export(
    session: Session,
    model: Model,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="Default: NAME-VERSION.texcost.")
    ] = None,
) -> None:
    """Write a model to one file, for offline use or another server."""
    name, version = model.partition("@")[0], session.client.model(model).version
    file = session.client.export_model(f"{name}@{version}", output or f"{name}-{version}.texcost")
    session.done(f"Wrote {name}@{version} to {file}.", model=name, version=version, file=file)


@app.command("import")
@command
def import_model(
    session: Session,
    name: str,
    file: str,
    promote: Annotated[bool, typer.Option("--promote", help="Make it live. A first version is.")] = False,
) -> None:
    """Add a model file as a new version."""
    session.show(session.client.import_model(name, file, promote=promote), views.published)


@app.command()
@command
def delete(session: Session, model: str, yes: Yes = False) -> None:
    """Delete NAME@VERSION, or every version."""
    confirm(yes, f"Delete {'' if '@' in model else 'every version of '}the model {model}?")
    session.client.delete_model(model)
    session.done(f"Deleted {model}.", deleted=model)
