"""Finding out, once, which of the images that 0.1.0 stored are read the same today."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from texcost.errors import InvalidInput
from texcost.imaging.formats.catalogue import JPEG, format_of
from texcost.imaging.formats.jpeg import read_header
from texcost.imaging.image import Image
from texcost.imaging.intake import ImageProfile, profile
from texcost.service.core import Service
from texcost.service.stored_pixels import with_pixels
from texcost.storage.database import batches
from texcost.storage.datasets import StoredImage
from texcost.storage.profiles import save_profiles

_NEVER_CORRECTED = ("PNG", "JPEG", "BMP", "GIF", "WebP", "AVIF", "Sun raster", "Netpbm")


def with_readings(service: Service, images: list[StoredImage]) -> list[StoredImage]:
    """Fill in `readings` where a profile lacks it, here and in the database. Ids and pixels stay."""
    untried = [image for image in images if '"readings"' not in image.profile]
    with ThreadPoolExecutor(service.settings.cores) as threads:
        for batch in batches(untried, 1000):
            for image, tried in zip(batch, threads.map(partial(_tried, service), batch), strict=True):
                image.profile = tried.model_dump_json()
            with service.database.write() as connection:
                save_profiles(connection, {image.id: image.profile for image in batch})
    return images


def _tried(service: Service, stored: StoredImage) -> ImageProfile:
    facts, data = ImageProfile.model_validate_json(stored.profile), service.blobs.get(stored.blob)
    kind = format_of(data)
    if kind is JPEG:
        facts = facts.model_copy(update={"jpeg_step": read_header(data).step})
    same = facts.model_copy(update={"readings": (1, 2)})
    if not stored.mask_blob and kind.name in _NEVER_CORRECTED:
        return same

    def if_same(_: StoredImage, image: Image) -> ImageProfile | None:
        if image.digest() != stored.digest:
            return None
        return same.model_copy(
            update=profile(image).model_dump(include={"band_names", "bands_if_flat", "coverage"})
        )

    with suppress(InvalidInput):
        if found := next(with_pixels(service, [replace(stored, profile=same.model_dump_json())], if_same)):
            return found
    return facts.model_copy(update={"readings": (1,)})
