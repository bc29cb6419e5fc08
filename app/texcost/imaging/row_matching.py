"""Finds the image that a row of a label table names."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from texcost.errors import InvalidInput
from texcost.imaging.label_table import IMAGE_SUFFIX, LabelRow
from texcost.labels import label_key

_PADDING = re.compile(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0+$")
_HASH = re.compile(
    r"(?<![^/])(data/upload/\d+/)?[0-9a-f]{8,}((-[0-9a-f]{4}){3}-[0-9a-f]{12})?[-_](?=[^/]+$)"
    r"|(_[a-z]{3,4})?\.rf\.[0-9a-z]+$"
)
"""Label Studio puts one before a file's name, and Roboflow one after it."""

Spelling = Callable[[str], str]


class ImageNames:
    """Tells whether a text could name one of the images, in any way that `match_rows` allows."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self._answers: dict[str, bool] = {}

    @cached_property
    def _names(self) -> set[str]:
        return {name for path in self.paths for name in _base_names(path)}

    @cached_property
    def folders(self) -> set[str]:
        """The keys of their names."""
        return set(map(label_key, {name for path in self.paths for name in path.split("/")[:-1]}))

    def __contains__(self, text: str) -> bool:
        """With no images, as for a table sent alone, only a suffix can tell."""
        if not self.paths:
            return bool(IMAGE_SUFFIX.search(text))
        if text not in self._answers:
            self._answers[text] = not self._names.isdisjoint(_base_names(text))
        return self._answers[text]

    def count(self, texts: Iterable[str]) -> int:
        """How many of the distinct texts name an image."""
        return sum(text in self for text in set(texts))

    def are_listed_in(self, text: str) -> bool:
        """For a file that cannot be read as a table: whether it holds the names of half the images."""
        words = re.findall(r"[^\s\"',;|]+", text)
        names = [word for word in words if IMAGE_SUFFIX.search(word)]
        is_foreign = not all(map(str.isascii, names))  # Its bytes need not spell them as the upload does.
        return is_foreign or 2 * self.count(names or words) >= len(self.paths) > 0


def match_rows(rows: Sequence[LabelRow], paths: Sequence[str]) -> list[tuple[LabelRow, str | None]]:
    """Pairs each row with the path that it names, or with None. Raises InvalidInput where that is ambiguous.

    A row names the path equal to it; failing that, the one that ends with it or that it ends with; failing
    that, the only one with its base name. Letter case, the image suffix, leading zeros and a tool's hash are
    ignored in turn, and only where nothing else matches.
    """
    counts = Counter(paths)
    files = dict.fromkeys(row.file for row in rows)
    found = {file: [file] * counts[file] for file in files if file in counts}
    spellings: list[tuple[Spelling, Spelling]] = [
        (each, each) for each in (str, str.casefold, _bare, _unpadded)
    ]
    # On one side at a time: a date looks like a hash, and two dates are two images.
    for of_row, of_path in (*spellings, (_unhashed, _bare), (_bare, _unhashed)):
        taken = {path for matches in found.values() for path in matches}
        if len(found) == len(files) or len(taken) == len(counts):
            break
        index = _PathIndex(paths, taken, of_path)
        spelt = {file: of_row(file) for file in files}
        names = Counter(map(posixpath.basename, spelt.values()))
        for file, text in spelt.items():
            if file not in found and (matches := index.find(text, names[posixpath.basename(text)] == 1)):
                found[file] = matches
    claims: dict[str, LabelRow] = {}
    for row in rows:
        matches = found.get(row.file, [])
        if len(matches) > 1:
            raise InvalidInput(
                f"{row.place}: {row.file!r} is ambiguous, as it matches {len(matches)} images, such as "
                f"{matches[0]!r} and {matches[1]!r}. Give each image a path of its own, and write that path."
            )
        if matches and (rival := claims.setdefault(matches[0], row)).file != row.file:
            raise InvalidInput(
                f"{matches[0]!r} is ambiguous, as it matches both {rival.file!r} ({rival.place}) and "
                f"{row.file!r} ({row.place}). Send the images in their folders."
            )
    return [(row, found[row.file][0] if row.file in found else None) for row in rows]


def _bare(path: str) -> str:
    return IMAGE_SUFFIX.sub("", path).casefold()


def _unpadded(path: str) -> str:
    """A spreadsheet turns the id `007` into `7`, and a column of floats into `7.0`."""
    return _PADDING.sub("", _bare(path))


def _unhashed(path: str) -> str:
    return _HASH.sub("", _bare(path))


def _base_names(path: str) -> tuple[str, str]:
    name = _bare(path.replace("\\", "/").rpartition("/")[2])
    return _PADDING.sub("", name), _PADDING.sub("", _HASH.sub("", name))


def _endings(path: str) -> list[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


class _PathIndex:
    def __init__(self, paths: Sequence[str], taken: set[str], spelling: Spelling) -> None:
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self._folders = {_folder_name(spelling(path)) for path in paths} - {""}
        for path in paths:
            if path not in taken:
                self._whole[spelling(path)].append(path)
                for ending in _endings(spelling(path)):
                    self._by_ending[ending].append(path)

    def find(self, file: str, has_unique_name: bool) -> list[str]:
        if matches := self._whole.get(file) or self._by_ending.get(file):
            return matches
        for ending in _endings(file):
            if ending in self._whole:
                return self._whole[ending]
        # tumor/1.png is not stroma/1.png when there is a folder named tumor.
        if not has_unique_name or _folder_name(file) in self._folders:
            shared = [ending for ending in _endings(file)[:-1] if ending in self._by_ending]
            return self._by_ending[shared[0]] if shared and has_unique_name else []
        return self._by_ending.get(posixpath.basename(file), [])


def _folder_name(path: str) -> str:
    return posixpath.basename(posixpath.dirname(path))
