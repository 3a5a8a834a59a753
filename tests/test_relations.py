"""How the measurements relate, and what to measure."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import DataError, export_results, load_dataset, run_study
from mtlcore.base.conditioning import condition
from mtlcore.models.joint import stop_measuring
from mtlcore.models.joint.stop_measuring import Leftovers
from mtlcore.plots import study_figure
from mtlcore.plots.views import Views
from mtlcore.study import relations
from mtlcore.study.measuring import redundancy_of
from tests.tables import assay_table, health_table, predictions_table, sites_table


def run_on(table, n_features=2, **study):
    return run_study(study, load_dataset(table, targets=list(table)[n_features:]))


@pytest.fixture(scope="module")
def assay():
    return run_on(assay_table())


@pytest.fixture(scope="module")
def with_gaps():
    table = assay_table()
    is_blank = np.random.default_rng(1).random(table.shape) < 0.4
    return table.mask(is_blank & (np.arange(table.shape[1]) > 1))


def test_a_pairs_parts_are_the_planted_ones(assay):
    pairs = assay.pairs().set_index(["task", "other"])
    expected = {
        ("twin0", "twin1"): (0.08, 0.88),
        ("easy0", "easy1"): (0.96, 0),
        ("easy0", "lone0"): (0, 0),
    }
    for pair, parts in expected.items():
        assert_allclose(pairs.loc[pair, ["explained", "left"]].astype(float), parts, atol=0.09)
    assert_allclose(pairs["explained"] + pairs["left"], pairs["measured"], atol=0.08)
    twins = list(combinations([f"twin{n}" for n in range(4)], 2))
    assert pairs["left_clear"][twins].all()
    assert pairs["left_clear"].drop(twins).sum() <= 1
    assert pairs["explained_clear"]["easy0", "easy1"]
    assert not pairs["explained_clear"].xs("lone0", level="other").any()


def test_the_measured_correlation_and_its_rows_are_pandas(with_gaps):
    pairs, Y = run_on(with_gaps).pairs(), with_gaps.iloc[:, 2:]
    cells, has = np.triu_indices(8, 1), Y.notna().astype(int)
    assert_allclose(pairs["measured"], Y.corr().to_numpy()[cells])
    assert pairs["n"].tolist() == (has.T @ has).to_numpy()[cells].tolist()


def test_what_no_row_shows_is_blank():
    table = assay_table()[["x", "z", "easy0", "easy1", "lone0", "lone1"]].assign(lone0=5.0)
    table.loc[:149, "easy0"] = table.loc[150:, "easy1"] = table.loc[4:, "lone1"] = np.nan
    run = run_on(table)
    apart, *others = run.pairs().itertuples()
    assert (apart.n, apart.explained) == (0, pytest.approx(0.96, abs=0.15))
    assert pd.isna([apart.measured, apart.measured_clear, apart.left, apart.left_clear]).all()
    assert pd.isna([(each.measured, each.explained, each.left) for each in others]).all()
    assert run.stop_measuring()["keep"].tolist() == [False, False, True, True]


@pytest.mark.parametrize("seed", range(3))
def test_on_few_rows_shared_noise_is_not_credited_to_the_features(seed):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(60, 6)), rng.normal(size=(60, 6)) + 2 * rng.normal(size=(60, 1))
    pairs = run_on(pd.DataFrame(np.hstack([X, Y])).add_prefix("c"), 6).pairs()
    assert pairs["left_clear"].all()
    assert not pairs["explained_clear"].any()


def test_the_pages_pairs_read_hidden_labels_and_no_test_label():
    table = assay_table(120)
    views = Views.of(run_on(table, split={"labels_per_task": 10}), "fsic")
    test_rows = views.fit.experiment.test.labelled_rows
    assert (views.pairs.n == 120 - len(test_rows)).all()
    table.iloc[test_rows, 2:] *= -3
    spoiled = Views.of(run_on(table, split={"labels_per_task": 10}), "fsic")
    pd.testing.assert_frame_equal(spoiled.pairs.table(), views.pairs.table())


@pytest.mark.parametrize(("source", "members"), [("left", "twin"), ("explained", "easy")])
def test_each_part_is_a_source_of_clusters(source, members):
    table = assay_table(100).drop(columns=["lone1", "twin3"])
    table[["twin0", "twin1", "twin2"]] -= 0.3 * table[["x"]].to_numpy()
    found = run_on(table, method="ridge", clusters={"source": source}).clusters()
    assert found["reliable"].tolist() == found["task"].str.startswith(members).tolist()


def test_one_of_four_near_copies_is_kept(assay):
    found = assay.stop_measuring().set_index("task")
    assert found["keep"].groupby(lambda name: name[:4]).sum().to_dict() == {
        "twin": 1,
        "easy": 0,
        "lone": 2,
    }
    assert_allclose(found["r2_features"], [0.08] * 4 + [0.96] * 2 + [0] * 2, atol=0.09)
    assert_allclose(found["r2_with_others"], [0.95] * 4 + [0.96] * 2 + [0] * 2, atol=0.06)
    assert (found["r2_from_kept"] >= 0.8).tolist() == (~found["keep"]).tolist()
    kept_twin = found.index[found["keep"]][0]
    assert found["helped_by"][~found["keep"]].tolist() == [kept_twin] * 3 + [""] * 2
    assert assay.stop_measuring(0.99)["keep"].all()


def test_gaps_do_not_hide_that_a_task_could_go(with_gaps):
    assert run_on(with_gaps).stop_measuring()["keep"].sum() == 3


def test_the_greedy_search_finds_the_small_set_too(monkeypatch):
    monkeypatch.setattr(stop_measuring, "MOST_SEARCHED", 2)
    found = redundancy_of(run_on(assay_table()))
    assert found.table["keep"].sum() == 3
    assert "greedy" in found.describe().text


def test_leaving_a_column_out_is_conditioning_on_the_rest():
    rng = np.random.default_rng(0)
    R = rng.normal(size=(40, 4)) @ rng.normal(size=(4, 4))
    R[rng.random((40, 3))[:, [0, 1, 1, 2]] < 0.3] = np.nan
    covariance, columns, kept = (
        np.eye(4) + 0.5,
        np.array([0, 1, 1, 2]),
        np.array([1, 1, 1, 0], bool),
    )
    misses = Leftovers(R, columns, [], covariance)._misses(R, covariance, kept)[0]
    for task in range(4):
        shown = np.where(kept & (columns != columns[task]), R, np.nan)
        assert_allclose(misses[:, task], R[:, task] - condition(covariance, shown)[0][:, task])


def test_following_the_ranking_beats_measuring_at_random(with_gaps):
    truth, run = assay_table(), run_on(with_gaps)
    # At this level every task is kept, and so ranked.
    ranked, blanks = run.measure_next(0.99), np.argwhere(with_gaps.isna())
    cells = np.column_stack([ranked["row"] - 1, truth.columns.get_indexer(ranked["target"])])
    assert sorted(map(tuple, cells)) == sorted(map(tuple, blanks))
    assert ranked["share_removed"].is_monotonic_decreasing
    assert ranked["share_so_far"].iloc[-1] == pytest.approx(1, abs=0.01)

    def error_after(measured):
        hidden = with_gaps.isna().to_numpy().copy()
        hidden[*measured[:150].T] = False
        filled = run_on(truth.mask(hidden), method="joint").fill()
        return ((filled - truth).drop(columns=["row", "x", "z"]) ** 2).to_numpy().sum()

    assert error_after(cells) < 0.7 * error_after(np.random.default_rng(0).permutation(blanks))


def test_once_a_near_copy_is_ranked_its_twins_fall_far_down():
    table = assay_table()
    table.loc[7, ["twin0", "twin1", "twin2", "twin3"]] = table.loc[9, "lone0"] = np.nan
    ranked = run_on(table).measure_next(0.99)
    assert ranked["row"].tolist() == [8, 10, 8, 8, 8]
    assert ranked["share_removed"][0] > 3.3 * ranked["share_own"][0]


def test_a_targets_classes_are_one_cell_and_go_together(tmp_path):
    table = health_table(120)
    table["size"] = pd.cut(table["waist"], [0, 85, 95, 200], labels=["S", "M", "L"]).astype("str")
    targets = ["bmi", "weight", "size"]
    run = run_study({"method": "ridge"}, load_dataset(table, targets=targets, features=["age"]))
    assert (
        run.measure_next(0.9999)["target"].value_counts().to_dict()
        == table[targets].isna().sum().to_dict()
    )
    assert run.stop_measuring()["r2_with_others"][2:].max() < 0.8
    export_results(run, tmp_path)
    for name in ("pairs", "stop_measuring", "measure_next"):
        assert list(pd.read_csv(tmp_path / f"{name}.csv")) == list(getattr(run, name)())
        assert study_figure(run, name).data


@pytest.mark.parametrize("question", ["pairs", "stop_measuring", "measure_next"])
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (load_dataset(sites_table(), task_column="site"), "one group only"),
        (predictions_table(), "holds predictions"),
        (sites_table(), "only one target"),
    ],
)
def test_data_without_pairs_says_why(question, data, reason):
    with pytest.raises(DataError, match=reason):
        getattr(run_study({}, data), question)()


@pytest.mark.parametrize("n_groups", [30, 120])
def test_what_a_group_explains_is_not_left_within_a_row(n_groups):
    rng, site = np.random.default_rng(0), np.arange(2100) % n_groups
    x, level = rng.normal(size=2100), rng.normal(size=n_groups)[site]
    table = pd.DataFrame({"x": x, "site": site})
    table[["a", "b"]] = (x + level)[:, None] + 0.5 * rng.normal(size=(2100, 2))
    pair = (
        run_study({}, load_dataset(table, targets=["a", "b"], task_column="site")).pairs().iloc[0]
    )
    assert abs(pair["left"]) < 0.03
    assert pair["explained"] > 0.8


def test_a_targets_own_classes_are_no_finding():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=200), "y": rng.normal(size=200)})
    table["smoker"] = rng.choice(["never", "once", "now"], 200, p=[0.45, 0.1, 0.45])
    run = run_on(table, 1, method="ridge", clusters={"source": "labels"})
    assert not run.clusters()["reliable"].any()
    assert Views.of(run, "fsic").pairs.describe_strongest().count("smoker") < 2


@pytest.mark.parametrize(
    ("first_rows", "ending"),
    [
        ((0, 40, 80), "cannot show whether they correlate."),
        ((0, 0, 80), "beyond chance. Pairs with too few shared rows to tell: 2."),
        ((0, 0, 0), "correlate beyond chance."),
    ],
)
def test_pairs_that_share_no_rows_are_not_called_uncorrelated(first_rows, ending):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 5)), columns=list("uvabc"))
    for name, first in zip("abc", first_rows, strict=True):
        table[name] = table[name][first : first + 40]
    run = run_on(table)
    assert relations.pairs(run.work, run.on_all_labels()).describe_strongest().endswith(ending)
