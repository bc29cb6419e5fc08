"""Gives each file of an upload its label, group, splits and mask."""

import posixpath
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import regex
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.folders import Folder, class_folders, folder_at, sides_of
from texcost.imaging.label_table import (
    DEFAULT_SPLIT,
    SIDES,
    LabelRow,
    LabelTable,
    Side,
    match_rows,
    merge_rows,
)
from texcost.imaging.mask_files import find_masks
from texcost.imaging.outex import read_suites
from texcost.imaging.sorting import sort_entries
from texcost.imaging.uploads import Entry, SetAside, Skipped, Unpacked
from texcost.labels import clean_label, label_key

__all__ = ["LabelRow", "LabelledFile", "Layout", "LayoutOptions", "lay_out", "match_rows"]

PATTERN_SECONDS = 2.0
"""For all the paths of one request."""
_MAX_PATTERN_LENGTH = 100_000


class LayoutOptions(BaseModel):
    """How to label and group the images of an upload. A label table's rows come before these."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    label: Annotated[str, AfterValidator(clean_label)] | None = None
    """The class of every image sent, in place of its folder."""
    label_level: int | None = Field(default=None, ge=-64, le=64)
    """Which folder of a path is the class: 1 is the top one, and -1 the one that holds the image."""
    group: Annotated[str, AfterValidator(clean_label)] | None = None
    """The patient, slide or part that every image sent comes from. No split divides a group."""
    group_pattern: str | None = Field(default=None, min_length=1, max_length=500)
    """A regular expression searched in each path. Its first capture (or whole match) is the group."""
    label_pattern: str | None = Field(default=None, min_length=1, max_length=500)
    """A regular expression searched in each path. Its first capture (or whole match) is the class."""
    file_column: str | None = Field(default=None, min_length=1, max_length=200)
    """The heading of the label table's column that names the images."""
    label_column: str | None = Field(default=None, min_length=1, max_length=200)
    """The heading of the label table's column that holds the classes."""
    group_column: str | None = Field(default=None, min_length=1, max_length=200)
    """The heading of the label table's column that holds the groups."""
    background: Annotated[str, AfterValidator(clean_label)] | None = None
    """The class of an image that has no other label and whose annotation is empty."""

    @field_validator("group_pattern", "label_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            if pattern.startswith("--") and "\r\n" in pattern:
                raise ValueError("curl -F takes a leading ( for a nested form; send it with --form-string")
            if _written_out_length(pattern) > _MAX_PATTERN_LENGTH:
                raise ValueError("its {n} counts are too large; use + or * in their place")
            try:
                regex.compile(pattern)
            except (regex.error, RecursionError) as error:
                raise ValueError(f"{pattern!r:.80} is not a regular expression: {error}") from error
        return pattern

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.label_level == 0:
            raise ValueError("label_level counts from 1 for the top folder, or from -1 for the image's own")
        if (
            len(given := [name for name in ("label", "label_level", "label_pattern") if getattr(self, name)])
            > 1
        ):
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        if self.group is not None and self.group_pattern is not None:
            raise ValueError("give group or group_pattern, not both")
        return self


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
    """The rows of label tables that matched no file of this upload."""
    notes: list[str] = field(default_factory=list)
    """Choices made on the user's behalf, for the reply."""


def lay_out(unpacked: Unpacked, options: LayoutOptions, stored_classes: Collection[str] = ()) -> Layout:
    """`stored_classes` are those that the dataset has already."""
    suites = read_suites(unpacked.entries)
    contents = sort_entries([entry for entry in unpacked.entries if entry not in suites.used])
    skipped = [*unpacked.skipped, *contents.skipped]
    notes = [
        f"These columns of {entry.path} were not used: {', '.join(table.unused_headings):.200}."
        for entry, table in contents.tables.items()
        if table.unused_headings
    ]
    listed = [*suites.rows, *_placed_rows(contents.tables, contents.images)]
    images, rows, unmatched, masks = _pair_up(contents.images, merge_rows(listed), skipped, notes)

    if (
        listed
        and not images
        and (unused := [name for name in LayoutOptions.model_fields if getattr(options, name)])
    ):
        raise InvalidInput(
            f"{unused[0]} applies to the images of an upload, and this one holds only a label table. "
            "Send the images again with it, or give the table a column for it."
        )

    paths = [entry.path for entry in images]
    sides = sides_of(paths)
    folders = _label_folders(paths, sides, rows, options)
    groups = _groups_by_pattern(options.group_pattern, paths)
    files = []
    for entry in images:
        row = rows.get(entry.path) or LabelRow(entry.path)
        try:
            label = row.label or options.label or _label_of(folders.get(entry.path))
        except InvalidInput as error:
            skipped.append(Skipped(entry.path, str(error)))
            continue
        group = row.group or options.group or groups.get(entry.path)
        if options.group_pattern and label and not group:
            raise InvalidInput(
                f"group_pattern {options.group_pattern!r} finds no group in {entry.path!r}. "
                "Change the pattern, or send that image by itself."
            )
        splits = {DEFAULT_SPLIT: sides[entry.path][1]} if entry.path in sides else {}
        files.append(LabelledFile(entry, label, group, splits | row.splits, masks.get(entry)))

    spelling = _spellings(files, unmatched, folders)
    notes += [f"The label {rare!r} was taken as {usual!r}." for rare, usual in spelling.items()]
    files = [replace(file, label=spelling[file.label]) if file.label in spelling else file for file in files]
    unmatched = [
        replace(row, label=spelling[row.label]) if row.label in spelling else row for row in unmatched
    ]
    levels = Counter(folder.level for folder in folders.values())
    level = levels.most_common(1)[0][0] if levels else None
    if level and not options.label_level and not any(file.group for file in files):
        notes += _subfolder_notes(folders)
    if {side for _, side in sides.values()} == {"test"}:
        notes.append(f"Images such as {min(sides)} are test images of the split {DEFAULT_SPLIT!r}.")
    return Layout(files, skipped, level, suites.costs, unmatched, notes)


def _placed_rows(tables: dict[Entry, LabelTable], images: Sequence[Entry]) -> list[LabelRow]:
    """Rows with their paths taken from the table's folder, so that `train/` and `test/` may reuse names."""
    rows = []
    for entry, table in tables.items():
        folder, name = posixpath.split(entry.path)
        nearby = [image.path for image in images if folder and image.path.startswith(f"{folder}/")]
        relative = [path.removeprefix(f"{folder}/") for path in nearby]
        side = SIDES.get(name.casefold().rpartition(".")[0].removesuffix("_labels"))
        for row, path in match_rows(table.rows, relative):
            if path:
                mask = row.mask and posixpath.normpath(f"{folder}/{row.mask}")
                row = replace(row, file=f"{folder}/{path}", mask=mask)
            elif nearby and "/" not in row.file:
                row = replace(row, file=f"{folder}/{row.file}")
            rows.append(replace(row, splits={DEFAULT_SPLIT: side}) if side and not row.splits else row)
    return rows


def _pair_up(
    entries: list[Entry], listed: list[LabelRow], skipped: list[Skipped], notes: list[str]
) -> tuple[list[Entry], dict[str, LabelRow], list[LabelRow], dict[Entry, Entry]]:
    """The images, their rows by path, the other rows, and masks by image. Adds to `skipped` and `notes`."""
    by_path = {entry.path: entry for entry in entries}
    wanted = [LabelRow(row.mask, place=row.place) for row in listed if row.mask]
    mask_paths = {row.file: path for row, path in match_rows(wanted, [entry.path for entry in entries])}
    named_masks = {by_path[path] for path in mask_paths.values() if path}
    listed_paths = {row.file for row in listed}
    found = {mask: image for mask, image in find_masks(entries).items() if mask.path not in listed_paths}
    images = [entry for entry in entries if entry not in named_masks and entry not in found]

    matches = match_rows(listed, [entry.path for entry in images])
    rows = {path: row for row, path in matches if path}
    masks = {}
    for row, path in matches:
        if row.mask and (path or mask_paths[row.mask]):
            if not path or not (mask_path := mask_paths[row.mask]):
                absent = row.mask if path else row.file
                raise InvalidInput(
                    f"{row.place}: {absent!r} was not sent. Send an image and its mask together."
                )
            masks[by_path[path]] = by_path[mask_path]

    # Masks for only some images usually outline defects, and their presence alone would give the class away.
    if not wanted and found and set(found.values()) >= set(images):
        masks = {image: mask for mask, image in found.items() if image}
        notes.append(f"Each image was given the mask of the same name, such as {masks[images[0]].path}.")
    used = set(masks.values())
    reason = "It looks like a mask, but not every image has one. Name it in a label table to use it."
    skipped += [SetAside(mask.path, reason) for mask in found if mask not in used]
    return images, rows, [row for row, path in matches if not path], masks


def _label_folders(
    paths: list[str], sides: dict[str, tuple[int, Side]], rows: dict[str, LabelRow], options: LayoutOptions
) -> dict[str, Folder]:
    """The class folder of each path that nothing else labels."""
    labelled = {path: row.label for path, row in rows.items() if row.label}
    unlabelled = [path for path in paths if path not in labelled]
    if options.label or not unlabelled:
        return {}
    if level := options.label_level:
        chosen = {path: folder for path in unlabelled if (folder := folder_at(path, level))}
        if not chosen:
            raise InvalidInput(
                f"label_level is {level}, but no path has that many folders: see {paths[0]!r}."
            )
        return chosen
    try:
        folders = class_folders(paths, sides)
    except InvalidInput:
        if labelled:
            return {}
        raise
    # A table that labels most images, and with other names, shows that the folders are not classes.
    names = {label_key(folder.name) for folder in folders.values()}
    is_correction = len(names) > 1 and len(labelled) < len(unlabelled)
    if labelled and not is_correction and names.isdisjoint(map(label_key, labelled.values())):
        return {}
    return {path: folders[path] for path in unlabelled if path in folders}


def _label_of(folder: Folder | None) -> str | None:
    return clean_label(folder.name) if folder else None


def _written_out_length(pattern: str) -> int:
    """An upper bound. Compiling writes counted repeats out in full, and no timeout covers that."""
    length = 0
    for before, count in regex.findall(r"(?<=(.))\{([\d\s]+)", pattern, regex.DOTALL):
        times = max(int("".join(count.split()) or 1), 1)
        may_hold_repeats = before in ")}" or regex.search(r"\(\?[\w-]*x", pattern)
        length = max(length, 1) * times if may_hold_repeats else length + times
    return length


def _groups_by_pattern(pattern: str | None, paths: Sequence[str]) -> dict[str, str]:
    if pattern is None:
        return {}
    compiled = regex.compile(pattern)
    groups, seconds_left = {}, PATTERN_SECONDS
    for path in paths:
        start = time.thread_time()
        try:
            match = compiled.search(path, timeout=max(seconds_left, 1e-9))
        except TimeoutError as error:
            raise LimitExceeded(
                f"group_pattern took over {PATTERN_SECONDS:g} seconds, reaching {path!r}. Simplify it."
            ) from error
        seconds_left -= time.thread_time() - start
        if (
            match
            and (text := next(filter(None, match.groups()), "") if compiled.groups else match[0]).strip()
        ):
            groups[path] = clean_label(text)
    return groups


def _spellings(files: list[LabelledFile], rows: list[LabelRow], folders: dict[str, Folder]) -> dict[str, str]:
    """Maps `Tumor` to a commoner `tumor`, unless they are folders side by side, which is done on purpose."""
    siblings = defaultdict(set)
    for path, folder in folders.items():
        parent = tuple(path.split("/")[: folder.level - 1])
        siblings[parent, label_key(folder.name)].add(folder.name.strip())
    distinct = {key for (_, key), names in siblings.items() if len(names) > 1}
    usual: dict[str, str] = {}
    counts = Counter(label for label in (*(f.label for f in files), *(row.label for row in rows)) if label)
    return {
        label: usual[key]
        for label, _ in counts.most_common()
        if (key := label_key(label)) not in distinct and usual.setdefault(key, label) != label
    }


def _subfolder_notes(folders: dict[str, Folder]) -> list[str]:
    below = {posixpath.dirname(path) for path, folder in folders.items() if path.count("/") > folder.level}
    if len(below) <= len({folder.name for folder in folders.values()}):
        return []
    return [
        f"The classes have subfolders, such as {min(below)}. If those are patients, slides or parts, send "
        "group_pattern=([^/]+)/[^/]+$ so that no split divides one. "
        "If they are the classes, send label_level=-1."
    ]
