"""Uploads: a table and how it is read, a study file, and new rows to predict."""

import gc
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx

from mtlcore.data.errors import DataError
from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.readers.result import Reading
from mtlcore.evaluation.verdict import Finding
from mtlcore.study.opening import check_data_name
from mtlcore.study.predicting import Predictions, for_new_rows
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import UPLOAD, DataSettings, study_from_json
from mtlcore.ui import text
from mtlcore.ui.role_editor import edit_roles
from mtlcore.ui.state import Draft, Visitor, visitor

_SEPARATORS = {
    None: "Detect",
    ",": "Comma",
    ";": "Semicolon",
    "\t": "Tab",
    "|": "Bar",
    " ": "Spaces",
}
_DECIMALS = {None: "Detect", ".": "Point: 1,234.5", ",": "Comma: 1.234,5"}
_DATE_ORDERS = {None: "Detect", "dmy": "Day first", "mdy": "Month first"}
FORMATS_HELP = "Delimited text, xlsx, xls, ods, Parquet, ARFF, npz or MATLAB."


def upload_form() -> None:
    guest = visitor()
    st.file_uploader("Your table", key="file", help=FORMATS_HELP, on_change=_take_file)
    if (draft := guest.draft) is None:
        st.caption(f"{FORMATS_HELP} It stays in this tab's session, and no other visitor sees it.")
        return
    if draft.table is None and draft.problem is None:
        with st.spinner("Reading the file"):
            draft.read()
        _use_draft(guest, draft)

    if draft.problem:
        text.notices(
            Finding(f"{draft.name}: {draft.problem} The data in use is unchanged.", "error")
        )
    else:
        details = draft.table.reading.details if draft.table else {}
        found = "; ".join(f"{name}: {value}" for name, value in details.items())
        text.notices(Finding(f"Read {draft.name}. {found[:1].upper()}{found[1:]}.", "good"))

    with st.expander("How to read the file", expanded=draft.table is None):
        options = _read_options_form(
            draft.options, draft.table.reading if draft.table else None, draft.file_key
        )
    if options != draft.options:
        draft.options, draft.table, draft.problem = options, None, None
        st.rerun()
    if draft.table is not None and edit_roles(draft):
        guest.focus_on(())
        _use_draft(guest, draft)


def _take_file() -> None:
    guest, file = visitor(), st.session_state["file"]
    if file is None:
        return
    guest.draft = Draft(file.name, file.getvalue())
    _release_earlier_upload(file.file_id)
    if guest.upload is None and guest.opened.data.name == UPLOAD:
        # A study is waiting for this file.
        guest.draft.options, guest.draft.roles = (
            guest.opened.data.origin.options,
            guest.opened.data.roles,
        )
    else:
        guest.draft.replaces_study = True


def _release_earlier_upload(file_id: str) -> None:
    """Streamlit keeps a file for the whole session once a page switch has taken its widget away."""
    context, earlier = get_script_run_ctx(), st.session_state.get("uploaded_file_id")
    if context and earlier and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        context.uploaded_file_mgr.remove_file(context.session_id, earlier)
    st.session_state["uploaded_file_id"] = file_id


def _use_draft(guest: Visitor, draft: Draft) -> None:
    """Make the draft the data in use, if it is usable; else leave everything as it is."""
    if (dataset := draft.build()) is not None:
        guest.upload, guest.values["data"] = dataset, UPLOAD
        guest.work.cache.clear()
        guest.work.oversized.clear()
        # Streamlit's own collection after each run is turned off, and tables sit in cycles.
        gc.collect()
        if draft.replaces_study:
            guest.focus_on(())
            guest.opened = replace(guest.opened, data=DataSettings(), chosen=None)
    st.rerun()


def study_form() -> None:
    st.file_uploader(
        "A study file",
        ["json"],
        key="study_file",
        help="The study.json from the Export page or from `mtlcore fit`.",
        on_change=_take_study,
        max_upload_size=10,
    )
    text.notices(st.session_state.get("study_outcome"))


