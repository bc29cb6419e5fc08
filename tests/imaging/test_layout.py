import pytest
from pydantic import ValidationError

from tests.imaging.laid_out import each, laid_out
from texcost.errors import InvalidInput, LimitExceeded
from texcost.imaging import layout_options
from texcost.imaging.layout import LabelRow, LayoutOptions, match_rows

TRAIN, TEST = {"default": "train"}, {"default": "test"}


def masks(result):
    return {file.entry.path: file.mask and file.mask.path for file in result.files}


@pytest.mark.parametrize(
    ("paths", "labels", "level"),
    [
        ("a/1.png b/1.png", ["a", "b"], 1),
        ("x/y/z/a/1.png x/y/z/b/1", ["a", "b"], 4),
        ("x/a/1.png x/a/2.png", ["a", "a"], 2),
        ("x/cover.png x/a/1.png x/b/1.png", [None, "a", "b"], 2),
        ("a/Imgs/1.png b/Imgs/1.png", ["a", "b"], 1),
        ("a/a/1.png b/1.png", ["a", "b"], 1),
        ("a/ann/1.png a/bob/1.png b/cy/1.png", ["a", "a", "b"], 1),
        ("a/patient1/1.png a/patient2/1.png b/patient1/1.png", ["a", "a", "b"], 1),
        ("case_1/a/1.png case_1/b/1.png case_2/a/1.png", ["a", "b", "a"], 2),
        ("valid/1.png invalid/1.png", ["valid", "invalid"], 1),
        ("train/1.png truck/1.png", ["train", "truck"], 1),
        ("mask/1.png no_mask/1.png", ["mask", "no_mask"], 1),
        ("A/1.png a/1.png", ["a", "a"], 1),
        ("1.png images/2.png", [None, None], None),
    ],
)
def test_the_class_folder_is_the_label(paths, labels, level):
    result = laid_out(paths)
    assert (each(result, "label"), result.label_level) == (labels, level)
    assert not any(each(result, "splits"))


@pytest.mark.parametrize(
    "paths",
    [
        "train/a/1.png train/b/1.png test/a/1.png",
        "x/Training/a/1.png x/Training/b/1.png x/val/A/1.png",
        "a/train/1.png b/train/1.png a/test/1.png",
        "test/train_set/a/1.png test/train_set/b/1.png test/test_set/a/1.png",
    ],
)
def test_split_folders_are_kept_and_are_no_class(paths):
    result = laid_out(paths)
    assert each(result, "label") == ["a", "b", "a"]
    assert each(result, "splits") == [TRAIN, TRAIN, TEST]


def test_a_flat_test_folder_has_no_labels():
    assert each(laid_out("train/a/1.png train/b/1.png test/1.png"), "label") == ["a", "b", None]


@pytest.mark.parametrize(
    "paths",
    [
        "a/x/1.png a/y/1.png b/x/1.png b/y/1.png",
        "a/x/1.png b/y/1.png",
        "a/x/1.png a/y/1.png b/1.png",
        "a/patient1/1.png a/patient2/1.png",
        "a/patient1/1.png",
    ],
)
def test_an_ambiguous_level_offers_label_level(paths):
    with pytest.raises(InvalidInput, match=r"label_level=1 for 'a'.*label_level=2 for"):
        laid_out(paths)


def test_label_level_counts_from_either_end():
    paths = "a/x/1.png b/y/1.png"
    assert each(laid_out(paths, label_level=1), "label") == ["a", "b"]
    assert each(laid_out(paths, label_level=-1), "label") == ["x", "y"]
    with pytest.raises(InvalidInput, match="no path has that many folders"):
        laid_out(paths, label_level=3)


def test_the_offered_pattern_makes_groups_of_subfolders():
    paths = "a/ann/1.png a/bob/1.png b/cy/1.png"
    pattern = laid_out(paths).notes[0].partition("group_pattern=")[2].split()[0]
    assert each(laid_out(paths, group_pattern=pattern), "group") == ["ann", "bob", "cy"]


def test_clutter_is_skipped_and_is_never_a_class():
    clutter = "__MACOSX/a/._1.png a/._1.png .DS_Store a/Thumbs.db .git/x"
    clutter += " a/.ipynb_checkpoints/1.png docs/a.pdf LICENSE"
    texts = {"README.txt": "Tiles, by class", "costs.csv": "class,cost\na,2", "docs/plan.xlsx": b"PK\x03\x04"}
    texts["predictions.csv"] = "file,label\na/1.png,b"
    result = laid_out(f"a/1.png b/1.png {clutter}", texts)
    assert each(result, "label") == ["a", "b"]
    reasons = {skipped.file: skipped.reason for skipped in result.skipped}
    assert set(reasons) == {*clutter.split(), *texts}
    assert "/cost-matrices" in reasons["costs.csv"]


