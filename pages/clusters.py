"""The graph of tasks: its embedding, its eigenvalues and its clusters."""

from dataclasses import replace

import streamlit as st

from mtlcore.evaluation.verdict import Finding
from mtlcore.plots import eigenvalue_figure
from mtlcore.study.findings import check_fit, describe_cluster_recovery
from mtlcore.study.relations import why_no_pairs
from mtlcore.ui import actions, text
from mtlcore.ui.components import chart
from mtlcore.ui.details import choose_task, cluster_members, planted_members, task_details
from mtlcore.ui.frame import current_views, related_run, revision, sidebar
from mtlcore.ui.widgets import (
    absolute_values,
    choose_position,
    control,
    more_controls,
    page_heading,
    position,
    sliders,
)

with sidebar():
    source = control("source")
    control("n_clusters")
    sliders(method := "fetr" if source == "fetr" else "fsic")
    if method == "fetr":
        below_sliders = st.container(height=48, border=False)
    more_controls(method)
    control("test")

dimensions = page_heading(
    "Which tasks belong together: similar ones lie close. Click one for its details.", "dimensions"
)

views = current_views(run := related_run(), method)
names, graph, zoom = run.dataset.task_names, views.graph(dimensions), revision(views)
if method == "fetr":
    below_sliders.caption(absolute_values(views))

stability = actions.known_stability(views)
left, right = st.columns([2, 1])
with left:
    reliable = stability.reliable_tasks if stability else None
    figure = views.embedding(dimensions, reliable=reliable, chosen=position("task", len(names)))
    chart(figure, "embedding", "The tasks' Laplacian embedding", zoom, choose_task)
with right:
    chart(views.gain_bars(), "gains", "Each task's gain", zoom)
left, right = st.columns([3, 1], vertical_alignment="center")
with left:
    pending = Finding(
        "Checking by resampling whether these clusters hold. Until then they are hollow."
    )
    finding = stability.describe() if stability else pending
    is_empty = stability and not stability.is_reliable.any()
    if (
        is_empty
        and source in ("fsic_after", "fsic_before", "fetr")
        and not why_no_pairs(run.dataset)
    ):
        finding = replace(
            finding,
            text=f"{finding} This is about predictions: under Similarity, try the measurements.",
        )
    text.notices(finding)
with right:
    choose_position(
        "task", names, optional=True, placeholder="Find a task", label_visibility="collapsed"
    )
task_details(views, stability)
truth = run.truth()
recovery = None if truth is None else describe_cluster_recovery(graph.clusters, truth.clusters)
actions.gain_notices(views, *check_fit(views.fit, matrices=False), recovery)

left, right = st.columns([2, 1])
with left:
    cluster_members(views, stability)
    if truth is not None:
        planted_members(truth.clusters, names)
    note = f"The gains are those of {'FETR' if source == 'fetr' else 'FSIC refinement'}. "
    note += views.skill_note() if source.startswith("fsic") else ""
    if source == "fsic_after":
        note += "Refinement sharpens clusters by design, so compare them with those of Φ before. "
    n_shown = len(views.cluster_rows())
    text.caption(
        note + f"They are shown for {n_shown} tasks, from each cluster." * (n_shown < len(names))
    )
with right:
    figure = eigenvalue_figure(graph.eigenvalues, graph.n_clusters)
    chart(figure, "eigenvalues", "The Laplacian's eigenvalues", zoom)

with st.container():
    if stability and len(stability.draws):
        st.subheader("Is it real?", anchor=False)
        chart(views.togetherness(stability), "stability", "How often each pair is in one cluster")
        text.caption(
            "The tasks stand cluster by cluster. A real one is a bright block with dark around it. "
            "One that holds most of the tasks counts only if the same few are left out each time."
        )

with st.expander("How to read this page"):
    st.markdown(
        r"""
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
"""
    )

if stability is None:
    actions.check_clusters(views)
