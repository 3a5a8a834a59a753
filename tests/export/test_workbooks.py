"""A workbook comes back with its blanks filled, and with nothing else changed."""

import io
import re
import shutil
import subprocess
from datetime import time
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import LineChart, Reference
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.table import Table

from mtlcore import DataError, export_results, load_dataset, read_table, run_study
from mtlcore.data.loading import open_upload
from mtlcore.io.table import ReadOptions
from tests.export.test_completed import files_of, records, upload
from tests.inputs import INPUTS
from tests.readers.writers import written

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GAPS = {"C5", "C12", "C30", "D12", "D21"}
SHEET = "xl/worksheets/sheet1.xml"


def parts(content):
    with ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(content, part, change):
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in parts(content).items():
            archive.writestr(name, change(text) if name == part else text)
    return file.getvalue()


def opened(content, **how):
    return openpyxl.load_workbook(io.BytesIO(content), **how)


def cells(book):
    return {
        (sheet.title, cell.coordinate): cell.value
        for sheet in book
        for row in sheet
        for cell in row
        if cell.value is not None
    }


def samples():
    """a and b follow x, and have gaps. The ids are numbers that are shown with four digits."""
    book, random = openpyxl.Workbook(), np.random.default_rng(0)
    (sheet := book.active).title = "data"
    sheet.append(["id", "x", "a", "b"])
    for row, x in enumerate(random.normal(size=40).round(2), 2):
        a, b = (np.array([10 + 2 * x, 5 - x]) + random.normal(0, 0.05, 2)).round(2)
        sheet.append([row + 5, x, a, b])
        sheet[f"A{row}"].number_format = "0000"
    for gap in GAPS:
        sheet[gap] = None
    return book


def add_column(sheet, name, formula):
    sheet.cell(1, column := sheet.max_column + 1, name)
    for row in range(2, 42):
        sheet.cell(row, column, formula.format(row=row, above=row - 1))


@pytest.fixture(scope="module")
def libreoffice(require, tmp_path_factory):
    """Opens a workbook in LibreOffice, and saves it."""
    program = require(shutil.which("soffice"), "LibreOffice is not installed.")
    folder = tmp_path_factory.mktemp("libreoffice")

    def convert(content, kind="xlsx"):
        (folder / "book.xlsx").write_bytes(content)
        flags = f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"
        command = [program, *flags, "--convert-to", kind, "--outdir", "saved", "book.xlsx"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=300)
        return (folder / "saved" / f"book.{kind}").read_bytes()

    return convert


@pytest.fixture(scope="module")
def with_totals():
    book = samples()
    add_column(sheet := book.active, "double x", "=2*B{row}")
    add_column(sheet, "total", "=C{row}+D{row}")
    sheet["D8"] = "=1/0"
    sheet["C15"] = None
    sheet.merge_cells("C14:C15")
    sheet.add_chart(chart := LineChart(), "H2")
    chart.add_data(Reference(sheet, 3, 1, 4, 41), titles_from_data=True)
    summary = book.create_sheet("summary")
    summary.append(["=SUM(data!C2:C41)", "=2*A1", "=SUM(data!B2:B41)"])
    return written(book.save)


def test_libreoffice_recalculates_the_formulas_and_keeps_the_chart(libreoffice, with_totals):
    saved = libreoffice(with_totals)
    done = files_of(upload(saved, targets=["a", "b"]))["completed.xlsx"]()
    before, after = cells(opened(saved)), cells(opened(done))
    assert {cell for _, cell in after.keys() - before.keys()} == GAPS
    assert before.items() <= after.items()
    changed = {name for name, part in parts(done).items() if part != parts(saved)[name]}
    assert changed == {SHEET, "xl/worksheets/sheet2.xml", "xl/styles.xml", "xl/workbook.xml"}
    assert parts(done).keys() == parts(saved).keys()

    again = libreoffice(done)
    book = opened(again, data_only=True)
    sheet, summary = book["data"], book["summary"]
    for row in (5, 12, 21, 30):
        _, x, a, b, _, total = (cell.value for cell in sheet[row])
        assert (a, b) == pytest.approx((10 + 2 * x, 5 - x), abs=0.3)
        assert total == pytest.approx(a + b)
    column = sum(cell.value or 0 for cell in sheet["C"][1:])
    assert (summary["A1"].value, summary["B1"].value) == pytest.approx((column, 2 * column))
    assert (sheet["D8"].value, str(sheet.merged_cells)) == ("#DIV/0!", "C14:C15")
    assert b"lineChart" in parts(again)["xl/charts/chart1.xml"]


