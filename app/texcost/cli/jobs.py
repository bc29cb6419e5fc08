"""Commands for jobs, and waiting for one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from texcost.cli import views
from texcost.cli.session import FAILED, INTERRUPTED, Session, command, group
from texcost.cli.terminal import note, progress_bar

if TYPE_CHECKING:
    from pydantic import BaseModel

    from texcost.service.replies import Job

app = group("List, follow and cancel jobs, and fetch their files.")

Wait = Annotated[bool, typer.Option(help="Wait for the job to end.")]
Folder = Annotated[str | None, typer.Option("--output", "-o", help="A folder for the job's files.")]


def follow(
    session: Session, job: "Job", wait: bool, folder: str | None = None, files: Mapping[str, str] = {}
) -> None:
    """Show the job once it has ended. Its files go into `folder`, and those in `files` to their paths."""
    if not wait:
        session.show(job, lambda _: [job.id])
        return
    try:
        with progress_bar(job.kind.capitalize()) as advance:
            for job in session.client.watch(job.id):  # noqa: B020
                advance(job.progress, _stage(job))
    except KeyboardInterrupt:
        note(f"The job goes on. To stop it: texcost jobs cancel {job.id}")
        raise typer.Exit(INTERRUPTED) from None
    _conclude(session, job)
    if folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        files = {name: str(Path(folder, Path(name).name)) for name in _files(job)}
    for name, destination in files.items():
        note(f"Wrote {session.client.save_job_file(job.id, name, destination)}")


def check_waits(wait: bool, output: str | None) -> None:
    if output and not wait:
        raise typer.BadParameter("--output needs the job's end. Leave out --no-wait.")


def _conclude(session: Session, job: "Job") -> None:
    from texcost.client import JobFailed

    session.show(job, _lines)
    if job.finished and job.state != "succeeded":
        note(f"texcost: {JobFailed(job)}")
        raise typer.Exit(FAILED)


def _stage(job: "Job") -> str:
    return f"{job.stage} {job.step:,} of {job.steps:,}" if job.stage and job.steps else job.stage or job.state


def _files(job: "Job") -> list[str]:
    return list((job.result or {}).get("files", []))


def _lines(job: "Job") -> Iterator[str]:
    from texcost.service import replies

    results: dict[str, tuple[type[BaseModel], Callable[[Any], Iterable[str]]]] = {
        "train": (replies.Trained, views.trained),
        "evaluation": (replies.Evaluation, views.evaluation),
        "comparison": (replies.Compared, views.comparison),
        "features": (replies.Exported, views.exported),
    }
    if job.state == "succeeded":
        kind, view = results[job.kind]
        yield from view(kind.model_validate(job.result))
    elif not job.finished:
        yield f"{job.kind} {job.subject}: {_stage(job)}, {job.progress:.0%} done."
    if files := _files(job):
        yield f"Job {job.id} has {', '.join(files)}."


@app.command("list")
@command
def list_jobs(
    session: Session,
    state: Annotated[str | None, typer.Option(metavar="queued|running|succeeded|failed|cancelled")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 20,
) -> None:
    """List jobs, the newest first."""
    chosen: Any = state
    session.show(list(islice(session.client.jobs(state=chosen), limit)), views.jobs)


@app.command()
@command
def show(session: Session, id: str) -> None:
    """Show where a job stands, or its result."""
    _conclude(session, session.client.job(id))


@app.command()
@command
def wait(session: Session, id: str, output: Folder = None) -> None:
    """Wait for a job to end, show its result, and with --output fetch its files."""
    follow(session, session.client.job(id), True, output)


@app.command()
@command
def cancel(session: Session, id: str) -> None:
    """Stop a job. It publishes nothing."""
    session.show(session.client.cancel(id), lambda job: [f"Cancelled {job.id}."])
