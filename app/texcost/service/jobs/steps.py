"""The table of steps, and how a child process runs one."""

import logging
from collections.abc import Callable

from texcost.errors import Busy, TexcostError
from texcost.service.core import OUTAGES, Service
from texcost.service.jobs import comparison, evaluation, export, extraction, mapping, training
from texcost.service.jobs.running import Call, Ended, Next, Running
from texcost.storage import jobs

log = logging.getLogger(__name__)

# Queued jobs hold these names and their arguments, so a step whose arguments change needs a new name.
# A job's first step is named after its kind.
STEPS: dict[str, Callable[..., Next | None]] = {
    "extract": extraction.extract_shard,
    "train": training.prepare,
    "train.fit": training.fit,
    "features": export.prepare,
    "features.write": export.write,
    "evaluation": evaluation.prepare,
    "evaluation.score": evaluation.evaluate,
    "comparison": comparison.prepare,
    "comparison.split": comparison.split,
    "comparison.cell": comparison.run_cell,
    "comparison.summary": comparison.summarise,
    "map": mapping.prepare,
    "map.pieces": mapping.map_pieces,
    "map.write": mapping.write,
}


def perform(service: Service, job_id: str, call: Call) -> Next | None:
    """Run a step. An outage is raised, to be tried again. Any other fault fails the job."""
    job = Running(service, job_id)
    try:
        with job.write() as connection:
            jobs.start(connection, job_id)
        return STEPS[call["step"]](job, **call["arguments"])
    except Ended:
        pass
    except (*OUTAGES, Busy):
        raise
    except TexcostError as error:
        job.fail(str(error))
    except MemoryError:
        job.fail("The worker ran out of memory. Give it more, or use fewer images or shorter descriptors.")
    except Exception as error:
        log.exception("A step failed", extra={"job": job_id, "step": call["step"]})
        job.fail(
            f"An internal error ({type(error).__name__}) stopped the job. The worker's log has the details."
        )
    return None
