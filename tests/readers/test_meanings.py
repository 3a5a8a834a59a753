"""Units, rows of statistics, and words that look alike or look like a gap."""

import numpy as np
import pandas as pd
import pytest

from mtlcore import DataError, load_dataset
from mtlcore.data.loading import open_upload
from mtlcore.data.new_rows import read_new_rows
from mtlcore.io.table import ReadOptions
from tests.inputs import INPUTS
from tests.readers.test_typed_files import completed, fitted, saved
from tests.readers.writers import columns, read

TARGETS = ["waist", "sbp"]


def table_of(cells, name="v"):
    return f"{name},y\n" + "".join(f"{cell},{n}.5\n" for n, cell in enumerate(cells))


def trained_on(content):
    return open_upload("t", content.encode(), ReadOptions()).with_choices({"targets": ["y"]})


@pytest.mark.filterwarnings("ignore:.*was taken off")
def test_pounds_are_not_taken_for_kilograms(tmp_path):
    run = fitted(INPUTS / "kilograms.csv", targets=TARGETS)
    for model in (run, saved(run, tmp_path)):
        with pytest.raises(DataError, match=r"'weight' is in 'lb' .*170\.4 lb.* was in 'kg'"):
            model.predict(INPUTS / "kilograms_new_in_pounds.csv")
        with pytest.raises(DataError, match=r"'waist' is in 'in' .* was in 'cm'"):
            model.predict(pd.DataFrame({"weight": [70], "age": [40], "waist": ["36 in"]}))
        spellings = pd.DataFrame({"weight": ["70", "70kg", "70 KG", "70 kilos"], "age": 40})
        assert model.predict(spellings).waist.nunique() == 1


@pytest.mark.parametrize(
    ("name", "then", "now", "message"),
    [
        ("v", "${}", ["€5"], r"in '€' .* was in '\$'"),
        ("v", "{} USD", ["5 EUR"], "in 'EUR' .* was in 'USD'"),
        ("v", "{}°C", ["41°F"], "in '°F' .* was in '°C'"),
        ("v", "{} MW", ["5 mW"], "in 'mW' .* was in 'MW'"),
        ("v", "{} mg/dL", ["<5 mmol/L"], "in 'mmol/L' .* was in 'mg/dL'"),
        ("v", "{}kg", ["5kg"] * 30 + ["11lb"], "in 'lb' .*row 32.* was in 'kg'"),
        ("mass_kg", "{}", ["11 lb"], "in 'lb' .* was in 'kg'"),
        ("v", "{}%", ["12"], "Add the '%'"),
        ("v", "{}", ["12%"], "Take the '%' off"),
    ],
)
def test_new_rows_in_another_unit_are_refused(name, then, now, message):
    dataset = trained_on(table_of([then.format(n) for n in range(10, 16)], name))
    with pytest.raises(DataError, match=message):
        read_new_rows(dataset.schema, table_of(now, name).encode())


@pytest.mark.parametrize(
    ("then", "now", "value"),
    [
        ("${}", "5 USD", 5),
        ("{} µg/l", "5 ug/L", 5),
        ("{} days", "1 day", 1),
        ("{}%", "0.12", 0.12),
        ("0.{}", "12%", 0.12),
    ],
)
def test_new_rows_may_spell_their_unit_otherwise(then, now, value):
    dataset = trained_on(table_of([then.format(n) for n in range(10, 16)]))
    assert columns(read_new_rows(dataset.schema, table_of([now]).encode()))["v"] == [value]


def test_a_row_of_units_is_compared_too():
    content = "v,y\n({}),cm\n1,2\n2,5\n3,4\n"
    dataset = trained_on(content.format("kg"))
    assert len(read_new_rows(dataset.schema, content.format("KG").encode()).table) == 3
    with pytest.raises(DataError, match=r"in 'lb' .* was in 'kg'"):
        read_new_rows(dataset.schema, content.format("lb").encode())


@pytest.mark.parametrize("forms", [["{} kg", "{} lb"], ["${}", "€{}", "£{}"]])
def test_a_column_in_several_units_is_refused(forms):
    first, second = (form.replace("{}", "").strip() for form in forms[:2])
    with pytest.raises(DataError) as raised:
        read(table_of([forms[n % len(forms)].format(n) for n in range(60)]))
    assert f"numbers in '{first}' with numbers in '{second}'" in str(raised.value)


def test_a_few_doses_in_several_units_are_categories():
    doses = ["5 mg", "1 g", "2 ml"] * 10
    assert columns(read(table_of(doses)))["v"] == doses


def test_a_tag_around_a_number_is_no_detection_limit():
    assert columns(read(table_of(["<b>79</b>", 60, 90.5, "<50"])))["v"] == [None, 60, 90.5, 25]


def test_summary_rows_are_not_fitted_and_come_back():
    run = fitted(INPUTS / "summary_rows.csv", targets=TARGETS)
    assert len(run.dataset.table) == 120
    assert completed(run)["id"][-3:] == ["P119", "Mean", "SD"]


PEOPLE = pd.DataFrame(
    np.random.default_rng(0).normal([70, 170], 10, (40, 2)).round(1),
    pd.Index([f"P{n}" for n in range(40)], name="name"),
    ["weight", "height"],
)
STATISTICS = {
    "Mean": "mean", "Average": "mean", "SD": "std", "Std. Dev.": "std", "Median": "median",
    "Min": "min", "Max": "max", "Maximum:": "max", "N": "count", "SEM": "sem", "S.E.": "sem",
    "Total": "sum", "Var": "var", "Mean (n = 40)": "mean",
}  # fmt: skip


