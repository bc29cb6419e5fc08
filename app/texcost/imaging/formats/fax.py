"""CCITT fax streams, through libtiff. tifffile misreads empty runs, and pads a stream that is cut."""

import struct

import imagecodecs
import numpy as np
from tifffile import COMPRESSION

from texcost.arrays import Bools

_END_OF_LINE = b"\0" * 11 + b"\1"
_CHUNK_BYTES = 1 << 20


def decode_fax(stream: bytes, rows: int, columns: int, compression: int, options: int) -> Bools:
    """`options` is the T4Options tag. Each byte of the stream starts at its highest bit."""
    # Here alone libtiff passes over a missing end. A code starts each line, unless none does.
    if compression == COMPRESSION.CCITT_T4 and 0 < _count_lines(stream) < rows:
        raise ValueError("it ends before the image does")
    tags = {256: columns, 257: rows, 258: 1, 259: compression, 262: 0, 273: 8, 279: len(stream), 292: options}
    stream += bytes(len(stream) % 2)
    entries = (struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    file = [
        b"II*\0",
        struct.pack("<I", 8 + len(stream)),
        stream,
        struct.pack("<H", len(tags)),
        *entries,
        bytes(4),
    ]
    try:
        return np.asarray(imagecodecs.tiff_decode(b"".join(file)), bool).reshape(rows, columns)
    except imagecodecs.TiffError:
        raise ValueError("its fax stream ends early or holds a wrong code") from None


def _count_lines(stream: bytes) -> int:
    chunks = (stream[start : start + _CHUNK_BYTES + 2] for start in range(0, len(stream), _CHUNK_BYTES))
    bits = (np.unpackbits(np.frombuffer(chunk, np.uint8)).tobytes() for chunk in chunks)
    return sum(each.count(_END_OF_LINE, 0, 8 * _CHUNK_BYTES + 11) for each in bits)
