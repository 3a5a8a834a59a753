import gzip
import io
import zipfile
from datetime import datetime

import numpy as np
import pytest

from mtlcore.base.errors import DataError
from mtlcore.base.paths import APP_ROOT
from mtlcore.io.reading import read_file, read_table
from mtlcore.io.table import ReadOptions
from tests.readers.writers import columns, read

CLEAN = "name,x,y\nann,1.5,10\nbob,-2.25,20\ncy,3,1200\n"
TABLE = {"name": ["ann", "bob", "cy"], "x": [1.5, -2.25, 3], "y": [10, 20, 1200]}
FORMS = {
    "decimal comma": "name;x;y\nann;1,5;10\nbob;-2,25;20\ncy;3;1.200\n",
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "aligned": "name    x     y\nann   1.5    10\nbob -2.25    20\ncy      3  1200\n",
    "NumPy": "# " + CLEAN.replace(",", " "),
    "one unit": CLEAN.replace("ann", ",-,kg\nann"),
    "padded quotes": CLEAN.replace(",", ", ").replace("1.5", '"1.5"'),
    "title": "Results, by far the best\n\n" + CLEAN,
    "details": "Exported,2024-01-31\nBy,me\n\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN.replace("bob", "# checked\nbob"),
    "groups": ",Measured,\n" + CLEAN,
    "units": CLEAN.replace("ann", ",kg,cm\nann"),
    "total": CLEAN + "Total,2.25,1230\n\nSource: our survey\n",
    "blanks": "\n,,,,\n" + "".join(f",{line},\n\n" for line in CLEAN.split()),
    "joined": CLEAN.replace("cy", "name,x,y\ncy"),
    "sep line": "sep=|\r\n" + CLEAN.replace(",", "|"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "accounts": CLEAN.replace("-2.25", "($2.25)").replace("1.5", "$1.5"),
    "typography": CLEAN.replace("-", "−").replace("1200", "1\u202f200").replace("10", "１０"),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_give_the_clean_table(form):
    assert columns(read(FORMS[form])) == TABLE


def test_a_word_for_a_gap_leaves_the_other_cells_whole():
    """Before pyarrow 24, `if_else` on a sliced array turned their last bytes into zeros."""
    found = columns(read("id,dose,site\n1,1.5,north\n2,NA,NA\n3,2.5,south\n"))
    assert (found["dose"], found["site"]) == ([1.5, None, 2.5], ["north", None, "south"])


@pytest.mark.parametrize("form", ["title", "units", "total", "blanks", "joined", "thousands"])
def test_what_is_changed_is_noted(form):
    assert read(CLEAN).notes == ()
    assert read(FORMS[form]).notes


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("utf-8-sig", "Zoë"),
        ("utf-16", "家"),
        ("utf-32", "Zoë"),
        ("utf-8", "✓✓✓ ≤€"),
        ("cp1252", "Größe €"),
        ("cp1252", "São Paulo at 5 °C"),
    ],
)
def test_encodings(encoding, word):
    assert read(CLEAN.replace("ann", word).encode(encoding)).table["name"][0] == word


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("name", ["#", "% done", "°C", "€"])
def test_signs_do_not_change_the_encoding(encoding, name):
    assert columns(read(f"{name},é\n1,2\n".encode(encoding))) == {name: [1], "é": [2]}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["7.1%", "50 %", "0"], [0.071, 0.5, 0]),
        (["12 kg", "3.5 kg", "n/a"], [12, 3.5, None]),
        (["1 day", "2 days", "3 days"], [1, 2, 3]),
        (["inf", "-Inf", "1e3"], [np.inf, -np.inf, 1000]),
        (["1", "#DIV/0!", "-"], [1, None, None]),
        (["007", "12", "NA"], ["007", "12", None]),
        (["9007199254740993", "1", "2"], ["9007199254740993", "1", "2"]),
        (["yes", "No", "no"], ["yes", "no", "no"]),
        (["none", "low", "NA"], ["none", "low", None]),
        (["", "", ""], [None, None, None]),
        (["31/01/24", "01/02/24", ""], [datetime(2024, 1, 31), datetime(2024, 2, 1), None]),
        (["1/31/2024 1:05 PM", "", ""], [datetime(2024, 1, 31, 13, 5), None, None]),
        (["01.02.2024", "3 Feb 2024", ""], [datetime(2024, 2, 1), datetime(2024, 2, 3), None]),
        (["2024-01-02T03:00+02:00", "", ""], [datetime(2024, 1, 2, 1), None, None]),
    ],
)
def test_cells(cells, values):
    assert columns(read("k,v\n" + "".join(f"1,{cell}\n" for cell in cells)))["v"] == values


