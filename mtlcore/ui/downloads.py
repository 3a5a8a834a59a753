"""Buttons that save a file, which a job writes."""

from collections.abc import Callable, Hashable
from uuid import uuid4

import streamlit as st

from mtlcore.ui import text
from mtlcore.ui.components import mount
from mtlcore.ui.jobs import FILES, Kind
from mtlcore.ui.routes import FILES_PATH, WRITTEN, File
from mtlcore.ui.state import Model, visitor

_WRITING = Kind("Writing", FILES)


def download_button(
    name: str,
    key: Hashable,
    run: Model,
    write: Callable[[Model], bytes],
    help: str,
    label: str | None = None,
) -> None:
    """The file is written by a job, and saved from whichever page is open when that ends.

    `key` is everything that decides its content. A `label` makes it the main button.
    """
    # Each run of the page has a list of its own, which so tells it from later runs.
    awaited, drawn_for = st.session_state["awaited"], _page_and_values()

    def save() -> None:
        job = visitor().start_job(_WRITING, (name, key), run, lambda own: File(name, write(own)))
        job.subject, job.name = name, uuid4().hex
        job.is_seen, job.is_to_announce = False, True

    def pressed() -> None:
        if st.session_state["awaited"] is awaited and _page_and_values() == drawn_for:
            save()
        else:
            # The visitor has changed something, and means the result that is on its way.
            _waiting_files()[name] = _page_and_values()

    st.button(
        label or name, f"save_{name}", help, pressed, type="primary" if label else "secondary"
    )
    if _waiting_files().get(name) == drawn_for:
        save()
        del _waiting_files()[name]
    if (job := visitor().jobs.find(_WRITING, (name, key))) and job.is_active:
        awaited.append(job)


def _page_and_values() -> object:
    return st.context.url, dict(visitor().values)


def _waiting_files() -> dict[str, object]:
    """The files that were asked for ahead of their result, each with where that was."""
    return st.session_state.setdefault("waiting_files", {})


def drop_waiting_files(unless_for: object = None) -> None:
    for name in [name for name, where in _waiting_files().items() if where != unless_for]:
        del _waiting_files()[name]
        why = "because its result changed. Press its button again."
        st.toast(f"{text.plain(name)} was not saved, {why}", duration="infinite")


def deliver_files() -> None:
    """Hand the browser the files that are ready."""
    # A page that awaits no job has drawn all the buttons that it is going to.
    drop_waiting_files(_page_and_values() if st.session_state["awaited"] else None)
    files = [job for job in visitor().jobs.of(_WRITING) if job.has_result and not job.is_seen]
    WRITTEN.update({job.name: job for job in files})
    if files:
        mount("save", "save", {"paths": [f"{FILES_PATH}/{job.name}" for job in files]})
