import contextlib
import gc
import gzip
import io
import random
import stat
import struct
import sys
import tarfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import inflate64
import pytest

from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging.limits import ImagingLimits
from texcost.imaging.uploads import Upload, unpack

FILES = {f"class{n % 2}/{n}.png": random.Random(n).randbytes(300 * n) for n in range(12)}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    if method == 9:
        return deflate64_zipped(files)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def deflate64_zipped(files):
    """zipfile cannot write the method, but it will store the packed bytes and list them as it is told."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            deflater = inflate64.Deflater()
            archive.writestr(name, deflater.deflate(data) + deflater.flush())
            info = archive.getinfo(name)
            info.compress_type, info.file_size, info.CRC = 9, len(data), zlib.crc32(data)
    return packed.getvalue()


def tarred(files, compression="", links=(), **options):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}", **options) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        for name, kind, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
    return packed.getvalue()


def with_central_field(archive, offset, layout, value):
    patched = bytearray(archive)
    struct.pack_into(layout, patched, archive.index(b"PK\x01\x02") + offset, value)
    return bytes(patched)


ARCHIVES = {
    **{f"zip{method}": zipped(FILES, method) for method in (0, 8, 9, 12, 14)},
    **{f"tar{compression}": tarred(FILES, compression) for compression in ("", "gz", "bz2", "xz")},
}


@pytest.fixture
def opened(tmp_path):
    def open_parts(parts, **limits):
        uploads = [Upload(name, io.BytesIO(data)) for name, data in parts.items()]
        return unpack(uploads, ImagingLimits(**limits), tmp_path / "spool")

    return open_parts


@pytest.fixture
def contents(opened):
    def read_all(parts, **limits):
        with opened(parts, **limits) as unpacked:
            return {entry.path: entry.read() for entry in unpacked.entries}

    return read_all


@pytest.mark.parametrize("kind", ARCHIVES)
def test_archives_are_told_by_content_and_read_from_many_threads(opened, kind):
    with opened({"blob": ARCHIVES[kind]}) as unpacked, ThreadPoolExecutor(4) as pool:
        assert [(entry.path, entry.size) for entry in unpacked.entries] == [
            (n, len(d)) for n, d in FILES.items()
        ]
        assert list(pool.map(lambda entry: entry.read(), unpacked.entries * 5)) == list(FILES.values()) * 5


def test_part_names_keep_their_folders(contents):
    parts = {
        "a/1.png": b"1",
        "C:\\b\\2.png": b"2",
        "../../c/3.png": b"3",
        "": b"4",
        "d/5.dcm.gz": gzip.compress(b"5"),
    }
    assert list(contents(parts)) == ["a/1.png", "b/2.png", "c/3.png", "upload", "d/5.dcm"]
    assert contents(parts)["d/5.dcm"] == b"5"


def test_more_than_a_thousand_parts_are_accepted(contents):
    assert len(contents({f"a/{n}.png": b"x" for n in range(1500)})) == 1500


def test_archives_named_for_a_split_keep_that_name(contents):
    parts = {"train.zip": zipped({"a/1.png": b"1"}), "test.tar.gz": tarred({"test/a/1.png": b"2"}, "gz")}
    assert contents(parts) == {"train/a/1.png": b"1", "test/a/1.png": b"2"}


@pytest.mark.parametrize("outer", [zipped, tarred])
def test_a_nested_archive_is_a_folder(contents, outer):
    inner = {
        "a.zip": zipped({"1.png": b"1"}),
        "b.tgz": tarred({"b/2.png": b"2", "3.png": b"3"}, "gz"),
        "4.png": b"4",
    }
    expected = {"a/1.png": b"1", "b/2.png": b"2", "b/3.png": b"3", "4.png": b"4"}
    assert contents({"all": outer(inner)}) == expected


def test_nesting_has_an_end(opened):
    archive = zipped({"1.png": b"1"})
    for _ in range(3):
        archive = zipped({"inner.zip": archive})
    with opened({"all.zip": archive}) as unpacked:
        assert not unpacked.entries
        assert "nested" in unpacked.skipped[0].reason


def test_names_come_out_the_same_however_they_were_written(contents):
    plain = zipped({"cafXY/1.png": b""})
    local = zipfile.ZipInfo("cafX/1.png")
    unicode_path = b"\x01" + struct.pack("<I", zlib.crc32(b"caf\xe9/1.png")) + "café/1.png".encode()
    local.extra = b"up" + struct.pack("<H", len(unicode_path)) + unicode_path
    for archive in [
        zipped({"café\\1.png": b""}),
        zipped({"./cafe\u0301/1.png": b"", "café/": b""}),
        plain.replace(b"XY/", "é/".encode()),
        zipped({"cafX/1.png": b""}).replace(b"cafX", "café".encode("cp437")),
        zipped({local: b""}).replace(b"cafX", b"caf\xe9"),
        tarred({"/café/1.png": b""}, encoding="latin-1", format=tarfile.GNU_FORMAT),
    ]:
        assert list(contents({"a": archive})) == ["café/1.png"]


def in_code_page(name, code_page):
    """A zip and a tar of one file."""
    raw = name.encode(code_page)
    return [
        zipped({"#" * len(raw): b""}).replace(b"#" * len(raw), raw),
        tarred({name: b""}, encoding=code_page, format=tarfile.GNU_FORMAT),
    ]


@pytest.mark.parametrize(
    ("code_page", "folders"),
    [
        ("cp932", "良品 不良品 傷 黒 錆 穴 キズ 割れ 表 NG品 A級 正常"),
        ("gbk", "良品 裂纹 划痕 好 坏 A类 正常"),
        ("big5", "良品 裂紋"),
        ("cp949", "양품 불량"),
        ("cp866", "брак да"),
    ],
)
def test_a_name_in_an_unknown_code_page_is_refused_with_the_remedy(contents, code_page, folders):
    for folder in folders.split():
        for archive in in_code_page(f"data/{folder}/1.png", code_page):
            with pytest.raises(InvalidInput, match="Save the names as UTF-8"):
                contents({"a": archive})


def test_western_names_are_read_as_windows_and_unix_write_them(contents):
    for folder in "beschädigt", "RissGröße", "Ölfleck", "pièce à jeter", "été", "DAÑADO", "botões", "45°":
        windows = with_central_field(in_code_page(f"{folder}/1.png", "cp850")[0], 5, "B", 0)
        for archive in windows, *in_code_page(f"{folder}/1.png", "latin-1"):
            assert list(contents({"a": archive})) == [f"{folder}/1.png"]


def test_deflate64_is_read_and_keeps_none_of_its_input_in_memory(contents):
    data = random.Random(0).randbytes(50_000) + bytes(200_000)
    archive = zipped({"1": data}, 9)
    contents({"a": archive})
    blocks = sys.getallocatedblocks()
    assert all(contents({"a": archive}) == {"1": data} for _ in range(100))
    gc.collect()
    assert sys.getallocatedblocks() < blocks + 100


def test_escaping_names_and_links_are_skipped_and_nothing_is_left_on_disk(opened, tmp_path):
    link = zipfile.ZipInfo("a/link.png")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    links = [
        ("soft", tarfile.SYMTYPE, "../x"),
        ("hard", tarfile.LNKTYPE, "../x"),
        ("twin", tarfile.LNKTYPE, "ok"),
    ]
    parts = {
        "z": zipped({"../up.png": b"x", link: b"../x"}),
        "t": tarred({"a/../../up": b"", "ok": b"1"}, "", links),
    }
    with opened(parts) as unpacked:
        assert {entry.path: entry.read() for entry in unpacked.entries} == {"ok": b"1", "twin": b"1"}
        assert [each.file for each in unpacked.skipped] == [
            "../up.png",
            "a/link.png",
            "a/../../up",
            "soft",
            "hard",
        ]
    assert [path.name for path in tmp_path.rglob("*")] == ["spool"]


@pytest.mark.parametrize("kind", ["zip8", "zip9", "targz"])
@pytest.mark.parametrize("limit", ["max_files", "max_file_bytes", "max_expanded_bytes"])
def test_a_limit_is_refused_by_its_setting(contents, kind, limit):
    with pytest.raises(LimitExceeded, match=f"TEXCOST_{limit.upper()}"):
        contents({"a": ARCHIVES[kind]}, **{limit: 10})


def test_limits_cover_the_whole_request_and_nested_archives(contents):
    assert len(contents({"a": ARCHIVES["zip8"]}, max_files=12)) == 12
    with pytest.raises(LimitExceeded):
        contents({"a": ARCHIVES["zip8"], "b.png": b""}, max_files=12)
    with pytest.raises(LimitExceeded):
        contents({"a": zipped({"b.zip": zipped({"c": bytes(10**6)})})}, max_expanded_bytes=10**5)
    with pytest.raises(LimitExceeded):
        contents({"a.gz": gzip.compress(bytes(10**6))}, max_file_bytes=10**5)


@pytest.mark.parametrize("method", [0, 8, 9, 12, 14])
def test_a_member_that_understates_its_size_fails_alone(opened, method):
    archive = with_central_field(zipped({"bad": bytes(10**5), "good": b"1"}, method), 24, "<I", 10)
    with opened({"a.zip": archive}) as unpacked:
        with pytest.raises(InvalidInput, match=r"bad is damaged inside a\.zip"):
            unpacked.entries[0].read()
        assert unpacked.entries[1].read() == b"1"


@pytest.mark.parametrize("kind", ARCHIVES)
def test_a_cut_off_archive_is_refused(contents, kind):
    with pytest.raises(InvalidInput, match="a is damaged or cut off"):
        contents({"a": ARCHIVES[kind][: len(ARCHIVES[kind]) // 2]})


def test_a_tar_cut_off_between_members_is_refused(contents):
    with pytest.raises(InvalidInput, match="no end mark"):
        contents({"a": tarred({"1": b"1", "2": b"2"})[:1024]})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (with_central_field(zipped({"1": b"1"}), 8, "<H", 1), "is encrypted"),
        (with_central_field(zipped({"1": b"1"}), 10, "<H", 98), "is compressed with ppmd"),
        (b"7z\xbc\xaf\x27\x1c", "is a 7z archive"),
        (b"Rar!\x1a\x07\x00", "is a RAR archive"),
    ],
    ids=["encrypted", "ppmd", "7z", "rar"],
)
def test_an_archive_that_cannot_be_opened_says_why(contents, data, cause):
    with pytest.raises(InvalidInput, match=f"tiles {cause}"):
        contents({"tiles": data})


def test_a_workbook_is_not_taken_apart(contents):
    workbook = zipped({"[Content_Types].xml": b"", "xl/workbook.xml": b""})
    parts = {"a.xlsx": workbook, "blob": workbook, "all.zip": zipped({"b.xlsx": workbook})}
    assert contents(parts) == dict.fromkeys(["a.xlsx", "blob", "b.xlsx"], workbook)


@pytest.mark.parametrize("kind", ["zip8", "zip9", "zip14", "targz", "tarxz"])
def test_a_flipped_byte_never_gives_other_contents(contents, kind):
    rng = random.Random(0)
    for _ in range(60):
        damaged = bytearray(ARCHIVES[kind])
        damaged[rng.choice([rng.randrange(8, len(damaged)), -rng.randrange(1, 700)])] ^= 1 << rng.randrange(8)
        with contextlib.suppress(InvalidInput):
            assert list(contents({"a": bytes(damaged)}).values()) == list(FILES.values())
