"""Commands for cost matrices."""

import os
from typing import Annotated

import typer

from texcost.cli import views
from texcost.cli.session import Session, Yes, command, confirm, group

app = group("Store, list, show and delete cost matrices.")


@app.command()
@command
def put(
    session: Session,
    name: str,
    costs: Annotated[str, typer.Argument(help="A JSON or CSV file, or the JSON itself.")],
) -> None:
    """Store costs as a new version. In CSV, rows are true classes and columns are predicted ones."""
    source = os.fsencode(costs) if costs.lstrip().startswith("{") else costs
    session.show(session.client.put_costs(name, source), views.cost_matrix)


@app.command("list")
@command
def list_costs(session: Session) -> None:
    """List the newest version of each."""
    session.show(session.client.cost_matrices(), views.cost_matrices)


@app.command()
@command
def show(session: Session, name: str) -> None:
    """Show the newest version, or NAME@VERSION."""
    session.show(session.client.cost_matrix(name), views.cost_matrix)


@app.command()
@command
def delete(session: Session, name: str, yes: Yes = False) -> None:
    """Delete NAME@VERSION, or every version. Models keep their own copy."""
    confirm(yes, f"Delete {'' if '@' in name else 'every version of '}the costs {name}?")
    session.client.delete_costs(name)
    session.done(f"Deleted {name}.", deleted=name)
