"""The user's table comes back as theirs, and new rows are read as the training file was."""

import csv
import io
import re
import runpy
import sys
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from mtlcore import export_results, load_dataset, load_model, run_study
from mtlcore.cli import main
from mtlcore.data.loading import open_upload
from mtlcore.io.table import ReadOptions
from mtlcore.results.predictions import prediction_files
from mtlcore.study.model_file import model_to_bytes
from tests.inputs import AGREEMENT, CASES, INPUTS, TRIAL
from tests.readers.test_round_trips import seeded
from tests.readers.writers import workbook, written

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RIDGE = {"method": "ridge"}


def files_of(dataset, new_rows=None, **options):
    study = {"method": "fsic"} if dataset.roles.predictions else RIDGE
    run = run_study(study, dataset)
    return prediction_files(run, run.predictions(new_rows, options=options))


def upload(content, **roles):
    return open_upload("table", content, ReadOptions()).with_choices(roles)


def records(content, separator=","):
    return list(
        csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=separator)
    )


def changes(before, after):
    """By row and column, from 0, what stands in the cells that differ."""
    assert list(map(len, before)) == list(map(len, after))
    return {
        (i, j): new
        for i, rows in enumerate(zip(before, after, strict=True))
        for j, (old, new) in enumerate(zip(*rows, strict=True))
        if old != new
    }


# How a target is written from a number between 0 and 1, and what a filled cell must look like.
STYLES = [
    (lambda v: f"{100 * v:.1f}%", r"-?\d+\.\d%"),
    (lambda v: f"${1000 + 9000 * v:,.2f}", r"-?\$(\d+,)?\d{3}\.\d\d"),
    (lambda v: f"{10 * v - 5:.2f} kg", r"-?\d+\.\d\d kg"),
    (lambda v: f"{v + 1:.2e}", r"-?\d\.\d\de[-+]\d\d"),
    (lambda v: f"{50 * v:.0f}", r"-?\d+"),
    (lambda v: f"{v:.4f}" if v > 0.2 else "<0.2", r"-?\d\.\d{4}"),
    (lambda v: "Yes" if v > 0.5 else "No", "Yes|No"),
    (lambda v: "+" if v > 0.5 else "-", "[-+]"),
    (lambda v: AGREEMENT[int(4.99 * v)], "|".join(AGREEMENT)),
]
OTHERS = [
    ["1.1", "1.10", "1010B", "007", "1e3", "NA", "", " 12 "],
    ["Zoë", 'say "hi"', "a, b", "x;y", "two\nlines", "Clay", "clay", "<b>x</b>", "n/a"],
    ["31/01/2024", "1/2/2024", ""],
    ["1", "2", "-999", "5+", "ND", "?"],
]


@seeded(60)
@given(st.data())
def test_any_table_comes_back_with_every_given_cell_unchanged(data):
    def choose(*choices):
        return data.draw(st.sampled_from(choices))

    random, n = np.random.default_rng(choose(*range(20))), choose(24, 37)
    separator, gap, styles = (
        choose(",", ";", "\t", "|"),
        choose("", "NA", "?"),
        [choose(*STYLES) for _ in "ab"],
    )
    marks = str.maketrans(".,", choose(".,", ",."))
    x, is_gap = random.permutation(n) / n, random.random((n, 2)) < 0.2
    others = [random.choice(choose(*OTHERS), n).tolist() for _ in "pq"]
    rows = [
        [others[0][i], f"{x[i]:.2f}".translate(marks), others[1][i]]
        + [gap if is_gap[i, t] else styles[t][0](x[i]).translate(marks) for t in (0, 1)]
        for i in range(n)
    ]
    table = [["code", " x", "remark", "a", "b"], *choose([], [["-", "-", "-", "-", "-"]]), *rows]
    table.insert(choose(3, 9), choose([], [""] * 5, ["# checked"]))
    table = [*choose([], [["Trial results"], []]), *table, *choose([], [[], ["Source: our lab"]])]
    text = io.StringIO()
    quoting, end = choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), choose("\n", "\r\n")
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end).writerows(table)
    content = text.getvalue().encode(choose("utf-8", "utf-8-sig", "utf-16"))

    files = files_of(upload(content, targets=["a", "b"], features="x", identifiers="code"))
    changed = changes(table, records(files["completed.csv"](), separator))
    lines = [line for line, row in enumerate(table) if any(row is each for each in rows)]
    assert set(changed) == {(lines[i], 3 + t) for i, t in np.argwhere(is_gap)}
    assert all(
        re.fullmatch(styles[j - 3][1], cell.translate(marks)) for (_, j), cell in changed.items()
    )
    assert records(files["completed_cells.csv"](), separator)[1:] == [
        [str(lines.index(i) + 1), "ab"[j - 3], gap, cell, str(i + 1)]
        for (i, j), cell in sorted(changed.items())
    ]


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith(".csv")])
def test_each_input_comes_back(name):
    before = records((INPUTS / name).read_bytes())
    dataset = load_dataset(INPUTS / name, **CASES[name][0])
    changed = changes(before, records(files_of(dataset)["completed.csv"]()))
    assert {before[i][j] for i, j in changed} <= {""}
    has_gaps = name in ("dotted_ids.csv", "smiles_assays.csv", "house_predictions.csv")
    assert bool(changed) == has_gaps


