"""Adding uploaded images and label tables to a dataset."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from texcost.errors import NotFound
from texcost.imaging.layout import LabelRow, Layout, LayoutOptions, lay_out, match_rows
from texcost.imaging.uploads import Skipped, Unpacked, Upload, unpack
from texcost.service.batch import nothing_added, read_batch
from texcost.service.core import Service
from texcost.service.datasets import summarise
from texcost.service.decoding import Decoded, decoded_ahead
from texcost.service.keys import Caller
from texcost.service.late_outlines import without_late_outlines
from texcost.service.merging import Claim, correct, merge, without_replaced
from texcost.service.patients import is_patient_group
from texcost.service.replies import ImageName, Ingested, LabelConflict
from texcost.service.spelling import Spelling
from texcost.service.suites import check_suite
from texcost.storage import datasets
from texcost.storage.blobs import Content
from texcost.storage.database import batches
from texcost.storage.datasets import StoredImage

__all__ = ["IngestOptions", "Upload", "ingest"]

_MOST_SPELLING_NOTES = 20
_PATIENTS_NOTE = "DICOM files that were given no group are grouped by a hash of their PatientID."
_NO_DATASET = 0
"""The id under which a dry run finds nothing."""


class IngestOptions(LayoutOptions):
    frame: int | None = Field(
        default=None, ge=0, lt=2**31, description="Which page or frame of multi-frame files to use, from 0."
    )
    on_conflict: Literal["report", "relabel"] = Field(
        default="report",
        description="For pixels already stored under another label: keep both labels and report the "
        "conflict, or take the new label.",
    )
    dry_run: bool = Field(default=False, description="Give the same reply, but store nothing.")


def ingest(
    service: Service, name: str, uploads: Sequence[Upload], options: IngestOptions, caller: Caller
) -> Ingested:
    """Store what can be read, batch by batch. Sending the same upload again finishes an interrupted one."""
    settings = service.settings
    with unpack(uploads, settings, settings.spool) as unpacked:
        stated = read_batch(unpacked)
        layout = stated or _lay_out(service, name, unpacked, options)
        dataset_id = None
        with service.database.read() as connection, suppress(NotFound):
            secret = datasets.secret(connection)
            dataset_id = datasets.find(connection, name).id
        if dataset_id is not None:
            layout = service.memory.run(partial(without_late_outlines, service, dataset_id, layout))
        run = _Run(service, name, options, caller, layout)
        for results in decoded_ahead(layout.files, options.frame, secret, service):
            run.skipped += [result for result in results if isinstance(result, Skipped)]
            if decoded := [result for result in results if isinstance(result, Decoded)]:
                run.add(decoded)
    if layout.rows:
        run.apply_rows(layout.rows)
    # One batch of unreadable files must not stop the others.
    if not run.seen and not stated:
        raise nothing_added(run.skipped)
    if layout.split_costs and not options.dry_run:
        with service.database.write() as connection:
            dataset = datasets.find(connection, name)
            datasets.set_split_costs(connection, dataset.id, {**layout.split_costs, **dataset.split_costs})
    return run.reply()


def _lay_out(service: Service, name: str, unpacked: Unpacked, options: LayoutOptions) -> Layout:
    summary = None
    with service.database.read() as connection, suppress(NotFound):
        summary = summarise(connection, dataset := datasets.find(connection, name))
    classes = summary.classes if summary else ()
    layout = service.memory.run(partial(lay_out, unpacked, options, classes, service.settings))
    if summary and layout.split_costs:
        with service.database.read() as connection:
            images = datasets.all_images(connection, dataset.id)
        check_suite(layout, summary.splits, images)
    return layout


class _Run:
    """One upload's changes. A dry run keeps in memory what a real one writes, and is otherwise the same."""

    def __init__(
        self, service: Service, name: str, options: IngestOptions, caller: Caller, layout: Layout
    ) -> None:
        self._service, self._name, self._options, self._caller = service, name, options, caller
        self._layout = layout
        self._labels, self._groups = Spelling("label"), Spelling("group")
        self.skipped = list(layout.skipped)
        self.seen: set[str] = set()
        """Digests that this upload has spoken of. Only its first claim on each can be a correction."""
        self._added = self._duplicates = 0
        self._has_patients = False
        self._conflicting: list[LabelConflict] = []
        self._changed: list[ImageName] = []
        self._kept: list[ImageName] = []
        self._returned: list[ImageName] = []
        self._unwritten: dict[str, StoredImage] = {}

    def add(self, batch: Sequence[Decoded]) -> None:
        images = [decoded.image for decoded in batch]
        self._has_patients |= any(is_patient_group(image.group) for image in images)
        with self._transaction(
            {k: v for decoded in batch for k, v in decoded.contents.items()}
        ) as connection:
            if not self._options.dry_run:
                datasets.ensure(connection, self._name, self._caller.name)
            dataset_id = self._dataset_id(connection)
            claims = self._claims(connection, dataset_id, images)
            known = self._known(connection, dataset_id, {image.digest for image in images})
            deleted = datasets.deleted(connection, dataset_id, {new.digest for new in images} - known.keys())
            changed, aliases = {}, []
            for new, claim in zip(images, claims, strict=True):
                image = known.setdefault(new.digest, new)
                if image is new:
                    new.label, new.group = claim.label, claim.group
                    self._added += 1
                    self.seen.add(new.digest)
                    changed[new.digest] = new
                    if new.digest in deleted:
                        self._returned.append(ImageName(id=new.digest, file=new.file))
                    continue
                conflicts = len(self._conflicting)
                if self._merge(image, new.file, claim, is_row=False):
                    changed[image.digest] = image
                self._duplicates += len(self._conflicting) == conflicts
                if new.file != image.file:
                    aliases.append((new.file, new.digest))
            self._save(connection, dataset_id, changed)
            if not self._options.dry_run:
                datasets.add_aliases(connection, dataset_id, aliases)
                datasets.forget_deleted(connection, dataset_id, deleted)

    def apply_rows(self, rows: Sequence[LabelRow]) -> None:
        """The rows of a table that was sent alone correct the stored images that they name."""
        digests: dict[str, set[str]] = {}
        with self._service.database.read() as connection:
            dataset_id = datasets.find(connection, self._name).id
            for path, digest in datasets.paths(connection, dataset_id):
                digests.setdefault(path, set()).add(digest)
        matched = []
        for row, match in match_rows(rows, list(digests)):
            if match is None:
                self._skip(row, "The label table names it, but the dataset has no such file.")
            elif (count := len(digests[match])) > 1:
                self._skip(row, f"{count} different images came under this name. Change them by their ids.")
            else:
                matched.append((row, min(digests[match])))
        for batch in batches(matched, 5000):
            with self._transaction({}) as connection:
                self._correct(connection, dataset_id, batch)

    def reply(self) -> Ingested:
        counts: Counter[str | None] = Counter()
        with self._service.database.read() as connection:
            dataset_id = self._dataset_id(connection)
            for label, conflicted, _, count in datasets.tallies(connection, dataset_id):
                counts[label] += 0 if conflicted else count
            stored = datasets.by_digest(connection, dataset_id, self._unwritten)
        counts -= Counter(image.label for image in stored.values() if not image.rivals)
        counts += Counter(image.label for image in self._unwritten.values() if not image.rivals)
        spelt = [*self._labels.notes.values(), *self._groups.notes.values()][:_MOST_SPELLING_NOTES]
        return Ingested(
            dataset=self._name,
            added=self._added,
            duplicates=self._duplicates,
            conflicts=len(self._conflicting),
            updated=len(self._changed),
            conflicting=self._conflicting,
            changed=self._changed,
            corrections_kept=self._kept,
            returned=self._returned,
            skipped=self.skipped,
            notes=list(dict.fromkeys([*self._layout.notes, *spelt, *[_PATIENTS_NOTE] * self._has_patients])),
            label_level=self._layout.label_level,
            classes={label: counts[label] for label in sorted(filter(None, counts))},
            unlabelled=counts[None],
        )

    def _correct(self, connection: Connection, dataset_id: int, rows: Sequence[tuple[LabelRow, str]]) -> None:
        claims = self._claims(connection, dataset_id, [row for row, _ in rows])
        known, changed = self._known(connection, dataset_id, {digest for _, digest in rows}), {}
        for (row, digest), claim in zip(rows, claims, strict=True):
            if image := known.get(digest):
                if row.mask and not image.mask_blob:
                    reason = "It is stored with no mask, so the mask of its row was not used."
                    self._skip(row, f"{reason} Send the two together.")
                if self._merge(image, row.file, claim, is_row=True):
                    changed[digest] = image
        self._save(connection, dataset_id, changed)

    def _merge(self, image: StoredImage, file: str, claim: Claim, is_row: bool) -> bool:
        """Apply a claim to a known image, and say whether that changed it."""
        before, is_first = replace(image), image.digest not in self.seen
        self.seen.add(image.digest)
        if is_row or self._options.on_conflict == "relabel":
            if is_first:
                correct(image, claim if is_row else Claim(claim.label, None, {}))
            # Relabelling overrules earlier corrections of the label, and of nothing else.
            standing = claim if is_row else replace(without_replaced(claim, image), label=claim.label)
        else:
            standing = without_replaced(claim, image)
        if standing != claim:
            self._kept.append(ImageName(id=image.digest, file=file))
        if merge(image, standing, regroups=is_first and file == image.file):
            labels = [image.label, *image.rivals]
            self._conflicting.append(
                LabelConflict(id=image.digest, file=file, stored_file=image.file, labels=labels)
            )
        elif is_first and replace(image, replaced=before.replaced) != before:
            self._changed.append(ImageName(id=image.digest, file=image.file))
        return image != before

    def _claims(
        self, connection: Connection, dataset_id: int, given: Sequence[StoredImage | LabelRow]
    ) -> list[Claim]:
        labels, groups = self._labels.read(connection, dataset_id), self._groups
        if any(each.group for each in given):
            groups.read(connection, dataset_id)
        return [Claim(labels.respell(each.label), groups.respell(each.group), each.splits) for each in given]

    def _skip(self, row: LabelRow, reason: str) -> None:
        self.skipped.append(Skipped(row.file, reason))

    def _transaction(self, blobs: dict[str, Content]) -> AbstractContextManager[Connection]:
        return (
            self._service.database.read() if self._options.dry_run else self._service.store.write_with(blobs)
        )

    def _dataset_id(self, connection: Connection) -> int:
        with suppress(NotFound):
            return int(datasets.find(connection, self._name).id)
        return _NO_DATASET

    def _known(
        self, connection: Connection, dataset_id: int, digests: Collection[str]
    ) -> dict[str, StoredImage]:
        unwritten = {digest: self._unwritten[digest] for digest in digests if digest in self._unwritten}
        return datasets.by_digest(connection, dataset_id, digests) | unwritten

    def _save(self, connection: Connection, dataset_id: int, changed: dict[str, StoredImage]) -> None:
        if self._options.dry_run:
            self._unwritten |= changed
        else:
            datasets.save_images(connection, dataset_id, changed.values())
