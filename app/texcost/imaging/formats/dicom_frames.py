"""Where the frames of a DICOM file lie, and so which frames of a SEG belong to a slice."""

from collections.abc import Callable
from typing import Any

import numpy as np

from texcost.errors import InvalidInput
from texcost.imaging.formats.decoding import Placement, listed_pages


def frame_attribute_holder(dataset: Any, frame: int, sequence: str) -> Any:
    """The frame's own item of a functional group, else the one that all frames share, else the file."""
    groups = [
        *(dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1],
        *(dataset.get("SharedFunctionalGroupsSequence") or []),
    ]
    return next((item for group in groups for item in group.get(sequence) or []), dataset)


def placement_of(dataset: Any, frame: int, frames: int) -> Placement:
    def numbers(sequence: str, name: str) -> tuple[float, ...]:
        return tuple(map(float, frame_attribute_holder(dataset, frame, sequence).get(name) or ()))

    # The file's own position is only that of its first frame.
    placed = frames == 1 or "PerFrameFunctionalGroupsSequence" in dataset
    return Placement(
        numbers("PlanePositionSequence", "ImagePositionPatient") if placed else (),
        numbers("PlaneOrientationSequence", "ImageOrientationPatient"),
        numbers("PixelMeasuresSequence", "PixelSpacing"),
    )


def frames_on_image(segmentation: Any, frames: int, image: Callable[[], Placement] | None) -> list[int]:
    wanted = image() if image else Placement((), (), ())
    placements = [placement_of(segmentation, frame, frames) for frame in listed_pages(range(frames))]
    if not (wanted.position and all(each.position for each in placements)):
        if frames == 1:
            return [0]
        raise InvalidInput(
            f"It is a DICOM SEG of {frames} frames, and it or the image gives no position to match them by. "
            "Send the DICOM slices that it was drawn on, or save each slice's mask as PNG."
        )
    if not (found := [frame for frame, each in enumerate(placements) if _coincide(each, wanted)]):
        raise InvalidInput(
            "It is a DICOM SEG, and no frame of it has this slice's position, orientation and spacing. "
            "Leave out the slices that have no segment."
        )
    return found


def _coincide(one: Placement, other: Placement) -> bool:
    """Writers round these numbers differently."""
    quarter_pixel = min(other.spacing, default=1) / 4
    gaps = quarter_pixel, 0.01, quarter_pixel / 25
    return all(
        np.allclose(mine, theirs, rtol=0, atol=gap)
        for mine, theirs, gap in zip(one, other, gaps, strict=True)
        if mine and theirs
    )
