"""Times, labels, encodings and types that SPSS, Stata, SAS, Parquet and arrays store."""

import csv
import io
import json
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from mtlcore import DataError, load_dataset, load_model, read_table, run_study
from mtlcore.data.new_rows import read_new_rows
from mtlcore.io.readers.spss_stata_sas_job import as_times
from mtlcore.io.reading import read_frame
from mtlcore.io.table import ReadOptions
from mtlcore.results.predictions import prediction_files
from mtlcore.study.model_file import model_to_bytes
from tests.inputs import INPUTS
from tests.readers.writers import columns, matlab5, read, written


def completed(run, new_rows=None):
    """The columns of completed.csv, as text."""
    content = prediction_files(run, run.predictions(new_rows))["completed.csv"]()
    names, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def fitted(source, **choices):
    return run_study({"method": "ridge"}, load_dataset(source, **choices))


def saved(run, folder):
    (folder / "model.mtl").write_bytes(model_to_bytes(run))
    return load_model(folder / "model.mtl")


def test_spss_durations_pass_a_day(tmp_path):
    run = fitted(INPUTS / "durations.sav", targets=["y1", "y2"])
    assert run.dataset.table.stay.tolist() == [4 * 3600 * n for n in range(40)]
    assert completed(run)["stay"] == [f"{4 * n:02}:00:00" for n in range(40)]
    (tmp_path / "new.csv").write_text("stay,x\n156:00:00,1\n")
    model = saved(run, tmp_path)
    assert (
        read_new_rows(model.predictor.encoding.schema, tmp_path / "new.csv").table.stay[0]
        == 156 * 3600
    )


def test_a_date_that_is_declared_missing_is_a_gap_in_new_rows_too(tmp_path):
    run = fitted(INPUTS / "missing_date.sav", targets="y")
    visits = run.dataset.table.visit
    assert (visits.isna().sum(), visits.min().year > 2000) == (6, True)
    assert completed(run)["visit"].count("1900-01-01") == 6
    new = read_new_rows(
        saved(run, tmp_path).predictor.encoding.schema, b"visit,x\n1900-01-01,1\n2024-01-02,1\n"
    )
    assert columns(new)["visit"] == [None, datetime(2024, 1, 2)]


def test_stata_dates_in_any_display_format():
    table = read_table(INPUTS / "date_formats.dta")
    assert table.iloc[0, 1:].tolist() == [datetime(2024, 1, 5)] * 3 + [datetime(2024, 1, 1)]


DAYS = (date(2024, 1, 5) - date(1960, 1, 1)).days
SPSS_DAYS = (date(2024, 1, 5) - date(1582, 10, 14)).days
DAY, NOON, STAY = datetime(2024, 1, 5), datetime(2024, 1, 5, 12), timedelta(hours=50)


@pytest.mark.parametrize(
    ("kind", "formats", "number", "expected"),
    [
        ("dta", "%td %-tdDD/NN/CCYY %dD_m_Y %d", DAYS, DAY),
        ("dta", "%tc %tcDDmonCCYY_HH:MM %tcHH:MM", (DAYS + 0.5) * 86_400_000, NOON),
        ("dta", "%tC", (DAYS + 0.5) * 86_400_000 + 27_000, NOON),
        ("dta", "%tcHH:MM:SS %tchh:MM_am %tcMM:SS.sss", 180_000_000, STAY),
        ("dta", "%tw", 64 * 52 + 1, datetime(2024, 1, 8)),
        ("dta", "%tm %tmMon_CCYY", -1, datetime(1959, 12, 1)),
        ("dta", "%tq", 64 * 4 + 1, datetime(2024, 4, 1)),
        ("dta", "%th", 64 * 2 + 1, datetime(2024, 7, 1)),
        ("dta", "%ty", 2024, datetime(2024, 1, 1)),
        ("sav", "DATE11 ADATE10 QYR8 MOYR8 WKYR10", SPSS_DAYS * 86_400, DAY),
        ("por", "DATETIME20 YMDHMS22.2", (SPSS_DAYS + 0.5) * 86_400, NOON),
        ("sav", "TIME8 DTIME11 MTIME8.2", 180_000, STAY),
        ("xport", "DATE9 MONYY7 WORDDATE YYQ6 E8601DA10 yymmdd10.", DAYS, DAY),
        ("sas7bdat", "DATETIME22.3 DTDATE9 E8601DZ TOD8", (DAYS + 0.5) * 86_400, NOON),
        ("sas7bdat", "TIME8 HHMM5 MMSS HOUR E8601TM", 180_000, STAY),
    ],
)
def test_stored_times(kind, formats, number, expected):
    for each in formats.split():
        assert as_times(np.array([number, np.nan]), each, kind).tolist() == [expected, None]


