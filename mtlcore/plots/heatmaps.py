"""Matrices as heatmaps, with each task's gain in line with its row."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.wording import significant
from mtlcore.models.joint.correlations import Aspect
from mtlcore.plots.gains import gain_axis, gain_bars
from mtlcore.plots.style import (
    DIVERGING,
    SEQUENTIAL,
    TINT,
    Spec,
    figure,
    heading,
    literal,
    markers,
    most_legible,
    name_axis,
    numbered,
    plot,
    shorten,
)
from mtlcore.structure.graph import cluster_order, cluster_tasks, strongest
from mtlcore.study.relations import ASPECTS, Pairs

_PANEL_GAP = 0.025
_MOST_WITH_NUMBERS = 6
_ROOM_FOR_MARK = 80


class GainPanel(NamedTuple):
    """A gain for every task, with the panel's heading and unit."""

    values: Floats
    title: str = "Gain"
    unit: str = ""


def legible_rows(
    similarity: Floats,
    names: Sequence[str],
    order: Indices | None = None,
    most: int | None = None,
    clusters: Indices | None = None,
) -> Indices:
    """The rows to draw, in cluster order: all that can be read, or each cluster's strongest."""
    similarity = np.nan_to_num(similarity)
    order = cluster_order(similarity) if order is None else order
    if len(order) <= (most := most or most_legible(names)):
        return order
    clusters = cluster_tasks(similarity) if clusters is None else clusters
    return order[np.isin(order, strongest(similarity, most, clusters))]


def dependence_figure(
    matrices: Mapping[str, Floats],
    names: Sequence[str],
    *,
    rows: Indices | None = None,
    threshold: float | None = None,
    gains: GainPanel | None = None,
    height: int = 460,
) -> go.Figure:
    """Draw FSIC matrices side by side, on one scale and with the diagonal masked.

    Parameters
    ----------
    matrices : dict of str to array-like of shape (n_tasks, n_tasks)
        Each panel's title and its Φ.
    names : sequence of str of length n_tasks
        The tasks' names.
    rows : array-like of shape (n_shown,), optional
        The positions of the tasks to draw, in order. By default they are in the first matrix's
        cluster order, and of too many to read, each cluster's strongest are drawn.
    threshold : float, optional
        The value λ2 / (2 λ1), to mark on the colour bar.
    gains : mtlcore.plots.heatmaps.GainPanel, optional
        Bars beside the rows, as `GainPanel(values, title, unit)` with a value for every task.
    height : int, default=460
        In pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A heatmap for each matrix, coloured from 0 to 1.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
    >>> refiner = mtlcore.FSICRefiner().fit(data.Y)
    >>> matrices = {"Φ before": refiner.initial_fsic_, "Φ after": refiner.fsic_}
    >>> figure = plots.dependence_figure(matrices, data.task_names)
    >>> [trace.z.shape for trace in figure.data]
    [(4, 4), (4, 4)]
    """
    matrices = {title: np.asarray(matrix) for title, matrix in matrices.items()}
    rows = legible_rows(next(iter(matrices.values())), names) if rows is None else rows
    ticks = {value: f"{value:g}" for value in (0, 0.25, 0.5, 0.75, 1)}
    if threshold is not None and 0 < threshold <= 1:
        ticks = {value: text for value, text in ticks.items() if abs(value - threshold) > 0.09}
        ticks[threshold] = f"↑ pulled<br><b>{significant(threshold, 2)}</b><br>↓ pushed"
    colours = colour_axis(
        SEQUENTIAL, 0, 1, tickvals=list(ticks), ticktext=list(ticks.values()), x=1, xpad=8
    )
    shown = {title: mask_diagonal(matrix[np.ix_(rows, rows)]) for title, matrix in matrices.items()}
    drawn = _square_panels(shown, names, rows, colours, gains, height)
    if threshold is not None:
        # With room for the mark even where there is none, nothing shifts as a slider brings it in.
        drawn.layout.margin.r = _ROOM_FOR_MARK
    return drawn


