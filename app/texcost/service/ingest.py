"""Adding uploaded images and label tables to a dataset."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from texcost.errors import InvalidInput
from texcost.imaging.intake import profile
from texcost.imaging.layout import LabelledFile, LabelRow, LayoutOptions, lay_out, match_rows
from texcost.imaging.reading import read_image
from texcost.imaging.uploads import Skipped, Upload, unpack
from texcost.labels import label_key
from texcost.service.batch import in_batches, nothing_added, read_batch
from texcost.service.core import Service
from texcost.service.datasets import summarise
from texcost.service.keys import Caller
from texcost.service.merging import Claim, merge
from texcost.service.replies import Ingested, LabelConflict
from texcost.storage import datasets
from texcost.storage.blobs import key_of
from texcost.storage.database import batches
from texcost.storage.datasets import StoredImage

__all__ = ["IngestOptions", "Upload", "ingest"]

_BATCH_FILES = 1000
_BATCH_BYTES = 64 << 20
_THREADED_BYTES = 24 << 10
"""Smaller files decode so quickly that threads lose more to the GIL than they gain."""


class IngestOptions(LayoutOptions):
    frame: int | None = Field(
        default=None, ge=0, lt=2**31, description="Which page or frame of multi-frame files to use, from 0."
    )
    on_conflict: Literal["report", "relabel"] = Field(
        default="report",
        description="For pixels already stored under another label: keep both labels and report the "
        "conflict, or take the new label.",
    )


@dataclass(frozen=True)
class _Decoded:
    image: StoredImage
    contents: dict[str, bytes]


@dataclass
class _Tally:
    skipped: list[Skipped]
    added: int = 0
    duplicates: int = 0
    updated: set[str] = field(default_factory=set)
    conflicting: list[LabelConflict] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    """Digests that this upload has spoken of. Where it contradicts itself, neither claim is a correction."""

    def merge(self, image: StoredImage, file: str, claim: Claim, relabel: bool, corrects: bool) -> bool:
        """Apply a claim to a known image, and say whether that changed it."""
        before, first = replace(image), image.digest not in self.seen
        self.seen.add(image.digest)
        conflict = merge(image, claim, relabel=relabel and first, corrects=corrects and first)
        if conflict:
            labels = [image.label, *image.rivals]
            self.conflicting.append(
                LabelConflict(id=image.digest, file=file, stored_file=image.file, labels=labels)
            )
        elif first and image != before:
            self.updated.add(image.digest)
        return image != before


def ingest(
    service: Service, name: str, uploads: Sequence[Upload], options: IngestOptions, caller: Caller
) -> Ingested:
    """Store what can be read, batch by batch. Sending the same upload again finishes an interrupted one."""
    settings = service.settings
    with unpack(uploads, settings, settings.spool) as unpacked:
        stated = read_batch(unpacked)
        layout = stated or lay_out(unpacked, options)
        tally = _Tally(list(layout.skipped))
        for results in _decoded_ahead(service, options.frame, layout.files):
            tally.skipped += [result for result in results if isinstance(result, Skipped)]
            if decoded := [result for result in results if isinstance(result, _Decoded)]:
                _store(service, name, decoded, options, caller, tally)
    if layout.rows and (tally.seen or not layout.files):
        _apply_rows(service, name, layout.rows, tally)
    # One batch of unreadable files must not stop the others.
    if not tally.seen and not stated:
        raise nothing_added(tally.skipped)
    if layout.split_costs:
        with service.database.write() as connection:
            dataset = datasets.find(connection, name)
            datasets.set_split_costs(connection, dataset.id, {**dataset.split_costs, **layout.split_costs})
    summary = None
    if tally.seen:
        with service.database.read() as connection:
            summary = summarise(connection, datasets.find(connection, name))
    return Ingested(
        dataset=name,
        added=tally.added,
        duplicates=tally.duplicates,
        conflicts=len(tally.conflicting),
        updated=len(tally.updated),
        conflicting=tally.conflicting,
        skipped=tally.skipped,
        notes=[*layout.notes, *tally.notes],
        label_level=layout.label_level,
        classes=summary.classes if summary else {},
        unlabelled=summary.unlabelled if summary else 0,
    )


def _decoded_ahead(
    service: Service, frame: int | None, files: Sequence[LabelledFile]
) -> Iterator[list[_Decoded | Skipped]]:
    """Batch after batch. The next is decoded while the caller waits for the disk with this one."""
    with ThreadPoolExecutor(service.settings.cores) as threads, ThreadPoolExecutor(1) as ahead:

        def decode(batch: Sequence[LabelledFile]) -> list[_Decoded | Skipped]:
            is_large = sum(file.entry.size for file in batch) > _THREADED_BYTES * len(batch)
            return list((threads.map if is_large else map)(partial(_decode, service, frame), batch))

        pending = None
        for batch in in_batches(files, _BATCH_FILES, _BATCH_BYTES):
            previous, pending = pending, ahead.submit(decode, batch)
            if previous:
                yield previous.result()
        if pending:
            yield pending.result()


def _decode(service: Service, frame: int | None, file: LabelledFile) -> _Decoded | Skipped:
    try:
        data, mask = file.entry.read(), file.mask.read() if file.mask else None
        image = read_image(data, mask=mask, frame=frame, limits=service.settings)
    except InvalidInput as error:
        return Skipped(file.entry.path, str(error))
    contents = {(blob := key_of(data)): data}
    mask_blob = None
    if mask is not None:
        contents[mask_blob := key_of(mask)] = mask
    facts = image.digest(), blob, mask_blob, frame, file.entry.path, profile(image).model_dump_json()
    return _Decoded(StoredImage(*facts, label=file.label, group=file.group, splits=file.splits), contents)


def _store(
    service: Service, name: str, batch: list[_Decoded], options: IngestOptions, caller: Caller, tally: _Tally
) -> None:
    contents = {key: data for decoded in batch for key, data in decoded.contents.items()}
    with service.store.write_with(contents) as connection:
        dataset = datasets.ensure(connection, name, caller.name)
        known = datasets.by_digest(connection, dataset.id, {decoded.image.digest for decoded in batch})
        changed, aliases = {}, []
        for new in (decoded.image for decoded in batch):
            image = known.setdefault(new.digest, new)
            if image is new:
                tally.added += 1
                tally.seen.add(new.digest)
                changed[new.digest] = new
                continue
            conflicts, same_file = len(tally.conflicting), new.file == image.file
            claim = Claim(new.label, new.group, new.splits)
            if tally.merge(image, new.file, claim, options.on_conflict == "relabel", corrects=same_file):
                changed[image.digest] = image
            tally.duplicates += len(tally.conflicting) == conflicts
            if not same_file:
                aliases.append((new.file, new.digest))
        datasets.save_images(connection, dataset.id, changed.values())
        datasets.add_aliases(connection, dataset.id, aliases)


def _apply_rows(service: Service, name: str, rows: Sequence[LabelRow], tally: _Tally) -> None:
    """Label table rows that name no file of this upload correct the stored images that they name."""
    digests: dict[str, set[str]] = {}
    with service.database.read() as connection:
        dataset = datasets.find(connection, name)
        dataset_id, classes = dataset.id, summarise(connection, dataset).classes
        for path, digest in datasets.paths(connection, dataset_id):
            digests.setdefault(path, set()).add(digest)
    spelling = _stored_spellings(rows, classes)
    tally.notes += [f"The label {given!r} was taken as {stored!r}." for given, stored in spelling.items()]
    rows = [replace(row, label=spelling[row.label]) if row.label in spelling else row for row in rows]
    matched = []
    for row, match in match_rows(rows, list(digests)):
        # The layout has already decided that the row names none of this upload's own files.
        if match is None or not digests[match].isdisjoint(tally.seen):
            tally.skipped.append(
                Skipped(row.file, "The label table names it, but the dataset has no such file.")
            )
        elif len(digests[match]) > 1:
            reason = f"{len(digests[match])} different images came under this name. Change them by their ids."
            tally.skipped.append(Skipped(row.file, reason))
        else:
            matched.append((row, min(digests[match])))
    for batch in batches(matched, 5000):
        with service.database.write() as connection:
            _correct(connection, dataset_id, batch, tally)


def _stored_spellings(rows: Sequence[LabelRow], classes: Collection[str]) -> dict[str, str]:
    """Maps `Tumor` to the dataset's `tumor`, so that a correction does not found a class."""
    alike: dict[str, list[str]] = {}
    for label in classes:
        alike.setdefault(label_key(label), []).append(label)
    return {
        label: stored[0]
        for label in dict.fromkeys(row.label for row in rows)
        if label and label not in classes and len(stored := alike.get(label_key(label), [])) == 1
    }


def _correct(
    connection: Connection, dataset_id: int, rows: Sequence[tuple[LabelRow, str]], tally: _Tally
) -> None:
    known = datasets.by_digest(connection, dataset_id, {digest for _, digest in rows})
    reason = "It is stored with no mask, so the mask of its row was not used. Send the two together."
    tally.skipped += [
        Skipped(row.file, reason)
        for row, digest in rows
        if row.mask and digest in known and not known[digest].mask_blob
    ]
    changed = {
        digest: known[digest]
        for row, digest in rows
        if digest in known
        and tally.merge(known[digest], row.file, Claim(row.label, row.group, row.splits), True, True)
    }
    datasets.save_images(connection, dataset_id, changed.values())
