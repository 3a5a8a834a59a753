"""A new kind of column is one file and one line, and then works everywhere."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mtlcore
from mtlcore.cli import main
from mtlcore.data import kinds
from tests.toys.kind import Stars
from tests.ui.conftest import figures, open_page, page_text, switch  # noqa: F401
from tests.ui.test_own_data import in_use, upload

NEW_ROWS = pd.DataFrame({"critics": ["★★★★★", "☆☆☆☆☆", "★★☆☆☆"], "price": [20, 20, 20]})


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", (Stars, *kinds.KINDS))


def drawn(counts):
    return ["★" * n + "☆" * (5 - n) for n in counts]


def restaurants():
    """Guests give one star more than critics, up to five. Each tenth row lacks their rating."""
    critics, price = np.arange(60) % 6, np.random.default_rng(0).uniform(10, 30, 60).round(2)
    table = pd.DataFrame({"critics": drawn(critics), "price": price})
    table["target bill"] = (3 * price + critics).round(2)
    table["target guests"] = pd.Series(drawn(np.minimum(critics + 1, 5))).mask(
        table.index % 10 == 1
    )
    return table


def test_in_python_and_in_a_saved_model(tmp_path):
    dataset = mtlcore.load_dataset(restaurants())
    assert dataset.X["critics"][:3].tolist() == [0, 1, 2]
    assert dataset.Y["target guests"][2:5].tolist() == [3, 4, 5]
    assert "Ratings, counted in stars: 'critics'." in dataset.notes

    run = mtlcore.run_study({"method": "ridge"}, dataset)
    predicted, ends = run.predict(NEW_ROWS), run.predict_interval(NEW_ROWS)
    assert predicted["target guests"].round().tolist() == [5, 1, 3]
    assert predicted["target guests"][0] == ends["target guests_upper"][0] == 5
    mtlcore.export_results(run, tmp_path)
    saved = mtlcore.load_model(tmp_path / "model.mtl")
    pd.testing.assert_frame_equal(saved.predict(NEW_ROWS), predicted)


def test_a_role_that_the_user_gave_comes_first():
    dataset = mtlcore.load_dataset(restaurants(), categorical=["critics"])
    assert dataset.kinds["critics"].kind == "category"
    dataset = mtlcore.load_dataset(restaurants(), order={"critics": drawn(range(5, -1, -1))})
    assert dataset.kinds["critics"].kind == "scale"


def test_a_cell_that_the_kind_cannot_read_is_quoted_and_not_called_missing():
    run = mtlcore.run_study({"method": "ridge"}, restaurants())
    rows = NEW_ROWS.assign(critics=["three stars", None, "★★☆☆☆"])
    assert [note.partition(".")[0] for note in run.predictions(rows).notes] == [
        "'critics' has no usable value ('three stars') in 1 row",
        "'critics' is missing in 1 row",
    ]


def test_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    restaurants().to_csv("restaurants.csv", index=False)
    NEW_ROWS.to_csv("new.csv", index=False)

    def command(line):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output
        return result.output

    listed = command("inspect restaurants.csv")
    assert re.search(r"critics +feature +stars", listed)
    assert re.search(r"target guests +target +stars", listed)
    command("fit restaurants.csv --method ridge --out fitted")
    completed = pd.read_csv("fitted/completed.csv")["target guests"]
    assert completed[[1, 21]].tolist() == drawn([2, 4])
    command("predict fitted/model.mtl new.csv --out predicted")
    assert pd.read_csv("predicted/completed.csv")["target guests"].tolist() == drawn([5, 1, 3])


def test_in_the_dashboard(open_page):  # noqa: F811
    app = upload(open_page("data"), "restaurants.csv", restaurants())
    assert in_use(app).task_names == ["target bill", "target guests"]
    assert "counted in stars" in page_text(app)
    columns = next(each.value for each in app.dataframe if "kind" in each.value)
    assert columns["kind"].tolist() == ["stars", "number", "number", "stars"]
    assert "target guests" in str(figures(switch(app, "dependence")))
