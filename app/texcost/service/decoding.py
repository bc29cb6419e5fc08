"""From the files of an upload to the images and blobs that are stored for them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from texcost.errors import InvalidInput
from texcost.imaging.formats.catalogue import format_of, naming_damage
from texcost.imaging.formats.decoding import Decoding
from texcost.imaging.formats.request import Request
from texcost.imaging.intake import profile
from texcost.imaging.layout import LabelledFile
from texcost.imaging.memory import hold_description
from texcost.imaging.reading import about_the_mask, read_whole
from texcost.imaging.uploads import Entry, Skipped
from texcost.service.batch import in_batches
from texcost.service.core import Service
from texcost.service.memory import set_aside
from texcost.service.patients import patient_group
from texcost.service.settings import Settings
from texcost.storage.blobs import Content, key_of
from texcost.storage.datasets import StoredImage

_BATCH_FILES = 1000
_BATCH_BYTES = 32 << 20
_THREADED_BYTES = 24 << 10
"""Smaller files decode so quickly that threads lose more to the GIL than they gain."""


@dataclass(frozen=True)
class Decoded:
    image: StoredImage
    contents: dict[str, Content]


def decoded_ahead(
    files: Sequence[LabelledFile], frame: int | None, secret: bytes, service: Service
) -> Iterator[list[Decoded | Skipped]]:
    """Batch after batch. The next is decoded while the caller waits for the disk with this one."""
    with ThreadPoolExecutor(service.settings.cores) as threads, ThreadPoolExecutor(1) as ahead:

        def decode_one(file: LabelledFile) -> Decoded | Skipped:
            return service.memory.run(partial(_decode, file, frame, secret, service.settings))

        def decode(batch: Sequence[LabelledFile]) -> list[Decoded | Skipped]:
            is_large = sum(file.entry.size for file in batch) > _THREADED_BYTES * len(batch)
            return list((threads.map if is_large else map)(decode_one, batch))

        pending = None
        for batch in in_batches(files, _BATCH_FILES, _BATCH_BYTES):
            previous, pending = pending, ahead.submit(decode, batch)
            if previous:
                yield previous.result()
        if pending:
            yield pending.result()


def _decode(file: LabelledFile, frame: int | None, secret: bytes, settings: Settings) -> Decoded | Skipped:
    request = Decoding(settings, frame)
    try:
        data, sent, patient = _to_store(file.entry, secret, Request(settings))
        mask = sent_mask = None
        if file.mask:
            with about_the_mask():
                mask, sent_mask, _ = _to_store(file.mask, secret, Request(settings, is_mask=True))
        image = read_whole(data, mask, request)
        hold_description(image, settings)
    except InvalidInput as error:
        return Skipped(file.entry.path, str(error))
    contents = {(blob := key_of(data)): set_aside(data)}
    mask_blob = None
    if mask is not None:
        contents[mask_blob := key_of(mask)] = set_aside(mask)
    facts = (
        image.digest(),
        blob,
        mask_blob,
        frame,
        file.entry.path,
        profile(image, request.found.jpeg_step or request.found.lossy).model_dump_json(),
    )
    group = file.group or (patient and patient_group(patient))
    stored = StoredImage(*facts, file.label, group, (), file.splits, 0, sent, sent_mask)
    return Decoded(stored, contents)


def _to_store(entry: Entry, secret: bytes, request: Request) -> tuple[bytes, str | None, str | None]:
    """The bytes to keep and, for DICOM, the hashes of the file as it was sent and of its patient."""
    request.check_bytes(entry.size)
    data = entry.read()
    if (format := format_of(data)).name != "DICOM":
        return data, None, None
    from texcost.imaging.deidentify import deidentify  # pydicom is slow to load.

    with naming_damage(format):
        stripped, patient = deidentify(data, secret, request)
    return stripped, key_of(data), patient
