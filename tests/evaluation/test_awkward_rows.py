"""Repeated, grouped and timed rows, far-out values, and long tables of different quantities."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import load_dataset, run_study
from mtlcore.results.scores import scores
from mtlcore.validation.splitters import SplitSettings
from tests.tables import plots_table, sites_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CROPS = ["wheat", "barley", "oats"]
ALL_LABELS = SplitSettings("all", "own", 0, 0)


@pytest.mark.parametrize("method", ["fsic", "fetr"])
def test_a_table_with_every_row_twice_scores_and_predicts_as_the_clean_one(method):
    table = plots_table()
    twice = pd.concat([table, table.assign(plot_id=table.plot_id + 500)], ignore_index=True)
    clean, doubled = (run_study({"method": method}, each) for each in (table, twice))
    assert any("repeat" in note for note in doubled.dataset.notes)
    assert_allclose(scores(doubled).rmse, scores(clean).rmse, rtol=0.05)
    assert_allclose(doubled.predict()[CROPS][:120], clean.predict()[CROPS], rtol=0.02)


def test_a_few_repeated_rows_stay_on_one_side_of_every_split_and_fold():
    table = plots_table(missing=0)
    run = run_study({}, load_dataset(pd.concat([table, table[:10]], ignore_index=True), targets=-3))
    assert len(run.dataset.labels) == 3 * 130
    experiments = [
        run.experiment(split) for split in (run.study.split, *run.protocol().splits(run.dataset))
    ]
    sides = [(each.train, each.validation, each.test) for each in experiments]
    for parts in (*sides, *run.experiment(ALL_LABELS).folds):
        originals = [set(part.rows % 120) for part in parts]
        assert sum(map(len, originals)) == len(set.union(*originals))


def test_equal_rows_of_a_table_with_few_values_are_separate_observations():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (300, 3)), columns=list("xab"))
    dataset = load_dataset(table, targets=["a", "b"])
    assert (dataset.originals, len(dataset.labels)) == (None, 600)


def test_inner_folds_keep_groups_whole_and_validate_on_later_rows():
    table = plots_table().assign(farm=np.arange(120) % 9, day=np.arange(120) * 7 % 120)
    by_farm, by_day = (
        run_study({}, load_dataset(table, targets=CROPS, **rule)).experiment(ALL_LABELS).folds
        for rule in ({"group": "farm"}, {"time": "day"})
    )
    assert len(by_farm) == len(by_day) == 3
    for train, validation in by_farm:
        assert not set(table.farm[train.rows]) & set(table.farm[validation.rows])
    for train, validation in by_day:
        assert table.day[train.rows].max() < table.day[validation.rows].min()


@pytest.mark.parametrize("method", ["fetr", "ridge"])
def test_tuning_inside_a_fit_is_not_fooled_by_a_patients_other_rows(method):
    rng = np.random.default_rng(0)
    patients = pd.DataFrame(rng.standard_normal((230, 27))).add_prefix("c")
    visits = patients[:30].loc[np.arange(180) % 30].rename_axis("patient").reset_index()
    visits.iloc[:, 1:] += 0.01 * rng.standard_normal((180, 27))
    # The targets are noise, so the best prediction for a new patient is their mean.
    grouped, ungrouped = (
        run_study({"method": method}, load_dataset(table, targets=-2, **rule))
        .predict(patients[30:])[["c25", "c26"]]
        .var()
        .mean()
        for table, rule in ((visits, {"group": "patient"}), (visits.iloc[:, 1:], {}))
    )
    assert grouped < ungrouped / 2


def test_a_spike_in_a_feature_is_held_to_the_widened_range_and_counted():
    table = plots_table()
    run, edge = run_study({"method": "fetr"}, table), 2 * table.sun.min() - table.sun.max()
    with pytest.warns(
        UserWarning, match="2 rows had values far outside the training data, in 'sun'"
    ):
        spiked = run.predict(table[:3].assign(sun=[-1.5e6, -1.5e9, 0]))
    assert_allclose(spiked, run.predict(table[:3].assign(sun=[edge + 1e-9] * 2 + [0])))


@pytest.mark.parametrize(
    "at",
    [
        lambda steps: pd.Timestamp("2020-01-01") + pd.to_timedelta(steps, "D"),
        lambda steps: 0.5 * steps,
    ],
    ids=["date", "trend"],
)
def test_dates_and_trends_are_extrapolated(at):
    steps, noise = np.arange(60), np.random.default_rng(0).normal(0, 0.1, (2, 60))
    table = pd.DataFrame({"when": at(steps), "a": steps + noise[0], "b": 2 * steps + noise[1]})
    run = run_study({"method": "fetr"}, load_dataset(table, targets=-2, features=["when"]))
    found = run.predict(pd.DataFrame({"when": at(np.array([300]))}))
    assert_allclose(found[["a", "b"]], [[300, 600]], rtol=0.02)


def test_a_log_target_stays_plausible():
    x = np.random.default_rng(0).standard_normal((80, 4))
    table = pd.DataFrame(x).add_prefix("x").assign(dose=np.exp(2 * x.sum(axis=1)), b=x[:, 0])
    run = run_study({"method": "fetr"}, load_dataset(table, targets=-2, log=["dose"]))
    with pytest.warns(UserWarning, match="Rows with a"):
        found = run.predict(pd.DataFrame(1e4 * np.abs(x[:5])).add_prefix("x"))
    assert found.dose.max() <= 10.1 * table.dose.max()


def test_positive_predictions_are_refined_to_positive_ones():
    rng = np.random.default_rng(0)
    S = np.exp(rng.standard_normal((400, 1)) + 0.7 * rng.standard_normal((400, 3)))
    dataset = load_dataset(pd.DataFrame(S, columns=list("abc")), predictions=list("abc"))
    with pytest.warns(UserWarning, match="Rows with a prediction beyond .* in 'a', 'b': 1"):
        found = run_study({"fsic": {"lambda1": 1}}, dataset).predict()
    assert found[list("abc")].min(axis=None) > 0


@pytest.mark.parametrize("method", ["fsic", "fetr", "pooled_intercepts"])
def test_different_quantities_in_a_long_table_each_get_their_own_scale(method):
    path = Path(__file__).parents[1] / "fixtures" / "inputs" / "long_mixed_units.csv"
    dataset = load_dataset(path, targets="value", task_column="task")
    assert any("own scale" in note for note in dataset.notes)
    assert (scores(run_study({"method": method}, dataset)).rmse.array < 1.1 * dataset.Y.std()).all()


def test_one_quantity_at_different_levels_keeps_one_scale(flights):
    assert flights.is_one_quantity
    assert load_dataset(sites_table(), targets="effect", task_column="site").is_one_quantity
