"""Figures to act on: the groups' effects, what could go unmeasured, and what to measure next."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mtlcore.base.errors import count
from mtlcore.base.wording import fixed, significant
from mtlcore.plots.style import (
    BLUE,
    GREEN,
    GREY,
    LEGEND_ON_TOP,
    ORANGE,
    VERMILION,
    Spec,
    axis,
    literal,
    markers,
    name_axis,
    plot,
    rule,
    segments,
    shorten,
)
from mtlcore.study.effects import INTERCEPT, Effects
from mtlcore.study.measuring import Priorities, Redundancy

_MOST_GROUPS = 300
_MOST_POINTS = 400
_MOST_NAMED = 70
_WITH_LEGEND: Spec = {"showlegend": True, "legend": LEGEND_ON_TOP, "top": 60}
# The column of each kind of R², with its name and its marker.
_SERIES = {
    "r2_features": ("features alone", {"color": ORANGE, "symbol": "circle-open"}),
    "r2_with_others": ("with all other outcomes", {"color": BLUE}),
    "r2_from_kept": ("could stop: with those that are kept", {"color": GREEN, "symbol": "diamond"}),
}


def effects_figure(effects: Effects, term: str = INTERCEPT) -> go.Figure:
    """One term's effects in order, with their intervals; the intercepts beside the raw means."""
    table = effects.table()
    table = table[table["term"] == term]
    if term == INTERCEPT:
        table = table.assign(raw=effects.raw_means())
    order = f"{count(len(table), 'group')}, in order"
    if len(table) > _MOST_GROUPS:
        order = f"{_MOST_GROUPS} of the {len(table):,} groups, evenly spaced from first to last"
    table = _thinned(table.sort_values("estimate", kind="stable"), _MOST_GROUPS)
    names, size = table["task"].tolist(), _marker_size(len(table))
    table = table.assign(x=np.arange(len(table)), name=table["task"].map(literal))
    kinds = {
        "below the average": (table["upper"] < 0, VERMILION),
        "not clear of the average": ((table["lower"] <= 0) & (table["upper"] >= 0), GREY),
        "above the average": (table["lower"] > 0, BLUE),
    }
    traces: list[Spec] = []
    if term == INTERCEPT:
        marker = {"color": GREEN, "size": size, "symbol": "circle-open"}
        raw = "raw log-odds" if effects.own.linear.is_logistic else "raw mean"
        hover = [f"{each.name}<br>{raw} {significant(each.raw)}" for each in table.itertuples()]
        traces.append(_points(table["x"], table["raw"], raw, marker, hover))
    for name, (is_kind, colour) in kinds.items():
        own, marker = table[is_kind], {"color": colour, "size": size}
        lower, upper = (own[["x", end]].to_numpy(float) for end in ("lower", "upper"))
        bars = segments(lower, upper, colour, min(size / 3, 2), legendgroup=name, showlegend=False)
        hover = [
            f"{each.name}, {count(each.n, 'label')}<br><b>{significant(each.estimate)}</b> "
            f"({significant(each.lower)} to {significant(each.upper)})"
            for each in own.itertuples()
        ]
        traces += [bars, _points(own["x"], own["estimate"], name, marker, hover)]
    quantity = effects.scale + literal(shorten(effects.name))
    per = "" if term == INTERCEPT else f" per {literal(shorten(term))}"
    y_axis = axis(f"{quantity}{per}, against the average", zeroline=True)
    title = f"Each group's effect, with its {100 * effects.coverage:g}% interval"
    return plot(traces, title, _names_in_order(names, order), y_axis, height=440, **_WITH_LEGEND)


def redundancy_figure(redundancy: Redundancy) -> go.Figure:
    """Each task's held-out R² from the features, and how far other tasks lift it."""
    table = redundancy.table.sort_values("r2_with_others", ascending=False, kind="stable")
    names = table["task"].mask(table["scale"] == "log", "log " + table["task"]).tolist()
    x, size = np.arange(len(table)), _marker_size(len(table))
    heights = table[list(_SERIES)].clip(lower=-0.1)
    low, high = (np.column_stack([x, heights[each]]) for each in ("r2_features", "r2_with_others"))
    traces = [segments(low, high, GREY, 1, showlegend=False)]
    for column, (name, marker) in _SERIES.items():
        scores = zip(names, table[column], strict=True)
        hover = [f"{literal(task)}<br>R² {fixed(r2)}" for task, r2 in scores]
        traces.append(_points(x, heights[column], name, marker | {"size": size}, hover))
    level = rule(y0=redundancy.level, y1=redundancy.level)
    level["line"]["dash"] = "dash"
    x_axis = _names_in_order(names, f"{count(len(names), 'outcome')}, in order")
    title, y_axis = "How well each outcome is predicted", axis("held-out R²", range=[-0.15, 1.05])
    return plot(traces, title, x_axis, y_axis, height=420, shapes=[level], **_WITH_LEGEND)


def priorities_figure(priorities: Priorities) -> go.Figure:
    """The uncertainty that is left in the blanks, as the ranking is followed."""
    left = _thinned(pd.Series(1 - np.append(0, priorities.removed)), _MOST_POINTS)
    trace = {"x": left.index, "y": left, "mode": "lines", "line": {"color": BLUE}}
    trace["hovertemplate"] = "%{x:,} cells leave %{y:.0%}<extra></extra>"
    x_axis = axis("cells measured, in the order of the ranking", rangemode="tozero")
    y_axis = axis(range=[0, 1.02], tickformat=".0%")
    return plot([trace], "Uncertainty left in the blanks", x_axis, y_axis, height=340)


def _thinned(table: pd.DataFrame, most: int) -> pd.DataFrame:
    return table.iloc[np.linspace(0, len(table) - 1, min(len(table), most)).round().astype(int)]


def _marker_size(n_points: int) -> int:
    return 9 if n_points <= 40 else 7 if n_points <= 80 else 5 if n_points <= 150 else 3


def _names_in_order(names: list[str], title: str) -> Spec:
    """The names or, where they do not fit, a title."""
    if len(names) <= _MOST_NAMED:
        return name_axis(names, vertical=False, shown=True)
    title += ". Point at one for its name."
    return axis(title, showticklabels=False, showgrid=False, range=[-1, len(names)])


def _points(x: pd.Series, y: pd.Series, name: str, marker: Spec, hover: list[str]) -> Spec:
    words = {"hovertext": hover, "hovertemplate": "%{hovertext}<extra></extra>"}
    return markers(np.asarray(x), np.asarray(y), marker, name=name, legendgroup=name, **words)
