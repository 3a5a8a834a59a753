"""One visitor: their settings, from the URL through the widgets to a `Study`, and their data.

Streamlit forgets a widget's value when a page does not draw it, and its own URL binding holds
only the current page's widgets. So the values live here, and the widgets mirror them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode
from uuid import uuid4

import streamlit as st

from mtlcore.base.settings import to_text
from mtlcore.base.stages import StageCache, Work
from mtlcore.data.dataset import Dataset
from mtlcore.data.errors import DataError
from mtlcore.data.loading import OpenTable, open_upload
from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.roles import Roles
from mtlcore.study import settings
from mtlcore.study.settings import GENERATED, DataSettings, Study
from mtlcore.ui import launcher
from mtlcore.ui.controls import CONTROLS, GENERATOR, LEARNING


@dataclass
class Draft:
    """A file with its options and roles, and what came of them.

    Attributes
    ----------
    table : None if the file cannot be read with these options.
    problem : why there is no data set yet.
    replaces_study : whether this is new data, and not the file that an opened study waits for.
    revision : part of the widgets' keys, so that they start afresh when the columns change.
    """

    name: str
    content: bytes
    options: ReadOptions = field(default_factory=ReadOptions)
    roles: Roles | None = None
    table: OpenTable | None = None
    problem: str | None = None
    replaces_study: bool = False
    revision: str = field(default_factory=lambda: uuid4().hex)
    file_key: str = field(default_factory=lambda: uuid4().hex)

    def read(self) -> None:
        """Read the file. The roles stay if their columns do."""
        self.revision = uuid4().hex
        try:
            self.table, self.problem = open_upload(self.name, self.content, self.options), None
        except DataError as problem:
            self.table, self.problem = None, str(problem)
            return
        columns = set(self.table.reading.table.columns)
        if self.roles is None or not columns >= set(self.roles.by_column()):
            self.roles = self.table.roles

    def build(self) -> Dataset | None:
        if self.table is None or self.roles is None:
            return None
        try:
            dataset, self.problem = self.table.with_roles(self.roles), None
        except DataError as problem:
            dataset, self.problem = None, str(problem)
        return dataset


@dataclass
class Visitor:
    """Everything that belongs to one browser tab.

    Attributes
    ----------
    values, defaults : each control's value by key, now and at the start.
    opened : the last study that was opened. It keeps the settings that have no control, and
        says which data it expects.
    upload, draft : the visitor's own data in use, and the file being worked on.
    work : results on the visitor's own data, which are never shared.
    """

    values: dict[str, Any]
    defaults: dict[str, Any] = field(default_factory=dict)
    opened: Study = field(default_factory=Study)
    upload: Dataset | None = None
    draft: Draft | None = None
    work: Work = field(default_factory=lambda: Work(StageCache(1024)))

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
        return urlencode(
            {
                key: to_text(self.values[key])
                for key, control in CONTROLS.items()
                if self.values[key] != self.defaults[key]
                or (complete and control not in unused and self.values[key] != "")
            }
        )


def visitor() -> Visitor:
    if "visitor" not in st.session_state:
        st.session_state["visitor"] = _new_visitor(st.query_params)
    return st.session_state["visitor"]


def _new_visitor(query: Mapping[str, str]) -> Visitor:
    guest = Visitor({key: control.default for key, control in CONTROLS.items()})
    if (start := launcher.start) is not None:
        guest.adopt(start.study)
        if start.content is not None:
            guest.upload, dataset = start.dataset, start.dataset
            guest.draft = Draft(dataset.name, start.content, dataset.origin.options, dataset.roles)
    guest.defaults = dict(guest.values)
    for key in CONTROLS.keys() & query.keys():
        if (value := CONTROLS[key].parse(query[key])) is None:
            st.toast(f"The link's value for `{key}` is not allowed, so the default is used.")
        else:
            guest.values[key] = value
    return guest
