"""The names that a file gives its bands, and what they prove about the bands of another."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile

from texcost.errors import InvalidInput

BandNames = tuple[str, ...]
"""One for each band, and empty for a band that has none. There are none at all where they tell nothing."""


def band_names(labels: Sequence[str]) -> BandNames:
    """What tells the labels apart. The words that all share at either end are the scene's or the file's."""
    words = [
        re.findall(r"[^\W_]+", re.sub(r"(?<!\d)0+(?=\d)", "", label[:200].casefold())) for label in labels
    ]
    named = [each for each in words if each]
    if len({*map(tuple, named)}) < 2:
        return ()
    spare = min(map(len, named)) - 1
    start = min(spare, _shared_start(named))
    end = min(spare - start, _shared_start([each[::-1] for each in named]))
    return tuple(" ".join(each[start : len(each) - end]) for each in words)


def _shared_start(labels: list[list[str]]) -> int:
    return len(list(takewhile(lambda words: len({*words}) == 1, zip(*labels, strict=False))))


def is_numbering(names: BandNames) -> bool:
    """Whether they only count up, as the names do that programs make when they are given none."""
    numbers = [re.fullmatch(r"(?:band|channel|ch|c)?(\d+)", name) for name in names]
    return len({int(number[1]) - place for place, number in enumerate(numbers) if number}) == 1 and all(
        numbers
    )


def differ(one: BandNames, other: BandNames) -> bool:
    """Whether the names prove that a place holds different bands."""
    if not ({*one} & {*other}) - {""} and (is_numbering(one) or is_numbering(other)):
        return False
    return any(mine and theirs and mine != theirs for mine, theirs in zip(one, other, strict=False))


def listed(names: BandNames) -> str:
    return ", ".join(name or "unnamed" for name in names)


def usual_names(files: Mapping[str, BandNames]) -> BandNames:
    """The names that a set of files agrees on."""
    counts = Counter(filter(None, files.values()))
    uses = Counter(name for names in files.values() for name in {*names} if name)
    if len(counts) > 2 and max(uses.values()) == 1:
        # No name is in two files, so they name the files that the bands came from.
        return ()
    usual = max(counts, key=lambda names: (not is_numbering(names), all(names), counts[names]), default=())
    check_names(files, usual, next((file for file, names in files.items() if names == usual), ""))
    return usual


def check_names(files: Mapping[str, BandNames], wanted: BandNames, whose: str) -> None:
    """Stored images are never put in another order, as their features are cached by their pixels alone."""
    unlike = {names for names in {*files.values()} if differ(names, wanted)}
    if odd := [file for file, names in files.items() if names in unlike]:
        raise InvalidInput(
            f"{odd[0]} names its bands {listed(files[odd[0]])}, but those of {whose} are {listed(wanted)}. "
            f"Save it with those bands in that order, or remove it. {len(odd)} of the images differ so."
        )


def in_order(names: BandNames, wanted: BandNames) -> list[int]:
    """Where each of a model's bands lies in an image whose names `differ`."""
    if sorted(names) != sorted(wanted) or len({*names}) < len(names):
        raise InvalidInput(
            f"The image names its bands {listed(names)}, but the model was trained on {listed(wanted)}. "
            "Send those bands in that order, or if only the names differ, rename them or leave them unnamed."
        )
    return [names.index(name) for name in wanted]
