import numpy as np
import pytest

from texcost.errors import InvalidInput
from texcost.labels import clean_label, label_key
from texcost.tables import read_table, write_csv


def cells(data):
    return [list(row.cells) for row in read_table(data, "t.csv").rows]


def test_a_label_is_composed_and_trimmed():
    assert clean_label("\ufeff ne\u0301crose\xa0") == "nécrose"
    assert clean_label("x" * 200) == "x" * 200


@pytest.mark.parametrize(
    ("text", "cause"),
    [(" ", "empty"), ("\u200b", "empty"), ("a\nb", "control"), ("a\ud800", "control"), ("x" * 201, "200")],
)
def test_a_bad_label_is_refused(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        clean_label(text)


def test_keys_ignore_case_and_spacing_but_not_letters():
    assert label_key(" NE\u0301CROSE \xa0 A") == label_key("nécrose a") != label_key("necrose a")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_every_way_of_saving_gives_the_same_cells(encoding, delimiter, newline):
    rows = [["class", "cost"], ["nécrose", "2"], ["crème", "3"]]
    assert cells(newline.join(map(delimiter.join, rows)).encode(encoding)) == rows


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"a;1,5\nb;2,5\n", [["a", "1,5"], ["b", "2,5"]]),
        (b'class,cost\n"a;b",1\nc, "2,5"\n', [["class", "cost"], ["a;b", "1"], ["c", "2,5"]]),
        (b"sep=:\r\na:1,5\r\n", [["a", "1,5"]]),
        (b'# made by a script\n\n,,\n="007" , b ,,\n#1,c\n', [["007", "b"], ["#1", "c"]]),
        (b'a,5" disc\nb,c\n', [["a", '5" disc'], ["b", "c"]]),
        (b"", []),
    ],
)
def test_untidy_tables(data, expected):
    assert cells(data) == expected


def test_rows_know_their_lines():
    assert [row.line for row in read_table(b'a,b\n\n"c\nd",e\nf,g\n', "t.csv").rows] == [1, 3, 5]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"PK\x03\x04rest", "workbook"),
        (b"\xd0\xcf\x11\xe0rest", "workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (b'a,b\nc,"d\ne,f\n', "line 2: a quotation mark is never closed"),
    ],
)
def test_what_is_no_table_is_refused_by_name(data, cause):
    with pytest.raises(InvalidInput, match=rf"t\.csv.*{cause}"):
        cells(data)


def test_written_text_is_no_formula_and_numbers_stay_numbers():
    row = ["=1+1", "-a", " @b", "c,d", -1.5, np.float64(-2.5), np.int64(-3), None]
    assert write_csv([row]) == "'=1+1,'-a,' @b,\"c,d\",-1.5,-2.5,-3,\r\n"


def test_written_text_reads_back_unchanged():
    row = ["=1+1", "'=a", "'plain", "+", 'say "x"']
    assert cells(write_csv([row, row]).encode()) == [row, row]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("label", ["µ±°", "× ½", "Größe ½", "é", "§€™", "“a” – ±5 µm"])  # noqa: RUF001
def test_short_tables_full_of_symbols_keep_their_labels(label, encoding):
    assert cells(f"class,cost\n{label},2\n".encode(encoding))[1] == [label, "2"]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("shift_jis", ["良品", "不良", "不良品", "キズ", "錆", "A級", "正常", "割れ", "ｷｽﾞ ｻﾋﾞ"]),
        ("gbk", ["好", "合格", "裂纹", "白", "A级", "劃痕"]),
        ("big5", ["良品", "裂紋"]),
        ("euc_kr", ["양품", "불량"]),
        ("cp1251", ["брак", "да", "Трещина 2"]),
        ("cp1253", ["ρωγμή"]),
        ("cp1250", ["wgłębienie"]),
        ("mac_roman", ["café", "Prüfung"]),
        ("cp850", ["café"]),
    ],
)
def test_another_script_is_never_read_as_western_letters(encoding, labels):
    for label in labels:
        with pytest.raises(InvalidInput, match="Save it as CSV UTF-8"):
            cells(f"file,label\na.png,{label}\n".encode(encoding))


@pytest.mark.parametrize(
    "label",
    ["café", "l’été", "ÉLÉMENT", "Öl", "AÇÃO", "Não", "jäätelö", "10 µm", "20 °C", "œil", "à refaire"],  # noqa: RUF001
)
def test_western_words_are_read_from_windows_1252(label):
    assert cells(f"file,label\na.png,{label}\n".encode("cp1252"))[1] == ["a.png", label]


@pytest.mark.parametrize(
    "data", ["a,caf\ufffd\n".encode(), "a,café\n".encode() + b"b,caf\xe9\n", b"\xef\xbb\xbfa,caf\xe9\n"]
)
def test_damaged_utf_8_is_refused(data):
    with pytest.raises(InvalidInput, match="as CSV UTF-8"):
        cells(data)
