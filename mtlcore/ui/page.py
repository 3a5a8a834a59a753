"""What surrounds every page: the style, the choice of data, the link, progress and errors."""

import warnings
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from threading import get_ident
from time import monotonic, sleep
from typing import NoReturn

import streamlit as st
from sklearn.exceptions import ConvergenceWarning

from mtlcore.base.errors import BUG_NOTE, DataError, count
from mtlcore.base.stages import WAITING, StageCache, Work, stage
from mtlcore.base.wording import Finding
from mtlcore.data.building import with_one_target
from mtlcore.data.dataset import Dataset
from mtlcore.fsic.refiner import OutlierWarning
from mtlcore.plots.views import Views
from mtlcore.study.dependence import why_no_labels
from mtlcore.study.opening import open_study
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import DATA_NAMES, UPLOAD, Study
from mtlcore.ui import text
from mtlcore.ui.components import link_button, scroll_to_revealed
from mtlcore.ui.jobs import PAGES
from mtlcore.ui.state import Visitor, note_connection, visitor, welcome
from mtlcore.ui.visits import KEPT_MINUTES
from mtlcore.ui.waiting import deliver_files, drop_presses, show_jobs
from mtlcore.ui.widgets import choose_position, control, position

# Work on bundled and generated data is the same for everyone, so visitors share it.
SHARED_CACHE = StageCache(megabytes=256)

_QUIET_SECONDS = 0.5
_SECONDS_TO_PAINT = 0.05
_SECONDS_BETWEEN_UPDATES = 0.15


class _EndOfPage(Exception):
    pass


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


def run_page(page: st.Page) -> None:
    # The pages report these themselves.
    for category in (ConvergenceWarning, OutlierWarning):
        warnings.filterwarnings("ignore", category=category)
    guest = welcome(page.title)
    note_connection(guest)
    # The last run's frames are served until this one has its own, or has ended without any.
    frames = st.session_state.pop("frames", None)
    if frames is not None and frames.hand.is_claimed:
        # The step under the hand needs the same fit as this run, and reaches the screen sooner.
        frames.hand.give_way()
        sleep(_SECONDS_TO_PAINT)
    st.session_state.update(awaited=[], explained=set())
    query = guest.query(page.title, complete=False)
    with st.sidebar:
        with st.container():
            if page.title != "Learn":
                _choose_data(guest, page.title)
        st.session_state["data_controls"] = st.container()
        st.session_state["page_controls"] = st.container()
        lacks_data = guest.values["data"] == UPLOAD
        link_button(
            page.title, query, guest.query(page.title, complete=True), lacks_data=lacks_data
        )
    with st.container(key="corner"):
        progress = st.session_state["progress_bar"] = ProgressBar()
        jobs, last = st.container(key="jobs"), st.container(key="unseen_last")
    try:
        with PAGES.claimed(), suppress(_EndOfPage):
            page.run()
    except DataError as problem:
        drop_presses()
        text.error(problem)
    except Exception:
        drop_presses()
        text.notices(Finding(f"{BUG_NOTE} The server's log has the details.", "error"))
        raise
    finally:
        guest.keep()
    del frames
    progress.clear()
    # A first job puts the visit into the address.
    if guest.query(page.title, complete=False) != query:
        st.rerun()
    with jobs:
        show_jobs()
    with last:
        deliver_files()
        scroll_to_revealed()


def _choose_data(guest: Visitor, page: str) -> None:
    control("data")
    if page == "Export":
        if tasks := guest.values["export_tasks"]:
            label = f"{count(len(tasks), 'task')} only: export all again"
            st.button(label, on_click=guest.set, args=("export_tasks", ()), width="stretch")
    elif tasks := guest.values["tasks"]:
        label = f"{count(len(tasks), 'task')} only: use all again"
        if guest.values["relate"]:
            label = f"Relating {count(len(tasks), 'group')}: relate all"
        st.button(
            label, on_click=lambda: guest.focus_on(()), help="Undo 'Only these'.", width="stretch"
        )


def end_page() -> NoReturn:
    """Leave out the rest of the page."""
    raise _EndOfPage


def sidebar() -> AbstractContextManager[object]:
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
    run = _with_all_tasks(visitor().study)
    return (
        run if _related_target(run.dataset) else run.with_settings(tasks=visitor().values["tasks"])
    )


def exported_run() -> StudyRun:
    """The data with the settings that were chosen for the export, whatever the pages explore."""
    study = visitor().exported_study
    return _with_all_tasks(study).with_settings(tasks=study.tasks)


def related_run(*, of_pairs: bool = True) -> StudyRun:
    """The data as the visitor relates it; for a view `of_pairs`, with few enough tasks."""
    run = _with_all_tasks(visitor().study)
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


def _with_all_tasks(study: Study) -> StudyRun:
    guest = visitor()
    study, is_own = replace(study, tasks=()), guest.values["data"] == UPLOAD
    # Checked here, so that no study can make the server look for a file.
    if is_own and guest.upload is None and (file := study.data.origin.file):
        raise DataError(f"The study's data is missing. Upload {file!r} on the Data page.")
    if is_own and guest.upload is None and guest.came_too_late:
        raise DataError(
            f"The upload has expired, or is another browser's. It is kept for {KEPT_MINUTES} "
            "minutes after its tab was closed or went offline. Upload it again on the Data page, "
            "where these settings will be kept, or choose another data set."
        )
    if is_own and guest.upload is None:
        raise DataError(
            "The data is missing: an uploaded file is never part of a link. Upload it on the "
            "Data page, where these settings will be kept, or choose another data set."
        )
    opened = open_study(study, guest.upload if is_own else None, current_work(shared=not is_own))
    warned = [opened.run.difference]
    if is_own and guest.draft and guest.draft.unconfirmed:
        warned.append(
            f"{guest.draft.name} is not in use yet. Confirm its new columns on the Data page."
        )
    if any(warned):
        with st.sidebar:
            text.notices(*(Finding(each, "warning") for each in warned if each))
    return opened.run


def current_views(run: StudyRun, method: str, *, hurried: bool = False) -> Views:
    """If `hurried`, without the gains where they would hold up the first picture."""
    values = visitor().values
    return (Views.hurried if hurried else Views.of)(
        run,
        method,
        all_rows=values["all_rows"],
        measure=None if values["measure"] == "refined" else values["measure"],
        of_labels=values["of"] == "labels" and why_no_labels(run.dataset) is None,
        without_sparsity=values["no_sparsity"],
        matrix=values["matrix"],
    )


def revision(views: Views) -> str:
    """Changes when a chart's zoom would no longer make sense."""
    return f"{views.run.dataset.key} {views.all_rows}"


def compute_first_page() -> None:
    """Use the seconds in which the first browser is still loading."""
    Views.of(open_study(Study(), None, Work(SHARED_CACHE)).run, "fsic").fsic_rows()