@pytest.mark.parametrize("kind", ["xlsx", "ods"])
def test_a_total_over_a_gap_is_not_learned_from_or_passed_on(libreoffice, with_totals, kind):
    saved = libreoffice(with_totals, kind)
    assert upload(saved).roles.targets == ("a", "b")
    dataset = upload(saved, targets=["a", "b"])
    assert dataset.roles.features == ("x", "double x")
    assert "'total' is calculated from a target" in " ".join(dataset.notes)
    assert "gives the answer away" in upload(saved, targets="a", features="total").caveats[0]

    files = files_of(dataset := upload(saved, targets=["a", "b", "total"]))
    assert list(np.flatnonzero(dataset.Y["total"].isna()) + 2) == [5, 8, 12, 21, 30]
    lines = records(files["completed.csv"]())
    assert [row for row, line in enumerate(lines, 1) if not line[5]] == [5, 12, 21, 30]
    assert all(line[4] for line in lines)
    assert (lines[1][0], lines[7][3], lines[14][2]) == ("0007", "#DIV/0!", lines[13][2])
    # Programs that do not calculate, such as pandas, see no outdated result and lose no other.
    table = pd.read_excel(io.BytesIO(files["completed.xlsx"]()), engine="calamine")
    assert list(np.flatnonzero(table["total"].isna()) + 2) == [5, 8, 12, 21, 30]
    assert table["double x"].notna().all()


def rows_that_follow(book, column="f"):
    """The sheet's rows in which a column's formula reads the gaps of a."""
    content = book if isinstance(book, bytes) else written(book.save)
    reading = open_upload("t", content, ReadOptions()).reading
    gaps = {"a": np.flatnonzero(reading.table["a"].isna())}
    return list(reading.written.computed_from(gaps).get(column, np.arange(0)) + 2)


@pytest.mark.parametrize(
    ("formula", "rows"),
    [
        ("=B{row}*$C$2", []),
        ('="C{row}"&LOG10(B{row})', []),
        ("=other!C{row}", []),
        ("=VLOOKUP(B{row},sites,2)+samples[[#This Row],[x]]", []),
        ("=SUM(B{row}:D{row})", [5, 12, 30]),
        ("=$C{row}", [5, 12, 30]),
        ("=C{above}", [6, 13, 31]),
        ("='it''s'!A{row}", [5, 12, 30]),
        ("=samples[[#This Row],[a]]", [5, 12, 30]),
        ("=SUM(samples[[#This Row],[x]:[b]])", [5, 12, 30]),
        ("=SUM(C$2:C{row})", range(5, 42)),
        ("=N(E{above})+C{row}", range(5, 42)),
        ("=B{row}/MAX(C:C)", range(2, 42)),
        ("=SUM(samples[a])", range(2, 42)),
        ("=SUM(amounts)", range(2, 42)),
        ('=INDIRECT("C"&ROW())', range(2, 42)),
    ],
)
def test_references_are_followed(formula, rows):
    book = samples()
    add_column(book.active, "f", formula)
    book.active.add_table(Table(displayName="samples", ref="A1:E41"))
    book.create_sheet("other")
    book.defined_names["sites"] = DefinedName("sites", attr_text="other!$A$1:$C$50")
    book.defined_names["amounts"] = DefinedName("amounts", attr_text="data!$C$2:$C$41")
    helper = book.create_sheet("it's")
    for row in range(2, 42):
        helper[f"A{row}"] = f"=data!C{row}"
    assert rows_that_follow(book) == list(rows)


def test_shared_and_array_formulas_are_followed_into_all_their_cells():
    book = samples()
    add_column(book.active, "e", "=B{row}")
    add_column(book.active, "f", "=C{row}")
    book.active["G1"], book.active["G2"] = "g", ArrayFormula("G2:G41", "=2*C2:C41")

    def as_excel_saves_it(xml):
        xml = xml.replace(b"<f>B2</f>", b'<f t="shared" si="0" ref="E2:F41">B2</f>')
        return re.sub(rb"<f>\w+</f>", b'<f t="shared" si="0"/>', xml)

    content = edited(written(book.save), SHEET, as_excel_saves_it)
    assert (rows_that_follow(content, "e"), rows_that_follow(content)) == ([], [5, 12, 30])
    assert rows_that_follow(content, "g") == list(range(2, 42))


