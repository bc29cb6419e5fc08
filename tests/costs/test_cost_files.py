import contextlib
import random

import pytest

from tests.spreadsheets import workbook
from texcost.costs.reading import MAX_BYTES, read_costs
from texcost.errors import InvalidInput, LimitExceeded

CLEAN = "true/predicted,a,é,c\na,0,2.5,2.5\né,1,0,1\nc,10,10,0\n"
TRANSPOSED = ",a,é,c\na,0,1,10\né,2.5,0,10\nc,2.5,1,0\n"
MATRIX = [[0, 2.5, 2.5], [1, 0, 1], [10, 10, 0]]

SAME_COSTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("2.5", '"2,5"'),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "titles": "Clinic costs, second draft\nExported,2024\n\n" + CLEAN,
    "note below": CLEAN + "\nSource: the clinic\n",
    "empty rows and columns": "".join(f",{line},,\r\n,,,,,,\r\n" for line in CLEAN.splitlines()),
    "stray spaces": CLEAN.replace(",", " , "),
    "another case": CLEAN.replace("a,é,c", "A,É,C"),
    "other orders": ",c,a,é\né,1,1,0\nc,0,10,10\na,2.5,0,2.5\n",
    "blank diagonal": ",a,é,c\na,-,2.5,2.5\né,1,,1\nc,10,10,\n",
    "no corner, from R": CLEAN.removeprefix("true/predicted,"),
    "pandas index": ",true,a,é,c\n0,a,0,2.5,2.5\n1,é,1,0,1\n2,c,10,10,0\n",
    "labels last": "a,é,c,true\n0,2.5,2.5,a\n1,0,1,é\n10,10,0,c\n",
    "remarks": ",a,é,c,Remarks\na,0,2.5,2.5,agreed\né,1,0,1,\nc,10,10,0,\n",
    "full-width digits": CLEAN.replace("2.5", "\uff12\uff0e\uff15"),
    "currency": CLEAN.replace("2.5", "$2.50").replace("10", "1e1 €"),
    "captions": ",,Predicted,,\n,,a,é,c\nActual,a,0,2.5,2.5\n,é,1,0,1\n,c,10,10,0\n",
    "captions, transposed": ",,Actual class,,\n,,a,é,c\nPredicted,a,0,1,10\n,é,2.5,0,10\n,c,2.5,1,0\n",
    "caption above only": ",True label,,\n" + TRANSPOSED,
    "pivot table": CLEAN.replace("true/predicted,a,é,c", "predicted,a,é,c\ntrue,,,"),
    "title gives the sides": "Costs (rows = predicted, columns = true)\n" + TRANSPOSED,
    "comment gives the sides": "# rows = predicted\n" + TRANSPOSED,
    "totals": ",a,é,c,Total\na,0,2.5,2.5,5\né,1,0,1,2\nc,10,10,0,20\nTotal,11,12.5,3.5,27\n",
    "total column": ",a,é,c,Sum\na,0,2.5,2.5,5\né,1,0,1,2\nc,10,10,0,20\n",
    "total row": CLEAN + "TOTAL,11,12.5,3.5\n",
    "two columns, total": "class,cost\na,2.5\né,1\nc,10\nTotal,13.5\n",
    "two columns, bare total": "class,cost\na,2.5\né,1\nc,10\n,13.5\n",
    "two columns, units": "class,cost\n,euros\na,2.5\né,1\nc,10\n",
    "two columns, named units": "class,cost\n(name),EUR per image\na,2.5\né,1\nc,10\n",
    "two columns, note below": "class,cost\na,2.5\né,1\nc,10\nTotal,13.5\n\nSource: the clinic\n",
    "two columns and counts": "class,count,cost\na,625,2.5\né,600,1\nc,12,10\n",
    "three columns, total": "true,predicted,cost\n,,$\na,é,2.5\na,c,2.5\nc,a,10\nc,é,10\nTotal,,25\n",
    "two columns": "class,cost\na,2.5\né,1\nc,10\n",
    "two columns, swapped": "Cost of missing;Class;Notes\n2,5;a;x\n1;é\n10;c\n",
    "two columns, other words": "Cost list, draft\ntissue,penalty\na,2.5\né,1\nc,10\n",
    "two columns, no header": "a;2,5\né;1\nc;10\n",
    "two columns, pandas": ",class,cost\n0,a,2.5\n1,é,1\n2,c,10\n",
    "pandas series": ",0\na,2.5\né,1\nc,10\n",
    "three columns": "true,predicted,cost\na,a,-\na,é,2.5\na,c,2.5\nc,a,10\nc,é,10\n",
    "three columns, swapped": "y_pred,y_true,cost\né,a,2.5\nc,a,2.5\na,c,10\né,c,10\n",
    "three columns, one named": "actual,taken for,cost\na,é,2.5\na,c,2.5\nc,a,10\nc,é,10\n",
    "three columns, no header": "a,é,2.5\na,c,2.5\nc,a,10\nc,é,10\n",
    "json": '\n{"class_costs": {"a": 2.5, "é": 1, "c": 10}}',
    "dense json": f'{{"classes": ["a", "é", "c"], "matrix": {MATRIX}}}',
}


