"""A new method is one file and one line in the table, and then works everywhere."""

import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.neighbors import KNeighborsRegressor

from mtlcore import (
    DataError,
    compare,
    export_results,
    load_dataset,
    load_model,
    make_tasks,
    run_study,
)
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.parts import ByTask
from mtlcore.models.interface import Method
from mtlcore.models.methods import METHODS
from mtlcore.models.sklearn_parts import SklearnPart
from tests.recipes import ROOT
from tests.toys.kernel_method import CURVES
from tests.toys.method import PULLED
from tests.ui.conftest import open_page, page_text  # noqa: F401


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for name, method in {"pulled": PULLED, **CURVES}.items():
        monkeypatch.setitem(METHODS, name, method)


@pytest.fixture(scope="module")
def dataset():
    """Few rows of very similar tasks, so that pulling their slopes together must help."""
    return make_tasks(n_tasks=5, n_clusters=1, n_features=8, n_rows=40, relatedness=1)[0]


def test_it_is_tuned_judged_exported_and_saved(dataset, tmp_path):
    run = run_study({"method": "pulled"}, dataset)
    assert re.search(r"pulled together: it cuts .* with ridge per task", run.verdicts()[0].text)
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


def test_a_non_linear_one_ignores_units_and_is_saved(dataset, tmp_path):
    run = run_study({"method": "curve"}, dataset)
    assert re.search(r"cuts the error by [^:]* with curve per task", run.verdicts()[0].text)
    export_results(run, tmp_path)
    assert_frame_equal(load_model(tmp_path / "model.mtl").predict(dataset.features), run.predict())
    rescaled = dataset.table.assign(x1=1000 * dataset.table["x1"])
    in_other_units = load_dataset(rescaled, targets=dataset.task_names)
    assert_frame_equal(run_study({"method": "curve"}, in_other_units).predict(), run.predict())


@pytest.mark.parametrize(("column", "is_named"), [("site", True), ("patient", False)])
def test_its_own_warning_reaches_the_report_unless_it_may_name_someone(tmp_path, column, is_named):
    names = ["Ashby"] * 6 + ["Brook"] * 12 + ["Corby"] * 12
    table = pd.DataFrame({column: names, "x": range(30), "y": [x**1.5 for x in range(30)]})
    dataset = load_dataset(table, targets=["y"], task_column=column)
    export_results(run_study({"method": "curve"}, dataset), tmp_path)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("Ashby has too few labels for a curve." in report) == ("Ashby" in report) == is_named
    assert ("The method has warnings that are left out" in report) != is_named


def test_a_copy_without_the_method_says_why_it_cannot_open_the_model(
    dataset, tmp_path, monkeypatch
):
    export_results(run_study({"method": "pulled"}, dataset), tmp_path)
    monkeypatch.delitem(METHODS, "pulled")
    with pytest.raises(DataError, match=r"method is 'pulled'.*use that copy"):
        load_model(tmp_path / "model.mtl")


def test_a_mistake_in_its_grid_is_named(dataset, monkeypatch):
    monkeypatch.setitem(METHODS, "pulled", replace(PULLED, grid={"pul": (0, 1)}))
    with pytest.raises(DataError, match=r"no parameter 'pul'.*grid"):
        run_study({"method": "pulled"}, dataset).predict()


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
