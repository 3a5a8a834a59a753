"""Scatter plots: two tasks against each other, and predicted against observed."""

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats, sample_rows
from mtlcore.data.dataset import Dataset
from mtlcore.plots.style import (
    BLUE,
    GREY,
    LEGEND_ON_TOP,
    ORANGE,
    Spec,
    axis,
    figure,
    heading,
    literal,
    markers,
    numbered,
    on_panel,
    panel_axes,
    plot,
    segments,
    short_names,
)
from mtlcore.study.assessment import Assessment
from mtlcore.study.protocol import NEW_ROWS

CAPTION = (
    "Predicted against observed, on held-out labels. A perfect prediction lies on the line. For a "
    "yes/no task, each point is a fifth of the labels: their mean prediction against the share "
    "that were yes."
)

_MOST_PANELS = 16
_COLUMNS = 4
_MOST_POINTS, _MOST_PANEL_POINTS = 300, 250
_PANEL_HEIGHT, _GAP = 250, 70


def pair_figure(
    before: Floats,
    names: tuple[str, str],
    after: Floats | None = None,
    *,
    title: str = "",
    height: int = 360,
) -> go.Figure:
    """Draw two tasks' values against each other.

    Parameters
    ----------
    before : array-like of shape (n_rows, 2)
        The two tasks' values. A sample of at most 300 rows is drawn.
    names : tuple of two str
        The tasks' names, for the x axis and the y axis.
    after : array-like of shape (n_rows, 2), optional
        The refined values. Each point is joined to where refinement moved it.
    title : str, default=""
        The heading.
    height : int, default=360
        In pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A scatter plot.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
    >>> S = data.Y.to_numpy()
    >>> F = mtlcore.FSICRefiner().fit_transform(S)
    >>> figure = plots.pair_figure(S, ("t1", "t2"), after=F)
    >>> [trace.name for trace in figure.data if trace.name]
    ['before', 'after']
    """
    before, after = np.asarray(before), None if after is None else np.asarray(after)
    rows = sample_rows(len(before), _MOST_POINTS)
    if after is None:
        traces = [_points(before[rows], "values", GREY)]
    else:
        traces = [
            segments(before[rows], after[rows], "rgba(128,128,128,0.5)", 1, showlegend=False),
            _points(before[rows], "before", GREY, symbol="circle-open"),
            _points(after[rows], "after", GREY),
        ]
    x_axis, y_axis = (axis(literal(name)) for name in short_names(names, 40))
    return plot(traces, literal(title), x_axis, y_axis, height, showlegend=after is not None)


def _points(values: Floats, name: str, colour: str, symbol: str = "circle") -> Spec:
    x, y = np.ascontiguousarray(values.T)
    return markers(x, y, {"color": colour, "size": 5, "symbol": symbol}, name=name)


def panels(dataset: Dataset) -> list[range]:
    """The tasks, in as many figures as they need. Tasks of one quantity have one panel."""
    tasks = range(1 if dataset.is_one_quantity else len(dataset.tasks))
    return [tasks[start : start + _MOST_PANELS] for start in tasks[::_MOST_PANELS]]


def observed_figure(assessment: Assessment, tasks: range) -> go.Figure:
    dataset = assessment.fit.experiment.dataset
    names = short_names(dataset.roles.targets if dataset.is_one_quantity else dataset.task_names)
    n_columns = min(_COLUMNS, max(len(tasks), 3))
    n_rows = -(-len(tasks) // n_columns)
    traces: list[Spec] = []
    layout: Spec = {"annotations": [], "margin": {"l": 30, "r": 8, "t": 60, "b": 0}}
    for number, task in enumerate(tasks, 1):
        in_legend = {trace.get("name") for trace in traces}
        for trace in on_panel(number, _against_observed(assessment, task)):
            traces.append({"showlegend": trace.get("name") not in in_legend} | trace)
        row, column = divmod(number - 1, n_columns)
        across = [(column + 0.14) / n_columns, (column + 0.96) / n_columns]
        top = 1 - row / n_rows
        up = [top - (1 - _GAP / _PANEL_HEIGHT) / n_rows, top]
        scale: Spec = {"type": "log", "dtick": 1} if dataset.tasks[task].log else {"nticks": 5}
        x_axis = axis("observed", domain=across, automargin=False, **scale)
        y_axis = axis("" if column else "predicted", domain=up, automargin=False, **scale)
        layout |= panel_axes(number, x_axis, y_axis)
        place = {"yref": f"{numbered('y', number)} domain", "font": None}
        layout["annotations"].append(heading(literal(names[task]), number) | place)
    height = n_rows * _PANEL_HEIGHT + 60
    return figure(traces, height, showlegend=True, legend=LEGEND_ON_TOP, **layout)


def _against_observed(assessment: Assessment, task: int) -> list[Spec]:
    """The line of perfect predictions, and the task's held-out ones."""
    experiment, labels = assessment.fit.experiment, assessment.peers(task, completed=True)
    offset, is_binary = (
        experiment.targets.kind(task).warp.offset,
        experiment.dataset.tasks[task].binary,
    )
    name = "as a new row" if assessment.question == NEW_ROWS else f"for {assessment.question}"
    series = {name: ((labels.truth, labels.new_means), ORANGE)}
    if assessment.uses_row and assessment.has_gaps[task]:
        tried = labels.tried_as_gaps()
        series["as a gap"] = (tried.truth, tried.gap_means), BLUE
    shown = [_shown(*each, is_binary) for each, _ in series.values()]
    if offset and experiment.dataset.tasks[task].log:
        # 0 has no logarithm.
        least = labels.truth.min(initial=offset, where=labels.truth > 0)
        shown = [np.maximum(each, offset if (labels.truth <= 0).any() else least) for each in shown]
    ends = [np.hstack(shown).min(), np.hstack(shown).max()] if len(labels.truth) else []
    line = {"mode": "lines", "line": {"color": GREY, "width": 1}, "hoverinfo": "skip"}
    traces = [{"x": ends, "y": ends, "showlegend": False, **line}]
    hover = "observed %{x:.4~r}, predicted %{y:.4~r}<extra></extra>"
    for (name, (_, colour)), (x, y) in zip(series.items(), shown, strict=True):
        marker = {"color": colour, "size": 8 if is_binary else 4, "opacity": 0.6}
        traces.append(markers(x, y, marker, name=name, legendgroup=name, hovertemplate=hover))
    return traces


def _shown(truth: Floats, predicted: Floats, is_binary: bool) -> Floats:
    """(2, points): observed, and predicted."""
    pairs = np.array([truth, predicted])
    if is_binary and len(truth) >= 5:
        fifths = np.array_split(pairs[:, np.argsort(predicted, kind="stable")], 5, axis=1)
        return np.column_stack([each.mean(axis=1) for each in fifths])
    return pairs[:, sample_rows(len(truth), _MOST_PANEL_POINTS)]
