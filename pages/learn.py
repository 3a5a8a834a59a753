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
from mtlcore.ui.components import reveal
from mtlcore.ui.current_run import current_work
from mtlcore.ui.live import Live
from mtlcore.ui.page import sidebar
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import control

SLUGS = list(LESSONS)

with sidebar():
    lesson = LESSONS[control("lesson")]
    text.caption(f"This lesson's data: {lesson.data}.", "Each lesson has its own link.")
place = SLUGS.index(lesson.slug)


def open_lesson(slug: str) -> None:
    visitor().set("lesson", slug)
    reveal("lesson_heading")


def step_button(label: str, step: int, key: str, **look: Any) -> None:
    """A button to the lesson before or after this one, which is disabled if there is none."""
    slug = dict(enumerate(SLUGS)).get(place + step)
    st.button(label, key, on_click=open_lesson, args=(slug,), disabled=not slug, **look)


with st.container(key="question", gap="xsmall"):
    with st.container(horizontal=True, vertical_alignment="center", key="lesson_heading"):
        text.heading(lesson.title)
        with st.container(horizontal=True, width="content", gap="xsmall"):
            step_button("Back", -1, "lesson_back", size="small")
            # A phone hides the sidebar, and so its list.
            st.menu_button(
                f"Lesson {place + 1} of {len(SLUGS)}",
                SLUGS,
                key="lesson_menu",
                format_func=lambda slug: LESSONS[slug].title,
                on_click=lambda: open_lesson(st.session_state["lesson_menu"]),
                size="small",
            )
            step_button("Next", 1, "lesson_next", size="small", type="primary")
    st.markdown(lesson.question)
    to_try, knobs = st.columns(2, vertical_alignment="center")

steps = (f"{number}\\. {step}" for number, step in enumerate(lesson.steps, start=1))
to_try.markdown("  \n".join(["**What to try**", *steps]))
values = {}
for knob, column in zip(
    lesson.knobs, knobs.container(key="knobs").columns(len(lesson.knobs)), strict=True
):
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
with st.container():
    if lesson.mathematics:
        st.expander("The mathematics, if you want it").markdown(lesson.mathematics)
if place + 1 < len(SLUGS):
    step_button(f"Next: {LESSONS[SLUGS[place + 1]].title}", 1, "lesson_next_below")
