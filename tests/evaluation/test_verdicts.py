import numpy as np
import pandas as pd
import pytest

from mtlcore import load_dataset, run_study
from mtlcore.models import fitting
from mtlcore.results.scores import scores
from mtlcore.study.protocol import Protocol
from mtlcore.study.trials import Repeat, Results, Trial
from mtlcore.study.verdicts import check_on_other_draws, describe_split, judge
from mtlcore.validation.gains import Scoring
from tests.tables import planted, plots_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def verdict(error, wobble=0.001, rival="ridge", rivals_error=1.0, n_splits=10):
    """On FETR, whose error is `error` ± `wobble` where its unshared form's is 1."""
    dataset, ones = load_dataset(plots_table()), np.ones((n_splits, 3))
    repeats = []
    for split in range(n_splits):
        errors = {"fetr_unshared": 1, rival: rivals_error, "fetr": error + wobble * (-1) ** split}
        trials = {name: Trial(None, each * ones[:1], None, 0) for name, each in errors.items()}
        repeats.append(Repeat(trials, {}, None, None, ()))
    results = Results(
        dataset.task_names, repeats, Scoring.of(dataset, ones, ones[0], 1 / 9), Protocol()
    )
    return judge(results, "fetr", rival, dataset)


@pytest.mark.parametrize(
    ("case", "tone", "words"),
    [
        (
            {"error": 0.9},
            "good",
            "Sharing helps FETR: it cuts the error by 10.0% (9.9 to 10.1%) co",
        ),
        ({"error": 0.31, "wobble": 0.08}, "good", "by 69% (60 to 78%) compared with FETR without"),
        ({"error": 1.25}, "warning", "it loses to FETR without sharing, whose error is 20.0% ("),
        ({"error": 1.25}, "warning", "clearly hurts 'wheat', 'barley', 'oats'"),
        (
            {"error": 0.999, "wobble": 0.0005},
            "neutral",
            "too small to matter: it cuts the error by 0.1%",
        ),
        ({"error": 1, "wobble": 0.002}, "neutral", "by 0.0% (−0.2 to 0.2%)"),
        ({"error": 0.95, "wobble": 0.2}, "neutral", "no clear gain from sharing for FETR"),
        ({"error": 0.9, "rivals_error": 0.905}, "neutral", "ridge per task does about as well"),
        ({"error": 0.9, "rivals_error": 0.8}, "warning", "ridge per task does better"),
        ({"error": 0.9, "rival": "pooled_intercepts", "rivals_error": 0.95}, "good", "by 5.3%"),
        ({"error": 0.9, "rival": "pooled_intercepts", "rivals_error": 0.9}, "neutral", "as well"),
        ({"error": 1, "rival": "pooled_intercepts", "rivals_error": 0.8}, "warning", "does better"),
        ({"error": np.array([0.9, 0.9, 2]), "wobble": 0.1}, "warning", "clearly hurts 'oats'."),
        ({"error": 0.9, "n_splits": 1}, "warning", "Too few splits"),
    ],
)
def test_each_branch_of_the_verdict(case, tone, words):
    found = verdict(**case)
    assert found.tone == tone
    assert words in found.text


def test_a_method_that_shares_nothing_and_a_table_too_small_get_no_verdict():
    (unshared,) = run_study({"method": "ridge"}, plots_table()).verdicts()
    assert (unshared.tone, "shares nothing" in unshared.text) == ("neutral", True)
    tiny = load_dataset(plots_table(3, missing=0).mask(np.eye(3, 7, 5, bool)), targets=-2)
    (few,) = run_study({"method": "fetr"}, tiny).verdicts()
    assert (few.tone, "too few labels" in few.text) == ("warning", True)


@pytest.mark.parametrize(
    ("method", "nothing"), [("fetr", {"rho": 0}), ("fsic", {"lambda1": 0, "lambda2": 0})]
)
def test_where_nothing_is_shared_nothing_is_gained(foods, method, nothing):
    run = run_study({"method": method, method: nothing}, foods)
    assert run.fit(method).gains("validation").per_task == pytest.approx(np.zeros(14), abs=1e-3)
    small = run_study({"method": method, method: nothing}, plots_table())
    assert (
        "too small to matter: it cuts the error by 0.0% (0.0 to 0.0%)" in small.verdicts()[0].text
    )


def test_a_slider_gives_a_reading_and_the_check_a_verdict():
    related, unrelated = (run_study({}, planted(n_outliers=n)) for n in (0, 5))
    reading = describe_split(related.fit("fetr"), "validation")
    assert (reading.tone, "one random split" in reading.text) == ("neutral", True)
    assert check_on_other_draws(related, "fetr").tone == "good"
    assert check_on_other_draws(unrelated, "fetr").tone != "good"


def test_an_exports_verdict_is_for_about_as_many_labels_as_the_export_has():
    run = run_study({"method": "fetr", "split": {"labels_per_task": 5}}, plots_table())
    shares = run.results().counts("train") / run.exported.experiment.train.counts
    assert 0.85 < shares.min() <= shares.max() < 1
    assert list(scores(run).labels) == list(run.dataset.labels.counts)


def test_a_tuned_exports_verdict_tunes_again_in_every_fold(monkeypatch):
    seen, tune = [], fitting.tune

    def recording(method, settings, experiment, work):
        seen.extend([len(experiment.train) + len(experiment.test)] * (method == "fetr"))
        assert len(experiment.test) > 0
        return tune(method, settings, experiment, work)

    monkeypatch.setattr(fitting, "tune", recording)
    run = run_study({"method": "fetr", "tuned": True}, plots_table())
    run.verdicts()
    assert seen == [len(run.dataset.labels)] * 5


def test_an_export_that_sharing_hurts_says_what_to_use_instead():
    (found,) = run_study({"fsic": {"lambda1": 5}}, planted(n_outliers=5)).verdicts()
    assert (found.tone, found.text.startswith("Sharing hurts FSIC")) == ("warning", True)
    assert found.text.endswith("use the method Best learner per task (independent).")


def test_a_rare_yes_no_task_that_cannot_be_scored_is_named():
    table = plots_table().assign(blight=pd.Series({0: 1, 1: 0, 2: 0}))
    run = run_study({}, load_dataset(table, targets=["wheat", "oats", "blight"]))
    for finding in (run.verdicts()[0], describe_split(run.fit("fsic"), "validation")):
        assert "There is no score for 'blight', because the held-out labels are" in finding.text


def test_reasons_to_doubt_the_scores_follow_the_verdict(foods, flights):
    table = plots_table().assign(plot_id=np.arange(120) // 4, blight=1.0 * (np.arange(120) < 3))
    roles = {"targets": ["wheat", "blight"], "identifiers": ["plot_id"]}
    _, rare = run_study({"method": "fetr"}, load_dataset(table, **roles)).verdicts()
    assert "too rare for AUC to mean much in 'blight'" in rare.text
    assert load_dataset(table, targets="wheat", group="plot_id").caveats == ()
    assert foods.caveats == flights.caveats == ()


def test_one_task_gets_no_verdict_on_sharing():
    run = run_study(
        {}, load_dataset(plots_table().drop(columns=["oats", "barley"]), targets="wheat")
    )
    assert check_on_other_draws(run, "fetr").text.startswith(
        "There is one task, so there is nothing to share."
    )
