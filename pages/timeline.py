"""One subject's or series' outcomes over time, with their fills."""

import streamlit as st

from mtlcore.data.links.reading import describe_links
from mtlcore.models.methods import METHODS, default_method
from mtlcore.plots.timelines import draw_timeline
from mtlcore.results.result import Table
from mtlcore.results.scores import readable_scores
from mtlcore.results.timelines import CAPTION
from mtlcore.study.timelines import NO_LINKS, timelines_of
from mtlcore.ui import text
from mtlcore.ui.components import chart
from mtlcore.ui.current_run import current_run
from mtlcore.ui.export import fit_on_all_labels, is_scored
from mtlcore.ui.navigation import link_to
from mtlcore.ui.page import end_page, sidebar
from mtlcore.ui.results import show_table
from mtlcore.ui.widgets import choose_position, control

text.heading("Timeline", "What was measured over time, and what was filled in for the gaps?")

run = current_run()
run = run.with_settings(method=default_method(run.dataset), tuned=False, tasks=())
if run.dataset.links is None:
    text.notices(f"{NO_LINKS} This page needs a table with repeated visits or dates.")
    link_to("data", "Bring your table", icon=":material/upload:")
    end_page()

fit_on_all_labels(run)
timelines = timelines_of(run)
with sidebar():
    control("coverage")
with st.container():
    position = choose_position("subject", timelines.subjects, width=240) or 0

figure = draw_timeline(timelines, position)
chart(figure, "timeline", "Each outcome over time", f"{run.dataset.key} {position}")
text.caption(
    f"{CAPTION} They come from {METHODS[run.study.method].in_sentence(run.dataset)}.",
    describe_links(run.dataset.table, run.dataset.roles) or "",
)
if is_scored(run, "Cross-validating, to find out how good the filled values are."):
    for question, table in reversed(readable_scores(run).items()):
        show_table(Table(table, question))
