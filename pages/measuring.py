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
    "task": "outcome",
    "keep": "keep measuring",
    "r2_features": "R², features alone",
    "r2_with_others": "R², with all other outcomes",
    "r2_from_kept": "R², with the kept outcomes",
    "n": "values scored",
    "helped_by": "helped by",
    "scale": "scale of R²",
}
_SHARES = {"share_own": "own uncertainty", "share_removed": "removes", "share_so_far": "in total"}

with sidebar():
    control("level")

text.heading(
    "Measuring",
    "Some outcomes can be predicted from the others, so you may not need to measure them. Among "
    "the blank cells, some would tell you more than others.",
)

run = current_run()
if reason := why_no_pairs(run.dataset):
    needs_other_data(
        f"{reason} This page needs features, and several outcomes on the same rows.", "foods"
    )

key = run.on_all_labels().key, run.study.level
found = waiting.result(
    Kind("Fitting the joint model", FITS),
    key,
    run,
    lambda own: (redundancy_of(own), priorities_of(own)),
    "Fitting the joint model. You can leave this page while it runs.",
)
if found is None:
    end_page()
redundancy, priorities = found

st.subheader("What could we stop measuring?", anchor=False)
text.notices(redundancy.describe())
chart(redundancy_figure(redundancy), "redundancy", "Each outcome's held-out R²", run.dataset.key)
two_digits = {
    name: st.column_config.NumberColumn(heading, format="%.2f")
    for name, heading in _HEADINGS.items()
    if name.startswith("r2")
}
st.dataframe(
    redundancy.table, hide_index=True, placeholder="", column_config=_HEADINGS | two_digits
)
text.caption(
    "R² is the share of an outcome's variance that the model predicts on held-out rows. Where "
    "other outcomes help, it is measured on the rows that have them. An outcome with a high R² is "
    "still kept if it is needed to predict another, or if one of its classes is predicted poorly."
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
    right.dataframe(
        priorities.table.head(1000), hide_index=True, height=340, column_config=_HEADINGS | shares
    )
    text.caption(
        "Measuring a cell removes its own uncertainty, and some from the other blanks in its row. "
        "Each cell is ranked as if those above it had been measured. The ranking does not know "
        "what a measurement costs."
    )
with st.container(horizontal=True):
    for name, table in tables.items():
        write = partial(lambda table, _: to_csv(table), table)
        download_button(name, key, run, write, "The whole table.")