def test_a_number_typed_in_full_width_does_not_upset_its_column_style():
    rows = "".join(f"{i},{i}.25\n" for i in range(2, 30))
    files = files_of(upload(f"x,y\n0,０．１３\n1,\n{rows}".encode(), targets="y", features="x"))
    _, typed, filled, *_ = records(files["completed.csv"]())
    assert typed[1] == "０．１３" and re.fullmatch(r"\d\.\d\d", filled[1])


def test_filled_cells_are_the_exported_predictions_rounded(tmp_path):
    run = run_study({}, load_dataset(INPUTS / "dotted_ids.csv", **TRIAL))
    export_results(run, tmp_path)
    filled = run.fill()
    completed, classes = (
        pd.read_csv(tmp_path / f"{name}.csv", dtype={"sample_id": str})
        for name in ("completed", "classes")
    )
    assert completed.sample_id.equals(filled.sample_id) and "1.10" in set(filled.sample_id)
    assert (completed.height - filled.height).abs().max() <= 0.005
    assert (completed.moisture.str[:-1].astype(float) - 100 * filled.moisture).abs().max() <= 0.05
    assert completed.survived.equals(classes.survived)


def test_a_workbook_keeps_its_rows_and_colours_the_filled_cells():
    book = openpyxl.load_workbook(INPUTS / "rerun_ids.xlsx")
    sheet = book.active
    sheet.insert_cols(1)
    sheet["C2"].value, sheet["C2"].data_type = "=1+1", "s"
    for cell in sheet["I"][1:]:
        cell.number_format = "0.0%" if cell.value else "General"
    book.create_sheet("Notes")["A1"] = "Keep me"
    files = files_of(upload(written(book.save), **TRIAL))
    done = openpyxl.load_workbook(io.BytesIO(files["completed.xlsx"]()))
    changed = changes(list(sheet.values), list(done.active.values))
    gaps = {(c.row - 1, c.column - 1) for row in sheet["G:J"] for c in row if c.value is None}
    assert set(changed) == {(i, j) for i, j in gaps if i != 101}
    coloured = [c for row in done.active for c in row if c.fill.fill_type]
    assert {(c.row - 1, c.column - 1) for c in coloured} == set(changed)
    assert {(c.data_type, c.number_format) for c in coloured if c.column == 9} == {("n", "0.0%")}
    assert {c.value for c in coloured if c.column == 10} == {"Yes", "No"}
    assert (done["Notes"]["A1"].value, done.active["C2"].data_type) == ("Keep me", "s")
    lines = records(files["completed.csv"]())
    assert (len(lines), any(lines[101]), lines[1][2]) == (202, False, "'=1+1")


@pytest.mark.parametrize("kind", ["xls", "ods", "xlsx"])
def test_every_kind_of_workbook_comes_back_with_its_types(kind):
    rows = [[], [None, "x", "ok", "n"], *([None, i * i / 8, i > 9, 2 * i] for i in range(20))]
    rows[20][2:] = None, None
    files = files_of(upload(workbook(kind, data=rows), targets=["ok", "n"]))
    done = list(openpyxl.load_workbook(io.BytesIO(files["completed.xlsx"]()))["data"].values)
    assert done[3] == (None, 0.125, False, 2)
    assert done[20][2] is True and isinstance(done[20][3], int)


def test_a_workbook_past_the_limit_comes_back_as_csv_and_says_so(monkeypatch):
    monkeypatch.setattr("mtlcore.base.limits.MOST_COMPLETED_WORKBOOK_BYTES", 1000)
    dataset = load_dataset(INPUTS / "rerun_ids.xlsx")
    assert "completed.csv alone" in dataset.notes[0]
    assert {"completed.csv", "completed.xlsx"} & set(files_of(dataset)) == {"completed.csv"}


def test_durations_are_filled_as_durations():
    book = openpyxl.Workbook()
    for row in [
        ["x", "took"],
        *([i * i, timedelta(hours=i * i) if i != 6 else None] for i in range(1, 20)),
    ]:
        book.active.append(row)
    files = files_of(upload(written(book.save)))
    assert re.fullmatch(r"3[56]:\d\d:\d\d", records(files["completed.csv"]())[6][1])
    cell = openpyxl.load_workbook(io.BytesIO(files["completed.xlsx"]())).active["B7"]
    assert abs(cell.value - timedelta(hours=36)) < timedelta(hours=1)


