"""Labels and groups take the spelling that their dataset already has."""

from typing import Literal, Self

from sqlalchemy import Connection

from texcost.labels import label_key
from texcost.storage import datasets

Column = Literal["label", "group"]


class Spelling:
    """A dataset may hold two spellings of one name. Each then means itself, and a third the commoner."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._stored: dict[str, list[str]] = {}
        self._newest_image = 0
        self.notes: dict[str, str] = {}
        """By the name that was given."""

    def read(self, connection: Connection, dataset_id: int) -> Self:
        """Learn the names of the images that were added since the last call."""
        names, self._newest_image = datasets.names(connection, dataset_id, self._column, self._newest_image)
        for name in names:
            if name not in (alike := self._stored.setdefault(label_key(name), [])):
                alike.append(name)
        return self

    def stored(self, name: str) -> list[str]:
        """The stored spellings that `name` means."""
        alike = self._stored.get(label_key(name), [])
        return [name] if name in alike else alike

    def respell(self, name: str | None) -> str | None:
        if name is None:
            return None
        alike = self._stored.setdefault(label_key(name), [name])
        if name not in alike:
            self.notes[name] = f"The {self._column} {name!r} was taken as {alike[0]!r}."
            return alike[0]
        if len(alike) > 1:
            self.notes[alike[0]] = (
                f"Before this upload, the dataset had the {self._column} {alike[0]!r} and also {alike[1]!r}. "
                "To join them, a label table sent alone must give all their images one of the two."
            )
        return name
