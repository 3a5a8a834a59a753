import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mtlcore import DataError, compare, export_results, load_dataset, run_study
from mtlcore.cli import main
from mtlcore.results.notes import cautions
from mtlcore.results.scores import scores
from mtlcore.validation.intervals import FewLabelsWarning
from tests.tables import health_table, plots_table, predictions_table, sites_table

TARGETS = ["bmi", "weight", "waist", "diabetic"]


def share_covered(intervals, truth):
    return truth.between(intervals[f"{truth.name}_lower"], intervals[f"{truth.name}_upper"]).mean()


@pytest.fixture(scope="module")
def run():
    return run_study({}, load_dataset(health_table(), targets=TARGETS))


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    export_results(run, folder := tmp_path_factory.mktemp("health"))
    return folder


@pytest.mark.parametrize(
    ("study", "method"),
    [
        ({}, "auto"),
        ({"split": {"seed": 3}, "coverage": 0.8}, "auto"),
        ({"format": "mtlcore-study", "version": 1}, "fsic"),
        ({"fsic": {"lambda1": 0.3}}, "fsic"),
        ({"learners": "quick"}, "fsic"),
        ({"tuned": True}, "auto"),
        ({"method": "auto", "fsic": {"lambda1": 0.5}}, "auto"),
    ],
)
def test_the_default_is_auto_unless_the_study_has_fsics_settings(study, method):
    assert run_study(study, plots_table()).study.method == method


def test_other_layouts_and_changed_settings_default_to_fsic():
    assert run_study({}, predictions_table()).study.method == "fsic"
    assert run_study({}, plots_table()).with_settings(learners="ridge").study.method == "fsic"


@pytest.mark.parametrize(
    "flags", [["--lambda1", "0.3"], ["--tune", "--lambda2", "0.1"], ["--learners", "ridge"]]
)
def test_any_flag_of_fsic_means_fsic(flags, tmp_path):
    plots_table(40).to_csv(tmp_path / "plots.csv", index=False)
    arguments = ["fit", str(tmp_path / "plots.csv"), "--out", str(tmp_path / "out"), *flags]
    assert "FSIC, fitted on" in CliRunner().invoke(main, arguments).output


def test_tuning_alone_chooses_no_method(tmp_path):
    sites_table().to_csv(path := tmp_path / "sites.csv", index=False)
    arguments = ["fit", str(path), "--task-column=site", "--tune", f"--out={tmp_path / 'out'}"]
    assert "Mixed model, fitted on" in CliRunner().invoke(main, arguments).output


def test_the_default_keeps_precise_targets_precise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(560, 3))
    table = pd.DataFrame(np.hstack([X, X @ rng.normal(1, 1, (3, 3)) + rng.normal(0, 0.1, X.shape)]))
    table.columns = ["a", "b", "c", "y1", "y2", "y3"]
    errors = run_study({}, table[:60]).predict(table.iloc[60:, :3]) - table[60:].reset_index()
    assert errors[["y1", "y2", "y3"]].std().max() < 0.12


def test_gaps_are_scored_apart_and_beside_only_what_they_have(run, folder):
    table, truth = scores(run).set_index("task"), health_table(gaps=False)
    filled, gaps = pd.read_csv(folder / "completed.csv"), health_table()["weight"].isna()
    real = np.sqrt(np.mean((filled["weight"] - truth["weight"])[gaps] ** 2))
    # The best possible is about 6.4. With BMI known, the error would be near 0.
    assert [table.loc["weight", "gap_rmse"], real] == pytest.approx([6.4, 6.4], rel=0.2)
    assert table.loc["weight", "gap_rmse"] < 0.7 * table.loc["weight", "rmse"]
    assert table.loc["weight", "helped_by"].split("; ")[0] == "waist"
    assert "bmi" not in table.loc["weight", "helped_by"]
    assert {"baseline", "auto", "gain", "margin", "rmse", "r2"} <= set(
        table
    ) and "fsic" not in table
    new_rows, gaps = run.verdicts()
    assert (new_rows.tone, gaps.tone) == ("neutral", "good")


def test_targets_that_are_only_ever_missing_together_gain_nothing():
    table = health_table()[["age", "bmi", "weight"]]
    run = run_study({"method": "joint"}, load_dataset(table, targets=-2))
    found = scores(run)
    assert found["gap_rmse"].tolist() == pytest.approx(found["rmse"].tolist())
    assert found["helped_by"].tolist() == ["", ""]
    assert run.verdicts()[1].tone == "neutral"


