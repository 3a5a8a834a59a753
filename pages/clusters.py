"""The map of the tasks, the tree of their clusters, and the test of those."""

from dataclasses import replace

import streamlit as st

from mtlcore.base.errors import count
from mtlcore.base.settings import either, set_to
from mtlcore.base.wording import Finding
from mtlcore.plots.cluster_views import ClusterViews
from mtlcore.plots.views import Views
from mtlcore.study.clusters import refits_of
from mtlcore.study.recovery import describe_cluster_recovery, truth_of
from mtlcore.study.relations import why_no_pairs
from mtlcore.study.task_graph import cluster_settings, describe_similarity
from mtlcore.ui import cluster_details, text, waiting
from mtlcore.ui.cluster_details import select_clicked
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
from mtlcore.ui.widgets import control, page_heading, position
from mtlcore.ui.zooming import way_back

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
    "Which tasks belong together? Each dot is a task, a thing to predict, and similar ones lie "
    "close. Click a dot or a name for its details.",
    "dimensions",
)

run = with_suitable_similarity(related_run())
with st.container():
    if method == "fetr":
        run = with_suitable_fetr(run)
        await_network(run)
live = live_views(run, method, "n_clusters", hurried=method == "fsic")
views, names, source = live.subject, run.dataset.task_names, cluster_settings(run).source
if method == "fetr":
    with below_sliders:
        live.caption(Views.absolute_values, "absolute")

# The refits serve every level of the tree, so that slider's steps are tested too.
kind, key = Kind("Testing the clusters", SHORT), (views.fit.key, source)
testing = waiting.unasked(kind, key, run, lambda own: refits_of(own, method))
refits = waiting.result_of(testing)
live.also_about["n_clusters"] = refits is None
chosen = [position(each, len(names)) for each in ("task", "cluster", "cluster_zoom")]


def clusters_of(each: Views) -> ClusterViews:
    return ClusterViews(each, refits if each.fit.key == views.fit.key else None, *chosen)


def verdict(each: Views) -> list[Finding | str]:
    if (stability := clusters_of(each).stability) is None:
        return ["These clusters are not tested yet, so they are drawn hollow."]
    finding, level = stability.describe(), each.run.study.clusters.n_clusters
    if stability.is_reliable.any():
        return [finding]
    hint = ""
    if level != "auto":
        hint = f"There are only {count(len(names), 'task')}. " * (level >= len(names))
        hint += either([set_to((CONTROLS["n_clusters"], "auto"))])
    elif source.startswith(("fsic", "fetr")) and not why_no_pairs(run.dataset):
        hint = "This is about predictions. Under Similarity, try the measurements."
    return [replace(finding, text=f"{finding} {hint}".strip())]


def check(each: Views) -> list[Finding | None]:
    recovery = describe_cluster_recovery(each.graph.clusters, truth.clusters) if truth else None
    return [*each.fit.warnings(matrices=False), recovery]


shown, truth = clusters_of(views), truth_of(run)
with st.container(horizontal=True, vertical_alignment="center", key="verdict_row"):
    with st.container():
        if testing.is_cancelled:
            waiting.pending(testing, "", "The clusters are not tested, so they are drawn hollow.")
        else:
            live.notices(verdict, "clusters")
    cluster_details.search(shown)
with st.container(gap="xxsmall"):
    text.caption(describe_similarity(run))
    way_back("cluster_zoom", shown.bands)
    about = "The map of the tasks"
    live.chart(lambda each: clusters_of(each).map(dimensions), "embedding", about, select_clicked)
with st.container():
    cluster_details.selection_details(shown)
gain_notices(live, check)

st.subheader("Clusters within clusters", anchor=False)
text.caption(
    "From left to right, the most similar tasks join first. The dotted line is the level shown, "
    "which “Number of clusters” moves. Click a band to zoom into it. Beside each task is its gain "
    f"from {'FETR' if method == 'fetr' else 'FSIC refinement'}. "
    + (views.skill_note() if source.startswith("fsic") else "")
)
about = "The tree of clusters, and each task's gain"
live.chart(lambda each: clusters_of(each).tree(), "tree", about, select_clicked)

st.subheader("Are the clusters real?", anchor=False)
text.caption(
    "The fit is repeated on random parts of the training rows. A real cluster comes back each "
    "time, and shows here as a solid block."
)
with st.container():
    if refits:
        about = "How often each pair is in one cluster"
        chart(shown.togetherness(), "stability", about, live.revision, select_clicked)
cluster_details.cluster_list(shown)
if truth is not None:
    cluster_details.planted_members(truth.clusters, names)

st.subheader("How many clusters?", anchor=False)
text.caption(
    "Each cluster that is well apart from the rest gives one eigenvalue near zero, so the largest "
    "gap suggests their number."
)
live.chart(lambda each: clusters_of(each).eigenvalues(), "eigenvalues", "The eigenvalues")
live.follow()

text.how_to_read(r"""
- **The similarity** is Φ after refinement, unless you choose another. Refinement sharpens clusters
  by design, so compare them with those of Φ before. Φ is lower for tasks that move in opposite
  directions, so compare with the measurements too.
- **The tree** starts with every task alone, and keeps joining the two clusters that are most
  similar on average. A cluster is named after the words that its tasks share, or else after its
  most central task.
- **A cluster is reliable** if its tasks are closely related before any sharing, and the refits
  find at least 75% of it again. Its outline is then solid, and its dots are filled, except for
  tasks that may be there by chance.
- **The map** takes the similarities as the edges $A$ of a graph with degrees $D$. It starts from
  two eigenvectors of the Laplacian $L = I - D^{-1/2} A D^{-1/2}$, and then pushes unrelated tasks
  apart. Its axes have no units, and long distances mean little.
- **Lines** join each task to its three most similar. Drag a box on the map to zoom in and see more
  names, and double-click to zoom out.
""")

score_last(views)