def test_a_merged_value_counts_for_all_its_rows_and_no_formula_or_error_is_filled():
    given = (INPUTS / "merged_and_formulas.xlsx").read_bytes()
    files = files_of(dataset := upload(given, targets=["y1", "y2"]))
    assert list(dataset.Y["y1"][:3]) == [11.11] * 3
    assert "cell D6 and 1 more" in " ".join(dataset.notes)
    assert [line[2] for line in records(files["completed.csv"]())[1:4]] == ["11.11"] * 3
    before, done = cells(opened(given)), opened(files["completed.xlsx"]())
    assert before.items() < cells(done).items()
    assert (done["d"]["D6"].value, str(done["d"].merged_cells)) == ("=1.5+2", "C2:C4")
    listed = {
        f"{'CD'[n == 'y2']}{line}" for _, n, *_, line in records(files["completed_cells.csv"]())[1:]
    }
    assert listed == {cell for _, cell in cells(done).keys() - before.keys()}


def test_a_formula_or_an_error_is_no_blank_to_measure():
    dataset = load_dataset(INPUTS / "merged_and_formulas.xlsx", targets=["y1", "y2"])
    ranked = run_study({"level": 0.99}, dataset).measure_next()
    listed = records(files_of(dataset)["completed_cells.csv"]())[1:]
    assert sorted(zip(ranked["row"], ranked["target"], strict=True)) == [
        (int(row), name) for row, name, *_ in listed
    ]


def test_the_zeros_of_a_program_that_cannot_calculate_are_no_results():
    book = samples()
    book.active["C7"] = "=4.1+3.2"

    def saved_with(result):
        def put(xml):
            return re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>" + result + b"</v>", xml)

        return read_table(edited(written(book.save), SHEET, put))["a"][5]

    assert np.isnan(saved_with(b"0")) and saved_with(b"7.3") == 7.3


def test_a_lookup_across_the_targets_is_still_a_feature(libreoffice):
    book = samples()
    add_column(book.active, "f", "=VLOOKUP(A{row},$A$2:$D$41,2,0)")
    dataset = upload(libreoffice(written(book.save)), targets=["a", "b"])
    assert dataset.features["f"].equals(dataset.features["x"])
    assert "The formulas in 'f' may change" in " ".join(dataset.notes)


def test_an_error_that_is_listed_as_missing_is_filled_unless_a_formula_gives_it():
    book = samples()
    book.active["C7"] = "#N/A"
    for missing, is_filled in ((), False), (["#N/A"], True):
        table = open_upload("t", written(book.save), ReadOptions(missing=missing))
        done = files_of(table.with_choices({"targets": ["a", "b"]}))["completed.xlsx"]()
        assert isinstance(opened(done).active["C7"].value, float) == is_filled


def test_merged_blanks_get_one_value_and_hidden_cells_none():
    book = samples()
    book.active["C12"] = book.active["C13"] = None
    for area in ("C12:C13", "C20:D20"):
        book.active.merge_cells(area)
    files = files_of(upload(written(book.save), targets=["a", "b"]))
    lines, sheet = records(files["completed.csv"]()), opened(files["completed.xlsx"]()).active
    assert float(lines[11][2]) == float(lines[12][2]) == sheet["C12"].value
    assert lines[19][3] == "" and len(sheet.merged_cells.ranges) == 2


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_merged_sites_name_all_their_rows(libreoffice, kind):
    content = (INPUTS / "merged_sites.xlsx").read_bytes()
    content = content if kind == "xlsx" else libreoffice(content, kind)
    dataset = upload(content, targets="y", task_column="site")
    assert dataset.labels.counts.tolist() == [10] * 6
    assert len(opened(files_of(dataset)["completed.xlsx"]()).active.merged_cells.ranges) == 6


@pytest.mark.parametrize("name", ["strict.xlsx", "empty_fill.xlsx"])
def test_a_workbook_that_other_libraries_refuse_keeps_both_sheets(name):
    given = (INPUTS / name).read_bytes()
    done = files_of(upload(given, targets="y"))["completed.xlsx"]()
    assert {name for name, part in parts(given).items() if part != parts(done)[name]} == {
        SHEET,
        "xl/styles.xml",
    }
    before, after = read_table(given), read_table(done)
    assert after["y"].notna().all() and after["note"].equals(before["note"])