def test_options_label_and_group_what_the_table_does_not():
    result = laid_out("a/1.png a/2.png", {"labels.csv": "file,label,group\n1.png,b,p"}, label=" c", group="q")
    assert (each(result, "label"), each(result, "group")) == (["b", "c"], ["p", "q"])


def test_a_pattern_must_find_every_group():
    assert each(laid_out("a/x_S1_2.png", group_pattern=r"S\d"), "group") == ["S1"]
    with pytest.raises(InvalidInput, match=r"no group in 'a/2\.png'"):
        laid_out("a/S1.png a/2.png", group_pattern=r"S(\d)")


def test_a_runaway_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(layout_options, "PATTERN_SECONDS", 0.05)
    with pytest.raises(LimitExceeded, match="group_pattern"):
        laid_out("a" * 60 + ".png", group_pattern="(a|aa)+$")


@pytest.mark.parametrize(
    "options",
    [
        {"group_pattern": "("},
        {"group_pattern": "(a{9999}){9999}"},
        {"label_level": 0},
        {"label": "a", "label_level": 1},
        {"group": "a", "group_pattern": "b"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValidationError):
        LayoutOptions(**options)


def test_a_pattern_may_hold_ordinary_counts():
    pattern = r"(\d{4}-\d{2}-\d{2}_[0-9a-f]{8}-\w{4}-\w{4}-\w{4}-\w{12})"
    assert LayoutOptions(group_pattern=pattern).group_pattern == pattern


@pytest.mark.parametrize(
    "table",
    [
        "file,label,group,split\n1.png,é,p,train\n2.png,b,,test\n",
        "Tiles, 2024\r\n\r\n"
        " Split ;Patient ID;Class;File Name\r\nTRAIN;p;é;1.png\r\n;;;\r\nval;NA;b;2.PNG\r\n",
        "sep=\t\nfile\tlabel\tgroup\tsplit\nx/images/1.png\té\tp\ttrain\nimages/2.png\tb\t\ttest\n".encode(
            "utf-16"
        ),
        ",file,label,group,split\n0,C:\\scans\\1.png,e\u0301,p,train\n1,/home/x/images/2.png,b,,test\n",
        '"file","label","group","split"\n"1","1.png","é","p","train"\n"2","2.png","b",NA,"test"\n',
        "image_id,label,group,split\n1,é,p,train\n2,b,,test\n2,b,,\n",
    ],
    ids=["clean", "excel", "utf-16", "pandas", "R", "ids"],
)
@pytest.mark.parametrize("name", ["x/labels.csv", "splits.csv", "blob"])
def test_a_label_table_as_users_save_it(table, name):
    result = laid_out("x/images/1.png x/images/2.png", **{"texts" if "/" in name else "parts": {name: table}})
    assert [(f.label, f.group, f.splits) for f in result.files] == [("é", "p", TRAIN), ("b", None, TEST)]
    assert (result.rows, result.skipped, result.label_level) == ([], [], None)


def test_a_table_needs_no_header_and_labels_get_one_spelling():
    result = laid_out("1.png 2.png 3.png", {"labels.csv": "1.png,Tumor\n2.png,tumor\n3.png,tumor"})
    assert each(result, "label") == ["tumor"] * 3
    assert result.notes == ["The label 'Tumor' was taken as 'tumor'."]


def test_a_table_alone_gives_rows_with_named_splits():
    result = laid_out(parts={"splits.csv": "file,label,age,split0,split1\na/1.png,None,50,train,test"})
    assert result.rows == [LabelRow("a/1.png", "None", None, {"split0": "train", "split1": "test"})]
    assert "not used: age" in result.notes[0]


def test_an_unlisted_image_takes_its_folder_only_if_folders_are_classes():
    table = {"labels.csv": "file,label\n1.png,b"}
    assert each(laid_out("scans/1.png scans/2.png", table), "label") == ["b", None]
    assert each(laid_out("a/1.png b/2.png", table), "label") == ["b", "b"]


def test_tables_in_their_own_folders_may_reuse_names():
    texts = {"train/labels.csv": "file,label\n1.png,a\n2.png,a", "test/labels.csv": "file,label\n1.png,b"}
    result = laid_out("train/1.png test/1.png test/2.png", texts)
    assert each(result, "label") == ["a", "b", None]
    assert (result.rows, [skipped.file for skipped in result.skipped]) == ([], ["train/2.png"])


def test_tables_named_for_a_split_give_it():
    texts = {"train.csv": "file,label\n1.png,a", "test.csv": "file,label\n2.png,a"}
    assert each(laid_out("1.png 2.png", texts), "splits") == [TRAIN, TEST]


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("labels.csv", "file,label\n1.png,a", "line 2: '1.png' is ambiguous"),
        ("labels.csv", "file,label\na/1.png,a\na/1.png,b", "line 2.*line 3"),
        ("labels.csv", "file,split\na/1.png,maybe", "line 2: the split 'maybe'"),
        ("labels.csv", "file,label\na/1.png,a,b", "'b' has no heading"),
        ("labels.csv", "file,label,Label\na/1.png,a,b", "repeated"),
        ("labels.csv", "file,label\n,a", "names no file"),
        ("labels.csv", "file,label\n", "no rows"),
        ("labels.csv", "file,mask\na/1.png,m.png", "'m.png' was not sent"),
        ("sheet.csv", "what,kind\nchair,a", "sheet.csv is not a label table"),
        ("sheet.xlsx", b"PK\x03\x04", "sheet.xlsx is .*workbook"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(name, table, cause):
    with pytest.raises(InvalidInput, match=cause):
        laid_out("a/1.png b/1.png", parts={name: table})


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("x/a/1.png", "x/a/1.png"),
        ("b/1.png", "x/b/1.png"),
        ("disk/x/a/1.png", "x/a/1.png"),
        ("disk/a/1.png", "x/a/1.png"),
        ("elsewhere/2.png", "x/b/2.png"),
        ("2", "x/b/2.png"),
        ("a/2.png", None),
        ("12.png", None),
    ],
)
def test_a_row_matches_by_path_then_ending_then_unique_name(file, expected):
    assert match_rows([LabelRow(file)], ["x/a/1.png", "x/b/1.png", "x/b/2.png"]) == [
        (LabelRow(file), expected)
    ]


def test_two_rows_cannot_claim_one_image():
    with pytest.raises(InvalidInput, match="matches both"):
        match_rows([LabelRow("a/1.png"), LabelRow("b/1.png")], ["1.png"])


def test_a_table_names_masks():
    result = laid_out(
        "x/1.png x/2.png x/roi/1.png", {"x/labels.csv": "file,label,mask\n1.png,a,roi/1.png\n2.png,b,"}
    )
    assert masks(result) == {"x/1.png": "x/roi/1.png", "x/2.png": None}


@pytest.mark.parametrize(
    "pairs",
    [
        {"images/a/1.jpg": "masks/a/1.png", "images/b/1.jpg": "masks/b/1.png"},
        {"a/images/1.png": "a/masks/1.png", "b/images/1.png": "b/masks/1.png"},
        {"images/a/1.png": "masks/1.png", "images/b/2.png": "masks/2.png"},
        {"a/1.png": "a/1_mask.png", "b/1.png": "b/1_mask.png"},
    ],
)
def test_masks_go_with_the_images_of_the_same_name(pairs):
    result = laid_out(" ".join([*pairs, *pairs.values()]))
    assert (masks(result), each(result, "label"), result.skipped) == (pairs, ["a", "b"], [])


@pytest.mark.parametrize("outline", ["masks/crack/1.png", "ground_truth/crack/1_mask.png"])
def test_defect_outlines_are_neither_masks_nor_images(outline):
    result = laid_out(f"crack/1.png good/1.png {outline}")
    assert masks(result) == {"crack/1.png": None, "good/1.png": None}
    assert [skipped.file for skipped in result.skipped] == [outline]


OUTEX = {
    "s/problems.txt": "2\n000\n001\n",
    "s/000/classes.txt": "2\ncanvas 0 1\ntile 1 7\n",
    "s/000/train.txt": "1\n0.ras 0\n",
    "s/000/test.txt": "1\r\n1.ras\t1\r\n\r\n",
    "s/001/classes.txt": "2\ntile 0 2\ncanvas 1 3\n",
    "s/001/train.txt": "1\n1.ras 0\n",
    "s/001/test.txt": "1\n0.ras 1\n",
}


@pytest.mark.parametrize("suffix", ["ras", "bmp"])
def test_an_outex_suite_gives_labels_splits_and_costs(suffix):
    result = laid_out(f"s/images/0.{suffix} s/images/1.{suffix}", OUTEX)
    assert each(result, "label") == ["canvas", "tile"]
    assert each(result, "splits") == [{"000": "train", "001": "test"}, {"000": "test", "001": "train"}]
    assert result.split_costs == {
        "000": {"class_costs": {"canvas": 1, "tile": 7}},
        "001": {"class_costs": {"canvas": 3, "tile": 2}},
    }
    assert result.skipped == result.rows == []


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("train", "2\n0.ras 0\n", "row count"),
        ("train", "1\n0.ras 5\n", "label '5' is not in"),
        ("train", "1\n1.ras 1\n", "split 'train'.*'test'"),
        ("classes", "2\ncanvas 0 1\ntile 1 -7\n", "line 3: the cost '-7'"),
        ("classes", "2\ncanvas 0\ntile 1\n", "name label cost"),
    ],
)
def test_a_bad_outex_file_is_refused(name, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        laid_out("s/images/0.ras s/images/1.ras", OUTEX | {f"s/000/{name}.txt": text})