@pytest.mark.parametrize(
    ("kind", "form"), [("dta", "%tg"), ("dta", "%9.0g"), ("sav", "MONTH3"), ("xport", "DOLLAR8")]
)
def test_other_formats_are_numbers(kind, form):
    assert as_times(np.ones(1), form, kind) is None


def test_times_among_stata_s_codes_for_a_gap(tmp_path):
    frame = pd.DataFrame({"day": [DAYS, "a", DAYS + 1], "stay": [180e6, 0.0, "b"]}, dtype=object)
    pyreadstat.write_dta(
        frame, path := tmp_path / "t.dta", variable_format={"day": "%td", "stay": "%tcHH:MM"},
        missing_user_values={"day": ["a"], "stay": ["b"]},
    )  # fmt: skip
    assert columns(read(path.read_bytes())) == {
        "day": [DAY, None, datetime(2024, 1, 6)],
        "stay": [180_000, 0, None],
    }


def test_sas_durations_and_a_code_beyond_the_calendar(tmp_path):
    frame = pd.DataFrame({"stay": [180_000.0, 60, 0], "day": [DAYS, 99_999_999.0, DAYS]})
    formats = {"stay": "TIME8", "day": "MONYY7"}
    pyreadstat.write_xport(frame, path := tmp_path / "t.xpt", variable_format=formats)
    assert columns(read(path.read_bytes())) == {"stay": [180_000, 60, 0], "day": [DAY, None, DAY]}


def test_a_scale_with_one_label_for_its_middle_keeps_its_steps():
    run = fitted(INPUTS / "repeated_labels.sav", targets=["y", "q"])
    assert set(run.dataset.table.q.dropna()) == {1, 2, 3, 4, 5}
    assert set(completed(run)["q"]) == set("12345")


def test_codes_that_share_a_label_stay_apart(tmp_path):
    labels = {"job": {1: "Cook", 2: "Other", 3: "Other"}, "ok": {1: "Yes", 2: "No", 9: "No"}}
    pyreadstat.write_sav(
        pd.DataFrame({"job": [1.0, 2, 3], "ok": [1.0, 2, 9]}), path := tmp_path / "t.sav",
        variable_value_labels=labels, missing_ranges={"ok": [9]},
    )  # fmt: skip
    assert columns(read(path.read_bytes())) == {
        "job": ["Cook", "Other (2)", "Other (3)"],
        "ok": ["Yes", "No", None],
    }


def test_new_rows_with_only_a_scale_s_labelled_ends_are_numbers(tmp_path):
    for name, pain in {"old.sav": [1.0, 3, 4, 7], "new.sav": [1.0, 7, 7, 1]}.items():
        frame, labels = pd.DataFrame({"pain": pain, "y": [1.5, 2, 4, 3]}), {1: "none", 7: "worst"}
        pyreadstat.write_sav(frame, tmp_path / name, variable_value_labels={"pain": labels})
    dataset = load_dataset(tmp_path / "old.sav", targets="y")
    assert columns(read_new_rows(dataset.schema, tmp_path / "new.sav"))["pain"] == [1, 7, 7, 1]


def test_an_old_stata_file_asks_for_its_encoding_and_passes_it_to_new_rows():
    path = INPUTS / "cyrillic.dta"
    assert "set the option 'encoding'" in read(path.read_bytes()).notes[0]
    dataset = load_dataset(path, targets="x", encoding="cp1251")
    assert dataset.table.city.tolist() == ["Москва", "Казань"] * 2
    assert read_new_rows(dataset.schema, path).table.city.tolist() == ["Москва", "Казань"] * 2


