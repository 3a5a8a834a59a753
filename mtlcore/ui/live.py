"""Charts and readings that follow a held slider.

A page draws them through `Live`, which keeps how each is made. `routes.py` then asks for the
same at the sliders' other steps, outside the page's run, so no such function may call Streamlit.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar
from uuid import uuid4

import plotly.graph_objects as go
import streamlit as st

from mtlcore.base.errors import DataError
from mtlcore.base.settings import Control
from mtlcore.base.solving import Progress
from mtlcore.base.stages import WAITING, Work
from mtlcore.base.wording import Finding
from mtlcore.ui import text
from mtlcore.ui.components import Click, chart, mount
from mtlcore.ui.controls import CONTROLS
from mtlcore.ui.priority import PAGES, RightOfWay
from mtlcore.ui.routes import FRAMES_PATH, SOURCES, Frame
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import steps_of

T = TypeVar("T")
SubjectAt = Callable[[Mapping[str, Any], Work], T]


@dataclass(eq=False)
class Live(Generic[T]):
    """What follows `sliders`, drawn from a `subject`.

    Attributes
    ----------
    subject_at : the subject with some sliders moved, by key.
    about : what decides the subject, apart from the visitor's controls.
    early_at : like `subject_at`, but it may leave out what is slow, such as the gains.
    revision : the charts keep their zoom until it changes.
    also_about : by slider, what else decides its frames alone.
    """

    subject: T
    subject_at: SubjectAt[T]
    sliders: Sequence[str]
    work: Work
    about: Hashable = None
    early_at: SubjectAt[T] | None = None
    revision: str = ""
    also_about: dict[str, Hashable] = field(default_factory=dict)
    hand: RightOfWay = field(default_factory=lambda: RightOfWay(1))
    _charts: dict[str, Callable[[T], go.Figure]] = field(default_factory=dict)
    _readings: dict[str, Callable[[T], str]] = field(default_factory=dict)
    _values: dict[str, Any] = field(default_factory=lambda: dict(visitor().values))
    _steps: dict[str, list[Any]] = field(default_factory=dict)

    def chart(
        self,
        draw: Callable[[T], go.Figure],
        key: str,
        description: str,
        on_click: Callable[[Click], None] | None = None,
    ) -> None:
        self._charts[key] = draw
        chart(draw(self.subject), key, description, self.revision, on_click)

    def notices(self, read: Callable[[T], Sequence[Finding | str | None]], key: str) -> None:
        self._readings[key] = lambda subject: text.boxes(*read(subject))
        text.reading(key, self._readings[key](self.subject))

    def caption(self, read: Callable[[T], str], key: str) -> None:
        self._readings[key] = lambda subject: text.lines(read(subject))
        text.reading(key, self._readings[key](self.subject))

    def follow(self) -> None:
        """Tell the browser where the frames are. Call it after all that follows is drawn."""
        self._steps = {key: steps_of(CONTROLS[key], self._values[key]) for key in self.sliders}
        SOURCES[name := uuid4().hex] = st.session_state["frames"] = self
        tracks = {
            key: {
                "name": str(hash((self._key({key: None}), tuple(steps)))),
                "step": steps.index(self._values[key]),
                "count": len(steps),
            }
            for key, steps in self._steps.items()
        }
        _mount(tracks, self._charts, source=f"{FRAMES_PATH}/{name}", hasEarly=bool(self.early_at))

    def has(self, slider: str, step: int) -> bool:
        return step < len(self._steps.get(slider, ()))

    def frame(self, slider: str, step: int, progress: Progress, early: bool = False) -> Frame:
        def report(stage: str, done: float) -> None:
            if stage == WAITING:
                PAGES.release()
            progress(stage, done)

        moved = {slider: self._steps[slider][step]}
        work = replace(self.work, progress=report)
        if early and self.early_at:
            return json.loads(self._draw(self.early_at, moved, work))
        draw = partial(self._draw, self.subject_at, moved, work)
        # Kept as text, which takes a fraction of the memory.
        return json.loads(work.cache.get(self._key(moved), draw, work.wait))

    def _key(self, moved: Mapping[str, Any]) -> Hashable:
        values = tuple({**self._values, **moved}.values())
        more = tuple(map(self.also_about.get, moved))
        return self.about, more, values, tuple(self._charts), tuple(self._readings)

    def _draw(self, subject_at: SubjectAt[T], moved: Mapping[str, Any], work: Work) -> str:
        try:
            subject, charts = subject_at(moved, work), {}
            for key, draw in self._charts.items():
                work.progress("Drawing", 0)
                charts[key] = json.loads(draw(subject).to_json(validate=False))
            readings = {key: read(subject) for key, read in self._readings.items()}
        except DataError as problem:
            return json.dumps({"problem": str(problem)})
        return json.dumps({"charts": charts, "readings": readings})


def fade_while_moved(sliders: Sequence[Control], chart: str, played: str = "") -> None:
    """For a view with no frames for its sliders. Its own player follows the `played` one."""
    tracks = {}
    for slider in sliders:
        value = visitor().values[slider.key]
        step, is_played = steps_of(slider, value).index(value), slider.key == played
        tracks[slider.key] = {"name": slider.key, "step": step, "count": 0, "isPlayed": is_played}
    _mount(tracks, [chart])


def _mount(tracks: Mapping[str, object], charts: Iterable[str], **more: object) -> None:
    with st.container(key="unseen_live"):
        mount("live", "live", {"tracks": tracks, "charts": list(charts), **more})
