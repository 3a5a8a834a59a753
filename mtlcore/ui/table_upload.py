"""Uploading a table: reading it, giving it roles, and bringing it into use."""

import gc
from collections.abc import Iterator
from dataclasses import replace
from uuid import uuid4

import streamlit as st

from mtlcore.base.errors import count, quote_names
from mtlcore.base.wording import Finding, warning
from mtlcore.data.non_measurements import as_missing
from mtlcore.io.reading import FORMATS
from mtlcore.study.settings import UPLOAD
from mtlcore.ui import text
from mtlcore.ui.components import reveal
from mtlcore.ui.controls import CONTROLS
from mtlcore.ui.data_notes import doubts_about, list_changes
from mtlcore.ui.navigation import link_to
from mtlcore.ui.read_options import read_options_form
from mtlcore.ui.role_editor import edit_roles
from mtlcore.ui.role_history import Choices
from mtlcore.ui.state import Belongings, Visitor, visitor
from mtlcore.ui.upload_draft import Draft
from mtlcore.ui.uploader import Upload, uploader
from mtlcore.ui.visits import KEPT_MINUTES

_FORMATS_HELP = f"{FORMATS[0].upper()}{FORMATS[1:]}."
_MOST_QUESTIONS = 10


def upload_form() -> None:
    guest, draft = visitor(), visitor().draft
    uploader("Your table", "file", draft.file if draft else None, _take_file, help=_FORMATS_HELP)
    if draft is None:
        st.caption(
            "Drop a table with one row for each case, and a column for each outcome that you want "
            f"to predict. Blank cells are fine. It can be {FORMATS}. No other visitor sees it, and "
            f"it is deleted from the server {KEPT_MINUTES} minutes after you close this tab."
        )
        return
    if draft.is_unread:
        with st.spinner("Reading the file"):
            draft.read_like_earlier()
        _use_if_wanted(guest, draft)

    in_use = guest.loaded is draft and guest.values["data"] == UPLOAD and not draft.unconfirmed
    with st.container(gap="xsmall"):
        text.notices(*_describe(guest, draft))
        if in_use and draft.dataset:
            _next_steps()
        text.warnings(*doubts_about(draft.dataset) if draft.dataset else ())
        _buttons(guest, draft, in_use)
        if draft.dataset and draft.table:
            details = draft.table.reading.details.items()
            read = "; ".join(f"{name}: {each}" for name, each in details)
            read = f"{read[:1].upper()}{read[1:]}."
            list_changes(draft.dataset, "What was done to the file", read)
    with st.expander("How to read the file", expanded=draft.problem is not None):
        reading = draft.table.reading if draft.table else None
        options = read_options_form(draft.options, reading, draft.file_key)
    if options != draft.options:
        draft.options = options
        _read_again(guest, draft)
    if draft.table is None and guest.loaded and guest.loaded is not draft:
        draft = guest.loaded
        text.caption(f"The roles in {draft.name}, which is still loaded:")
    with st.container(key="roles"):
        is_edited = draft.table is not None and edit_roles(draft)
    if is_edited:
        draft.remember()
        draft.build()
        draft.remark = None
        _use_if_wanted(guest, draft)


def _describe(guest: Visitor, draft: Draft) -> list[Finding]:
    if draft.problem or draft.table is None:
        found = [Finding(f"{draft.name}: {draft.problem} The data in use is unchanged.", "error")]
    else:
        contents = ""
        if dataset := draft.dataset:
            outcomes = count(len(dataset.roles.targets), "outcome")
            contents = f" It has {count(len(dataset.table), 'row')}, and {outcomes} to predict."
        found = [Finding(f"Read {draft.name}.{contents}", "good")]
    if (lacking := _lacking_for_study(guest, draft)) and not draft.unconfirmed:
        wanted = guest.belongings[UPLOAD].study.data.origin.file
        waits = f"The study still waits for {wanted}: this file lacks {quote_names(lacking)}."
        found.append(warning(waits))
    elif draft.remark:
        found.append(Finding(draft.remark))
    if draft.unconfirmed:
        found.append(warning(_ask_about_new_columns(draft)))
    return found


def _next_steps() -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="steps"):
        help = "Which columns are predicted, and which are used to predict them."
        st.button("Check its roles", help=help, on_click=reveal, args=("roles",))
        link_to("clusters", "See its map", help="Which outcomes belong together.")
        link_to("export", "Get its results", help="Your table with its gaps filled, and more.")


