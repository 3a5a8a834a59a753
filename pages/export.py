"""Predictions from one fit on all labels, its verdict, and everything else to take away."""

import streamlit as st

from mtlcore.base.wording import Finding
from mtlcore.models.methods import METHODS
from mtlcore.plots.scatter import CAPTION, observed_figure, panels
from mtlcore.results.export import result_files
from mtlcore.results.tables import readable_scores
from mtlcore.study.findings import check_export, describe_blends, describe_settings
from mtlcore.study.model_file import HOLDS_DATA
from mtlcore.ui import text
from mtlcore.ui.components import chart
from mtlcore.ui.export import (
    download_buttons,
    fit_on_all_labels,
    is_scored,
    new_rows_form,
    offer_explored,
    preview,
)
from mtlcore.ui.fallbacks import with_suitable_fetr, with_suitable_method
from mtlcore.ui.page import end_page, exported_run, sidebar
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import control, controls

text.heading(
    "Export",
    "The method is fitted on all labels, which are your known values. It predicts the gaps in "
    "your table, or the rows of a new file.",
)

run = with_suitable_fetr(with_suitable_method(exported_run()), exporting=True)
with sidebar():
    method = METHODS[control("method", shown=run.study.method)]
    if method.has_sliders and method.reads:
        control("tuned")
    if "learners" in method.reads:
        control("export_learners")
    controls("export_coverage", "export_test")

offer_explored(run)
verdict = st.container()
with verdict:
    fit_on_all_labels(run)
    has_scores = is_scored(
        run, "Cross-validating, to say how far these predictions can be trusted."
    )
uploaded = new_rows_form(run, "New rows to predict (optional)", "new_rows", visitor().own)
predictions, rows = uploaded or (run.predictions(), None)
notes = (Finding(note, "warning") for note in predictions.notes)
text.notices(*notes, *check_export(run))

source = (rows.file.name, rows.options.given()) if rows else (None, None)
download_buttons(run, rows and rows.key, lambda own: result_files(own, predictions, *source))
st.caption(f"model.mtl predicts new rows later, under Saved model on the Data page. {HOLDS_DATA}")

preview(run, predictions, "the new file" if rows else "your table")
text.caption(describe_settings(run.exported, run.procedure.tuned))
if explanation := run.exported.explanation:
    st.dataframe(explanation.table, hide_index=True, width="content")
if blends := describe_blends(run.exported):
    with st.expander("What it uses for each task"):
        text.caption(*blends)

if not has_scores:
    end_page()
with verdict:
    lacking = [Finding(note, "warning") for note in run.without_intervals(predictions)]
    text.notices(*run.verdicts(), *run.cautions(), *lacking)
for question, table in readable_scores(run).items() if len(run.dataset.labels) else ():
    st.caption(f"**{question}.** Each task on held-out labels, with RMSE in its own units.")
    st.dataframe(table, hide_index=True, placeholder="")
if assessment := run.assessment():
    st.caption(CAPTION)
    tasks, *others = choices = panels(run.dataset)
    if others:
        tasks = st.selectbox(
            "Tasks to draw",
            choices,
            format_func=lambda each: f"{each.start + 1} to {each.stop}",
            help="In the order of the table above.",
            width=200,
        )
    figure = observed_figure(assessment, tasks)
    chart(figure, "observed", "Predicted against observed", f"{hash(run.key)} {tasks}")
