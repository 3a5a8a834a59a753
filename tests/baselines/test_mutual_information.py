from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import entropy
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from mtlcore import DataError, export_results, load_dataset, load_model, make_tasks, run_study
from mtlcore.base.stages import Work
from mtlcore.models.fitting import Procedure
from mtlcore.models.rivals.mutual_information import MutualInformation
from mtlcore.models.settings import Settings
from tests.baselines.problems import finite_differences, related_tasks
from tests.tables import yes_no_tasks

TIGHT = {"tol": 1e-14, "max_iter": 5000}


def answers():
    X, Y = related_tasks(levels=2)
    return X, np.where(np.isnan(Y), np.nan, Y > 0)


def information(chances):
    """Σ over pairs of H(s) + H(t) − H(s, t)."""
    total = 0
    for p, q in combinations(chances.T, 2):
        joint = np.array([[np.mean(a * b) for b in (q, 1 - q)] for a in (p, 1 - p)])
        total += entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel())
    return total


def test_without_agreement_it_is_scikit_learns_logistic_regression():
    X, Y = answers()
    predicted = MutualInformation(2, 0, **TIGHT).fit(X, Y).predict(X)
    for y, ours in zip(Y.T, predicted.T, strict=True):
        known = ~np.isnan(y)
        theirs = LogisticRegression(C=1 / 2, tol=1e-10).fit(X[known], y[known])
        assert_allclose(ours, theirs.predict_proba(X)[:, 1], atol=1e-5)


def test_it_ends_where_the_literal_objective_is_flat_and_the_tasks_agree_more():
    X, Y = answers()
    sample = np.random.default_rng(1).normal(size=(100, 5))
    model = MutualInformation(2, 1, **TIGHT).fit(X, Y, sample=sample)
    eta = (~np.isnan(Y)).sum(axis=0).mean() / 3

    def objective(V):
        chances = expit(X @ V[:-1] + V[-1])
        loss = sum(
            log_loss(y[~np.isnan(y)], p[~np.isnan(y)], normalize=False)
            for y, p in zip(Y.T, chances.T, strict=True)
        )
        return loss + np.sum(V[:-1] ** 2) - eta * information(expit(sample @ V[:-1] + V[-1]))

    V = np.vstack([model.coef_.T, model.intercept_])
    assert model.history_.objective.iloc[-1] == pytest.approx(objective(V))
    assert np.diff(model.history_.objective).max() <= 0
    assert_allclose(finite_differences(objective, V), 0, atol=1e-4)
    separate = MutualInformation(2, 0).fit(X, Y)
    assert information(model.predict(sample)) > 1.2 * information(separate.predict(sample))


def test_units_codes_and_which_answer_is_yes_do_not_matter():
    X, Y = answers()
    plain = MutualInformation(**TIGHT).fit(X, Y).predict(X)
    X, no, yes = (X + 3) * np.logspace(-3, 4, 5), np.array([1, -1, 1, 0]), np.array([2, 1, 0, 1])
    model = MutualInformation(**TIGHT).fit(X, no + (yes - no) * Y)
    assert_allclose(model.predict(X), no + (yes - no) * plain, atol=1e-5)
    tasks = np.arange(len(X)) % 4
    assert_allclose(model.predict_for(X, tasks), model.predict(X)[np.arange(len(X)), tasks])


def test_a_task_with_one_answer_or_none_predicts_a_constant():
    X, Y = answers()
    Y[:, 0], Y[:, 1] = np.nan, 1
    predicted = MutualInformation().fit(X, Y).predict(X)
    assert_allclose(predicted[:, :2], [[np.nanmean(Y), 1]] * len(X))
    assert np.nanmean(np.abs(predicted - Y)[:, 2:]) < 0.3
    assert_allclose(MutualInformation().fit(X, np.zeros_like(Y)).predict(X), 0)


def test_bad_labels_and_settings_are_refused_and_stopping_early_warns():
    with pytest.raises(DataError, match="needs yes/no targets, and task 1 has"):
        MutualInformation().fit(*related_tasks())
    for name in MutualInformation.GRID:
        with pytest.raises(ValueError, match=name):
            MutualInformation(**{name: -1}).fit(*answers())
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        MutualInformation(max_iter=1).fit(*answers())


def test_a_numeric_target_is_named_with_the_remedy():
    table = yes_no_tasks(n_tasks=3, n_rows=50).table.assign(weight=np.arange(50.0) ** 2 % 17)
    run = run_study({"method": "mutual_information"}, load_dataset(table, targets=-4))
    with pytest.raises(DataError, match=r"unlike 'weight'\. Choose only yes/no targets"):
        run.predict()


def test_unlabelled_rows_inform_the_fit_and_test_rows_do_not():
    experiment = run_study({"split": {"labels_per_task": 15}}, yes_no_tasks(n_tasks=3)).experiment()
    labelled = np.union1d(experiment.train.labelled_rows, experiment.validation.labelled_rows)

    def weights_after_spoiling(rows):
        X = experiment.X.copy()
        X[rows] *= 3
        procedure = Procedure("mutual_information", Settings(), tuned=True)
        return procedure.fit(replace(experiment, X=X), Work()).model.coef_

    honest = weights_after_spoiling([])
    assert_array_equal(weights_after_spoiling(experiment.test.labelled_rows), honest)
    unlabelled = np.setdiff1d(experiment.training_rows, labelled)
    assert not np.allclose(weights_after_spoiling(unlabelled), honest)


@pytest.mark.parametrize("features", [["x1", "x2"], []])
def test_an_export_answers_in_the_users_words(features, tmp_path):
    table = make_tasks(n_tasks=2, n_clusters=1, n_features=2, n_rows=80, noise=0.2)[0].table
    table[["t1", "t2"]] = np.where(table[["t1", "t2"]] > 0, "Yes", "No")
    dataset = load_dataset(table[[*features, "t1", "t2"]], targets=["t1", "t2"])
    export_results(run := run_study({"method": "mutual_information"}, dataset), tmp_path)
    new = pd.DataFrame({"x1": [-2, 2], "x2": [-2, 2]})
    assert_allclose(load_model(tmp_path / "model.mtl").predict(new), run.predict(new))
    answered = run.predict_classes(new)["t1"].tolist()
    assert answered == ["No", "Yes"] if features else answered[0] == answered[1]


@pytest.mark.parametrize(("no", "yes"), [("fail", "pass"), (0, 1)])
def test_a_target_with_only_yes_gets_a_warning_whose_remedy_works(no, yes):
    table = yes_no_tasks(n_tasks=3, n_features=3, n_rows=60).table
    targets = ["t1", "t2", "t3"]
    table[targets] = np.where(table[targets], yes, no)
    table["t3"] = table["t3"].where(table["t3"] == yes)
    assert "Every label of 't3' says yes" in load_dataset(table, targets=targets).caveats[0]
    dataset = load_dataset(table, targets=targets, order={"t3": [no, yes]})
    assert not dataset.caveats and dataset.labels.counts[2] == table["t3"].count()
    assert (run_study({"method": "mutual_information"}, dataset).fill()["t3"] == 1).all()
