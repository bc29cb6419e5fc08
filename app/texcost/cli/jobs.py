"""Commands for jobs, and waiting for one."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from texcost.cli import views
from texcost.cli.session import FAILED, INTERRUPTED, Session, Yes, command, confirm, group
from texcost.cli.terminal import note, progress_bar

if TYPE_CHECKING:
    from pydantic import BaseModel

    from texcost.service.replies import Job

app = group("List, follow, cancel and delete jobs, and fetch their files.")

Wait = Annotated[bool, typer.Option(help="Wait for the job to end.")]
Folder = Annotated[str | None, typer.Option("--output", "-o", help="A folder for the job's files.")]


def follow(session: Session, job: "Job", wait: bool, folder: str | None = None) -> None:
    """Show the job's result and put its files in `folder`, or without `wait` only say which job it is."""
    if not wait:
        session.show(job, lambda _: [job.id])
        return
    session.show(job := awaited(session, job), job_lines)
    if folder:
        note(*(f"Wrote {file}" for file in fetch(session, job, folder)))


def awaited(session: Session, job: "Job") -> "Job":
    """The job once it has succeeded. Any other end is the command's end too."""
    try:
        with progress_bar(job.kind.capitalize()) as advance:
            for latest in session.client.watch(job.id):
                advance(latest.progress, _stage(latest))
    except KeyboardInterrupt:
        note(f"The job goes on. To stop it: texcost jobs cancel {job.id}")
        raise typer.Exit(INTERRUPTED) from None
    _exit_if_failed(session, latest)
    return latest


def fetch(session: Session, job: "Job", folder: str) -> list[Path]:
    Path(folder).mkdir(parents=True, exist_ok=True)
    return [session.client.save_job_file(job.id, name, Path(folder, name)) for name in _files(job)]


def check_waits(wait: bool, output: str | None) -> None:
    if output and not wait:
        raise typer.BadParameter("--output needs the job's end. Leave out --no-wait.")


def _exit_if_failed(session: Session, job: "Job") -> None:
    from texcost.client import JobFailed

    if job.finished and job.state != "succeeded":
        session.show(job, lambda _: [])
        note(f"texcost: {JobFailed(job)}")
        raise typer.Exit(FAILED)


def _stage(job: "Job") -> str:
    return f"{job.stage} {job.step:,} of {job.steps:,}" if job.stage and job.steps else job.stage or job.state


def _files(job: "Job") -> list[str]:
    return list((job.result or {}).get("files", []))


def job_lines(job: "Job") -> Iterator[str]:
    from texcost.service import replies

    results: dict[str, tuple[type[BaseModel], Callable[[Any], Iterable[str]]]] = {
        "train": (replies.Trained, views.trained),
        "evaluation": (replies.Evaluation, views.evaluation),
        "comparison": (replies.Compared, views.comparison),
        "features": (replies.Exported, views.exported),
        "map": (replies.Mapped, lambda result: views.tile_map(result.summary)),
    }
    if job.state == "succeeded":
        kind, view = results[job.kind]
        yield from view(kind.model_validate(job.result))
    else:
        yield f"{job.kind} {job.subject}: {_stage(job)}, {job.progress:.0%} done."
    if files := _files(job):
        yield f"Job {job.id} has {', '.join(files)}."


@app.command("list")
@command
def list_jobs(
    session: Session,
    state: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None, typer.Option()
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 20,
) -> None:
    """List jobs, the newest first."""
    session.show(list(islice(session.client.jobs(state=state), limit)), views.jobs)


@app.command()
@command
def show(session: Session, id: str) -> None:
    """Show where a job stands, or its result."""
    _exit_if_failed(session, job := session.client.job(id))
    session.show(job, job_lines)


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


@app.command()
@command
def delete(session: Session, id: str, yes: Yes = False) -> None:
    """Delete an ended job and its files. A model that it trained stays."""
    confirm(yes, f"Delete the job {id} and its files?")
    session.client.delete_job(id)
    session.done(f"Deleted {id}.", deleted=id)
