"""The table of commands."""

import sys

import typer

from texcost.cli import costs, datasets, images, jobs, keys, learning, models, serving
from texcost.cli.session import FAILED
from texcost.cli.terminal import note
from texcost.errors import TexcostError

app = typer.Typer(
    help="Cost-sensitive texture classification.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for each in (
    datasets.upload,
    learning.train,
    images.predict,
    images.features,
    learning.evaluate,
    learning.compare,
):
    app.command()(each)
app.command("map")(images.map_image)
for module in datasets, costs, models, jobs, keys:
    app.add_typer(module.app, name=module.__name__.rpartition(".")[2])
app.command()(serving.serve)
app.command()(serving.worker)


def main() -> None:
    try:
        app()
    except TexcostError as error:
        note(f"texcost: {error}")
        sys.exit(FAILED)
    except OSError as error:
        if error.filename is None:
            raise
        note(f"texcost: {error.filename}: {error.strerror}.")
        sys.exit(FAILED)
