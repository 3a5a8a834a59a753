"""No command loses a file of the user's, or leaves anything behind."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from mtlcore.cli import main
from mtlcore.io.folder import RECORD, OutputFolder
from tests.tables import plots_table

FIT = "fit plots.csv --method ridge --out o"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plots_table(40).to_csv("plots.csv", index=False)
    plots_table(9, seed=1).to_csv("new.csv", index=False)


def mtlcore(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def contents(folder="."):
    """Everything under a folder, with None for a folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def write(command="fit", **files):
    output = OutputFolder(Path("o"), command, overwrite=True)
    return output.write({name: text.encode for name, text in files.items()})


def test_the_users_files_with_the_names_of_results_are_never_removed():
    assert mtlcore(FIT).exit_code == 0
    for name in ("weights.csv", "effects.csv", "classes.csv"):
        Path("o", name).write_text("mine")
    assert "--overwrite" in mtlcore(FIT).stderr
    assert mtlcore(f"{FIT} --overwrite").exit_code == 0
    kept = {name for name, content in contents("o").items() if content == b"mine"}
    assert kept == {"weights.csv", "effects.csv", "classes.csv"}


def test_a_file_in_the_way_is_refused_and_then_moved_aside_and_named():
    Path("o").mkdir()
    Path("o/scores.csv").write_text("mine")
    refused = mtlcore(FIT)
    assert refused.exit_code == 1 and "'scores.csv'" in refused.stderr
    assert contents("o") == {"scores.csv": b"mine"}
    said = mtlcore(f"{FIT} --overwrite").stderr
    assert "replaced-1' to make room: 'scores.csv'" in said
    assert Path("o/replaced-1/scores.csv").read_text() == "mine" != Path("o/scores.csv").read_text()


def test_only_what_is_just_as_an_earlier_run_wrote_it_is_removed():
    write(same="1", edited="1", old="1", old_and_edited="1")
    for name in ("edited", "old_and_edited", "other"):
        Path("o", name).write_text("mine")
    with pytest.warns(UserWarning) as said:
        write(same="2", edited="2")
    assert [str(each.message).rpartition(": ")[2] for each in said] == [
        "'edited'.",
        "'old_and_edited'.",
    ]
    Path("o/edited").write_text("mine again")
    with pytest.warns(UserWarning, match="replaced-2"):
        write(edited="3")
    assert {name: text for name, text in contents("o").items() if text and name != RECORD} == {
        "edited": b"3",
        "old_and_edited": b"mine",
        "other": b"mine",
        "replaced-1/edited": b"mine",
        "replaced-2/edited": b"mine again",
    }


def test_commands_that_share_a_folder_leave_each_others_files():
    write("compare", verdict="1")
    write("fit", scores="1")
    write("compare", verdict="2")
    write("fit", weights="2")
    assert set(contents("o")) == {"verdict", "weights", RECORD}


@pytest.mark.parametrize("record", ["{", "[1]", None])
def test_a_damaged_record_removes_nothing(record):
    write(old="1")
    digest = json.loads(Path("o", RECORD).read_text())["fit"]["old"]
    Path("outside").write_text("1")
    Path("o", RECORD).write_text(record or json.dumps({"fit": {"../outside": digest}}))
    write(new="2")
    assert Path("o/old").read_text() == Path("outside").read_text() == "1"


@pytest.mark.parametrize("has_record", [True, False])
def test_predicting_into_the_fits_folder_is_refused(has_record):
    mtlcore(FIT)
    if not has_record:
        Path("o", RECORD).unlink()
    before = contents()
    refused = mtlcore("predict o/model.mtl new.csv --out o --overwrite")
    assert refused.exit_code == 1 and "results of `mtlcore fit`" in refused.stderr
    assert contents() == before
    for flag in ("", "--overwrite"):
        assert mtlcore(f"predict o/model.mtl new.csv --out p {flag}").exit_code == 0


@pytest.mark.parametrize(
    "flags", ["intervals.csv --out .", "plots.csv --predict predictions.csv --out ."]
)
def test_overwriting_spares_the_inputs(flags):
    plots_table(40, seed=1).to_csv("intervals.csv", index=False)
    plots_table(40, seed=2).to_csv("predictions.csv", index=False)
    before = contents()
    assert "an input of this run" in mtlcore(f"fit {flags} --method ridge --overwrite").stderr
    assert contents() == before


def test_a_failure_midway_leaves_nothing_behind():
    before = contents()
    with pytest.raises(ZeroDivisionError):
        OutputFolder(Path("o"), "fit").write({"a": lambda: b"a", "b": lambda: 1 / 0})
    assert contents() == before


# The process sends itself a signal while it builds the second file, or while it copies the first.
_INTERRUPTED = """
import os, shutil, sys
from pathlib import Path
from mtlcore.io.folder import OutputFolder

number, when = int(sys.argv[1]), sys.argv[2]
copy = shutil.copyfileobj
signalled = lambda at: when == at and os.kill(os.getpid(), number)
shutil.copyfileobj = lambda *files: (copy(*files), signalled("copying"))
second = lambda: (signalled("building"), b"b")[1]
OutputFolder(Path("o"), "fit").write({"a": lambda: b"data", "b": second})
"""


def interrupted(number, when):
    done = subprocess.run([sys.executable, "-c", _INTERRUPTED, str(number.value), when])
    assert done.returncode == -number


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals.")
class TestSignals:
    @pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
    def test_a_run_that_is_ended_while_it_works_leaves_nothing(self, name):
        before = contents()
        interrupted(signal.Signals[name], "building")
        assert contents() == before

    def test_sigterm_waits_until_the_folder_is_whole(self):
        interrupted(signal.SIGTERM, "copying")
        assert set(contents("o")) == {"a", "b", RECORD}

    def test_the_next_run_clears_what_sigkill_left(self):
        interrupted(signal.SIGKILL, "copying")
        assert contents("o") and "a" not in contents("o")
        OutputFolder(Path("o"), "fit").write({"c": lambda: b"c"})
        assert set(contents()) == {"plots.csv", "new.csv", "o", "o/c", f"o/{RECORD}"}

    def test_sigterm_ends_a_comparisons_workers_which_hold_the_data(self):
        command = "-m mtlcore compare foods --methods fsic --repeats 100 --jobs 2 --out o"
        before, workers = contents(), []
        with psutil.Popen([sys.executable, *command.split()]) as process:
            while process.poll() is None and len(workers) < 2:
                time.sleep(0.1)
                workers = [each for each in process.children() if sum(each.cpu_times()) > 1]
            process.terminate()
            assert process.wait() == 128 + signal.SIGTERM
        _, alive = psutil.wait_procs(workers, timeout=10)
        assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)
        assert contents() == before
