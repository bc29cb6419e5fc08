"""Working on stored images within the budget of memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import TypeVar

import numpy as np

from texcost.errors import about
from texcost.imaging.image import Image
from texcost.imaging.intake import ImageProfile
from texcost.imaging.memory import description_bytes, expect, hold_description
from texcost.service.core import Service
from texcost.service.datasets import decode
from texcost.storage.datasets import StoredImage

T = TypeVar("T")


def with_pixels(
    service: Service, images: Sequence[StoredImage], use: Callable[[StoredImage, Image], T]
) -> Iterator[T]:
    """What `use` makes of each image, in order. The small ones are fetched together, which is quicker."""

    def alone(stored: StoredImage, size: int) -> T:
        expect(size, service.settings)
        image = next(decode(service, [stored]))
        hold_description(image, service.settings)
        return use(stored, image)

    sizes = [_expected_bytes(stored) for stored in images]
    # A frame may be a small part of a large file.
    small = [
        size <= service.memory.free_bytes and stored.frame is None
        for stored, size in zip(images, sizes, strict=True)
    ]
    together = decode(service, list(compress(images, small)))
    for stored, size, is_small in zip(images, sizes, small, strict=True):
        with about(stored.file):
            if is_small:
                made = use(stored, next(together))
            else:
                made = service.memory.run(partial(alone, stored, size), stored=True)
        yield made


def _expected_bytes(stored: StoredImage) -> int:
    facts = ImageProfile.model_validate_json(stored.profile)
    pixel_bytes = facts.bands * np.dtype(facts.depth).itemsize
    return description_bytes((facts.rows, facts.columns), facts.bands, pixel_bytes, bool(stored.mask_blob))
