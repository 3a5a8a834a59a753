"""The advice on what to measure agrees with itself, and with the scores beside it."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mtlcore import load_dataset, run_study
from mtlcore.cli import main
from mtlcore.plots import study_figure
from mtlcore.results.scores import scores
from mtlcore.study.measuring import priorities_of, redundancy_of


def run_on(table, **roles):
    return run_study({"method": "ridge"}, load_dataset(table, targets=list(table)[1:], **roles))


def near_copy_table():
    """A_copy is A with noise. Twenty rows lack both, and ten lack B."""
    x, a, b, noise = np.random.default_rng(0).normal(size=(4, 200))
    table = pd.DataFrame({"x": x, "A": x + a, "A_copy": x + a + 0.3 * noise, "B": b})
    table.loc[:19, ["A", "A_copy"]] = table.loc[20:29, "B"] = np.nan
    return table


def log_scale_table():
    x, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    return pd.DataFrame({"x": x, "B": b, "conc": np.exp(1.5 * x + 0.6 * noise)})


def spare_tasks(table):
    return set(table["task"][~table["keep"]])


def test_what_could_go_is_never_ranked_but_still_counts():
    run = run_on(near_copy_table())
    (spare,), ranked = spare_tasks(run.stop_measuring()), run.measure_next()
    (kept,) = {"A", "A_copy"} - {spare}
    assert ranked["target"].value_counts().to_dict() == {kept: 20, "B": 10}
    copies = ranked[ranked["target"] == kept]
    assert (copies["share_removed"] > 1.5 * copies["share_own"]).all()
    assert "leaves out 20 blank cells" in priorities_of(run).describe().text
    assert not spare_tasks(run.stop_measuring(0.99))
    assert len(run.measure_next(0.99)) == 50


def test_blanks_in_spare_tasks_alone_leave_nothing_to_measure():
    table = log_scale_table()
    table.loc[:9, "conc"] = np.nan
    run = run_on(table, log=["conc"])
    assert run.measure_next().empty
    assert "every blank cell belongs to an outcome that you could stop" in str(
        priorities_of(run).describe()
    )


@pytest.mark.parametrize("level", ["0.8", "0.99"])
def test_the_command_lines_files_and_report_agree(level, tmp_path):
    near_copy_table().to_csv(file := tmp_path / "table.csv", index=False)
    flags = ["--targets=A,A_copy,B", "--method=ridge", f"--level={level}", f"--out={tmp_path}/o"]
    result = CliRunner().invoke(main, ["fit", str(file), *flags])
    assert result.exit_code == 0, result.output
    spare = spare_tasks(pd.read_csv(tmp_path / "o/stop_measuring.csv"))
    assert len(spare) == (level == "0.8")
    ranked = pd.read_csv(tmp_path / "o/measure_next.csv")
    assert set(ranked["target"]) == {"A", "A_copy", "B"} - spare
    for text in (result.output, (tmp_path / "o/report.html").read_text(encoding="utf-8")):
        assert ("leaves out 20 blank cells" in text) == bool(spare)


def test_a_task_whose_held_out_r2_reaches_the_level_may_go():
    """With these heavy tails and gaps, the errors' covariance expects less than the labels show."""
    rng = np.random.default_rng(4)
    x, a, noise = rng.normal(size=(3, 100))
    targets = pd.DataFrame({"A": a**3, "A_copy": a**3 + 1.3 * noise})
    table = pd.DataFrame({"x": x}).join(targets.mask(rng.random((100, 2)) < 0.4))
    found = redundancy_of(run_on(table))
    assert spare_tasks(found.table) == {"A"}
    assert "The lowest held-out R² is then 0.87." in found.describe().text


def test_the_nearest_target_with_classes_is_quoted_by_its_weakest():
    x, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    kind = np.select([x > 0, noise > 0], ["plain", "red"], "blue")
    found = redundancy_of(run_on(pd.DataFrame({"x": x, "B": b, "kind": kind})))
    classes = found.table["r2_with_others"][1:]
    assert classes.max() > 0.8
    assert f"The nearest is 'kind', with {classes.min():.2f} for" in found.describe().text


@pytest.mark.parametrize("step", [-1e-4, 1e-4])
def test_a_quoted_r2_is_not_rounded_across_the_level(step):
    run = run_on(near_copy_table())
    level = round(run.stop_measuring()["r2_with_others"].max() + step, 5)
    text = redundancy_of(run.with_settings(level=level)).describe().text
    quoted = float(re.search(r"(?:with|is then) (0\.\d+)", text)[1])
    assert (quoted >= level) == text.startswith("You could stop") == (step < 0)


def test_an_r2_on_a_log_scale_says_so_wherever_it_is_shown():
    run = run_on(log_scale_table(), log=["conc"])
    found = redundancy_of(run)
    r2 = found.table["r2_from_kept"][1]
    assert r2 > scores(run)["r2"][1] + 0.1
    assert found.table["scale"].tolist() == ["own units", "log"]
    assert f"{r2:.2f} on a log scale" in found.describe().text
    assert "own units" in found.describe().text
    assert study_figure(run, "stop_measuring").layout.xaxis.ticktext == ("log conc", "B")
    assert "scale" not in redundancy_of(run_on(near_copy_table())).describe().text
