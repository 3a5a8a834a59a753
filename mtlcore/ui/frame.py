"""What surrounds every page: the style, the choice of data, the link, progress and errors."""

import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from threading import Thread
from time import monotonic
from typing import NoReturn

import streamlit as st
from sklearn.exceptions import ConvergenceWarning
from streamlit.delta_generator import DeltaGenerator
from streamlit.navigation.page import StreamlitPage
from threadpoolctl import threadpool_limits

from mtlcore.base.stages import StageCache, Work, stage
from mtlcore.data.building import with_one_target
from mtlcore.data.dataset import Dataset
from mtlcore.data.errors import BUG_NOTE, DataError, count
from mtlcore.evaluation.verdict import Finding
from mtlcore.fsic.refiner import OutlierWarning
from mtlcore.plots.views import Views
from mtlcore.study.opening import open_study
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import DATA_NAMES, UPLOAD, Study
from mtlcore.ui import launcher, text
from mtlcore.ui.components import asset, link_button
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import choose_position, control, position

# Work on bundled and generated data is the same for everyone, so visitors share it.
SHARED_CACHE = StageCache(megabytes=256)

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_UPDATES = 0.15


class CancelledError(Exception):
    """Work that is not yet done was asked for, in the run that Cancel started."""


class ProgressBar:
    """Appears once work has taken a while, and ends work that the visitor has moved on from."""

    def __init__(self) -> None:
        corner = st.container(key="progress", horizontal=True, vertical_alignment="center")
        self._slot, self._cancel = corner.empty(), corner.empty()
        # Drawn now, since a long step may never report. The style sheet hides it at first.
        self._slot.progress(0.0, "Working")
        self._next_update = monotonic() + _QUIET_SECONDS
        self.is_cancelled = False

    def __call__(self, stage: str, done: float) -> None:
        # Reading the session state raises in a run that a newer one has replaced.
        st.session_state.get("visitor")
        if self.is_cancelled:
            raise CancelledError
        if monotonic() >= self._next_update:
            self._slot.progress(float(min(done, 1)), stage)
            self._next_update = monotonic() + _SECONDS_BETWEEN_UPDATES

    def offer_cancel(self) -> None:
        # Pressing it only starts a new run, which ends this one.
        self._cancel.button("Cancel", key="cancel", help="Stop, and change nothing.")

    def cancel_on_request(self) -> None:
        """For a page that works unasked, and would start again in the run that Cancel starts."""
        self.is_cancelled = bool(st.session_state.get("cancel"))
        self.offer_cancel()

    def clear(self) -> None:
        self._slot.empty()
        self._cancel.empty()


def run_page(page: StreamlitPage) -> None:
    # The pages report these themselves.
    for category in (ConvergenceWarning, OutlierWarning):
        warnings.filterwarnings("ignore", category=category)
    st.set_page_config(f"{page.title} · mtlcore", layout="wide", initial_sidebar_state=290)
    st.html(f"<style>{asset('page.css')}</style>")
    guest = visitor()
    with st.sidebar:
        control("data")
        with st.container():
            if tasks := guest.values["tasks"]:
                label = f"{count(len(tasks), 'task')} only: use all again"
                if guest.values["relate"]:
                    label = f"Relating {count(len(tasks), 'group')}: relate all"
                st.button(
                    label,
                    on_click=lambda: guest.focus_on(()),
                    help="Undo 'Only these'.",
                    width="stretch",
                )
        st.session_state["data_controls"] = st.container()
        st.session_state["page_controls"] = st.container()
        link_button(
            page.title,
            guest.query(complete=False),
            guest.query(complete=True),
            lacks_data=guest.values["data"] == UPLOAD,
        )
    progress = st.session_state["progress_bar"] = ProgressBar()
    try:
        page.run()
    except DataError as problem:
        text.error(problem)
    except CancelledError:
        text.notices(Finding("Cancelled. Change a setting, or go on with these."))
        st.button("Go on", help="Start the work that is left again.")
    except Exception:
        text.notices(Finding(f"{BUG_NOTE} The server's log has the details.", "error"))
        raise
    progress.clear()


