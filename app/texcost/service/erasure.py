"""What goes with a dataset, an image or a model. Jobs and reports name files, and paths often name people.

Each function works within the transaction that deletes the thing itself.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, select, update

from texcost.storage import jobs
from texcost.storage.datasets import StoredImage
from texcost.storage.schema import models
from texcost.storage.scrubbing import request_scrub

_ROW_FOR_EACH_IMAGE = {"features.csv", "features.npz", "predictions.csv"}


def forget_dataset(connection: Connection, name: str) -> None:
    """Its jobs go. Models stay without the file names in their reports, even those still being trained."""
    jobs.detach_trainings(connection, name)
    _end_jobs(connection, jobs.on_dataset(connection, name), f"the dataset '{name}'")
    _redact_reports(connection, name, lambda _: True)
    request_scrub(connection)


def forget_model(connection: Connection, name: str) -> bool:
    """Its trainings and maps go. Returns whether any was still under way."""
    return _end_jobs(connection, jobs.of_model(connection, name), f"the model '{name}'")


def forget_image(connection: Connection, dataset: str, image: StoredImage) -> None:
    """Ended jobs and reports keep their scores, and lose the files and the sentences that may name it."""
    name = re.compile(rf"(?<![\w/]){re.escape(image.file)}(?![\w/])")
    for job_id in jobs.on_dataset(connection, dataset):
        job = jobs.find(connection, job_id)
        if job.error and name.search(job.error):
            jobs.amend(connection, job_id, error="The error named an image that has since been deleted.")
        if result := job.result:
            notes = [note for note in result["notes"] if not name.search(note)]
            going = _ROW_FOR_EACH_IMAGE | ({"comparison.json"} if notes != result["notes"] else set())
            jobs.remove_files(connection, job_id, going)
            kept = result | {"notes": notes}
            if "files" in result:
                kept["files"] = [file for file in result["files"] if file not in going]
            if kept != result:
                jobs.amend(connection, job_id, result=kept)
    _redact_reports(connection, dataset, name.search)
    request_scrub(connection)


def _end_jobs(connection: Connection, job_ids: Sequence[str], deleted: str) -> bool:
    """A cancelled job stays on record without its request, so that whoever waits for it learns why."""
    cause = f"It was cancelled, because {deleted} was deleted."
    stopped = [jobs.finish(connection, job_id, "cancelled", error=cause) for job_id in job_ids]
    cancelled = {job_id for job_id in job_ids if jobs.state(connection, job_id) == "cancelled"}
    for job_id in cancelled:
        jobs.amend(connection, job_id, details="")
    jobs.remove(connection, [job_id for job_id in job_ids if job_id not in cancelled])
    return any(stopped)


def _redact_reports(connection: Connection, dataset: str, goes: Callable[[str], Any]) -> None:
    """As plain JSON, so that a model which this server cannot load does not hold up a deletion."""
    trained = select(models.c.name, models.c.version, models.c.manifest).where(models.c.dataset == dataset)
    for name, version, text in connection.execute(trained).all():
        report = (manifest := json.loads(text))["report"]
        kept = report | {
            "notes": [note for note in report["notes"] if not goes(note)],
            "costliest_mistakes": [each for each in report["costliest_mistakes"] if not goes(each["file"])],
        }
        if kept != report:
            row = update(models).where(models.c.name == name, models.c.version == version)
            connection.execute(row.values(manifest=json.dumps(manifest | {"report": kept})))