def test_a_stray_word_becomes_a_gap_with_a_note():
    reading = read(CLEAN.replace("-2.25", "broken"))
    assert columns(reading)["x"] == [1.5, None, 3]
    assert reading.notes == ("Column 'x': among its numbers, a gap stands for 'broken' in row 3.",)


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        (
            "k;v\n1;1.234\n2;5.678",
            "'v'.*'1.234' in row 2.*'decimal'",
            {"decimal": ","},
            [1234, 5678],
        ),
        ("k;v\n1;1,234\n2;5,678", "'decimal'", {"decimal": ","}, [1.234, 5.678]),
        ("k,v\n1,01/02/2024", "'date order'", {"date_order": "mdy"}, [datetime(2024, 1, 2)]),
        ("k,v\n1,1\n1,a\n1,2\n1,b", "'a' in row 3", {"as_text": "v"}, ["1", "a", "2", "b"]),
        ("k,v\n1,1\n1,a\n1,2\n1,b", "'as numbers'", {"as_numbers": ["v"]}, [1, None, 2, None]),
        (
            "k,v\n1,1\n1,a\n1,-9.0\n1,a",
            "'missing'",
            {"missing": ["a", "-9"]},
            [1, None, None, None],
        ),
        ("v,1,2\na,3,1\nb,2,2", "'header' to 1", {"header": 1}, ["a", "b"]),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(text, message, options, values):
    with pytest.raises(DataError, match=message):
        read(text)
    assert columns(read(text, **options))["v"] == values


def test_names_survive():
    reading = read('<b>x</b>,=1+1,"a ""b""","two\nlines",1,2,10,a,a\n' + "0.5," * 8 + "1\n")
    assert list(reading.table) == [
        *("<b>x</b>", "=1+1", 'a "b"', "two\nlines", "1", "2", "10", "a", "a (2)")
    ]
    assert list(read("id,1,2,10\na,0.5,0.1,0.2\nb,0.4,0.3,0.1\n").table) == ["id", "1", "2", "10"]


def test_numbers_as_names():
    assert list(read("1,2,10\n" + "0.5,0.1,0.2\n" * 5).table) == ["1", "2", "10"]
    assert list(read("land,2019,2020\nA,1000,5000\nB,3000,10\n").table) == ["land", "2019", "2020"]


def test_no_header():
    assert columns(read("1;2,5\n3;4,5\n")) == {"column 1": [1, 3], "column 2": [2.5, 4.5]}
    assert len(read("a,1.5\nb,2.5\n").table) == 2


@pytest.mark.parametrize("header", [",x,y", '"x","y"'])
def test_a_saved_index_is_an_identifier(header):
    reading = read(f"{header}\n1,0.5,2\n2,1.5,3\n3,2.5,4\n")
    assert columns(reading) == {"index": [1, 2, 3], "x": [0.5, 1.5, 2.5], "y": [2, 3, 4]}
    assert reading.hints.identifiers == ("index",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "dee,1,2,3\n", "Row 5 has 4 fields"),
        ("a,b\n1,5,2\n2,5,3\n", "Row 2 has 3 fields"),
        (CLEAN + "dee,1", "cut off"),
        (CLEAN.replace("20\n", '"20\n'), "Row 3 has a quote"),
        ("a,b\n", "no rows"),
        ("\n \n", "empty"),
        ('[{"a": 1}]', "JSON"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    "option",
    [
        {"separator": "ab"},
        {"decimal": ";"},
        {"encoding": "zlib"},
        {"header": -1},
        {"missing": [None]},
    ],
)
def test_options_are_checked(option):
    with pytest.raises(DataError, match=f"The option '{next(iter(option))}' must be"):
        ReadOptions(**option)


def test_sources(tmp_path):
    (tmp_path / "wrong.xlsx").write_text(CLEAN)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    packed = gzip.compress(CLEAN.encode())
    for source in (tmp_path / "wrong.xlsx", str(tmp_path / "a.zip"), packed, io.BytesIO(packed)):
        assert read_table(source).to_dict("list") == TABLE
    with pytest.raises(DataError, match="cannot be opened"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("file", "shape", "first", "n_numeric"),
    [
        ("anes96.csv", (944, 10), "popul", 10),
        ("flights_by_destination.csv", (9496, 11), "dest", 9),
        ("usda_foods.csv", (5349, 25), "ndb_no", 23),
    ],
)
def test_samples(file, shape, first, n_numeric):
    reading = read_file(APP_ROOT / "sample_data" / file)
    assert (reading.table.shape, reading.table.columns[0], reading.notes) == (shape, first, ())
    assert reading.table.select_dtypes(float).shape[1] == n_numeric
