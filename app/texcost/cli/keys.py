"""Commands for API keys."""

from typing import Annotated, Literal

import typer

from texcost.cli import views
from texcost.cli.session import Session, command, group
from texcost.cli.terminal import note

app = group("Create, list and revoke API keys.")


@app.command()
@command
def create(
    session: Session,
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    role: Annotated[Literal["predict", "train", "admin"], typer.Option(help="What it may do.")] = "predict",
) -> None:
    """Create a key, and print its secret this once."""
    session.show(session.client.create_key(name, role), lambda created: [created.key])
    note(f"The key {name} has the role {role}. Keep its secret: it cannot be shown again.")


@app.command("list")
@command
def list_keys(session: Session) -> None:
    """List the keys, without their secrets."""
    session.show(session.client.api_keys(), views.keys)


@app.command()
@command
def revoke(session: Session, name: str) -> None:
    """Revoke a key at once."""
    session.client.revoke_key(name)
    session.done(f"Revoked {name}.", revoked=name)
