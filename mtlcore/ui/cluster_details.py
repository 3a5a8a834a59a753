"""Selecting a task or a cluster, its details, and the list of all clusters."""

from functools import partial
from html import escape

import numpy as np
import streamlit as st

from mtlcore.base.arrays import Indices
from mtlcore.base.errors import count
from mtlcore.base.wording import fixed, significant
from mtlcore.plots.cluster_views import ClusterViews
from mtlcore.plots.style import cluster_colour
from mtlcore.ui import text
from mtlcore.ui.components import Click
from mtlcore.ui.controls import CONTROLS
from mtlcore.ui.state import visitor
from mtlcore.ui.why_related import show_drivers
from mtlcore.validation.gains import METRIC_NAMES

_MOST_LISTED, _MOST_MEMBERS = 30, 8
_NEIGHBOURS = 3


def select(task: int | None = None, cluster: int | None = None) -> None:
    """A cluster is given by one of its tasks. Selecting one ends a zoom into another."""
    values = visitor().values
    values["task"], values["cluster"] = (() if n is None else (n,) for n in (task, cluster))
    if cluster is not None:
        values["cluster_zoom"] = ()


def select_clicked(click: Click) -> None:
    """A click on a band zooms into it too, as in every heatmap."""
    if click.kind in ("task", "cell"):
        select(task=click.row)
    elif click.kind in ("cluster", "band"):
        select(cluster=click.row)
    if click.kind == "band":
        visitor().values["cluster_zoom"] = (click.row,)


def search(shown: ClusterViews) -> None:
    """One list of the clusters and the tasks. A negative option stands for a cluster."""
    graph, firsts = shown.graph, np.unique(shown.graph.clusters, return_index=True)[1].tolist()
    labels = {
        -1 - cluster: f"{graph.titles[cluster]} (cluster of {size})"
        for cluster, size in enumerate(graph.sizes.tolist())
        if size > 1
    } | dict(enumerate(graph.names))

    def keep() -> None:
        if (chosen := st.session_state["task"]) is not None and chosen < 0:
            select(cluster=firsts[-1 - chosen])
        else:
            select(task=chosen)
            visitor().values["cluster_zoom"] = ()

    of_cluster = -1 - int(graph.clusters[shown.lit[0]]) if len(shown.lit) > 1 else None
    st.session_state["task"] = shown.lit[0] if len(shown.lit) == 1 else of_cluster
    spec = CONTROLS["task"]
    st.selectbox(
        spec.label, list(labels), None, labels.__getitem__, "task", spec.help, keep,
        placeholder=spec.label, label_visibility="collapsed", width=240,
    )  # fmt: skip


def selection_details(shown: ClusterViews) -> None:
    if not (lit := shown.lit):
        return
    members = shown.cluster_with(lit[0])
    with st.container(horizontal=True, vertical_alignment="center", key="task_details"):
        cluster = int(shown.graph.clusters[lit[0]])
        if len(lit) == 1:
            text.notices(_describe_task(shown, lit[0]))
        else:
            names = _some_of([shown.graph.names[task] for task in members])
            text.notices(f"{_describe_cluster(shown, cluster)} Its tasks are {names}.")
        if 1 < len(members) < len(shown.graph.names) and members != shown.cluster_with(shown.zoom):
            zoom = partial(visitor().set, "cluster_zoom", (lit[0],))
            st.button("Zoom in", "zoom_cluster", "Fill every picture with this cluster.", zoom)
        st.button("Close", "close_task", "Select nothing.", select)
    if len(lit) > 1:
        show_drivers(shown.views, lit, f"the cluster “{shown.graph.titles[cluster]}”")


def _describe_cluster(shown: ClusterViews, cluster: int) -> str:
    verdict = shown.stability.in_words(cluster) if shown.stability else "not tested yet"
    return f"{shown.graph.titles[cluster]}: {verdict}."


def _describe_task(shown: ClusterViews, task: int) -> str:
    views, graph = shown.views, shown.graph
    fit, gains, names, ties = views.fit, views.gains, graph.names, graph.similarity[task]
    nearest = [other for other in np.argsort(-np.abs(ties)).tolist() if other != task]
    neighbours = ", ".join(f"{names[n]} ({fixed(ties[n])})" for n in nearest[:_NEIGHBOURS])
    cluster = graph.clusters[task]
    where = f"the cluster “{graph.titles[cluster]}”" if graph.sizes[cluster] > 1 else "no cluster"
    if (found := shown.stability) and found.is_reliable[cluster] and not found.reliable_tasks[task]:
        where += ", but may be there by chance"
    learner = fit.learners[task].replace("_", " ") if fit.learners else fit.method.upper()
    score = "It has no held-out score." * views.is_scored
    if gains and not np.isnan(gains.before[task]):
        part, metric = views.run.study.parts[-1], METRIC_NAMES[fit.experiment.metrics[task]]
        score = (
            f"Its {part} {metric} is {significant(gains.before[task])} without sharing and "
            f"{significant(gains.after[task])} with it."
        )
    similar = f" It is most similar to {neighbours}." * bool(neighbours)
    return f"{names[task]} is in {where}.{similar} Its model is {learner}. {score}"


def cluster_list(shown: ClusterViews) -> None:
    graph, stability = shown.graph, shown.stability
    kept = shown.views.run.study.tasks or range(len(graph.names))
    largest = np.argsort(-graph.sizes, kind="stable")[: np.sum(graph.sizes > 1)].tolist()
    for cluster in largest[:_MOST_LISTED]:
        members = np.flatnonzero(graph.clusters == cluster).tolist()
        holds = stability is not None and bool(stability.is_reliable[cluster])
        with st.container(horizontal=True, vertical_alignment="center", gap="small", wrap=False):
            words, colour = _describe_cluster(shown, cluster), graph.colours[cluster]
            _members_line(words, colour, holds, [graph.names[task] for task in members])
            if len(members) < len(graph.names):
                help = "Fit and explore this cluster's tasks alone. The export keeps all of them."
                focus = partial(visitor().focus_on, tuple(kept[task] for task in members))
                st.button("Only these", f"only_{cluster}", help, focus, size="small")
    if n_more := len(largest[_MOST_LISTED:]):
        text.caption(f"The search above finds the other {count(n_more, 'cluster')}.")
    if alone := np.flatnonzero(graph.task_colours < 0).tolist():
        _members_line("In no cluster:", -1, False, [graph.names[task] for task in alone])


def planted_members(clusters: Indices, names: list[str]) -> None:
    lines = (", ".join(np.array(names)[clusters == cluster]) for cluster in np.unique(clusters))
    text.caption(f"The generator planted these clusters: {' | '.join(lines)}")


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_MEMBERS} more" * (len(names) > _MOST_MEMBERS)
    return ", ".join(names[:_MOST_MEMBERS]) + more


def _members_line(title: str, colour: int, holds: bool, members: list[str]) -> None:
    mark = f'<span style="color:{cluster_colour(colour)}">{"●" if holds else "○"}</span>'
    st.html(
        f'<p class="mtlcore-members">{mark} <b>{escape(title)}</b> {escape(_some_of(members))}</p>'
    )
