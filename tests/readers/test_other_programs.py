"""Files from statistics programs, survey tools and other writers of Parquet, ARFF and xlsx."""

import gzip
import io
from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from mtlcore import DataError, load_dataset, read_table, run_study
from mtlcore.io.readers.spss_stata_sas_job import write_table
from tests.inputs import INPUTS
from tests.readers.writers import columns, read, written

SURVEY = pd.DataFrame(
    {
        "age": [31.0, 999, 45, 52, 38, 61],
        "pain": [1.0, 7, 3, 4, 7, 2],
        "medal": [1.0, 3, 2, 9, 1, 3],
        "smokes": [1.0, 2, 2, 1, 2, 1],
    }
)
LABELS = {
    "pain": {1: "none", 7: "worst"},
    "medal": {1: "tin", 2: "lead", 3: "gold", 9: "Refused"},
    "smokes": {1: "Yes", 2: "No"},
}


@pytest.mark.parametrize("compress", [False, True])
def test_spss_labels_missing_codes_and_order(tmp_path, compress):
    pyreadstat.write_sav(
        SURVEY, path := tmp_path / "s.sav", compress=compress, variable_value_labels=LABELS,
        missing_ranges={"age": [{"lo": 900, "hi": 999}], "medal": [9]},
        variable_measure={"medal": "ordinal", "smokes": "ordinal"},
    )  # fmt: skip
    dataset = load_dataset(path, targets=["medal", "smokes"])
    assert columns(dataset) == {
        "age": [31, None, 45, 52, 38, 61],
        "pain": [1, 7, 3, 4, 7, 2],
        "medal": ["tin", "gold", "lead", None, "tin", "gold"],
        "smokes": ["Yes", "No", "No", "Yes", "No", "Yes"],
    }
    assert [task.words for task in dataset.tasks] == [("tin", "lead", "gold"), ("No", "Yes")]
    assert "'999' in row 2" in dataset.notes[0] and "'Refused' in row 4" in dataset.notes[1]


@pytest.mark.parametrize("version", [8, 13, 15])
def test_stata_labels_and_tagged_gaps(tmp_path, version):
    frame = SURVEY.astype(object).assign(
        age=[31.125, "a", 45, 52, 38, 61], day=datetime(2024, 1, 2)
    )
    pyreadstat.write_dta(
        frame, path := tmp_path / "s.dta", version=version,
        variable_value_labels={"smokes": LABELS["smokes"]}, missing_user_values={"age": ["a"]},
    )  # fmt: skip
    found = columns(read(path.read_bytes()))
    assert (found["age"][:3], found["smokes"][:2]) == ([31.125, None, 45], ["Yes", "No"])
    assert found["day"][0] == datetime(2024, 1, 2)


@pytest.mark.parametrize("write", ["write_xport", "write_por", "write_sav", "write_dta"])
def test_statistics_files_are_read_whole_and_damaged_only_if_they_are(tmp_path, write):
    getattr(pyreadstat, write)(SURVEY, path := tmp_path / "table")
    assert read_table(path).to_numpy().tolist() == SURVEY.to_numpy().tolist()
    with pytest.raises(DataError, match="damaged or was cut off"):
        read(path.read_bytes()[:300])


def test_a_sas_catalog_labels_the_columns_of_its_format(tmp_path, monkeypatch):
    # No library writes a catalog, so its reader is replaced.
    pyreadstat.write_xport(SURVEY, path := tmp_path / "t.xpt", variable_format={"smokes": "YESNO"})
    catalog = SimpleNamespace(value_labels={"YESNO": LABELS["smokes"]})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda file: (None, catalog))
    write_table(
        path.read_bytes() + b"catalog", output := io.BytesIO(), "xport", path.stat().st_size
    )
    assert columns(read(output.getvalue()))["smokes"][:2] == ["Yes", "No"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4\3\1\0\3\5\0"), "R data.*write.csv"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3"), "R data.*write.csv"),
        (written(SURVEY.to_feather), "Feather.*to_parquet"),
        (b"SQLite format 3\0\x10\0", "database"),
        (np.random.default_rng(0).bytes(5000), "is not delimited text"),
    ],
    ids=["rds", "RData", "Feather", "SQLite", "unknown"],
)
def test_another_format_is_named_and_not_called_damaged(content, message):
    with pytest.raises(DataError, match=message) as raised:
        read(content)
    assert "damaged" not in str(raised.value)


