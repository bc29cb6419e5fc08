"""Sound files, and seeded ways of damaging them. Each way takes a `random.Random` and returns new bytes."""

import io
import json
import re
import struct
import tarfile
import zipfile
import zlib

import numpy as np

from benchmarks.workload import texture_png
from tests.imaging import image_files

_NUMBERS = (0, 1, -1, 2, 3, 7, 127, 128, 255, 256, 1000, 32767, 65535, 2**31 - 1, -(2**31), 2**32, 2**63 - 1)
_FLOATS = (0.0, -1.0, 0.5, 1e-300, 1e30, 1e308, -1e308, float("inf"), float("nan"))
_WORDS = (
    *(
        "",
        " ",
        "\0",
        "\n",
        '"',
        ",",
        ";",
        "\t",
        "..",
        "/",
        "\\",
        "\ufeff",
        "\u202e",
        "é",
        "=1+1",
        "nan",
        "inf",
    ),
    *("1e999", "-1", "9" * 5000, "train", "test", "label", "split", "rough", "smooth", "[" * 2000, "\ud800"),
)


def images():
    deep = image_files.DEEP
    pixels = image_files.noise(32, 40), image_files.noise(32, 40, 3), deep, image_files.DEEP_RGB
    files = [file for each in pixels for file in image_files.lossless_files(each).values()]
    for each in pixels[:2]:
        files += [image_files.pillow(each, "JPEG", progressive=kind) for kind in (False, True)]
        files += [image_files.pillow(each, "WEBP"), image_files.tiff(each, compression="jpeg")]
    stack = np.stack([deep] * 5)
    return [*files, image_files.tiff(deep.astype("f4")), image_files.tiff(stack), image_files.dicom(stack)]


def archives():
    """Each as the contents of its members, by path."""
    smooth, rough = texture_png(0, 0, 32), texture_png(0, 1, 32)
    folders = {"train/smooth/a.png": smooth, "test/rough/b.png": rough}
    return [
        folders,
        {"smooth/a.png": smooth, "smooth/a_mask.png": rough, "inner.zip": pack(folders, "deflate")},
        {
            "a.png": smooth,
            "b.png": rough,
            "labels.csv": b"file,label,group,split\na.png,x,1,train\nb.png,y,2,test",
        },
        {
            "images/a.png": smooth,
            "images/b.png": rough,
            "000/classes.txt": b"2\nsmooth 0 1\nrough 1 5\n",
            "000/train.txt": b"1\na.png 0\n",
            "000/test.txt": b"1\nb.png 1\n",
        },
    ]


def cost_tables():
    spec = {
        "default": 1,
        "class_costs": {"rough": 10},
        "review": 0.4,
        "priors": {"rough": 0.02},
        "min_recall": {"rough": 0.9},
        "mistakes": [{"true": "smooth", "predicted": "rough", "cost": 3}],
    }
    grid = "true/predicted,rough,smooth\nrough,0,10.5\nsmooth,1,0\n"
    documents = spec, {"classes": ["rough", "smooth"], "matrix": [[0, 2], [1, 0]]}
    lists = "true,predicted,cost\nrough,smooth,10\nsmooth,rough,1\n", "class,cost\nrough,10\nsmooth,1\n"
    return [*_as_saved(grid, *lists), *(json.dumps(document).encode() for document in documents)]


def label_tables():
    return _as_saved("file,label,group,split\nsmooth/0-0.png,smooth,a,train\n0-1.png,rough,b,test\n")


def _as_saved(*tables):
    ways = ((",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16"))
    return [table.replace(",", mark).encode(encoding) for table in tables for mark, encoding in ways]


_ZIPS = {"stored": 0, "deflate": zipfile.ZIP_DEFLATED, "bzip2": zipfile.ZIP_BZIP2, "lzma": zipfile.ZIP_LZMA}
PACKINGS = (*_ZIPS, "w", "w:gz", "w:bz2", "w:xz")


def pack(members, packing):
    buffer = io.BytesIO()
    if packing in _ZIPS:
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, content in members.items():
                archive.writestr(zipfile.ZipInfo(path), content, _ZIPS[packing])
    else:
        with tarfile.open(fileobj=buffer, mode=packing) as archive:
            for path, content in members.items():
                (member := tarfile.TarInfo(path)).size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def damage_bytes(random, data):
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 4, 16))):
        # Headers and directories lie at the two ends.
        near = int(random.expovariate(1 / 150))
        at = random.choice((near, len(data) - near, random.randint(0, len(data)))) % (len(data) + 1)
        way, width = random.random(), random.choice((1, 2, 4, 8))
        if way < 0.4:
            data[at : at + 1] = random.randbytes(1)
        elif way < 0.8:
            number = random.choice(_NUMBERS) % 256**width
            data[at : at + width] = number.to_bytes(width, random.choice(("little", "big")))
        elif way < 0.87:
            del data[at : at + random.randint(1, 64)]
        elif way < 0.94:
            data[at:at] = data[(start := random.randint(0, len(data))) : start + 64]
        else:
            del data[at:]
    return bytes(data)


