"""Details of tasks: their measurements, a chosen pair or task, and each cluster's members."""

from dataclasses import replace
from functools import partial
from html import escape

import numpy as np
import streamlit as st

from mtlcore.base.arrays import Indices
from mtlcore.base.wording import fixed, significant
from mtlcore.fsic.criterion import MEASURE_NAMES, dependence
from mtlcore.plots.embedding import cluster_colour
from mtlcore.plots.scatter import pair_figure
from mtlcore.plots.style import GREY
from mtlcore.plots.views import ABOUT_PHI, Views
from mtlcore.study.clusters import Stability
from mtlcore.study.dependence import label_table
from mtlcore.study.relations import pairs_with_hidden, why_no_pairs
from mtlcore.ui import text, waiting
from mtlcore.ui.components import Click, chart, reveal
from mtlcore.ui.jobs import SHORT, Kind
from mtlcore.ui.state import visitor
from mtlcore.validation.gains import METRIC_NAMES

_MOST_BUTTONS = 20
_MOST_MEMBERS = 70
_NEIGHBOURS = 3


def choose_pair(rows: Indices, click: Click) -> None:
    row, column = click
    if column is not None and row != column and max(row, column) < len(rows):
        visitor().values["pair"] = int(rows[column]), int(rows[row])
        reveal("pair_details")


def choose_task(click: Click) -> None:
    visitor().values["task"] = (click.row,)
    reveal("task_details")


def _chosen(key: str, length: int, n_tasks: int) -> list[int]:
    tasks = list(visitor().values[key])
    return tasks if len(set(tasks)) == length == len(tasks) and max(tasks) < n_tasks else []


def _close_button(key: str) -> None:
    st.button("Close", f"close_{key}", "Hide this.", partial(visitor().set, key, ()))


def pair_details(views: Views) -> None:
    tasks = views.run.dataset.tasks
    with st.container(key="pair_details"):
        if not (pair := _chosen("pair", 2, len(tasks))):
            return
        if views.of_labels:
            before, after = label_table(views.fit.experiment)[:, pair], None
            before = before[~np.isnan(before).any(axis=1)]
        else:
            before, after = (fit.sample()[:, pair] for fit in (views.fit.unrefined(), views.fit))
        left, right = st.columns([2, 1], vertical_alignment="center")
        with left:
            x, y = (f"{tasks[task].scale} {tasks[task].name}".lstrip() for task in pair)
            title = "Labels" if after is None else "Predictions, before and after"
            figure = pair_figure(before, (x, y), after, title=title)
            chart(figure, "pair", "The chosen pair of tasks", str(pair))
        with right:
            for measure, name in MEASURE_NAMES.items() if len(before) > 2 else ():
                values = [
                    dependence(each, measure)[0, 1] for each in (before, after) if each is not None
                ]
                st.markdown(f"{name[0].upper()}{name[1:]}: **{' → '.join(map(fixed, values))}**")
            _close_button("pair")


def measured_pairs(views: Views, revision: str) -> None:
    """Beside Φ: how the measurements relate, and the chosen pair or the strongest in words."""
    dataset = views.run.dataset
    if reason := why_no_pairs(dataset):
        text.caption(f"{ABOUT_PHI} {reason}")
        return
    # The joint model takes some seconds, and no slider changes it.
    pairs = waiting.result(
        Kind("Relating the measurements", SHORT),
        views.fit.experiment.key,
        views.run,
        lambda run: pairs_with_hidden(run.work, run.experiment()),
        f"{ABOUT_PHI} Working out how those relate…",
    )
    if pairs is None:
        return
    views, pair = replace(views, known_pairs=pairs), _chosen("pair", 2, len(dataset.tasks))
    words = views.pairs.describe(*pair) if pair else views.pairs.describe_strongest()
    text.notices(f"{ABOUT_PHI} {words}")
    on_click = partial(choose_pair, views.pair_rows())
    chart(views.pair_matrices(), "pairs", "How the measurements relate", revision, on_click)
    text.caption(views.pairs_note())
    if linked := views.linked_pairs():
        chart(
            linked[0], "linked_pairs", "How they relate over subjects or time", revision, on_click
        )
        text.caption(linked[1])


def task_details(views: Views, stability: Stability | None) -> None:
    fit, gains, graph, names = views.fit, views.gains, views.graph(), views.run.dataset.task_names
    with st.container(horizontal=True, vertical_alignment="center", key="task_details"):
        if not (chosen := _chosen("task", 1, len(names))):
            return
        task, ties = chosen[0], graph.similarity[chosen[0]]
        nearest = [other for other in np.argsort(-np.abs(ties)).tolist() if other != task]
        neighbours = ", ".join(
            f"{names[other]} ({fixed(ties[other])})" for other in nearest[:_NEIGHBOURS]
        )
        learner = fit.learners[task] if fit.learners else fit.method.upper()
        score = "It has no held-out score." * views.is_scored
        if gains and not np.isnan(gains.before[task]):
            part, metric = views.run.study.parts[-1], METRIC_NAMES[fit.experiment.metrics[task]]
            score = (
                f"{part.capitalize()} {metric}: {significant(gains.before[task])} unshared and "
                f"{significant(gains.after[task])} shared."
            )
        text.notices(
            f"{names[task]} is in {_title(graph.clusters[task], stability).lower()}. "
            f"Nearest: {neighbours or 'none'}. Learner: {learner.replace('_', ' ')}. {score}"
        )
        _close_button("task")


def _title(cluster: int, stability: Stability | None) -> str:
    return f"Cluster {cluster + 1}" + (f" ({stability.in_words(cluster)})" if stability else "")


def cluster_members(views: Views, stability: Stability | None) -> None:
    clusters, names = views.graph().clusters, views.run.dataset.task_names
    sizes, kept = np.bincount(clusters), views.run.study.tasks or range(len(names))
    numbers = np.flatnonzero(sizes > 1).tolist()
    for cluster in numbers:
        members = np.flatnonzero(clusters == cluster).tolist()
        holds = stability is None or stability.is_reliable[cluster]
        with st.container(horizontal=True, vertical_alignment="center", gap="small", wrap=False):
            colour = cluster_colour(cluster) if holds else None
            _members_line(_title(cluster, stability), colour, [names[task] for task in members])
            if len(members) < len(names) and len(numbers) <= _MOST_BUTTONS:
                help = "Explore this cluster's tasks alone. The export keeps all of them."
                focus = partial(visitor().focus_on, tuple(kept[task] for task in members))
                st.button("Only these", f"only_{cluster}", help, focus, size="small")
    if alone := np.flatnonzero(sizes == 1).tolist():
        lines = [f"{names[np.argmax(clusters == each)]} (cluster {each + 1})" for each in alone]
        _members_line("Each in a cluster of its own", None, lines)


def planted_members(clusters: Indices, names: list[str]) -> None:
    lines = (", ".join(np.array(names)[clusters == cluster]) for cluster in np.unique(clusters))
    text.caption(f"Planted: {' | '.join(lines)}")


def _members_line(title: str, colour: str | None, members: list[str]) -> None:
    more = f" and {len(members) - _MOST_MEMBERS} more" * (len(members) > _MOST_MEMBERS)
    mark = "■" if colour else "○"
    st.html(
        f'<p class="mtlcore-members"><span style="color:{colour or GREY}">{mark}</span> '
        f"<b>{title}:</b> {escape(', '.join(members[:_MOST_MEMBERS]))}{more}</p>"
    )
