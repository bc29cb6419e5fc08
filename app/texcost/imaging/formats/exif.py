"""The directory of tags that starts both a TIFF file and an EXIF block."""

import struct

ORIENTATION = 274
_INTEGERS = {1: "B", 3: "H", 4: "I"}


def first_directory(data: bytes) -> tuple[dict[int, tuple[int, ...]], int]:
    """Each tag's first integers, four at most and none for other types; and the next directory's offset."""
    order = {b"II*\0": "<", b"MM\0*": ">"}[data[:4]]
    (start,) = struct.unpack_from(order + "I", data, 4)
    (count,) = struct.unpack_from(order + "H", data, start)
    end = start + 2 + 12 * count
    tags: dict[int, tuple[int, ...]] = {}
    for entry in range(start + 2, end, 12):
        tag, kind, length, offset = struct.unpack_from(order + "HHII", data, entry)
        tags[tag] = ()
        if kind in _INTEGERS:
            place = entry + 8 if length << (kind // 2) <= 4 else offset
            tags[tag] = struct.unpack_from(order + _INTEGERS[kind] * min(length, 4), data, place)
    return tags, int.from_bytes(data[end : end + 4], "little" if order == "<" else "big")


def orientation(exif: bytes) -> int:
    """1 where the block is absent or damaged, as in a viewer."""
    try:
        return first_directory(exif.removeprefix(b"Exif\0\0"))[0][ORIENTATION][0] if exif else 1
    except (LookupError, struct.error):
        return 1
