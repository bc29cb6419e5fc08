"""Alembic's entry point. `Database.migrate` hands it a connection that holds the writer's lock."""

from alembic import context

from texcost.storage.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
context.run_migrations()