def matrix(text, classes="aéc", encoding="utf-8"):
    return read_costs(text.encode(encoding)).matrix_for(classes).tolist()


@pytest.mark.parametrize("form", SAME_COSTS)
def test_every_form_gives_the_same_matrix(form):
    assert matrix(SAME_COSTS[form]) == MATRIX


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", ["clean", "json"])
def test_every_encoding_gives_the_same_matrix(form, encoding):
    text = SAME_COSTS[form].replace("é", "nécrose").replace("\n", "\r\n")
    assert matrix(text, ["a", "nécrose", "c"], encoding) == MATRIX


@pytest.mark.parametrize(
    "corner",
    [
        "predicted/true",
        "Pred \\ Actual",
        "predicted",
        "rows: predicted",
        "true → / predicted ↓",
        "cols=truth",
        "label/truth",
    ],
)
def test_a_corner_that_says_the_rows_are_predictions_is_honoured(corner):
    assert matrix(corner + TRANSPOSED) == MATRIX


@pytest.mark.parametrize(
    "corner",
    [
        "",
        "class",
        "actual cost",
        "actual -> result",
        "label/prediction",
        "class \\ predicted",
        "Real costs across sites",
        "Predicted →",
        "predicted (columns) / true",
    ],
)
def test_other_corners_leave_the_rows_true(corner):
    assert matrix(CLEAN.replace("true/predicted", corner)) == MATRIX


@pytest.mark.parametrize(
    "title",
    [
        "Each row gives the cost of each decision",
        "Columns show what a true miss costs",
        "Predicted costs for each row of tiles",
        "Real costs in each column",
        "Note: all rows are estimated.",
        "Estimated by row",
        ",Actual costs in 2024",
        "rows = true and columns = predicted",
    ],
)
def test_prose_never_turns_a_grid(title):
    grid = CLEAN.removeprefix("true/predicted")
    assert matrix(f"{title}\n{grid}") == matrix(f"{grid}{title}\n") == MATRIX


@pytest.mark.parametrize(
    "title",
    [
        "rows=predicted",
        "Cost matrix. Columns: actual class",
        "Rows are the predicted classes",
        "Predicted (rows) vs true (columns)",
        "rows = model output",
    ],
)
def test_a_literal_statement_turns_a_grid(title):
    assert matrix(f"{title}\n{TRANSPOSED}") == MATRIX


def test_a_class_may_be_called_total():
    assert read_costs(b"class,cost\nAML,5\nCML,5\nALL,10\n").class_costs["ALL"] == 10
    classes = ["none", "partial", "total"]
    expected = [[0, 1, 1], [5, 0, 5], [20, 20, 0]]
    assert matrix("class,cost\nnone,1\npartial,5\ntotal,20\n", classes) == expected
    assert matrix(",none,partial,total\nnone,0,1,1\npartial,5,0,5\ntotal,20,20,0\n", classes) == expected


def test_a_workbook_gives_the_same_matrix_from_its_one_sheet_of_costs():
    grid = [[None, None, "Actual"], [None, None, *"aéc"], ["Predicted", "a", 0, 1, 10]]
    grid += [[None, "é", 2.5, 0, 10], [None, "c", 2.5, 1, 0], [None, "Total", "=SUM(C3:C5)"]]
    counts = [["class", "count"], ["a", 625], ["c", 12]]
    data = workbook(grid, counts, merged=["C1:E1", "A3:A5"])
    assert read_costs(data).matrix_for("aéc").tolist() == MATRIX


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ([[["class", "cost"], ["a", "=2*5"]]], "line 2: the cost of 'a' is #UNCALCULATED!, a formula"),
        ([[["class", "cost"], ["a", 1.125], ["b", "2,5"]]], "could mean 1.125 or 1125"),
        ([[["class", "cost"], ["a", 2]], [["class", "cost"], ["a", -3]]], "several sheets"),
    ],
)
def test_a_doubtful_workbook_is_refused(sheets, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_costs(workbook(*sheets))


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        (",0,1\n0,0,1\n1,5,0\n", ["0", "1"]),
        ("true,predicted,cost\n0,1,1\n1,0,5\n", ["0", "1"]),
        ("class,cost\n0,1\n1,5\n", ["0", "1"]),
        ("a,b\na,0,1\nb,5,0\n", ["a", "b"]),
        ("true,true,false\ntrue,0,1\nfalse,5,0\n", ["true", "false"]),
        (",real,weight loss\nreal,0,1\nweight loss,5,0\n", ["real", "weight loss"]),
    ],
)
def test_labels_that_look_like_something_else(text, classes):
    assert matrix(text, classes) == [[0, 1], [5, 0]]


