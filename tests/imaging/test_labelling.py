import pytest

from tests.imaging.laid_out import each, laid_out, reasons
from tests.spreadsheets import workbook
from texcost.errors import InvalidInput

PARTS = "part_1/007.jpg part_1/008.jpg part_2/009.jpg"
SHELVES = "left/007.jpg left/008.jpg right/009.jpg"
ROBOFLOW = "_jpg.rf." + "9f" * 16


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("meta.csv", "lesion_id,image_id,dx,dx_type\nL1,007,a,x\nL1,008,b,x\nL2,009,a,y"),
        ("meta.csv", "image,level\n007,a\n008,b\n009,a"),
        ("meta.csv", "image,a,b\n007,1.0,0.0\n008,0.0,1.0\n009,1.0,0.0"),
        ("meta.csv", "id,label\n7,a\n8.0,b\n9,a"),
        ("meta.csv", "id,photo,label\n9,007.jpg,a\n8,008.jpg,b\n7,009.jpg,a"),
        (
            "meta.csv",
            "id,image,choice\n1,/data/upload/1/0a1b2c3d-007.jpg,a\n2,12345678-008.jpg,b\n3,009.jpg,a",
        ),
        ("meta.csv", "file,label\n(name),(class)\n007.jpg,a\n008.jpg,b\n009.jpg,a"),
        ("list.txt", "part_1/007.jpg a\npart_1/008.jpg  b\npart_2/009.jpg a\n"),
        ("classes.txt", "007.jpg a\n008.jpg b\n009.jpg a\n"),
        ("meta.xlsx", workbook([["About"], ["Tiles"]], [["File", "Class"], [7, "a"], [8, "b"], [9, "a"]])),
    ],
    ids=range(10),
)
def test_a_table_that_names_the_images_gives_their_labels(name, table):
    result = laid_out(PARTS, {name: table})
    assert (each(result, "label"), result.skipped) == (["a", "b", "a"], [])


def test_files_may_carry_the_hash_that_their_rows_lack():
    result = laid_out(f"0a1b2c3d-x.jpg y{ROBOFLOW}.jpg", {"labels.csv": "file,label\nx.jpg,a\ny.jpg,b"})
    assert each(result, "label") == ["a", "b"]


def test_two_dates_are_not_one_hash():
    result = laid_out("1.png 20240102-x.png", {"labels.csv": "file,label\n1.png,a\n20240101-x.png,b"})
    assert each(result, "label") == ["a", None]


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("meta.csv", "pic,verdict,who\n007,a,x\n008,b,x\n009,a,y", "pic, verdict, who.*label_column, file_c"),
        ("meta.csv", "image,level\n007,a\n008,b\n009,a", "image, level"),
        ("meta.csv", "file,patient,verdict\n007,p,a\n008,p,b\n009,q,a", "label_column"),
        ("meta.csv", "file,label,group\n007,,p\n008,,p\n009,NA,q", "label column is empty"),
        ("meta.csv", "file,a,b\n007,1,1\n008,0,0\n009,0,1", "0s and 1s"),
        ("meta.csv", "file,label\nx.jpg,a\ny.jpg,b", "nor any other row names an image"),
        ("meta.csv", "file,label\n007.jpg,a", "does not list"),
        ("meta.csv", "file,label\n007.jpg,#REF!", "line 2: a formula"),
        ("meta.csv", "patient,diagnosis\nleft,a\nright,b", "no row for each image"),
        ("meta.csv", "file,label\n007.jpg,良品\n008.jpg,不良".encode("cp932"), "CSV UTF-8"),
        ("results.csv", "file,label\n007,a\n008,b\n009,a", "named like a program's output"),
        ("labels.json", '{"007.jpg": "a", "008.jpg": "b"}', "as CSV"),
    ],
    ids=range(12),
)
def test_a_table_is_never_passed_over_for_folders(name, table, cause):
    with pytest.raises(InvalidInput, match=cause):
        laid_out(SHELVES, {name: table})


