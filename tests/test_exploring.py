import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtlcore import DataError, fsic_matrix, load_dataset, make_tasks, run_study
from mtlcore.fsic.criterion import dependence
from mtlcore.plots.by_name import study_figure
from mtlcore.plots.views import Views
from mtlcore.study import sweeps as paths
from mtlcore.study.clusters import stability_of
from mtlcore.study.recovery import matrix_recovery, truth_of
from tests.tables import plots_table, predictions_table, sites_table


def generated(**generator):
    return {"data": {"name": "generated", "generator": generator}}


def test_labels_with_gaps_are_measured_a_pair_at_a_time():
    Y = plots_table(missing=0.3)[["wheat", "barley", "oats"]].to_numpy(copy=True)
    Y[5:, 2] = np.nan
    found = dependence(Y, "paired")
    assert found[0, 1] == pytest.approx(fsic_matrix(Y[~np.isnan(Y[:, :2]).any(1), :2])[0, 1])
    assert np.isnan(found[2, :2]).all()


def test_a_task_with_no_skill_is_marked():
    table = plots_table().assign(oats=lambda t: np.where(t.oats.isna(), np.nan, 7.0))
    assert Views.of(run_study({}, table), "fsic").names() == ["wheat", "barley", "oats†"]


def test_planted_clusters_survive_refits_and_chance_ones_do_not():
    run = run_study(generated(labels_per_task=100))
    planted = truth_of(run).clusters
    assert_array_equal(stability_of(run, "fsic").together, np.equal.outer(planted, planted))
    unrelated = run_study(generated(n_clusters=1, n_outliers=11, labels_per_task=10))
    chance = stability_of(unrelated, "fsic").together
    assert ((chance > 0) & (chance < 1)).mean() > 0.1


def test_learned_matrices_are_scored_against_the_truth():
    run = run_study(generated())
    learned = Views.of(run, "fetr").covariances.relations("task").matrix("correlation")
    assert matrix_recovery(learned, Views.of(run, "fetr").true_correlation("task")) > 0.9
    assert matrix_recovery(run.fit("fsic").refiner.fsic_, Views.of(run, "fsic").true_fsic()) > 0.9
    assert truth_of(run_study({})) is None


def test_one_clusters_tasks_give_what_a_table_of_only_those_would():
    whole = make_tasks()[0]
    some = run_study({"tasks": [4, 5, 7], "split": {"labels_per_task": "all"}}, whole)
    alone = run_study(
        {}, load_dataset(whole.table, targets=["t5", "t6", "t8"], features=whole.roles.features)
    )
    assert_allclose(some.fit("fsic").refiner.fsic_, alone.fit("fsic").refiner.fsic_)
    assert run_study(some.study, whole).dataset.task_names == ["t5", "t6", "t8"]
    with pytest.raises(DataError, match="not among these 12"):
        run_study({"tasks": [12]}, whole)


def test_the_other_layouts_can_be_narrowed_too():
    assert list(run_study({"tasks": [0, 2]}, predictions_table()).predict()) == [
        "row",
        "a_pred",
        "c_pred",
    ]
    grouped = run_study(
        {"tasks": [1, 3]}, load_dataset(sites_table(), targets="effect", task_column="site")
    )
    assert grouped.fit("fetr").model.coef_.shape == (2, 1)


def test_replays_end_at_the_fitted_result():
    run, rows = run_study(generated()), np.array([3, 0, 5])
    admm = paths.admm_replay(run, rows)
    assert len(admm) == run.fit("fsic").refiner.n_iter_ + 1
    assert_allclose(
        admm[-1].matrices["fsic"], run.fit("fsic").refiner.fsic_[np.ix_(rows, rows)], atol=1e-3
    )
    slow = run_study({**generated(), "fetr": {"solver": "cg"}})
    fetr = paths.fetr_replay(slow, rows, rows, "covariance")
    assert fetr[-1].number == slow.fit("fetr").model.n_iter_ > len(fetr)
    assert_allclose(fetr[-1].matrices["W"], slow.fit("fetr").model.weights_[np.ix_(rows, rows)])


def test_a_sweeps_points_are_what_the_slider_gives():
    point = paths.sweep(run_study(generated()), "lambda2", (0.0, 0.5), None, "correlation")[0][1]
    there = run_study({**generated(), "fsic": {"lambda2": 0.5}})
    assert_array_equal(point.matrix, there.fit("fsic").refiner.fsic_)
    assert point.gain == there.fit("fsic").gains("validation").overall.mean


def test_a_sweeps_dot_is_on_its_curve_unless_it_points_off_the_scale():
    figure = study_figure(run_study(generated()), "lambda1_sweep")
    bottom, symbols = figure.layout.yaxis3.range[0], set()
    for number, frame in enumerate(figure.frames):
        curve, losses, dot = frame.data[-3:]
        assert (number in losses.x) == (curve.y[number] < bottom)
        symbols.add(dot.marker.symbol)
        if dot.marker.symbol == "circle":
            assert bottom <= curve.y[number] == dot.y[0]
        else:
            assert curve.y[number] < bottom < dot.y[0]
    assert symbols == {"circle", "triangle-down"}


def test_the_race_runs_all_four_solvers_or_says_why_not():
    assert len(paths.race(run_study(generated(n_tasks=4, n_features=5))).histories) == 4
    grouped = paths.race(
        run_study({}, load_dataset(sites_table(), targets="effect", task_column="site"))
    )
    assert "Sylvester" not in grouped.histories
    assert "same rows" in grouped.notes[-1]
