"""Short lessons, computed live."""

import streamlit as st

from mtlcore.evaluation.verdict import Finding
from mtlcore.lessons import LESSONS
from mtlcore.ui import text
from mtlcore.ui.components import chart
from mtlcore.ui.frame import current_work, sidebar
from mtlcore.ui.widgets import control

with sidebar():
    lesson = LESSONS[control("lesson")]
    st.caption("Lessons bring their own data. Each has its own link.")

st.markdown(f"**{lesson.question}**")

values = []
for knob, column in zip(lesson.knobs, st.columns(2, gap="large"), strict=False):
    with column:
        values.append(control(knob.key))

scene = lesson.scene(current_work(shared=True), *values)
for number, column in enumerate(st.columns([width for _, width in scene.figures])):
    with column:
        chart(scene.figures[number][0], f"{lesson.slug}_{number}", lesson.title)
text.notices(Finding(scene.reading))
st.markdown(f"**What to notice.** {lesson.notice}")
