"""Each kind of number is recognised, and is filled with values that it can have."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from mtlcore import DataError, export_results, load_dataset, load_model, run_study
from mtlcore.base.warps import Warp
from mtlcore.results.scores import scores
from tests.inputs import INPUTS, notes
from tests.values.tables import blanked, completed, ends, run_on, with_column

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=300)
COLUMNS = {
    "weight": ("number", 70 + 10 * NORMAL),
    "delay": ("number", np.exp(NORMAL) - 1.2),
    "income": ("amount", np.exp(NORMAL)),
    "spent": ("amount", np.exp(NORMAL) * (RNG.random(300) < 0.5)),
    "profit": ("amount", np.exp(NORMAL) - 0.2),
    "claims": ("count", RNG.poisson(0.6, 300)),
    "n_eggs": ("count", RNG.poisson(30, 300)),
    "unbound_pct": ("share", 60 * expit(NORMAL)),
    "purity": ("share", expit(2 + NORMAL)),
    "change_pct": ("number", 5 * NORMAL),
    "rating": ("codes", RNG.integers(1, 6, 300)),
    "dose": ("codes", RNG.choice([2.5, 5, 10], 300)),
    "soil_type": ("category", RNG.integers(1, 5, 300)),
    "windDirection": ("angle", RNG.uniform(0, 360, 300)),
    "unnamed": ("angle", (25 * NORMAL) % 360),
    "oven_deg": ("number", RNG.uniform(100, 250, 300)),
    "assay": ("censored", np.maximum(5 + NORMAL, 4.5)),
    "titre": ("censored", np.minimum(np.exp(3 + NORMAL / 2), 35)),
    "wage": ("amount", np.maximum(np.exp(3 + NORMAL / 2), 14)),
    "age": ("number", RNG.uniform(50, 99.9, 300)),
    "floored": ("number", np.where(NORMAL[::-1] < -0.3, -4, NORMAL)),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_kind_is_recognised_from_the_cells_and_the_name(name):
    kind, values = COLUMNS[name]
    dataset = load_dataset(with_column(values).rename(columns={"y": name}), targets=name)
    assert (dataset.kinds[name].kind, dict(dataset.set_aside)) == (kind, {})


@pytest.mark.parametrize("task_column", [None, "site"])
@pytest.mark.parametrize("name", COLUMNS)
def test_no_fill_or_draw_is_impossible(name, task_column):
    values = pd.Series(COLUMNS[name][1])
    table = with_column(values, site=np.arange(300) % 6, hint=values.rank() + 60 * NORMAL[::-1])
    table = blanked(table.rename(columns={"y": name}), [name])
    run = run_on(table, name, "" if task_column else "ridge", task_column=task_column)
    kind = run.dataset.kinds[name]
    for filled in (completed(run)[name], run.imputations(2)[1][name]):
        assert filled.between(*kind.bounds).all()
        assert (filled % 1 == 0).all() == (values % 1 == 0).all()
        assert filled.min() > 0 or values.min() <= 0
        assert set(filled) <= set(values) or values.nunique() > 5


@given(
    st.sampled_from([(0, np.inf), (-np.inf, np.inf), (0, 100), (-3, 5)]),
    st.floats(1e-3, 1e3),
    st.lists(st.floats(-1e4, 1e4), min_size=1),
)
def test_a_warp_rises_and_has_a_way_back(bounds, offset, values):
    warp, values = Warp(*bounds, offset).standardised(2, 3), np.sort(np.clip(values, *bounds))
    assert (np.diff(warp.forward(values)) >= 0).all()
    assert_allclose(warp.back(warp.forward(values)), values, 1e-9, 1e-9)


def test_the_mean_on_a_log_scale_is_the_log_normal_one():
    found = Warp(0, offset=1e-12).mean(np.array([1.0, 3.0]), 0.7)
    assert_allclose(found, np.exp(np.array([1, 3]) + 0.7**2 / 2), rtol=0.01)


def test_organs_are_positive_and_near_the_truth_in_ratio():
    run = run_on("skewed_sizes", ["heart_g", "liver_g"])
    truth, table = pd.read_csv(INPUTS / "skewed_sizes_true.csv"), completed(run)
    for name in ("heart_g", "liver_g"):
        assert (table[name] / truth[name]).between(0.4, 2.5).all()
        lower, upper = ends(run, name)
        assert (upper - (centre := run.predict()[name]) > centre - lower).mean() > 0.8
    assert (table["liver_g"] < 1000 * table["body_kg"]).all()


def test_percentages_and_codes():
    run = run_on("percentages", ["y1", "y2"])
    assert completed(run)["y1"].str.removesuffix("%").astype(float).max() == 100
    assert set(completed(run)["y2"]) == set(run.fill()["y2"]) == {1, 2, 4}
    assert ends(run, "y1")[1].max() <= 1


def test_a_northerly_wind_stays_northerly():
    run = run_on("wind_direction", ["wind_speed", "wind_direction_deg"])
    for table in (completed(run), run.fill(), run.predict(), run.imputations(1)[0]):
        assert not table["wind_direction_deg"].between(90, 270).any()
        assert table["wind_direction_deg"].between(0, 360).all()


@pytest.mark.parametrize("noise", [15, 50])
def test_an_angles_interval_holds_all_round_the_circle(noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 1400)
    table = pd.DataFrame({"x": x, "bearing": (200 * x + noise * rng.normal(size=1400)) % 360})
    lower, upper = ends(run_on(table[:400], "bearing"), "bearing", table[["x"]][400:])
    truth = table["bearing"][400:].to_numpy()
    holds = ((truth - lower) % 360 <= (upper - lower) % 360) | (upper - lower == 360)
    assert 0.85 < holds.mean() < 0.97
    assert ((upper - lower) % 360).mean() < 4.5 * noise


@pytest.mark.parametrize("method", ["auto", "ridge", "fsic", "mixed"])
@pytest.mark.parametrize("log", [None, "claims"])
def test_a_sparse_counts_total_comes_out_right(method, log):
    rng = np.random.default_rng(0)
    x, site = rng.normal(size=2000), rng.integers(8, size=2000)
    rate = np.exp(0.8 * x + 0.1 * site - 1.8)
    table = pd.DataFrame({"x": x, "site": site, "claims": rng.poisson(rate)})
    given = blanked(table, ["claims"], 0.5)
    run = run_on(
        given, "claims", method, log=log, task_column="site" if method == "mixed" else None
    )
    is_gap = given["claims"].isna()
    expected, filled = run.predict()["claims"][is_gap], run.fill()["claims"][is_gap]
    assert expected.sum() == pytest.approx(rate[is_gap].sum(), rel=0.12)
    assert abs(filled.sum() - expected.sum()) <= 0.5 and (filled % 1 == 0).all()
    assert completed(run)["claims"][is_gap].tolist() == filled.tolist()


@pytest.mark.parametrize("method", ["auto", "ridge"])
def test_the_stated_error_is_that_of_the_means(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4600)
    table = pd.DataFrame({"x": x, "y": rng.gamma(1.5, np.exp(0.3 * x))})
    run = run_on(table[:600], "y", method)
    misses = run.predict(table[["x"]][600:])["y"] - table["y"][600:].to_numpy()
    assert scores(run)["rmse"][0] == pytest.approx(np.sqrt(np.mean(misses**2)), rel=0.12)
    assert abs(run.assessment().completed.new_means.mean() / table["y"][:600].mean() - 1) < 0.04


def test_skewed_columns_that_add_up_lose_nothing_to_the_log_scale():
    rng = np.random.default_rng(0)
    X = np.exp(rng.normal(size=(900, 3)))
    table = pd.DataFrame(X).add_prefix("x").assign(y=X @ [1, 2, 3] + rng.normal(0, 0.3, 900) + 1)
    misses = (
        run_on(table[:300], "y").predict(table[300:].drop(columns="y"))["y"]
        - table["y"][300:].values
    )
    assert misses.abs().median() < 0.3


@pytest.mark.parametrize("method", ["auto", "ridge"])
def test_lopsided_errors_give_lopsided_intervals(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    table = pd.DataFrame({"x": x, "y": 3 * x + rng.exponential(size=3000)})
    run, new = run_on(table[:600], "y", method), table[600:].reset_index(drop=True)
    (lower, upper), centre = ends(run, "y", new[["x"]]), run.predict(new[["x"]])["y"]
    assert (upper - centre).mean() > 1.5 * (centre - lower).mean()
    assert 0.02 < (new["y"] < lower).mean() < 0.08 and 0.02 < (new["y"] > upper).mean() < 0.08


@pytest.mark.parametrize("roles", [{}, {"kinds": {"gpa": "number"}}])
def test_a_real_cap_is_never_passed_and_its_cells_are_not_drawn(roles):
    table = pd.DataFrame({"x": NORMAL, "gpa": np.minimum(3.6 + NORMAL / 2 + NORMAL[::-1] / 9, 4)})
    run = run_on(given := blanked(table, ["gpa"]), "gpa", "ridge", **roles)
    drawn = run.imputations(1)[0]["gpa"]
    assert run.fill()["gpa"].max() == drawn.max() == ends(run, "gpa")[1].max() == 4
    assert (drawn == given["gpa"]).equals(given["gpa"].notna())


@pytest.mark.parametrize(
    ("given", "bounds"), [(None, (0, 1)), ((5, 60), (0.05, 0.6)), ((0, 0.7), (0, 0.7))]
)
def test_cells_in_percent_are_shares_and_take_bounds_in_percent(given, bounds):
    table = with_column([f"{30 + 5 * each:.0f}%" for each in NORMAL])
    assert (
        load_dataset(table, targets="y", bounds=given and {"y": given}).kinds["y"].bounds == bounds
    )


def test_fills_in_new_rows_keep_the_decimal_comma_beside_whole_numbers(tmp_path):
    with_column((90 + NORMAL).round(1)).to_csv(
        tmp_path / "a.csv", sep=";", decimal=",", index=False
    )
    (tmp_path / "new.csv").write_text("x;y\n1;90\n2;\n")
    run = run_on(tmp_path / "a.csv", "y", "ridge")
    assert "," in completed(run, tmp_path / "new.csv", sep=";", dtype=str)["y"][1]


def test_declared_bounds_hold():
    x = np.linspace(-2, 2, 80)
    table = pd.DataFrame({"x": x, "ph": 7 + 3 * x + 0.3 * NORMAL[:80]})
    run, far = run_on(table, "ph", "ridge", bounds={"ph": (0, 14)}), pd.DataFrame({"x": [-5, 5]})
    assert run.dataset.kinds["ph"].kind == "bounded" and "between 0 and 14" in notes(run.dataset)
    assert run.predict_interval(far).iloc[:, 1:].stack().between(0, 14).all()
    assert run_on(table, "ph", "ridge", bounds={"ph": (None, 14)}).predict(far)["ph"].max() <= 14


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"bounds": {"y": (0, 50)}}, "outside its bounds, such as"),
        ({"bounds": {"y": (9, 1)}}, "lower end that is under"),
        ({"bounds": {"y": "low"}}, "must be two numbers"),
        ({"kinds": {"y": "count"}}, "other values than whole numbers"),
        ({"kinds": {"y": "share"}}, "other values than numbers from 0 to 1"),
        ({"kinds": {"y": "censored"}}, "no pile"),
        ({"kinds": {"y": "money"}}, "Choose one of 'number'"),
        ({"kinds": {"word": "count"}}, "does not hold numbers"),
        ({"kinds": {"z": "count"}}, "no column 'z'"),
        ({"kinds": ["y"]}, "must be a dictionary"),
    ],
)
def test_a_statement_that_does_not_fit_is_refused(roles, message):
    with pytest.raises(DataError, match=message):
        load_dataset(with_column(100 + NORMAL, word=["a", "b"] * 150), targets="y", **roles)


def censored_table(is_skewed, side=1):
    rng = np.random.default_rng(1)
    x = rng.normal(size=500)
    latent = x + 0.5 * rng.normal(size=500)
    values = (np.exp(latent) if is_skewed else 10 + latent).round(3)
    limit = round(np.quantile(values, 0.5 - side / 10), 2)
    cells = pd.Series(values, dtype=object).mask(
        side * values < side * limit, f"{'><'[side > 0]}{limit}"
    )
    return blanked(pd.DataFrame({"x": x, "y": cells}), ["y"]), values, limit


@pytest.mark.parametrize("method", ["auto", "ridge"])
@pytest.mark.parametrize(("is_skewed", "side"), [(False, 1), (False, -1), (True, 1)])
def test_a_fill_may_lie_beyond_the_limit(is_skewed, side, method):
    table, truth, limit = censored_table(is_skewed, side)
    run, rows = run_on(table, "y", method), table["y"].isna() & (side * table["x"] < -0.6)
    written = completed(run)["y"]
    assert (written == table["y"])[table["y"].astype(str).str.contains("[<>]")].all()
    fills, scale = written[rows].astype(float), np.log if is_skewed else np.array
    assert (side * fills < side * limit).mean() > 0.9
    assert abs(scale(fills.mean()) - scale(truth[rows].mean())) < 0.2
    drawn = run.imputations(1)[0]["y"][table["y"].astype(str).str.contains("[<>]")]
    assert (side * drawn <= side * limit).all() and drawn.nunique() == len(drawn)


def test_a_rule_for_the_limit_or_another_kind_turns_censoring_off():
    table = censored_table(True)[0]
    for roles in ({"below_limit": "half"}, {"kinds": {"y": "amount"}}):
        dataset = load_dataset(table, targets="y", **roles)
        assert "half" in notes(dataset)
    assert dataset.kinds["y"].kind == "amount"
    assert load_dataset(table, targets="y", below_limit="half").kinds["y"].kind != "censored"


def test_held_out_labels_change_no_censored_training_label():
    table = censored_table(False)[0].assign(other=np.random.default_rng(2).normal(size=500))
    first = run_on(table, ["y", "other"]).experiment()
    table.loc[first.test.labelled_rows, "other"] = 0.5
    assert_allclose(run_on(table, ["y", "other"]).experiment().train.values, first.train.values)


@pytest.mark.parametrize("with_data", [False, True])
def test_a_model_file_and_a_study_keep_the_kinds(tmp_path, with_data):
    names = ["spent", "claims", "purity", "dose", "unnamed", "assay", "soil_type"]
    table = blanked(
        pd.DataFrame({name: COLUMNS[name][1][:120] for name in ["income", *names]}), names
    )
    table["lead"] = censored_table(True)[0]["y"][:120]
    table.to_csv(tmp_path / "t.csv", index=False)
    dataset = load_dataset(tmp_path / "t.csv", targets=[*names, "lead"], kinds={"income": "number"})
    run, new = run_study({"method": "ridge", "model_with_data": with_data}, dataset), table[:9]
    export_results(run, tmp_path / "out")
    stated = dict(json.loads((tmp_path / "out/study.json").read_text())["data"]["roles"]["kinds"])
    assert stated == {name: kind.kind for name, kind in dataset.kinds.items() if name != "lead"}
    for other in (load_model(tmp_path / "out/model.mtl"), run_study(tmp_path / "out/study.json")):
        pd.testing.assert_frame_equal(other.fill(new), run.fill(new))
        pd.testing.assert_frame_equal(other.predict_interval(new), run.predict_interval(new))


def test_a_study_of_an_earlier_release_stays_plain_and_says_so():
    run = run_study(INPUTS.parent / "study-v1/wide-fetr/study.json")
    assert run.dataset.roles.plain and "Turn it off" in notes(run.dataset)


def test_a_constant_target_stays_out_of_the_verdict():
    verdict = run_on("constant_target", ["full", "three", "same"]).verdicts()[0].text
    assert "'same'" in verdict.partition("There is no score")[2]
    assert "'same'" not in verdict.partition("There is no score")[0]
