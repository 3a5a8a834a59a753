"""Pairs, clusters and what to stop measuring, where rows share subjects or follow each other."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import load_dataset, run_study
from mtlcore.base.effective_rows import design_effects
from mtlcore.base.links import Links
from mtlcore.plots.views import Views
from mtlcore.study import relations
from mtlcore.study.clusters import stability_of
from mtlcore.study.measuring import redundancy_of
from mtlcore.validation.splitters import SplitSettings, split_dataset
from tests.linked_tables import DESIGNS, Design, linked_table, relations_in

PATIENTS, WALKS = DESIGNS["20 subjects of 10 rows"], DESIGNS["Random walks"]


def run_on(table, roles, **study):
    return run_study(study, load_dataset(table, **roles))


def with_task_column(roles):
    return {"targets": roles["targets"], "task_column": "patient"}


def test_design_effects_are_the_literal_sum_over_lags():
    rng = np.random.default_rng(0)
    times = rng.permutation(np.delete(np.arange(60), [7, 8, 30]).repeat(2))
    Y = rng.normal(size=(60, 2)).cumsum(axis=0)[times]
    Z = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    lags = np.abs(times[:, None] - times) - np.eye(len(Z))
    x, y = (np.outer(each, each) for each in Z.T)
    total = sum(x[lags == lag].mean() * y[lags == lag].sum() for lag in range(60))
    assert total > 0
    assert_allclose(design_effects(Z, Links(times=times * 7.0))[0, 1], 1 + total / len(Z))


@pytest.mark.parametrize("blank", [slice(0), slice(100), slice(None, None, 2)])
def test_a_subjects_copies_count_once(blank):
    subjects = np.arange(20).repeat(10)
    Y = np.random.default_rng(0).normal(size=(20, 3))[subjects]
    Y[blank, :2] = np.nan
    has = ~np.isnan(Y[:, 0])
    effects = design_effects(Y - np.nanmean(Y, axis=0), Links(subjects))
    assert_allclose(has.sum() / effects[0, 1:], len(set(subjects[has])), rtol=0.1)


@pytest.mark.parametrize("name", DESIGNS)
def test_unrelated_outcomes_seldom_get_a_clear_pair(name):
    tables = (linked_table(DESIGNS[name], seed, gaps=0.3 * (seed % 2)) for seed in range(50))
    found = pd.DataFrame(
        {aspect: each.is_clear.any() for aspect, each in relations_in(*table).items()}
        for table in tables
    )
    assert found.mean().max() <= 0.08


@pytest.mark.parametrize(("between", "within"), [(0.8, 0), (0, 0.8), (0.8, -0.8)])
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_the_parts_are_those_that_were_planted(between, within, gaps):
    design = Design(1000, 4, level=1, noise=1)
    found = relations_in(*linked_table(design, 0, 2, gaps, between, within))
    for aspect, planted in (("between", between), ("within", within)):
        assert found[aspect].correlations[0, 1] == pytest.approx(planted, abs=0.1)
        assert found[aspect].is_clear[0, 1] or not planted
    parts = found["between"].values + found["within"].values
    assert_allclose(parts, found["measured"].values, atol=0.06 if gaps else 1e-9)


def test_a_relation_within_rows_is_not_called_one_between_subjects():
    tables = (linked_table(Design(30, 3, noise=1), seed, 2, within=0.9) for seed in range(50))
    assert sum(relations_in(*table)["between"].is_clear.any() for table in tables) <= 1


def test_related_walks_show_in_their_changes_whatever_the_order_of_the_rows():
    table, roles = linked_table(WALKS, 0, 3, within=0.7)
    run = run_on(table.sample(frac=1, random_state=0), roles)
    pairs = run.pairs()
    assert pairs["changes_clear"].tolist() == [True, False, False]
    assert pairs["changes"][0] == pytest.approx(table.diff().corr().loc["y0", "y1"])
    words = relations.pairs(run.work, run.on_all_labels()).describe_strongest()
    assert "'y0' and 'y1'" in words
    assert "their changes from row to row is 0." in words


def test_the_table_the_sentence_and_the_figure_have_the_parts():
    table, roles = linked_table(PATIENTS, 0, 3, within=0.8)
    table.loc[:19, "y0"] = np.nan
    run = run_on(table, roles)
    pairs = run.pairs()
    assert pairs["within_clear"].tolist() == [True, False, False]
    assert not pairs[["between_clear", "explained_clear"]].any(axis=None)
    assert pairs["within_correlation"][0] == pytest.approx(0.8, abs=0.1)
    words = relations.pairs(run.work, run.on_all_labels()).describe_strongest()
    assert "Over 180 rows of 18 subjects" in words
    figure, _ = Views.of(run, "fsic").linked_pairs()
    assert sum(trace.type == "heatmap" for trace in figure.data) == 3


def test_a_relation_within_three_sites_is_found():
    table, roles = linked_table(DESIGNS["3 sites"], 0, 2, within=0.5)
    pair = run_on(table, with_task_column(roles)).pairs().iloc[0]
    assert pair[["within_clear", "left_clear", "between_clear"]].tolist() == [True, True, False]


def test_rows_that_link_to_nothing_leave_the_parts_blank():
    table, roles = linked_table(Design(40, 1, noise=1), 0, 2, within=0.9)
    alone = relations_in(table, roles)
    undated = relations_in(table.assign(day=np.nan), {"targets": roles["targets"], "time": "day"})
    assert alone["measured"].is_clear[0, 1]
    assert undated["measured"].is_clear[0, 1]
    assert np.isnan([alone["between"].values, alone["within"].values]).all()
    assert np.isnan(undated["changes"].values).all()


@pytest.mark.parametrize("design", [PATIENTS, WALKS])
def test_a_resample_keeps_whole_subjects_or_periods(design):
    table, roles = linked_table(design, 0)
    split = split_dataset(
        load_dataset(table, **roles), SplitSettings("all", "own", 0, 0, resample=1)
    )
    assert set(np.bincount(split.training_rows // 10, minlength=20)) == {0, 10}


def test_a_resample_keeps_every_group_that_is_a_task():
    table, _ = linked_table(PATIENTS, 0)
    dataset = load_dataset(table, targets=["y0"], task_column="patient")
    split = split_dataset(dataset, SplitSettings("all", "own", 0, 0, resample=1))
    assert len(set(split.training_rows // 10)) == 20


def test_unrelated_walks_form_no_reliable_cluster_though_they_recur():
    runs = (run_on(*linked_table(WALKS, seed), clusters={"source": "labels"}) for seed in range(4))
    found = [stability_of(run, "fsic") for run in runs]
    unguarded = (replace(each, refits=each.refits._replace(are_linked=False)) for each in found)
    assert any(each.is_reliable.any() for each in unguarded)
    assert not any(each.is_reliable.any() for each in found)


def test_a_real_cluster_is_found_over_subjects():
    table, roles = linked_table(PATIENTS._replace(n_subjects=40), 0, between=0.9, within=0.9)
    found = stability_of(run_on(table, roles, clusters={"source": "labels"}), "fsic")
    assert found.reliable_tasks.tolist() == [True, True, False, False, False, False]
    assert "63% of the training subjects" in found.describe().text


@pytest.mark.parametrize("design", [PATIENTS._replace(noise=0.2), WALKS])
def test_only_a_near_copy_is_spare(design):
    table, roles = linked_table(design, 0, between=0.999, within=0.999)
    roles = with_task_column(roles) if "group" in roles else roles
    found = redundancy_of(run_on(table, roles))
    assert found.table["keep"][:2].sum() == 1
    assert found.table["keep"][2:].all()
    assert "the group" not in found.describe().text
