"""One visitor: their settings, their data and their jobs.

Streamlit forgets a widget's value when a page does not draw it, and its own URL binding holds
only the current page's widgets. So the values live here, and the widgets mirror them.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import streamlit as st

from mtlcore.base.stages import StageCache, Work, size_in_bytes
from mtlcore.data.dataset import Dataset
from mtlcore.io.table import ReadOptions
from mtlcore.study.fitted_model import FittedModel
from mtlcore.study.model_file import SavedModel
from mtlcore.study.settings import CONTROLS as STUDY_CONTROLS
from mtlcore.study.settings import GENERATED, UPLOAD, Study
from mtlcore.ui.controls import CONTROLS, EXPORT_KEYS, GENERATOR, ZOOMS
from mtlcore.ui.jobs import SHORT, Job, Jobs, Kind
from mtlcore.ui.role_history import Choices, History
from mtlcore.ui.upload_draft import Draft
from mtlcore.ui.uploader import Upload
from mtlcore.ui.visits import Visits

T = TypeVar("T")
Model = TypeVar("Model", bound=FittedModel)


class NewRows(NamedTuple):
    file: Upload
    options: ReadOptions = ReadOptions()

    @property
    def key(self) -> Hashable:
        return self.file.id, self.options


class Unopened(NamedTuple):
    """A study file that cannot be opened or, if it has its `study`, waits for an answer."""

    file: Upload
    reason: str
    study: Study | None = None


@dataclass
class OpenModel:
    """A model file, the model once it is read, and the rows that it predicts."""

    file: Upload
    model: SavedModel | None = None
    new_rows: NewRows | None = None

    @cached_property
    def size_in_bytes(self) -> int:
        return size_in_bytes(self.model)


@dataclass
class Belongings:
    """What belongs to one data set. It waits while another is in use, and ends with its table.

    Attributes
    ----------
    study, study_file : the study that was opened on it, which keeps the settings that have no
        control.
    swapped : the controls that were set for this data alone. While it is in use, these are the
        values that they go back to; while it is not, the values that return with it.
    """

    study: Study = field(default_factory=Study)
    study_file: Upload | None = None
    swapped: dict[str, Any] = field(default_factory=dict)
    new_rows: NewRows | None = None


@dataclass(eq=False)
class Visitor:
    """Everything that belongs to one browser tab.

    Attributes
    ----------
    values, defaults : each control's value by key, now and at the start.
    belongings, followed : each data set's by its name, and the name whose settings are in force.
    upload, draft : the visitor's own data in use, and the file being worked on.
    loaded : the draft that `upload` came from. A later file that fails leaves it in place.
    work : results on the visitor's own data, which are never shared.
    browser : the value of the browser's cookie, if it sent one.
    came_too_late : whether the address named a visit that is not kept for this browser.
    """

    values: dict[str, Any]
    defaults: dict[str, Any] = field(default_factory=dict)
    belongings: dict[str, Belongings] = field(default_factory=lambda: defaultdict(Belongings))
    followed: str = CONTROLS["data"].default
    upload: Dataset | None = None
    draft: Draft | None = None
    loaded: Draft | None = None
    history: History = field(default_factory=History)
    work: Work = field(default_factory=lambda: Work(StageCache(1024)))
    jobs: Jobs = field(default_factory=Jobs)
    model: OpenModel | None = None
    unopened: Unopened | None = None
    browser: str | None = None
    is_connected: bool = True
    came_too_late: bool = False

    @classmethod
    def new(cls, browser: str | None, token: str) -> "Visitor":
        values = {key: control.default for key, control in CONTROLS.items()}
        return cls(values, history=History.after_reload(token), browser=browser)

    def start_with(self, study: Study, dataset: Dataset, content: bytes | None) -> None:
        """Open what the server was started on. A file counts as the visitor's own upload."""
        self.adopt(study)
        if content is None:
            return
        file, origin = Upload(dataset.name, content), dataset.origin
        self.upload = dataset
        self.draft = self.loaded = Draft(file, self.history, origin.options)
        if not self.history.choices:
            self.history.add(Choices(dataset.name, origin.sha256, origin.options, dataset.roles))

    @property
    def own(self) -> Belongings:
        """What belongs to the data in use."""
        return self.belongings[self.followed]

    @property
    def study(self) -> Study:
        """The study as the pages explore it."""
        return self.own.study.with_values(self.values)

    @property
    def exported_study(self) -> Study:
        """The study as it was chosen for the export."""
        shared = ("data", "method", "tuned", *(each.key for each in GENERATOR))
        chosen = {key: self.values[own] for key, own in EXPORT_KEYS.items()}
        return self.own.study.with_values({key: self.values[key] for key in shared} | chosen)

    def set(self, key: str, value: Any) -> None:
        if key in ("method", "tuned", "export_learners"):  # What suits one table may not the next.
            self.set_for_this_data({key: value})
        self.values[key] = value
        self.follow_data()
        if key.startswith("gen_"):
            self.belongings[GENERATED].new_rows = None
            self.forget_positions(GENERATED)
        if key == "data":
            self.values.update(relate=(), effects_of=(), term=(), subject=())
        if key in ("data", "relate"):
            self.focus_on(())

    def set_for_this_data(self, values: Mapping[str, Any]) -> None:
        """Set controls that go back to their present values when other data comes into use."""
        self.own.swapped = {key: self.values[key] for key in values} | self.own.swapped
        self.values.update(values)

    def follow_data(self) -> None:
        """If other data was chosen, put the last one's settings aside and bring out its own."""
        if self.values["data"] != self.followed:
            self._swap()
            self.followed, self.values["export_tasks"] = self.values["data"], ()
            self._swap()

    def _swap(self) -> None:
        swapped = self.own.swapped
        self.own.swapped = {key: self.values[key] for key in swapped}
        self.values.update(swapped)

    def focus_on(self, tasks: tuple[int, ...]) -> None:
        """Keep these tasks, or all. Clicked tasks are positions, which no longer hold."""
        self.values.update(dict.fromkeys(("pair", "task", "cluster", *ZOOMS), ()), tasks=tasks)

    def forget_positions(self, data: str) -> None:
        """For a data set whose tasks may now be others."""
        for key in ("tasks", "export_tasks"):
            self.belongings[data].swapped.pop(key, None)
        if data == self.followed:
            self.values.update(relate=(), effects_of=(), term=(), subject=(), export_tasks=())
            self.focus_on(())

    def adopt(self, study: Study, file: Upload | None = None) -> None:
        """Open a study: its data comes into use, and its settings hold for that data."""
        study = replace(study, method=study.named_method)
        values = {key: control.read(study) for key, control in STUDY_CONTROLS.items()}
        values |= {own: values[key] for key, own in EXPORT_KEYS.items()}
        # These say which data it is, and so do not end with the study.
        self.set("data", values.pop("data"))
        for key in (each.key for each in GENERATOR):
            if (value := values.pop(key)) != self.values[key] and study.data.name == GENERATED:
                self.set(key, value)
        self.set_for_this_data({k: value for k, value in values.items() if value != self.values[k]})
        self.own.study, self.own.study_file = study, file

    def close_study(self, data: str) -> None:
        """Undo all that was set for this data set alone."""
        if data == self.followed:
            self._swap()
        self.belongings[data] = Belongings(new_rows=self.belongings[data].new_rows)
        self.forget_positions(data)

    def end_upload(self) -> None:
        """Let go of the visitor's table, with all that belongs to it."""
        self.close_study(UPLOAD)
        del self.belongings[UPLOAD]
        self.upload = self.loaded = None

    @property
    def upload_key(self) -> Hashable:
        """That of the visitor's own data, if it is in use."""
        return self.upload.key if self.upload and self.values["data"] == UPLOAD else None

    def is_on_this_data(self, job: Job[Any]) -> bool:
        return (job.values["data"], job.upload) == (self.values["data"], self.upload_key)

    def start_job(
        self, kind: Kind, key: Hashable, run: Model, compute: Callable[[Model], T]
    ) -> Job[T]:
        job = Job[T](kind, key, self.upload_key, dict(self.values), run.source)
        return self.jobs.start(job, lambda progress: compute(run.reporting_to(progress)))

    @property
    def has_something_to_lose(self) -> bool:
        has_work = any(job.kind.queue is not SHORT for job in self.jobs)
        return bool(self.history.choices or self._files() or has_work)

    def _files(self) -> list[Upload]:
        models, belongings = [self.model] if self.model else [], list(self.belongings.values())
        files = [each.file for each in {self.draft, self.loaded} if each]
        files += [each.file for each in models]
        files += [each.study_file for each in belongings if each.study_file]
        rows = [each.new_rows for each in models] + [each.new_rows for each in belongings]
        return files + [each.file for each in rows if each]

    def size_in_bytes(self) -> int:
        """Roughly, since it is asked at every run."""
        table = 8 * self.upload.table.size if self.upload else 0
        model = self.model.size_in_bytes if self.model and self.model.model else 0
        results = self.work.cache.size_in_bytes + sum(job.size_in_bytes for job in self.jobs)
        return table + model + results + sum(len(each.content) for each in self._files())

    def keep(self) -> None:
        VISITS.keep(self.browser, self.history.token, self)

    def resume(self, earlier: "Visitor") -> None:
        """Take over from before a reload. A duplicated tab goes its own way, under a new token."""
        if not earlier.is_connected:
            self.history = earlier.history
        self.upload, self.work, self.model = earlier.upload, earlier.work, copy(earlier.model)
        self.jobs = earlier.jobs.copy()
        self.values, self.followed = dict(earlier.values), earlier.followed
        self.belongings = defaultdict(Belongings)
        for name, each in list(earlier.belongings.items()):
            self.belongings[name] = replace(each, swapped=dict(each.swapped))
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
    return st.session_state["visitor"]
