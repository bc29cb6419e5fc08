"""Gives each file of an upload its label, group, splits and mask."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from texcost.errors import InvalidInput
from texcost.imaging.annotations import Annotation, unmarked_images
from texcost.imaging.folders import folder_at, sides_of
from texcost.imaging.label_table import DEFAULT_SPLIT, LabelRow, LabelTable, Side, merge_rows
from texcost.imaging.labelling import Labelling
from texcost.imaging.layout_options import LayoutOptions, captures
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.mask_files import find_masks
from texcost.imaging.outex import read_suites
from texcost.imaging.outlines import Outlines
from texcost.imaging.row_matching import match_rows
from texcost.imaging.sorting import Sorted, is_output, side_of, sort_entries
from texcost.imaging.uploads import Entry, SetAside, Skipped, Unpacked
from texcost.labels import clean_label, is_missing, label_key
from texcost.tables import heading_key

__all__ = ["LabelRow", "LabelledFile", "Layout", "LayoutOptions", "lay_out", "match_rows"]

_DEFAULT_LIMITS = ImagingLimits()
_IMAGE_OPTIONS = "label", "label_level", "label_pattern", "group", "group_pattern"


@dataclass(frozen=True)
class LabelledFile:
    entry: Entry
    label: str | None
    group: str | None
    splits: dict[str, Side]
    mask: Entry | None

    @property
    def size(self) -> int:
        return self.entry.size + (self.mask.size if self.mask else 0)


@dataclass(frozen=True)
class Layout:
    files: list[LabelledFile]
    skipped: list[Skipped]
    """Those that unpacking skipped are included."""
    label_level: int | None
    """The folder level that gave the labels. None if folders gave none."""
    split_costs: dict[str, dict[str, object]]
    """By split, in the JSON form of costs."""
    rows: list[LabelRow]
    """The rows of label tables that came with no image, and so speak of stored ones."""
    notes: list[str] = field(default_factory=list)
    """Choices made on the user's behalf, for the reply."""


Claim = TypeVar("Claim", LabelledFile, LabelRow)


@dataclass(frozen=True)
class _Pictures:
    """The files that may be images, by what they turned out to be."""

    images: list[Entry]
    named_masks: dict[str, Entry]
    """By the path that a table gives."""
    masks: dict[Entry, Entry]
    """By image, where every image has a mask of its own name."""
    spare_masks: list[Annotation]
    outlines: list[Annotation]
    search: Outlines