def summary(label):
    return ",".join([label, *PEOPLE.agg(STATISTICS[label]).round(2).astype(str)]) + "\n"


def names_read(footer):
    return columns(read(PEOPLE.to_csv() + footer))["name"][40:]


@pytest.mark.parametrize("gap", ["", "\n", ",,\nStatistics,,\n"])
@pytest.mark.parametrize("label", STATISTICS)
def test_a_summary_row_is_left_out(label, gap):
    assert names_read(gap + summary(label)) == []


def test_a_block_of_summaries_is_left_out():
    assert names_read("".join(map(summary, ["N", "Min", "Max", "Mean", "SD"])) + "CV,14,6\n") == []
    described = PEOPLE.describe().to_csv(header=False)
    assert names_read(described + "\nSource: our clinic\n") == []


def test_a_table_of_nothing_but_statistics_stays():
    assert len(read(PEOPLE.describe().to_csv()).table) == 8


@pytest.mark.parametrize("below", ["", summary("Mean"), summary("Max"), "\n" + summary("SD")])
@pytest.mark.parametrize("name", ["Max", "Min", "SD", "N", "Sem", "Mode"])
def test_a_real_row_with_the_name_of_a_statistic_stays(name, below):
    assert names_read(f"{name},71.5,168.2\n{below}") == [name]


@pytest.mark.parametrize("row", ["Max,120,210\n", "\nMax,71.5,168.2\n", "Max,71.5,\n"])
def test_max_stays_though_he_is_the_largest_or_stands_apart(row):
    assert names_read(row) == ["Max"]


def test_elements_and_compounds_stay_apart(tmp_path):
    run = fitted(INPUTS / "elements.csv", targets=TARGETS)
    for model in (run, saved(run, tmp_path)):
        new = read_new_rows(model.predictor.encoding.schema, INPUTS / "elements.csv")
        for table in (run.dataset.table, new.table):
            assert set(table.ion) == {"Na", "K", "Ca", "Mg"}
            assert set(table.cc) == {"Co", "CO", "Ni"}
            assert set(table.tx) == {"Drug", "Placebo", "None"}


def test_they_are_classes_of_their_own_as_a_target():
    dataset = load_dataset(INPUTS / "elements.csv", targets=["cc", "waist"])
    for word in ("Co", "CO", "Ni"):
        assert dataset.Y[f"cc={word}"].tolist() == (dataset.table.cc == word).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "words"),
    [
        ("v", "Co CO Clay clay clay", "Co CO clay clay clay"),
        ("v", "CoCl2 COCl2 mM MM", "CoCl2 COCl2 mM MM"),
        ("v", "AA Aa aa Bb bb", "AA Aa aa Bb bb"),
        ("v", "M M m Fe Fe fe", "M M M Fe Fe Fe"),
        ("v", "Ca Ca CA NY NY Ny", "Ca Ca Ca NY NY NY"),
        ("v", "No NO Fe", "No NO Fe"),
        ("v", "Yes NO No", "yes no no"),
        ("v", "Na K NA", "Na K -"),
        ("v", "Nan Phrae Nat NaN nan None", "Nan Phrae Nat - - None"),
        ("v", "Yes No Na", "Yes No -"),
        ("v", "DE ZA NA N/A", "DE ZA NA -"),
        ("v", "M F NA", "M F -"),
        ("v", "EMEA APAC NA", "EMEA APAC NA"),
        ("country", "ZA NA", "ZA NA"),
        ("iso2", "za de na", "za de na"),
    ],
)
def test_words_that_look_alike_or_like_a_gap(name, cells, words):
    found = columns(read(table_of(cells.split() * 4, name)))[name]
    assert [word or "-" for word in found] == words.split() * 4


def test_new_rows_are_respelled_only_where_the_word_is_the_same():
    dataset = trained_on(table_of(["CO", "Clay", "Na"] * 3))
    new = read_new_rows(dataset.schema, table_of(["Co", "clay", "Na"]).encode())
    assert columns(new)["v"] == ["Co", "Clay", "Na"]


def test_a_filled_symbol_keeps_its_case():
    words = ["Co"] * 15 + ["CO"] * 20 + ["Ni"] * 15
    frame = pd.DataFrame({word: [float(word == each) for each in words] for word in ("Co", "CO")})
    frame["cc"] = [None if row % 15 == 5 else word for row, word in enumerate(words)]
    assert completed(fitted(frame, targets="cc"))["cc"] == words


@pytest.mark.parametrize(
    ("label", "factor", "n_rows"),
    [("Block {} total", 1, 12), ("Subtotal", 1, 12), ("Total Energies {}", 0.4, 15)],
)
def test_subtotals_are_left_out_if_they_are_the_sums_of_their_blocks(label, factor, n_rows):
    lines = ["plot,x,y"]
    for block, values in enumerate(np.random.default_rng(0).integers(10, 99, (3, 4, 2))):
        lines += [f"p{block}{i},{x},{y}" for i, (x, y) in enumerate(values)]
        lines.append(",".join([label.format(block), *map(str, factor * values.sum(axis=0))]))
    assert len(read("\n".join(lines)).table) == n_rows
