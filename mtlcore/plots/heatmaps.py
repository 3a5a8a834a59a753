"""Matrices as heatmaps, with each task's gain in line with its row."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.wording import significant
from mtlcore.models.joint.correlations import Aspect
from mtlcore.plots.bands import blocks, rows_layout
from mtlcore.plots.gains import gain_axis, gain_bars
from mtlcore.plots.style import (
    DIVERGING,
    GREY,
    SEQUENTIAL,
    TINT,
    Spec,
    figure,
    heading,
    literal,
    markers,
    name_axis,
    numbered,
    shorten,
)
from mtlcore.structure.bands import MOST_NAMED, Bands
from mtlcore.study.relations import ASPECTS, Pairs

# As shares of the figure's width: between panels, and for a colour bar with its labels.
_PANEL_GAP, _BAR_ROOM = 0.02, 0.095
_MOST_WITH_NUMBERS = 6
_ROOM_FOR_MARK = 80
# Of all panels together.
_MOST_NAMED_COLUMNS = 60
# Neither Φ's colours nor those of correlations, which share its page.
_CHANGE = [[0, "#8E0152"], [0.25, "#DE77AE"], [0.5, "#F2F2F2"], [0.75, "#E8B23A"], [1, "#7F4F08"]]
_GREYS = [[0, "rgba(128,128,128,0.05)"], [1, "rgba(128,128,128,1)"]]


class Panel(NamedTuple):
    """One of several that share their rows. `width` is relative."""

    title: str
    trace: Spec
    x_axis: Spec
    width: float = 1.0


class GainPanel(NamedTuple):
    """A gain for every task, with the panel's heading and unit."""

    values: Floats
    title: str = "Gain"
    unit: str = ""