def test_formulas_stay_text_and_strays_stay_but_declared_codes_are_filled():
    rows = [f"w{i},{i * i},{-2.5 * i * i}" for i in range(30)]
    rows[1:5] = "=cmd(),1,-2.5", "-2+3,4,broken", "@x,9,-999.0", "+a,16,-40.0"
    content = "\n".join(["id,x,y", *rows]).encode()
    dataset = open_upload("t", content, ReadOptions(missing=[-999])).with_choices({})
    changed = changes(records(content), records(files_of(dataset)["completed.csv"]()))
    assert float(changed.pop((4, 2))) == pytest.approx(-22.5, abs=2)
    assert list(changed.values()) == ["'=cmd()", "'-2+3", "'@x", "'+a"]


@pytest.mark.parametrize("top", ["sep=;\nid;x;y", '"x";"y"'])
def test_other_programs_first_lines_come_back(top):
    content = "\n".join([top, *(f"r{i};{i * i};{2 * i * i}" for i in range(20))]).encode()
    dataset = upload(content)
    assert records(files_of(dataset)["completed.csv"](), ";") == records(content, ";")
    new = records(files_of(dataset, b'"x";"z"\n"r1";4;1\n"r2";9;1\n')["completed.csv"](), ";")
    assert new[:2] == [["", "x", "z", "y"], ["r1", "4", "1", "8"]]


def test_a_frame_comes_back_with_its_index_and_its_types_as_text():
    table = pd.DataFrame(
        {"x": np.arange(20) ** 2, "y": np.arange(20) ** 2 * 1.5}, [f"r{i}" for i in range(20)]
    )
    table = table.assign(when=pd.Timestamp("2024-01-02 03:00", tz="Europe/Paris"), ok=True)
    table.loc["r3", "y"] = np.nan
    lines = records(files_of(load_dataset(table, targets="y", features="x"))["completed.csv"]())
    assert lines[0] == ["index", "x", "y", "when", "ok"]
    assert lines[2] == ["r1", "1", "1.5", "2024-01-02 03:00:00+01:00", "True"]
    assert float(lines[4][2]) == pytest.approx(13.5, abs=1)


def test_new_rows_get_the_targets_in_the_training_style_from_a_model_file_too(tmp_path):
    run = run_study(RIDGE, load_dataset(INPUTS / "dotted_ids.csv", **TRIAL))
    (tmp_path / "model.mtl").write_bytes(model_to_bytes(run))
    new = b"Sample_ID;soil;visit;age;dose;batch;height\n7.10;SAND;2022-01-01;50;4,5;2;\n"
    texts = [
        prediction_files(each, each.predictions(new))["completed.csv"]()
        for each in (run, load_model(tmp_path / "model.mtl"))
    ]
    names, row = records(texts[0], ";")
    assert names[6:] == ["height", "yield_kg", "moisture", "survived"] and texts[0] == texts[1]
    assert re.fullmatch(r"7.10;SAND;[^a-z]+;\d+,\d\d;\d+,\d;\d+,\d%;(Yes|No)", ";".join(row))


@pytest.mark.parametrize(
    ("written", "given", "filled"),
    [
        ("{:.2f}", "3", "1.85"),
        ("{:.2f}", "3.000", "1.850"),
        ("{:.2f}", "3e0", "1.85"),
        ("{:.2e}", "3", "1.85e+00"),
        ("{:.0%}", "3", "1.85"),
    ],
)
def test_one_given_value_does_not_round_the_fills_of_new_rows(tmp_path, written, given, filled):
    rows = "".join(f"{x},{written.format(0.37 * x)}\n" for x in range(-13, 14, 2))
    (tmp_path / "t.csv").write_text(f"x,y\n{rows}")
    run = run_study(RIDGE, tmp_path / "t.csv")
    predictions = run.predictions(f"x,y\n8,{given}\n5,\n".encode())
    completed = prediction_files(run, predictions)["completed.csv"]()
    assert records(completed, ",")[1:] == [["8", given], ["5", filled]]


@pytest.fixture(scope="module")
def orders():
    roles = {"targets": "sales", "task_column": "site", "missing": [-999]}
    return run_study({}, load_dataset(INPUTS / "orders.csv", **roles))


