import gc
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtlcore import load_dataset, make_tasks, run_study
from mtlcore.base.labels import Labels
from mtlcore.base.stages import StageCache, Work, stage
from mtlcore.cli import main
from mtlcore.data.building import build_dataset
from mtlcore.fetr.problem import RidgeStart
from mtlcore.plots.views import Views
from mtlcore.results.scores import scores
from mtlcore.study.measuring import redundancy_of
from mtlcore.study.opening import open_study
from mtlcore.study.settings import CONTROLS, study_from_dict, study_to_dict
from mtlcore.study.sweeps import gain_map
from mtlcore.study.task_graph import task_graph

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SMALL = {
    "method": "fsic",
    "data": {"name": "generated", "generator": {"n_tasks": 4, "n_clusters": 2, "n_features": 4}},
}
OTHER_VALUES = {
    "data": "voters", "tasks": (0, 1, 3), "lower": 20.0, "upper": 50.0, "solver": "cg",
    "labels": 20, "learners": "kernel_ridge", "method": "fetr", "source": "labels", "n_clusters": 3,
    "gen_clusters": 1, "gen_labels": 20, "gen_tasks": 3, "gen_features": 3,
}  # fmt: skip


def everything(run):
    """The numbers of every page, and of an export."""
    numbers = [run.predict().to_numpy(), run.results("validation").scores(run.study.method)]
    numbers += [run.predict_interval().to_numpy(), [redundancy_of(run).level]]
    for method in ("fsic", "fetr"):
        views = Views.of(run, method)
        graph = task_graph(views.fit, run.study.clusters)
        numbers += [views.gains.per_task, graph.embedding(), graph.clusters, views.task_rows()]
    return np.concatenate([np.ravel(each) for each in numbers])


@pytest.fixture(scope="module")
def warm():
    run = run_study(SMALL)
    return run.work, everything(run)


@pytest.mark.filterwarnings("ignore:Rows with")
@pytest.mark.parametrize("key", CONTROLS)
def test_a_warm_cache_gives_what_a_cold_one_does_for_every_setting(warm, key):
    control, (work, at_start) = CONTROLS[key], warm
    start = study_from_dict(SMALL)
    other = next(each for each in control.options if each != control.read(start))
    study = start.with_values({key: OTHER_VALUES.get(key, other)})
    found, cold = (everything(open_study(study, None, each).run) for each in (work, Work()))
    assert_array_equal(found, cold)
    # Each changes some number, but for the one that only chooses the model file's form.
    assert np.array_equal(found, at_start) == (key in ("model_with_data", "imputations"))


def test_a_setting_has_its_flag_and_its_field_from_one_declaration():
    flags = {option.name for option in main.get_command(None, "fit").params}
    for key, control in CONTROLS.items():
        assert key in flags or control.path.startswith("data.") or key == "tasks"
        stored = study_to_dict(study_from_dict({}))
        for name in control.path.split("."):
            stored = stored[name]


def test_a_slider_repeats_no_step_that_it_does_not_affect(foods):
    first = run_study({}, foods)
    second = first.at({"lambda1": 0.2, "eta": 2.0})
    assert first.fit("fsic").model.learners_ is second.fit("fsic").model.learners_
    assert first.fit("fsic").refiner is not second.fit("fsic").refiner
    assert first.fit("fsic").refiner is first.at({"eta": 2.0}).fit("fsic").refiner
    one, other = (Views.of(run, "fetr").covariances for run in (first, second))
    assert one.problem is other.problem
    assert one.model.eta_ == other.model.eta_ / 2


def test_predicting_the_own_rows_does_not_describe_every_column():
    run = run_study(SMALL)
    run.predict()
    assert "schema" not in vars(run.whole_dataset)
    run.predict(run.dataset.table[:3])
    assert "schema" in vars(run.whole_dataset)


def test_the_cache_drops_what_was_used_longest_ago():
    cache = StageCache(megabytes=1)
    for key in range(30):
        cache.get(key, lambda: np.zeros(10_000))
    assert cache.get(0, lambda: "again") == "again"
    assert isinstance(cache.get(29, lambda: "again"), np.ndarray)


@pytest.mark.parametrize("megabytes", [3, 16])
def test_the_cache_holds_no_more_than_its_limit(megabytes):
    cache = StageCache(megabytes=8)
    held = [weakref.ref(cache.get(key, lambda: np.zeros(megabytes * 2**17))) for key in range(8)]
    gc.collect()
    assert sum(each().nbytes for each in held if each() is not None) <= 8 * 2**20


