"""A chosen pair of tasks, and how the measurements of all pairs relate."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from mtlcore.base.wording import fixed
from mtlcore.fsic.criterion import MEASURE_NAMES, dependence
from mtlcore.plots.scatter import pair_figure
from mtlcore.plots.views import ABOUT_PHI, Views
from mtlcore.study.dependence import label_table
from mtlcore.study.relations import Pairs, pairs_with_hidden, why_no_pairs
from mtlcore.study.run import StudyRun
from mtlcore.ui import text, waiting
from mtlcore.ui.components import chart
from mtlcore.ui.jobs import SHORT, Kind
from mtlcore.ui.state import visitor
from mtlcore.ui.why_related import show_drivers
from mtlcore.ui.zooming import way_back, zoom_hint, zoom_or_choose_pair

_MOST_UNASKED = 100


def _chosen_pair(n_tasks: int) -> list[int]:
    tasks = list(visitor().values["pair"])
    return tasks if len(set(tasks)) == 2 == len(tasks) and max(tasks) < n_tasks else []


def pair_details(views: Views) -> None:
    tasks = views.run.dataset.tasks
    with st.container(key="pair_details"):
        if not (pair := _chosen_pair(len(tasks))):
            return
        if views.of_labels:
            before, after = label_table(views.fit.experiment)[:, pair], None
            before = before[~np.isnan(before).any(axis=1)]
        else:
            before, after = (fit.sample()[:, pair] for fit in (views.fit.unrefined(), views.fit))
        left, right = st.columns([2, 1], vertical_alignment="center")
        with left:
            x, y = (f"{tasks[task].scale} {tasks[task].name}".lstrip() for task in pair)
            title = "Measurements" if after is None else "Predictions, before and after"
            figure = pair_figure(before, (x, y), after, title=title)
            chart(figure, "pair", "The chosen pair of tasks", str(pair))
        with right:
            for measure, name in MEASURE_NAMES.items() if len(before) > 2 else ():
                values = [
                    dependence(each, measure)[0, 1] for each in (before, after) if each is not None
                ]
                st.markdown(f"{name[0].upper()}{name[1:]}: **{' → '.join(map(fixed, values))}**")
            st.button("Close", "close_pair", "Hide this.", partial(visitor().set, "pair", ()))
        show_drivers(views, pair, "this pair")


def _pairs_when_ready(views: Views) -> Pairs | None:
    """The joint model takes some seconds, and no slider changes it."""
    kind, key, run = Kind("Relating the measurements", SHORT), views.fit.experiment.key, views.run

    def relate(own: StudyRun) -> Pairs:
        return pairs_with_hidden(own.work, own.experiment())

    if len(run.dataset.tasks) <= _MOST_UNASKED:
        return waiting.result(kind, key, run, relate, "Working out how the measurements relate…")
    with (offer := st.empty()).container():
        help = "With this many outcomes it takes up to a minute, in the background."
        waiting.button("Split each correlation into its parts", "relate_measurements", help)
    if job := waiting.on_request(kind, key, run, relate, "relate_measurements"):
        offer.empty()
    return job.result if job and job.has_result else None


def measured_pairs(views: Views, revision: str) -> None:
    """Beside Φ: how the measurements relate, and the chosen pair or the strongest in words."""
    dataset = views.run.dataset
    if reason := why_no_pairs(dataset):
        text.caption(f"{ABOUT_PHI} {reason}")
        return
    text.caption(ABOUT_PHI * (not views.why_measurements))
    pairs = _pairs_when_ready(views)
    if pairs is None:
        return
    views, pair = replace(views, known_pairs=pairs), _chosen_pair(len(dataset.tasks))
    words = views.pairs.describe(*pair) if pair else views.pairs.describe_strongest()
    text.notices(words)
    way_back("pairs_zoom", bands := views.fsic_bands("pairs_zoom"))
    on_click = partial(zoom_or_choose_pair, "pairs_zoom", bands)
    chart(views.pair_matrices(), "pairs", "How the measurements relate", revision, on_click)
    text.caption(zoom_hint(bands) + views.pairs_note())
    if linked := views.linked_pairs():
        chart(
            linked[0], "linked_pairs", "How they relate over subjects or time", revision, on_click
        )
        text.caption(linked[1])
