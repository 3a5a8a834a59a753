"""Predictions from one fit on all labels, its verdict, and everything else to take away."""

from functools import partial

import streamlit as st

from mtlcore.base.stages import Work
from mtlcore.evaluation.methods import METHODS
from mtlcore.evaluation.verdict import Finding
from mtlcore.export.saving import result_files, zipped
from mtlcore.export.tables import readable_scores
from mtlcore.study.findings import check_fit, describe_settings
from mtlcore.ui import text
from mtlcore.ui.frame import current_run, sidebar
from mtlcore.ui.state import visitor
from mtlcore.ui.upload import new_rows_form
from mtlcore.ui.widgets import control

EXPLANATIONS = {
    "predictions.csv": "A prediction for every row and task, in the targets' own units.",
    "filled.csv": "Your own labels, with predictions in their gaps.",
    "scores.csv": "Each task's held-out error and gain, as the verdict saw them.",
    "report.html": "The findings, figures and settings in one file that needs no network.",
    "reproduce.py": "A Python script that writes these same files again.",
    "study.json": "Every setting. Open it on the Data page, or with `mtlcore fit`.",
    "weights.csv": "The weights behind the predictions.",
}

learners = visitor().values["export_learners"]
with sidebar():
    method = METHODS[control("method")]
    if method.has_sliders:
        control("tuned")
    if "learners" in method.reads:
        control("learners")
        if learners != "same":
            control("export_learners")
    control("test")

st.markdown(
    "The method is fitted on all labels, and predicts the gaps in your table or the rows of a "
    "new file."
)

run = current_run()
if learners != "same" and "learners" in method.reads:
    run = run.at({"learners": learners})
verdict = st.empty()
predictions, new_rows, options = new_rows_form(run)
notes = (Finding(note, "warning") for note in predictions.notes)
text.notices(*notes, *check_fit(run.exported, matrices=False))

# Downloads are built on a click, outside this run, where there is no progress bar to update.
quiet = Work(run.work.cache)
quiet.oversized.update(run.work.oversized)
files = result_files(run.at({}, quiet), predictions, new_rows, options)
with st.container(horizontal=True, gap="small"):
    st.download_button(
        "Everything, zipped",
        partial(zipped, files),
        "mtlcore-results.zip",
        type="primary",
        help="All the files beside this button.",
        on_click="ignore",
    )
    for name, content in files.items():
        explanation = EXPLANATIONS.get(name, "From the fit that makes the predictions.")
        st.download_button(name, content, name, help=explanation, on_click="ignore")

st.caption(f"The first predictions for {'the new file' if new_rows else 'your table'}.")
st.dataframe(predictions.table.head(100), hide_index=True, height=250)
text.caption(describe_settings(run.exported, run.procedure.tuned))

# Last, since it fits the method several times more, and the predictions need not wait.
with verdict:
    text.notices(Finding("Cross-validating, to say how far these predictions can be trusted."))
    text.notices(*run.verdicts())
if len(run.dataset.labels):
    st.caption("Each task's error on held-out labels, in its own units.")
    st.dataframe(readable_scores(run), hide_index=True, placeholder="")
