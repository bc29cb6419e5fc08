"""Refuses a training set whose classes can be told by how the images were cut, masked or saved.

A model learns such a shortcut, held-out images share it, and so the report cannot show the harm.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from texcost.arrays import Floats
from texcost.errors import InvalidInput
from texcost.evaluation.shortcuts import gives_away
from texcost.imaging.intake import ImageProfile
from texcost.model.training import Examples

Shortcut = Literal["size", "mask", "encoding"]

_SHARE_IF_NATURAL = 0.7
"""Lesions and parts do differ in size by class, so only a size that all but settles the class counts."""
_SHARE_IF_ARTIFICIAL = 0.25


@dataclass(frozen=True)
class _Clue:
    shortcut: Shortcut
    values: Floats
    least: float
    words: Callable[[Floats], str]
    """What to say of one class's values."""
    remedy: str


def refuse_shortcuts(
    examples: Examples,
    profiles: Sequence[ImageProfile],
    masked: Sequence[bool],
    crop: int | None,
    allowed: Collection[Shortcut],
) -> None:
    classes = examples.classes
    labels, (groups, _) = examples.label_numbers(classes), examples.group_numbers(None)
    for clue in _clues(examples, profiles, masked, crop):
        if clue.shortcut in allowed:
            continue
        means = np.bincount(labels, clue.values) / np.bincount(labels)
        # However few the images, it is no accident that one class has masks and another has none.
        all_or_none = clue.words is _masked_words and np.ptp(means) == 1
        if all_or_none or gives_away(clue.values, labels, groups, clue.least):
            low, high = (
                f"'{classes[number]}' {clue.words(clue.values[labels == number])}"
                for number in np.argsort(means)[[0, -1]]
            )
            raise InvalidInput(
                f"The images' {clue.shortcut} gives their class away: {low}, and {high}. A model would learn "
                f"that in place of the texture, and its report would be too good. {clue.remedy} If new "
                f'images will differ in the same way, add "allow_shortcuts": ["{clue.shortcut}"].'
            )


def _clues(
    examples: Examples, profiles: Sequence[ImageProfile], masked: Sequence[bool], crop: int | None
) -> list[_Clue]:
    sides = np.minimum([(each.rows, each.columns) for each in profiles], crop or np.inf)
    cut = f'Add "crop": {sides.min():.0f} to read only a central square of that many pixels in every image.'
    mask = "Mask every class in the same way, as new images will be, or none. Do not send outlines as masks."
    clues = [
        _Clue("mask", np.array(masked, float), _SHARE_IF_ARTIFICIAL, _masked_words, mask),
        _Clue("size", sides[:, 0], _SHARE_IF_NATURAL, _range_words("has {} rows"), cut),
        _Clue("size", sides[:, 1], _SHARE_IF_NATURAL, _range_words("has {} columns"), cut),
        *_encoding_clues(examples.files, profiles),
    ]
    if None not in (coverages := [each.coverage for each in profiles]):
        percentages = np.round(100 * np.array(coverages, float))
        words = _range_words("has masks that keep {}% of an image")
        clues.append(_Clue("mask", percentages, _SHARE_IF_NATURAL, words, mask))
    if None not in (framed := [each.framed for each in profiles]):
        clues.append(_Clue("mask", np.array(framed, float), _SHARE_IF_NATURAL, _framed_words, mask))
    return clues


def _encoding_clues(files: Sequence[str], profiles: Sequence[ImageProfile]) -> list[_Clue]:
    steps: list[float | None] = [each.jpeg_step for each in profiles]
    if None in steps:
        steps = [file.lower().endswith((".jpg", ".jpeg")) for file in files]
    exact = np.array(steps, float)
    octaves = np.ceil(np.log2(1 + exact))
    remedy = "Export every class from its originals, in one format and at one quality."
    return [
        _Clue("encoding", octaves, _SHARE_IF_ARTIFICIAL, _jpeg_words, remedy),
        # A camera may vary its quality a little with the scene.
        _Clue("encoding", exact, _SHARE_IF_NATURAL, _range_words("has a quantisation step of {}"), remedy),
    ]


def _jpeg_words(octaves: Floats) -> str:
    step = f" (mean quantisation step up to {2 ** octaves.max() - 1:.0f})" if octaves.max() > 1 else ""
    return f"has {np.count_nonzero(octaves)} of {len(octaves)} files in JPEG or another lossy format{step}"


def _masked_words(values: Floats) -> str:
    return f"has masks on {np.count_nonzero(values)} of {len(values)} images"


def _framed_words(values: Floats) -> str:
    return f"has blacked-out corners in {np.count_nonzero(values)} of {len(values)} images"


def _range_words(template: str) -> Callable[[Floats], str]:
    return lambda values: template.format(
        " to ".join(f"{end:.0f}" for end in np.unique([min(values), max(values)]))
    )
