from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from mtlcore.base.errors import DataError
from mtlcore.io.reading import read_frame
from mtlcore.io.table import RoleHints
from tests.readers.writers import columns, matlab5, matlab73, read, workbook, written

DAY = datetime(2024, 1, 2)
X = np.arange(6, dtype=np.uint8).reshape(3, 2) * 50
FEATURES = {"x1": [0, 100, 200], "x2": [50, 150, 250]}
each_matlab = pytest.mark.parametrize("save", [matlab5, matlab73])


def npz(**arrays):
    return written(np.savez_compressed, **arrays)


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_workbooks(kind):
    rows = [
        [],
        [None, "A title"],
        [None, "code", "x", "day", 2020],
        [None, "007", 1.234, DAY, True],
        [],
        [None, "012", "2,5", DAY, False],
    ]
    content = workbook(kind, empty=[], data=rows, other=[["a"], [1]])
    reading = read(content)
    assert columns(reading) == {
        "code": ["007", "012"],
        "x": [1.234, 2.5],
        "day": [DAY, DAY],
        "2020": ["True", "False"],
    }
    assert reading.sheets == ("empty", "data", "other")
    assert (reading.details["format"], reading.details["header row"]) == (kind, "3")
    assert columns(read(content, sheet="other")) == {"a": [1]}


def test_a_cover_is_passed_over_and_a_failing_sheet_lists_the_others():
    covered = read(workbook("xlsx", cover=[["Read me"], ["Made today"]], data=[["a", "b"], [1, 2]]))
    assert covered.details["sheet"] == "data" and "'cover'" in covered.notes[0]
    content = workbook("xlsx", about=[["Read", "me"]], data=[["a"], [1]])
    with pytest.raises(DataError, match=r"Sheet 'about'.*no rows.*'sheet'.*'data'"):
        read(content)
    with pytest.raises(DataError, match="no sheet 'x'"):
        read(content, sheet="x")


@pytest.mark.parametrize("via", [read_frame, lambda frame: read(written(frame.to_parquet))])
def test_typed_columns(via):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], dtype="Int8"),
            "flag": [True, False],
            "kind": pd.Categorical(["1", "2"]),
            "text": ["1.5", "NA"],
            "long": [2**60 + 1, 1],
            "money": [Decimal("1.234"), None],
            "time": pd.to_datetime(["2024-01-02 01:00", None]).tz_localize("Europe/Paris"),
            "day": [date(2024, 1, 2), None],
            "x": [np.inf, np.nan],
        },
        index=pd.Index(["b", "a"], name="who"),
    )
    before = frame.copy()
    reading = via(frame)
    assert columns(reading) == {
        "who": ["b", "a"],
        "count": [1, None],
        "flag": ["True", "False"],
        "kind": ["1", "2"],
        "text": [1.5, None],
        "long": [str(2**60 + 1), "1"],
        "money": [1.234, None],
        "time": [DAY, None],
        "day": [DAY, None],
        "x": [np.inf, None],
    }
    assert set(reading.table.dtypes.astype(str)) == {"str", "float64", "datetime64[us]"}
    assert reading.hints.identifiers == ("who",)
    reading.table.loc[0, ["x", "count"]] = 0
    pd.testing.assert_frame_equal(frame, before)


def test_a_frame_keeps_every_row_whatever_its_names():
    rows = [[1.234, 1, None], [None, None, None], ["oops", 2, None], [3, 3, None]]
    reading = read_frame(pd.DataFrame(rows, columns=[0, 0, ("a", 1)], index=[9, 2, 2, 0]))
    assert columns(reading) == {
        "0": [1.234, None, None, 3],
        "0 (2)": [1, None, 2, 3],
        "a 1": [None] * 4,
    }
    assert reading.table.index.equals(pd.RangeIndex(4))


ARFF = """% A comment
@RELATION '{relation}'
@attribute label {{0,1}}
@attribute 'a b' numeric
@attribute size {{1,2,'very big'}}
@attribute note string
@attribute day date "dd/MM/yyyy"
@data
{rows}
"""


@pytest.mark.parametrize(
    "rows",
    [
        "1,?,'very big','it\\'s, 5%',02/01/2024 % remark\n\n0,0,1,?,?",
        "{0 1, 1 ?, 2 'very big', 3 \"it's, 5%\", 4 02/01/2024}\n{}",
    ],
)
def test_arff(rows):
    assert columns(read(ARFF.format(relation="r", rows=rows))) == {
        "label": [1, 0],
        "a b": [None, 0],
        "size": ["very big", "1"],
        "note": ["it's, 5%", None],
        "day": [DAY, None],
    }


@pytest.mark.parametrize(
    ("relation", "targets"),
    [
        ("r: -C 1", ("label",)),
        ("r: -C -2", ("note", "day")),
        ("r: -C 1-weka.filters.unsupervised.attribute.Reorder", ()),
    ],
)
def test_meka_labels(relation, targets):
    assert read(ARFF.format(relation=relation, rows="0,0,1,a,?")).hints.targets == targets


@pytest.mark.parametrize("rows", ["0,0,1", "0,0,3,a,?", "{9 1}", "0,0,1,a,tomorrow"])
def test_arff_rows_must_fit_the_attributes(rows):
    with pytest.raises(DataError, match=r"[Rr]ow 9"):
        read(ARFF.format(relation="r", rows=rows))


@pytest.mark.parametrize("save", [matlab5, matlab73, npz])
def test_matrices(save):
    reading = read(save(X=X, Y=np.array([[1, 2], [3, np.nan], [5, 6]])))
    assert columns(reading) == FEATURES | {"y1": [1, 3, 5], "y2": [2, None, 6]}
    assert reading.hints == RoleHints(("y1", "y2"))
    assert set(reading.table.dtypes) == {np.dtype(float)}
    with pytest.raises(DataError, match="'sheet' to one of 'a', 'b'"):
        read(save(a=X, b=X + 1))
    assert columns(read(save(a=X, b=X + 1), sheet="b"))["column 1"] == [1, 101, 201]


@each_matlab
def test_grouped_layouts(save):
    y = np.array([[7], [8], [9]])
    cells = save(X=[X[:2], scipy.sparse.csc_array(X[2:].astype(float))], Y=[y[:2], y[2:]])
    for content in (cells, save(x=X.T, y=y, task_indexes=np.array([1, 3]))):
        reading = read(content)
        assert columns(reading) == FEATURES | {"y": [7, 8, 9], "task": [1, 1, 2]}
        assert reading.hints == RoleHints(("y",), "task")


@each_matlab
def test_relative_attributes(save):
    content = save(
        feat=X,
        class_labels=np.array([2, 1, 2]),
        relative_ordering=np.array([[1, 2], [4, 3]]),
        attribute_names=["Young", "Tall"],
        im_names=["a.jpg", "b.jpg", "c.jpg"],
    )
    reading = read(content)
    assert columns(reading) == FEATURES | {
        "image": ["a.jpg", "b.jpg", "c.jpg"],
        "class": ["2", "1", "2"],
        "Young": [2, 1, 2],
        "Tall": [3, 4, 3],
    }
    assert reading.hints == RoleHints(
        ("Young", "Tall"), None, ("Young", "Tall"), ("image", "class")
    )


def test_structs_and_records():
    assert read(matlab5(data={"X": X, "y": np.arange(3)})).hints.targets == ("y",)
    records = np.array([(1, "a"), (2, "b")], dtype=[("n", ">i8"), ("s", "U1")])
    assert columns(read(written(np.save, records))) == {"n": [1, 2], "s": ["a", "b"]}
