"""From an image to descriptor vectors."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from texcost.arrays import Floats
from texcost.descriptors.base import Descriptor
from texcost.descriptors.catalogue import DESCRIPTORS, DescriptorSpec, parse_descriptor
from texcost.descriptors.planes import Planes
from texcost.errors import InvalidInput
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.image import Image
from texcost.imaging.intake import Colour, Intake, learn_intake, profile
from texcost.imaging.intensity import IntensityRange, quantise
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import as_image, masked, read_mask

_8_BITS = IntensityRange(0, 255)


def extract(image: Image, descriptors: Sequence[Descriptor]) -> list[Floats]:
    """One vector per descriptor, for an 8-bit image."""
    planes = Planes(image)
    return [descriptor.vector(planes) for descriptor in descriptors]


def describe(
    image: Image | NDArray[Any] | str | PathLike[str] | bytes,
    descriptor: DescriptorSpec = "lbp",
    *,
    mask: ArrayLike | None = None,
    intensity_range: tuple[float, float] | None = None,
) -> Floats:
    """The vector of an image, an array, a file or a file's bytes.

    `descriptor` is a name or an object of options, such as {"name": "lbp", "radii": [1, 2]}.
    `mask` is (rows, columns) and non-zero where a pixel counts.
    `intensity_range` gives the values that become 0 and 255. Data deeper than 8 bits needs it, unless it is
    floats within 0..1 or the descriptor is blind to gain and offset.
    """
    chosen = parse_descriptor(descriptor)
    decoded = as_image(image)
    if mask is not None:
        decoded = _masked(decoded, mask)
    if intensity_range is not None:
        decoded = quantise(decoded, IntensityRange(*intensity_range))
    elif decoded.pixels.dtype != np.uint8:
        decoded = lone_intake(decoded, [chosen]).conform(decoded)
    return chosen.vector(Planes(decoded))


def warm_up() -> None:
    """Compile or load every descriptor's kernels, so that no request waits for the compiler."""
    variants = [variant for kind in DESCRIPTORS.values() for variant in kind.warm_up_variants()]
    size = max(variant.least_size() for variant in variants)
    for shape in (size, size), (size, size, 3):
        pixels = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
        for mask in None, np.ones((size, size), bool):
            extract(Image(pixels, mask), variants)


def _masked(image: Image, mask: ArrayLike) -> Image:
    array, size = np.asanyarray(mask), image.pixels.shape[:2]
    if array.shape != size:
        raise InvalidInput(f"The mask has shape {array.shape}. Give an array of the image's shape, {size}.")
    return masked(image, read_mask(array, size, Decoding(ImagingLimits(), is_mask=True)))


def lone_intake(image: Image, descriptors: Sequence[Descriptor], colour: Colour = "auto") -> Intake:
    """For one deep image and no given range. Stretching it by itself must not change what is measured."""
    values = profile(image)
    profiles = {"the image": values}
    learnt = learn_intake(profiles, colour)
    # Read as 0..1, a texture this faint would become a constant.
    faint = 0 < values.maximum - values.minimum < 0.5 / 255
    if not faint:
        # A widened copy of an 8-bit image gets its own levels back, as stretching would round them.
        with suppress(InvalidInput):
            widened = Intake(
                bands=learnt.bands, depth="uint8", intensity_range=_8_BITS, reading=learnt.reading
            )
            widened.conform(image)
            return widened
    sensitive = [descriptor.name for descriptor in descriptors if not descriptor.blind_to_gain]
    if not sensitive:
        return learnt
    if image.pixels.dtype.kind == "f" and values.minimum >= 0 and values.maximum <= 1 and not faint:
        return learn_intake(profiles, colour, (0, 1))
    raise InvalidInput(
        f"The image holds {values.depth} values from {values.minimum:g} to {values.maximum:g}, and "
        f"{sensitive[0]} depends on how they become 8 bits. Give an intensity_range, the same for all images "
        "that you compare, such as 0,4095 for 12-bit data."
    )