def test_cells_without_addresses_are_found_by_their_order():
    book = samples()
    for gap in GAPS:
        book.active[gap].number_format = "0.00"  # So that the blank is written too.
    bare = edited(written(book.save), SHEET, lambda xml: re.sub(rb' r="\w+"', b"", xml))
    found, expected = (
        read_table(files_of(upload(each, targets=["a", "b"]))["completed.xlsx"]())
        for each in (bare, written(book.save))
    )
    assert found.equals(expected) and found.notna().all(axis=None)


def test_a_workbook_with_macros_keeps_them_under_its_own_suffix():
    plain, with_macros = (
        b"openxmlformats-officedocument.spreadsheetml.sheet.main",
        b"ms-excel.sheet.macroEnabled.main",
    )
    content = edited(
        written(samples().save), "[Content_Types].xml", lambda xml: xml.replace(plain, with_macros)
    )
    assert {"completed.xlsx", "completed.xlsm"} & set(files_of(upload(content))) == {
        "completed.xlsm"
    }


def test_new_rows_gain_their_targets_beyond_every_formula():
    dataset = upload(written(samples().save), targets=["a", "b"], features="x")
    book = openpyxl.Workbook()
    for row in (["id", "x"], ["p", 1, "=B2"], ["q", 0]):
        book.active.append(row)
    done = files_of(dataset, written(book.save))["completed.xlsx"]()
    names, first, _ = opened(done, read_only=True).active.values
    assert names == ("id", "x", None, "a", "b") and first[2] == "=B2"
    assert first[3:] == pytest.approx((12, 4), abs=0.1)


def test_clock_times_are_seconds_even_past_a_day_and_are_filled_as_times():
    assert read_table(INPUTS / "times.xlsx")["run"][0] == pytest.approx(0.1526 * 86_400)
    book = openpyxl.Workbook()
    book.active.append(["x", "took"])
    for hours in range(1, 31):
        book.active.append([hours + 0.5, None if hours == 9 else hours / 24])
        book.active.cell(hours + 1, 2).number_format = "h:mm:ss"
    dataset = upload(written(book.save), targets="took")
    assert list(dataset.table["took"][22:25]) == [23 * 3600, 24 * 3600, 25 * 3600]
    filled = opened(files_of(dataset)["completed.xlsx"]()).active["B10"].value
    assert time(8, 55) < filled < time(9, 5)


@pytest.mark.parametrize(
    ("cell", "kind"), [("XFD50000", "xlsx"), ("XFD3", "xlsx"), ("AMJ50000", "ods")]
)
def test_a_stray_cell_is_named(libreoffice, cell, kind):
    book = samples()
    book.active[cell] = "x"
    content = written(book.save)
    with pytest.raises(DataError, match=f"{cell}.*Delete"):
        read_table(content if kind == "xlsx" else libreoffice(content, kind))


@pytest.mark.parametrize(("code", "shown"), [("0000", "0007"), ('"P-"000\\-00', "P-000-07")])
def test_an_identifier_is_in_every_file_as_it_is_shown_and_rows_join(tmp_path, code, shown):
    book = samples()
    for cell in book.active["A"][1:]:
        cell.number_format = code
    add_column(book.active, "noise", "{row}")
    book.active.insert_rows(1, 2)
    book.active["A1"] = "Samples of May"
    book.save(path := tmp_path / "samples.xlsx")
    run = run_study(
        {"method": "joint", "level": 0.99}, load_dataset(path, targets=["a", "b"], features="noise")
    )
    paths = export_results(run, tmp_path / "out")
    tables = {
        path.stem: pd.read_csv(path, dtype={"id": str}, skiprows=2 * (path.stem == "completed"))
        for path in paths
        if path.suffix == ".csv"
    }
    ids = tables["completed"]["id"]
    assert ids[0] == shown
    for name in ("predictions", "intervals", "measure_next"):
        assert len(tables[name]) and list(tables[name]["id"]) == list(ids[tables[name]["row"] - 1])
    joined = tables["completed_cells"].merge(tables["predictions"], on="row")
    assert len(joined) == len(GAPS)
    for each in joined.itertuples():
        assert each.filled == pytest.approx(getattr(each, each.column), abs=0.005)
        assert f"{'CD'[each.column == 'b']}{each.line - 2}" in GAPS


def test_a_feature_that_is_shown_with_zeros_is_still_a_number():
    dataset = upload(written(samples().save), targets="a", features=["id", "x"])
    assert dataset.table["id"][0] == 7