def _take_study() -> None:
    guest, file = visitor(), st.session_state["study_file"]
    st.session_state["study_outcome"] = None
    if file is None:
        return
    try:
        study = study_from_json(file.getvalue())
        check_data_name(study.data.name)
    except DataError as problem:
        st.session_state["study_outcome"] = Finding(f"{problem} Nothing was changed.", "error")
        return
    guest.adopt(study)
    st.session_state["study_outcome"] = Finding("The study's settings are restored.", "good")
    if study.data.name != UPLOAD:
        return
    # The file at hand may be the study's; if it is not, the study waits for its own.
    guest.upload = None
    if guest.draft is not None:
        draft = Draft(
            guest.draft.name, guest.draft.content, study.data.origin.options, study.data.roles
        )
        draft.read()
        if draft.roles == study.data.roles and (dataset := draft.build()) is not None:
            guest.upload, guest.draft = dataset, draft


def new_rows_form(
    run: StudyRun, label: str, key: str
) -> tuple[Predictions, str, ReadOptions | None] | None:
    """Predictions for an uploaded file, with its name and options."""
    file = st.file_uploader(
        label,
        key=key,
        help="Any format that the Data page takes. Columns are matched by name, and the automatic "
        "blend uses any targets that the rows have.",
    )
    if file is None:
        return None
    with st.expander("How to read the file"):
        given = _read_options_form(ReadOptions(), None, file.file_id)
    fit, options = run.exported, None if given == ReadOptions() else given
    coverage = run.study.coverage
    predict = partial(for_new_rows, fit, file.getvalue(), coverage, file.name, options)
    try:
        # In the visitor's own cache, never in the shared one.
        found = visitor().work.cache.get((file.file_id, options, coverage, fit.key), predict)
    except DataError as problem:
        raise DataError(f"{file.name}: {problem}") from problem
    return found, file.name, options


def _read_options_form(options: ReadOptions, reading: Reading | None, key: str) -> ReadOptions:
    sheets = list(
        dict.fromkeys([*(reading.sheets if reading else ()), *filter(None, [options.sheet])])
    )
    columns = list(reading.table.columns) if reading else []

    def choose(label: str, name: str, words: dict[str | None, str], help: str) -> Any:
        value = getattr(options, name)
        words = {value: str(value)} | words if value not in words else words
        values = list(words)
        chosen = st.selectbox(
            label, list(words.values()), values.index(value), key=f"{name}_{key}", help=help
        )
        return values[list(words.values()).index(chosen)]

    def several(label: str, name: str, choices: list[str], help: str) -> tuple[str, ...]:
        current = list(getattr(options, name))
        choices = list(dict.fromkeys([*current, *choices]))
        return tuple(
            st.multiselect(
                label, choices, current, key=f"{name}_{key}", help=help, accept_new_options=True
            )
        )

    first, second, third = st.columns(3)
    with first:
        sheet = st.selectbox(
            "Sheet",
            sheets,
            sheets.index(options.sheet) if options.sheet else None,
            key=f"sheet_{key}",
            placeholder="Detect",
            accept_new_options=True,
            help="The sheet of a workbook, or the array of an npz or MATLAB file.",
        )
        header = st.number_input(
            "Header row",
            0,
            None,
            options.header,
            key=f"header_{key}",
            placeholder="Detect",
            help="The number of the row that holds the names, or 0 if there is none.",
        )
        encoding = st.text_input(
            "Encoding",
            options.encoding or "",
            key=f"encoding_{key}",
            placeholder="Detect",
            help="Such as utf-8, utf-16 or cp1252. Set it if letters look wrong.",
        )
    with second:
        separator = choose("Separator", "separator", _SEPARATORS, "The character between values.")
        decimal = choose("Decimal mark", "decimal", _DECIMALS, "Decides what 1,234 means.")
        date_order = choose(
            "Date order", "date_order", _DATE_ORDERS, "Decides what 01/02/2024 means."
        )
    with third:
        missing = several(
            "Also missing", "missing", ["-999", "-1"], "More values that mean 'missing'."
        )
        as_text = several(
            "Read as text", "as_text", columns, "Columns that only look like numbers."
        )
        as_numbers = several(
            "Read as numbers", "as_numbers", columns, "Whatever is no number in them becomes a gap."
        )
    return ReadOptions(
        sheet,
        separator,
        decimal,
        encoding.strip() or None,
        header,
        date_order,
        missing,
        as_text,
        as_numbers,
    )