def end_page() -> NoReturn:
    """Leave out the rest of the page."""
    st.session_state["progress_bar"].clear()
    st.stop()


def sidebar() -> DeltaGenerator:
    """The page's own part of the sidebar, between the choice of data and the link."""
    return st.session_state["page_controls"]


def current_work(*, shared: bool) -> Work:
    work = replace(visitor().work, progress=st.session_state["progress_bar"])
    return replace(work, cache=SHARED_CACHE) if shared else work


def needs_other_data(reason: str, sample: str) -> NoReturn:
    """End a page that does not suit this data, and offer a sample that does."""
    text.notices(Finding(reason))
    st.button(
        f"Try it on {DATA_NAMES[sample]}",
        help="Every page then shows that sample. An upload stays in the list of data sets.",
        on_click=lambda: visitor().set("data", sample),
    )
    end_page()


def current_run() -> StudyRun:
    """The data with all its targets. Chosen groups hold only where groups are related."""
    run = _with_all_tasks()
    return (
        run if _related_target(run.dataset) else run.with_settings(tasks=visitor().values["tasks"])
    )


def related_run(*, of_pairs: bool = True) -> StudyRun:
    """The data as the visitor relates it; for a view `of_pairs`, with few enough tasks."""
    run = _with_all_tasks()
    dataset, target = run.dataset, _related_target(run.dataset)
    with st.session_state["data_controls"]:
        choose_position(
            "relate", ["The targets", *(f"The groups, in {name}" for name in _relatable(dataset))]
        )
    run = StudyRun(
        visitor().study, _one_target(run.work, dataset, target) if target else dataset, run.work
    )
    if not of_pairs:
        return run
    text.notices(Finding(run.pairs_note) if run.pairs_note else None)
    return run.for_pairs


def _relatable(dataset: Dataset) -> list[str]:
    """The targets whose groups can stand in for the tasks."""
    in_groups = dataset.layout == "wide" and dataset.roles.task_column
    return [task.name for task in dataset.tasks if not task.class_of] if in_groups else []


def _related_target(dataset: Dataset) -> str | None:
    names = _relatable(dataset)
    return [None, *names][position("relate", len(names) + 1) or 0]


@stage
def _one_target(work: Work, dataset: Dataset, target: str) -> Dataset:
    return with_one_target(dataset, target)


def _with_all_tasks() -> StudyRun:
    guest = visitor()
    study, is_own = replace(guest.study, tasks=()), guest.values["data"] == UPLOAD
    # Checked here, so that no study can make the server look for a file.
    if is_own and guest.upload is None and (file := study.data.origin.file):
        raise DataError(f"The study's data is missing. Upload {file!r} on the Data page.")
    if is_own and guest.upload is None:
        raise DataError(
            "The data is missing: an uploaded file is never part of a link. Upload it on the "
            "Data page, where these settings will be kept, or choose another data set."
        )
    opened = open_study(study, guest.upload if is_own else None, current_work(shared=not is_own))
    if opened.run.difference:
        with st.sidebar:
            text.notices(Finding(opened.run.difference, "warning"))
    return opened.run


def current_views(run: StudyRun, method: str) -> Views:
    values = visitor().values
    return Views.of(
        run,
        method,
        all_rows=values["all_rows"],
        measure=None if values["measure"] == "refined" else values["measure"],
        of_labels=values["of"] == "labels",
        without_sparsity=values["no_sparsity"],
    )


def revision(views: Views) -> str:
    """Changes when a chart's zoom would no longer make sense."""
    return f"{views.run.dataset.key} {views.all_rows}"


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    # A slider's matrices are small. More BLAS threads would only spin, and take the cores from
    # the browser and from other visitors.
    with threadpool_limits(1):
        if launcher.start is None:
            Thread(target=_compute_first_page, daemon=True).start()
        yield


def _compute_first_page() -> None:
    """Use the seconds in which the first browser is still loading."""
    Views.of(open_study(Study(), None, Work(SHARED_CACHE)).run, "fsic").dependence().to_json()
