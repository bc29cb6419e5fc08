"""Amending the profiles of stored images."""

from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, update

from texcost.storage.schema import images


def save_profiles(connection: Connection, profiles: Mapping[int, str]) -> None:
    """By image id."""
    rows = [{"known_id": id, "profile": profile} for id, profile in profiles.items()]
    connection.execute(update(images).where(images.c.id == bindparam("known_id")), rows)