def lay_out(
    unpacked: Unpacked,
    options: LayoutOptions,
    stored_classes: Collection[str] = (),
    limits: ImagingLimits = _DEFAULT_LIMITS,
) -> Layout:
    """`stored_classes` are those that the dataset has already."""
    suites = read_suites(unpacked.entries)
    contents = sort_entries(
        [entry for entry in unpacked.entries if entry not in suites.used], options.headings, limits
    )
    classes = set(map(label_key, stored_classes))
    pictures = _sort_pictures(contents, suites.rows, options, classes, limits)
    paths = [entry.path for entry in pictures.images]
    annotations = [*contents.annotations, *pictures.outlines]

    skipped = [*unpacked.skipped, *contents.skipped]
    skipped += [SetAside(each.entry.path, each.reason) for each in annotations]
    reason = "It looks like a mask, but not every image has one. Name it in a label table to use it."
    skipped += [SetAside(each.entry.path, reason) for each in pictures.spare_masks]
    annotations = [each for each in annotations if each.has_shapes] + pictures.spare_masks
    _check_options(options, contents.tables, paths, bool(annotations))

    tables = {entry: _placed(entry, table, paths) for entry, table in contents.tables.items()}
    groups = captures("group_pattern", options.group_pattern, paths)
    sides = sides_of(paths, classes)
    labelling = Labelling(paths, sides, groups, tables, annotations, bool(pictures.masks), options, classes)
    listed = merge_rows([*suites.rows, *labelling.table_rows(skipped)])
    matches = match_rows(listed, paths)
    rows = {path: row for row, path in matches if path}
    empty = unmarked_images(annotations, paths) if options.background else set()
    labels = labelling.labels(rows, listed, contents.unread, empty)
    if (unmarked := _class_with_blank_masks(pictures, labels)) is not None:
        reason = f"It outlines a finding, as every mask of the class {unmarked!r} is blank. It was not used."
        skipped += [SetAside(mask.path, reason) for mask in pictures.masks.values()]
        pictures = replace(pictures, masks={})
    masks = pictures.masks | _masks_of_rows(matches, pictures)

    files, notes = [], labelling.notes
    for entry in pictures.images:
        row = rows.get(entry.path) or LabelRow(entry.path)
        try:
            label = clean_label(labels[entry.path]) if entry.path in labels else None
        except InvalidInput as error:
            skipped.append(Skipped(entry.path, str(error)))
            continue
        found = entry.path[groups[entry.path]] if entry.path in groups else None
        group = (
            row.group or options.group or (clean_label(found) if found and not is_missing(found) else None)
        )
        if options.group_pattern and label and not (group or found):
            raise InvalidInput(
                f"group_pattern {options.group_pattern!r} finds no group in {entry.path!r}. "
                "Change the pattern, or send that image by itself."
            )
        splits = {DEFAULT_SPLIT: sides[entry.path][1]} if entry.path in sides else {}
        files.append(LabelledFile(entry, label, group, splits | row.splits, masks.get(entry)))

    unmatched = [row for row, path in matches if not path]
    if paths:
        reason = (
            "The label table names it, but it was not sent. Only a table sent alone changes stored images."
        )
        skipped += [Skipped(row.file, reason) for row in unmatched]
    if pictures.masks:
        notes.append(
            f"Each image was given the mask of the same name, such as {masks[pictures.images[0]].path}."
        )
    if labelling.level and not options.label_level and not any(file.group for file in files):
        notes += labelling.subfolder_notes()
    if {side for _, side in sides.values()} == {"test"}:
        notes.append(f"Images such as {min(sides)} are test images of the split {DEFAULT_SPLIT!r}.")
    files, corrections = (
        _respelt(files, stored_classes, notes),
        _respelt([] if paths else unmatched, stored_classes, notes),
    )
    return Layout(files, skipped, labelling.level, suites.costs, corrections, notes)


def _check_options(
    options: LayoutOptions, tables: dict[Entry, LabelTable], paths: Sequence[str], is_annotated: bool
) -> None:
    """An option that could have no effect was meant for some other upload."""
    headings = [heading for table in tables.values() for heading in table.headings]
    for column, heading in options.headings.items():
        if heading_key(heading) not in map(heading_key, headings):
            held = f"The headings are: {', '.join(headings):.300}." if tables else "Send the table too."
            raise InvalidInput(
                f"{column}_column is {heading!r}, but no label table here has that heading. {held}"
            )
    if tables and not paths and (unused := [name for name in _IMAGE_OPTIONS if getattr(options, name)]):
        raise InvalidInput(
            f"{unused[0]} applies to the images of an upload, and this one holds only a label table. "
            "Send the images again with it, or give the table a column for it."
        )
    if options.background and not (is_annotated and paths):
        raise InvalidInput(
            "background is the class of images whose annotation is empty, but this upload has no image "
            "with an annotation. Send them together, or use label."
        )


def _sort_pictures(
    contents: Sorted,
    suite_rows: list[LabelRow],
    options: LayoutOptions,
    classes: set[str],
    limits: ImagingLimits,
) -> _Pictures:
    """A table's word comes first, then the documented names of masks, and then what a file holds."""
    by_path = {entry.path: entry for entry in contents.images}
    listed, wanted, labels = {row.file for row in suite_rows}, {}, set(classes)
    for entry, table in contents.tables.items():
        folder = posixpath.dirname(entry.path)
        for row in () if is_output(entry) else table.rows:
            listed |= {row.file, posixpath.join(folder, row.file)}
            labels.add(label_key(row.label or ""))
            if row.mask:
                mask = _beside(folder, row.mask)
                wanted[mask] = LabelRow(mask, place=row.place)
    named = {
        row.file: by_path[path] for row, path in match_rows(list(wanted.values()), list(by_path)) if path
    }
    taken = set(named.values())
    entries = [entry for entry in contents.images if entry not in taken]

    def masks_among(entries: list[Entry]) -> dict[Entry, Entry | None]:
        return {mask: image for mask, image in find_masks(entries).items() if mask.path not in listed}

    def is_class(folder: str) -> bool:
        stated = options.label_level and folder_at(f"{folder}/", options.label_level)
        name = posixpath.basename(folder)
        return label_key(name) in labels or bool(stated and stated.name == name and stated.level > 0)

    search = Outlines(entries, limits)
    found = masks_among(entries)
    outlines = search.find(contents.annotations, is_class, listed | {mask.path for mask in found})
    if outlines:
        taken = {each.entry for each in outlines}
        found = masks_among(entries := [entry for entry in entries if entry not in taken])
    images = [entry for entry in entries if entry not in found]
    # Masks for only some images usually outline defects, and their presence alone would give the class away.
    is_complete = not wanted and found and set(found.values()) >= set(images)
    masks = {image: mask for mask, image in found.items() if image and is_complete}
    used, not_images = set(masks.values()), by_path.keys() - {entry.path for entry in images}
    spare = [search.annotation(mask, not_images) for mask in found if mask not in used]
    return _Pictures(images, named, masks, spare, outlines, search)


