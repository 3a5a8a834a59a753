"""The graph of tasks, drawn at its Laplacian embedding."""

import itertools
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from scipy.spatial.distance import pdist, squareform

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.plots.style import (
    CLEAR,
    GREY,
    PALETTE,
    TINT,
    VERMILION,
    Spec,
    figure,
    heading,
    literal,
    scatter,
    segments,
    shorten,
)

_NEIGHBOURS = 3
# Edges are drawn in bands of similarity, as (least, width, opacity): a trace has one style.
_EDGE_BANDS = ((0.1, 1, 0.25), (0.4, 1.5, 0.5), (0.7, 2.5, 0.7))
_SYMBOLS = ("circle", "diamond", "square", "cross", "x")
_LEAST_GAP_IN_3D = 0.3
_MOST_BOLD = 40
# Of the two axes. The points lie within ±1, and the rest is room for their names.
_REACH = (1.6, 1.35)

# In pixels.
_LINE_HEIGHT = 15
_LETTER_WIDTH = 6.2
_MARKER_SIZE = 12
_MOST_NAMED = 70

# Places to try, nearest first: (to the left or right, distance sideways, lines up or down).
_PLACES = np.array(list(itertools.product((1, -1), (12, 24, 48, 72), range(-8, 9))))
_PLACES = _PLACES[np.argsort(np.hypot(_PLACES[:, 1], _PLACES[:, 2] * _LINE_HEIGHT), kind="stable")]


def cluster_colour(cluster: int) -> str:
    return PALETTE[cluster % len(PALETTE)]


def embedding_figure(
    embedding: Floats,
    names: Sequence[str],
    *,
    clusters: Indices | None = None,
    similarity: Floats | None = None,
    height: int = 460,
    least_width: int = 500,
    reliable: Mask | bool | None = True,
    chosen: int | None = None,
) -> go.Figure:
    """Draw tasks at their embedding, each joined to its most similar.

    Far tasks are drawn nearer than they are, so that one of them cannot squeeze the rest.

    Parameters
    ----------
    embedding : array-like of shape (n_tasks, 2) or (n_tasks, 3)
        The tasks' places, as from `embed_tasks`.
    names : sequence of str of length n_tasks
        The tasks' names.
    clusters : array-like of shape (n_tasks,), optional
        Each task's cluster, from 0, which sets its colour and, in 2-D, its symbol.
    similarity : array-like of shape (n_tasks, n_tasks), optional
        Each task is joined to its three most similar, where the absolute value is at least 0.1. By
        default there are no edges.
    height : int, default=460
        In pixels.
    least_width : int, default=500
        The width in pixels for which the names are laid out, in 2-D.
    reliable : ndarray of bool of shape (n_tasks,), bool or None, default=True
        Whether each task's cluster holds. One that does not is hollow and grey. With None, for
        unchecked, all are hollow.
    chosen : int, optional
        The position of a task to ring and name.

    Returns
    -------
    plotly.graph_objects.Figure
        A scatter plot in two or three dimensions.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> data, truth = mtlcore.make_tasks()
    >>> phi = mtlcore.fsic_matrix(data.Y)
    >>> places = mtlcore.embed_tasks(phi, n_components=3)
    >>> figure = plots.embedding_figure(places, data.task_names, clusters=truth.clusters)
    >>> figure.data[0].type, len(set(figure.data[0].marker.color))
    ('scatter3d', 3)
    """
    clusters = np.zeros(len(names), dtype=np.intp) if clusters is None else np.asarray(clusters)
    points = fit_to_frame(np.asarray(embedding))
    traces = [] if similarity is None else _edges(points, np.abs(np.asarray(similarity)))
    if chosen is not None:
        size = 24 / (points.shape[1] - 1)
        ring = {"symbol": "circle-open", "size": size, "color": VERMILION, "line": {"width": 2}}
        look = {"mode": "markers", "marker": ring, "hoverinfo": "skip"}
        traces.append(scatter(points[[chosen]]) | look)
    traces.append(nodes(points, names, clusters, reliable))
    title = heading("Laplacian embedding") | {"xref": "paper"}
    if points.shape[1] == 3:
        wall = {"title": {"text": ""}, "showticklabels": False, "gridcolor": GREY}
        wall |= {"range": [-1.2, 1.2], "zeroline": False, "showspikes": False}
        scene = {f"{name}axis": wall for name in "xyz"} | {"aspectmode": "cube", "bgcolor": CLEAR}
        return figure(traces, height, scene=scene, annotations=[title])
    x_axis, y_axis = ({"visible": False, "range": [-reach, reach]} for reach in _REACH)
    notes = [title, *_callouts(points, names, (least_width, height - 36), chosen)]
    return figure(traces, height, xaxis=x_axis, yaxis=y_axis, plot_bgcolor=TINT, annotations=notes)


