"""A new method is one file and one line in the table, and then works everywhere."""

import re
import subprocess
import sys

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.neighbors import KNeighborsRegressor

from mtlcore import compare, export_results, load_model, make_tasks, run_study
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.parts import ByTask
from mtlcore.base.wording import warning
from mtlcore.models.interface import Method
from mtlcore.models.methods import METHODS
from mtlcore.models.sklearn_parts import SklearnPart
from tests.recipes import ROOT
from tests.toys.method import PULLED
from tests.ui.conftest import open_page, page_text  # noqa: F401


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(METHODS, "pulled", PULLED)


@pytest.fixture(scope="module")
def dataset():
    """Few rows of very similar tasks, so that pulling their slopes together must help."""
    return make_tasks(n_tasks=5, n_clusters=1, n_features=8, n_rows=40, relatedness=1)[0]


def test_it_is_tuned_judged_exported_and_saved(dataset, tmp_path):
    run = run_study({"method": "pulled"}, dataset)
    assert re.search(r"pulled together: \+.* over ridge per task", run.verdicts()[0].text)
    assert run.exported.model.pull == 1
    assert tmp_path / "distances.csv" in export_results(run, tmp_path)
    assert list(run.explanation()["task"]) == dataset.task_names
    rows = dataset.features[:5]
    assert_frame_equal(
        load_model(tmp_path / "model.mtl").predict_interval(rows), run.predict_interval(rows)
    )


class Neighbours(MultiTaskRegressor):
    def fit(self, X, Y):
        X, labels = self._validate_training(X, Y)
        models = (
            KNeighborsRegressor(1).fit(X[labels.rows[cells]], labels.values[cells])
            for cells in labels.task_slices()
        )
        self._part = ByTask.one_each([SklearnPart(model) for model in models])
        return self


def test_any_regressor_can_be_a_method_but_has_no_model_file(dataset, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "neighbours", Method("Neighbours", Neighbours))
    run = run_study({"method": "neighbours"}, dataset)
    assert_frame_equal(run.predict()[dataset.task_names], dataset.Y)
    assert tmp_path / "model.mtl" not in export_results(run, tmp_path)


def test_its_own_warning_reaches_the_report(dataset, tmp_path, monkeypatch):
    class Wary(Method):
        def warnings(self, work, on, model, settings, matrices):
            return [warning(f"It pulls by {model.pull}.")]

    monkeypatch.setitem(METHODS, "wary", Wary("Wary", PULLED.estimator, "ridge"))
    export_results(run_study({"method": "wary"}, dataset), tmp_path)
    assert "It pulls by 0.5." in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_it_is_compared(dataset):
    assert compare(dataset, ["pulled"], repeats=3).winner == "pulled"


def test_the_command_fits_it(dataset, tmp_path):
    dataset.table.to_csv(path := tmp_path / "table.csv", index=False)
    arguments = ["fit", str(path), "--targets=-5", "--method=pulled", f"--out={tmp_path / 'out'}"]
    # In a process of its own, since the flags are made from the table when they are imported.
    script = (
        "from mtlcore.models.methods import METHODS; from tests.toys.method import PULLED;"
        "METHODS['pulled'] = PULLED; from mtlcore.cli import main; main()"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=ROOT)
    assert b"The oddest task is t" in output
    assert len(pd.read_csv(tmp_path / "out" / "distances.csv")) == 5


def test_the_dashboard_offers_it_and_exports_it(open_page):  # noqa: F811
    app = open_page("export", data="generated", gen_tasks="3", gen_features="3", method="pulled")
    assert "Pulled together, fitted on 3,000 labels" in page_text(app)
    assert app.button("save_distances.csv")
    offered = open_page("compare").multiselect("methods").options
    assert any("Pulled together" in each for each in offered)
