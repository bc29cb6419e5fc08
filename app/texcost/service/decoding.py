"""From the files of an upload to the images and blobs that are stored for them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from texcost.errors import InvalidInput
from texcost.imaging.formats.catalogue import format_of, jpeg_step, naming_damage
from texcost.imaging.formats.request import Request
from texcost.imaging.intake import profile
from texcost.imaging.layout import LabelledFile
from texcost.imaging.reading import about_the_mask, read_image
from texcost.imaging.uploads import Skipped
from texcost.service.batch import in_batches
from texcost.service.patients import patient_group
from texcost.service.settings import Settings
from texcost.storage.blobs import key_of
from texcost.storage.datasets import StoredImage

_BATCH_FILES = 1000
_BATCH_BYTES = 64 << 20
_THREADED_BYTES = 24 << 10
"""Smaller files decode so quickly that threads lose more to the GIL than they gain."""


@dataclass(frozen=True)
class Decoded:
    image: StoredImage
    contents: dict[str, bytes]


def decoded_ahead(
    files: Sequence[LabelledFile], frame: int | None, secret: bytes, settings: Settings
) -> Iterator[list[Decoded | Skipped]]:
    """Batch after batch. The next is decoded while the caller waits for the disk with this one."""
    with ThreadPoolExecutor(settings.cores) as threads, ThreadPoolExecutor(1) as ahead:

        def decode(batch: Sequence[LabelledFile]) -> list[Decoded | Skipped]:
            is_large = sum(file.entry.size for file in batch) > _THREADED_BYTES * len(batch)
            return list((threads.map if is_large else map)(partial(_decode, frame, secret, settings), batch))

        pending = None
        for batch in in_batches(files, _BATCH_FILES, _BATCH_BYTES):
            previous, pending = pending, ahead.submit(decode, batch)
            if previous:
                yield previous.result()
        if pending:
            yield pending.result()


def _decode(frame: int | None, secret: bytes, settings: Settings, file: LabelledFile) -> Decoded | Skipped:
    try:
        data, sent, patient = _to_store(file.entry.read(), secret, settings)
        mask = sent_mask = None
        if file.mask:
            with about_the_mask():
                mask, sent_mask, _ = _to_store(file.mask.read(), secret, settings)
        image = read_image(data, mask=mask, frame=frame, limits=settings)
    except InvalidInput as error:
        return Skipped(file.entry.path, str(error))
    contents = {(blob := key_of(data)): data}
    mask_blob = None
    if mask is not None:
        contents[mask_blob := key_of(mask)] = mask
    facts = (
        image.digest(),
        blob,
        mask_blob,
        frame,
        file.entry.path,
        profile(image, jpeg_step(data)).model_dump_json(),
    )
    group = file.group or (patient and patient_group(patient))
    stored = StoredImage(*facts, file.label, group, (), file.splits, 0, sent, sent_mask)
    return Decoded(stored, contents)


def _to_store(data: bytes, secret: bytes, settings: Settings) -> tuple[bytes, str | None, str | None]:
    """The bytes to keep and, for DICOM, the hashes of the file as it was sent and of its patient."""
    if (format := format_of(data)).name != "DICOM":
        return data, None, None
    from texcost.imaging.deidentify import deidentify  # pydicom is slow to load.

    with naming_damage(format):
        stripped, patient = deidentify(data, secret, Request(settings))
    return stripped, key_of(data), patient
