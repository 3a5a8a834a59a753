import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from mtlcore.cli import main
from tests.tables import plots_table, predictions_table, sites_table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plots_table().to_csv("plots.csv", index=False, sep=";", decimal=",")


def mtlcore(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def test_inspect_shows_how_the_file_is_read():
    output = mtlcore("inspect plots.csv").stdout
    assert "120 rows, 7 columns" in output
    assert "3 features, 3 tasks" in output
    assert any(
        line.split()[:3] == ["plot_id", "identifier", "number"] for line in output.splitlines()
    )


def test_fit_takes_roles_and_settings_and_its_study_repeats_it():
    assert (
        mtlcore(
            "fit plots.csv --targets wheat,oats --features rain,sun --method fetr --eta 2"
        ).exit_code
        == 0
    )
    study = json.loads(Path("results/study.json").read_text())
    assert study["data"]["roles"]["targets"] == ["wheat", "oats"]
    assert study["fetr"]["eta"] == 2
    assert mtlcore("fit results/study.json --out again").exit_code == 0
    for name in (
        "predictions.csv",
        "completed.csv",
        "task_covariance.csv",
        "scores.csv",
        "study.json",
    ):
        assert Path("again", name).read_bytes() == Path("results", name).read_bytes()


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (sites_table(), "--targets -1 --task-column site"),
        (predictions_table(), "--predictions a_pred,b_pred"),
        (plots_table(), "--method independent --predict plots.csv"),
    ],
)
def test_every_layout_is_fitted(table, flags):
    table.to_csv("table.csv", index=False)
    assert mtlcore(f"fit table.csv {flags}").exit_code == 0
    assert len(Path("results/predictions.csv").read_text().splitlines()) == len(table) + 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit plots.csv --targets rye", "no column 'rye'"),
        ("fit plots.csv --lambda1 -1", "lambda1 must be"),
        ("fit plots.csv --out plots.csv/inside", "Cannot write"),
        ("fit absent.json", "absent.json"),
        ("inspect plots.csv --targets plot_id --as-text plot_id", "unordered classes"),
        ("app absent.csv", "absent.csv"),
        ("compare plots.csv --methods mutual_information -o results", "Mutual information needs"),
    ],
)
def test_errors_are_one_line_with_a_failing_status(command, message):
    result = mtlcore(command)
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert message in result.stderr.splitlines()[-1]
    assert not Path("results").exists()


def test_a_bug_looks_like_one_and_a_bad_folder_is_found_before_the_fit(monkeypatch):
    monkeypatch.setattr("mtlcore.models.interface.Method.check", lambda *_: int("one"))
    with pytest.raises(ValueError, match="bug"):
        mtlcore("fit plots.csv")
    assert "Cannot write" in mtlcore("fit plots.csv --out plots.csv/inside").stderr


def test_a_console_without_greek_letters_gets_them_spelled_out():
    command = [sys.executable, "-m", "mtlcore", "fit", "plots.csv", "--method=fsic"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert "lambda1 = 0.3" in done.stdout.decode("cp1252")


def test_a_setting_that_tuning_overrules_is_named_with_the_remedy():
    mtlcore("fit plots.csv --method fetr --tune")
    assert "--no-tune" in mtlcore("fit results/study.json --eta 7 --out again").stderr
    assert "η = 7" in mtlcore("fit results/study.json --eta 7 --no-tune --out fixed").stdout


def test_predicting_does_not_wait_for_plotly_or_the_template():
    mtlcore("fit plots.csv --method ridge")
    script = (
        "import sys; from mtlcore.cli import main;"
        "main('predict results/model.mtl plots.csv'.split(), standalone_mode=False);"
        "print(sorted({'plotly', 'jinja2'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.splitlines()[-1] == b"[]"
    assert Path("predicted/intervals.csv").exists()