def test_the_column_options_say_which_is_which():
    table = {"meta.csv": "pic,label,verdict,who\n007,x,a,P1\n008,x,b,p1\n009,x,a,p1"}
    result = laid_out(SHELVES, table, file_column="pic", label_column="Verdict", group_column="who")
    assert (each(result, "label"), each(result, "group")) == (["a", "b", "a"], ["p1"] * 3)
    with pytest.raises(InvalidInput, match=r"group_column is 'whom'.*pic, label, verdict, who"):
        laid_out(SHELVES, table, group_column="whom")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("file,kind\n007,Left\n008,left\n009,right", {}),
        ("007.jpg 0\n008.jpg 0\n009.jpg 1", {}),
        ("file,patient,age,notes\n007,p,50,blurred\n008,p,50,\n009,q,61,", {}),
        ("file,width\n007,64\n008,64\n009,32", {}),
        ("file,verdict\n007,a\n008,b\n009,a", {"label_level": 1}),
    ],
)
def test_folders_label_beside_a_table_that_offers_no_other_classes(table, options):
    assert each(laid_out(SHELVES, {"meta.txt": table}, **options), "label") == ["left", "left", "right"]


def test_lists_named_for_a_side_give_the_split():
    result = laid_out(SHELVES, {"train.txt": "left/007.jpg\nright/009.jpg", "test.txt": "left/008.jpg"})
    assert [splits["default"] for splits in each(result, "splits")] == ["train", "test", "train"]


@pytest.mark.parametrize(
    "heading", ["patient_no", "Patient #", "PatientNumber", "subject code", "id_case", "lesion_id"]
)
def test_headings_of_groups(heading):
    assert each(laid_out("1.png", {"labels.csv": f"file,label,{heading}\n1.png,a,p"}), "group") == ["p"]


def test_what_stands_for_no_value_is_no_class():
    table = "file,label\n1.png,NA\n2.png,1.0\n3.png,1\n4.png,-\n5.png,None"
    result = laid_out("1.png 2.png 3.png 4.png 5.png", {"labels.csv": table})
    assert each(result, "label") == [None, "1", "1", None, "None"]
    assert each(laid_out("1.png 2.png", {"labels.csv": "file,label\n1.png,+\n2.png,-"}), "label") == [
        "+",
        "-",
    ]
    assert each(laid_out("1.png", label="NA"), "label") == ["NA"]


@pytest.mark.parametrize(
    ("paths", "stored", "labels"),
    [
        ("a/1.png b/1.png no_label/1.png", [], ["a", "b", None]),
        ("labelled/a/1.png labelled/b/1.png unlabelled/1.png", [], ["a", "b", None]),
        ("a/x/1.png a/y/1.png b/z/1.png unlabelled/1.png", [], ["a", "a", "b", None]),
        ("Worn/1.png worn/2.png worn/3.png", [], ["worn"] * 3),
        ("A/1.png a/1.png", ["A", "a"], ["A", "a"]),
        ("data/ng/e/1.png data/ng/f/1.png", ["ng", "ok"], ["ng", "ng"]),
        ("data/ng/e/1.png", ["ng", "ok"], ["ng"]),
        ("data/c/1.png data/d/1.png", ["ng", "ok"], ["c", "d"]),
        ("4/1/1.png 4/7/1.png 5/8/1.png", ["1", "2"], ["4", "4", "5"]),
        ("train/1.png", ["train", "truck"], ["train"]),
        ("part_1/1.png", ["part_1"], ["part_1"]),
    ],
)
def test_folders_in_the_light_of_stored_classes(paths, stored, labels):
    assert each(laid_out(paths, stored=stored), "label") == labels


def test_numbered_parts_become_classes_only_when_that_is_said():
    with pytest.raises(InvalidInput, match="label_level=1"):
        laid_out(PARTS)
    assert each(laid_out(PARTS, label_level=1), "label") == ["part_1", "part_1", "part_2"]
    assert each(laid_out(PARTS, group_pattern="([^/]+)/[^/]+$"), "label") == [None] * 3


