"""Turns the parts of a request, archives among them, into one flat list of files.

No member's name ever reaches the file system: zip members are read in place, and all others are copied into
one unnamed file in the spool folder.
"""

import bz2
import errno
import gzip
import io
import lzma
import posixpath
import re
import stat
import tarfile
import tempfile
import threading
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.code_pages import decoded_name
from texcost.imaging.file_part import FilePart
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.zips import ZIP_ERRORS, member_name, member_reader

MAX_NESTING = 3
MAX_PATH_LENGTH = 1024
_CHUNK = 1 << 20
ARCHIVE_SUFFIX = re.compile(r"(\.tar)?\.(gz|bz2|xz)$|\.(zip|tar|tgz|tbz2?|txz)$", re.IGNORECASE)
_SPLIT_ARCHIVE = re.compile(r"train(ing)?|test(ing)?|val(idation)?", re.IGNORECASE)
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_UNSUPPORTED = {b"7z\xbc\xaf\x27\x1c": "7z", b"Rar!\x1a\x07": "RAR", b"\x28\xb5\x2f\xfd": "Zstandard"}
_DAMAGE = (*ZIP_ERRORS, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, RecursionError)


@dataclass(frozen=True)
class Upload:
    name: str
    """May hold folders, as in `tumor/a.png`."""
    file: BinaryIO
    """Seekable."""


@dataclass(frozen=True, eq=False)
class Entry:
    path: str
    """Relative, with forward slashes, in NFC."""
    size: int
    read: Callable[[], bytes]
    """Safe to call from any thread until `unpack` exits. Raises InvalidInput if this one file is damaged."""
    archive: str | None = None
    """The archive that held it. None for a file that was sent by itself."""


@dataclass(frozen=True)
class Skipped:
    file: str
    reason: str


class SetAside(Skipped):
    """Not meant as an image, so nothing is lost by skipping it."""


@dataclass(frozen=True)
class Unpacked:
    entries: list[Entry] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


@contextmanager
def unpack(uploads: Sequence[Upload | Entry], limits: ImagingLimits, spool: Path) -> Iterator[Unpacked]:
    """Archives are told by their content. A damaged or encrypted one is refused as a whole.

    An entry, such as a file of the client's folder, is taken as a member of an archive would be.
    """
    with ExitStack() as cleanup:
        unpacker = _Unpacker(limits, spool, cleanup)
        for upload in uploads:
            if isinstance(upload, Upload):
                unpacker.add_part(upload)
            else:
                unpacker.add_entry(upload)
        yield unpacker.unpacked


def clean_path(name: str) -> str:
    """With forward slashes, in NFC, and with no drive, root, `.` or empty folder. `..` stays."""
    path = re.sub(r"^[A-Za-z]:/", "", unicodedata.normalize("NFC", name).replace("\\", "/"))
    return "/".join(part for part in path.split("/") if part not in ("", "."))


