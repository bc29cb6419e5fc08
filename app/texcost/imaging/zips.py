"""Names and bytes of zip members."""

import bz2
import lzma
import os
import struct
import threading
import zipfile
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO

import inflate64

from texcost.errors import InvalidInput
from texcost.imaging.code_pages import decoded_name

ZIP_ERRORS = (
    zipfile.BadZipFile,
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
    struct.error,
    OverflowError,
)
_UNICODE_PATH_FIELD = b"up"
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_UNIX, _DEFLATE64 = 3, 9
# inflate64 never frees what it is given to expand, so it is given this one buffer each time.
_PACKED, _PACKED_LOCK = bytearray(1 << 14), threading.Lock()


def _inflate64(packed: bytes, most: int) -> bytes:
    inflater, data, step = inflate64.Inflater(), bytearray(), len(_PACKED)
    for start in range(0, len(packed), step):
        if len(data) < most:
            with _PACKED_LOCK:
                _PACKED[:] = packed[start : start + step].ljust(step, b"\0")
                data += inflater.inflate(_PACKED, most - len(data))
    return bytes(data)


# zipfile's own bzip2 and LZMA readers expand all that they are given, whatever size the member declares.
_EXPANDERS: dict[int, Callable[[bytes, int], bytes]] = {
    zipfile.ZIP_STORED: lambda packed, _: packed,
    zipfile.ZIP_DEFLATED: lambda packed, most: zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, most),
    _DEFLATE64: _inflate64,
    zipfile.ZIP_BZIP2: lambda packed, most: bz2.BZ2Decompressor().decompress(packed, most),
    # A .lzma file has the same five bytes of properties, then a size, which may be "unknown".
    zipfile.ZIP_LZMA: lambda packed, most: lzma.LZMADecompressor(lzma.FORMAT_ALONE).decompress(
        packed[4:9] + b"\xff" * 8 + packed[9:], most
    ),
}


def member_name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without the flag that says so. The format's default is CP437."""
    if info.flag_bits & _UTF8_NAME or info.filename != info.orig_filename:
        return info.filename
    raw = info.filename.encode("cp437", "replace")
    # Windows archivers repeat a name from the local code page in UTF-8, after that name's checksum.
    start = info.extra.find(b"\x01" + struct.pack("<I", zlib.crc32(raw)))
    if start >= 4 and info.extra[start - 4 : start - 2] == _UNICODE_PATH_FIELD:
        raw = info.extra[start + 5 : start + int.from_bytes(info.extra[start - 2 : start], "little")]
    # Western European Windows writes CP850, which puts further letters where Latin-1 has others.
    code_page = "cp437" if info.create_system == _UNIX else "cp850"
    return decoded_name(raw.decode("utf-8", "surrogateescape"), code_page)


def member_reader(
    file: IO[bytes],
    info: zipfile.ZipInfo,
    lock: AbstractContextManager[object],
    path: str,
    name: str,
) -> Callable[[], bytes]:
    """Only fetching the packed bytes holds `lock`, so threads expand members side by side."""
    if info.flag_bits & _ENCRYPTED:
        raise InvalidInput(f"{name} is encrypted. Pack it again without a password.")
    if info.compress_type not in _EXPANDERS:
        method = zipfile.compressor_names.get(info.compress_type, f"method {info.compress_type}")  # type: ignore[attr-defined]
        raise InvalidInput(f"{name} is compressed with {method}. Pack it again with Deflate, or as a tar.")

    def read() -> bytes:
        try:
            with lock:
                file.seek(info.header_offset)
                signature, name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
                # Deflate's worst case is a little over the size itself, and no sound member needs more.
                if signature != b"PK\x03\x04" or info.compress_size > 2 * info.file_size + 4096:
                    raise zipfile.BadZipFile("wrong header")
                file.seek(name_length + extra_length, os.SEEK_CUR)
                packed = file.read(info.compress_size)
            data = _EXPANDERS[info.compress_type](packed, info.file_size) if info.file_size else b""
            if len(data) != info.file_size or zlib.crc32(data) != info.CRC:
                raise zipfile.BadZipFile("wrong checksum")
        except (*ZIP_ERRORS, zlib.error, lzma.LZMAError) as error:
            raise InvalidInput(f"{path} is damaged inside {name} ({error}). Pack it again.") from error
        return data

    return read
