"""The feature cache: one vector for each image digest and recipe."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, select

from texcost.storage.database import batches, upsert
from texcost.storage.schema import features


def cached(connection: Connection, digests: Sequence[str], recipes: Sequence[str]) -> set[tuple[str, str]]:
    """The (digest, recipe) pairs that have a vector."""
    query = select(features.c.digest, features.c.recipe).where(features.c.recipe.in_(recipes))
    return {
        (digest, recipe)
        for batch in batches(digests)
        for digest, recipe in connection.execute(query.where(features.c.digest.in_(batch)))
    }


def read(connection: Connection, digests: Sequence[str], recipe: str) -> Iterator[tuple[str, bytes]]:
    query = select(features.c.digest, features.c.vector).where(features.c.recipe == recipe)
    for batch in batches(digests):
        yield from connection.execute(query.where(features.c.digest.in_(batch))).tuples().all()


def save(connection: Connection, vectors: Sequence[tuple[str, str, bytes]]) -> None:
    if vectors:
        rows = [{"digest": digest, "recipe": recipe, "vector": vector} for digest, recipe, vector in vectors]
        connection.execute(upsert(connection, features).on_conflict_do_nothing(), rows)