def test_new_rows_are_predicted_from_the_targets_that_they_have(run):
    new = health_table(500, seed=1, gaps=False)
    given, bare = new.drop(columns=["waist", "diabetic"]), new.drop(columns=TARGETS)
    errors = [(run.predict(each)["waist"] - new["waist"]).std() for each in (given, bare)]
    # The best possible is 4. Rounding in BLAS moves the blend's error between 4.4 and 4.65.
    assert errors[0] < 5 < 10 < errors[1]
    assert run.predict(given)["bmi"].tolist() == pytest.approx(run.predict(bare)["bmi"].tolist())
    for each in (given, bare):
        assert share_covered(run.predict_interval(each), new["waist"]) == pytest.approx(
            0.9, abs=0.07
        )


def test_targets_of_new_rows_are_never_dropped_without_a_word(run):
    new = health_table(30, seed=1).astype({"waist": object})
    with pytest.warns(UserWarning, match="“FETR” predicts from the features alone"):
        run.with_settings(method="fetr").predict(new)
    new.loc[0, ["waist", "diabetic"]] = "refused", "Vielleicht"
    with pytest.warns(UserWarning) as caught:
        run.predict(new)
    assert {"refused", "Vielleicht"} <= set(str([each.message for each in caught]).split("'"))


@pytest.mark.parametrize("wrong", [-999, 950])
def test_an_impossible_value_is_kept_and_named_but_spoils_nothing(run, wrong):
    new = health_table(5, seed=1, gaps=False).assign(bmi=np.nan, weight=np.nan)
    with pytest.warns(UserWarning, match=f"5 rows, a value of 'waist' is far .* as {wrong}"):
        filled = run.fill(new.assign(waist=wrong))
    assert filled["waist"].tolist() == [wrong] * 5
    assert filled["bmi"].tolist() == run.fill(new.drop(columns="waist"))["bmi"].tolist()


def test_columns_are_known_in_another_case_and_answers_by_their_codes(run, tmp_path):
    new = health_table(20, seed=1, gaps=False).assign(bmi=np.nan, weight=np.nan)
    written = new.assign(diabetic=new["diabetic"] == "Ja").astype({"diabetic": int})
    written.rename(columns=str.upper).to_csv(tmp_path / "new.csv", index=False)
    with pytest.warns(UserWarning, match="in another letter case: .*'age'"):
        filled = run.fill(tmp_path / "new.csv")
    pd.testing.assert_frame_equal(filled, run.fill(new))


def test_a_missing_feature_is_named(run):
    with pytest.raises(DataError, match="no column 'age', which the model predicts from"):
        run.predict(health_table(5).drop(columns="age"))


def test_measured_answers_are_never_contradicted(run):
    given, found = health_table()["diabetic"], run.predict_classes()
    assert found["diabetic"][given.notna()].tolist() == given.dropna().tolist()
    assert (found["diabetic_source"] == "predicted").tolist() == given.isna().tolist()
    assert set(found["diabetic"]) == {"Ja", "Nein"}


def test_a_class_called_none_is_read_where_it_is_the_only_one(flowers, tmp_path):
    known = flowers[:90].replace("Iris", "none")
    run = run_study({"method": "ridge"}, load_dataset(known, targets="kind"))
    known[known["kind"] == "none"].assign(width=0.0).to_csv(tmp_path / "new.csv", index=False)
    found = run.predict_classes(tmp_path / "new.csv")
    assert set(found["kind"] + " " + found["kind_source"]) == {"none measured"}


def test_data_simulated_with_the_studys_seed_is_scored_fairly():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=200)
    table = pd.DataFrame({"x": x, "y": np.sin(12 * x) + rng.normal(0, 0.2, 200)})
    assert scores(run_study({"method": "joint"}, table))["rmse"][0] == pytest.approx(0.2, rel=0.2)


@pytest.mark.parametrize("method", ["auto", "fsic"])
def test_yes_no_comes_back_in_the_users_words_with_calibrated_chances(run, method):
    new = health_table(2000, seed=1, gaps=False)
    found = run.with_settings(method=method).predict_classes(new.drop(columns=TARGETS))
    assert list(found) == ["row", "id", "diabetic", "diabetic=Nein", "diabetic=Ja"]
    is_yes = new["diabetic"] == "Ja"
    assert np.mean((found["diabetic=Ja"] - is_yes) ** 2) < 1.03 * is_yes.var()
    if method == "auto":
        helped = run.predict_classes(new.drop(columns="diabetic"))
        assert np.mean(helped["diabetic"] == new["diabetic"]) > 0.8


@pytest.fixture(scope="module")
def flowers():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=500)
    return pd.DataFrame(
        {
            "length": kinds + rng.normal(0, 0.6, 500),
            "width": (kinds == 1) + rng.normal(0, 0.2, 500),
            "kind": np.array(["Rose", "Iris", "Tulip"])[kinds],
        }
    )