class _Unpacker:
    def __init__(self, limits: ImagingLimits, spool: Path, cleanup: ExitStack) -> None:
        self.unpacked = Unpacked()
        self._limits = limits
        self._spool = spool
        self._cleanup = cleanup
        self._lock = threading.Lock()
        self._files = 0
        self._expanded_bytes = 0

    def add_part(self, upload: Upload) -> None:
        name = f"/{_storable(upload.name)}".rpartition("/../")[2].lstrip("/") or "upload"
        folder, base = posixpath.split(name)
        # Archives named train.zip and test.zip hold the same class folders, and only their names differ.
        stem = ARCHIVE_SUFFIX.sub("", base)
        prefix = posixpath.join(folder, stem) if _SPLIT_ARCHIVE.fullmatch(stem) else folder
        if not self._add_archive(upload.file, name, prefix, depth=1):
            size = upload.file.seek(0, io.SEEK_END)
            self._count(name, size, expands=False)
            self._check_size(name, size)
            self.unpacked.entries.append(Entry(name, size, partial(self._slice, upload.file, 0, size)))

    def add_entry(self, entry: Entry) -> None:
        if path := self._admit(entry.path, "", entry.size, is_file=True):
            self._add_member(replace(entry, path=path), depth=1)

    def _add_archive(self, file: IO[bytes], name: str, prefix: str, depth: int) -> bool:
        """False if `file` is no archive."""
        file.seek(0)
        head = file.read(tarfile.BLOCKSIZE)
        file.seek(0)
        for signature, kind in _UNSUPPORTED.items():
            if head.startswith(signature):
                raise InvalidInput(f"{name} is a {kind} archive. Send a zip or a tar (gz, bz2 or xz).")
        try:
            if head.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")):
                return self._add_zip(file, name, prefix, depth)
            if _is_tar(head):
                self._add_tar(file, name, prefix, depth)
                return True
            for signature, decompressed in _DECOMPRESSORS.items():
                if head.startswith(signature):
                    with decompressed(file) as stream:
                        self._add_compressed(stream, name, prefix, depth)
                    return True
        except InvalidInput:
            raise
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # The spool's disk is at fault, not the archive.
            raise InvalidInput(
                f"{name} is damaged or cut off ({error}). Pack it and send it again."
            ) from error
        return False

    def _add_zip(self, file: IO[bytes], name: str, prefix: str, depth: int) -> bool:
        archive = self._cleanup.enter_context(zipfile.ZipFile(file))
        if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
            return False  # An office document.
        members = [(member_name(info), info) for info in archive.infolist()]
        members = [(path, info) for path, info in members if not path.endswith(("/", "\\"))]
        for _, info in members:
            self._count(name, info.file_size)
        for member, info in members:
            is_link = stat.S_ISLNK(info.external_attr >> 16)
            if path := self._admit(member, prefix, info.file_size, is_file=not is_link):
                read = member_reader(file, info, self._lock, path, name)
                # zipfile expands only these two methods piece by piece.
                streams = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                opener = partial(archive.open, info) if streams else None
                self._add_member(Entry(path, info.file_size, read, name), depth, opener)
        return True

    def _add_compressed(self, stream: IO[bytes], name: str, prefix: str, depth: int) -> None:
        is_tar = _is_tar(stream.read(tarfile.BLOCKSIZE))
        stream.seek(0)
        if is_tar:
            self._add_tar(stream, name, prefix, depth)
            return
        start, size = self._copy(stream, name)
        self._count(name, size)
        read = partial(self._slice, self._copies, start, size)
        self.unpacked.entries.append(
            Entry(ARCHIVE_SUFFIX.sub("", name), size, read, name if depth > 1 else None)
        )

    def _add_tar(self, stream: IO[bytes], name: str, prefix: str, depth: int) -> None:
        watched = _TarStream(stream)
        with tarfile.open(fileobj=cast(IO[bytes], watched), mode="r:", encoding="utf-8") as archive:
            files: dict[str, Entry] = {}
            for member in archive:
                self._count(name, member.offset_data - member.offset + max(member.size, 0))
                # tar stores the second name of a file as a hard link to the first.
                twin = files.get(member.linkname) if member.islnk() else None
                is_file = member.isreg() or twin is not None
                if member.isdir() or not (path := self._admit(member.name, prefix, member.size, is_file)):
                    continue
                opener = None
                if twin:
                    self._count(name, twin.size, is_new=False)
                    size, read = twin.size, twin.read
                else:
                    start, size = self._copy(cast(IO[bytes], archive.extractfile(member)), path)
                    read = partial(self._slice, self._copies, start, size)
                    opener = partial(self._window, start, size)
                files[member.name] = Entry(path, size, read, name)
                self._add_member(files[member.name], depth, opener)
        if not watched.at_end_mark:
            raise tarfile.ReadError("it has no end mark")
        stream.read(_CHUNK)  # A compressed stream is checked against its checksum at its end.

    def _add_member(self, entry: Entry, depth: int, opener: Callable[[], IO[bytes]] | None = None) -> None:
        """With an `opener`, a member that is an archive need not fit in memory."""
        stem = ARCHIVE_SUFFIX.sub("", entry.path)
        if stem == entry.path or re.search(r"(^|/)(\.|__MACOSX/)", entry.path):
            self.unpacked.entries.append(entry)
        elif depth == MAX_NESTING:
            self._skip(entry.path, f"It is an archive nested over {MAX_NESTING} deep. Send it by itself.")
        else:
            with opener() if opener else io.BytesIO(entry.read()) as stream:
                inner = self._window(*self._copy(stream, entry.path))
            if not self._add_archive(inner, entry.path, stem, depth + 1):
                self.unpacked.entries.append(entry)

    def _admit(self, member: str, prefix: str, size: int, is_file: bool) -> str | None:
        """The member's path, or None once it has been noted as skipped."""
        inside = _storable(member)
        if inside.partition("/")[0] == posixpath.basename(prefix):
            prefix = posixpath.dirname(prefix)  # tumor.zip often holds a folder named tumor.
        path = posixpath.join(prefix, inside)
        if ".." in path.split("/") or not inside:
            self._skip(path, "Its name points outside the archive.")
        elif len(path) > MAX_PATH_LENGTH:
            self._skip(path[:MAX_PATH_LENGTH], f"Its name is over {MAX_PATH_LENGTH} characters long.")
        elif not is_file:
            self._skip(path, "It is a link or a device, not a file. Pack the file itself.")
        else:
            self._check_size(path, size)
            return path
        return None

    def _skip(self, path: str, reason: str) -> None:
        self.unpacked.skipped.append(Skipped(path, reason))

    def _count(self, name: str, size: int, *, expands: bool = True, is_new: bool = True) -> None:
        self._files += is_new
        self._expanded_bytes += size if expands else 0
        if self._files > self._limits.max_files:
            raise LimitExceeded(
                f"With {name}, the request holds over {self._limits.max_files:,} files. "
                "Send them in several requests, or raise TEXCOST_MAX_FILES."
            )
        if self._expanded_bytes > self._limits.max_expanded_bytes:
            raise LimitExceeded(
                f"With {name}, the request expands to over {self._limits.max_expanded_bytes:,} bytes. "
                "Send smaller archives, or raise TEXCOST_MAX_EXPANDED_BYTES."
            )

    def _check_size(self, path: str, size: int) -> None:
        if size > self._limits.max_file_bytes:
            raise LimitExceeded(
                f"{path} is over {self._limits.max_file_bytes:,} bytes once unpacked. "
                "Leave it out, or raise TEXCOST_MAX_FILE_BYTES."
            )

    def _copy(self, stream: IO[bytes], path: str) -> tuple[int, int]:
        """Where the stream now starts among the copies, and its size."""
        start, size = self._copies.seek(0, io.SEEK_END), 0
        while chunk := stream.read(_CHUNK):
            self._check_size(path, size + len(chunk))
            self._copies.seek(start + size)  # A nested archive is read from the same file.
            size += self._copies.write(chunk)
        return start, size

    @cached_property
    def _copies(self) -> IO[bytes]:
        self._spool.mkdir(parents=True, exist_ok=True)
        return self._cleanup.enter_context(tempfile.TemporaryFile(dir=self._spool))

    def _window(self, start: int, size: int) -> IO[bytes]:
        return io.BufferedReader(FilePart(self._copies, start, size))

    def _slice(self, file: IO[bytes], start: int, size: int) -> bytes:
        with self._lock:
            file.seek(start)
            return file.read(size)


class _TarStream:
    """Unwatched, tarfile reads a header of any size, and takes a cut-off archive for a whole one."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.seek, self.tell, self._read = stream.seek, stream.tell, stream.read
        self.seekable = stream.seekable
        self.at_end_mark = False

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 4 * _CHUNK:
            raise tarfile.ReadError(f"a header claims {size:,} bytes")
        data = self._read(size)
        self.at_end_mark = data == bytes(tarfile.BLOCKSIZE)
        return data


def _is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def _storable(name: str) -> str:
    path = clean_path(decoded_name(name))
    if path.isprintable():
        return path
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda control: f"%{ord(control[0]):02X}", path)
