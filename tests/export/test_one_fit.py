"""An export's files agree with each other, and with the run that wrote them."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import FETR, export_results, fsic_matrix, load_dataset, run_study
from tests.tables import plots_table, predictions_table, sites_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CROPS = ["wheat", "barley", "oats"]


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv", index_col=0)


@pytest.fixture(scope="module", params=["fetr", "fsic"])
def tuned(request, tmp_path_factory):
    """A tuned export whose sliders stand where tuning never goes."""
    folder = tmp_path_factory.mktemp("export")
    study = {"method": request.param, "tuned": True, "fetr": {"eta": 9}, "fsic": {"lambda1": 9}}
    run = run_study(study, plots_table())
    export_results(run, folder)
    return run, folder


def test_the_stated_settings_give_the_same_files_without_tuning(tuned, tmp_path):
    stored = json.loads((tuned[1] / "study.json").read_text("utf-8"))
    paths = export_results(run_study(stored | {"tuned": False}, plots_table()), tmp_path)
    tables = {path.stem for path in paths if path.suffix == ".csv"} - {"scores", "intervals"}
    assert len(tables) >= 6
    for name in tables:
        pd.testing.assert_frame_equal(read(tmp_path, name), read(tuned[1], name))


def test_weights_matrices_and_predictions_are_one_models(tuned):
    run, folder = tuned
    predictions, X = read(folder, "predictions")[CROPS], run.dataset.X
    if run.study.method == "fsic":
        assert_allclose(read(folder, "fsic_after"), fsic_matrix(predictions), atol=1e-6)
        return
    stated = json.loads((folder / "study.json").read_text("utf-8"))["fetr"]
    start = FETR().fit(X, run.dataset.Y)
    model = FETR(eta=stated["eta"] * start.eta_, rho=stated["rho"] * 10 * start.rho_)
    model.fit(X, run.dataset.Y)
    assert stated["eta"] != 9
    assert_allclose(predictions, model.predict(X))
    assert_allclose(read(folder, "weights")[1:], model.coef_.T)
    assert_allclose(read(folder, "task_covariance"), model.task_covariance_, atol=1e-9)


def test_the_report_states_the_verdict_the_scores_and_the_chosen_settings(tuned):
    run, folder = tuned
    report = unescape((folder / "report.html").read_text("utf-8").partition("<body>")[2])
    scores, (verdict,) = read(folder, "scores"), run.verdicts()
    assert verdict.text in report
    assert (folder / "study.json").read_text("utf-8") in report
    assert all(f"<td>{rmse:.4g}</td>" in report for rmse in scores.rmse)
    said = float(re.search(r"([\d.]+)% \(", verdict.text)[1])
    assert said == pytest.approx(abs(scores.gain.mean()), abs=0.05 if said < 10 else 0.5)
    assert ("cuts the error" in verdict.text) == (scores.gain.mean() > -0.05)
    assert "tuned by cross-validation" in report
    assert "= 9" not in report.partition("<h2>The model")[2].partition("<h2>")[0]


@pytest.mark.parametrize(
    ("table", "roles", "study"),
    [
        (plots_table(), {}, {"method": "fsic"}),
        (plots_table(), {"log": ["barley"]}, {"method": "fsic", "tuned": True}),
        (plots_table(), {}, {"method": "stacking"}),
        (plots_table().replace({"rain": {0.126: np.nan}}), {}, {"method": "fetr"}),
        (sites_table(), {"targets": "effect", "task_column": "site"}, {"method": "fetr"}),
        (sites_table(), {"targets": "effect", "task_column": "site"}, {"method": "fsic"}),
        (predictions_table(), {}, {"method": "fsic"}),
    ],
)
def test_the_training_file_as_new_rows_gives_the_stored_predictions(tmp_path, table, roles, study):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    run = run_study(study, load_dataset(path, **roles))
    pd.testing.assert_frame_equal(run.predict(path), run.predict(), check_exact=True)
