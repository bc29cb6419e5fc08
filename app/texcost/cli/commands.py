"""The table of commands."""

import sys

import typer

from texcost.cli import serving
from texcost.errors import TexcostError

app = typer.Typer(
    help="Cost-sensitive texture classification.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serving.serve)
app.command()(serving.worker)


def main() -> None:
    try:
        app()
    except TexcostError as error:
        sys.exit(f"texcost: {error}")
