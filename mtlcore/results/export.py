"""Gathering a run's or a comparison's files."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from pprint import pformat
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd

from mtlcore.data.loading import DataSource
from mtlcore.io.folder import Files, OutputFolder, sha256_of
from mtlcore.io.table import ReadOptions
from mtlcore.results.fills import complete
from mtlcore.results.tables import Tables, result_tables, to_csv
from mtlcore.study.comparison import Comparison
from mtlcore.study.model_file import model_to_bytes
from mtlcore.study.predictions import Predictions, classes, intervals
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import study_to_dict, study_to_json

# The files that each command always writes, by which a folder is checked before the long work.
COMPARISON_FILES = ("summary.csv", "table.csv", "gains.csv", "all_scores.csv", "verdict.txt")
PREDICTION_FILES = ("completed.csv", "completed_cells.csv", "predictions.csv", "intervals.csv")
_FIT_FILES = (
    *PREDICTION_FILES,
    "model.mtl",
    "clusters.csv",
    "report.html",
    "reproduce.py",
    "study.json",
)

TRAINING = "training_"

# Users' text enters only through `pformat` and `repr`, which write it as string literals.
_SCRIPT = '''"""Repeat an mtlcore run. Name its files unless they are in this folder."""

import argparse
import sys
from pathlib import Path

import mtlcore

STUDY = {study}
NEW_ROWS = {new_rows!r}
NEW_ROWS_OPTIONS = {options}


def find(name, remedy):
    here = Path(__file__).resolve().parent
    for folder in (Path(), here, here.parent):
        if (folder / name).is_file():
            return folder / name
    sys.exit(f"Error: {{name!r}} is missing. Give its path {{remedy}}.")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", help="the data file")
parser.add_argument("--predict", help="a file of new rows to predict")
parser.add_argument("--out", default="reproduced", help="the folder to write")
parser.add_argument("--overwrite", action="store_true", help="replace an earlier run's files")
arguments = parser.parse_args()

data_file = STUDY["data"]["origin"]["file"]
data = arguments.data or (data_file and find(data_file, "as the first argument"))
new_rows = arguments.predict or (NEW_ROWS and find(NEW_ROWS, "after --predict"))
try:
    run = mtlcore.run_study(STUDY, data)
    paths = mtlcore.export_results(
        run,
        arguments.out,
        new_rows=new_rows,
        new_rows_options=NEW_ROWS_OPTIONS,
        overwrite=arguments.overwrite,
    )
except mtlcore.DataError as error:
    sys.exit(f"Error: {{error}}")
sys.stdout.reconfigure(errors="backslashreplace")
print(*paths, sep="\\n")
'''


def prediction_files(run: StudyRun, predictions: Predictions) -> dict[str, Callable[[], bytes]]:
    tables: Tables = {
        "predictions": lambda: predictions.table,
        "intervals": lambda: intervals(run.exported, predictions, run.assessment),
    }
    if predictions.has_gaps:
        tables["filled"] = predictions.filled
    if any(task.binary for task in predictions.tasks):
        tables["classes"] = lambda: classes(run.exported, predictions, run.assessment)
    completed = complete(run, predictions)
    own = {"completed.csv": completed.csv}
    if completed.workbook_name:
        own[completed.workbook_name] = completed.workbook
    return own | {"completed_cells.csv": completed.marks_csv} | _as_csv(tables)


def result_files(
    run: StudyRun,
    predictions: Predictions,
    new_rows: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Files:
    """Each file's content, built on demand, by name. `new_rows` names the predicted file."""
    study = run.exported_study()
    script = _SCRIPT.format(
        study=pformat(study_to_dict(study), width=92, compact=True, sort_dicts=False),
        new_rows=new_rows,
        options=options and ReadOptions(**options).given(),
    )
    files, tables = prediction_files(run, predictions), _as_csv(result_tables(run))
    if new_rows is not None:
        # Every file about the user's own rows gets the prefix, so that `row` joins within each set.
        own = prediction_files(run, run.predictions())
        if "measure_next.csv" in tables:
            own["measure_next.csv"] = tables.pop("measure_next.csv")
        files |= {TRAINING + name: content for name, content in own.items()}
    return {
        **files,
        "model.mtl": partial(model_to_bytes, run),
        **tables,
        "report.html": partial(_report, run, predictions),
        "reproduce.py": script.encode,
        "study.json": study_to_json(study).encode,
    }


def comparison_files(comparison: Comparison) -> Files:
    tables: Tables = {
        "summary": lambda: comparison.summary().reset_index(),
        "table": lambda: comparison.table().reset_index(),
        "gains": comparison.gains,
        "all_scores": comparison.scores,
    }
    return _as_csv(tables) | {"verdict.txt": lambda: f"{comparison}\n".encode()}


def _as_csv(tables: Tables) -> dict[str, Callable[[], bytes]]:
    return {f"{name}.csv": partial(lambda t: to_csv(t()), table) for name, table in tables.items()}


def _report(run: StudyRun, predictions: Predictions) -> bytes:
    # Imported here, so that `import mtlcore` does not wait for Plotly.
    from mtlcore.results.report import report

    return report(run, predictions).encode()


def zipped(files: Files) -> bytes:
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content())
    return buffer.getvalue()


def export_results(
    run: StudyRun,
    folder: str | PathLike[str],
    *,
    new_rows: DataSource | None = None,
    new_rows_options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write the completed table, and a run's predictions, model, tables, report and study file.

    All come from one fit, and none is written unless all are complete. `model.mtl` holds the
    training table. The :doc:`/guide` lists the files.

    Parameters
    ----------
    run : `StudyRun`
        What `run_study` or `load_model` returned.
    folder : path-like
        Where to write. It is made if it does not exist.
    new_rows : DataFrame or path-like, optional
        The rows to predict; by default the data's own. The data's own rows are then completed
        too, in files whose names start with `training_`. Each fallback for an unseen, missing or
        implausible value gives a warning.
    new_rows_options : dict, optional
        Options of `read_table`, laid over those of the training file.
    overwrite : bool, default=False
        Whether to replace an earlier run's files. Only those that nobody has changed are removed.
        Any other file that is in the way is moved to a subfolder, with a warning.

    Returns
    -------
    list of pathlib.Path
        The files that were written.

    Raises
    ------
    DataError
        If the folder cannot be written to, or holds files that may not be replaced.

    See Also
    --------
    load_model : Open the model again.

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
    >>> paths = mtlcore.export_results(mtlcore.run_study({"method": "fetr"}, data), "results")
    >>> {"completed.csv", "model.mtl", "report.html"} <= {path.name for path in paths}
    True
    """
    inputs, name = {run.dataset.origin.sha256}, None
    if new_rows is not None:
        path = Path("new rows" if isinstance(new_rows, pd.DataFrame) else new_rows)
        name = path.name if path.is_absolute() else path.as_posix()
        inputs.add(sha256_of(path))
    output = OutputFolder(Path(folder), "fit", inputs, overwrite)
    output.check(_FIT_FILES)
    predictions = run.warned(run.predictions(new_rows, options=new_rows_options), of_intervals=True)
    return output.write(result_files(run, predictions, name, new_rows_options))
