"""The map of the tasks: a dot for each, and a named region for each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist, squareform

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.plots.callouts import Callout, place_callouts
from mtlcore.plots.style import (
    CLEAR,
    GREY,
    LINE_HEIGHT,
    LIT,
    LONGEST_TITLE,
    TINT,
    Spec,
    cluster_colour,
    figure,
    heading,
    literal,
    scatter,
    segments,
    short_names,
    translucent,
)
from mtlcore.structure.names import name_clusters

_NEIGHBOURS = 3
# Edges are drawn in bands of similarity, as (least, width, opacity): a trace has one style.
_EDGE_BANDS = ((0.1, 1, 0.25), (0.4, 1.5, 0.5), (0.7, 2.5, 0.7))
_LEAST_GAP_IN_3D = 0.3
# With more tasks than this in view, dots are smaller and only the clusters are named.
_MOST_BOLD, _MOST_NAMED = 40, 70
_MOST_LABELLED = 24
# A map smaller than this is not magnified to fill the frame: all its tasks are close.
_LEAST_EXTENT = 0.3
# In pixels.
_PADDING, _LEGEND_WIDTH = 11, 205
_AROUND = np.exp(2j * np.pi * np.arange(16) / 16).view(float).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class TaskMap:
    """What a map shows.

    Attributes
    ----------
    points : within ±1, from `fit_to_frame`.
    colours : for each task, its cluster's number among the colours, or −1 if it stands alone.
    reliable : for each task, whether its cluster holds; None if that was not checked.
    lit, zoom : the tasks that are selected, and those that fill the frame.
    """

    points: Floats
    names: Sequence[str]
    clusters: Indices
    titles: Sequence[str]
    colours: Indices
    similarity: Floats | None = None
    reliable: Mask | None = None
    lit: Sequence[int] = ()
    zoom: Sequence[int] = ()

    def largest_clusters(self) -> list[Indices]:
        """The members of each that has several."""
        sizes = np.bincount(self.clusters)
        order = np.argsort(-sizes, kind="stable")[: np.sum(sizes > 1)]
        return [np.flatnonzero(self.clusters == cluster) for cluster in order]

    def titles_of(self, clusters: Sequence[Indices]) -> list[str]:
        titles = [self.titles[self.clusters[members[0]]] for members in clusters]
        return short_names(titles, LONGEST_TITLE)

    def holds(self, members: Indices) -> bool:
        return self.reliable is not None and bool(self.reliable[members].any())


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

    In 2-D each cluster has a coloured region, named after the words that its tasks share.

    Parameters
    ----------
    embedding : array-like of shape (n_tasks, 2) or (n_tasks, 3)
        The tasks' places, as from `map_tasks` or `embed_tasks`.
    names : sequence of str of length n_tasks
        The tasks' names.
    clusters : array-like of shape (n_tasks,), optional
        Each task's cluster, from 0, which sets its colour.
    similarity : array-like of shape (n_tasks, n_tasks), optional
        Each task is joined to its three most similar, where the absolute value is at least 0.1. By
        default there are no edges.
    height : int, default=460
        In pixels.
    least_width : int, default=500
        The map's width in pixels for which the names are laid out, in 2-D.
    reliable : ndarray of bool of shape (n_tasks,), bool or None, default=True
        Whether each task's cluster holds. One that does not is hollow, in a dotted region. With
        None, for unchecked, all are.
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
    points, n_tasks = fit_to_frame(np.asarray(embedding), 0), len(names)
    clusters = np.arange(n_tasks) if clusters is None else np.asarray(clusters)
    clusters = np.unique(clusters, return_inverse=True)[1]
    similarity = None if similarity is None else np.abs(np.asarray(similarity))
    closeness = -squareform(pdist(points)) if similarity is None else similarity
    shown = TaskMap(
        points, names, clusters, name_clusters(names, clusters, closeness),
        np.where(np.bincount(clusters)[clusters] > 1, clusters, -1), similarity,
        None if reliable is None else np.broadcast_to(reliable, n_tasks),
        () if chosen is None else (chosen,),
    )  # fmt: skip
    return map_figure(shown, height, least_width)


def map_figure(shown: TaskMap, height: int, width: int, *, has_legend: bool = True) -> go.Figure:
    """Names are laid out for a map of this `width`. `assets/callouts.js` fits them to others."""
    points, lit = shown.points, list(shown.lit)
    in_3d = points.shape[1] == 3
    traces = [] if shown.similarity is None else _edges(points, np.abs(shown.similarity))
    if lit:
        size = (24 if len(lit) == 1 else 15) / (1 + in_3d)
        ring = {"symbol": "circle-open", "size": size, "color": LIT, "line": {"width": 1.5}}
        look = {"mode": "markers", "marker": ring, "hoverinfo": "skip"}
        traces.append(scatter(points[lit]) | look)
    traces.append(_described_dots(shown))
    notes = [heading("Map of the tasks (Laplacian embedding)") | {"xref": "paper"}]
    legend = _legend(shown) if has_legend else []
    layout: Spec = {"margin": {"r": _LEGEND_WIDTH if has_legend else 8}}
    if in_3d:
        wall = {"title": {"text": ""}, "showticklabels": False, "gridcolor": GREY}
        wall |= {"range": [-1.2, 1.2], "zeroline": False, "showspikes": False}
        scene = {f"{name}axis": wall for name in "xyz"} | {"aspectmode": "cube", "bgcolor": CLEAR}
        return figure(traces, height, scene=scene, annotations=notes + legend, **layout)
    size, ranges = np.array([width, height - 36]), _ranges(shown)
    for name, ends in zip(("xaxis", "yaxis"), ranges.T.tolist(), strict=True):
        layout[name] = {"visible": False, "range": ends}
    padding = _PADDING * np.ptp(ranges, axis=0) / size
    layout["shapes"] = [_region(shown, members, padding) for members in shown.largest_clusters()]
    notes += place_callouts(_callouts(shown, ranges), points, ranges, size)
    layout["meta"] = {"mostNamed": _MOST_NAMED}
    return figure(traces, height, plot_bgcolor=TINT, annotations=notes + legend, **layout)


def fit_to_frame(embedding: Floats, least_extent: float = _LEAST_EXTENT) -> Floats:
    """Bring the points within ±1, so that the frame holds still under a slider."""
    points = embedding - (embedding.max(axis=0) + embedding.min(axis=0)) / 2
    return points / (max(np.abs(points).max(), least_extent) or 1)


def _ranges(shown: TaskMap) -> Floats:
    """(2, 2): the lower left and the upper right corner, with room for names."""
    if not len(shown.zoom):
        return np.outer([-1, 1], (1.55, 1.2) if len(shown.names) <= _MOST_BOLD else (1.3, 1.12))
    points = shown.points[list(shown.zoom)]
    middle = (points.max(axis=0) + points.min(axis=0)) / 2
    return middle + np.outer([-1, 1], np.maximum(np.ptp(points, axis=0), 0.05) * (0.85, 0.65))


def dots(points: Floats, names: Sequence[str], colours: Indices, is_filled: Mask | bool) -> Spec:
    is_filled, in_3d = np.broadcast_to(is_filled, len(names)), points.shape[1] == 3
    marker = {
        "size": (12 if len(names) <= _MOST_BOLD else 7) / (1.6 if in_3d else 1),
        "color": [cluster_colour(each) for each in colours.tolist()],
        "symbol": np.where(is_filled, "circle", "circle-open").tolist(),
        "line": {"width": 0} if in_3d else {"width": np.where(is_filled, 0, 1.5)},
    }
    hover = {"hovertext": list(map(literal, names)), "hovertemplate": "%{hovertext}<extra></extra>"}
    return scatter(points) | {"mode": "markers", "marker": marker} | hover


def _described_dots(shown: TaskMap) -> Spec:
    points, is_filled = shown.points, False if shown.reliable is None else shown.reliable
    trace, labels = dots(points, shown.names, shown.colours, is_filled), short_names(shown.names)
    for task in np.flatnonzero(shown.colours >= 0):
        trace["hovertext"][task] += f"<br>Cluster: {literal(shown.titles[shown.clusters[task]])}"
    if points.shape[1] == 3 and len(points) <= _MOST_BOLD:
        # Of the tasks on one spot only the first is named.
        is_crowded = np.tril(squareform(pdist(points)) < _LEAST_GAP_IN_3D, -1).any(axis=1)
        labels, trace["mode"] = np.where(is_crowded, "", labels).tolist(), "markers+text"
    return trace | {"text": list(map(literal, labels)), "meta": "dot"}


def _region(shown: TaskMap, members: Indices, padding: Floats) -> Spec:
    padded = (shown.points[members, None] + _AROUND * padding).reshape(-1, 2)
    outline = "L".join(f"{x:.4f},{y:.4f}" for x, y in padded[ConvexHull(padded).vertices].tolist())
    colour, holds = cluster_colour(shown.colours[members[0]]), shown.holds(members)
    return {
        "type": "path",
        "path": f"M{outline}Z",
        "layer": "below",
        "fillcolor": translucent(colour, 0.2 if holds else 0.08),
        "line": {"color": colour, "width": 1, "dash": "solid" if holds else "dot"},
    }


def _callouts(shown: TaskMap, ranges: Floats) -> list[Callout]:
    """In the order in which they get a place: a lit task, the clusters, then the other tasks."""
    points, labels = shown.points, short_names(shown.names)
    in_view = ((ranges[0] <= points) & (points <= ranges[1])).all(axis=1)
    clusters = [each for each in shown.largest_clusters()[:_MOST_LABELLED] if in_view[each].any()]
    # The smallest of a large map are left to the legend, or their names would cover the others.
    clusters = [each for each in clusters if len(each) >= in_view.sum() / 100]
    titles = shown.titles_of(clusters)
    of_clusters = [
        Callout(
            np.median(points[members], axis=0),
            title,
            f"cluster {members[0]}",
            cluster_colour(shown.colours[members[0]]),
        )
        for members, title in zip(clusters, titles, strict=True)
    ]
    # Outlying tasks first: they are the ones that a reader asks about.
    order = np.argsort(-np.linalg.norm(points - np.median(points, axis=0), axis=1)).tolist()
    first = list(shown.lit) if len(shown.lit) == 1 else []
    if in_view.sum() > _MOST_NAMED:
        order = [task for task in order if task in shown.zoom][:_MOST_NAMED]
    tasks = [*first, *(task for task in order if in_view[task] and task not in first)]
    of_tasks = [Callout(points[task], labels[task], f"task {task}") for task in tasks]
    return [*of_tasks[: len(first)], *of_clusters, *of_tasks[len(first) :]]


def _legend(shown: TaskMap) -> list[Spec]:
    """As annotations: Plotly's own would need a trace for each cluster, and those come and go."""
    clusters, lines = shown.largest_clusters(), list[tuple[str, Spec]]()
    titles = shown.titles_of(clusters)
    for members, title in list(zip(clusters, titles, strict=True))[:_MOST_LABELLED]:
        colour, is_lit = cluster_colour(shown.colours[members[0]]), set(members) == set(shown.lit)
        mark = f'<span style="color:{colour}">{"●" if shown.holds(members) else "○"}</span>'
        look = {"name": f"cluster {members[0]}", "bordercolor": LIT if is_lit else None}
        lines.append((f"{mark} {literal(title)} ({len(members)})", look))
    if n_more := len(clusters[_MOST_LABELLED:]):
        lines.append((f"and {n_more} smaller clusters", {}))
    if n_alone := int(np.sum(shown.colours < 0)):
        lines.append((f'<span style="color:{GREY}">○</span> In no cluster ({n_alone})', {}))
    key = "Not yet tested" if shown.reliable is None else "● reliable   ○ not reliable"
    lines.append((key * bool(clusters), {"font": {"size": 11, "color": GREY}}))
    place = {"xref": "paper", "yref": "paper", "x": 1, "y": 1, "xanchor": "left", "xshift": 6}
    return [
        place
        | {"text": text, "yanchor": "middle", "yshift": -8 - number * (LINE_HEIGHT + 1)}
        | {"showarrow": False, "borderpad": 0, "captureevents": "name" in look}
        | look
        for number, (text, look) in enumerate(lines)
        if text
    ]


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
