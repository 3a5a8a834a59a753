"""Files to take away, and predicting with a model file that was taken away before."""

from collections.abc import Callable, Hashable
from functools import partial

import streamlit as st

from mtlcore.base.stages import Work
from mtlcore.data.errors import DataError
from mtlcore.evaluation.verdict import Finding
from mtlcore.export.completed import Completed
from mtlcore.export.folder import Files
from mtlcore.export.saving import TRAINING, prediction_files, zipped
from mtlcore.study.model_file import HOLDS_DATA, model_from_bytes
from mtlcore.study.predicting import Predictions
from mtlcore.study.run import StudyRun
from mtlcore.ui import text
from mtlcore.ui.new_rows import new_rows_form
from mtlcore.ui.state import OpenModel, visitor
from mtlcore.ui.uploader import Upload, uploader
from mtlcore.ui.waiting import download_button

_EXPLANATIONS = {
    "completed.csv": "The table as you wrote it, with the gaps in the targets filled.",
    "completed.xlsx": "Your own workbook, with the gaps in the targets filled and coloured.",
    "completed_cells.csv": "The row and column of every cell that was filled.",
    "predictions.csv": "A prediction for every row and task, in the targets' own units.",
    "intervals.csv": "A lower and an upper end for each prediction.",
    "filled.csv": "The rows' own labels, with predictions in their gaps.",
    "classes.csv": "The likeliest class in your own words, and each class's probability.",
    "model.mtl": f"The model, for the Data page or `mtlcore predict`. {HOLDS_DATA}",
    "scores.csv": "Each task's held-out error, gain and coverage, for new rows and for gaps.",
    "effects.csv": "How each group differs from the average one, with intervals.",
    "pairs.csv": "How each two targets correlate, what the features explain, and what is left.",
    "stop_measuring.csv": "Which targets the others can stand in for, from the joint model.",
    "measure_next.csv": "The blank cells, the most useful to measure first.",
    "clusters.csv": "Each task's cluster, and whether resampling finds it again.",
    "report.html": "The findings, figures and settings in one file that needs no network.",
    "reproduce.py": "A Python script that writes these same files again.",
    "study.json": "Every setting. Open it on the Data page, or with `mtlcore fit`.",
    "weights.csv": "The weights behind the predictions.",
    "task_order.csv": "The order in which the tasks were learned, and which each learns from.",
}
_FILLED = "background-color: rgba(255, 193, 7, 0.3)"
_MOST_COLUMNS = 30


def download_buttons(run: StudyRun, key: Hashable, files: Callable[[StudyRun], Files]) -> None:
    """`key` tells which new rows the files are about, and is None without any."""
    button = partial(download_button, key=(run.key, run.dataset.origin, key), run=run)
    with st.container(horizontal=True, gap="small"):
        button(
            "mtlcore-results.zip",
            write=lambda own: zipped(files(own)),
            help="All the files beside this button.",
            label="Everything, zipped",
        )
        for name in files(run):
            button(
                name,
                write=partial(lambda name, own: files(own)[name](), name),
                help=_explain(name, has_new_rows=key is not None),
            )


def _explain(name: str, *, has_new_rows: bool) -> str:
    plain = name.removeprefix(TRAINING).replace(".xlsm", ".xlsx")
    words = _EXPLANATIONS.get(plain, "From the fit that makes the predictions.")
    if name != plain:
        return f"About your own table, on which the model was fitted. {words}"
    is_about_rows = name.startswith(("completed", "predictions", "intervals", "filled", "classes"))
    return f"About the new rows. {words}" if has_new_rows and is_about_rows else words


def preview(run: StudyRun, predictions: Predictions, source: str) -> None:
    cells, is_filled = Completed(run, first := predictions.head(100)).head(100)
    if is_filled.any(axis=None):
        st.caption(f"The first rows of completed.csv: {source}, with the filled cells coloured.")
        # Wide tables show the columns with filled cells, and the first others.
        others = cells.columns[~is_filled.any()]
        cells = cells.drop(columns=others[_MOST_COLUMNS:])
        colours = is_filled[cells.columns].map(lambda filled: _FILLED * filled)
        st.dataframe(cells.style.apply(lambda _: colours, axis=None), hide_index=True, height=250)
    else:
        st.caption(f"The first predictions for {source}.")
        st.dataframe(first.table, hide_index=True, height=250)


def saved_model_form() -> None:
    guest = visitor()

    def take(file: Upload | None) -> None:
        guest.model = OpenModel(file) if file else None

    help = "The model.mtl from the Export page or from `mtlcore fit`."
    uploader(
        "A model file", "model_file", guest.model.file if guest.model else None, take, help=help
    )
    if guest.model is None:
        st.caption("Predict new rows with an exported model. The training file is not needed.")
        return
    try:
        _predict_with(guest.model)
    except DataError as problem:
        text.error(problem)


def _predict_with(opened: OpenModel) -> None:
    if opened.model is None:
        with st.spinner("Opening the model"):
            opened.model = model_from_bytes(opened.file.content, Work())
    model = opened.model
    text.notices(Finding(model.describe(), "good"), *(Finding(n, "warning") for n in model.notes))
    if (found := new_rows_form(model, "Rows to predict", "model_rows", opened)) is None:
        return
    predictions, rows = found
    notes = [*predictions.notes, *model.without_intervals(predictions)]
    text.notices(Finding(model.describe(predictions)), *(Finding(n, "warning") for n in notes))
    download_buttons(model, rows.key, lambda own: prediction_files(own, predictions))
    preview(model, predictions, "the new file")
