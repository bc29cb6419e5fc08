"""A job names the dataset that it read, and a model's row holds its training groups."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("models", sa.Column("trained_groups", sa.JSON(none_as_null=True)))
    op.add_column("jobs", sa.Column("dataset", sa.Text()))
    op.create_index(op.f("ix_jobs_dataset"), "jobs", ["dataset"])
    jobs = sa.table("jobs", *map(sa.column, ("id", "kind", "subject", "details", "dataset")))
    connection = op.get_bind()
    about_one = jobs.c.kind.in_(("features", "evaluation", "comparison"))
    connection.execute(jobs.update().where(about_one).values(dataset=jobs.c.subject))
    trainings = sa.select(jobs.c.id, jobs.c.details).where(jobs.c.kind == "train")
    for job_id, details in connection.execute(trainings).all():
        dataset = json.loads(details)["request"]["dataset"]
        connection.execute(jobs.update().where(jobs.c.id == job_id).values(dataset=dataset))
    # DBOS's queues now have partitions, and would never hand out a workflow that is in none.
    schema = "dbos" if connection.dialect.name == "postgresql" else None
    if sa.inspect(connection).has_table("workflow_status", schema):
        workflows = sa.table(
            "workflow_status", *map(sa.column, ("status", "queue_partition_key")), schema=schema
        )
        unfinished = workflows.c.status.in_(("ENQUEUED", "PENDING"))
        connection.execute(workflows.update().where(unfinished).values(queue_partition_key="earlier"))
