"""Uploading a study file, which may be about the table that is already here."""

import streamlit as st

from mtlcore.base.errors import DataError
from mtlcore.base.wording import Finding
from mtlcore.study.opening import check_data_name
from mtlcore.study.settings import UPLOAD, Study, study_from_json
from mtlcore.ui import text
from mtlcore.ui.role_history import Choices, History
from mtlcore.ui.state import Unopened, visitor
from mtlcore.ui.upload_draft import Draft
from mtlcore.ui.uploader import Upload, uploader


def study_form() -> None:
    unopened, opened = visitor().unopened, visitor().own.study_file
    kept = unopened.file if unopened else opened
    help = "The study.json from the Export page or from `mtlcore fit`."
    uploader("A study file", "study_file", kept, _take, type="json", help=help, max_upload_size=10)
    if unopened is None:
        restored = "The study's settings are restored. They hold for its data until you remove it."
        text.notices(Finding(restored, "good") if opened else None)
    elif unopened.study is None:
        text.error(unopened.reason)
    else:
        text.warnings(unopened.reason)
        row, study = st.container(horizontal=True), (unopened.study, unopened.file)
        row.button("Open the study", on_click=_open, args=study, type="primary")
        row.button("Keep my data", on_click=lambda: setattr(visitor(), "unopened", None))


def _take(file: Upload | None) -> None:
    guest = visitor()
    if file is None and guest.unopened is None:
        guest.close_study(guest.followed)
    guest.unopened = _open_unless_in_doubt(file) if file else None


def _open_unless_in_doubt(file: Upload) -> Unopened | None:
    try:
        study = study_from_json(file.content)
        check_data_name(study.data.name)
    except DataError as problem:
        return Unopened(file, f"{problem} Nothing was changed.")
    guest, wanted, fitting = visitor(), Choices.of_study(study), None
    if study.data.name == UPLOAD and (at_hand := guest.loaded or guest.draft):
        draft = Draft(at_hand.file, History((wanted,) if wanted else ()))
        draft.read_like_earlier()
        if draft.dataset and draft.table and (wanted is None or wanted.fits(draft.table)):
            fitting = draft
        elif guest.upload is not None:
            question = (
                f"The study is about {study.data.origin.file}, and does not fit {draft.name}. "
                f"Opening it takes {draft.name} out of use. That file and its roles stay in the "
                "Upload tab."
            )
            return Unopened(file, question, study)
    _open(study, file, fitting)
    return None


def _open(study: Study, file: Upload, draft: Draft | None = None) -> None:
    """Without a draft that fits it, a study of an upload waits for its file."""
    guest = visitor()
    if study.data.name == UPLOAD and draft is None:
        guest.end_upload()
    guest.adopt(study, file)
    guest.unopened = None
    if wanted := Choices.of_study(study):
        guest.history.add(wanted)
    if draft is not None:
        draft.history, guest.upload = guest.history, draft.dataset
        guest.draft = guest.loaded = draft
        draft.remember()