@pytest.mark.parametrize("paths", ["defect/005/x.png good/005/x.png", "defect/005/x.png defect/006/x.png"])
def test_a_folder_that_is_the_group_is_not_the_class(paths):
    folders = [path.split("/") for path in paths.split()]
    table = "file,group\n" + "\n".join(f"{path},{path.split('/')[1]}" for path in paths.split())
    for result in laid_out(paths, group_pattern=r"/(\d+)/"), laid_out(paths, {"groups.csv": table}):
        assert [[file.label, file.group, "x.png"] for file in result.files] == folders


def test_an_only_folder_may_be_both_class_and_group():
    pattern = "([^/]+)/[^/]+$"
    assert each(laid_out("worn/1.png", stored=["worn"], group_pattern=pattern), "label") == ["worn"]
    assert each(laid_out("a/ann/1.png b/1.png", group_pattern=pattern), "label") == ["a", "b"]


def test_a_pattern_labels_a_flat_folder():
    pattern = r"([^/]+)_\d+\.jpg"
    assert each(laid_out("x/crazing_1.jpg x/pit_2.jpg", label_pattern=pattern), "label") == ["crazing", "pit"]
    with pytest.raises(InvalidInput, match=r"no label in 'cover\.jpg'"):
        laid_out("crazing_1.jpg cover.jpg", label_pattern=pattern)


def test_a_row_for_a_file_that_was_left_out_changes_nothing():
    result = laid_out("5.jpg", {"labels.csv": "file,label\n4.jpg,stroma\n5.jpg,tumor"}, stored=["tumor"])
    assert result.rows == []
    assert "was not sent" in reasons(result)["4.jpg"]


def test_a_table_alone_relabels_only_from_a_column_that_holds_classes():
    table = {"grades.csv": "file,grade\n1.png,high"}
    assert laid_out(parts=table).rows[0].label == "high"
    with pytest.raises(InvalidInput, match="label_column"):
        laid_out(parts=table, stored=["tumor"])
    assert laid_out(parts=table, stored=["tumor"], label_column="grade").rows[0].label == "high"


def test_a_list_of_classes_in_a_numbered_folder_is_no_outex_suite():
    assert each(laid_out("2024/a/1.png", {"2024/classes.txt": "pit\ncrack"}), "label") == ["a"]


@pytest.mark.parametrize(
    "tables",
    [
        {"train.csv": "image,target\na,x\nb,y", "test.csv": "image,patient_id,body_part\nc,p1,arm"},
        {"facts.csv": "image,body_part\na,arm\nb,leg", "truth.csv": "image,x,y,z\na,1,0,0\nb,0,1,0"},
    ],
)
def test_a_table_of_other_facts_beside_the_one_with_the_labels(tables):
    result = laid_out("scans/a.jpg scans/b.jpg scans/c.jpg", tables)
    assert each(result, "label") == ["x", "y", None]


def test_a_table_sent_alone_is_not_passed_over_for_the_stored_classes():
    parts = {"facts.csv": "lesion_id,image_id,dx\nL1,a,nv\nL2,b,mel"}
    with pytest.raises(InvalidInput, match="label_column"):
        laid_out(parts=parts, stored=["scans"])
    rows = laid_out(parts=parts, stored=["left", "right"], group_column="lesion_id").rows
    assert [(row.label, row.group) for row in rows] == [(None, "L1"), (None, "L2")]
    one_hot = laid_out(parts={"truth.csv": "image,nv,mel\na,1,0\nb,0,1"}, stored=["scans"])
    assert [row.label for row in one_hot.rows] == ["nv", "mel"]


def test_a_table_in_a_folder_of_its_own_names_the_images_round_it():
    tables = {f"{side}/notes/labels.csv": f"file,label\n1.png,{label}" for side, label in ("ax", "by")}
    assert each(laid_out("a/1.png b/1.png", tables), "label") == ["x", "y"]
