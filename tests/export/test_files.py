import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import DataError, export_results, load_dataset, load_model, run_study
from mtlcore.results.tables import to_csv
from mtlcore.study.opening import DataChangedWarning
from mtlcore.study.settings import study_from_json
from tests.tables import ODD_NAMES, odd_names_table, plots_table


def test_a_study_says_when_its_data_differs_or_is_missing(tmp_path):
    data = tmp_path / "plots.csv"
    plots_table().to_csv(data, index=False)
    export_results(run_study({}, data), tmp_path / "out")
    plots_table(seed=1).to_csv(data, index=False)
    with pytest.warns(DataChangedWarning, match="differs"):
        run_study(tmp_path / "out" / "study.json")
    data.unlink()
    with pytest.raises(DataError, match=r"'plots\.csv' is missing"):
        run_study(tmp_path / "out" / "study.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[1]", "not a study file"),
        ('{"format": "mtlcore-study", "version": 2}', "Upgrade mtlcore"),
        ('{"format": "mtlcore-study", "fsic": {"lambda1": -1}}', "lambda1 must be"),
        ('{"format": "mtlcore-study", "fsic": {"lambda1": "big"}}', "fsic.lambda1"),
        ('{"format": "mtlcore-study", "fsic": {"lamda1": 1}}', "fsic.lamda1"),
    ],
)
def test_a_bad_study_file_is_explained(content, message):
    with pytest.raises(DataError, match=message):
        study_from_json(content.encode())


def test_a_studys_data_name_is_never_opened_as_a_path(tmp_path):
    plots_table().to_csv(tmp_path / "secret.csv", index=False)
    with pytest.raises(DataError, match="no data set called"):
        run_study({"data": {"name": str(tmp_path / "secret.csv")}})


def test_csv_text_stays_text_and_numbers_keep_every_digit():
    table = pd.DataFrame(
        {"=A1": ["=1+1", "+x", "-2+3", "@a", "-5", None], "id": 1001.0, "x": -1 / 3}
    )
    lines = to_csv(table).decode("utf-8-sig").splitlines()
    assert [line.split(",")[0] for line in lines] == [
        "'=A1",
        "'=1+1",
        "'+x",
        "'-2+3",
        "'@a",
        "-5",
        "",
    ]
    assert lines[1].split(",")[1:] == ["1001", repr(-1 / 3)]


@pytest.mark.parametrize("method", ["fsic", "fetr"])
def test_odd_names_survive_every_file_and_the_script_repeats_the_run(tmp_path, method):
    data = tmp_path / "it's '''odd.csv"
    odd_names_table().to_csv(data, index=False)
    export_results(
        run_study({"method": method}, load_dataset(data, targets=ODD_NAMES)), tmp_path / "out"
    )
    predictions = pd.read_csv(tmp_path / "out" / "predictions.csv")
    assert list(predictions)[2:] == [name.replace("=", "'=") for name in ODD_NAMES]
    assert predictions["id"][0] == "'=cmd0"
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8").partition("<body>")[2]
    assert "<b>x</b>" not in page
    assert page.count("</script>") == page.count("<script")

    subprocess.run([sys.executable, "out/reproduce.py"], cwd=tmp_path, check=True)
    repeated = pd.read_csv(tmp_path / "reproduced" / "predictions.csv")
    pd.testing.assert_frame_equal(repeated, predictions, rtol=1e-5)


def test_the_weights_file_gives_the_predictions(tmp_path):
    dataset = load_dataset(plots_table())
    export_results(run_study({"method": "fetr"}, dataset), tmp_path)
    weights = pd.read_csv(tmp_path / "weights.csv", index_col="feature")
    by_hand = dataset.X.assign(**{"(intercept)": 1}) @ weights
    assert_allclose(by_hand, pd.read_csv(tmp_path / "predictions.csv")[list(weights)])


def test_a_saved_model_is_exported_again_only_if_it_holds_its_table(tmp_path):
    for name, with_data in (("without", False), ("with", True)):
        run = run_study({"method": "ridge", "model_with_data": with_data}, plots_table(40))
        export_results(run, tmp_path / name)
    with pytest.raises(DataError, match=r"does not hold.*`predict`"):
        export_results(load_model(tmp_path / "without" / "model.mtl"), tmp_path / "again")
    export_results(load_model(tmp_path / "with" / "model.mtl"), tmp_path / "again")
    first, again = (pd.read_csv(tmp_path / name / "predictions.csv") for name in ("with", "again"))
    pd.testing.assert_frame_equal(again, first)


def test_test_scores_are_written_only_when_asked_for(tmp_path):
    for asked, parts in [(False, ["validation"]), (True, ["test", "validation"])]:
        export_results(run_study({"test_scores": asked}, plots_table()), tmp_path, overwrite=True)
        assert list(np.unique(pd.read_csv(tmp_path / "scores.csv")["rows"])) == parts


def test_the_script_predicts_the_same_new_rows_and_overwrites_when_told_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plots_table().to_csv("plots.csv", index=False)
    plots_table(7, seed=1).to_csv("new.csv", index=False)
    export_results(run_study({"method": "fetr"}, "plots.csv"), "out", new_rows="new.csv")
    expected = pd.read_csv("out/predictions.csv")
    script = [sys.executable, "out/reproduce.py", "--out", "out"]
    assert b"already holds" in subprocess.run(script, capture_output=True).stderr
    (tmp_path / "out" / "predictions.csv").write_text("old")
    subprocess.run([*script, "--overwrite"], check=True)
    assert len(expected) == 7
    pd.testing.assert_frame_equal(pd.read_csv("out/predictions.csv"), expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_with_new_rows_the_own_table_is_completed_too(tmp_path):
    run = run_study({"method": "joint"}, plots_table(40))
    alone = {path.name for path in export_results(run, tmp_path / "alone")}
    both = export_results(run, tmp_path / "both", new_rows=plots_table(7, seed=1))
    own = [path for path in both if path.name.startswith("training_")]
    assert {"training_completed.csv", "training_measure_next.csv"} <= {path.name for path in own}
    for path in own:
        name = path.name.removeprefix("training_")
        assert path.read_bytes() == (tmp_path / "alone" / name).read_bytes()
    assert {path.name for path in both if path not in own} == alone - {"measure_next.csv"}
    assert len(pd.read_csv(tmp_path / "both" / "completed.csv")) == 7


def test_row_has_one_name_in_every_file_when_a_target_has_taken_it(tmp_path):
    table = plots_table(40).rename(columns={"wheat": "row"})
    export_results(run_study({"method": "joint"}, load_dataset(table, targets=-3)), tmp_path)
    for name in ("predictions", "intervals", "completed_cells", "measure_next"):
        assert "row_" in pd.read_csv(tmp_path / f"{name}.csv")
