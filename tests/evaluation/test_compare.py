import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtlcore import DataError, compare, load_dataset, make_tasks, run_study
from mtlcore.base.stages import Work
from mtlcore.models.fitting import Procedure
from mtlcore.models.methods import METHODS, why_unsuited
from mtlcore.models.settings import Settings
from mtlcore.plots.gains import methods_figure, task_gains_figure
from mtlcore.study.protocol import Protocol
from mtlcore.validation.experiment import prepare
from mtlcore.validation.splitters import SplitSettings
from tests.tables import planted, plots_table, sites_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def sites():
    return load_dataset(sites_table(90), targets="effect", task_column="site")


def experiments(dataset, labels_per_task="auto", **values):
    protocol = Protocol.of(SplitSettings(labels_per_task), values)
    return [prepare(Work(), dataset, split) for split in protocol.splits(dataset)]


def tuned(name, experiment, work, learners="ridge"):
    return Procedure(name, Settings(learners), True).fit(experiment, work)


@pytest.mark.parametrize(
    ("layout", "holdout", "refit"), [("wide", "cells", False), ("grouped", "rows", True)]
)
def test_test_labels_change_no_fitted_model_and_no_chosen_setting(layout, holdout, refit):
    dataset = sites() if layout == "grouped" else make_tasks(n_tasks=3, n_features=3, n_rows=60)[0]
    protocol = {"holdout": holdout, "labels_per_task": 12, "repeats": 1}
    (honest,) = experiments(dataset, **protocol)
    values = dataset.labels.values
    spoiled_values = np.where(np.isin(values, honest.test.values), 10 - values, values)
    (spoiled,) = experiments(
        replace(dataset, labels=dataset.labels.with_values(spoiled_values)), **protocol
    )
    assert (spoiled.test.values != honest.test.values).all()

    learners, sides = "auto" if layout == "wide" else "quick", [(honest, Work()), (spoiled, Work())]
    for name in METHODS:
        if not why_unsuited(name, dataset):
            one, other = (
                tuned(name, each.refitted() if refit else each, work, learners)
                for each, work in sides
            )
            assert_array_equal(one.held_out("test", None), other.held_out("test", None), name)
            assert one.settings == other.settings


@pytest.mark.parametrize("name", ["ridge", "linear", "fetr", "mtfl", "fsic_paired"])
def test_a_refit_keeps_what_validation_chose_and_trains_on_those_labels_too(name):
    experiment, work = experiments(planted())[0], Work()
    before, after = (tuned(name, each, work) for each in (experiment, experiment.refitted()))
    assert before.settings == after.settings
    labels = experiment.validation
    errors = [
        labels.pick(fit.part.predict(experiment.X[labels.labelled_rows])) - labels.values
        for fit in (before, after)
    ]
    assert np.mean(errors[1] ** 2) < 0.7 * np.mean(errors[0] ** 2)


def test_test_rows_features_stay_out_of_every_fit():
    experiment = experiments(planted())[0]
    X = experiment.X.copy()
    X[experiment.test.labelled_rows] *= -3
    one, other = (
        tuned("fsic_paired", each.refitted(), Work())
        for each in (experiment, replace(experiment, X=X))
    )
    assert any(one.refiners)
    assert_array_equal(one.part.predict(experiment.X), other.part.predict(experiment.X))


def test_folds_test_every_label_once():
    tested = [each.test.rows for each in experiments(sites(), holdout="folds")]
    assert sorted(np.concatenate(tested)) == list(range(90))


def test_on_unrelated_tasks_a_tie_goes_to_the_simpler_method():
    for seed in range(3):
        found = compare(
            planted(n_outliers=5, random_state=seed), ["fsic_paired", "fetr"], learners="quick"
        )
        assert METHODS[found.winner].kind == "unshared"
        assert found.summary()["gain_over_ridge"][found.winner] >= 0


def test_a_winner_that_shares_without_a_clear_gain_says_so():
    few = make_tasks(n_tasks=3, n_clusters=1, n_features=6, n_rows=40, random_state=1)[0]
    unclear = compare(few, ["fetr"])
    assert unclear.winner == "fetr" and "no clear gain" in unclear.verdict.text
    assert "with the best. Its lead is not enough to show that sharing helps." in str(unclear)
    assert not replace(unclear.verdict, winner="ridge").winner_caveat
    assert not replace(unclear.verdict, sharing_helps=True).winner_caveat


