"""Which reading of files a set of images shares.

Reading 1 is that of 0.1.0. Reading 2 corrects it for some files, such as a GeoTIFF with a scale. A stored
image keeps the pixels that it came with, as its id and its cached features rest on them, and a model keeps
the reading that it was trained on.
"""

from collections.abc import Mapping
from typing import Literal

from texcost.errors import InvalidInput

Reading = Literal[1, 2]
Readings = tuple[Reading, ...] | None
"""Those that give an image's pixels. None is 1, for an image of 0.1.0 that has not been tried under 2."""

_REMEDY = "Upload all of the files to a new dataset, and train on that."


def lacking(files: Mapping[str, Readings], reading: Reading) -> list[str]:
    return [file for file, readings in files.items() if reading not in (readings or (1,))]


def shared_reading(files: Mapping[str, Readings]) -> Reading:
    if not (old := lacking(files, 2)):
        return 2
    if new := lacking(files, 1):
        raise InvalidInput(
            f"{old[0]} was stored by texcost 0.1.0, which misread it, and {new[0]} is read in the corrected "
            f"way. One model cannot take both. {_REMEDY}"
        )
    return 1


def check_reading(files: Mapping[str, Readings], reading: Reading) -> None:
    if not (odd := lacking(files, reading)):
        return
    if reading == 1:
        raise InvalidInput(
            f"It was trained on files as texcost 0.1.0 read them, and {odd[0]} is read in the corrected way. "
            "Send such files to predict, or train again on files that you upload to a new dataset."
        )
    raise InvalidInput(
        f"{odd[0]} was stored by texcost 0.1.0, which misread it. Upload the files to a new dataset."
    )


def reading_note(files: Mapping[str, Readings]) -> list[str]:
    if not (old := [file for file, readings in files.items() if readings == (1,)]):
        return []
    return [
        f"texcost 0.1.0 stored and misread {len(old)} of the images, such as {old[0]}, so every file "
        f"is read as 0.1.0 read it. {_REMEDY}"
    ]
