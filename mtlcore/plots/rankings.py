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
    figure,
    heading,
    literal,
    most_legible,
    name_axis,
    segments,
    shorten,
)
from mtlcore.study.effects import INTERCEPT, Effects
from mtlcore.study.relations import Priorities, Redundancy

_MOST_GROUPS = 300
_MOST_POINTS = 400
_MARGIN = {"l": 8, "r": 8, "t": 60, "b": 8}


def effects_figure(effects: Effects, term: str = INTERCEPT) -> go.Figure:
    """One term's effects in order, with their intervals; the intercepts beside the raw means."""
    table = effects.table()
    table = table[table["term"] == term]
    if term == INTERCEPT:
        table = table.assign(raw=effects.raw_means())
    title = f"{count(len(table), 'group')}, in order"
    if len(table) > _MOST_GROUPS:
        title = f"{_MOST_GROUPS} of the {len(table):,} groups, evenly spaced from first to last"
    table = _thinned(table.sort_values("estimate", kind="stable"), _MOST_GROUPS)
    names, size = table["task"].tolist(), _marker_size(len(table))
    table = table.assign(x=np.arange(len(table)))
    kinds = {
        "below the average": (table["upper"] < 0, VERMILION),
        "not clear of the average": ((table["lower"] <= 0) & (table["upper"] >= 0), GREY),
        "above the average": (table["lower"] > 0, BLUE),
    }
    traces: list[Spec] = []
    if term == INTERCEPT:
        marker = {"color": GREEN, "size": size, "symbol": "circle-open"}
        hover = [
            f"{literal(each.task)}<br>raw mean {significant(each.raw)}"
            for each in table.itertuples()
        ]
        traces.append(_points(table["x"], table["raw"], "raw mean", marker, hover))
    for name, (is_kind, colour) in kinds.items():
        own = table[is_kind]
        ends = (own[["x", end]].to_numpy(float) for end in ("lower", "upper"))
        line = {"color": colour, "width": min(size / 3, 2)}
        traces.append(segments(*ends) | {"line": line, "legendgroup": name, "showlegend": False})
        hover = [
            f"{literal(each.task)}, {count(each.n, 'label')}<br>"
            f"<b>{significant(each.estimate)}</b> "
            f"({significant(each.lower)} to {significant(each.upper)})"
            for each in own.itertuples()
        ]
        traces.append(
            _points(own["x"], own["estimate"], name, {"color": colour, "size": size}, hover)
        )
    quantity = "log " * effects.is_log + literal(shorten(effects.name))
    per = "" if term == INTERCEPT else f" per {literal(shorten(term))}"
    percent = f"{100 * effects.coverage:g}%"
    return figure(
        traces,
        height=440,
        xaxis=_names_in_order(names, title),
        yaxis=axis(f"{quantity}{per}, against the average", zeroline=True, zerolinecolor=GREY),
        annotations=[heading(f"Each group's effect, with its {percent} interval")],
        showlegend=True, legend=LEGEND_ON_TOP, margin=_MARGIN,
    )  # fmt: skip


def redundancy_figure(redundancy: Redundancy) -> go.Figure:
    """Each task's held-out R² from the features, and how far other tasks lift it."""
    table = redundancy.table.sort_values("r2_with_others", ascending=False, kind="stable")
    names = table["task"].mask(table["scale"] == "log", "log " + table["task"]).tolist()
    x, size = np.arange(len(table)), _marker_size(len(table))
    series = {
        "features alone": ("r2_features", {"color": ORANGE, "symbol": "circle-open"}),
        "with all other tasks": ("r2_with_others", {"color": BLUE}),
        "could stop: with the kept tasks": (
            "r2_from_kept",
            {"color": GREEN, "symbol": "diamond"},
        ),
    }
    heights = {column: table[column].clip(lower=-0.1) for column, _ in series.values()}
    ends = (np.column_stack([x, heights[each]]) for each in ("r2_features", "r2_with_others"))
    traces = [segments(*ends) | {"line": {"color": GREY, "width": 1}, "showlegend": False}]
    for name, (column, marker) in series.items():
        hover = [
            f"{literal(task)}<br>R² {fixed(r2)}"
            for task, r2 in zip(names, table[column], strict=True)
        ]
        traces.append(_points(x, heights[column], name, marker | {"size": size}, hover))
    level = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": redundancy.level}
    level |= {"y1": redundancy.level, "line": {"color": GREY, "dash": "dash", "width": 1}}
    return figure(
        traces,
        height=420,
        xaxis=_names_in_order(names, f"{count(len(names), 'task')}, in order"),
        yaxis=axis("held-out R²", range=[-0.15, 1.05]),
        shapes=[level],
        annotations=[heading("How well each task is predicted")],
        showlegend=True, legend=LEGEND_ON_TOP, margin=_MARGIN,
    )  # fmt: skip


def priorities_figure(priorities: Priorities) -> go.Figure:
    """The uncertainty that is left in the blanks, as the ranking is followed."""
    left = _thinned(pd.Series(1 - np.append(0, priorities.removed)), _MOST_POINTS)
    trace = {
        "x": left.index.to_numpy(), "y": left.to_numpy(), "mode": "lines", "line": {"color": BLUE},
        "hovertemplate": "%{x:,} cells leave %{y:.0%}<extra></extra>",
    }  # fmt: skip
    return figure(
        [trace],
        height=340,
        xaxis=axis("cells measured, in the order of the ranking", rangemode="tozero"),
        yaxis=axis(range=[0, 1.02], tickformat=".0%"),
        annotations=[heading("Uncertainty left in the blanks")],
    )


def _thinned(table: pd.DataFrame, most: int) -> pd.DataFrame:
    return table.iloc[np.linspace(0, len(table) - 1, min(len(table), most)).round().astype(int)]


def _marker_size(n_points: int) -> int:
    return 9 if n_points <= 40 else 7 if n_points <= 80 else 5 if n_points <= 150 else 3


def _names_in_order(names: list[str], title: str) -> Spec:
    """The names or, where they do not fit, a title."""
    if len(names) <= most_legible(names):
        return name_axis(names, vertical=False)
    limits = [-1, len(names)]
    return axis(
        f"{title}. Point at one for its name.", showticklabels=False, showgrid=False, range=limits
    )


def _points(x: pd.Series, y: pd.Series, name: str, marker: Spec, hover: list[str]) -> Spec:
    return {
        "x": np.asarray(x), "y": np.asarray(y), "mode": "markers", "marker": marker, "name": name,
        "legendgroup": name, "hovertext": hover, "hovertemplate": "%{hovertext}<extra></extra>",
    }  # fmt: skip