@pytest.mark.parametrize(
    ("write", "encoding", "word"),
    [("write_sav", "cp1251", "Москва"), ("write_xport", "latin_1", "Málaga")],
)
def test_the_encoding_of_spss_and_sas_files(tmp_path, write, encoding, word):
    getattr(pyreadstat, write)(pd.DataFrame({"city": ["QQQQQQ", "Oslo"]}), path := tmp_path / "t")
    content = path.read_bytes().replace(b"QQQQQQ", word.encode(encoding))
    with pytest.raises(DataError, match="Set the option 'encoding'"):
        read(content)
    assert columns(read(content, encoding=encoding))["city"] == [word, "Oslo"]


SINGLE = np.array([[-999.9, 1.5], [2.1, 99_999_999], [3.1, 4]], np.float32)
SINGLE_SOURCES = {
    "DataFrame": lambda options: read_frame(pd.DataFrame(SINGLE), ReadOptions(**options)),
    "nullable": lambda o: read_frame(pd.DataFrame(SINGLE, dtype="Float32"), ReadOptions(**o)),
    "Arrow": lambda o: read_frame(pd.DataFrame(SINGLE, dtype="float[pyarrow]"), ReadOptions(**o)),
    "npy": lambda options: read(written(np.save, SINGLE), **options),
    "MATLAB": lambda options: read(matlab5(a=SINGLE), **options),
}


@pytest.mark.parametrize("source", SINGLE_SOURCES)
def test_codes_for_a_gap_match_in_single_precision(source):
    reading = SINGLE_SOURCES[source]({"missing": [-999.9, 99_999_999]})
    assert reading.table.isna().to_numpy().tolist() == [[1, 0], [0, 1], [0, 0]]
    assert "'-999.9' in row 1" in " ".join(reading.notes)


def test_a_code_in_single_precision_is_named_and_then_filled():
    path = INPUTS / "float32.parquet"
    assert "the code -999.9 in 4 rows" in " ".join(load_dataset(path, targets=["z", "y"]).notes)
    run = fitted(path, targets=["z", "y"], missing=[-999.9])
    is_code = pd.read_parquet(path) < -999
    assert run.dataset.table.isna().equals(is_code) and is_code.y.any()
    assert min(map(float, completed(run)["y"])) > -99


def test_a_parquet_file_s_bytes_come_back():
    path = INPUTS / "binary.parquet"
    table = completed(fitted(path, targets=["y1", "y2"]))
    assert list(map(bytes.fromhex, table["geom"])) == pd.read_parquet(path).geom.tolist()
    assert all(table["y2"])


def test_a_parquet_file_s_json_is_text():
    assert columns(read((INPUTS / "json.parquet").read_bytes()))["j"] == ["{}", "[]", None]


KEY = uuid.UUID(int=2**100 + 7)
RECORD = {"name": "Zoë", "sizes": [2**60, None]}
TENSOR = pa.fixed_shape_tensor(pa.int8(), [2])
# By column: its type, a value, what the table has (None if it is not used), and what comes back.
PARQUET_TYPES = {
    "uuid": (pa.uuid(), KEY.bytes, str(KEY), str(KEY)),
    "json": (pa.json_(), '{"a": 1}', '{"a": 1}', '{"a": 1}'),
    "bool8": (pa.bool8(), 1, "True", "True"),
    "decimal": (pa.decimal128(20, 10), Decimal("1e-10"), 1e-10, "0.0000000001"),
    "long decimal": (pa.decimal256(50, 0), Decimal(10**40 + 1), str(10**40 + 1), str(10**40 + 1)),
    "half": (pa.float16(), np.float16(0.5), 0.5, "0.5"),
    "time": (pa.time32("ms"), time(13, 5), 47_100, "13:05:00"),
    "fine time": (pa.time64("ns"), 10**9 + 1, 1.000000001, "00:00:01.000000001"),
    "duration": (pa.duration("ms"), -timedelta(hours=50, seconds=0.5), -180_000.5, "-50:00:00.5"),
    "date": (pa.date32(), date(1500, 1, 2), datetime(1500, 1, 2), "1500-01-02"),
    "text as bytes": (pa.binary(), "Zoë".encode(), "Zoë", "Zoë"),
    "fixed": (pa.binary(2), b"\0\xff", None, "00ff"),
    "large": (pa.large_binary(), b"\0\1", None, "0001"),
    "coded bytes": (pa.dictionary(pa.int8(), pa.binary()), b"\xff", None, "ff"),
    "opaque": (pa.opaque(pa.binary(), "geometry", "gis"), b"\1\xff", None, "01ff"),
    "list": (pa.list_(pa.int16()), list(range(2000)), None, json.dumps(list(range(2000)))),
    "words": (pa.large_list(pa.string()), ["a", "b"], None, '["a", "b"]'),
    "tensor": (TENSOR, [1, 2], None, "[1, 2]"),
    "record": (pa.array([RECORD]).type, RECORD, None, json.dumps(RECORD, ensure_ascii=False)),
    "map": (pa.map_(pa.string(), pa.binary()), [("a", b"\xff")], None, '[["a", "ff"]]'),
}


