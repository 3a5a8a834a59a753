"""What surrounds every page: the sidebar with the choice of data and the link, and errors."""

import warnings
from contextlib import AbstractContextManager, suppress
from time import sleep
from typing import NoReturn

import streamlit as st
from sklearn.exceptions import ConvergenceWarning

from mtlcore.base.errors import BUG_NOTE, DataError, count
from mtlcore.fsic.refiner import OutlierWarning
from mtlcore.study.settings import DATA_NAMES, UPLOAD
from mtlcore.ui import text
from mtlcore.ui.components import link_button, scroll_to_revealed
from mtlcore.ui.downloads import deliver_files
from mtlcore.ui.links import query_of, visitor_from
from mtlcore.ui.priority import PAGES
from mtlcore.ui.progress import ProgressBar, announce_ended, show_jobs
from mtlcore.ui.state import Visitor, note_connection, visitor
from mtlcore.ui.waiting import drop_presses
from mtlcore.ui.widgets import control

_SECONDS_TO_PAINT = 0.05
# On a phone, `assets/page.css` keeps these pages' sliders below their pictures.
_DOCKED = ("Dependence", "Clusters", "Covariance", "Measuring")


class _EndOfPage(Exception):
    pass


def run_page(page: st.Page) -> None:
    # The pages report these themselves.
    for category in (ConvergenceWarning, OutlierWarning):
        warnings.filterwarnings("ignore", category=category)
    if "visitor" not in st.session_state:
        st.session_state["visitor"] = visitor_from(st.query_params, page.title)
    guest = visitor()
    guest.follow_data()
    note_connection(guest)
    # The last run's frames are served until this one has its own, or has ended without any.
    frames = st.session_state.pop("frames", None)
    if frames is not None and frames.hand.is_claimed:
        # The step under the hand needs the same fit as this run, and reaches the screen sooner.
        frames.hand.give_way()
        sleep(_SECONDS_TO_PAINT)
    st.session_state.update(awaited=[], explained=set())
    query = query_of(guest, page.title)
    with st.sidebar:
        with st.container():
            if page.title != "Learn":
                _choose_data(guest, page.title)
        st.session_state["data_controls"] = st.container()
        dock = "dock" if page.title in _DOCKED else None
        st.session_state["page_controls"] = st.container(key=dock)
        complete = query_of(guest, page.title, complete=True)
        link_button(page.title, query, complete, lacks_data=guest.values["data"] == UPLOAD)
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
        text.error(f"{BUG_NOTE} The server's log has the details.")
        raise
    finally:
        guest.keep()
    del frames
    progress.clear()
    # A first job puts the visit into the address.
    if query_of(guest, page.title) != query:
        st.rerun()
    with jobs:
        show_jobs()
    with last:
        announce_ended()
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
            label, help="Undo 'Only these'.", on_click=lambda: guest.focus_on(()), width="stretch"
        )


def end_page() -> NoReturn:
    """Leave out the rest of the page."""
    raise _EndOfPage


def sidebar() -> AbstractContextManager[object]:
    """The page's own part of the sidebar, between the choice of data and the link."""
    return st.session_state["page_controls"]


def needs_other_data(reason: str, sample: str) -> NoReturn:
    """End a page that does not suit this data, and offer a sample that does."""
    text.notices(reason)
    st.button(
        f"Try it on {DATA_NAMES[sample]}",
        help="Every page will show that sample. Your own table stays in the list of data sets.",
        on_click=lambda: visitor().set("data", sample),
    )
    end_page()
