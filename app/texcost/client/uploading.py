"""Uploading any amount: the whole is laid out here, and what the dataset lacks is sent in batches."""

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile, gettempdir

from texcost.client.answering import Progress
from texcost.client.connection import Connection, route
from texcost.client.details import Uploaded
from texcost.errors import InvalidInput, NotFound
from texcost.imaging.formats.catalogue import format_of
from texcost.imaging.layout import LabelledFile, LabelRow, Layout, LayoutOptions, lay_out
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.reading import read_image
from texcost.imaging.sorting import may_be_image
from texcost.imaging.sources import files_under
from texcost.imaging.uploads import ARCHIVE_SUFFIX, Entry, SetAside, Skipped, Unpacked, Upload, unpack
from texcost.service.batch import in_batches, nothing_added, write_batch
from texcost.service.replies import Dataset, DatasetImage, Ingested
from texcost.service.suites import check_suite

_BATCH_FILES = 500
_NO_LIMITS = ImagingLimits(max_files=sys.maxsize, max_file_bytes=sys.maxsize, max_expanded_bytes=sys.maxsize)
"""The server applies its own to each batch."""


@dataclass(frozen=True)
class Uploader:
    connection: Connection
    dataset: str
    frame: int | None
    on_conflict: str
    dry_run: bool
    batch_bytes: int

    def upload(
        self, paths: Sequence[str | PathLike[str]], options: LayoutOptions, progress: Progress | None
    ) -> Uploaded:
        before, images = self._summary(), self._images()
        with _unpacked([Path(path) for path in paths]) as unpacked:
            layout = lay_out(unpacked, options, before.classes if before else ())
            check_suite(layout, before.splits if before else {}, images)
            replies, held = self._send_files(layout.files, images, progress)
        if layout.files and not held and not any(map(_took_any, replies)):
            raise nothing_added([*layout.skipped, *(each for reply in replies for each in reply.skipped)])
        if self.on_conflict == "relabel" and len(replies) + bool(held) > 1 and not self.dry_run:
            replies = self._restate_labels(layout.files, replies)
        if layout.rows or layout.split_costs:
            replies.append(self._send(Layout([], [], None, layout.split_costs, layout.rows)))
        skipped = [*layout.skipped, *(each for reply in replies for each in reply.skipped)]
        if not layout.files and len(skipped) == len(layout.skipped) + len(layout.rows):
            raise nothing_added(skipped)
        counts = _counts(self._summary())
        for reply in replies if self.dry_run else ():
            counts.update(_counts(reply))
            counts.subtract(_counts(before))
        conflicting = [each for reply in replies for each in reply.conflicting]
        return Uploaded(
            dataset=self.dataset,
            added=sum(reply.added for reply in replies),
            duplicates=held + sum(reply.duplicates for reply in replies),
            conflicts=len(conflicting),
            updated=sum(reply.updated for reply in replies),
            conflicting=conflicting,
            changed=[each for reply in replies for each in reply.changed],
            corrections_kept=[each for reply in replies for each in reply.corrections_kept],
            returned=[each for reply in replies for each in reply.returned],
            skipped=skipped,
            failed=[each for each in skipped if not isinstance(each, SetAside)],
            notes=list(dict.fromkeys([*layout.notes, *(note for reply in replies for note in reply.notes)])),
            label_level=layout.label_level,
            classes={label: counts[label] for label in sorted(filter(None, +counts))},
            unlabelled=counts[None],
        )

    def _summary(self) -> Dataset | None:
        with suppress(NotFound):
            return self.connection.ask(Dataset, "GET", route("datasets", self.dataset))
        return None

    def _images(self) -> list[DatasetImage]:
        """The server says where to resume. A record kept here could not know of deletions."""
        with suppress(NotFound):
            return list(self.connection.pages(DatasetImage, route("datasets", self.dataset, "images")))
        return []

    def _send_files(
        self, files: Sequence[LabelledFile], images: Sequence[DatasetImage], progress: Progress | None
    ) -> tuple[list[Ingested], int]:
        """The reply to each batch, and how many files needed no sending."""
        batches = list(in_batches(files, _BATCH_FILES, self.batch_bytes))
        if self.dry_run and len(batches) > 1:
            batches = self._batches_of_equal_pixels(files)
        stored = {} if self.dry_run else {image.file: image for image in images}
        replies, held, done = [], 0, 0
        for batch in batches:
            missing = [file for file in batch if not self._holds(stored.get(file.entry.path), file)]
            if missing:
                replies.append(self._send(Layout(missing, [], None, {}, [])))
            held, done = held + len(batch) - len(missing), done + len(batch)
            if progress:
                progress(done, len(files))
        return replies, held

    def _batches_of_equal_pixels(self, files: Sequence[LabelledFile]) -> list[list[LabelledFile]]:
        """In a dry run the server forgets each batch, so it sees duplicates and conflicts only within one."""
        alike: dict[object, list[LabelledFile]] = {}
        for file in files:
            key: object = file.entry
            with suppress(InvalidInput):
                data, mask = _contents(file)
                key = read_image(data, mask=mask, frame=self.frame).digest()
            alike.setdefault(key, []).append(file)
        joined = {file.entry for same in alike.values() for file in same[1:]}
        return list(in_batches(list(chain(*alike.values())), _BATCH_FILES, self.batch_bytes, joined))

    def _holds(self, image: DatasetImage | None, file: LabelledFile) -> bool:
        """Whether sending the file would change nothing."""
        if image is None or image.conflicting_labels or image.frame != self.frame:
            return False
        if file.label not in (None, image.label) or file.group not in (None, image.group):
            return False
        with suppress(InvalidInput):
            data, mask = _contents(file)
            if image.group is None and format_of(data).name == "DICOM":
                return False  # It may name its patient.
            hashes = [each and hashlib.sha256(each).hexdigest() for each in (data, mask)]
            return file.splits.items() <= image.splits.items() and hashes == [image.sha256, image.mask_sha256]
        return False

    def _restate_labels(self, files: Sequence[LabelledFile], replies: list[Ingested]) -> list[Ingested]:
        """With relabelling, a later batch overrules an earlier one. In one request, the two conflict."""
        unread = {each.file for reply in replies for each in reply.skipped}
        rows = [LabelRow(f.entry.path, f.label) for f in files if f.label and f.entry.path not in unread]
        restated = self._send(Layout([], [], None, {}, rows))
        conflicting = {(each.id, each.file): each for r in (*replies, restated) for each in r.conflicting}
        only_conflicts = {
            "conflicting": list(conflicting.values()),
            "skipped": [],
            "updated": 0,
            "changed": [],
        }
        return [
            *(reply.model_copy(update={"conflicting": []}) for reply in replies),
            restated.model_copy(update=only_conflicts),
        ]

    def _send(self, batch: Layout) -> Ingested:
        with TemporaryFile() as file:
            unread = write_batch(batch, file)
            file.flush()
            reply = self.connection.ask(
                Ingested,
                "POST",
                route("datasets", self.dataset, "images"),
                params={"frame": self.frame, "on_conflict": self.on_conflict, "dry_run": self.dry_run},
                files={"file": ("batch.zip", file)},
                repeatable=True,
            )
        return reply.model_copy(update={"skipped": [*unread, *reply.skipped]})


