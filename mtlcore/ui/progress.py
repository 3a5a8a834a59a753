"""The page's corner: its own progress bar, one for each job, and word of those that ended."""

from concurrent.futures import FIRST_COMPLETED, wait
from threading import get_ident
from time import monotonic
from typing import Any

import streamlit as st

from mtlcore.base.errors import DataError
from mtlcore.base.stages import WAITING
from mtlcore.ui import text
from mtlcore.ui.job_differences import what_differs
from mtlcore.ui.jobs import FILES, Job
from mtlcore.ui.priority import PAGES
from mtlcore.ui.state import visitor

# A job that finds its result in the cache ends within this, and never shows a progress bar.
PATIENCE_SECONDS = 0.1
_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_UPDATES = 0.15


class ProgressBar:
    """Appears once a run has taken a while, and ends a run that the visitor has moved on from."""

    def __init__(self) -> None:
        self._slot = st.container(key="progress").empty()
        # Drawn now, since a long step may never report. The style sheet hides it at first.
        self._slot.progress(0.0, "Working")
        self._next_update = monotonic() + _QUIET_SECONDS
        self._thread = get_ident()

    def __call__(self, stage: str, done: float) -> None:
        # What a run has made may be used later, by a download or a job.
        if get_ident() != self._thread:
            return
        # Reading the session state raises in a run that a newer one has replaced.
        st.session_state.get("visitor")
        if stage == WAITING:
            PAGES.release()
        if monotonic() >= self._next_update:
            self._slot.progress(float(min(done, 1)), stage)
            self._next_update = monotonic() + _SECONDS_BETWEEN_UPDATES

    def clear(self) -> None:
        self._slot.empty()
        self._thread = 0


def show_jobs() -> None:
    """Every job under way, with its progress and Cancel. The page runs again when one ends."""
    awaited = st.session_state["awaited"]
    if awaited and wait([job.future for job in awaited], PATIENCE_SECONDS, FIRST_COMPLETED).done:
        st.rerun()
    watched = [job for job in visitor().jobs if job.is_active or job in awaited]
    # Each look costs the server a run, so it looks less often at what takes minutes.
    seconds = min((job.kind.queue.seconds_between_looks for job in watched), default=None)
    # Also with no job, since a last look may still be on its way from the browser.
    st.fragment(_draw_jobs, run_every=seconds)(watched)


def _draw_jobs(watched: list[Job[Any]]) -> None:
    if not all(job.is_active for job in watched):
        st.rerun()
    for job in reversed(watched):
        place = job.kind.queue.place(job)
        status = f"waiting, number {place} in the queue" if place else job.stage
        label = f"**{text.plain(job.title)}**"
        alike = [each for each in watched if each.kind == job.kind]
        if job.kind.settings and len(set(alike)) > 1:
            label += f" ({text.plain(what_differs(job, alike))})"
        if status != job.title:
            label += f": {text.plain(status)}"
        with st.container(key=f"job_{job.name}", horizontal=True, vertical_alignment="center"):
            st.progress(float(job.done), label)
            st.button("Cancel", f"cancel_{job.name}", "Stop, and change nothing.", job.cancel)


def announce_ended() -> None:
    """Say how the jobs that the visitor asked for have ended."""
    for job in visitor().jobs:
        if job.is_to_announce and not job.is_active:
            job.is_to_announce = False
            _announce(job)


def _announce(job: Job[Any]) -> None:
    title = f"**{text.plain(job.title)}**"
    if job.is_cancelled:
        st.toast(f"{title} was cancelled.")
    elif not job.has_result:
        visitor().jobs.forget(job)
        if not isinstance(problem := job.future.exception(), DataError):
            job.future.result()  # A bug, which the page reports as one.
        st.toast(f"{title} failed. {text.plain(str(problem))}", duration="infinite")
    elif not job.is_seen and job.kind.queue is not FILES:
        st.toast(f"{title} has finished.", duration="long")
