"""One part of a larger upload, whose sender has already laid out the whole.

Which folder is the class, and whether masks count, depends on every path of an upload. So a batch is a zip
that states each file's label, group, splits and mask, and nothing is inferred from it.
"""

import zipfile
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import IO, Annotated

from pydantic import Field, ValidationError

from texcost.costs.spec import CostSpec, Label
from texcost.errors import InvalidInput
from texcost.imaging.label_table import LabelRow, Side
from texcost.imaging.layout import LabelledFile, Layout
from texcost.imaging.uploads import Entry, Skipped, Unpacked
from texcost.named import explain
from texcost.service.vocabulary import TEXT_PATTERN, Request, Text

MANIFEST = "texcost-batch.json"


class _Row(Request):
    file: Annotated[str, Field(pattern=TEXT_PATTERN, min_length=1, max_length=4096)]
    label: Label | None
    group: Label | None
    splits: dict[Text, Side]


class _File(_Row):
    member: str
    mask_member: str | None


class _Manifest(Request):
    files: list[_File]
    rows: list[_Row]
    """Corrections to stored images."""
    split_costs: dict[Text, CostSpec]


def write_batch(layout: Layout, output: IO[bytes]) -> list[Skipped]:
    """Returns the files that were left out because they could not be read."""
    files, skipped = [], []
    with zipfile.ZipFile(output, "w") as archive:
        for number, file in enumerate(layout.files):
            try:
                image, mask = file.entry.read(), file.mask.read() if file.mask else None
            except InvalidInput as error:
                skipped.append(Skipped(file.entry.path, str(error)))
                continue
            archive.writestr(member := str(number), image)
            mask_member = None
            if mask is not None:
                archive.writestr(mask_member := f"{number}-mask", mask)
            claims = {"label": file.label, "group": file.group, "splits": file.splits}
            files.append(_File(file=file.entry.path, member=member, mask_member=mask_member, **claims))
        rows = [_Row.model_validate(row, from_attributes=True) for row in layout.rows]
        manifest = _Manifest(files=files, rows=rows, split_costs=layout.split_costs)
        archive.writestr(MANIFEST, manifest.model_dump_json(exclude_unset=True), zipfile.ZIP_DEFLATED)
    return skipped


def read_batch(unpacked: Unpacked) -> Layout | None:
    """None if the upload is no batch."""
    members = {entry.path: entry for entry in unpacked.entries}
    if MANIFEST not in members:
        return None
    try:
        manifest = _Manifest.model_validate_json(members[MANIFEST].read())
    except ValidationError as error:
        raise InvalidInput(f"{MANIFEST} is not valid. {explain(error)}") from None
    if manifest.files and manifest.rows:
        raise InvalidInput(
            f"{MANIFEST} has both files and rows. Send rows, which change stored images, alone."
        )
    named = [name for file in manifest.files for name in (file.member, file.mask_member) if name is not None]
    if sorted([MANIFEST, *named]) != sorted(entry.path for entry in unpacked.entries):
        raise InvalidInput(f"{MANIFEST} must name each other file of the upload once, and no more.")
    files = [
        LabelledFile(
            replace(members[file.member], path=file.file),
            file.label,
            file.group,
            file.splits,
            None if file.mask_member is None else members[file.mask_member],
        )
        for file in manifest.files
    ]
    costs = {
        name: spec.model_dump(mode="json", exclude_unset=True) for name, spec in manifest.split_costs.items()
    }
    return Layout(files, unpacked.skipped, None, costs, [LabelRow(**dict(row)) for row in manifest.rows])


def in_batches(
    files: Sequence[LabelledFile], most_files: int, most_bytes: int, joined: Container[Entry] = ()
) -> Iterator[list[LabelledFile]]:
    """A file that is `joined` stays with the one before it."""
    batch: list[LabelledFile] = []
    size = 0
    for file in files:
        is_full = len(batch) >= most_files or size + file.size > most_bytes
        if batch and is_full and file.entry not in joined:
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
    if batch:
        yield batch


def nothing_added(skipped: Sequence[Skipped]) -> InvalidInput:
    reasons = " ".join(f"{each.file}: {each.reason.rstrip('.')}." for each in skipped[:5])
    more = f" {len(skipped) - 5} more were skipped." if len(skipped) > 5 else ""
    return InvalidInput(f"Nothing was added. {reasons or 'The upload holds no file.'}{more}")