def matrix_figure(
    matrix: Floats,
    names: Sequence[str],
    *,
    title: str = "",
    rows: Indices | None = None,
    limit: float | None = None,
    gains: GainPanel | None = None,
    height: int = 460,
) -> go.Figure:
    """Draw a covariance, correlation or precision matrix.

    Parameters
    ----------
    matrix : array-like of shape (n, n)
        A matrix over tasks or over features.
    names : sequence of str of length n
        The names of its rows.
    title : str, default=""
        The heading.
    rows : array-like of shape (n_shown,), optional
        The positions of the rows to draw, in order. By default they are in cluster order, and of
        too many to read, each cluster's strongest are drawn.
    limit : float, optional
        The colours run from −limit to limit. By default it is the largest absolute value drawn.
    gains : mtlcore.plots.heatmaps.GainPanel, optional
        Bars beside the rows, as in `dependence_figure`.
    height : int, default=460
        In pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A heatmap.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
    >>> similarity = mtlcore.FETR().fit(data.X, data.Y).task_similarity_
    >>> figure = plots.matrix_figure(similarity, data.task_names, title="Cosines", limit=1)
    >>> figure.data[0].z.shape, figure.layout.coloraxis.cmin
    ((4, 4), -1)
    """
    matrix = np.asarray(matrix)
    rows = legible_rows(matrix / (np.abs(matrix).max() or 1), names) if rows is None else rows
    shown = matrix[np.ix_(rows, rows)]
    limit = limit or float(np.abs(shown).max()) or 1
    colours = colour_axis(DIVERGING, -limit, limit)
    return _square_panels({title: shown}, names, rows, colours, gains, height)


def pairs_figure(pairs: Pairs, rows: Indices, parts: Sequence[Aspect]) -> go.Figure:
    """The correlations beside these parts. A cross marks what cannot be told from zero."""
    cells = np.ix_(rows, rows)
    aspects = {name: each for name, each in pairs.aspects.items() if name in ("measured", *parts)}
    shown = {ASPECTS[name]: mask_diagonal(each.values[cells]) for name, each in aspects.items()}
    drawn = _square_panels(shown, pairs.names, rows, colour_axis(DIVERGING, -1, 1), None, 420)
    names, counts = [literal(pairs.names[row]) for row in rows], pairs.n[cells].tolist()
    hover = [
        [f"{first}<br>{names[j]}<br>Rows with both: {n:,}" for j, n in enumerate(counts[i])]
        for i, first in enumerate(names)
    ]
    has_numbers, is_roomy = len(rows) <= _MOST_WITH_NUMBERS, len(rows) <= 16
    drawn.update_traces(text=hover, hovertemplate="%{text}<br><b>%{z:.2f}</b><extra></extra>")
    drawn.update_traces(texttemplate="%{z:.2f}" if has_numbers else None)
    line = {"color": "#555", "width": 1 if is_roomy else 0.6}
    cross = {"symbol": "x-thin", "size": 6 if is_roomy else 3, "line": line}
    for number, (name, relation) in enumerate(aspects.items(), start=1):
        y, x = np.nonzero(~np.isnan(shown[ASPECTS[name]]) & ~relation.is_clear[cells])
        crosses = markers(x, y + 0.3 * has_numbers, cross, hoverinfo="skip")
        drawn.add_trace(crosses | {"xaxis": numbered("x", number)})
    # Darker than the middle of the scale, so that a blank is not taken for zero.
    return drawn.update_layout(plot_bgcolor="rgba(128,128,128,0.35)")