def _class_with_blank_masks(pictures: _Pictures, labels: dict[str, str]) -> str | None:
    """Under such masks, nothing would be left of the class in which there is nothing to find."""
    by_class = defaultdict(list)
    for image, mask in pictures.masks.items():
        if image.path in labels:
            by_class[labels[image.path]].append(mask.path)
    return next((name for name, masks in by_class.items() if all(map(pictures.search.is_blank, masks))), None)


def _beside(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _under(folder: str, paths: Sequence[str]) -> list[str]:
    return [path.removeprefix(f"{folder}/") for path in paths if folder and path.startswith(f"{folder}/")]


def _placed(entry: Entry, table: LabelTable, paths: Sequence[str]) -> LabelTable:
    """With its paths taken from the table's folder, so that `train/` and `test/` may reuse names."""
    folder, side = posixpath.dirname(entry.path), side_of(entry)
    # A table in a folder of its own, such as `Train/Label`, speaks of the images round that.
    home = folder if _under(folder, paths) else posixpath.dirname(folder)
    nearby = _under(home, paths)
    rows = []
    for row, path in match_rows(table.rows, [] if is_output(entry) else nearby):
        if path or (home == folder and nearby and "/" not in row.file):
            row = replace(row, file=f"{home}/{path or row.file}")
        if row.mask:
            row = replace(row, mask=_beside(folder, row.mask))
        rows.append(replace(row, splits={DEFAULT_SPLIT: side}) if side and not row.splits else row)
    return replace(table, rows=rows)


def _masks_of_rows(matches: list[tuple[LabelRow, str | None]], pictures: _Pictures) -> dict[Entry, Entry]:
    by_path, masks = {entry.path: entry for entry in pictures.images}, {}
    for row, path in matches:
        if row.mask and (path or row.mask in pictures.named_masks):
            if not path or row.mask not in pictures.named_masks:
                absent = row.mask if path else row.file
                raise InvalidInput(
                    f"{row.place}: {absent!r} was not sent. Send an image and its mask together."
                )
            masks[by_path[path]] = pictures.named_masks[row.mask]
    return masks


def _respelt(claims: list[Claim], stored_classes: Collection[str], notes: list[str]) -> list[Claim]:
    """Gives each label and each group one spelling. Adds to `notes`."""
    labels = _usual_spellings((claim.label for claim in claims), stored_classes)
    groups = _usual_spellings((claim.group for claim in claims), ())
    for what, spellings in ("label", labels), ("group", groups):
        notes += [
            f"The {what} {rare!r} was taken as {usual!r}." for rare, usual in sorted(spellings.items())[:20]
        ]
    return [
        replace(claim, label=labels.get(claim.label, claim.label), group=groups.get(claim.group, claim.group))
        if claim.label in labels or claim.group in groups
        else claim
        for claim in claims
    ]


def _usual_spellings(texts: Iterable[str | None], stored: Collection[str]) -> dict[str | None, str]:
    """Maps `Tumor` to a commoner `tumor`, in whatever order they came. A stored spelling stays."""
    counts = Counter(filter(None, texts))
    alike = defaultdict(list)
    for text in sorted(
        counts, key=lambda text: (text not in stored, -counts[text], len(text), text.swapcase())
    ):
        alike[label_key(text)].append(text)
    return {rare: usual for usual, *others in alike.values() for rare in others if rare not in stored}
