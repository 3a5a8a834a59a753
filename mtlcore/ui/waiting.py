"""A page's side of jobs: starting them, waiting for them, and dating their results."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from mtlcore.base.errors import DataError
from mtlcore.study.run import StudyRun
from mtlcore.ui import text
from mtlcore.ui.components import reveal
from mtlcore.ui.downloads import drop_waiting_files
from mtlcore.ui.job_differences import describe_changes
from mtlcore.ui.jobs import MOST_OF_A_KIND, Job, Kind
from mtlcore.ui.state import visitor

T = TypeVar("T")


def unasked(kind: Kind, key: Hashable, run: StudyRun, compute: Callable[[StudyRun], T]) -> Job[T]:
    """The job for what a page shows without a button. It ends the one for earlier settings."""
    end_earlier(kind, key)
    found = visitor().jobs.find(kind, key)
    return found if found and not found.has_result else visitor().start_job(kind, key, run, compute)


def result(
    kind: Kind, key: Hashable, run: StudyRun, compute: Callable[[StudyRun], T], *words: str
) -> T | None:
    """The result of an `unasked` job. Until there is one, `pending` shows these words."""
    job = unasked(kind, key, run, compute)
    if (found := result_of(job)) is None:
        pending(job, *words)
    return found


def end_earlier(kind: Kind, key: Hashable = None) -> None:
    for job in visitor().jobs.of(kind):
        if job.key != key and not job.has_result:
            visitor().jobs.forget(job)


def result_of(job: Job[T]) -> T | None:
    """None until there is one, and then the page runs again. A job that failed raises, once."""
    if job.is_active:
        st.session_state["awaited"].append(job)
        return None
    if job.is_cancelled:
        return None
    if not job.has_result:
        visitor().jobs.forget(job)
    return job.result


def pending(job: Job[Any], words: str, cancelled: str = "Cancelled.") -> None:
    """Stands in for a result that an `unasked` job does not have."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if job.is_cancelled:
            text.warnings(cancelled)
            again = partial(visitor().jobs.forget, job)
            st.button("Go on", f"go_on_{job.name}", "Start this work again.", again)
        else:
            text.notices(words)


def button(label: str, name: str, help: str, **look: Any) -> None:
    """A button that asks for a job, under a `name` that `on_request` is given too.

    Streamlit tells only one run of a press, and a moved slider may end that run too early.
    """
    presses, guest = _presses(), visitor()
    st.button(label, name, help, lambda: presses.update({name: dict(guest.values)}), **look)


def _presses() -> dict[str, dict[str, Any]]:
    """The buttons whose jobs have yet to start, each with the controls' values at its press."""
    return st.session_state.setdefault("presses", {})


def drop_presses() -> None:
    """For a page that has failed. Its jobs would otherwise start unasked, once it is mended."""
    _presses().clear()
    drop_waiting_files()


def on_request(
    kind: Kind, key: Hashable, run: StudyRun, compute: Callable[[StudyRun], T], button_name: str
) -> Job[T] | None:
    """Start a job if its button was pressed. Return the job for `key`, unless it failed."""
    jobs, presses = visitor().jobs, _presses()
    with st.container():
        try:
            if button_name in presses:
                if sum(job.is_active for job in jobs.of(kind)) >= MOST_OF_A_KIND:
                    del presses[button_name]
                    raise DataError(
                        f"{MOST_OF_A_KIND} of these are under way. Wait, or cancel one."
                    )
                started = visitor().start_job(kind, key, run, compute)
                # The other values are the press's, so that Tune sees a slider moved since then.
                used = {name: started.values[name] for name in kind.settings}
                started.values, started.is_seen = presses.pop(button_name) | used, False
                started.is_to_announce = True
            if (job := jobs.find(kind, key)) is None or job.is_cancelled:
                return None
            result_of(job)
        except DataError as problem:
            text.error(problem)
            return None
    return job


def latest(kind: Kind, key: Hashable) -> Job[Any] | None:
    """The job that has the result for `key` or, failing that, the last one on the same data."""
    jobs = [job for job in visitor().jobs.of(kind) if job.has_result]
    found = [job for job in jobs if job.key == key]
    found += [job for job in jobs if visitor().is_on_this_data(job)]
    return next(iter(found), None)


@contextmanager
def dated(job: Job[Any], key: Hashable, place: str) -> Iterator[bool]:
    """Around a result: scrolls to it when it is new, and fades it when it is out of date.

    It gives whether the result is for the present settings.
    """
    guest, is_current = visitor(), job.key == key
    if not job.is_seen:
        job.is_seen = True
        reveal(place)
    with st.container(key=place, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            if not is_current:
                text.warnings(f"Out of date. {describe_changes(job)}")
            if not is_current and job.upload in (None, guest.upload and guest.upload.key):
                help = "Set the controls as they were when this was computed."
                settings = {name: job.values[name] for name in job.kind.settings}
                restore = partial(guest.values.update, settings)
                st.button("Go back to its settings", f"restore_{place}", help, restore)
        with st.container(key=f"{'current' if is_current else 'outdated'}_{place}"):
            yield is_current
