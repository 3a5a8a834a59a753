import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.linear_model import Ridge

from mtlcore import (
    DataError,
    compare,
    export_results,
    load_dataset,
    load_model,
    make_tasks,
    run_study,
)
from mtlcore.models.rivals.curriculum import Curriculum
from tests.baselines.problems import plain_losses, related_tasks

TIGHT = {"tol": 1e-6, "max_iter": 20_000}


def literal_curriculum(X, Y, weight, losses):
    """One task at a time, by a general minimiser, with every pair written out."""
    counts = (~np.isnan(Y)).sum(axis=0)
    harmonic = len(counts) / np.sum(1 / counts)
    W, v, order, bounds = np.zeros((X.shape[1], Y.shape[1])), np.zeros(X.shape[1]), [], []

    def solve(task):
        def objective(w):
            loss = plain_losses(X, Y[:, [task]], w[:, None], [losses[task]])[0]
            return loss + weight * np.sum((w - v) ** 2)

        w, y = minimize(objective, v).x, Y[:, task]
        deltas = (X[:, None] - X)[y[:, None] > y]
        risk = np.mean(norm.cdf(-deltas @ w / np.linalg.norm(deltas, axis=1)))
        return risk + np.sum((w - v) ** 2) / (2 * np.sqrt(harmonic)), task, w

    while remaining := set(range(Y.shape[1])) - set(order):
        bound, task, v = min(map(solve, remaining))
        W[:, task] = v
        order.append(task)
        bounds.append(bound)
    return W, order, bounds


@pytest.mark.parametrize("losses", [("squared",) * 4, ("rank", "squared", "rank", "rank")])
def test_it_matches_the_literal_algorithm(losses):
    X, Y = related_tasks()
    model = Curriculum(3, loss=losses, **TIGHT).fit(X, Y)
    W, order, bounds = literal_curriculum(X, Y, model.penalties_["coupling"], losses)
    assert model.order_.tolist() == order != sorted(order)
    assert_allclose(model.weights_, W, atol=1e-4)
    table = model.explain(list("abcd")).table
    assert_allclose(table["risk"] + table["distance"], bounds, atol=1e-5)


def test_the_first_task_is_plain_ridge():
    X, Y = related_tasks(hidden=0)
    model = Curriculum(3, **TIGHT).fit(X, Y)
    first = model.order_[0]
    ridge = Ridge(model.penalties_["coupling"]).fit(X, Y[:, first])
    assert_allclose(model.coef_[first], ridge.coef_, atol=1e-5)


def test_the_order_finishes_one_cluster_before_it_starts_the_next():
    dataset, truth = make_tasks(n_tasks=9, n_rows=100)
    shuffled = np.random.default_rng(0).permutation(9)
    order = Curriculum().fit(dataset.X, dataset.Y.iloc[:, shuffled]).order_
    assert np.count_nonzero(np.diff(truth.clusters[shuffled][order])) == 2


def test_constant_tasks_have_no_place_and_equal_rows_do_no_harm():
    X, Y = related_tasks(hidden=0)
    X[1], Y[:, 2] = X[0], 5
    text, table = Curriculum().fit(X, Y).explain(list("abcd"))
    assert sorted(table["task"]) == ["a", "b", "d"]
    assert np.isfinite(table["risk"]).all()
    assert "leaves out 1 task " in text
    text, table = Curriculum().fit(X, np.ones_like(Y)).explain(list("abcd"))
    assert table.empty and "no order" in text


def test_an_export_shows_the_order_of_the_model_that_it_holds(tmp_path):
    table = make_tasks(n_tasks=4, n_clusters=2, n_features=4, n_rows=60)[0].table
    dataset = load_dataset(table.rename(columns={"t1": "<b>t1"}), targets=-4)
    run = run_study({"method": "curriculum"}, dataset)
    export_results(run, tmp_path)
    order = [dataset.task_names[task] for task in run.exported.model.order_]
    written = pd.read_csv(tmp_path / "task_order.csv")
    assert written["task"].tolist() == order
    assert written["learns_from"].tolist()[1:] == order[:-1]
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert " → ".join(order).replace("<b>", "&lt;b&gt;") in report
    rows = dataset.table
    assert_allclose(load_model(tmp_path / "model.mtl").predict(rows), run.predict(rows))

    export_results(run_study({"method": "ridge"}, dataset), tmp_path, overwrite=True)
    assert not (tmp_path / "task_order.csv").exists()


def test_a_comparison_shows_an_order():
    dataset = make_tasks(n_tasks=3, n_clusters=1, n_features=3, n_rows=80)[0]
    (note,) = [each for each in compare(dataset, ["curriculum"], repeats=2).notes if "→" in each]
    assert note.startswith("Curriculum, in the first split")
    assert sorted(note.rpartition(": ")[2].rstrip(".").split(" → ")) == dataset.task_names


def test_a_study_can_fix_its_strength_and_other_methods_have_no_order():
    dataset, _ = make_tasks(n_tasks=3, n_clusters=1, n_features=3, n_rows=60)
    chosen = {"method": "curriculum", "parameters": [["strength", 7]]}
    run = run_study({"method": "curriculum", "chosen": chosen}, dataset)
    alone = Curriculum(7).fit(dataset.X, dataset.Y)
    assert_allclose(run.predict()[dataset.task_names], alone.predict(dataset.X), atol=1e-6)
    assert list(run.explanation()["task"]) == [dataset.task_names[task] for task in alone.order_]
    with pytest.raises(DataError, match="Use the method 'curriculum'"):
        run_study({"method": "ridge"}, dataset).explanation()
