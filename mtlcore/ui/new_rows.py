"""Uploading rows to predict."""

from functools import partial

import streamlit as st

from mtlcore.data.errors import DataError
from mtlcore.evaluation.verdict import Finding
from mtlcore.study.predicting import Predictions, for_new_rows
from mtlcore.study.run import StudyRun
from mtlcore.ui import text
from mtlcore.ui.read_options import read_options_form
from mtlcore.ui.state import Belongings, NewRows, OpenModel, visitor
from mtlcore.ui.uploader import Upload, uploader


def new_rows_form(
    run: StudyRun, label: str, place: str, owner: Belongings | OpenModel
) -> tuple[Predictions, NewRows] | None:
    """Predictions for an uploaded file, and that file. It is kept by `owner`, and ends with it."""

    def take(file: Upload | None) -> None:
        owner.new_rows = NewRows(file) if file else None

    uploader(
        label,
        place,
        owner.new_rows.file if owner.new_rows else None,
        take,
        help="Any format that the Data page takes, read as the training file was. Columns are "
        "matched by name, and the automatic blend uses any targets that the rows have.",
    )
    if owner.new_rows is None:
        return None
    file, options = owner.new_rows
    with st.expander("How to read the file"):
        options = read_options_form(options, None, file.id, "As in training")
    rows = owner.new_rows = NewRows(file, options)
    fit, coverage = run.exported, run.study.coverage
    predict = partial(for_new_rows, fit, file.content, coverage, file.name, options.given())
    try:
        # In the visitor's own cache, never in the shared one.
        about = rows.key, coverage, fit.key, run.dataset.origin
        return visitor().work.cache.get(about, predict), rows
    except DataError as problem:
        text.notices(Finding(f"The rows of {file.name} are not predicted. {problem}", "error"))
        return None
