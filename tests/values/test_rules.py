"""The rules that a table obeys are found, and its fills, intervals and draws obey them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import export_results, load_dataset, load_model
from mtlcore.data.rules.rules import Equation, Rules
from mtlcore.results.scores import scores
from tests.values.tables import blanked, completed, ends, run_on

SOIL = ["sand_pct", "silt_pct", "clay_pct"]
BODY = ["height_cm", "weight_kg", "bmi", "glucose_mmol", "glucose_mgdl"]
both = pytest.mark.parametrize("method", ["auto", "ridge"])


def rules_of(columns, targets, share=0.3, **roles):
    table = blanked(pd.DataFrame(columns), targets, share)
    return load_dataset(table, targets=targets, **roles).rules


def test_sums_conversions_and_products_are_found_within_rounding():
    rng = np.random.default_rng(0)
    a, b, c = rng.lognormal(3, 0.4, (3, 150))
    rounded = {"a": a.round(1), "b": b.round(1), "c": c.round(1)}
    for made, rule in [
        ((a + b - c).round(1), "'y' + 'c' = 'a' + 'b'"),
        (((a + b + c) / 3).round(2), "3 × 'y' = 'a' + 'b' + 'c'"),
        ((1.8 * a + 32).round(1), "'y' = 1.8 × 'a' + 32"),
        ((a * b).round(), "'y' = 'a' × 'b'"),
        ((100 * a / b).round(1), "'y' × 'b' = 100 × 'a'"),
    ]:
        found = [each for each in rules_of(rounded | {"y": made}, ["y", "a"]) if "=" in each]
        assert [sorted(each.split()) for each in found] == [sorted(rule.split())]


def test_an_exact_sum_outranks_a_rounded_ratio():
    net = np.random.default_rng(0).lognormal(4, 0.6, 300).round(2)
    table = pd.DataFrame({"net": net, "vat": (0.19 * net).round(2)})
    table = table.assign(gross=(table["net"] + table["vat"]).round(2), x=np.log(net).round())
    run = run_on(blanked(table, names := ["net", "vat", "gross"]), names, "ridge")
    for filled in (completed(run), run.imputations(1)[0]):
        assert_allclose(filled["net"] + filled["vat"], filled["gross"], atol=1e-9)
        assert_allclose(0.19 * filled["net"], filled["vat"], atol=0.011)


def test_rules_are_found_in_whole_numbers_and_between_named_ends():
    rng = np.random.default_rng(0)
    parts = dict(zip("abc", (100 * rng.dirichlet([5, 4, 3], 250)).round().T, strict=True))
    assert rules_of(parts, list("abc")) == ["'a' + 'b' + 'c' = 100"]
    sbp, dbp = rng.normal([[125], [80]], [[15], [10]], (2, 250)).round()
    found = rules_of({"sbp": sbp, "dbp": dbp, "map": ((sbp + 2 * dbp) / 3).round()}, ["map"])
    assert "3 × 'map' = 2 × 'dbp' + 'sbp'" in found
    low = rng.normal(8, 7, 250)
    assert rules_of({"tmin": low, "tmax": low + rng.gamma(6, 1.3, 250)}, ["tmax"]) == [
        "'tmin' ≤ 'tmax'"
    ]


def test_a_long_sum_is_found_among_many_columns_with_few_complete_rows():
    rng = np.random.default_rng(0)
    columns = {f"x{n}": rng.integers(1, 6, 300) for n in range(90)}
    columns |= {f"y{n}": rng.normal(size=300) for n in range(8)}
    columns["total"] = sum(columns[f"x{n}"] for n in range(9))
    (rule,) = rules_of(columns, ["total", *(f"y{n}" for n in range(8))], 0.5)
    assert rule.count("+") == 8


def test_one_row_that_breaks_a_rule_is_enough_even_outside_the_sample():
    a, b = np.random.default_rng(0).integers(1, 500, (2, 5000))
    for row in (7, 4321):
        total = a + b + 40 * (np.arange(5000) == row)
        assert not any("=" in each for each in rules_of({"a": a, "b": b, "y": total}, ["y"], 0))


@pytest.mark.parametrize("n_rows", [12, 25, 60, 400])
def test_unrelated_columns_show_no_rule(n_rows):
    rng = np.random.default_rng(n_rows)
    makers = [
        lambda: rng.normal(rng.uniform(0, 6), 1, n_rows).round(rng.integers(0, 3)),
        lambda: rng.lognormal(rng.uniform(0, 4), 1, n_rows).round(1),
        lambda: rng.poisson(rng.uniform(0.05, 4), n_rows),
        lambda: rng.integers(1, 6, n_rows),
        lambda: rng.integers(0, 2, n_rows),
    ]
    for _ in range(25):
        columns = {f"c{n}": makers[n % 5]() for n in range(15)}
        columns["word"] = rng.choice(list("abcd"), n_rows)
        assert rules_of(columns, [f"c{n}" for n in range(7)], rng.uniform(0, 0.5)) == []


def test_features_that_add_up_among_themselves_give_no_target_a_rule():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        dummies = pd.get_dummies(
            rng.choice(6, 200, p=[0.5, 0.3, 0.1, 0.05, 0.04, 0.01]), dtype=float
        )
        columns = {**dummies.add_prefix("x"), "y": rng.negative_binomial(0.3, 0.01, 200)}
        assert rules_of(columns, ["y"]) == []


def test_a_close_fit_and_an_accidental_order_are_no_rules():
    rng = np.random.default_rng(0)
    x = rng.normal(80, 12, 200).round(1)
    assert (
        rules_of({"weight": x, "waist": (0.9 * x + 22 + rng.normal(size=200)).round(1)}, ["waist"])
        == []
    )


def test_the_projection_is_the_formula():
    rng = np.random.default_rng(0)
    A, b, m, variances = (
        rng.normal(size=(2, 4)),
        rng.normal(size=2),
        rng.normal(size=4),
        rng.random(4),
    )
    equations = tuple(
        Equation(tuple("abcd"), tuple(row), end, False, 0) for row, end in zip(A, b, strict=True)
    )
    rules, C = Rules(equations, bounds=dict.fromkeys("abcd", (-np.inf, np.inf))), np.diag(variances)
    expected = m + C @ A.T @ np.linalg.pinv(A @ C @ A.T) @ (b - A @ m)
    assert_allclose(rules.obey(m[None], variances[None])[0][0], expected)


@both
def test_parts_add_up_to_100(method):
    run = run_on("parts_of_100", SOIL, method)
    given = run.dataset.table[SOIL]
    for table in (
        completed(run),
        run.fill(),
        run.imputations(2)[0],
        run.predict(run.dataset.features),
    ):
        assert_allclose(table[SOIL].sum(axis=1), 100, atol=1e-6)
        assert (table[SOIL] >= 0).all(axis=None)
    for name in SOIL:
        (lower, upper), is_gap = ends(run, name), given[name].isna()
        assert (upper <= 100 - given.sum(axis=1) + 1e-6)[is_gap].all() and (lower >= 0).all()
        assert ((upper - lower) < 1e-5)[is_gap].tolist() == (given.count(axis=1) == 2)[
            is_gap
        ].tolist()
    assert (scores(run)["gap_rmse"] < 0.8 * scores(run)["rmse"]).all()
    assert (given.count(axis=1)[run.measure_next(0.99)["row"] - 1] < 2).all()


@both
def test_derived_columns_agree_to_the_digits_written(method):
    run = run_on("derived_columns", BODY, method)
    given = run.dataset.table
    for table in (completed(run), run.imputations(2)[1]):
        has_gap = given[BODY[:3]].isna().any(axis=1)
        bmi = table["weight_kg"] / (table["height_cm"] / 100) ** 2
        assert (abs(bmi - table["bmi"]) <= 0.05 + 1e-9)[has_gap].all()
        has_gap = given[BODY[3:]].isna().any(axis=1)
        assert (abs(table["glucose_mgdl"] / 18 - table["glucose_mmol"]) <= 0.005 + 1e-9)[
            has_gap
        ].all()
    neither = given[BODY[3:]].isna().all(axis=1)
    for mmol, mgdl in zip(ends(run, "glucose_mmol"), ends(run, "glucose_mgdl"), strict=True):
        assert_allclose(18 * mmol[neither], mgdl[neither], rtol=1e-6)


@both
def test_intervals_still_hold_under_the_rules(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2400)
    a, b = np.exp(1 + 0.4 * x + 0.4 * rng.normal(size=(2, 2400))).round(2)
    truth = pd.DataFrame({"x": x, "a": a, "b": b, "total": a + b})
    table = blanked(truth, names := ["a", "b", "total"], 0.5)
    run, new = run_on(table[:400], names, method), table[400:]
    is_open = new[names].isna().sum(axis=1).to_numpy() > 1
    for name in names:
        lower, upper = ends(run, name, new)
        holds = (lower <= truth[name][400:].values + 1e-9) & (
            truth[name][400:].values - 1e-9 <= upper
        )
        assert 0.85 < holds[is_open & new[name].isna().to_numpy()].mean() < 0.98
        assert holds[~is_open & new[name].isna().to_numpy()].all()


@both
def test_a_part_never_exceeds_its_total(method):
    run = run_on("part_exceeds_total", ["sprouted", "flowered"], method)
    given = run.dataset.table
    assert set(run.dataset.rules) == {"'sprouted' ≤ 'sown'", "'flowered' ≤ 'sprouted'"}
    for table in (completed(run), run.fill(), *run.imputations(3)):
        assert (table["flowered"] <= table["sprouted"]).all()
        assert (table["sprouted"] <= given["sown"]).all()
    assert all((ends(run, name)[1] <= given["sown"]).all() for name in ("sprouted", "flowered"))


def test_a_question_that_does_not_apply_stays_blank(tmp_path):
    run = run_on("skipped_questions", ["car_km", "car_fuel", "rent"])
    given, cars = run.dataset.table, ["car_km", "car_fuel"]
    has_none = given["owns_car"] == "no"
    export_results(run, tmp_path)
    model = load_model(tmp_path / "model.mtl")
    for table in (completed(run), run.fill(), run.imputations(1)[0], model.fill(given)):
        assert all(table[name].isna().equals(has_none) for name in cars)
    assert ends(run, "car_km")[0].isna().equals(has_none)
    ranked = run.measure_next(0.99)
    assert not (ranked["target"].isin(cars) & has_none[ranked["row"] - 1].to_numpy()).any()
    freed = run_on("skipped_questions", [*cars, "rent"], "ridge", no_rules="car_km")
    assert freed.fill()["car_km"].notna().all()


def test_features_that_are_drawn_obey_their_own_rules():
    soil = run_on("parts_of_100", "wetness").imputations(1)[0]
    assert_allclose(soil[SOIL].sum(axis=1), 100)
    with pytest.warns(UserWarning, match="where 'owns_car' is 'no', 'car_km', 'car_fuel' stay"):
        survey = run_on("skipped_questions", "rent").imputations(1)[0]
    assert survey["car_km"].isna().equals(survey["owns_car"] == "no")


def smokers():
    rng = np.random.default_rng(0)
    age, smokes = rng.uniform(20, 70, 300), rng.random(300) < 0.4
    return pd.DataFrame({
        "age": age, "smokes": np.where(smokes, "yes", "no"),
        "a_day": smokes * (1 + rng.poisson(12, 300)),
        "started": np.where(smokes, rng.normal(17, 2, 300), np.nan),
    })  # fmt: skip


def test_a_gate_that_is_filled_itself_agrees_with_its_targets():
    names = ["smokes", "a_day", "started"]
    run = run_on(blanked(smokers(), names), names)
    for table in (completed(run), *run.imputations(2)):
        assert table["smokes"].notna().all()
        assert (table["smokes"] == "no").equals(table["started"].isna())
        assert (table["a_day"][table["smokes"] == "no"] == 0).all()


@pytest.mark.parametrize("name", ["lab", "split", "soil", "ward"])
def test_rows_that_were_not_measured_are_no_gate(name):
    table = smokers()[["age"]].assign(**{name: list("ABC") * 100}, y=lambda t: np.sin(t["age"]))
    table.loc[table[name] == "C", "y"] = np.nan
    assert load_dataset(table, targets="y").rules == []


def test_a_split_finds_its_rules_in_its_training_labels():
    a, b = np.random.default_rng(0).integers(1, 500, (2, 200))
    table = pd.DataFrame({"a": a, "b": b, "y": a + b})
    table.loc[run_on(table, "y").experiment().test.rows[0], "y"] += 9
    run = run_on(table, "y")
    assert run.experiment().rules.equations and not run.on_all_labels().rules.equations
