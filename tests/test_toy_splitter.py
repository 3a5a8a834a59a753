"""A new way to split is one file and one line in the table, and every split then asks it."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mtlcore import compare, export_results, load_dataset, load_model, run_study
from mtlcore.cli import main
from mtlcore.results.scores import scores
from mtlcore.validation.splitters import SPLITTERS, splitter_of
from tests.toys.splitter import Squares, squares
from tests.ui.conftest import open_page, page_text, switch  # noqa: F401

STUDY = {"method": "fsic", "learners": "kernel_ridge"}


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(SPLITTERS, "squares", squares)


@pytest.fixture(scope="module")
def table():
    """Each square has its own levels, which a random split would give away."""
    rng, square = np.random.default_rng(0), np.arange(320) % 16
    places = np.column_stack(np.divmod(square, 4)) * 10 + rng.uniform(4, 6, (320, 2))
    levels = rng.normal(size=(16, 2))[square] + 0.1 * rng.normal(size=(320, 2))
    return pd.DataFrame(np.hstack([places, levels]), columns=["east", "north", "a", "b"])


def test_it_changes_the_score_the_tuning_and_the_comparison(table, request):
    dataset = load_dataset(table, targets=["a", "b"])
    at_random = scores(run_study(STUDY, dataset))["r2"]
    request.getfixturevalue("registered")
    run = run_study(STUDY, dataset)
    assert scores(run)["r2"].max() < 0.3 < 0.6 < at_random.min()
    assert Squares.description in run.verdicts()[0].text
    square = np.arange(320) % 16
    for train, validation in run.on_all_labels().folds:
        assert not set(square[train.rows]) & set(square[validation.rows])
    assert Squares.description in compare(dataset, ["fetr"], repeats=3).notes[0]


def test_a_role_that_the_user_gave_comes_first(registered, table):
    dataset = load_dataset(table.assign(day=range(320)), targets=["a", "b"], time="day")
    assert splitter_of(dataset).forward


def test_a_model_with_its_table_keeps_the_columns_that_the_split_reads(registered, table, tmp_path):
    table = table.assign(x=table["a"] + table["east"], remark="private")
    dataset = load_dataset(table, targets=["a", "b"], features=["x"])
    run = run_study({"method": "fetr", "tuned": True, "model_with_data": True}, dataset)
    export_results(run, tmp_path)
    saved = load_model(tmp_path / "model.mtl")
    assert list(saved.dataset.table) == ["east", "north", "a", "b", "x"]
    pd.testing.assert_frame_equal(saved.predict_interval(), run.predict_interval())


def test_a_single_square_is_named_as_the_reason_for_no_verdict(registered, table):
    dataset = load_dataset(table[::16], targets=["a", "b"])
    assert "keeps all rows together" in run_study({"method": "fetr"}, dataset).verdicts()[0].text


def test_the_command_uses_it(registered, table, tmp_path):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    arguments = ["compare", str(path), "--targets=a,b", "--methods=fetr", "--repeats=3"]
    assert Squares.description in CliRunner().invoke(main, arguments).stdout


def test_the_dashboard_uses_it(registered, table, open_page):  # noqa: F811
    app = open_page("data", method="fetr")
    app.file_uploader[0].set_value(
        ("map.csv", table.to_csv(index=False).encode(), "text/csv")
    ).run()
    assert Squares.description in page_text(switch(app, "compare"))
