"""The commands that start the server and the worker."""

from typing import Annotated

import typer


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="How many processes answer requests.")] = 1,
    jobs: Annotated[bool, typer.Option(help="Run a job worker too.")] = True,
    demo: Annotated[
        bool, typer.Option("--demo", help="Train on generated textures, and keep serving.")
    ] = False,
) -> None:
    """Migrate the database, and run the API with one job worker."""
    from texcost.cli.launch import run_server

    run_server(host, port, workers, jobs, demo)


def worker() -> None:
    """Run only a job worker."""
    from texcost.cli.launch import run_worker

    run_worker(migrate=True)