def damage_image(random, data):
    """A PNG gets its checksums back, or no damage would reach the decoder."""
    data, at = bytearray(damage_bytes(random, data)), 8
    while data.startswith(b"\x89PNG") and (end := at + 8 + int.from_bytes(data[at : at + 4])) + 4 <= len(
        data
    ):
        data[end : end + 4] = struct.pack(">I", zlib.crc32(data[at + 4 : end]))
        at = end + 4
    return bytes(data)


def _word(random):
    """A long word is random, since a database would compress a regular one."""
    return random.randbytes(2000).hex() if random.random() < 0.05 else random.choice(_WORDS)


def damage_text(random, text):
    pieces = re.split(r"(\W)", text)
    for _ in range(random.choice((1, 1, 2, 4))):
        other = random.choice((_word(random), str(random.choice(_NUMBERS + _FLOATS)), random.choice(pieces)))
        pieces[random.randrange(len(pieces))] = other
    return "".join(pieces).encode(errors="surrogatepass")


def damage_table(random, data):
    if random.random() < 0.3:
        return damage_bytes(random, data)
    if data.startswith(b"{") and random.random() < 0.7:
        return damage_json(random, data)
    return damage_text(random, data.decode("latin-1"))


def damage_archive(random, members):
    """Either its own bytes, or a member's name or content inside a sound archive."""
    members, path, way = dict(members), random.choice(list(members)), random.random()
    if way < 0.25:
        members[damage_text(random, path).decode(errors="replace")] = members[path]
    elif way < 0.5:
        damage = damage_table if path.endswith((".csv", ".txt")) else damage_image
        members[path] = damage(random, members[path])
    packed = pack(members, random.choice(PACKINGS))
    return packed if way < 0.5 else damage_bytes(random, packed)


def damage_json(random, data):
    def places(node):
        keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        for key in keys:
            yield node, key
            yield from places(node[key])

    document = json.loads(data)
    found = list(places(document))
    # A model's report has most of the values, and its options decide what the kernels do.
    parent, key = random.choice(random.choice((found, found[:100])))
    other, other_key = random.choice(found)
    value, way = parent[key], random.random()
    if way < 0.1:
        del parent[key]
    elif way < 0.7 and isinstance(value, int | float):
        parent[key] = random.choice((*_NUMBERS, *_FLOATS, value + 1, value - 1))
    elif way < 0.7 and isinstance(value, list):
        parent[key] = random.choice((value[1:], value * 2, value[::-1], value * 50))
    else:
        parent[key] = random.choice(
            (None, True, [], {}, _word(random), json.loads(json.dumps(other[other_key])))
        )
    return json.dumps(document).encode()


def damage_array(random, data):
    array, way = np.load(io.BytesIO(data)), random.random()
    if way < 0.6 and array.size:
        flat = array.reshape(-1)
        values = _FLOATS if array.dtype.kind == "f" else (*_NUMBERS, len(flat), int(flat.max()) + 1)
        where = random.choice((random.randrange(len(flat)), -1, 0, slice(None)))
        with np.errstate(all="ignore"):
            flat[where] = np.array(random.choice((*values, random.choice(flat)))).astype(array.dtype)
    elif way < 0.7:
        with np.errstate(all="ignore"):
            array = array.astype(random.choice(("u1", "i4", "i8", "u8", "f2", "f4", "f8", ">f8", ">i4", "?")))
    else:
        rows = np.atleast_1d(array)
        shapes = (
            rows[1:],
            rows[:0],
            rows[..., 1:],
            rows[..., :0],
            rows[::-1],
            rows.T,
            rows[None],
            rows.ravel(),
        )
        array = random.choice((*shapes, np.concatenate([rows, rows]), np.zeros((), array.dtype)))
    return image_files.npy(np.asarray(array, order="C"))


def damage_model(random, data):
    """Mostly with valid checksums, so that the damage reaches the checks on the contents."""
    if (way := random.random()) < 0.15:
        return damage_bytes(random, data)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {path: archive.read(path) for path in archive.namelist()}
    path = random.choice([path for path in members if path.endswith(".npy")])
    if way < 0.45:
        members["model.json"] = damage_json(random, members["model.json"])
    elif way < 0.48:
        del members[path]
    else:
        members[path] = (damage_bytes if way < 0.55 else damage_array)(random, members[path])
    return pack(members, "stored")