def test_parquet_of_other_writers():
    indexed = pd.DataFrame({"x": [0.5, 1.5]}, pd.RangeIndex(101, 103, name="plot"))
    reading = read(written(indexed.to_parquet))
    assert (columns(reading)["plot"], reading.hints.identifiers) == ([101, 102], ("plot",))
    months = pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")})
    assert columns(read(written(months.to_parquet)))["month"][1] == datetime(2024, 2, 1)
    times = [datetime(1500, 1, 2), datetime(9999, 12, 31)]
    table = pa.table(
        {"word": pa.array(["a", None], pa.string_view()), "time": times, "list": [[1], []]}
    )
    content = written(
        lambda file: pq.write_table(table, file, use_deprecated_int96_timestamps=True)
    )
    assert columns(read(content)) == {"word": ["a", None], "time": times}


@pytest.mark.parametrize(
    ("form", "cell"),
    [
        ("yyyy-MM-dd'T'HH:mm:ss.SX", "2024-01-02T16:04:00.0+01"),
        ("EEEE, d MMMM y h:mm a", "Tuesday, 2 January 2024 3:04 PM"),
        ("E MMM dd kk:mm:ss zzz yyyy", "Tue Jan 02 15:04:00 UTC 2024"),
        ("yyyyMMddHHmm", "202401021504"),
        ("dd-MMM-yy 'at' H.m", "02-Jan-24 at 15.4"),
    ],
)
def test_arff_date_formats(form, cell):
    content = f'@relation r\n@attribute t date "{form}"\n@data\n"{cell}"\n'
    assert columns(read(content))["t"] == [datetime(2024, 1, 2, 15, 4)]


def test_excel_durations_are_seconds():
    book = openpyxl.Workbook()
    for row in (
        ["who", "took"],
        ["a", timedelta(hours=26, seconds=1.5)],
        ["b", timedelta(minutes=3)],
    ):
        book.active.append(row)
    assert columns(read(written(book.save)))["took"] == [93601.5, 180]
    assert columns(read("who,took\na,1:00:05\nb,0:03:00\n", as_numbers="took"))["took"] == [
        3605,
        180,
    ]


ROWS = "1,a,3,4\n2,b,5,6\n3,a,7,8\n4,b,9,1\n"


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("id,soil,x,y\n-,-,-,-\n", "id soil x y"),
        ("id,soil,x,y\n-,-,kg,-\n", "id soil x y"),
        ("id,soil,x,y\n,,–,%\n", "id soil x y"),
        ("id,Q1,Q2_1,Q2_2\nRespondent,Your soil?,Rate - food,Rate - room\n", "id Q1 Q2_1 Q2_2"),
        ("Respondent ID,Pick,,\n,A,B,C\n", "Respondent ID Pick: A Pick: B Pick: C"),
    ],
)
def test_rows_under_the_names(top, names):
    table = read(top + ROWS).table
    assert (" ".join(table), len(table)) == (names, 4)


def test_qualtrics_questions_are_no_data_among_words_either():
    content = "ResponseId,Q1\nResponse ID,How was it?\nR_a,Good\nR_b,Poor\nR_c,Good\n"
    assert columns(read(content))["Q1"] == ["Good", "Poor", "Good"]


def test_a_study_of_a_survey_matrix_keeps_its_roles():
    roles = {"targets": ["column 4", "column 5"], "features": ["Rate each meal", "Gender"]}
    study = {"version": 1, "data": {"name": "upload", "roles": roles}}
    dataset = run_study(study, INPUTS / "surveymonkey_matrix.csv").dataset
    assert dataset.task_names == ["Rate each meal: Lunch", "Rate each meal: Dinner"]
    assert dataset.roles.features == ("Rate each meal: Breakfast", "Gender")


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1250", "Łódź"), ("cp1251", "Москва"), ("cp932", "東京、大阪"), ("utf-16-be", "Zoë")],
)
def test_another_encoding_is_asked_for_and_can_be_given(encoding, word):
    content = f"name,x\n{word},1\n".encode(encoding)
    try:
        message = read(content).notes[0]
    except DataError as error:
        message = str(error)
    assert "set the option 'encoding'" in message
    assert columns(read(content, encoding=encoding))["name"] == [word]


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "урожай"), ("cp932", "収量")])
def test_a_study_that_relied_on_a_detected_code_page_opens(tmp_path, encoding, word):
    (tmp_path / "t.csv").write_bytes(f"id,soil,x,{word}\n{ROWS}".encode(encoding))
    study = {
        "version": 1,
        "data": {"name": "upload", "roles": {"targets": [word], "features": ["x"]}},
    }
    assert run_study(study, tmp_path / "t.csv").dataset.task_names == [word]
