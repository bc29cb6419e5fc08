import pytest

from texcost.labels import is_missing, label_key


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Worn", "worn"),
        ("1", "1.0"),
        ("-2.00", "-2"),
        ("P1", " p1"),
        ("\uff2e\uff27", "ng"),
        ("good.", "good"),
        ("1.20E+01", "12"),
        ("a  b", "A b"),
    ],
)
def test_spellings_of_one_name_share_a_key(one, other):
    assert label_key(one) == label_key(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [("01", "1"), ("1.10", "1.1"), ("10", "1"), ("v1.0", "v1"), ("A+", "A-"), ("1e3", "1000")],
)
def test_codes_that_may_differ_stay_apart(one, other):
    assert label_key(one) != label_key(other)


def test_what_stands_for_no_value_is_missing():
    texts = [
        "",
        "NA",
        "N/A",
        "#N/A",
        "nan",
        "<NA>",
        "NULL",
        "?",
        "no_label",
        "No Label",
        "_unlabeled",
        "Unlabelled",
    ]
    assert [text for text in texts if not is_missing(text)] == []


def test_a_possible_class_is_not_missing():
    assert not any(map(is_missing, ["none", "None", "normal", "Na", "unknown", "0", "-", "nano", "label"]))