def _ask_about_new_columns(draft: Draft) -> str:
    assert draft.roles is not None
    roles, new, sentences = draft.roles.by_column(), draft.unconfirmed, []
    for name, old in list(new.items())[:_MOST_QUESTIONS]:
        place = f", and stands where {old!r} stood" if old else ""
        sentences.append(f"{name!r} is new{place}. Its role is: {roles.get(name, 'left out')}.")
    if len(new) > _MOST_QUESTIONS:
        sentences.append(f"In all, {len(new):,} columns are new.")
    return (
        f"{' '.join(sentences)} Is that right? If not, change it below. The file comes into use "
        "when you press “Use these roles”."
    )


def _buttons(guest: Visitor, draft: Draft, in_use: bool) -> None:
    row = st.container(horizontal=True)
    label = "Use these roles" if draft.unconfirmed else "Use this data"
    if not in_use and row.button(
        label,
        key=f"use_{UPLOAD}",
        help="Every page will show this table.",
        type="primary" if draft.unconfirmed else "secondary",
        disabled=draft.dataset is None,
    ):
        _use(guest, draft)
    set_aside = draft.dataset.set_aside if draft.dataset else {}
    if set_aside and row.button("Use them as written", help="Treat these cells as real values."):
        assert draft.roles is not None
        draft.roles = replace(draft.roles, as_written=(*draft.roles.as_written, *set_aside))
        draft.revision = uuid4().hex
        draft.remember()
        draft.build()
        _use_if_wanted(guest, draft)
    if set_aside and row.button("Treat them as missing", help="Fill these cells like any blank."):
        codes = as_missing(set_aside)
        draft.options = replace(draft.options, missing=(*draft.options.missing, *codes))
        draft.file_key = uuid4().hex
        _read_again(guest, draft)
    help = "Forget the roles that you chose, and go back to the suggested ones."
    if draft.table and draft.roles != draft.table.roles and row.button("Suggest roles", help=help):
        guest.history.forget(draft.table)
        draft.replaced = None
        _read_again(guest, draft)


def _take_file(file: Upload | None) -> None:
    guest = visitor()
    if file is not None:
        replaced = guest.loaded.choices() if guest.loaded else None
        guest.draft = Draft(file, guest.history, replaced=replaced)
        return
    if guest.draft is guest.loaded:
        guest.end_upload()
        _free_results(guest)
        if guest.values["data"] == UPLOAD:
            guest.set("data", CONTROLS["data"].default)
    # A file that never came into use leaves the one before it in place.
    guest.draft = guest.loaded


def _read_again(guest: Visitor, draft: Draft) -> None:
    with st.spinner("Reading the file"):
        draft.read()
    if draft.dataset is not None and not _lacking_for_study(guest, draft):
        draft.remember()
    _use_if_wanted(guest, draft)


def _lacking_for_study(guest: Visitor, draft: Draft) -> list[str]:
    """The columns that this file lacks, if a study is waiting for its own."""
    wanted = Choices.of_study(guest.belongings[UPLOAD].study) if guest.upload is None else None
    return wanted.lacking(draft.table) if wanted and draft.table else []


def _use_if_wanted(guest: Visitor, draft: Draft) -> None:
    if draft.dataset is not None and not draft.unconfirmed and not _lacking_for_study(guest, draft):
        _use(guest, draft)
    st.rerun()


def _use(guest: Visitor, draft: Draft) -> None:
    assert draft.dataset is not None and draft.table is not None
    earlier, now, own = guest.upload, draft.dataset, guest.belongings[UPLOAD]
    if earlier is None:
        is_same_table = own.study.data.name == UPLOAD and not _lacking_for_study(guest, draft)
    else:
        is_same_table = guest.loaded is draft or earlier.origin.sha256 == now.origin.sha256
    if not is_same_table:
        draft.remark = " ".join(filter(None, [draft.remark, *_describe_ending(own)])) or None
        guest.end_upload()
    elif earlier and (earlier.roles, earlier.task_names) != (now.roles, now.task_names):
        guest.forget_positions(UPLOAD)
    if guest.values["data"] != UPLOAD:
        guest.set("data", UPLOAD)
    # Roles that came from an earlier file or a study now hold for these columns too.
    if draft.unconfirmed or guest.history.find(draft.table):
        draft.unconfirmed = {}
        draft.remember()
    guest.upload, guest.loaded = draft.dataset, draft
    _free_results(guest)
    st.rerun()


def _describe_ending(own: Belongings) -> Iterator[str]:
    if own.study_file:
        yield f"The settings of {own.study_file.name} no longer apply, as this is other data."
    elif own.swapped:
        yield "What you chose on Export was for the earlier table, so it is back to the default."
    if own.new_rows:
        yield f"To predict the rows of {own.new_rows.file.name}, add them on Export again."


def _free_results(guest: Visitor) -> None:
    # Whether a study fits was asked about the table as it was.
    guest.unopened = None
    guest.work.cache.clear()
    guest.work.oversized.clear()
    # Streamlit's own collection after each run is turned off, and tables sit in cycles.
    gc.collect()
