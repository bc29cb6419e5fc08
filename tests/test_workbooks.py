import datetime
import io
import zipfile

import pytest

from tests.spreadsheets import workbook
from texcost.errors import InvalidInput, LimitExceeded
from texcost.tables import ERROR_CELL, is_workbook, read_table

LABELS = [["file", "label"], ["a.png", "良品"]]


def cells(data, **options):
    return [list(row.cells) for row in read_table(data, "t.xlsx", **options).rows]


def zipped(members):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data, zipfile.ZIP_STORED if name == "mimetype" else None)
    return output.getvalue()


def edited(data, old, new):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


def ods(rows):
    content = (
        '<office:document-content xmlns:office="o" xmlns:table="t" xmlns:text="x"><office:body>'
        f'<office:spreadsheet><table:table table:name="One">{rows}</table:table></office:spreadsheet>'
        "</office:body></office:document-content>"
    )
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": mimetype, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def test_a_workbook_is_told_by_its_content():
    assert is_workbook(workbook(LABELS))
    assert not is_workbook(zipped({"labels.xlsx": workbook(LABELS), "a.png": b""}))
    assert not is_workbook(zipped({"[Content_Types].xml": b"", "word/document.xml": b""}))
    assert not is_workbook(workbook(LABELS)[:200])
    assert not is_workbook(b"file,label\n")


def test_cells_read_as_a_spreadsheet_shows_them():
    row = [7.0, 20240102030405, 0.1 + 0.2, "007", " a ", True, datetime.date(2024, 1, 2), "#REF!"]
    table = read_table(workbook([[], ["title"], [], row]), "t.xlsx")
    assert [row.line for row in table.rows] == [2, 4]
    assert table.rows[1].cells == ("7", "20240102030405", "0.3", "007", "a", "TRUE", "2024-01-02", "#REF!")


@pytest.mark.parametrize(
    ("stored", "text"), [(b"<v/>", "#UNCALCULATED!"), (b"<v>0</v>", "#UNCALCULATED!"), (b"<v>10</v>", "10")]
)
def test_a_formula_gives_its_result_and_never_a_placeholder(stored, text):
    data = edited(workbook([["a", 123456]]), b"<v>123456</v>", b"<f>2*5</f>" + stored)
    assert cells(data) == [["a", text]]
    assert bool(ERROR_CELL.fullmatch(text)) == (text != "10")


def test_a_merged_cell_holds_for_each_of_its_rows():
    rows = [[None, "Title"], [None, "a", "P1", 5], [None, "b", None, 1, 2], [None, "c", "P2"]]
    data = workbook(rows, merged=["B1:E1", "C2:C3", "D2:E2", "C4:C9"])
    assert cells(data) == [["Title"], ["a", "P1", "5", "5"], ["b", "P1", "1", "2"], ["c", "P2"]]


def test_empty_hidden_and_prose_sheets_are_passed_over():
    old = [["file", "label"], ["a.png", "old"]]
    assert cells(workbook([["Read me"], ["Made in May"]], old, [], LABELS, hidden=[1])) == LABELS


def test_of_two_tables_only_one_that_fits_is_read():
    data = workbook([["class", "count"], ["a", 1]], LABELS)
    assert cells(data, fits=lambda table: table.rows[0].cells[0] == "file") == LABELS
    with pytest.raises(InvalidInput, match=r"several sheets.*'Sheet1', 'Sheet2'"):
        cells(data)


def test_an_ods_file_is_read_unless_its_merged_cells_would_be_lost():
    row = (
        '<table:table-row><table:table-cell {} office:value-type="float" office:value="2"/></table:table-row>'
    )
    assert cells(ods(row.format(""))) == [["2"]]
    with pytest.raises(InvalidInput, match="merged"):
        cells(ods(row.format('table:number-rows-spanned="2"')))


@pytest.mark.parametrize("far_cell", ["Z500000", "CA1000000"])
def test_a_huge_sparse_range_is_refused(far_cell):
    with pytest.raises(LimitExceeded, match="stray cell"):
        cells(workbook(LABELS, cells={far_cell: 1}))


def test_a_workbook_that_expands_hugely_is_refused():
    data = bytearray(workbook(LABELS))
    size = data.rindex(b"PK\x01\x02") + 24
    data[size : size + 4] = (1 << 30).to_bytes(4, "little")
    with pytest.raises(LimitExceeded, match="256 MiB"):
        cells(bytes(data))


def test_a_damaged_workbook_is_refused_by_name():
    with pytest.raises(InvalidInput, match=r"t\.xlsx is a workbook that cannot be read"):
        cells(edited(workbook(LABELS), b"</sheetData>", b"<row><c"))
