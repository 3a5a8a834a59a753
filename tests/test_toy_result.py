"""A new result is one file and one line in the table, and is then shown everywhere."""

import html

import pandas as pd
import pytest
from click.testing import CliRunner

from mtlcore import export_results, load_dataset, run_study
from mtlcore.cli import main
from mtlcore.results.registry import RESULTS
from tests.toys.result import LabelCounts
from tests.ui.conftest import figures, open_page, page_text  # noqa: F401

SENTENCE = "'b' has the most labels: 30."


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(RESULTS, "label_counts", LabelCounts)


@pytest.fixture
def table():
    table = pd.DataFrame({"x": range(30), "a": range(0, 60, 2), "b": [0.5, 1.5, 4.0] * 10})
    return table.assign(a=table["a"].mask(table["x"] % 6 == 2))


def test_it_is_among_the_files_and_in_the_report(table, tmp_path):
    run = run_study({"method": "ridge"}, load_dataset(table, targets=["a", "b"]))
    assert tmp_path / "label_counts.csv" in export_results(run, tmp_path)
    assert pd.read_csv(tmp_path / "label_counts.csv").values.tolist() == [["a", 25], ["b", 30]]
    report = html.unescape((tmp_path / "report.html").read_text("utf-8"))
    section = report.partition("<h2>Labels for each task</h2>")[2].partition("<h2>")[0]
    assert SENTENCE in section and "<td>a</td><td>25</td>" in section
    assert '"name":"label counts"' in section


def test_it_is_left_out_where_it_does_not_apply(table, tmp_path):
    run = run_study({"method": "ridge"}, load_dataset(table, targets="b", features="x"))
    assert tmp_path / "label_counts.csv" not in export_results(run, tmp_path)
    assert LabelCounts.title not in (tmp_path / "report.html").read_text("utf-8")


def test_the_command_prints_it(table, tmp_path):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    arguments = ["fit", str(path), "--targets=a,b", "--method=ridge", f"--out={tmp_path / 'out'}"]
    output = CliRunner().invoke(main, arguments, catch_exceptions=False).stdout
    assert f"{LabelCounts.title}\n{SENTENCE}" in output and "label_counts.csv" in output
    assert ["a", "25"] in [line.split() for line in output.splitlines()]


@pytest.mark.parametrize("needs", ["fit", "scores", "request"])
def test_the_export_page_shows_it(open_page, monkeypatch, needs):  # noqa: F811
    monkeypatch.setattr(LabelCounts, "needs", needs)
    app = open_page("export", data="generated", gen_tasks="3", gen_features="3", method="ridge")
    assert app.button("save_label_counts.csv").help == "How many labels each task has."
    if needs == "request":
        assert "has the most labels" not in page_text(app)
        app.session_state["result_label_counts"] = True
        app.run()
    assert "'t1' has the most labels" in html.unescape(page_text(app))
    assert app.dataframe[-1].value["task"].tolist() == ["t1", "t2", "t3"]
    assert figures(app)[-1]["data"][0]["name"] == "label counts"
