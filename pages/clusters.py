"""The graph of tasks: its embedding, its eigenvalues and its clusters."""

from dataclasses import replace
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from mtlcore.base.errors import count
from mtlcore.base.settings import either, set_to
from mtlcore.base.wording import Finding
from mtlcore.plots.lines import eigenvalue_figure
from mtlcore.plots.views import Views
from mtlcore.study.clusters import Stability, stability_of
from mtlcore.study.recovery import describe_cluster_recovery, truth_of
from mtlcore.study.relations import why_no_pairs
from mtlcore.ui import text, waiting
from mtlcore.ui.components import chart
from mtlcore.ui.controls import CONTROLS
from mtlcore.ui.current_run import related_run
from mtlcore.ui.fallbacks import with_suitable_fetr, with_suitable_similarity
from mtlcore.ui.jobs import SHORT, Kind
from mtlcore.ui.method_page import (
    await_network,
    gain_notices,
    live_views,
    more_controls,
    score_last,
    sliders,
)
from mtlcore.ui.page import sidebar
from mtlcore.ui.task_details import choose_task, cluster_members, planted_members, task_details
from mtlcore.ui.widgets import choose_position, control, page_heading, position

with sidebar():
    source = control("source")
    control("n_clusters")
    sliders(method := "fetr" if source == "fetr" else "fsic")
    if method == "fetr":
        below_sliders = st.container(key="absolute_values")
    more_controls(method)
    control("test")

dimensions = page_heading(
    "Clusters",
    "Which tasks, the things to predict, belong together. Similar ones lie close, by Φ (how their "
    "predictions depend on each other) or another similarity. Click one for its details.",
    "dimensions",
)

run = with_suitable_similarity(related_run())
with st.container():
    if method == "fetr":
        run = with_suitable_fetr(run)
        await_network(run)
live = live_views(run, method, "n_clusters", hurried=method == "fsic")
views, names, source = live.subject, run.dataset.task_names, run.study.clusters.source
if method == "fetr":
    with below_sliders:
        live.caption(Views.absolute_values, "absolute")


def describe_with_hint(stability: Stability) -> Finding:
    finding = stability.describe()
    if stability.is_reliable.any():
        return finding
    if run.study.clusters.n_clusters != "auto":
        hint = either([set_to((CONTROLS["n_clusters"], "auto"))])
        if run.study.clusters.n_clusters >= len(names):
            hint = f"There are only {count(len(names), 'task')}. {hint}"
    elif source.startswith(("fsic", "fetr")) and not why_no_pairs(run.dataset):
        hint = "This is about predictions: under Similarity, try the measurements."
    else:
        return finding
    return replace(finding, text=f"{finding} {hint}")


n_shown = len(views.cluster_rows())
text.caption(
    f"Gains are shown for {n_shown} of {len(names)} tasks, with some from each cluster."
    * (n_shown < len(names))
)
kind, key = Kind("Checking the clusters", SHORT), (views.fit.key, run.study.clusters)
checking = waiting.unasked(kind, key, run, lambda own: stability_of(own, method))
stability = waiting.result_of(checking)
left, right = st.columns([2, 1])
with left:
    chosen = position("task", len(names))
    live.chart(
        partial(Views.embedding, n_components=dimensions, reliable=None, chosen=chosen),
        "embedding",
        "The tasks' Laplacian embedding",
        choose_task,
        now=stability
        and views.embedding(dimensions, reliable=stability.reliable_tasks, chosen=chosen),
    )
with right:
    live.chart(Views.gain_bars, "gains", "Each task's gain")
left, right = st.columns([3, 1], vertical_alignment="center")
with left:
    if stability is None:
        waiting.pending(
            checking,
            "Checking by resampling whether these clusters hold. Until then they are hollow.",
            "These clusters are not checked, and so are hollow.",
        )
    else:
        text.notices(describe_with_hint(stability))
with right:
    choose_position(
        "task", names, optional=True, placeholder="Find a task", label_visibility="collapsed"
    )
task_details(views, stability)
truth = truth_of(run)


def check(views: Views) -> list[Finding | None]:
    recovery = describe_cluster_recovery(views.graph().clusters, truth.clusters) if truth else None
    return [*views.fit.warnings(matrices=False), recovery]


def eigenvalues(views: Views) -> go.Figure:
    return eigenvalue_figure(views.graph().eigenvalues, views.graph().n_clusters)


gain_notices(live, check)

left, right = st.columns([2, 1])
with left:
    cluster_members(views, stability)
    if truth is not None:
        planted_members(truth.clusters, names)
    note = f"The gains are those of {'FETR' if method == 'fetr' else 'FSIC refinement'}. "
    note += views.skill_note() if source.startswith("fsic") else ""
    if source == "fsic_after":
        note += "Refinement sharpens clusters by design, so compare them with those of Φ before. "
    text.caption(note)
with right:
    live.chart(eigenvalues, "eigenvalues", "The Laplacian's eigenvalues")
live.follow()

with st.container():
    if stability and len(stability.draws):
        st.subheader("Is it real?", anchor=False)
        chart(views.togetherness(stability), "stability", "How often each pair is in one cluster")
        text.caption(
            "The tasks stand cluster by cluster. A real one is a bright block with dark around it. "
            "One that holds most of the tasks counts only if the same few are left out each time."
        )

text.how_to_read(r"""
The similarities are the edges $A$ of a graph with degrees $D$. Its normalised Laplacian is
$L = I - D^{-1/2} A D^{-1/2}$. For the clusters they are cubed, to favour the strong ones.

- **Each well-separated cluster gives one eigenvalue near zero,** so the largest gap suggests
  their number. Without a clear gap there are no clear clusters.
- **A cluster is reliable** if its tasks are close before any sharing, and refits on resampled
  labels find at least 75% of it again. Other tasks are drawn hollow and grey.
- **Lines join each task to its three most similar.**
- **The axes are eigenvectors of $L$** and have no units. For them the edges are square roots,
  each raised by their mean, or a task that relates to nothing would take an axis for itself.
- **Clusters come from k-means on $k$ eigenvectors,** so two of them can overlap in a picture
  that shows only two.
""")

score_last(views)
