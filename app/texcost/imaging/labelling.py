"""Decides where each image's label comes from: a table, an option or a folder. Doubt is a refusal."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse

from texcost.errors import InvalidInput
from texcost.imaging.annotations import OUTLINE, Annotation, unmarked_images
from texcost.imaging.folders import Folder, class_folders, folder_at, is_source
from texcost.imaging.label_table import LabelRow, LabelTable, Side
from texcost.imaging.layout_options import LayoutOptions, captures
from texcost.imaging.row_matching import match_rows
from texcost.imaging.sorting import OUTPUT_REASON, is_output
from texcost.imaging.uploads import Entry, SetAside, Skipped
from texcost.labels import clean_label, is_missing, label_key

_OR_FOLDERS = "If the folders are the classes, send label_level."


@dataclass
class Labelling:
    paths: list[str]
    sides: dict[str, tuple[int, Side]]
    groups: dict[str, slice]
    """What `group_pattern` captures in each path."""
    tables: dict[Entry, LabelTable]
    annotations: list[Annotation]
    has_masks: bool
    options: LayoutOptions
    classes: set[str]
    """The keys of the stored ones."""
    notes: list[str] = field(default_factory=list)
    _used: dict[str, Folder] = field(default_factory=dict)

    @property
    def level(self) -> int | None:
        """The folder level that gave the most labels."""
        levels = Counter(folder.level for folder in self._used.values())
        return levels.most_common(1)[0][0] if levels else None

    def table_rows(self, skipped: list[Skipped]) -> list[LabelRow]:
        """The rows of every table that is used. Adds the other tables to `skipped`."""
        plain = [
            table for entry, table in self.tables.items() if not is_output(entry) or self._is_chosen(table)
        ]
        stated = [row for table in plain for row in table.rows if row.label]
        rows, found = [], list(stated)
        # A table of other facts is judged once the labels of the rest are known.
        for entry, table in sorted(self.tables.items(), key=lambda item: not item[1].likely):
            if is_output(entry) and not self._is_chosen(table):
                self._check_output(entry, table, stated)
                skipped.append(SetAside(entry.path, OUTPUT_REASON))
                continue
            if table.candidates or table.is_label_column_empty:
                table = self._with_labels(entry, table, stated if table.likely else found)
                found += [row for row in table.rows if row.label]
            if table.says_nothing:
                skipped.append(SetAside(entry.path, "It names images, but none of its columns was needed."))
                continue
            if table.unused_headings:
                unused = ", ".join(table.unused_headings)
                self.notes.append(f"These columns of {entry.path} were not used: {unused:.200}.")
            rows += table.rows
        return rows

    def labels(
        self, rows: dict[str, LabelRow], listed: list[LabelRow], unread: dict[Entry, str], empty: set[str]
    ) -> dict[str, str]:
        """By path, for the images that have one.

        `rows` are by path, and `listed` includes those that match none. `empty` have an empty annotation.
        """
        options = self.options
        labels = {path: row.label for path, row in rows.items() if row.label}
        rest = [path for path in self.paths if path not in labels]
        if options.label:
            found = dict.fromkeys(rest, options.label)
        elif options.label_pattern:
            found = self._by_pattern(rest, empty)
        else:
            self._used = self._by_level(rest) if options.label_level else self._by_folder(rest, rows, unread)
            found = {path: folder.name for path, folder in self._used.items()}
        if not options.label and (missing := {path for path, text in found.items() if is_missing(text)}):
            self.notes.append(f"{found[min(missing)]!r} stands for no label, as in {min(missing)}.")
            found = {path: text for path, text in found.items() if path not in missing}
        labels |= found
        if listed and self.paths and not rows:
            self._check_unmatched(listed, labels)
        if options.background:
            blank = empty - labels.keys()
            labels |= dict.fromkeys(blank, options.background)
            self.notes.append(
                f"background labelled {len(blank)} of the images: those with an empty annotation and no "
                "other label."
            )
        if self.annotations and len(labels) < len(self.paths):
            self.notes.append(
                f"{len(self.paths) - len(labels)} of the images have no label, as annotations give none. "
                "Send a label table, or label_level if folders are the classes."
            )
        elif self.annotations and self._used and not options.label_level:
            self.notes.append("The classes are the folders' names. They do not come from the annotations.")
        return labels

    def subfolder_notes(self) -> list[str]:
        below = {
            posixpath.dirname(path) for path, folder in self._used.items() if path.count("/") > folder.level
        }
        if len(below) <= len({folder.name for folder in self._used.values()}):
            return []
        return [
            f"The classes have subfolders, such as {min(below)}. If those are patients, slides or parts, "
            "send group_pattern=([^/]+)/[^/]+$ so that no split divides one. "
            "If they are the classes, send label_level=-1."
        ]

    @cached_property
    def _folders(self) -> dict[str, Folder] | InvalidInput:
        """The class folder of each path by the folders alone, or why that cannot be told."""
        levels = {path: {level} for path, (level, _) in self.sides.items()}
        for path, level in self._group_levels().items():
            levels.setdefault(path, set()).add(level)
        try:
            folders = class_folders(self.paths, levels, self.classes)
        except InvalidInput as error:
            return error
        names = set(filterfalse(is_missing, {folder.name for folder in folders.values()}))
        if not names or not self.classes.isdisjoint(map(label_key, names)):
            return folders
        are_sources = all(map(is_source, names))
        if are_sources and (self.annotations or self.has_masks or self.tables):
            return {}
        if are_sources or self._are_inspected_items(folders, names):
            return InvalidInput(
                f"Folders such as {min(names)!r} seem to say where images came from, not what they show. "
                f"If they are the classes, send label_level={next(iter(folders.values())).level}. If not, "
                "send a label table or label, or make groups of them with group_pattern=([^/]+)/[^/]+$."
            )
        return {} if len(names) == 1 and self._only_wraps(folders) else folders

    @cached_property
    def _rivals(self) -> dict[str, str]:
        """By path, the key of the class that it would take from its folder."""
        folders = {} if isinstance(self._folders, InvalidInput) else self._folders
        names = {folder.name for folder in folders.values()}
        keys = {name: label_key(name) for name in names if not is_missing(name)}
        return {path: keys[folder.name] for path, folder in folders.items() if folder.name in keys}

    def _group_levels(self) -> dict[str, int]:
        """A folder that is known to name the group does not name the class, unless it alone can."""
        levels = {}
        is_shallow = all(path.count("/") < 2 for path in self.paths)
        for path, span in self.groups.items():
            if path.count("/") == 1 and (not is_shallow or label_key(path.partition("/")[0]) in self.classes):
                continue
            text = path[span].rstrip("/")
            level = path.count("/", 0, span.start + len(text)) + 1
            if level <= path.count("/") and not ("/" in text and is_source(text.partition("/")[0])):
                levels[path] = level
        if self.groups:
            return levels
        rows = [row for table in self.tables.values() for row in table.rows if row.group]
        groups = {path: row.group for row, path in match_rows(rows, self.paths) if path}
        for path in self.paths if self.options.group else groups:
            group = label_key(groups.get(path) or self.options.group or "")
            names = [label_key(name) for name in path.split("/")[:-1]]
            if group not in names[1:]:
                return {}
            levels[path] = len(names) - names[::-1].index(group)
        return levels

    def _are_inspected_items(self, folders: Mapping[str, Folder], names: set[str]) -> bool:
        """Whether the folders differ only by a number, and most hold both marked and unmarked images."""
        if not self.annotations or len(names) < 2 or len({re.sub(r"\d+", "", name) for name in names}) > 1:
            return False
        empty = unmarked_images(self.annotations, self.paths)
        kinds = {(folder.name, path in empty) for path, folder in folders.items()}
        return 2 * sum({(name, True), (name, False)} <= kinds for name in names) > len(names)

    def _only_wraps(self, folders: Mapping[str, Folder]) -> bool:
        """Whether the one folder round annotated images is the set's name. `crack/a.png` is of a class."""
        path, folder = next(iter(folders.items()))
        return bool(self.annotations) and (
            path.count("/") > folder.level
            or any(
                each.kind != OUTLINE or folder.name not in each.entry.path.split("/")
                for each in self.annotations
            )
        )

    def _is_chosen(self, table: LabelTable) -> bool:
        return self.options.label_column in table.headings

    def _named(self, table: LabelTable, stated: list[LabelRow]) -> dict[int, str]:
        """By row, the images that the table names and no other table labels."""
        labelled = {path for _, path in match_rows(stated, self.paths)}
        paths = (path for _, path in match_rows(table.rows, self.paths))
        return {at: path for at, path in enumerate(paths) if path and path not in labelled}

    def _agrees(self, cells: Sequence[str], named: Mapping[int, str]) -> bool:
        """Whether a column mostly repeats the names of its images' folders, or gives each a number."""
        pairs = [
            (label_key(cells[at]), self._rivals[path]) for at, path in named.items() if path in self._rivals
        ]
        codes, folders = {code for code, _ in pairs}, {folder for _, folder in pairs}
        is_numbering = 1 < len(folders) == len(codes) == len(set(pairs)) and all(map(str.isdigit, codes))
        return is_numbering or 2 * sum(code == folder for code, folder in pairs) > len(pairs)

    def _check_output(self, entry: Entry, table: LabelTable, stated: list[LabelRow]) -> None:
        """`results.csv` may hold the labels after all, if its classes are not the folders."""
        keys = {label_key(row.label) for row in table.rows if row.label}
        if self.options.states_labels or stated or not keys or not keys.isdisjoint(self._rivals.values()):
            return
        named = self._named(table, stated)
        cells = [row.label or "" for row in table.rows]
        if any(path in self._rivals for path in named.values()) and not self._agrees(cells, named):
            raise InvalidInput(
                f"{entry.path} is named like a program's output, but gives the images other classes than "
                f"their folders do. To use it, name it labels.csv or send label_column. {_OR_FOLDERS}"
            )

    def _with_labels(self, entry: Entry, table: LabelTable, stated: list[LabelRow]) -> LabelTable:
        """For a table that has no column of labels under a known heading. Refuses if it may hold some."""
        named = self._named(table, stated)
        if self.options.states_labels or (self.paths and stated and not named):
            return table
        rivals = {self._rivals[path] for path in named.values() if path in self._rivals}
        only_wraps = len(rivals) < 2 and rivals.isdisjoint(self.classes)
        agrees = any(self._agrees(cells, named) for cells in table.candidates.values())
        cells = table.candidates.get(table.likely or "", [])
        keys = set(map(label_key, cells))
        if not self.paths:
            # No option can name one-hot columns, and a single class is often only a folder's name.
            is_one_hot = table.likely not in table.headings
            is_meant = len(self.classes) < (2 if is_one_hot else 1) or not keys.isdisjoint(self.classes)
        elif agrees:
            is_meant = not keys.isdisjoint(rivals)
        else:
            is_meant = not table.has_header or only_wraps
        if table.likely and is_meant:
            self.notes.append(f"The labels are from {entry.path}: {table.likely:.200}.")
            labels = [clean_label(text) if text else None for text in cells]
            rows = [replace(row, label=label) for row, label in zip(table.rows, labels, strict=True)]
            unused = [each for each in table.unused_headings if each not in table.likely.split(", ")]
            return replace(table, rows=rows, unused_headings=unused)
        adds_other_facts = not table.says_nothing and (
            not table.candidates
            or (self.classes and not self.paths and (not table.likely or self.options.group_column))
        )
        if agrees or (stated and only_wraps) or (not rivals and adds_other_facts):
            return table
        cause = "no one column is headed label"
        if table.is_label_column_empty:
            cause = "its label column is empty"
        elif not table.likely and sum({*cells} <= {"0", "1"} for cells in table.candidates.values()) > 1:
            cause = "its columns of 0s and 1s do not give each image one class"
        raise InvalidInput(
            f"{entry.path} names images, but {cause}. Its headings are: {', '.join(table.headings):.300}. "
            "Say which is which with label_column, file_column and group_column."
            + f" {_OR_FOLDERS}"
            * bool(rivals)
        )

    def _by_pattern(self, paths: list[str], empty: Collection[str]) -> dict[str, str]:
        spans = captures("label_pattern", self.options.label_pattern, paths)
        if missed := [path for path in paths if path not in spans and path not in empty]:
            raise InvalidInput(
                f"label_pattern {self.options.label_pattern!r} finds no label in {missed[0]!r}. "
                "Change the pattern, or send that image by itself."
            )
        return {path: path[span] for path, span in spans.items()}

    def _by_level(self, paths: list[str]) -> dict[str, Folder]:
        level = self.options.label_level or 0
        chosen = {path: folder for path in paths if (folder := folder_at(path, level))}
        if paths and not chosen:
            raise InvalidInput(
                f"label_level is {level}, but no path has that many folders: see {paths[0]!r}."
            )
        return chosen

    def _by_folder(
        self, paths: list[str], rows: dict[str, LabelRow], unread: dict[Entry, str]
    ) -> dict[str, Folder]:
        if not paths:
            return {}
        stated = {label_key(row.label) for row in rows.values() if row.label}
        if isinstance(self._folders, InvalidInput):
            if stated:
                return {}
            raise self._folders
        folders = {path: self._folders[path] for path in paths if path in self._folders}
        names = set(self._rivals.values())
        if folders and unread and not stated and names.isdisjoint(self.classes):
            entry, remedy = next(iter(unread.items()))
            raise InvalidInput(f"{entry.path} may hold the labels. {remedy} {_OR_FOLDERS}")
        if not stated or not names.isdisjoint(stated | self.classes):
            return folders
        # The table's classes are not the folders. If it lists few of the images, it may only correct those.
        unlisted = [path for path in folders if path not in rows]
        if len(names) > 1 and len(unlisted) > len(rows):
            raise InvalidInput(
                f"The label table's classes are not the folders' names, and it does not list "
                f"{unlisted[0]!r} or most other images. List them too, with an empty label where there is "
                f"none. {_OR_FOLDERS}"
            )
        return {}

    def _check_unmatched(self, listed: list[LabelRow], labels: dict[str, str]) -> None:
        """A table that matches no image is harmless only if the images have the classes that it speaks of."""
        known = self.classes | {label_key(row.label) for row in listed if row.label}
        if not self.options.states_labels and not (labels and known >= set(map(label_key, labels.values()))):
            raise InvalidInput(
                f"{listed[0].place}: neither {listed[0].file!r} nor any other row names an image of the "
                f"upload, such as {self.paths[0]!r}. Write the images' names, or say which column has them "
                "with file_column."
            )
