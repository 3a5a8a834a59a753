"""Short lessons, computed live."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from mtlcore.base.stages import Work
from mtlcore.lessons import LESSONS
from mtlcore.lessons.lesson import Scene
from mtlcore.ui import text
from mtlcore.ui.current_run import current_work
from mtlcore.ui.live import Live
from mtlcore.ui.page import sidebar
from mtlcore.ui.widgets import control

with sidebar():
    lesson = LESSONS[control("lesson")]
    text.caption(f"This lesson's data: {lesson.data}.", "Each lesson has its own link.")

with st.container(key="question", gap="xxsmall"):
    text.heading(lesson.title)
    st.markdown(lesson.question)

values = {}
for knob, column in zip(lesson.knobs, st.columns(2), strict=False):
    with column:
        values[knob.key] = control(knob.key)


def scene_at(moved: Mapping[str, Any], work: Work) -> Scene:
    return lesson.scene(work, *(values | dict(moved)).values())


def figure(number: int, scene: Scene) -> go.Figure:
    return scene.figures[number]


work, sliders = current_work(shared=True), [k.key for k in lesson.knobs if k.kind == "slider"]
live = Live(scene_at({}, work), scene_at, sliders, work)
for number, column in enumerate(st.columns(live.subject.widths or len(live.subject.figures))):
    with column:
        live.chart(partial(figure, number), f"{lesson.slug}_{number}", lesson.title)
live.notices(lambda scene: [scene.reading], "reading")
live.follow()
with st.container(key="to_notice"):
    st.markdown(f"**What to notice.** {lesson.notice}")