@pytest.mark.parametrize("writer", ["Arrow", "pandas"])
def test_every_parquet_type_is_read_and_comes_back_whole(tmp_path, writer):
    arrays = {"x": [*range(12)], "y": [None, *(n * 1.5 for n in range(11))]}
    for name, (kind, value, _, _) in PARQUET_TYPES.items():
        # The oldest pyarrow cannot write a gap among tensors.
        gap = value if name == "tensor" else None
        stored = pa.array([value, gap] * 6, getattr(kind, "storage_type", kind))
        arrays[name] = kind.wrap_array(stored) if hasattr(kind, "wrap_array") else stored
    table, path = pa.table(arrays), tmp_path / "t.parquet"
    if writer == "pandas":
        table = pa.Table.from_pandas(table.to_pandas(types_mapper=pd.ArrowDtype))
    pq.write_table(table, path, row_group_size=5)
    run = fitted(path, targets="y", features="x")
    table, back = columns(run.dataset), completed(run)
    assert back == completed(saved(run, tmp_path), path)
    for name, (_, _, value, text) in PARQUET_TYPES.items():
        assert table.get(name, [None] * 12) == [value, None] * 6, name
        assert back[name] == [text, text * (name == "tensor")] * 6, name


@pytest.mark.parametrize("kind", ["json", "list", "fixed", "view"])
def test_a_long_value_in_every_row_is_refused_in_any_type(kind):
    long = "a" * 10**5
    one = {
        "json": pa.array([long], pa.json_()),
        "list": pa.array([[long]]),
        "fixed": pa.array([long.encode()], pa.binary(len(long))),
        "view": pa.array([long], pa.string_view()),
    }[kind]
    table = pa.table({"a": pa.chunked_array([one] * 11_000)})
    with pytest.raises(DataError, match="expands to more than the limit"):
        read(written(lambda file: pq.write_table(table, file)))


def test_a_data_frame_s_bytes_arrays_and_times_come_back():
    frame = pd.DataFrame({"x": range(6), "y": [None, 1, 2, 3, 5, 4]})
    frame = frame.assign(raw=b"\xff\0", word=b"clay", at=time(7, 30), long=[np.arange(2000)] * 6)
    run = fitted(frame, targets="y", features=["x", "at"])
    first = {name: cells[0] for name, cells in completed(run).items()}
    assert (first["raw"], first["word"], first["at"]) == ("ff00", "clay", "07:30:00")
    assert (json.loads(first["long"]), run.dataset.table["at"][0]) == ([*range(2000)], 27_000)


@pytest.mark.parametrize(("kind", "display"), [("sav", "N4"), ("dta", "%04.0f"), ("xport", "Z4.")])
def test_an_identifier_keeps_the_zeros_that_it_is_shown_with(tmp_path, kind, display):
    x = np.arange(20.0) ** 2
    table = pd.DataFrame({"id": np.arange(7.0, 27), "x": x, "y": 2 * x})
    write = getattr(pyreadstat, f"write_{kind}")
    write(table, tmp_path / "t", variable_format={"id": display})
    run = fitted(tmp_path / "t", targets="y")
    assert completed(run)["id"][0] == run.predict()["id"][0] == "0007"
    assert load_dataset(tmp_path / "t", targets="y", features="id").table["id"][0] == 7
