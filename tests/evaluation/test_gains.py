import numpy as np
import pytest

from mtlcore import load_dataset, run_study
from mtlcore.validation.gains import Scoring, overlap_of
from tests.tables import plots_table


def gains(before, after, metrics=None, overlap=0.0):
    before, after = np.atleast_2d(before).astype(float), np.atleast_2d(after).astype(float)
    ones = np.ones_like(before)
    metrics = metrics or ("mse",) * before.shape[1]
    return Scoring(metrics, False, ones, ones, ones[0], overlap).gains(before, after)


def test_a_gain_is_bounded_and_reverses_with_its_methods():
    before, after = [1, 1, 1e-3, 5], [0.5, 2, 1e9, 0]
    assert gains(before, after).per_task == pytest.approx([50, -50, -100, 100])
    assert gains(after, before).overall.mean == pytest.approx(-gains(before, after).overall.mean)


def test_no_single_task_swamps_the_rest():
    found = gains([1, 1, 1, 1, 1e-12], [0.9, 0.9, 0.9, 0.9, 1])
    assert found.per_task[-1] == pytest.approx(-100)
    assert found.overall.mean == pytest.approx(8)


def test_errors_that_are_as_good_as_none_do_not_differ():
    assert gains([1e-20], [1e-14]).overall.mean == pytest.approx(0, abs=1e-4)


def test_mixed_kinds_of_task_count_by_their_share_of_error():
    found = gains([1, 0.8, 0.6], [0.5, 0.9, 0.8], ("mse", "auc", "tau"))
    assert (found.unit, list(found.per_task)) == ("% of error", pytest.approx([50] * 3))


def test_the_interval_covers_the_true_gain_as_often_as_it_says():
    rng = np.random.default_rng(0)
    found = [
        gains(rng.gamma(30, 1 / 30, (10, 2)), 0.9 * rng.gamma(30, 1 / 30, (10, 2))).overall
        for _ in range(400)
    ]
    assert 0.92 < np.mean([abs(mean - 10) < margin for mean, margin in found]) < 0.98


def test_overlapping_splits_widen_the_interval_by_nadeau_and_bengios_factor():
    before, after = np.random.default_rng(0).gamma(30, 1 / 30, (2, 10, 2))
    overlap = overlap_of(900, 100, 1000)
    ratio = gains(before, after, overlap=overlap).overall.margin / gains(before, after).overall[1]
    assert ratio == pytest.approx(np.sqrt(1 + 10 / 9))


def test_a_targets_unit_changes_no_gain_and_only_its_own_error():
    table = plots_table()
    first, second = (
        run_study({"method": "fetr"}, each).results()
        for each in (table, table.assign(oats=1e6 * table.oats))
    )
    assert first.gain("fetr", "fetr_unshared") == pytest.approx(
        second.gain("fetr", "fetr_unshared")
    )
    assert second.errors("fetr")[0] / first.errors("fetr")[0] == pytest.approx([1, 1, 1e6])
    assert first.errors("fetr")[0] == pytest.approx([0.3, 300, 0.003], rel=0.25)
    assert first.errors("fetr")[1] == pytest.approx([0.96] * 3, abs=0.03)


def test_a_noiseless_target_gives_a_readable_gain():
    table = plots_table().assign(exact=lambda rows: 9 + rows.rain - rows.sun)
    targets = ["wheat", "barley", "oats", "exact"]
    ruled = run_study({"method": "fsic"}, load_dataset(table, targets=targets))
    # The rule gives it exactly under both methods, and the verdict is about those predictions.
    assert ruled.results().gains("fsic", "independent").per_task[-1] == 0
    run = run_study({"method": "fsic"}, load_dataset(table, targets=targets, no_rules="exact"))
    found = run.results().gains("fsic", "independent")
    assert found.per_task[-1] == pytest.approx(-100, abs=1)
    assert abs(found.overall.mean - found.per_task[:3].mean()) < 10
    assert "clearly hurts 'exact'" in run.verdicts()[0].text
