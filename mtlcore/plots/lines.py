"""Solvers' histories, and eigenvalues."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats
from mtlcore.base.wording import significant
from mtlcore.plots.style import (
    GREY,
    PALETTE,
    Spec,
    axis,
    figure,
    heading,
    on_panel,
    panel_axes,
    plot,
    rule,
)

_PANELS = {
    "Objective": {"objective": "objective"},
    "Residuals": {
        "primal_residual": "max |Φ − H|",
        "stationarity": "gradient",
        "residual": "gradient",
    },
    "Training loss": {"loss": "loss"},
    "ADMM's ρ": {"rho": "ρ"},
}

# These lines stand on pages where colours have other meanings.
_IN_GREY: tuple[Spec, ...] = (
    {},
    {"line": {"color": GREY, "dash": "dot"}, "marker": {"symbol": "circle-open", "size": 6}},
)

# Residuals can be exactly zero, which a log axis cannot show.
_SMALLEST_SHOWN = 1e-9


def convergence_figure(history: pd.DataFrame, *, height: int = 260) -> go.Figure:
    """Draw a solver's history.

    Parameters
    ----------
    history : DataFrame with a row for each iteration
        The `history_` of a fitted `FSICRefiner`, `FETR` or `FETRNetwork`.
    height : int, default=260
        In pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A panel for each that the history has: the objective, the residuals, a network's training
        loss, and ADMM's ρ.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
    >>> figure = plots.convergence_figure(mtlcore.FSICRefiner().fit(data.Y).history_)
    >>> [trace.name for trace in figure.data]
    ['objective', 'max |Φ − H|', 'gradient', 'ρ']
    """
    panels = {
        title: present
        for title, columns in _PANELS.items()
        if (present := {column: name for column, name in columns.items() if column in history})
    }
    traces: list[Spec] = []
    layout: Spec = {"annotations": [], "showlegend": any(len(c) > 1 for c in panels.values())}
    share = 1.1 / len(panels)
    for number, (title, columns) in enumerate(panels.items(), start=1):
        is_log = title != "Objective"
        for (column, name), look in zip(columns.items(), _IN_GREY, strict=False):
            values = history[column].to_numpy(dtype=float)
            trace = line(np.maximum(values, _SMALLEST_SHOWN) if is_log else values, name, GREY, 0)
            traces += on_panel(number, [trace | look | {"showlegend": len(columns) > 1}])
        x_axis = axis("iteration", domain=[(number - 1) * share, min(number * share - 0.1, 1)])
        y_axis = axis(type="log" if is_log else "linear", nticks=5, minorloglabels="none")
        layout |= panel_axes(number, x_axis, y_axis)
        layout["annotations"].append(heading(title, number))
    return figure(traces, height, **layout)


def eigenvalue_figure(eigenvalues: Floats, n_clusters: int, *, height: int = 240) -> go.Figure:
    """Draw a Laplacian's smallest eigenvalues, with the gap after the clusters marked.

    Parameters
    ----------
    eigenvalues : array-like of shape (n_tasks,)
        In ascending order. The first 20 are drawn, or `n_clusters` + 5 if that is more.
    n_clusters : int
        The number of eigenvalues before the mark.
    height : int, default=240
        In pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        The eigenvalues as points, and a dotted line in the gap.

    Examples
    --------
    >>> import numpy as np
    >>> from mtlcore import plots
    >>> figure = plots.eigenvalue_figure(np.array([0, 0.02, 0.8, 0.9]), n_clusters=2)
    >>> figure.layout.shapes[0].x0
    2.5
    """
    shown = np.asarray(eigenvalues)[: max(20, n_clusters + 5)]
    symbols = np.where(np.arange(len(shown)) < n_clusters, "circle", "circle-open").tolist()
    trace = line(shown, "eigenvalue", GREY, 1) | {
        "marker": {"color": GREY, "symbol": symbols, "size": 8}
    }
    gap = rule(x0=n_clusters + 0.5, x1=n_clusters + 0.5)
    x_axis = axis("smallest first", dtick=1 + len(shown) // 10, range=[0.4, len(shown) + 0.6])
    y_axis = axis(range=[-0.06, max(1.0, shown.max()) * 1.06])
    return plot([trace], "Laplacian eigenvalues", x_axis, y_axis, height, shapes=[gap])


def bounds_figure(
    eigenvalues: Mapping[str, Floats], lower: float, upper: float, *, height: int = 260
) -> go.Figure:
    """Draw the eigenvalues of FETR's precisions between their bounds.

    Parameters
    ----------
    eigenvalues : dict of str to array-like of shape (n,)
        Each precision matrix's name and its eigenvalues, in ascending order.
    lower, upper : float
        The bounds l and u, above 0.
    height : int, default=260
        In pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A line for each matrix on a log scale, and a dotted line at each bound.

    Examples
    --------
    >>> import numpy as np
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
    >>> model = mtlcore.FETR(lower=1, upper=50).fit(data.X, data.Y)
    >>> eigenvalues = {"Tasks": np.linalg.eigvalsh(model.task_precision_)}
    >>> plots.bounds_figure(eigenvalues, model.lower_, model.upper_).layout.yaxis.ticktext
    ('l = 1', 'u = 50')
    """
    traces = [
        line(np.asarray(values), name, colour, 1)
        for (name, values), colour in zip(eigenvalues.items(), PALETTE[2:], strict=False)
    ]
    low, high = np.log10([lower, upper])
    padding = 0.08 * (high - low) + 0.02
    limits, bounds = [low - padding, high + padding], [lower, upper]
    words = [f"l = {significant(lower)}", f"u = {significant(upper)}"]
    axes = axis("smallest first"), axis(type="log", range=limits, tickvals=bounds, ticktext=words)
    shapes = [rule(y0=bound, y1=bound) for bound in bounds]
    return plot(traces, "Precisions' eigenvalues", *axes, height, showlegend=True, shapes=shapes)


def curves_figure(
    curves: Mapping[str, tuple[Floats, Floats]],
    x_axis: Spec,
    y_axis: Spec,
    *,
    title: str,
    mark: float | None = None,
    height: int,
) -> go.Figure:
    """Named (x, y) curves, with a dotted line at x = `mark`."""
    styles = zip(curves.items(), PALETTE, ("solid", "dash", "dot", "dashdot"), strict=False)
    traces = [
        line(y, name, colour, 0) | {"x": x, "line": {"color": colour, "dash": dash}}
        for (name, (x, y)), colour, dash in styles
    ]
    shapes = [] if mark is None else [rule(x0=mark, x1=mark)]
    return plot(traces, title, x_axis, y_axis, height, showlegend=True, shapes=shapes)


def line(values: Floats, name: str, colour: str, first: int) -> Spec:
    return {
        "type": "scatter",
        "mode": "lines+markers" if len(values) <= 70 else "lines",
        "x": np.arange(first, first + len(values)),
        "y": values,
        "name": name,
        "line": {"color": colour, "width": 2},
        "marker": {"size": 5},
        "hovertemplate": "%{x}: %{y:.4~r}<extra>%{fullData.name}</extra>",
    }