def fit_to_frame(embedding: Floats) -> Floats:
    """Bring the points within ±1, so that the frame holds still under a slider.

    Far tasks are drawn nearer than they are, or one of them would squeeze the rest into a dot.
    """
    offsets = embedding - np.median(embedding, axis=0)
    radii = np.linalg.norm(offsets, axis=1, keepdims=True)
    typical = max(np.quantile(radii, 0.7), 1e-4 * radii.max(), 1e-12)
    points = offsets * np.arcsinh(radii / typical) / np.maximum(radii, 1e-12)
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    return points / (np.abs(points).max() or 1)


def nodes(
    points: Floats, names: Sequence[str], clusters: Indices, reliable: Mask | bool | None = True
) -> Spec:
    in_3d = points.shape[1] == 3
    holds = np.broadcast_to(reliable is None or reliable, len(names))
    is_filled = holds & (reliable is not None)
    symbols = [
        "circle" if in_3d or not own else _SYMBOLS[c % len(_SYMBOLS)]
        for c, own in zip(clusters, holds, strict=True)
    ]
    # In 3-D, of the tasks on one spot only the first is named.
    is_crowded = np.tril(squareform(pdist(points)) < _LEAST_GAP_IN_3D, -1).any(axis=1)
    return scatter(points) | {
        "mode": "markers+text" if in_3d else "markers",
        "text": [
            "" if crowded else literal(shorten(name))
            for name, crowded in zip(names, is_crowded, strict=True)
        ],
        "hovertext": [
            f"{literal(name)}<br>cluster {cluster + 1}" + ", not reliable" * (not own)
            for name, cluster, own in zip(names, clusters, holds, strict=True)
        ],
        "hovertemplate": "%{hovertext}<extra></extra>",
        "marker": {
            "size": (13 if len(names) <= _MOST_BOLD else 9) / (2 if in_3d else 1),
            "color": np.where(holds, [cluster_colour(each) for each in clusters], GREY).tolist(),
            "symbol": [
                each + "-open" * (not filled)
                for each, filled in zip(symbols, is_filled, strict=True)
            ],
            "line": {"width": 0} if in_3d else {"width": np.where(is_filled, 0, 1.5)},
        },
    }


def _edges(points: Floats, strength: Floats) -> list[Spec]:
    others = strength - 2 * np.eye(len(strength))
    is_near = np.zeros_like(others, dtype=bool)
    np.put_along_axis(is_near, np.argsort(-others, axis=1)[:, :_NEIGHBOURS], True, axis=1)
    starts, ends = np.nonzero(np.triu(is_near | is_near.T, 1))
    bands = np.digitize(strength[starts, ends], [least for least, _, _ in _EDGE_BANDS]) - 1
    traces, faintness = [], 1 if len(points) <= _MOST_BOLD else 0.45
    for band, (_, width, opacity) in enumerate(_EDGE_BANDS):
        first, second = points[starts[bands == band]], points[ends[bands == band]]
        colour = f"rgba(128,128,128,{opacity * faintness:.2f})"
        traces.append(segments(first, second, colour, width * faintness))
    return traces


def _callouts(
    points: Floats, names: Sequence[str], size: tuple[int, int], first: int | None
) -> list[Spec]:
    """The names that fit. A plot wider than `size`, in pixels, only spreads them further."""
    half_plot = np.array(size) / 2
    pixels = points / _REACH * half_plot
    centres, halves = pixels.copy(), np.full_like(pixels, _MARKER_SIZE / 2)
    sides, gaps, lines = _PLACES.T
    annotations = []
    # Outlying points first: they are the ones that a reader asks about.
    order = np.argsort(-np.linalg.norm(pixels - np.median(pixels, axis=0), axis=1)).tolist()
    for task in sorted(order, key=lambda each: each != first)[:_MOST_NAMED]:
        label = shorten(names[task])
        half = np.array([len(label) * _LETTER_WIDTH + 4, _LINE_HEIGHT - 0.1]) / 2
        places = pixels[task] + np.column_stack([sides * (gaps + half[0]), lines * _LINE_HEIGHT])
        overlaps = (np.abs(places[:, None] - centres) < half + halves).all(axis=2).any(axis=1)
        free = np.flatnonzero(~overlaps & (np.abs(places) + half < half_plot).all(axis=1))
        if len(free):
            centres, halves = np.vstack([centres, places[free[0]]]), np.vstack([halves, half])
            annotations.append(_callout(points[task], label, *_PLACES[free[0]]))
    return annotations


def _callout(point: Floats, label: str, side: int, gap: int, line: int) -> Spec:
    return {
        "x": point[0],
        "y": point[1],
        "text": literal(label),
        "ax": side * gap,
        "ay": -line * _LINE_HEIGHT,
        "xanchor": "left" if side > 0 else "right",
        "borderpad": 0,
        "arrowhead": 0,
        "arrowwidth": 0.6,
        "arrowcolor": "rgba(128,128,128,0.5)",
        "standoff": 6,
        "font": {"size": 11},
    }
