"""Uploading rows to predict."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from mtlcore.data.errors import DataError
from mtlcore.data.readers.options import ReadOptions
from mtlcore.study.predicting import Predictions, for_new_rows
from mtlcore.study.run import StudyRun
from mtlcore.ui import text
from mtlcore.ui.read_options import read_options_form
from mtlcore.ui.state import visitor
from mtlcore.ui.upload import release_earlier_upload


@dataclass
class NewRows:
    """It outlives the upload's widget, which a page switch takes away."""

    name: str
    content: bytes
    file_id: str
    options: ReadOptions = field(default_factory=ReadOptions)

    @property
    def key(self) -> Hashable:
        return self.file_id, self.options

    @property
    def size_in_bytes(self) -> int:
        return len(self.content)


def new_rows_form(run: StudyRun, label: str, key: str) -> tuple[Predictions, NewRows] | None:
    """Predictions for an uploaded file, and that file."""
    # Each data set keeps its own.
    files = visitor().files
    slot = f"kept_{key}_{visitor().values['data'] if key == 'new_rows' else ''}"

    def take() -> None:
        if (file := st.session_state[key]) is None:
            files.pop(slot, None)
        else:
            release_earlier_upload(key, file.file_id)
            files[slot] = NewRows(file.name, file.getvalue(), file.file_id)

    is_shown = st.file_uploader(
        label,
        key=key,
        help="Any format that the Data page takes, read as the training file was. Columns are "
        "matched by name, and the automatic blend uses any targets that the rows have.",
        on_change=take,
    )
    if is_shown is not None and slot not in files:
        take()
    if (rows := files.get(slot)) is None:
        return None
    with st.container(horizontal=True, vertical_alignment="center"):
        if is_shown is None:
            text.caption(f"Predicting the rows of {rows.name}.")
            st.button("Remove the file", key=f"remove_{key}", on_click=lambda: files.pop(slot))
    with st.expander("How to read the file"):
        rows.options = read_options_form(rows.options, None, rows.file_id, "As in training")
    fit, coverage, options = run.exported, run.study.coverage, rows.options.given()
    predict = partial(for_new_rows, fit, rows.content, coverage, rows.name, options)
    try:
        # In the visitor's own cache, never in the shared one.
        about = rows.key, coverage, fit.key, run.dataset.origin
        found = visitor().work.cache.get(about, predict)
    except DataError as problem:
        raise DataError(f"{rows.name}: {problem}") from problem
    return found, rows