def test_a_diagonal_may_cost_something():
    assert matrix(",a,b\na,0.1,1\nb,5,0.2\n", "ab") == [[0.1, 1], [5, 0.2]]


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("a,1.500\nb,1", 1.5),
        ("a;1,500\nb;1", 1.5),
        ('a,"1,500"\nb,0.5', 1500),
        ("a;1.500\nb;0,5", 1500),
        ("a;1.500\nb;0.5", 1.5),
        ("a;1.500,25\nb;1", 1500.25),
        ("a;1 500\nb;1", 1500),
    ],
)
def test_separators_are_read_from_the_whole_table(text, cost):
    assert read_costs(text.encode()).class_costs["a"] == cost


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",a,b\na,0,\nb,1,0", "line 2: the cost in row 'a', column 'b' is missing"),
        (",a,b\na,0,-\nb,1,0", "row 'a', column 'b' is '-'"),
        (",a,b\na,0,1\nb,-2,0", "row 'b', column 'a' is '-2', which is negative"),
        (",a,b\na,0,NaN\nb,1,0", "'NaN', which is not a finite"),
        (",a,b\na,0,inf\nb,1,0", "'inf', which is not a finite"),
        (",a,b\na,0,1e999\nb,1,0", "too large"),
        (",a,b\na,0,1,5\nb,1,0", "'5' has no heading"),
        (",a,b,a\na,0,1,0\nb,1,0,1", "column 'a' is repeated"),
        (",a,b\na,0,1\nb,1,0\nA,0,1", "row 'a' is repeated, on lines 2 and 4"),
        (",a,b,c\na,0,1,1\nb,1,0,1", "column 'c' has no row"),
        (",a,b\na,0,1\nb,1,0\nc,1,1", "row 'c' has no column"),
        ("0,1,2\n1,0,1\n2,1,0", "bare grid"),
        ("-,1,2\n1,-,1\n2,1,-", "bare grid"),
        ("0 1\n5 0", "bare grid"),
        ("a,b\n0,1\n5,0", "bare grid"),
        ("Prediction costs,a,b\na,0,1\nb,5,0", "leaves unclear"),
        (",Actual,\ntrue/predicted,a,b\na,0,1\nb,5,0", "Remove one"),
        ("class,cost\na,NaN\nb,1", "line 2: the cost of 'a' is 'NaN'"),
        ("b,1\na,ten", "the cost of 'a' is 'ten'"),
        ("class,count\ntumor,625", "no heading says cost, and 'count' is not a number"),
        ("Tiles by class\nlabel,share\na,0.5\nb,0.5", "no heading says cost"),
        ("true,predicted,n\na,b,3\nb,a,4", "no heading says cost"),
        ("class,cost\na,(to come)\nb,1", "the cost of 'a'"),
        ("predicted/true\n,a,b\na,0,1\nb,5,0", "leaves unclear"),
        ("Model says/Actual,a,b\na,0,1\nb,5,0", "leaves unclear"),
        ("class,false alarm cost\na,3", "cost of missing"),
        ("true/predicted,a,b\na,90,2\nb,5,3", "confusion matrix"),
        (",a,b,All\na,90,2,92\nb,5,30,35\nAll,95,32,127", "confusion matrix"),
        ("class,cost\na,1\n,7\nb,2", "line 3: the row '7' lacks a class"),
        ("rows = predicted tissue\n,a,b\na,0,1\nb,5,0", "leaves unclear"),
        ("rows = predicted, columns = predicted\n,a,b\na,0,1\nb,5,0", "Remove one"),
        ("a,\nb,1", "the cost of 'a' is missing"),
        ("class,cost\na,1\na,2", "'a' is repeated, on lines 2 and 3"),
        ("class,cost\na,2,5\nb,1", "decimal comma"),
        ('class,cost\na,"1,500"\nb,1', "could mean 1.5 or 1500"),
        ("class;cost\na;1.500\nb;1", "could mean 1.5 or 1500"),
        ("from,to,cost\na,b,1", "do not say which column"),
        ("class,cost,prior\na,1,0.1", "do not say which column"),
        ("class,cost", "no header with matching rows"),
        ("\n", "is empty"),
        ("PK\x03\x04", "workbook"),
        ('{"class_costs": {"a": 1, "a": 2}}', "key 'a' is repeated"),
        ('{"class_costs": {"a": NaN}}', r"class_costs\.a: input should be a finite"),
        ('{"default": 1,}', "not valid JSON.*column 15"),
        ('{"default": 1, "reveiw": 1}', "reveiw: there is no such option"),
        ('{"tumor": 10}', "class_costs"),
        ("[[0, 1], [1, 0]]", "bare list"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_costs(text.encode())


def test_an_oversized_file_is_refused():
    with pytest.raises(LimitExceeded):
        read_costs(bytes(MAX_BYTES + 1))


def test_a_mangled_file_is_read_or_refused_but_never_crashes():
    rng = random.Random(0)
    read = 0
    for text in list(SAME_COSTS.values()) * 15:
        at = rng.randrange(len(text))
        mangled = (
            text[:at] + rng.choice(["", ",", "\n", '"', "0", "cost", "true"]) + text[at + rng.randrange(9) :]
        )
        with contextlib.suppress(InvalidInput):
            spec = read_costs(mangled.encode())
            assert spec.dearest_mistake().endswith(".")
            read += 1
    assert read > 50
