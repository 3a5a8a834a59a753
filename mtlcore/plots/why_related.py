"""The columns that drive some tasks together, and the pairs that a correlation misses.

Both are drawn in greys, since hues mean Φ, correlations and clusters on the same pages.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import sample_rows
from mtlcore.base.errors import DataError
from mtlcore.base.wording import fixed
from mtlcore.plots.style import (
    CLEAR,
    GREY,
    Spec,
    axis,
    figure,
    heading,
    literal,
    markers,
    name_axis,
    numbered,
    on_panel,
    panel_axes,
)
from mtlcore.study.curved_pairs import CurvedPairs
from mtlcore.study.dependence import measured
from mtlcore.study.drivers import Drivers
from mtlcore.study.run import StudyRun

MOST_DRAWN_COLUMNS, MOST_PANELS = 8, 6
_ROW_HEIGHT, _PANEL_HEIGHT, _GAP = 34, 260, 80
_ABREAST, _GUTTER, _MOST_POINTS = 3, 0.24, 500
_SHADE = "rgba(128,128,128,0.35)"


def drivers_figure(
    run: StudyRun, tasks: Iterable[str] | None = None, method: str = "fsic"
) -> go.Figure:
    """Draw how much each of some tasks relies on the columns that they share most.

    Parameters
    ----------
    run : `StudyRun`
        What `run_study` returned.
    tasks : list of str, optional
        The names of two or more tasks. By default they are the pair with the highest Φ.
    method : {"fsic", "fetr"}, default="fsic"
        The model, as in `StudyRun.drivers`.

    Returns
    -------
    plotly.graph_objects.Figure
        A row for each of the first 8 columns, with a point for each task and a bar for what the
        tasks share. The bar is filled where that is beyond chance.

    Raises
    ------
    DataError
        If there are no features, or they do not predict the tasks.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore.plots.why_related import drivers_figure
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=4, relatedness=1)
    >>> drivers_figure(mtlcore.run_study({}, data), ["t1", "t2"]).layout.yaxis.ticktext[:2]
    ('x1', 'x2')
    """
    if tasks is None:
        dataset, phi = run.for_pairs.dataset, measured(run.for_pairs.fit("independent"), "before")
        phi = np.where(dataset.task_columns[:, None] != dataset.task_columns, phi, -1)
        tasks = [dataset.task_names[each] for each in divmod(int(phi.argmax()), len(phi))]
    if not (found := run.drivers(tasks, method)).columns:
        raise DataError(found.finding)
    return draw_drivers(found)


def draw_drivers(found: Drivers) -> go.Figure:
    columns, is_pair = found.columns[:MOST_DRAWN_COLUMNS], len(found.tasks) == 2
    rows, traces = np.arange(len(columns)), list[Spec]()
    for is_shared, name in ((True, "shared beyond chance"), (False, "slight, or chance")):
        if len(own := rows[found.is_shared[rows] == is_shared]):
            bars = {"type": "bar", "orientation": "h", "x": found.shared[own].clip(0), "y": own}
            marker: Spec = {
                "color": _SHADE if is_shared else CLEAR,
                "line": {"color": GREY, "width": 1},
            }
            hover = [f"{literal(columns[i])}<br>shared: {fixed(found.shared[i])}" for i in own]
            traces.append(bars | _hover(hover) | {"marker": marker, "name": name, "width": 0.8})

    losses, margins = found.losses[rows].T, found.margins[rows].T
    heights = rows + np.linspace(-1, 1, len(losses))[:, None] * (0.18 if is_pair else 0.3)
    words = [
        [
            f"{literal(task)} without {literal(column)}<br>loses <b>{fixed(loss)}</b> of R² "
            f"({fixed(loss - margin)} to {fixed(loss + margin)})"
            for column, loss, margin in zip(columns, losses[at], margins[at], strict=True)
        ]
        for at, task in enumerate(found.tasks)
    ]
    if is_pair:
        names = _labels(found.tasks)
        for at, symbol in enumerate(("circle", "diamond-open")):
            marker = {"color": GREY, "size": 8, "symbol": symbol, "line": {"width": 2 * at}}
            interval = {"array": margins[at], "color": GREY, "thickness": 1, "width": 0}
            points = markers(losses[at], heights[at], marker, name=names[at], error_x=interval)
            traces.append(points | _hover(words[at]))
    else:
        marker = {"color": GREY, "size": 6 if len(losses) <= 50 else 4}
        points = markers(losses.ravel(), heights.ravel(), marker, name="one task")
        traces.append(points | _hover([each for line in words for each in line]))
    return figure(
        traces,
        _ROW_HEIGHT * len(rows) + 110,
        xaxis=axis("held-out R² lost by shuffling", zeroline=True),
        yaxis=name_axis(columns, vertical=True),
        barmode="overlay",
        showlegend=True,
    )


def _labels(names: Sequence[str]) -> list[str]:
    labels: list[str] = name_axis(names, vertical=True)["ticktext"]
    return labels


def _hover(words: list[str]) -> Spec:
    return {"hovertext": words, "hovertemplate": "%{hovertext}<extra></extra>"}


def curved_pairs_figure(run: StudyRun, of: str | None = None, start: int = 0) -> go.Figure:
    """Draw the pairs of tasks whose Φ is high while their correlation is low.

    Parameters
    ----------
    run : `StudyRun`
        What `run_study` returned.
    of : {"measurements", "predictions"}, optional
        What to compare, as in `StudyRun.curved_pairs`.
    start : int, default=0
        The row of that table at which to start, counted from 0.

    Returns
    -------
    plotly.graph_objects.Figure
        A scatter plot for each of up to 6 pairs, headed by its Φ and its correlation r.

    Raises
    ------
    DataError
        If there is no such pair.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore.plots.why_related import curved_pairs_figure
    >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, link="nonlinear", noise=0.2)
    >>> figure = curved_pairs_figure(mtlcore.run_study({}, data))
    >>> figure.layout.xaxis.title.text, figure.layout.yaxis.title.text
    ('t1', 't2')
    """
    if not (found := run.curved_pairs(of)).pairs:
        raise DataError(found.finding)
    if start not in range(len(found.pairs)):
        raise DataError(f"start must be from 0 to {len(found.pairs) - 1}, not {start!r}.")
    return draw_curved_pairs(found, range(start, len(found.pairs)))


def draw_curved_pairs(found: CurvedPairs, chosen: Sequence[int]) -> go.Figure:
    pairs = [found.pairs[each] for each in chosen[:MOST_PANELS]]
    n_columns = min(max(len(pairs), 2), _ABREAST)
    n_rows = -(-len(pairs) // n_columns)
    height = n_rows * _PANEL_HEIGHT
    traces: list[Spec] = []
    layout: Spec = {"annotations": []}
    for number, pair in enumerate(pairs, 1):
        points, names = found.points(pair), [found.names[task] for task in pair[:2]]
        x, y = points[sample_rows(len(points), _MOST_POINTS)].T.copy()
        marker = {"color": GREY, "size": 4, "opacity": 0.7}
        hover = "%{meta[0]}: %{x:.3~r}<br>%{meta[1]}: %{y:.3~r}<extra></extra>"
        trace = markers(x, y, marker, hovertemplate=hover, meta=list(map(literal, names)))
        traces += on_panel(number, [trace])
        row, column = divmod(number - 1, n_columns)
        across = [
            column / (n_columns - _GUTTER),
            1 - (n_columns - 1 - column) / (n_columns - _GUTTER),
        ]
        top = 1 - row * _PANEL_HEIGHT / (height - _GAP)
        up = [max(top - (_PANEL_HEIGHT - _GAP) / (height - _GAP), 0), top]
        x_name, y_name = (
            f"{found.scales[task]} {label}".lstrip()
            for task, label in zip(pair[:2], _labels(names), strict=True)
        )
        layout |= panel_axes(
            number, axis(x_name, domain=across, nticks=5), axis(y_name, domain=up, nticks=5)
        )
        title = heading(f"Φ = {fixed(pair.phi)}, r = {fixed(pair.correlation)}", number)
        layout["annotations"].append(title | {"yref": f"{numbered('y', number)} domain"})
    return figure(traces, height, **layout)