def _counts(whole: Dataset | Ingested | None) -> Counter[str | None]:
    return Counter(dict([(None, whole.unlabelled), *whole.classes.items()]) if whole else {})


def _contents(file: LabelledFile) -> tuple[bytes, bytes | None]:
    return file.entry.read(), file.mask.read() if file.mask else None


def _took_any(reply: Ingested) -> bool:
    return bool(reply.added or reply.duplicates or reply.conflicts)


@contextmanager
def _unpacked(paths: Sequence[Path]) -> Iterator[Unpacked]:
    """A folder is taken as `zip -r` would pack it. Loose images keep the folders in which they differ."""
    loose = {path: _absolute(path) for path in paths if _is_loose_image(path)}
    shared = os.path.commonpath([path.parent for path in loose.values()] or [Path()])
    parts: list[Upload | Entry] = []
    skipped = []
    with ExitStack() as cleanup:
        for path in paths:
            if path in loose:
                parts.append(_entry(path, loose[path].relative_to(shared)))
            elif not path.is_dir():
                parts.append(Upload(path.name, cleanup.enter_context(path.open("rb"))))
            else:
                top = _absolute(path).name
                for file in files_under(path):
                    name = top / file.relative_to(path)
                    if file.is_file():
                        parts.append(_entry(file, name))
                    else:
                        skipped.append(Skipped(ascii(str(name))[1:-1], "It is a broken link or a device."))
        with unpack(parts, _NO_LIMITS, Path(gettempdir())) as unpacked:
            yield Unpacked(unpacked.entries, [*skipped, *unpacked.skipped])


def _is_loose_image(path: Path) -> bool:
    return may_be_image(path.name) and not ARCHIVE_SUFFIX.search(path.name) and path.is_file()


def _absolute(path: Path) -> Path:
    """Unlike `resolve`, this keeps the name of a link."""
    return Path(os.path.normpath(path.absolute()))


def _entry(file: Path, name: Path) -> Entry:
    return Entry(name.as_posix(), file.stat().st_size, partial(_read, file), archive=str(file.parent))


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InvalidInput(f"The file cannot be opened: {error.strerror}.") from error
