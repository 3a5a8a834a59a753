"""Multiple imputations of rows that share subjects or follow each other in time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import load_dataset
from mtlcore.base.drift import Drift
from mtlcore.base.links import Links
from mtlcore.base.stages import Work
from mtlcore.study import imputations
from tests.linked_tables import DESIGNS, Design, linked_table


def imputed(table, roles, column, m=20):
    """(tables, rows)."""
    dataset = load_dataset(table, **roles)
    _, *tables = imputations.imputations(Work(), dataset, m, 0).tables(dataset.table)
    return np.array([each[column] for each in tables])


def test_the_drift_is_drawn_as_dense_conditioning_says():
    rng = np.random.default_rng(0)
    subjects, times = np.array([0, 1, 0, 0, 1, 0, 0]), np.array([3, 1, 0, 3, 2, np.nan, 4])
    errors, known = rng.normal(size=(7, 2)), rng.random((7, 2)) < 0.7
    drift, noise = Drift(Links(subjects, None, times), 2), np.array([[0.3, 0.1], [0.1, 0.2]])
    drift.precision = np.array([[4.0, -1], [-1, 3]])
    draws = []
    for _ in range(4000):
        drift.redraw(errors, known, noise, rng)
        draws.append(drift.of_rows.ravel())

    near = np.nan_to_num(np.exp(-np.abs(times[:, None] - times) / 5))
    np.fill_diagonal(near, 1)
    steady = np.linalg.inv(drift.precision) / (1 - np.exp(-2 / 5))
    prior, seen = np.kron(near * (subjects[:, None] == subjects), steady), known.ravel()
    gain = prior[:, seen] @ np.linalg.inv((prior + np.kron(np.eye(7), noise))[np.ix_(seen, seen)])
    assert_allclose(np.mean(draws, axis=0), gain @ errors[known], atol=0.05)
    assert_allclose(np.cov(np.transpose(draws)), prior - gain @ prior[seen], atol=0.05)


def test_draws_in_an_outage_wander_like_the_series_and_join_its_ends():
    table, roles = linked_table(DESIGNS["Random walks"], 0, 3)
    table.loc[80:119, "y0"] = np.nan
    draws = imputed(table, roles, "y0", 40)
    steps = np.diff(draws[:, 79:121])
    assert steps.std() == pytest.approx(1, abs=0.2)
    assert np.sqrt(np.mean(steps[:, [0, -1]] ** 2)) == pytest.approx(1, abs=0.3)
    # The middle of a Brownian bridge over 41 steps.
    assert draws[:, 100].std() == pytest.approx(np.sqrt(41) / 2, rel=0.35)


@pytest.mark.parametrize("column", ["z", "y1", "diet"])
def test_a_column_that_is_constant_within_subjects_stays_so(column):
    table, roles = linked_table(Design(30, 5, "ar", level=1, noise=0.5), 0, 2, gaps=0.1)
    table["y1"] = table.groupby("patient")["y1"].transform("first").round(2)
    table["diet"] = np.resize(["fish", "meat", "beans"], 30).repeat(5)
    truth = table[column].to_numpy().copy()
    table.loc[(table.index % 3 == 0) | (table.index < 5), column] = np.nan
    draws = imputed(table, roles, column)
    assert (draws[:, 5:] == truth[5:]).all()
    assert (draws[:, :5] == draws[:, :1]).all()
    assert len(set(draws[:, 0])) > 1


def test_a_class_without_labels_is_drawn_around_its_school():
    table, roles = linked_table(Design(60, 4, level=0.2, noise=0.2, n_outer=15), 0, 2)
    truth = table["y0"][:60].copy()
    table.loc[:59, ["y0", "y1"]] = np.nan
    assert np.std(imputed(table, roles, "y0").mean(axis=0)[:60] - truth) < 0.5 * truth.std()


def test_pooled_slopes_between_and_within_subjects_are_those_of_the_complete_table():
    table, roles = linked_table(Design(150, 5, "ar", level=1, noise=0.3), 0, 2, within=0.6)
    table["y1"] += 2 * table["z"]

    def slopes(table):
        means = table.groupby("patient")[["y0", "y1", "z"]].transform("mean")
        within = np.polyfit(table["y0"] - means["y0"], table["y1"] - means["y1"], 1)
        return np.polyfit(means["z"], means["y1"], 1)[0], within[0]

    is_blank = np.random.default_rng(0).random(table.shape) < 0.3
    gappy = table.mask(is_blank & table.columns.isin(["y0", "y1", "z"]))
    dataset = load_dataset(gappy, **roles)
    _, *tables = imputations.imputations(Work(), dataset, 10, 0).tables(dataset.table)
    assert_allclose(np.mean([slopes(each) for each in tables], axis=0), slopes(table), atol=0.08)


def test_tied_and_blank_times_and_skewed_or_copied_columns_are_drawn():
    table, roles = linked_table(DESIGNS["Random walks"], 0, 3, gaps=0.2)
    table["day"] = (table["day"] // 2).mask(table.index % 17 == 0)
    table["y1"], table["y2"] = np.exp(table["y1"] / 3), 2 * table["y0"]
    truth = linked_table(DESIGNS["Random walks"], 0, 3)[0]["y0"]
    misses = pd.Series(imputed(table, roles, "y0").mean(axis=0) - truth)
    assert misses[table["y0"].isna() & table["day"].notna()].std(skipna=False) < 1


def test_a_table_too_large_for_drift_says_so(monkeypatch):
    monkeypatch.setattr(imputations, "MOST_DRIFT_CELLS", 100)
    table, roles = linked_table(DESIGNS["Random walks"], 0, 2, gaps=0.2)
    (note,) = imputations.imputations(Work(), load_dataset(table, **roles), 2, 0).notes
    assert "ignore the rows' order in time" in note
