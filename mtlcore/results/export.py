"""Every result's files, in a folder or in a zip archive."""

import io
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd

from mtlcore.base.errors import DataError
from mtlcore.data.loading import DataSource
from mtlcore.io.folder import Files, OutputFolder, sha256_of
from mtlcore.results.predictions import PREDICTION_FILES
from mtlcore.results.registry import results_of
from mtlcore.results.report import report
from mtlcore.results.result import Export, File
from mtlcore.study.imputations import check_imputable
from mtlcore.study.run import StudyRun

# These are nearly always written, so a folder is checked for them before the long work.
_USUAL_FILES = ("model.mtl", "clusters.csv", "report.html", "reproduce.py", "study.json")


def files_of(export: Export) -> dict[str, File]:
    """The files of every result that applies, and the report on them."""
    files: dict[str, File] = {}
    for result in results_of(export).values():
        files |= result.files()
    files["report.html"] = File(
        lambda: report(export.run, export.predictions).encode(),
        "The findings, figures and settings in one file that needs no network.",
    )
    return files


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

    All come from one fit, and none is written unless all are complete. `model.mtl` holds no
    training table unless the study has `model_with_data`. Without that, a method that cannot be
    stored apart from its table writes none. The :doc:`/guide` lists the files.

    Parameters
    ----------
    run : `StudyRun`
        What `run_study` returned, or `load_model` for a file that holds its training table.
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
        If the folder cannot be written to, or holds files that may not be replaced; or if `run` is
        a saved model without its table.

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
    if not isinstance(run, StudyRun):
        raise DataError(
            "Results are computed from the training table, which this model does not hold. Use "
            "its `predict` method or `mtlcore predict` for new rows, or export the run that "
            "`run_study` returns."
        )
    export, output = start_export(run, Path(folder), new_rows, new_rows_options, overwrite)
    run.warned(export.predictions, of_intervals=True)
    return output.write(files_of(export))


def start_export(
    run: StudyRun,
    folder: Path,
    new_rows: DataSource | None,
    options: Mapping[str, Any] | None,
    overwrite: bool,
) -> tuple[Export, OutputFolder]:
    """Check the folder, and only then fit and predict."""
    inputs, name = {run.dataset.origin.sha256}, None
    if new_rows is not None:
        path = Path("new rows" if isinstance(new_rows, pd.DataFrame) else new_rows)
        name = path.name if path.is_absolute() else path.as_posix()
        inputs.add(sha256_of(path))
    output = OutputFolder(folder, "fit", inputs, overwrite)
    output.check(PREDICTION_FILES + _USUAL_FILES)
    if run.study.imputations:
        check_imputable(run.dataset, run.study.imputations)
    return Export(run, run.predictions(new_rows, options=options), name, options), output
