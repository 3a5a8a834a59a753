"""The tree of clusters, with each task's gain in line with its leaf."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from mtlcore.plots.heatmaps import GainPanel, Panel, side_by_side
from mtlcore.plots.style import GREY, axis, rule, segments
from mtlcore.structure.bands import Bands
from mtlcore.structure.tree import Tree

_TICKS = (1, 0.99, 0.95, 0.9, 0.7, 0.5, 0.3, 0.1, 0)


def tree_figure(
    tree: Tree,
    n_clusters: int,
    bands: Bands,
    names: Sequence[str],
    gains: GainPanel | None,
    *,
    lit: Sequence[int] = (),
    height: int = 460,
) -> go.Figure:
    """The `bands` have the rows in the tree's order: all of them, or one branch."""
    n_tasks = tree.n_tasks
    x, y = np.append(np.ones(n_tasks), 1 - tree.merges[:, 2]), np.full(2 * n_tasks - 1, np.nan)
    y[bands.rows] = np.arange(len(bands.rows))
    for node, pair in enumerate(tree.children, start=n_tasks):
        y[node] = y[pair].mean()
    merges = np.flatnonzero(np.isfinite(y[n_tasks:]))
    (left, right), joins = tree.children[merges].T, x[n_tasks + merges]
    corners = [(x[left], y[left]), (joins, y[left]), (joins, y[right]), (x[right], y[right])]
    points = [np.column_stack(each).astype(np.float32) for each in corners]
    lines = segments(np.vstack(points[:-1]), np.vstack(points[1:]), GREY, 1 + bands.is_named / 2)
    # On a scale of square roots, since most clusters join at a low similarity.
    lines["x"] = np.sqrt(lines["x"])
    # A branch fills the axis. The whole tree keeps one that no slider moves.
    last = 1 - 1.05 * (1 - np.sqrt(joins.min())) - 1e-3 if bands.path and len(joins) else -0.03
    ticks = (
        [each for each in _TICKS if np.sqrt(each) >= last][-4:] if bands.path else [1, 0.5, 0.1, 0]
    )
    x_axis = axis(
        "mean similarity where two branches join", range=[1, last], showgrid=False,
        tickvals=np.sqrt(ticks), ticktext=[f"{each:g}" for each in ticks], tickangle=0,
    )  # fmt: skip
    panel = Panel("The tree of clusters", lines, x_axis)
    drawn = side_by_side([panel], bands, names, gains, height, lit)
    ends = np.sqrt([1, *x[n_tasks:], 0])[n_tasks - n_clusters :][:2]
    level = rule(x0=ends.mean(), x1=ends.mean()) | {"yref": "y domain"}
    return drawn if bands.path else drawn.add_shape(level)
