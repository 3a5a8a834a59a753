"""Rows in groups, from the table to the files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from mtlcore import DataError, compare, export_results, load_dataset, load_model, run_study
from mtlcore.cli import main
from mtlcore.plots import study_figure
from mtlcore.study.effects import Effects
from tests.tables import planted_groups, plots_table, sites_table, water_table

FIXTURES = Path(__file__).parents[1] / "fixtures"


def water(table=None, **roles):
    table = water_table() if table is None else table
    return load_dataset(table, targets=["nitrate", "lead"], task_column="site", **roles)


def exported(run, folder):
    return {path.name: path for path in export_results(run, folder)}


@pytest.mark.parametrize(
    ("study", "method"),
    [({}, "mixed"), ({"fsic": {}}, "fsic"), ({"tuned": True}, "mixed"), ({"version": 1}, "fsic")],
)
def test_mixed_is_the_default_unless_the_study_has_fsics_settings(study, method):
    assert run_study(study, load_dataset(sites_table(), task_column="site")).study.method == method


def test_the_default_export_has_the_effects_and_nothing_of_fsic(tmp_path):
    dataset = load_dataset(sites_table(), task_column="site")
    files = exported(run_study({}, dataset), tmp_path / "mixed")
    of_fsic = exported(run_study({"method": "fsic"}, dataset), tmp_path / "fsic")
    assert files.keys() - of_fsic == {"effects.csv"}
    assert of_fsic.keys() - files == {"fsic_before.csv", "fsic_after.csv"}
    assert pd.read_csv(files["scores.csv"])[["baseline", "mixed"]].notna().all(axis=None)
    effects = pd.read_csv(files["effects.csv"])
    assert list(effects) == ["task", "target", "term", "n", "estimate", "lower", "upper"]
    assert effects[["task", "target", "term"]].values.tolist() == [
        [site, "effect", "intercept"] for site in (1, 2, 3, 4)
    ]
    assert effects["n"].tolist() == sites_table()["site"].value_counts().sort_index().tolist()
    assert_allclose(effects["estimate"], [-1.5, -0.5, 0.5, 1.5], atol=0.05)
    assert "lies between groups" in files["report.html"].read_text(encoding="utf-8")


def test_several_targets_have_their_own_effects_predictions_and_gaps():
    run, table = run_study({}, water()), water_table()
    effects = run.effects().pivot(index="task", columns="target")
    assert_allclose(effects["estimate", "nitrate"], np.arange(6) - 2.5, atol=0.2)
    assert_allclose(effects["estimate", "lead"], 5 - 2 * np.arange(6), atol=0.2)
    assert effects["n"].sum().to_dict() == {"lead": 144, "nitrate": 180}
    assert list(run.predict()) == ["row", "site", "nitrate", "lead"]
    true_lead = 30 - table["ph"] - 2 * table["site"].map("ABCDEF".index)
    assert_allclose(run.fill()["lead"][::5], true_lead[::5], atol=0.3)


@pytest.mark.parametrize("method", ["auto", "fsic", "fetr", "mixed_unshared"])
def test_other_methods_see_the_group_of_several_targets(method):
    predicted = run_study({"method": method}, water()).predict()
    assert np.std(predicted["nitrate"] - water_table()["nitrate"]) < 0.6


def test_two_targets_by_site_from_the_command_line(tmp_path):
    flags = ["--targets", "nitrate,lead", "--task-column", "site", "--out", str(tmp_path)]
    result = CliRunner().invoke(
        main, ["fit", str(FIXTURES / "inputs/two_targets_site.csv"), *flags]
    )
    assert "The effects come from the mixed model" in result.output
    assert list(pd.read_csv(tmp_path / "predictions.csv"))[-3:] == ["site", "nitrate", "lead"]
    assert set(pd.read_csv(tmp_path / "effects.csv")["target"]) == {"nitrate", "lead"}
    assert (
        run_study(tmp_path / "study.json", FIXTURES / "inputs/two_targets_site.csv").study.method
        == "auto"
    )


@pytest.mark.parametrize("targets", [["nitrate"], ["nitrate", "lead"]])
def test_a_saved_model_predicts_seen_and_unseen_groups_as_its_run_did(targets, tmp_path):
    dataset = load_dataset(water_table(), targets=targets, features=["ph"], task_column="site")
    run, new = run_study({}, dataset), pd.DataFrame({"ph": 7.0, "site": ["A", "F", "Z", None]})
    model = load_model(exported(run, tmp_path)["model.mtl"])
    with pytest.warns(
        UserWarning, match="belong to no .*: 2. .* (all groups share|an average group)"
    ):
        ends, saved, values = (
            run.predict_interval(new),
            model.predict_interval(new),
            model.predict(new),
        )
    assert_frame_equal(saved, ends)
    assert_allclose(values["nitrate"], [14, 19, 16.5, 16.5], atol=0.2)
    widths = ends["nitrate_upper"] - ends["nitrate_lower"]
    assert widths[2] > 3 * widths[0]


def test_yes_no_and_log_targets_in_groups():
    table = water_table()
    table = table.assign(
        nitrate=np.exp(table["nitrate"] / 4), lead=np.where(table["nitrate"] > 16.5, "yes", "no")
    )
    run = run_study({}, water(table, log=["nitrate"]))
    assert (run.predict_classes()["lead=yes"] > 0.5).eq(table["lead"] == "yes").mean() > 0.8
    effects = run.effects().query("target == 'nitrate' and term == 'intercept'")
    assert_allclose(np.diff(effects["estimate"]), 0.23, atol=0.07)


def test_a_group_without_labels_of_one_target_has_no_effect_in_it():
    table = water_table()
    table.loc[table["site"] == "B", "lead"] = np.nan
    run = run_study({}, water(table))
    assert run.effects().query("target == 'lead'")["task"].tolist() == list("ACDEF")
    ends = run.predict_interval()
    widths = (ends["lead_upper"] - ends["lead_lower"]).groupby(ends["site"]).mean()
    assert widths["B"] > 3 * widths.drop("B").max()


def test_effects_say_what_they_need():
    with pytest.raises(DataError, match="Choose a task column"):
        run_study({}, plots_table()).effects()
    with pytest.raises(DataError, match="Use the method 'mixed'"):
        run_study({"method": "fetr"}, water()).effects()
    with pytest.raises(DataError, match="needs rows in groups"):
        run_study({"method": "mixed"}, plots_table()).predict()


@pytest.fixture(scope="module")
def many():
    return load_dataset(planted_groups(700, most_rows=6)[0], targets="y", task_column="group")


def test_beyond_500_groups_the_matrices_take_the_largest_and_say_so(many, tmp_path):
    run = run_study({}, many)
    with pytest.warns(UserWarning, match="500 largest of the 700 groups"):
        files = exported(run, tmp_path)
    assert len(pd.read_csv(files["effects.csv"])) == len(pd.read_csv(files["scores.csv"])) == 700
    kept, sizes = pd.read_csv(files["clusters.csv"])["task"], many.table["group"].value_counts()
    assert sizes[kept].min() >= sizes.drop(kept).max()
    assert len(kept) == len(pd.read_csv(files["embedding.csv"])) == 500
    assert "500 largest" in files["report.html"].read_text(encoding="utf-8")
    assert_frame_equal(load_model(files["model.mtl"]).predict(many.table), run.predict())
    assert "300 of the 700 groups" in study_figure(run, "effects").layout.xaxis.title.text


def test_beyond_500_groups_methods_of_pairs_are_refused_and_the_others_compared(many):
    with pytest.raises(DataError, match=r"takes up to 500 tasks.*mixed"):
        run_study({"method": "fetr"}, many).predict()
    found = compare(many, repeats=2)
    assert not found.failures
    assert found.winner in ("mixed", "pooled_intercepts")


def test_very_many_groups_of_two_rows_are_still_scored():
    table = planted_groups(1500, most_rows=3)[0]
    run = run_study({}, load_dataset(table, targets="y", task_column="group"))
    assert run.results().gain("mixed", "mixed_unshared").is_gain


def test_a_feature_named_intercept_has_a_term_of_its_own():
    table = planted_groups(n_slopes=1)[0].rename(columns={"a": "intercept"})
    run = run_study({}, load_dataset(table, targets="y", task_column="group"))
    assert run.effects()["term"].unique().tolist() == ["intercept", "intercept (feature)"]
    assert study_figure(run, "effects").data


def test_keeping_whole_groups_together_still_finds_their_slopes():
    table = planted_groups(n_slopes=1)[0]
    table["region"] = table["group"].str[:-1]
    dataset = load_dataset(table, targets="y", task_column="group", group="region")
    assert "a" in run_study({}, dataset).effects()["term"].tolist()


def test_groups_of_one_row_each_are_warned_of_and_hardly_stand_out():
    table = planted_groups(200)[0].drop_duplicates("group")
    run = run_study({}, load_dataset(table, targets="y", task_column="group"))
    assert "cannot be told from noise" in Effects.of(run.exported, 0.9)[0].describe().text
    assert len(run.effects().query("lower > 0 or upper < 0")) < 30
