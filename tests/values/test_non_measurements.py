"""Codes, lone zeros and slipped decimal points stay out of the fit. True values do not."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from mtlcore import export_results, load_dataset, load_model
from mtlcore.results.report import report
from tests.inputs import INPUTS, notes
from tests.values.tables import blanked, completed, run_on, with_column

BELL = np.random.default_rng(0).normal(90, 10, 200).round(1)


def set_aside(table, **roles):
    return set(load_dataset(table, targets="y", **roles).kinds["y"].set_aside)


@pytest.mark.parametrize(
    ("values", "odd"),
    [
        (BELL, [-9999] * 4),
        (BELL, [0] * 20),
        (BELL, [926]),
        (BELL, [9.1]),
        (BELL, [874, 9120, -999, 0, 0]),
        (BELL - 80, [215.0]),
        (np.exp(BELL / 10), [-999] * 3),
        (np.exp(BELL / 40).round(2), [1050]),
        (np.arange(200) % 5 + 1, [9] * 6),
    ],
)
def test_such_cells_are_found_and_one_role_undoes_that(values, odd):
    table = with_column([*values, *odd])
    assert set_aside(table) == set(odd)
    assert set_aside(table, as_written="y") == set_aside(table, plain=True) == set()


TRUE = {
    "log-normal": lambda rng, n: rng.lognormal(0, 2, n),
    "narrow log-normal": lambda rng, n: rng.lognormal(3, 0.5, n),
    "bell near 0": lambda rng, n: np.abs(rng.normal(3, 1, n)),
    "Pareto": lambda rng, n: 1 + rng.pareto(1, n),
    "Student": lambda rng, n: 100 + 5 * rng.standard_t(2.5, n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "counts": lambda rng, n: rng.negative_binomial(0.3, 0.3, n),
    "Poisson": lambda rng, n: rng.poisson(6, n),
    "rain": lambda rng, n: rng.gamma(2, 3, n) * (rng.random(n) < 0.6),
    "uniform": lambda rng, n: rng.integers(0, 100, n),
}


@pytest.mark.parametrize("name", TRUE)
def test_heavy_tails_and_true_zeros_are_kept(name):
    rng = np.random.default_rng(0)
    tables = (with_column(TRUE[name](rng, n).round(3)) for n in [40, 150, 600] * 20)
    assert sum(bool(set_aside(table)) for table in tables) <= 1


def test_zeros_that_a_column_or_the_name_explains_are_true():
    works = np.arange(200) % 6 > 0
    assert set_aside(with_column(BELL * works)) == {0}
    assert set_aside(with_column(BELL * works, job=np.where(works, "yes", "no"))) == set()
    assert not load_dataset(with_column(BELL * works).rename(columns={"y": "hours"})).set_aside


def test_many_zeros_are_true_unless_the_name_rules_that_out():
    table = with_column(BELL * (np.arange(200) % 3 > 0))
    assert set_aside(table) == set()
    assert load_dataset(table.rename(columns={"y": "glucose"})).set_aside["glucose"].values == (0,)


def test_a_row_that_is_far_out_in_other_columns_too_is_true():
    assert set_aside(with_column([*BELL, 926], height=[*BELL[::-1], 310])) == set()


def test_zeros_for_missing_are_named_kept_and_not_learned_from():
    run = run_on("zero_means_missing", ["pressure", "glucose"])
    given, truth = run.dataset.table, pd.read_csv(INPUTS / "zero_means_missing_true.csv")
    is_gap = given["glucose"].isna()
    for table in (completed(run), run.fill()):
        assert abs(table["glucose"] - truth["glucose"])[is_gap].mean() < 10
        assert abs((table["glucose"] - truth["glucose"])[is_gap].mean()) < 3
        assert (table["glucose"] == 0).tolist() == (given["glucose"] == 0).tolist()
    assert "0 in 21 rows, far from" in notes(run.dataset)
    assert run.imputations(1)[0]["glucose"].min() > 50


def test_a_slipped_decimal_is_named_but_not_in_the_report():
    run = run_on("misplaced_decimal", ["waist", "sbp"])
    assert "'926' in row 3" in notes(run.dataset)
    assert (
        completed(run)["waist"].nlargest(2).tolist()[0] == 926 > 130 > run.predict()["waist"].max()
    )
    page = report(run, run.predictions())
    assert "may have slipped" in page and "926&#39;" not in page and "'926'" not in page


@pytest.mark.parametrize("code", [-999, -9999])
def test_a_code_in_a_feature_of_new_rows_is_a_blank(tmp_path, code):
    table = pd.DataFrame({"a": BELL, "b": BELL + np.sin(BELL), "y": BELL + np.cos(BELL[::-1])})
    table.loc[:3, "a"] = -999
    export_results(run_on(table, "y", "ridge"), tmp_path)
    with pytest.warns(UserWarning, match="'a' has no usable value"):
        found = load_model(tmp_path / "model.mtl").predict(pd.DataFrame({"a": [code], "b": [100]}))
    assert found["y"][0] == pytest.approx(100, abs=2)


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_code_labelled_not_applicable_is_never_filled(tmp_path, is_declared):
    table = with_column([97, 98, *BELL[2:] / 2], z=BELL[::-1])
    pyreadstat.write_sav(
        table, tmp_path / "t.sav",
        variable_value_labels={"y": {97: "Not applicable", 98: "Refused"}},
        missing_ranges={"y": [97.0, 98.0] if is_declared else [98.0]},
    )  # fmt: skip
    run = run_on(tmp_path / "t.sav", ["y", "z"], "ridge")
    for new_rows in (None, table[:5]):
        assert completed(run, new_rows)["y"][0] == 97 and completed(run, new_rows)["y"][1] < 60
        assert run.fill(new_rows)["y"][:2].isna().tolist() == [True, False]
    assert run.imputations(1)[0]["y"][:2].isna().tolist() == [True, False]
    assert run.measure_next(0.99)["row"].tolist() == [2]


def test_the_words_not_applicable_stay_among_numbers():
    table = blanked(with_column(BELL.astype(object)), ["y"])
    table.loc[::3, "y"] = "Not applicable"
    written = completed(run_on(table, "y", "ridge"))["y"]
    assert (written[::3] == "Not applicable").all() and written.notna().all()
    assert completed(run_on(table, "y", "ridge", missing="Not applicable"))["y"].dtype == float
