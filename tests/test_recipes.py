"""The recipes run as printed, and what the page says of their results is so."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.recipes import ROOT, recipes, run_examples, sections


@pytest.fixture
def follow(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)

    def follow(name):
        variables, (figure,) = run_examples(recipes()[name])
        return variables, figure

    return follow


def test_each_recipe_has_its_picture_and_its_test():
    assert (
        list(recipes()) == ["gaps", "visits", "groups", "refine", "teach"] and len(sections()) == 6
    )
    assert all((ROOT / f"docs/images/recipe-{name}.png").is_file() for name in recipes())


def test_gaps(follow):
    found, figure = follow("gaps")
    minerals, is_blank = found["minerals"], found["is_blank"]
    truth = found["foods"][minerals].to_numpy()
    completed = pd.read_csv("filled/completed.csv")[minerals].to_numpy()
    assert (completed == truth)[~is_blank].all()
    errors = np.log1p(completed) - np.log1p(truth)
    assert np.mean(errors[is_blank] ** 2) < 0.4 * np.log1p(truth).var(axis=0).mean()
    ends = pd.read_csv("filled/intervals.csv")
    lower, upper = (ends.filter(like=end).to_numpy() for end in ("_lower", "_upper"))
    assert 0.85 < ((lower <= truth) & (truth <= upper))[is_blank].mean() < 0.95
    about_gaps = found["run"].verdicts()[1]
    assert (about_gaps.tone, "gaps" in about_gaps.text) == ("good", True)
    assert {"as a gap", "as a new row"} <= {trace.name for trace in figure.data}


def test_pooled(follow):
    found = run_examples(next(text for text in sections() if "mtlcore.pool(" in text))[0]
    full, complete = (
        found["smf"].ols(found["formula"], found[n]).fit() for n in ("voters", "survey")
    )
    slope = found["pooled"].loc["selfLR"]
    assert slope["lower"] < full.params["selfLR"] < slope["upper"]
    assert slope["upper"] - slope["lower"] < np.ptp(complete.conf_int().loc["selfLR"])


def test_visits(follow):
    found, figure = follow("visits")
    assert "'patient' names 40 subjects, and 'day' orders" in found["dataset"].notes[0]
    scores = pd.read_csv("visits/scores.csv")
    assert (scores["r2"].abs() < 0.2).all() and (scores[["later_r2", "gap_r2"]] > 0.7).all(
        axis=None
    )
    misses = (pd.read_csv("visits/completed.csv") - found["truth"])["grip"]
    assert misses[found["visits"]["grip"].isna()].std() < 2
    assert len(figure.data[3].x) == 10


def test_groups(follow):
    found, figure = follow("groups")
    effects, table = found["effects"].set_index("task"), found["dataset"].table
    assert 0 < len(found["later"]) < len(effects) / 2
    assert (effects["upper"] - effects["lower"]).corr(effects["n"], method="spearman") < -0.9
    means = table.groupby("dest")[["arr_delay", "dep_delay"]].mean()
    assert means["arr_delay"].std() > 2 * effects["estimate"].std()
    assert means.corr().iloc[0, 1] ** 2 > 0.5
    assert figure.data


def test_refine(follow):
    found, figure = follow("refine")
    truth, refined = found["table"][list(found["models"])].to_numpy(), pd.read_csv("refined.csv")
    before, after = (each.filter(like="_pred").to_numpy() for each in (found["table"], refined))
    assert np.mean((after - truth) ** 2) < np.mean((before - truth) ** 2)
    assert found["run"].verdicts()[0].tone == "good"
    assert figure.data


def test_teach(follow):
    found, figure = follow("teach")
    gains = [
        found["run"].at({"lambda1": value}).fit("fsic").gains("validation").overall.mean
        for value in (0.3, 10)
    ]
    assert gains[0] > 0 > gains[1]
    assert len(figure.frames) > 20
    assert Path("lambda1.html").stat().st_size > 1_000_000  # Plotly's script is inside.
