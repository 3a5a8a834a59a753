"""A report gets mailed, so it says nothing of single rows."""

import base64
import html
import json
import re

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pyreadstat
import pytest

from mtlcore import load_dataset, run_study
from mtlcore.results.privacy import Privacy
from mtlcore.results.registry import RESULTS
from mtlcore.results.report import report
from mtlcore.results.result import Figure, Result, Table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N_ROWS = 84


def patients():
    """Everything that must not be passed on starts with Secret."""
    random = np.random.default_rng(0)
    x = random.normal(size=N_ROWS)
    table = pd.DataFrame({
        "sample_id": [f"Secret{row:03}" for row in range(N_ROWS)],
        "who": [f"SecretName{row // 6}" for row in range(N_ROWS)],
        "clinic": ["North", "South", "West"] * (N_ROWS // 3),
        "x": x,
        "a": np.exp(x + random.normal(0, 0.3, N_ROWS)),
        "b": 50 - 9 * x + random.normal(size=N_ROWS),
    })  # fmt: skip
    table.loc[::5, "a"] = table.loc[2::7, "b"] = np.nan
    return table


def body(run, new_rows=None):
    return report(run, run.predictions(new_rows)).partition("<body>")[2]


def traces(page):
    for found in re.finditer(r'Plotly\.newPlot\(\s*"[^"]*",\s*', page):
        yield from json.JSONDecoder().raw_decode(page, found.end())[0]


def numbers(values):
    if isinstance(values, dict):
        return np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"])
    return np.array(values, dtype=float)


def test_the_points_are_shuffled_and_only_as_precise_as_the_picture():
    table = patients()
    dataset = load_dataset(table, targets=["a", "b"], features="x", log="a")
    page = body(run_study({"method": "joint"}, dataset))
    assert "Secret" not in page and "<th>row</th>" not in page
    drawn = [each for each in traces(page) if each.get("name") == "as a new row"]
    everything = np.concatenate(
        [numbers(each["x"]) for each in traces(page) if "xaxis" in each and "x" in each]
    )
    for name, trace in zip("ab", drawn, strict=True):
        measured, shown = table[name].dropna().to_numpy(), numbers(trace["x"])
        assert not np.isclose(measured[:, None], everything, rtol=1e-7, atol=0).any()
        assert abs(np.corrcoef(measured, shown)[0, 1]) < 0.4
    # The picture is still that of the data, and each point is still a pair.
    assert np.abs(np.sort(measured) - np.sort(shown)).max() < np.ptp(measured) / 300
    assert np.corrcoef(shown, numbers(trace["y"]))[0, 1] > 0.95


def test_the_notes_name_no_row_and_quote_no_cell(tmp_path):
    table = patients().astype({"b": object})
    table.loc[[10, 11], "b"] = "ask SecretName3", "<20"
    table.loc[40, "x"] = 98765.4
    text = table.to_csv(index=False)
    (path := tmp_path / "t.csv").write_text(f"SecretName1's list\n\n{text}\nChecked by Secret\n")
    run = run_study(
        {"method": "joint"}, load_dataset(path, targets=["a", "b"], features=["x", "who"])
    )
    new = pd.DataFrame({"x": [0.0, 1], "who": "SecretNew", "b": [123456.7, np.nan]})
    said = " ".join((*run.dataset.notes, *run.predictions(new).notes))
    private = r"Secret|[Rr]ow \d|98765|123456"
    assert len(re.findall(private, said)) > 8
    page = html.unescape(body(run, new))
    assert not re.findall(private, re.sub(r'"bdata":"[^"]*"', "", page))
    assert "Column 'b': '<20' (1 cell) counts as lying below its limit" in page
    assert "In 'x', these cells are not taken for measurements: [not shown] (1 cell)" in page
    plain = load_dataset(path, targets=["a", "b"], features=["x", "who"], plain=True)
    page = html.unescape(body(run_study({"method": "joint"}, plain), new))
    assert not re.findall(private, re.sub(r'"bdata":"[^"]*"', "", page))
    assert "Far outliers, which are kept and can dominate a fit: a value of 'x'" in page


@pytest.mark.parametrize(
    ("method", "roles"),
    [
        ("mixed", {"targets": "b", "task_column": "who"}),
        ("mixed", {"targets": ["a", "b"], "task_column": "who"}),
        ("curriculum", {"targets": "b", "task_column": "who"}),
        ("fetr", {"targets": ["a", "b"], "task_column": "who"}),
        ("fetr", {"targets": ["a", "b"], "features": ["x", "who"]}),
    ],
)
def test_groups_that_are_individuals_are_not_named(method, roles):
    page = body(
        run_study({"method": method}, load_dataset(patients(), **{"features": "x"} | roles))
    )
    assert "Secret" not in page
    assert "Held-out scores" in page and ("effects</h2>" in page) == (method == "mixed")


class Careless(Result):
    """A new result whose author gave no thought to who reads the report."""

    title = "Careless"

    def blocks(self):
        table = self.dataset.table
        yield f"{table['who'][0]} is the first."
        yield Table(table)
        yield Figure(go.Figure(go.Bar(x=table["who"], y=table["b"])))


class OfTasks(Result):
    title, names = "Of tasks", "tasks"

    def blocks(self):
        yield f"The first task is {self.dataset.task_names[0]}."
        yield f"The first sample is {self.dataset.table['sample_id'][0]!r}, in row 1."
        yield Table(self.dataset.table, names="rows")


@pytest.mark.parametrize("groups", ["who", "clinic"])
def test_a_new_result_names_no_individual_either(monkeypatch, groups):
    monkeypatch.setitem(RESULTS, "careless", Careless)
    monkeypatch.setitem(RESULTS, "of_tasks", OfTasks)
    dataset = load_dataset(patients(), targets="b", task_column=groups, features="x")
    page = body(run_study({"method": "ridge"}, dataset))
    assert "Secret" not in page and "Careless" in page.partition("other files:")[2]
    assert ("The first task is North." in page) == (groups == "clinic")
    assert ("The first sample is [not shown], in a row." in page) == (groups == "clinic")


def test_sites_and_categories_keep_their_names():
    dataset = load_dataset(patients(), targets="b", task_column="clinic", features="x")
    assert "<td>North</td>" in body(run_study({}, dataset))
    message = "'North' and \"b\" differ, and the tasks' labels of 'a' don't."
    assert Privacy(dataset).redact(message) == message.replace('"b"', "[not shown]")


@pytest.mark.parametrize(
    ("name", "source", "is_private"),
    [
        ("Patient No.", "clinic", True),
        ("animal_id", "clinic", True),
        ("Proband", "who", True),
        ("Hospital No", "who", True),
        ("Nachname", "ten", True),
        ("notes", "clinic", True),
        ("school", "who", False),
        ("patient type", "clinic", False),
    ],
)
def test_individuals_are_told_by_their_columns_name_or_by_their_number(name, source, is_private):
    table = (
        patients()
        .assign(ten=np.arange(N_ROWS) % 10)[[source, "x", "b"]]
        .rename(columns={source: name})
    )
    dataset = load_dataset(table, targets="b", task_column=name)
    assert (name in Privacy(dataset).individuals) == is_private


def test_any_groups_can_be_hidden_by_calling_them_identifiers():
    roles = {"targets": "b", "task_column": "clinic", "features": "x"}
    assert "It may name the values of &#39;clinic" in body(
        run_study({}, load_dataset(patients(), **roles))
    )
    assert "North" not in body(
        run_study({}, load_dataset(patients(), **roles, identifiers="clinic"))
    )


def test_value_labels_stay_out(tmp_path):
    table = patients()[["x", "b"]].assign(id=np.arange(N_ROWS))
    labels = {"id": {row: f"Secret{row}" for row in range(N_ROWS)}}
    pyreadstat.write_sav(table, tmp_path / "t.sav", variable_value_labels=labels)
    run = run_study({"method": "ridge"}, load_dataset(tmp_path / "t.sav", targets="b"))
    assert "Secret" in str(run.study) and "Secret" not in body(run)