def dependence_figure(
    matrices: Mapping[str, Floats],
    names: Sequence[str],
    *,
    rows: Indices | Bands | None = None,
    threshold: float | None = None,
    gains: GainPanel | None = None,
    change: bool = False,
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
        The positions of the tasks to draw, in order. By default all are drawn, in the first
        matrix's cluster order and with a named band for each cluster.
    threshold : float, optional
        The value λ2 / (2 λ1), to mark on the colour bar.
    gains : mtlcore.plots.heatmaps.GainPanel, optional
        Bars beside the rows, as `GainPanel(values, title, unit)` with a value for every task.
    change : bool, default=False
        Whether each panel after the first shows its difference from the first, on a scale of cube
        roots so that small changes show.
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
    first = next(iter(matrices.values()))
    bands = _bands(rows, first, names)
    ticks = {value: f"{value:g}" for value in (0, 0.25, 0.5, 0.75, 1)}
    if threshold is not None and 0 < threshold <= 1:
        ticks = {value: text for value, text in ticks.items() if abs(value - threshold) > 0.09}
        ticks[threshold] = f"↑ pulled<br><b>{significant(threshold, 2)}</b><br>↓ pushed"
    scale = colour_axis(SEQUENTIAL, 0, 1, tickvals=list(ticks), ticktext=list(ticks.values()))
    if change:
        matrices = {title: m - first * (m is not first) for title, m in matrices.items()}
    panels = _squares({title: mask_diagonal(m) for title, m in matrices.items()}, names, bands)
    marks, scales = np.array([-1, -0.3, -0.03, 0, 0.03, 0.3, 1]), {"coloraxis": scale}
    for panel in panels[1:] if change else ():
        trace, template = panel.trace, "%{customdata:+.2~r}"
        trace |= {"coloraxis": "coloraxis2", "customdata": trace["z"], "z": np.cbrt(trace["z"])}
        trace["hovertemplate"] = trace["hovertemplate"].replace("%{z:.3~r}", template)
        trace["texttemplate"] = "%{customdata:.2f}" if "texttemplate" in trace else None
        words = [f"{mark:+g}".replace("-", "−") if mark else "0" for mark in marks]
        scales["coloraxis2"] = colour_axis(_CHANGE, -1, 1, tickvals=np.cbrt(marks), ticktext=words)
    drawn = side_by_side(panels, bands, names, gains, height, (), **scales)
    if threshold is not None and gains is None:
        # With room for the mark even where there is none, nothing shifts as a slider brings it in.
        drawn.layout.margin.r = _ROOM_FOR_MARK
    return drawn


def togetherness_figure(
    shares: Floats, names: Sequence[str], bands: Bands, lit: Sequence[int], height: int
) -> go.Figure:
    """In greys, since colours stand for the clusters."""
    panels = _squares({"Refits with both in one cluster": mask_diagonal(shares)}, names, bands)
    scale = colour_axis(_GREYS, 0, 1, tickvals=[0, 0.5, 1], ticktext=["0%", "50%", "100%"])
    return side_by_side(panels, bands, names, None, height, lit, coloraxis=scale)


def matrix_figure(
    matrix: Floats,
    names: Sequence[str],
    *,
    title: str = "",
    rows: Indices | Bands | None = None,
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
        The positions of the rows to draw, in order. By default all are drawn, in cluster order and
        with a named band for each cluster.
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
    bands = _bands(rows, matrix / (np.abs(matrix).max() or 1), names, 2)
    limit = limit or float(np.abs(matrix[np.ix_(bands.rows, bands.rows)]).max()) or 1
    panels, scale = _squares({title: matrix}, names, bands), colour_axis(DIVERGING, -limit, limit)
    return side_by_side(panels, bands, names, gains, height, coloraxis=scale)


def pairs_figure(pairs: Pairs, bands: Bands, parts: Sequence[Aspect]) -> go.Figure:
    """The correlations beside these parts.

    What cannot be told from zero has a cross or, where there is no room for those, is drawn as 0.
    """
    cells, n_rows = np.ix_(bands.rows, bands.rows), len(bands.rows)
    has_crosses, has_numbers = n_rows <= MOST_NAMED, n_rows <= _MOST_WITH_NUMBERS
    aspects = {name: each for name, each in pairs.aspects.items() if name in ("measured", *parts)}
    shown = {
        ASPECTS[name]: mask_diagonal(each.values * (each.is_clear | has_crosses))
        for name, each in aspects.items()
    }
    panels, scale = _squares(shown, pairs.names, bands), colour_axis(DIVERGING, -1, 1)
    drawn = side_by_side(panels, bands, pairs.names, None, 420, coloraxis=scale)
    # Darker than the middle of the scale, so that a blank is not taken for zero.
    drawn.update_layout(plot_bgcolor="rgba(128,128,128,0.35)")
    if not has_crosses:
        return drawn
    names, counts = [literal(pairs.names[row]) for row in bands.rows], pairs.n[cells].tolist()
    hover = [
        [f"{first}<br>{names[j]}<br>Rows with both: {n:,}" for j, n in enumerate(counts[i])]
        for i, first in enumerate(names)
    ]
    drawn.update_traces(text=hover, hovertemplate="%{text}<br><b>%{z:.2f}</b><extra></extra>")
    drawn.update_traces(texttemplate="%{z:.2f}" if has_numbers else None)
    line = {"color": "#555", "width": 1 if n_rows <= 16 else 0.6}
    cross = {"symbol": "x-thin", "size": 6 if n_rows <= 16 else 3, "line": line}
    for number, (name, relation) in enumerate(aspects.items(), start=1):
        y, x = np.nonzero((~np.isnan(shown[ASPECTS[name]]) & ~relation.is_clear)[cells])
        crosses = markers(x, y + 0.3 * has_numbers, cross, hoverinfo="skip")
        drawn.add_trace(crosses | {"xaxis": numbered("x", number)})
    return drawn


def weights_figure(
    weights: Floats,
    feature_names: Sequence[str],
    task_names: Sequence[str],
    *,
    rows: Indices | Bands | None = None,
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
    rows : array-like of shape (n_shown,), optional
        The positions of the features to draw, in order. By default, all as they come.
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
    bands = _bands(np.arange(len(weights)) if rows is None else rows, weights, feature_names)
    cells = heatmap(weights[bands.rows], [feature_names[row] for row in bands.rows], task_names)
    x_axis = name_axis(task_names, vertical=False, shown=len(task_names) <= _MOST_NAMED_COLUMNS)
    panels, scale = [Panel("Weights W", cells, x_axis)], colour_axis(DIVERGING, -limit, limit)
    return side_by_side(panels, bands, feature_names, None, height, coloraxis=scale)


def _bands(
    rows: Indices | Bands | None, similarity: Floats, names: Sequence[str], power: int = 1
) -> Bands:
    if rows is None:
        return Bands.of(similarity, names, power)
    return rows if isinstance(rows, Bands) else Bands(np.asarray(rows))


def _squares(matrices: Mapping[str, Floats], names: Sequence[str], bands: Bands) -> list[Panel]:
    """The rows' names serve for the columns too, where those have no room."""
    rows, panels = bands.rows, []
    shown, has_room = [names[row] for row in rows], len(rows) * len(matrices) <= _MOST_NAMED_COLUMNS
    x_axis = name_axis(shown, vertical=False, shown=has_room and bands.is_named)
    if len(matrices) > 2 and len(rows) > 8:
        x_axis["tickangle"] = -90
    for title, matrix in matrices.items():
        trace = heatmap(matrix[np.ix_(rows, rows)], shown, shown) | {"meta": "cell"}
        panels.append(Panel(literal(title), trace, x_axis))
    return panels


def side_by_side(
    panels: list[Panel],
    bands: Bands,
    names: Sequence[str],
    gains: GainPanel | None,
    height: int,
    lit: Sequence[int] = (),
    **scales: Spec,
) -> go.Figure:
    """Panels with the same rows. Each colour bar stands beside the last panel that uses it."""
    if gains is not None:
        values = gains.values[bands.rows]
        bars = gain_bars(values, [names[row] for row in bands.rows]) | {"meta": "task"}
        # A bar's direction tells its sign, and colours have other meanings here.
        bars["marker"] = {"color": GREY, "line": {"width": 0}}
        panels = [*panels, Panel(gains.title, bars, gain_axis(values, gains.unit), 0.4)]
    layout, edge = rows_layout(bands, names, height, lit), 0.0
    last_users = {panel.trace.get("coloraxis"): number for number, panel in enumerate(panels, 1)}
    with_bar = {last_users[name]: scale for name, scale in scales.items()}
    room = _BAR_ROOM * (1.6 if len(panels) < 3 else 1)
    gaps = [room if number in with_bar else _PANEL_GAP for number in range(1, len(panels))]
    unit = (1 - sum(gaps)) / sum(panel.width for panel in panels)
    for number, (panel, gap) in enumerate(zip(panels, [*gaps, 0], strict=True), start=1):
        domain, x = [edge, min(edge + unit * panel.width, 1)], numbered("x", number)
        edge, panel.trace["xaxis"] = domain[1] + gap, x
        layout[numbered("xaxis", number)] = panel.x_axis | {"domain": domain, "anchor": "y"}
        layout["annotations"].append(heading(panel.title, number))
        if number in with_bar:
            with_bar[number]["colorbar"]["x"] = domain[1]
        if panel.trace.get("meta") == "cell" and not bands.is_named:
            layout["shapes"].append(blocks(bands, x))
    layout |= scales
    return figure([panel.trace for panel in panels], plot_bgcolor=TINT, **layout)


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