@pytest.mark.parametrize("options", [{}, {"date_order": "day first"}, {"missing": ["x"]}])
def test_an_override_leaves_the_other_options_in_force(orders, options):
    predictions = orders.predictions(INPUTS / "orders_new.csv", options=options)
    assert predictions.table.sales[1] == pytest.approx(239, abs=15)
    assert predictions.reading.table.day[0] == pd.Timestamp("2024-04-03")


def test_a_frame_of_new_rows_follows_the_training_file(orders):
    frame = pd.read_csv(INPUTS / "orders_new.csv")
    pd.testing.assert_frame_equal(orders.predict(frame), orders.predict(INPUTS / "orders_new.csv"))


def test_the_decimal_mark_holds_until_new_rows_show_their_own(tmp_path):
    flags = ["--decimal", "comma", "--method", "ridge", "--out", str(tmp_path)]
    assert CliRunner().invoke(main, ["fit", str(INPUTS / "incomes.tsv"), *flags]).exit_code == 0
    arguments = [
        tmp_path / "model.mtl",
        INPUTS / "incomes_new.tsv",
        "--header=1",
        "-o",
        tmp_path / "new",
    ]
    assert CliRunner().invoke(main, ["predict", *map(str, arguments)]).exit_code == 0
    found = pd.read_csv(tmp_path / "new" / "completed.csv", sep="\t").y1
    assert list(found) == pytest.approx([500, 800], abs=10)
    model = load_model(tmp_path / "model.mtl")
    assert model.predict(b"id,income,rooms\nN1,50000.5,3\n").y1[0] == pytest.approx(500, abs=10)


def test_a_csv_serves_a_model_of_a_workbook_with_a_sheet_and_a_header_row():
    rows = [["Trial"], ["x", "y"], *([i * i, 2 * i * i] for i in range(20))]
    options = ReadOptions(sheet="b", header=2)
    dataset = open_upload(
        "t", workbook("xlsx", a=[["p", "q"], [1, 2]], b=rows), options
    ).with_choices({})
    for content in (b"x\n10\n20\n", workbook("xlsx", other=[["x", "z"], [10, 1], [20, 1]])):
        assert list(run_study(RIDGE, dataset).predict(content).y) == pytest.approx([20, 40], abs=1)


def test_new_rows_keep_the_training_files_detection_limit():
    run = run_study(RIDGE, load_dataset(INPUTS / "nd.csv", targets="lead", below_limit="limit"))
    new = b"ph,temp,nitrate\n7,10,ND\n7,10,2.0\n"
    assert list(run.predictions(new).reading.table.nitrate) == [0.71, 2]


def test_codes_in_new_rows_mean_what_they_did_in_spss(tmp_path):
    age = np.random.default_rng(0).integers(20, 60, 40).astype(float)
    table = pd.DataFrame({"age": [99, *age[1:]], "smokes": 1.0 + (age > 40)})
    labels = {"smokes": {1: "No", 2: "Yes"}}
    pyreadstat.write_sav(
        table, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={"age": [99]}
    )
    (tmp_path / "m.mtl").write_bytes(model_to_bytes(run_study(RIDGE, tmp_path / "t.sav")))
    model = load_model(tmp_path / "m.mtl")
    predictions = model.predictions(b"age,smokes\n99,1\n55,\n")
    assert predictions.known[0, 0] == 0 and np.isnan(predictions.reading.table.age[0])
    assert records(prediction_files(model, predictions)["completed.csv"]())[1:] == [
        ["99", "1"],
        ["55", "2"],
    ]


def test_a_workbook_of_new_rows_gets_decimal_points():
    content = "x;y\n" + "".join(
        f"{i * i},5;{1000 + i * i:,}\n".replace(";1,", ";1.") for i in range(20)
    )
    new = workbook("xlsx", rows=[["x", "z"], [9.5, 1], [4.5, 1]])
    assert records(files_of(upload(content.encode()), new)["completed.csv"]())[1][2] == "1009"


def test_the_script_repeats_an_override(orders, tmp_path, monkeypatch):
    options = {"new_rows": INPUTS / "orders_new.csv", "new_rows_options": {"date_order": "mdy"}}
    export_results(orders.with_settings(method="ridge"), tmp_path, **options)
    flags = [INPUTS / "orders.csv", "--predict", options["new_rows"], "--out", tmp_path / "again"]
    monkeypatch.setattr(sys, "argv", ["reproduce.py", *map(str, flags)])
    runpy.run_path(str(tmp_path / "reproduce.py"))
    for name in ("predictions.csv", "completed.csv"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / name).read_bytes()


def test_precise_targets_are_predicted_as_well_as_alone():
    dataset = load_dataset(INPUTS / "precise_targets.csv", targets=-3)
    auto, ridge = (
        run_study({"method": m}, dataset).results().errors(m)[0] for m in ("auto", "ridge")
    )
    assert (auto < 1.15 * ridge).all()