def test_sentence_charts_and_tables_come_from_one_statistic(flights):
    found = compare(flights, ["fetr"], repeats=3)
    verdict, summary, gains = (
        found.verdict,
        found.summary(),
        found.gains().query("method == 'fetr'"),
    )
    assert (verdict.challenger, verdict.baseline) == ("fetr", "fetr_unshared")
    gain, margin = summary.loc["fetr", ["gain_from_sharing", "sharing_margin"]]
    said = re.search(r"by (\S+)% \((\S+) to (\S+)%\) compared with FETR without", verdict.text)
    figures = [float(each.replace("−", "-")) for each in said.groups()]
    assert_allclose(figures, [gain, gain - margin, gain + margin], atol=0.5)
    assert_allclose(methods_figure(found.results).data[0].x, summary["gain_over_ridge"])
    bars = task_gains_figure(found.results, "fetr", "fetr_unshared").data[0]
    assert_allclose(bars.x, gains.set_index("task")["gain"][list(bars.customdata)])

    means = found.scores().pivot_table("test", "task", "method")
    losers = set(means.index[means["fetr"] > means["fetr_unshared"]])
    assert set(verdict.losing_tasks) == set(gains.query("gain < 0")["task"]) == losers != set()
    assert not found.table().loc[list(losers), "fetr"].str.endswith("★").any()


def test_the_verdict_is_about_the_method_that_clearly_gains():
    found = compare(make_tasks()[0], repeats=3, learners="quick")
    clear = found.summary().query("gain_from_sharing > sharing_margin and gain_from_sharing >= 1")
    assert found.verdict.challenger in clear.index
    assert "no clear gain" not in found.verdict.text


def test_every_method_that_shares_has_a_form_without_sharing():
    for method in METHODS.values():
        assert (method.kind == "unshared") == (method.unshared is None)
        assert method.unshared is None or METHODS[method.unshared].kind == "unshared"


def test_the_verdict_tells_related_tasks_from_unrelated_ones():
    related = compare(planted(), ["fetr"])
    assert related.verdict.sharing_helps
    assert related.winner == "fetr"
    assert related.table()["fetr"].str.endswith("★").all()
    assert (related.gains()["gain"] > 0).all()

    unrelated = compare(planted(n_outliers=5, random_state=1), ["fetr"])
    assert not unrelated.verdict.sharing_helps
    losers = unrelated.gains().query("gain < 0")["task"]
    assert set(unrelated.verdict.losing_tasks) == set(losers) != set()
    assert all(repr(task) in unrelated.verdict.text for task in unrelated.verdict.losing_tasks[:5])


def test_grouped_data_is_judged_against_pooling_too(flights):
    found = compare(flights, ["regmtl"], repeats=3, holdout="folds", labels_per_task=10)
    assert "pooled ridge with task intercepts" in found.verdict.text.lower()


def test_a_failing_or_unsuitable_method_is_reported_and_the_rest_go_on(monkeypatch):
    monkeypatch.setitem(METHODS, "mtrl", replace(METHODS["mtrl"], estimator=lambda: 1 / 0))
    found = compare(planted(), ["mtrl", "pooled", "fetr"], repeats=2)
    assert list(found.summary().index) == ["ridge", "fetr_unshared", "fetr"]
    assert "ZeroDivisionError" in found.failures["mtrl"]
    assert ["bug in mtlcore" in found.failures[name] for name in ("mtrl", "pooled")] == [
        True,
        False,
    ]
    assert "task column" in found.failures["pooled"]
    with pytest.raises(DataError, match="no method 'best'"):
        compare(planted(), ["best"])


def test_progress_may_cancel_with_any_exception():
    class Cancelled(Exception):
        pass

    def cancel(stage, done):
        if done > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        compare(planted(), ["fetr"], progress=cancel)


def test_several_processes_give_the_same_results():
    here, apart = (compare(planted(), ["fetr"], repeats=3, n_jobs=n).scores() for n in (1, 2))
    pd.testing.assert_frame_equal(here, apart)


@pytest.mark.parametrize(
    "study",
    [
        {"method": "stacking"},
        {"method": "fetr", "tuned": True},
        {"fetr": {"model": "network"}, "method": "fetr"},
    ],
)
def test_any_method_can_make_the_exported_predictions(study):
    run = run_study(study, sites())
    assert (run.predict()["effect"] - sites_table(90)["effect"]).abs().mean() < 0.3
    assert "5-fold cross-validation" in run.verdicts()[0].text


def test_with_a_time_column_each_repeat_tests_another_period_from_its_past():
    dataset = load_dataset(
        plots_table(missing=0).assign(day=np.arange(120)), targets=["wheat", "oats"], time="day"
    )
    found = compare(dataset, ["fetr"], repeats=4)
    parts = experiments(dataset, repeats=4)
    assert sorted(np.concatenate([each.test.labelled_rows for each in parts])) == list(
        range(84, 120)
    )
    for each in parts:
        assert (
            each.training_rows.max()
            < each.validation.rows.min()
            <= each.validation.rows.max()
            < each.test.rows.min()
        )
    assert found.summary()["margin"]["fetr"] > 0.1


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="load_dataset"):
        compare(sites_table())
    with pytest.raises(ValueError, match="learners must be"):
        compare(sites(), learners="best")
    results = compare(planted(), ["ridge"], repeats=2).results
    for ask in (results.scores, lambda method: results.gain(method, "ridge")):
        with pytest.raises(DataError, match="must be one of 'ridge', not 'fetr'"):
            ask("fetr")
