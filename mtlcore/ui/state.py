"""One visitor: their settings, from the URL through the widgets to a `Study`, and their data.

Streamlit forgets a widget's value when a page does not draw it, and its own URL binding holds
only the current page's widgets. So the values live here, and the widgets mirror them.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from mtlcore.base.settings import to_text
from mtlcore.base.stages import StageCache, Work
from mtlcore.data.dataset import Dataset
from mtlcore.study import settings
from mtlcore.study.settings import GENERATED, DataSettings, Study
from mtlcore.ui import launcher
from mtlcore.ui.controls import CONTROLS, GENERATOR, LEARNING
from mtlcore.ui.drafts import Choices, Draft, History
from mtlcore.ui.jobs import SHORT, Jobs
from mtlcore.ui.visits import COOKIE, Visits

_VISIT_KEY = "visit"


@dataclass(eq=False)
class Visitor:
    """Everything that belongs to one browser tab.

    Attributes
    ----------
    values, defaults : each control's value by key, now and at the start.
    opened : the last study that was opened. It keeps the settings that have no control, and
        says which data it expects.
    upload, draft : the visitor's own data in use, and the file being worked on.
    loaded : the draft that `upload` came from. A later file that fails leaves it in place.
    work : results on the visitor's own data, which are never shared.
    files : other uploads, by the place that took them, which outlive their widgets.
    browser : the value of the browser's cookie, if it sent one.
    came_too_late : whether the address named a visit that is not kept for this browser.
    """

    values: dict[str, Any]
    defaults: dict[str, Any] = field(default_factory=dict)
    opened: Study = field(default_factory=Study)
    upload: Dataset | None = None
    draft: Draft | None = None
    loaded: Draft | None = None
    history: History = field(default_factory=History)
    work: Work = field(default_factory=lambda: Work(StageCache(1024)))
    jobs: Jobs = field(default_factory=Jobs)
    files: dict[str, Any] = field(default_factory=dict)
    browser: str | None = None
    is_connected: bool = True
    came_too_late: bool = False

    @property
    def study(self) -> Study:
        study = self.opened
        if self.values["data"] != study.data.name:
            study = replace(study, data=DataSettings(), chosen=None)
        return study.with_values(self.values)

    def set(self, key: str, value: Any) -> None:
        self.values[key] = value
        if key == "data" or (key.startswith("gen_") and self.values["data"] == GENERATED):
            self.values["relate"] = ()
            self.focus_on(())
        if key == "relate":
            self.focus_on(())

    def focus_on(self, tasks: tuple[int, ...]) -> None:
        """Keep these tasks, or all. Clicked tasks are positions, which no longer hold."""
        self.values.update(tasks=tasks, pair=(), task=())

    def adopt(self, study: Study) -> None:
        self.opened = study
        self.values |= {key: control.read(study) for key, control in settings.CONTROLS.items()}
        self.values.update(export_learners="same", relate=())

    def query(self, *, complete: bool) -> str:
        """The settings as a URL query: those that differ from their defaults, or all."""
        unused = LEARNING + (() if self.values["data"] == GENERATED else GENERATOR)
        has_work = any(job.kind.queue is not SHORT for job in self.jobs)
        is_worth_keeping = self.history.choices or self.draft or self.files or has_work
        visit = {_VISIT_KEY: self.history.token} if is_worth_keeping and not complete else {}
        return urlencode(
            {
                key: to_text(self.values[key])
                for key, control in CONTROLS.items()
                if self.values[key] != self.defaults[key]
                or (complete and control not in unused and self.values[key] != "")
            }
            | visit
        )

    def size_in_bytes(self) -> int:
        """Roughly, since it is asked at every run."""
        contents = sum(len(each.content) for each in {self.draft, self.loaded} if each)
        table = 8 * self.upload.table.size if self.upload else 0
        results = self.work.cache.size_in_bytes + sum(job.size_in_bytes for job in self.jobs)
        return contents + table + results + sum(each.size_in_bytes for each in self.files.values())

    def keep(self) -> None:
        VISITS.keep(self.browser, self.history.token, self)

    def resume(self, earlier: "Visitor") -> None:
        """Take over from before a reload. A duplicated tab goes its own way, under a new token."""
        if not earlier.is_connected:
            self.history = earlier.history
        self.opened, self.upload, self.work = earlier.opened, earlier.upload, earlier.work
        self.jobs = earlier.jobs.copy()
        self.files = {place: copy(file) for place, file in earlier.files.items()}
        drafts = {
            each: each and replace(each, history=self.history)
            for each in (earlier.draft, earlier.loaded)
        }
        self.draft, self.loaded = drafts[earlier.draft], drafts[earlier.loaded]


VISITS = Visits(Visitor.size_in_bytes)


def _leave(guest: Visitor) -> None:
    """The time for which a visit is kept counts from here."""
    guest.is_connected = False
    if VISITS.find(guest.browser, guest.history.token) in (None, guest):
        guest.keep()


@st.cache_resource(scope="session", on_release=_leave, show_spinner=False)
def note_connection(_guest: Visitor) -> Visitor:
    """Streamlit tells of a lost connection only by releasing what it has cached for it."""
    _guest.is_connected = True
    return _guest


def visitor() -> Visitor:
    if "visitor" not in st.session_state:
        st.session_state["visitor"] = _new_visitor(st.query_params, st.context.cookies.get(COOKIE))
    return st.session_state["visitor"]


def _new_visitor(query: Mapping[str, str], browser: str | None) -> Visitor:
    guest = Visitor({key: control.default for key, control in CONTROLS.items()}, browser=browser)
    guest.history = History.after_reload(query.get(_VISIT_KEY, ""))
    if (start := launcher.start) is not None:
        guest.adopt(start.study)
        if start.content is not None:
            guest.upload, dataset = start.dataset, start.dataset
            guest.draft = guest.loaded = Draft(
                dataset.name, start.content, guest.history, dataset.origin.options
            )
            if not guest.history.choices:
                guest.history.add(
                    Choices(
                        dataset.name, dataset.origin.sha256, dataset.origin.options, dataset.roles
                    )
                )
    guest.defaults = dict(guest.values)
    if earlier := VISITS.find(browser, query.get(_VISIT_KEY, "")):
        guest.resume(earlier)
    guest.came_too_late = _VISIT_KEY in query and earlier is None
    for key in CONTROLS.keys() & query.keys():
        if (value := CONTROLS[key].parse(query[key])) is None:
            st.toast(f"The link's value for `{key}` is not allowed, so the default is used.")
        else:
            guest.values[key] = value
    return guest
