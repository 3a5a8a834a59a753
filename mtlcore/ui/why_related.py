"""Why tasks are related: the columns that drive them, and the curves that a correlation misses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from mtlcore.plots.views import Views
from mtlcore.plots.why_related import (
    MOST_DRAWN_COLUMNS,
    MOST_PANELS,
    draw_curved_pairs,
    draw_drivers,
)
from mtlcore.study.curved_pairs import CurvedPairs, curved_measurements, curved_predictions
from mtlcore.study.dependence import why_no_labels
from mtlcore.study.drivers import drivers
from mtlcore.study.run import StudyRun
from mtlcore.ui import text, waiting
from mtlcore.ui.components import chart
from mtlcore.ui.jobs import SHORT, Kind

_DRIVERS = Kind("Finding the shared columns", SHORT)
_CURVES = Kind("Looking for curved pairs", SHORT)
_HEADINGS: dict[str, Any] = {
    "task": "Across", "other": "Up",
    "phi": st.column_config.NumberColumn("Φ", format="%.2f"),
    "correlation": st.column_config.NumberColumn("Correlation", format="%.2f"),
    "n": "Rows",
}  # fmt: skip


def show_drivers(views: Views, tasks: Sequence[int], subject: str) -> None:
    """The columns that drive two or more tasks, which `subject` names. A page may have one."""
    fit, chosen = views.fit.unrefined(), tuple(sorted(set(map(int, tasks))))
    with st.container(key="drivers", gap="xsmall"):
        if len(chosen) < 2:
            return
        key = fit.key, chosen
        found = waiting.result(
            _DRIVERS,
            key,
            views.run,
            lambda run: drivers(replace(fit, work=run.work), chosen),
            f"Finding the columns that drive {subject}…",
        )
        if found is None:
            return
        text.notices(found.finding)
        if not found.columns:
            text.caption(found.note)
            return
        chart(draw_drivers(found), "drivers", f"The columns that drive {subject}", str(hash(key)))
        marks = "Lines are 95% intervals, and a bar is the smaller of the two losses."
        if len(found.tasks) > 2:
            marks = "A bar is the mean loss of the half of the tasks that lose least."
        n_more = len(found.columns) - MOST_DRAWN_COLUMNS
        text.caption(
            f"Each point is the R² that a task loses when one column is shuffled. {marks} "
            + f"Columns that rank lower and are not drawn: {n_more}. " * (n_more > 0)
            + f"Correlated columns can share or hide their importance. {found.note}"
        )


def show_curved_pairs(views: Views) -> None:
    """The pairs that FSIC sees and a correlation misses, with their scatter plots and a table."""
    fit, of_labels = views.fit.unrefined(), why_no_labels(views.run.dataset) is None
    with st.container(key="curved_pairs", gap="xsmall"):
        if of_labels and not views.of_labels:
            help = "Search each task's own predictions for curves, in place of the measurements."
            of_labels = not st.toggle(
                "In the predictions", key="curved_predictions", help=help, persist_state="session"
            )

        def search(run: StudyRun) -> CurvedPairs:
            if of_labels:
                return curved_measurements(run.work, fit.experiment)
            return curved_predictions(replace(fit, work=run.work))

        key = fit.experiment.key if of_labels else fit.key
        found = waiting.result(_CURVES, key, views.run, search, "Looking for curved pairs…")
        if found is None:
            return
        text.notices(found.finding)
        plots = st.container()
        text.caption(
            "Φ here is grid FSIC at a narrow width, which sees more curves than the heatmap's. "
            + f"Tick up to {MOST_PANELS} rows to draw other pairs. "
            * (len(found.pairs) > MOST_PANELS)
            + found.note
        )
        if not found.pairs:
            return
        table = found.table()
        chosen = st.dataframe(
            table.assign(correlation=table["correlation"].round(2) + 0.0),  # No −0.
            # A selection is of positions, which mean nothing in another table.
            key=f"curved_table_{hash(key)}",
            height=min(250, 38 + 35 * len(found.pairs)),
            hide_index=True,
            column_config=_HEADINGS,
            column_order=list(_HEADINGS),
            on_select="rerun",
        )["selection"]["rows"]
        with plots:
            drawn = draw_curved_pairs(found, chosen or range(len(found.pairs)))
            chart(drawn, "curved", "The curved pairs", f"{hash(key)} {chosen}")