def test_a_target_with_several_classes_works(flowers):
    known, new = flowers[:200].copy(), flowers[200:].reset_index(drop=True)
    known.loc[:3, "kind"] = known["kind"][:4].str.upper()
    run = run_study({}, load_dataset(known, targets=["width", "kind"]))
    found = [run.predict(new[columns]) for columns in (["length"], ["length", "width"])]
    assert list(found[0]) == ["row", "width", "kind", "kind=Iris", "kind=Rose", "kind=Tulip"]
    assert found[0].filter(like="=").sum(axis=1).tolist() == pytest.approx([1] * 300)
    accuracies = [np.mean(each["kind"] == new["kind"]) for each in found]
    assert 0.65 < accuracies[0] < 0.8 < 0.9 < accuracies[1]
    stated = re.search(r"of 'kind' was right in (\d+)% of", cautions(run)[1].text)
    assert int(stated[1]) / 100 == pytest.approx(accuracies[0], abs=0.08)


def test_one_class_of_a_label_never_gives_away_another(flowers):
    dataset = load_dataset(flowers[:150].assign(length=flowers["length"][::-1].to_numpy()[:150]),
                           targets="kind", features="length")  # fmt: skip
    results = compare(dataset, ["joint"], repeats=2, holdout="cells").results
    assert results.scores("joint").mean() < 0.7


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"note {number}" for number in range(40)], "40 unordered classes"),
        (["1", "2", "3", "refused"] * 10, "holds numbers, but also 'refused'"),
    ],
)
def test_text_that_is_not_classes_is_refused(values, message):
    with pytest.raises(DataError, match=message):
        load_dataset(pd.DataFrame({"x": range(40), "y": values}), targets="y", as_text=["y"])


@pytest.mark.parametrize("method", ["ridge", "fetr", "fsic", "joint"])
def test_every_method_has_intervals_on_a_log_scale_too(method):
    table = plots_table(1300, missing=0).assign(oats=lambda t: np.exp(100 * t["oats"]))
    dataset = load_dataset(table[:300], targets=-3, log="oats")
    new = table[300:].reset_index(drop=True)
    intervals = run_study({"method": method}, dataset).predict_interval(new.iloc[:, :4], 0.8)
    for name in ("barley", "oats"):
        assert share_covered(intervals, new[name]) == pytest.approx(0.8, abs=0.07)


def test_groups_and_given_predictions_have_intervals():
    sites = sites_table(600)
    run = run_study({"method": "fetr"}, load_dataset(sites[:300], task_column="site"))
    new = sites[300:].reset_index(drop=True)
    assert share_covered(run.predict_interval(new), new["effect"]) == pytest.approx(0.9, abs=0.06)
    with pytest.warns(UserWarning) as caught:
        assert run.predict_interval(new.assign(site=9))["effect_lower"].isna().all()
    assert "get no interval: 300" in str(caught[-1].message)
    given = predictions_table()
    intervals = run_study({}, given).predict_interval()
    assert share_covered(intervals, given["a"].rename("a_pred")) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("method", ["joint", "fetr"])
def test_too_few_labels_leave_the_interval_blank_and_say_so(method):
    table = plots_table(40, missing=0)
    table.loc[12:, "oats"] = np.nan
    run = run_study({"method": method, "coverage": 0.95}, load_dataset(table, targets=-3))
    with pytest.warns(FewLabelsWarning, match="95% needs 19 held-out labels.*: 'oats'"):
        intervals = run.predict_interval()
    assert intervals.filter(like="_lower").isna().mean().tolist() == [0, 0, 1]


def test_it_warns_only_where_rows_with_gaps_differ(run):
    assert "differ" not in str(cautions(run))
    table = health_table()
    table.loc[table["age"] > 60, "waist"] = np.nan
    found = cautions(run_study({"method": "ridge"}, load_dataset(table, targets=TARGETS)))[-1]
    assert found.tone == "warning"
    assert "where 'waist' is missing, 'age' is higher." in found.text


def test_coverage_that_falls_short_in_later_rows_is_a_warning():
    rng, day = np.random.default_rng(0), np.arange(400)
    table = pd.DataFrame({"day": day, "x": rng.normal(size=400)})
    table["y"] = table["x"] + np.where(day < 280, 1, 5) * rng.normal(size=400)
    dataset = load_dataset(table, targets="y", features="x", time="day")
    assert "too narrow" in cautions(run_study({"method": "joint"}, dataset))[0].text


def test_the_report_has_both_questions_and_what_each_task_uses(folder):
    report = (folder / "report.html").read_text(encoding="utf-8")
    for words in ("Predicting new rows", "Filling gaps", "helped by", "waist. From the features"):
        assert words in report
