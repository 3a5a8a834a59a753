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
from mtlcore.study.relations import pairs_with_hidden, why_no_pairs
from mtlcore.ui import text, waiting
from mtlcore.ui.components import chart
from mtlcore.ui.jobs import SHORT, Kind
from mtlcore.ui.state import visitor
from mtlcore.ui.zooming import way_back, zoom_hint, zoom_or_choose_pair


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


def measured_pairs(views: Views, revision: str) -> None:
    """Beside Φ: how the measurements relate, and the chosen pair or the strongest in words."""
    dataset = views.run.dataset
    if reason := why_no_pairs(dataset):
        text.caption(f"{ABOUT_PHI} {reason}")
        return
    text.caption(ABOUT_PHI * (not views.why_measurements))
    # The joint model takes some seconds, and no slider changes it.
    pairs = waiting.result(
        Kind("Relating the measurements", SHORT),
        views.fit.experiment.key,
        views.run,
        lambda run: pairs_with_hidden(run.work, run.experiment()),
        "Working out how the measurements relate…",
    )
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
