"""What could go unmeasured, and what to measure next."""

from functools import partial

import streamlit as st

from mtlcore.plots.rankings import priorities_figure, redundancy_figure
from mtlcore.results.tables import to_csv
from mtlcore.study.measuring import priorities_of, redundancy_of
from mtlcore.study.relations import why_no_pairs
from mtlcore.ui import text, waiting
from mtlcore.ui.components import chart
from mtlcore.ui.current_run import current_run
from mtlcore.ui.downloads import download_button
from mtlcore.ui.jobs import FITS, Kind
from mtlcore.ui.page import end_page, needs_other_data, sidebar
from mtlcore.ui.widgets import control

_HEADINGS = {
    "keep": "keep measuring",
    "r2_features": "R², features alone",
    "r2_with_others": "R², with all other tasks",
    "r2_from_kept": "R², with the kept tasks",
    "n": "labels scored",
    "helped_by": "helped by",
    "scale": "scale of R²",
}
_SHARES = {"share_own": "its own", "share_removed": "removes", "share_so_far": "so far"}

with sidebar():
    control("level")

text.heading(
    "Measuring",
    "Which tasks, the things that you measure, the others can stand in for, and which blank cells "
    "would tell you most.",
)

run = current_run()
if reason := why_no_pairs(run.dataset):
    needs_other_data(
        f"{reason} This page needs features, and several targets on the same rows.", "foods"
    )

key = run.on_all_labels().key, run.study.level
found = waiting.result(
    Kind("Fitting the joint model", FITS),
    key,
    run,
    lambda own: (redundancy_of(own), priorities_of(own)),
    "Fitting the joint model. It goes on if you leave this page.",
)
if found is None:
    end_page()
redundancy, priorities = found

st.subheader("What could we stop measuring?", anchor=False)
text.notices(redundancy.describe())
chart(redundancy_figure(redundancy), "redundancy", "Each task's held-out R²", run.dataset.key)
two_digits = {
    name: st.column_config.NumberColumn(heading, format="%.2f")
    for name, heading in _HEADINGS.items()
    if name.startswith("r2")
}
st.dataframe(
    redundancy.table, hide_index=True, placeholder="", column_config=_HEADINGS | two_digits
)
text.caption(
    "R² is the share of a task's variance that the joint model predicts on held-out labels. With "
    "other tasks, it is scored on rows that have those that matter to it. A task with a high R² is "
    "still kept if another is predicted from it, or if another class of its target falls short."
)

st.subheader("What should we measure next?", anchor=False)
text.notices(priorities.describe())
tables = {"stop_measuring.csv": redundancy.table}
if len(priorities.table):
    tables["measure_next.csv"] = priorities.table
    left, right = st.columns([2, 3])
    with left:
        chart(priorities_figure(priorities), "priorities", "Uncertainty left", run.dataset.key)
    shares = {
        name: st.column_config.NumberColumn(heading, format="percent")
        for name, heading in _SHARES.items()
    }
    right.dataframe(priorities.table.head(1000), hide_index=True, height=340, column_config=shares)
    text.caption(
        "A cell removes its own uncertainty, and some from the other blanks in its row. Each is "
        "ranked as if those above it had been measured. Every task counts alike, whatever it costs."
    )
with st.container(horizontal=True):
    for name, table in tables.items():
        write = partial(lambda table, _: to_csv(table), table)
        download_button(name, key, run, write, "The whole table.")
