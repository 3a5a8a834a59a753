"""Methods side by side over repeated splits, with a verdict."""

from functools import partial
from pathlib import Path

import streamlit as st

from mtlcore.evaluation.comparison import Comparison, Protocol, run_comparison
from mtlcore.evaluation.methods import METHODS, TITLES, default_methods
from mtlcore.evaluation.verdict import Finding
from mtlcore.export.saving import comparison_files
from mtlcore.plots.comparison import methods_figure, task_gains_figure
from mtlcore.ui import text
from mtlcore.ui.actions import on_request
from mtlcore.ui.components import chart
from mtlcore.ui.frame import related_run, sidebar
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import control, controls

with sidebar():
    controls("repeats", "holdout", "refit")
    with st.expander("More settings"):
        controls("compared_learners", "labels", "rows", "seed")

st.markdown(
    "Does learning these tasks together help, which method should you use, and which tasks lose?"
)

run, values = related_run(of_pairs=False), visitor().values
with st.container(horizontal=True, vertical_alignment="bottom"):
    usual = ", ".join(TITLES[name] for name in default_methods(run.dataset))
    methods = control("methods", placeholder=f"The usual: {usual}")
    pressed = st.button(
        "Compare", type="primary", help="The usual methods take about a minute on foods."
    )

protocol, tasks = Protocol.of(run.study.split, values), run.study.tasks
work = partial(run_comparison, run.whole_dataset, tasks, methods, protocol, run.work.progress)
key = run.dataset.key, methods, protocol
comparison: Comparison | None = on_request("comparison", key, pressed, work)
if comparison is None:
    text.caption(
        f"Press Compare to run {protocol.plan(run.dataset).description} This reports test scores."
    )
else:
    verdict, results = comparison.verdict, comparison.results
    failures = [
        Finding(f"{TITLES[name]} has no result. {why}", "warning")
        for name, why in comparison.failures.items()
    ]
    text.notices(Finding(verdict.text, verdict.tone), *failures)

if comparison is not None and verdict.winner is not None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"Winner: **{TITLES[verdict.winner]}**",
            width="content",
            help="The simplest method within a standard error of the best, on labels that no "
            "tuning saw.",
        )
        if st.button(
            "Send it to Export", help="It is tuned again there, and fitted on all labels."
        ):
            differ = (
                "learners" in METHODS[verdict.winner].reads
                and protocol.learners != run.study.learners
            )
            learners = protocol.learners if differ else "same"
            values.update(method=verdict.winner, tuned=True, export_learners=learners)
            st.switch_page(Path(__file__).with_name("export.py"))

    left, right = st.columns(2)
    with left:
        chart(methods_figure(results), "methods", "Each method's test gain over ridge")
    if verdict.challenger and verdict.baseline:
        with right:
            figure = task_gains_figure(results, verdict.challenger, verdict.baseline)
            chart(figure, "task_gains", "Who gains and who loses")

    st.markdown(
        "**Test scores:** mean ± standard deviation over the splits. ★ marks each task's best."
    )
    st.dataframe(comparison.table().rename(columns=TITLES))
    summary = comparison.summary().rename(index=TITLES).replace({"unshared": TITLES})
    summary = summary.drop(columns="validation_gain").round(2)
    st.dataframe(summary.rename(columns=lambda name: name.replace("_", " ")), placeholder="")
    text.caption(" ".join(comparison.notes[: len(comparison.notes) - len(failures)]))
    with st.container(horizontal=True):
        for name, content in comparison_files(comparison).items():
            st.download_button(name, content, name, help="Download this file.", on_click="ignore")