def weights_figure(
    weights: Floats,
    feature_names: Sequence[str],
    task_names: Sequence[str],
    *,
    limit: float | None = None,
    height: int = 400,
) -> go.Figure:
    """Draw the weights W, with a row for each feature and a column for each task.

    Parameters
    ----------
    weights : array-like of shape (n_features, n_tasks)
        Such as `FETR.weights_`.
    feature_names : sequence of str of length n_features
        The features' names.
    task_names : sequence of str of length n_tasks
        The tasks' names.
    limit : float, optional
        The colours run from −limit to limit. By default it is the largest absolute weight.
    height : int, default=400
        In pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A heatmap.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
    >>> weights = mtlcore.FETR().fit(data.X, data.Y).weights_
    >>> plots.weights_figure(weights, list(data.X), data.task_names).data[0].z.shape
    (6, 4)
    """
    weights = np.asarray(weights)
    limit = limit or float(np.abs(weights).max()) or 1
    cells = heatmap(weights, feature_names, task_names)
    axes = name_axis(task_names, vertical=False), name_axis(feature_names, vertical=True)
    colours = colour_axis(DIVERGING, -limit, limit)
    return plot([cells], "Weights W", *axes, height, coloraxis=colours)


def _square_panels(
    matrices: Mapping[str, Floats],
    all_names: Sequence[str],
    rows: Indices,
    colours: Spec,
    gains: GainPanel | None,
    height: int,
) -> go.Figure:
    names = [all_names[row] for row in rows]
    traces = [heatmap(matrix, names, names) for matrix in matrices.values()]
    crowded = len(matrices) > 2 and len(names) > 8
    narrow = {"tickangle": -90, "tickfont": {"size": 10}, "showticklabels": len(names) <= 16}
    axes = [name_axis(names, vertical=False) | (narrow if crowded else {}) for _ in matrices]
    titles, widths = [literal(title) for title in matrices], [1.0] * len(matrices)
    if gains is not None:
        traces.append(gain_bars(gains.values[rows], names))
        axes.append(gain_axis(gains.values[rows], gains.unit))
        titles.append(gains.title)
        widths.append(0.4)

    edges = np.cumsum([0, *widths]) / sum(widths) * (1 + _PANEL_GAP)
    layout: Spec = {"yaxis": name_axis(names, vertical=True), "coloraxis": colours}
    for number, (trace, x_axis) in enumerate(zip(traces, axes, strict=True), start=1):
        trace["xaxis"] = numbered("x", number)
        domain = [edges[number - 1], min(edges[number] - _PANEL_GAP, 1)]
        layout[numbered("xaxis", number)] = x_axis | {"domain": domain, "anchor": "y"}
    annotations = [heading(title, number) for number, title in enumerate(titles, start=1)]
    return figure(traces, height, annotations=annotations, plot_bgcolor=TINT, **layout)


def heatmap(matrix: Floats, row_names: Sequence[str], column_names: Sequence[str]) -> Spec:
    gap = 1 if max(matrix.shape) <= 32 else 0
    trace: Spec = {
        "type": "heatmap",
        "z": np.ascontiguousarray(matrix, dtype=np.float32),
        "coloraxis": "coloraxis",
        "xgap": gap,
        "ygap": gap,
        "hoverongaps": False,
        "hovertemplate": "%{y}<br>%{x}<br><b>%{z:.3~r}</b><extra></extra>",
    }
    if max(matrix.shape) <= _MOST_WITH_NUMBERS:
        # Rounding error would be written out with all its zeros.
        largest = np.abs(np.nan_to_num(matrix)).max()
        is_noise = np.abs(matrix) < 1e-4 * largest
        template = "%{z:.2f}" if 0.1 <= largest < 10 else "%{z:.2~r}"
        trace |= {"z": np.where(is_noise, 0, trace["z"]), "texttemplate": template}
    if matrix.size <= 5000 and any(shorten(name) != name for name in (*row_names, *column_names)):
        columns = [literal(name) for name in column_names]
        trace["text"] = [[f"{literal(row)}<br>{column}" for column in columns] for row in row_names]
        trace["hovertemplate"] = "%{text}<br><b>%{z:.3~r}</b><extra></extra>"
    return trace


def colour_axis(scale: object, low: float, high: float, **ticks: object) -> Spec:
    bar = {"thickness": 10, "outlinewidth": 0, "ypad": 0, "xpad": 4, "tickfont": {"size": 11}}
    return {"colorscale": scale, "cmin": low, "cmax": high, "colorbar": bar | ticks}


def mask_diagonal(matrix: Floats) -> Floats:
    return np.where(np.eye(len(matrix), dtype=bool), np.nan, matrix)