def test_a_result_too_large_for_the_cache_lasts_as_long_as_its_work():
    large = stage(lambda work: np.zeros(2**18))
    work = Work(StageCache(megabytes=1))
    assert large(work) is large(work) is not large(Work(work.cache))


def test_fetr_with_gaps_holds_one_ridge_path_at_a_time():
    rng = np.random.default_rng(0)
    X, Y = rng.standard_normal((600, 200)), rng.standard_normal((600, 60))
    Y[rng.random(Y.shape) < 0.5] = np.nan
    tracemalloc.start()
    RidgeStart.fit(X, Labels.from_dense(Y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    every_path = 60 * (200 + 300) * 200 * 8
    assert peak < every_path / 3


def test_held_out_rows_change_no_fitted_model():
    dataset = make_tasks()[0]
    run, table = run_study({}, dataset), dataset.table.copy()
    held_out = np.setdiff1d(np.arange(len(table)), run.experiment().training_rows)
    table.loc[held_out] = table.loc[held_out] * 3 + 1
    changed = run_study({}, build_dataset("changed", table, dataset.roles, dataset.labels_per_task))
    assert_array_equal(changed.fit("fsic").refiner.fsic_, run.fit("fsic").refiner.fsic_)
    assert_array_equal(changed.fit("fetr").model.coef_, run.fit("fetr").model.coef_)


@pytest.mark.parametrize("name", ["foods", "flights"])
def test_choosing_tasks_keeps_their_labels_and_their_split(name, request):
    whole = run_study({}, request.getfixturevalue(name))
    some = whole.with_settings(tasks=(0, 1, 2))
    for part in ("train", "validation", "test"):
        kept, all_tasks = (getattr(run.experiment(), part) for run in (some, whole))
        assert_array_equal(kept.to_dense(), all_tasks.to_dense()[:, :3])
    errors = [run.fit("fsic").gains("validation").before[:3] for run in (some, whole)]
    assert_allclose(*errors, rtol=0.15 if name == "flights" else 0.03)


@pytest.mark.parametrize(("method", "cell"), [("fsic", (8, 5)), ("fetr", (0, 6))])
def test_a_cell_of_tunes_map_is_the_pages_gain_at_those_settings(method, cell):
    study = {**SMALL, "fsic": {"rho": 100, "adaptive_rho": False}, "fetr": {"upper": 50}}
    found = gain_map(run_study(study), method)
    for each in (cell, found.best):
        page = Views.of(run_study(study).at(found.values_at(each)), method)
        baseline = "ridge" if method == "fetr" else "independent"
        assert page.fit.gains("validation", baseline).overall.mean == found.gains[each]


def test_tuning_returns_settings_that_an_ordinary_run_can_take():
    tuned = run_study({**SMALL, "method": "fetr", "tuned": True, "fetr": {"eta": 7}})
    ordinary = run_study(replace(tuned.exported_study(), tuned=False))
    assert ordinary.study.fetr.eta != 7
    assert_array_equal(ordinary.predict(), tuned.predict())
    assert list(scores(tuned)["labels"]) == [1000] * 4


@pytest.mark.parametrize("name", ["foods", "flights", "voters"])
def test_no_sample_opens_on_a_blank_matrix(name):
    found = Views.of(run_study({}, name), "fetr").covariances
    assert not any(found.relations(side).is_blank for side in ("task", "feature"))


def test_trouble_with_a_fit_is_pointed_out(foods, flights):
    def findings(dataset, method, **values):
        return " ".join(
            each.text for each in run_study({}, dataset).at(values).fit(method).warnings()
        )

    assert "collapsed" in findings(foods, "fsic", lambda1=2.0)
    assert "is blank" in findings(make_tasks()[0], "fetr", lower=1e-3, upper=1e3)
    assert "mostly noise" in findings(flights, "fetr")
    assert "squared loss" in findings(load_dataset("voters"), "fetr")
    assert findings(make_tasks()[0], "fetr") == ""


def test_threads_that_want_one_result_compute_it_once():
    cache, calls, released = StageCache(), [], Event()

    def compute():
        calls.append(1)
        assert released.wait(30)
        return "result"

    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(cache.get, "key", compute, released.set) for _ in range(2)]
    assert ([each.result() for each in results], calls) == (["result"] * 2, [1])
