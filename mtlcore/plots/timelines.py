"""A subject's outcomes over time, with their measured points, fills and bands."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import is_date
from mtlcore.plots.style import (
    BLUE,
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
    short_names,
    shorten,
)
from mtlcore.study.run import StudyRun
from mtlcore.study.timelines import Timelines, timelines_of

MOST_PANELS, MOST_POINTS = 24, 10_000
_BAND, _LINE = "rgba(230,159,0,0.25)", "rgba(128,128,128,0.6)"
_PANEL_HEIGHT, _GAP, _FEW_POINTS = 190, 62, 60


def timeline_figure(run: StudyRun, subject: object = None) -> go.Figure:
    """Draw each outcome of one subject or series over time.

    Parameters
    ----------
    run : `StudyRun`
        What `run_study` returned, for data with subjects or a time.
    subject : str or number, optional
        The subject, as the table names it. By default it is the first.

    Returns
    -------
    plotly.graph_objects.Figure
        A panel for each of the first 24 outcomes, with the measured points, and each gap's
        prediction within its interval. Of a longer series it shows the last 10,000 rows.

    Raises
    ------
    DataError
        If the data has no subjects and no time, or no such subject.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> level = np.random.default_rng(0).normal(size=60).cumsum()
    >>> table = pd.DataFrame({"day": range(60), "level": level})
    >>> table.loc[20:29, "level"] = None
    >>> figure = plots.timeline_figure(mtlcore.run_study({}, table))
    >>> [trace.name for trace in figure.data if trace.showlegend]
    ['90% interval', 'filled', 'measured']
    """
    timelines = timelines_of(run)
    return draw_timeline(timelines, 0 if subject is None else timelines.position(subject))


def draw_timeline(timelines: Timelines, position: int) -> go.Figure:
    dataset, rows = timelines.dataset, timelines.rows(position)[-MOST_POINTS:]
    time, outputs = dataset.roles.time, dataset.task_set.outputs[:MOST_PANELS]
    x = dataset.table[time].to_numpy()[rows] if time else np.arange(1, len(rows) + 1)
    if dataset.roles.time_parts:
        x = np.asarray(dataset.times)[rows]
        x = pd.to_datetime(x, unit="D").round("s").to_numpy() if is_date(dataset.table[time]) else x
    x_title = literal(shorten(time, 40)) if time else "the subject's rows, in order"
    n_columns = 1 if len(outputs) < 3 or (len(rows) > 500 and len(outputs) < 9) else 2
    n_rows = -(-len(outputs) // n_columns)
    traces: list[Spec] = []
    layout: Spec = {"annotations": [], "margin": {"l": 8, "r": 8, "t": 60, "b": 0}}
    for number, name in enumerate(short_names([task.name for task in outputs], 40), 1):
        own = on_panel(number, _traces(timelines, rows, x, number - 1))
        traces += [each | {"showlegend": number == 1 and "name" in each} for each in own]
        row, column = divmod(number - 1, n_columns)
        top = 1 - row / n_rows
        across = [(column + 0.1 * column) / n_columns, (column + 0.9 + 0.1 * column) / n_columns]
        is_lowest = number > len(outputs) - n_columns
        x_axis = axis(x_title * is_lowest, domain=across if n_columns > 1 else [0, 1])
        y_axis = axis(domain=[top - (1 - _GAP / _PANEL_HEIGHT) / n_rows, top], nticks=5)
        layout |= panel_axes(number, x_axis | ({"matches": "x"} if number > 1 else {}), y_axis)
        place = {"yref": f"{numbered('y', number)} domain", "font": None}
        layout["annotations"].append(heading(literal(name), number) | place)
    height = max(n_rows * _PANEL_HEIGHT, 300) + 60
    return figure(traces, height, showlegend=True, legend=LEGEND_ON_TOP, **layout)


def _traces(timelines: Timelines, rows: Indices, x: Floats, output: int) -> list[Spec]:
    measured, filled = timelines.measured[rows, output], timelines.filled[rows, output]
    # The band and the line close on the measurements, so that a single gap shows too.
    lower, upper, line = (
        np.where(np.isnan(measured), each, measured)
        for each in (*timelines.ends[:, rows, output], filled)
    )
    has_ends = ~np.isnan(lower + upper)
    outline = (
        np.append(x[has_ends], x[has_ends][::-1]),
        np.append(lower[has_ends], upper[has_ends][::-1]),
    )
    band = {"fill": "toself", "fillcolor": _BAND, "line": {"width": 0}}
    plain = {"mode": "lines", "hoverinfo": "skip"}
    size, name = 7 if len(rows) <= _FEW_POINTS else 3, f"{100 * timelines.coverage:g}% interval"
    hover = "%{x}: %{y:.4~r}"
    return [
        {"x": outline[0], "y": outline[1], "name": name, "legendgroup": name} | plain | band,
        {"x": x, "y": line, "line": {"color": _LINE, "width": 1}} | plain,
        markers(
            x, filled, {"color": ORANGE, "size": size + 1, "symbol": "diamond"}, name="filled",
            legendgroup="filled", customdata=np.column_stack([lower, upper]),
            hovertemplate=hover + " (%{customdata[0]:.4~r} to %{customdata[1]:.4~r})",
        ),
        markers(
            x, measured, {"color": BLUE, "size": size}, name="measured", legendgroup="measured",
            hovertemplate=hover,
        ),
    ]  # fmt: skip
