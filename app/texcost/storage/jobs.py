"""Queries on jobs, their snapshots and files, and the workers that run them."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, case, delete, exists, func, insert, literal, null, select, update

from texcost.errors import NotFound
from texcost.storage.database import Record, batches, count, now, page, upsert
from texcost.storage.datasets import StoredImage, as_images, select_images
from texcost.storage.schema import images, job_files, job_images, jobs, workers
from texcost.storage.scrubbing import request_scrub
from texcost.storage.store import discard

UNFINISHED = ("queued", "running")
_is_unfinished = jobs.c.state.in_(UNFINISHED)
_JOBS = select(*(column for column in jobs.c if column is not jobs.c.details))


def add(connection: Connection, **values: object) -> None:
    fresh = {
        "state": "queued",
        "progress": 0,
        "step": 0,
        "steps": 0,
        "curve": [],
        "created_at": now(connection),
    }
    connection.execute(insert(jobs).values(fresh | values))


def find(connection: Connection, job_id: str, **equal: str) -> Record:
    row = connection.execute(_JOBS.filter_by(id=job_id, **equal)).first()
    if row is None:
        raise NotFound(
            f"There is no job '{job_id}'. An ended job is kept for TEXCOST_JOB_HISTORY_DAYS, "
            "unless it or its dataset or model is deleted."
        )
    return row


def with_idempotency_key(connection: Connection, key: str) -> Record | None:
    return connection.execute(_JOBS.where(jobs.c.idempotency_key == key)).first()


def listed(
    connection: Connection, equal: Mapping[str, object], limit: int, offset: int
) -> tuple[Sequence[Record], int]:
    brief = (null().label("result") if c is jobs.c.result else c for c in _JOBS.selected_columns)
    query = select(*brief).where(*(jobs.c[name] == value for name, value in equal.items()))
    query = query.order_by(jobs.c.created_at.desc(), jobs.c.id)
    return page(connection, query, limit, offset)


def details(connection: Connection, job_id: str) -> str:
    return str(connection.scalar(select(jobs.c.details).where(jobs.c.id == job_id)))


def unfinished_details(connection: Connection, kind: str, subject: str) -> Sequence[str]:
    """Oldest first."""
    query = select(jobs.c.details).filter_by(kind=kind, subject=subject).where(_is_unfinished)
    return connection.scalars(query.order_by(jobs.c.created_at)).all()


def state(connection: Connection, job_id: str) -> str | None:
    found: str | None = connection.scalar(select(jobs.c.state).where(jobs.c.id == job_id))
    return found


def is_unfinished(connection: Connection, job_id: str) -> bool:
    return state(connection, job_id) in UNFINISHED


def unfinished(connection: Connection) -> dict[str, float]:
    """How many seconds each unfinished job has run."""
    query = select(jobs.c.id, func.coalesce(now(connection) - jobs.c.started_at, 0.0)).where(_is_unfinished)
    return dict(connection.execute(query).tuples().all())


def count_unfinished(connection: Connection, **equal: str) -> int:
    return count(connection, select(jobs).filter_by(**equal).where(_is_unfinished))


def count_by_state(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(jobs.c.state, func.count()).group_by(jobs.c.state)).tuples().all())


def start(connection: Connection, job_id: str) -> None:
    queued = update(jobs).where(jobs.c.id == job_id, jobs.c.state == "queued")
    connection.execute(queued.values(state="running", stage="preparing", started_at=now(connection)))


def report(connection: Connection, job_id: str, stage: str, step: int, steps: int, progress: float) -> None:
    highest = case((jobs.c.progress > progress, jobs.c.progress), else_=progress)
    running = update(jobs).where(jobs.c.id == job_id, _is_unfinished)
    connection.execute(running.values(stage=stage, step=step, steps=steps, progress=highest))


def report_curve(connection: Connection, job_id: str, curve: Sequence[float]) -> None:
    connection.execute(update(jobs).where(jobs.c.id == job_id, _is_unfinished).values(curve=list(curve)))


def finish(
    connection: Connection, job_id: str, state: str, result: object = None, error: str | None = None
) -> bool:
    """End the job and let go of what it held. False if it had ended already."""
    error = error and error.replace("\0", "")  # PostgreSQL's text holds none.
    if is_detached(connection, job_id):
        request_scrub(connection)
        if state == "failed":
            error = "It failed after its dataset was deleted. The cause may name a file, so it is not kept."
    ending = update(jobs).where(jobs.c.id == job_id, _is_unfinished)
    ending = ending.values(state=state, result=result, error=error, finished_at=now(connection))
    if state == "succeeded":
        ending = ending.values(stage="done", progress=1, step=0, steps=0)
    if not connection.execute(ending).rowcount:
        return False
    own = job_images.c.job_id == job_id
    discard(connection, job_images, own & ~exists().where(images.c.id == job_images.c.id))
    connection.execute(delete(job_images).where(own))
    files = job_files.c.job_id == job_id
    discard(connection, job_files, files & ~job_files.c.is_result if state == "succeeded" else files)
    return True


def finished_before(connection: Connection, seconds_ago: float) -> Sequence[str]:
    old = select(jobs.c.id).where(jobs.c.finished_at < now(connection) - seconds_ago)
    return connection.scalars(old.limit(500)).all()


def on_dataset(connection: Connection, name: str) -> Sequence[str]:
    return connection.scalars(select(jobs.c.id).where(jobs.c.dataset == name)).all()


def detach_trainings(connection: Connection, dataset: str) -> None:
    """Unfinished ones go on with their snapshots, and belong to no dataset."""
    trainings = update(jobs).filter_by(kind="train", dataset=dataset).where(_is_unfinished)
    connection.execute(trainings.values(dataset=None))


def is_detached(connection: Connection, job_id: str) -> bool:
    return connection.scalar(select(jobs.c.id).filter_by(id=job_id, kind="train", dataset=None)) is not None


def of_model(connection: Connection, name: str) -> Sequence[str]:
    """Its trainings, and the maps that any of its versions made."""
    # LIKE would ignore case on SQLite.
    versioned = func.substr(jobs.c.subject, 1, len(name) + 1) == f"{name}@"
    query = select(jobs.c.id).where(jobs.c.kind.in_(("train", "map")), (jobs.c.subject == name) | versioned)
    return connection.scalars(query).all()


def amend(connection: Connection, job_id: str, **values: object) -> None:
    connection.execute(update(jobs).where(jobs.c.id == job_id).values(values))


def remove(connection: Connection, job_ids: Sequence[str]) -> None:
    """They must have ended."""
    for batch in batches(job_ids):
        discard(connection, job_files, job_files.c.job_id.in_(batch))
        connection.execute(delete(jobs).where(jobs.c.id.in_(batch)))


def remove_files(connection: Connection, job_id: str, names: Collection[str]) -> None:
    discard(connection, job_files, (job_files.c.job_id == job_id) & job_files.c.name.in_(names))


def take_snapshot(connection: Connection, job_id: str, dataset_id: int) -> None:
    names = [column.name for column in job_images.c if column.name != "job_id"]
    rows = select(literal(job_id), *(images.c[name] for name in names)).where(
        images.c.dataset_id == dataset_id
    )
    connection.execute(insert(job_images).from_select(["job_id", *names], rows))


def snapshot(connection: Connection, job_id: str, ids: Sequence[int] | None = None) -> list[StoredImage]:
    query = select_images(job_images).where(job_images.c.job_id == job_id)
    return as_images(connection.execute(query if ids is None else query.where(job_images.c.id.in_(ids))))


def add_file(connection: Connection, job_id: str, name: str, blob: str, is_result: bool) -> None:
    row = upsert(connection, job_files).values(job_id=job_id, name=name, blob=blob, is_result=is_result)
    connection.execute(row.on_conflict_do_nothing())


def files(connection: Connection, job_id: str) -> dict[str, str]:
    """Blobs by file name."""
    query = select(job_files.c.name, job_files.c.blob).where(job_files.c.job_id == job_id)
    return dict(connection.execute(query).tuples().all())


def beat(connection: Connection, worker: str, cores: int) -> None:
    seen = {"seen_at": now(connection)}
    row = upsert(connection, workers).values(id=worker, cores=cores, **seen)
    connection.execute(row.on_conflict_do_update(index_elements=["id"], set_=seen))


def live_workers(connection: Connection, silence_seconds: float) -> dict[str, int]:
    """The cores of each worker with a recent heartbeat."""
    query = select(workers.c.id, workers.c.cores).where(
        workers.c.seen_at >= now(connection) - silence_seconds
    )
    return dict(connection.execute(query).tuples().all())


def forget_workers(connection: Connection, leaving: str | None, silence_seconds: float) -> None:
    silent = workers.c.seen_at < now(connection) - silence_seconds
    connection.execute(delete(workers).where(silent | (workers.c.id == leaving)))
