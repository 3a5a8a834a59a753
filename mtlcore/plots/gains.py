"""Held-out gains: of each task, of each method, and over two settings."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.wording import signed
from mtlcore.models.methods import METHODS
from mtlcore.plots.style import (
    BLUE,
    DIVERGING,
    GREY,
    ORANGE,
    VERMILION,
    Spec,
    axis,
    literal,
    markers,
    name_axis,
    plot,
)
from mtlcore.study.sweeps import GainMap
from mtlcore.study.trials import Results
from mtlcore.validation.gains import Interval

_LARGEST_GAIN = 100
_KIND_COLOURS = {"unshared": GREY, "simple": ORANGE, "sharing": BLUE}
_KIND_NAMES = {GREY: "No sharing", ORANGE: "Simple sharing", BLUE: "Multi-task method"}
_SIGN_NAMES = {BLUE: "Gains", VERMILION: "Loses"}
_MOST_TASKS = 30
# It shows through the cells that have no colour. Being opaque, it suits either theme.
_PASSED_OVER = "#C4C4C4"


def gain_figure(
    gains: Floats,
    names: Sequence[str],
    *,
    rows: Indices | None = None,
    title: str = "Gain",
    unit: str = "",
    height: int = 460,
) -> go.Figure:
    """Draw each task's gain as a bar, with losses in another colour.

    Parameters
    ----------
    gains : array-like of shape (n_tasks,)
        Each task's gain, such as one method's in `Comparison.gains`. The axis suits percents, and
        reaches at least ±5.
    names : sequence of str of length n_tasks
        The tasks' names.
    rows : array-like of shape (n_shown,), optional
        The positions of the tasks to draw, in order. By default, all as they come.
    title : str, default="Gain"
        The heading.
    unit : str, default=""
        The title of the axis.
    height : int, default=460
        In pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A chart of horizontal bars.

    Examples
    --------
    >>> import numpy as np
    >>> from mtlcore import plots
    >>> gains = np.array([4.0, -2.5, 12.0])
    >>> figure = plots.gain_figure(gains, ["oats", "rye", "wheat"], rows=np.argsort(-gains))
    >>> figure.data[0].x.tolist()
    [12.0, 4.0, -2.5]
    """
    rows = np.arange(len(names)) if rows is None else np.asarray(rows)
    gains, shown = np.asarray(gains)[rows], [names[row] for row in rows.tolist()]
    axes = gain_axis(gains, unit), name_axis(shown, vertical=True)
    return plot([gain_bars(gains, shown)], title, *axes, height)


def gain_bars(gains: Floats, names: Sequence[str]) -> Spec:
    return {
        "type": "bar",
        "orientation": "h",
        "x": gains,
        "y": np.arange(len(gains)),
        "marker": {"color": np.where(gains < 0, VERMILION, BLUE).tolist(), "line": {"width": 0}},
        "customdata": [literal(name) for name in names],
        "hovertemplate": "%{customdata}: %{x:+.2~r}<extra></extra>",
    }


def gain_axis(gains: Floats, unit: str) -> Spec:
    # The range moves in doublings, so that it mostly holds still under a slider.
    largest = max(np.abs(np.nan_to_num(gains)).max(), 5)
    reach = min(5 * 2 ** np.ceil(np.log2(largest / 5)), max(largest, _LARGEST_GAIN))
    title = unit.replace(" or ", "<br>or ")
    # Listed, since Plotly drops ticks at the very ends of a narrow axis.
    ticks = {"tickvals": [-reach, 0, reach], "ticktext": [f"−{reach:.0f}", "0", f"{reach:.0f}"]}
    ends = [-1.15 * reach, 1.15 * reach]
    return axis(title, range=ends, zeroline=True, tickangle=0, **ticks)


def methods_figure(results: Results) -> go.Figure:
    """Each method's test gain over the first, coloured by how it shares."""
    methods = results.methods
    titles = [METHODS[name].title for name in methods]
    means, margins = np.array([results.gain(name, methods[0]) for name in methods]).T
    bars = _bars(means, margins, titles)
    bars["marker"]["color"] = [_KIND_COLOURS[METHODS[name].kind] for name in methods]
    y_axis = name_axis(titles, vertical=True) | {"ticktext": titles}
    return _figure(bars, _KIND_NAMES, y_axis, f"Test gain over {titles[0].lower()}", results)


def task_gains_figure(results: Results, method: str, baseline: str) -> go.Figure:
    """Tasks by their gain; of many, those that gain most and those that lose most."""
    gains = results.gains(method, baseline)
    order = np.argsort(-np.nan_to_num(gains.per_task)).tolist()
    title = f"Sharing in {literal(METHODS[method].title)}: who gains and who loses"
    if len(order) > _MOST_TASKS:
        order = order[: _MOST_TASKS // 2] + order[-_MOST_TASKS // 2 :]
        title = f"Sharing in {literal(METHODS[method].title)}: the {_MOST_TASKS} extremes"
    names = [results.task_names[task] for task in order]
    bars = _bars(gains.per_task[order], gains.margins[order], names)
    return _figure(bars, _SIGN_NAMES, name_axis(names, vertical=True), title, results)


def _bars(means: Floats, margins: Floats, names: Sequence[str]) -> Spec:
    # Plotly's own format would write a tiny loss as −0.0.
    hover = {
        "hovertext": [str(each) for each in map(Interval, means, margins)],
        "hovertemplate": "%{customdata}: %{hovertext}<extra></extra>",
    }
    margins = np.where(np.isfinite(margins), margins, 0)
    whiskers = {
        "array": np.minimum(margins, np.maximum(_LARGEST_GAIN - means, 0)),
        "arrayminus": np.minimum(margins, np.maximum(_LARGEST_GAIN + means, 0)),
        "color": GREY,
        "thickness": 1,
        "width": 2,
    }
    return gain_bars(means, names) | hover | {"error_x": whiskers, "showlegend": False}


def _figure(
    bars: Spec, meanings: Mapping[str, str], y_axis: Spec, title: str, results: Results
) -> go.Figure:
    # One trace has one legend entry, so each colour in use gets an empty trace of its own.
    keys = [
        markers([None], [None], {"color": colour, "symbol": "square", "size": 11}, name=name)
        for colour, name in meanings.items()
        if colour in bars["marker"]["color"]
    ]
    x_axis = axis(results.scoring.unit, zeroline=True)
    drawn = plot([bars, *keys], title, x_axis, y_axis, height=380, showlegend=True)
    drawn.update_annotations(x=1, xanchor="right")
    return drawn.update_layout(legend={"itemclick": False, "itemdoubleclick": False})


def _two_digits(gain: float) -> str:
    return signed(gain, int(abs(round(gain, 1)) < 10)) if np.isfinite(gain) else ""


def gain_map_figure(found: GainMap, current: Sequence[float]) -> go.Figure:
    """Blue is a gain and red a loss. The current cell is framed.

    The best cell is starred, and those that Tune passed over are grey and in brackets, so that
    none looks better than it.
    """
    # The scale goes by the best cell, since a collapse loses so much that it would wash out the
    # rest. Where even that cell loses, it must still be clearly the palest.
    best = float(found.gains[found.best])
    limit = max(best, -4 * best, 1)
    words = np.vectorize(signed, otypes=[object])(found.gains)
    hover = np.where(found.passed_over, words + ": skipped, as it causes a warning", words)
    # Short enough for a phone's cells, in letters of a fixed size, which Plotly would shrink.
    words = np.vectorize(_two_digits, otypes=[object])(found.gains)
    words = np.where(found.passed_over, "(" + words + ")", words)
    words[found.best] = f"<b>{words[found.best]}<br>★</b>"
    heatmap = {
        "type": "heatmap",
        "z": np.where(found.passed_over, np.nan, found.gains).T.tolist(),
        "text": words.T.tolist(),
        "texttemplate": "%{text}",
        "textfont": {"size": 11},
        "colorscale": DIVERGING,
        "reversescale": True,
        "zmin": -limit,
        "zmax": limit,
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
        "hovertext": hover.T.tolist(),
        "hovertemplate": "%{hovertext}<extra></extra>",
    }
    axes = []
    for slider in found.sliders:
        steps = [f"{step:g}" for step in slider.grid]
        ticks: Spec = {"tickvals": list(range(len(steps))), "ticktext": steps}
        axes.append(axis(slider.label, showgrid=False, fixedrange=True, tickangle=0, **ticks))
    across, up = (slider.grid for slider in found.sliders)
    shapes = []
    if current[0] in across and current[1] in up:
        x, y = across.index(current[0]), up.index(current[1])
        corners = {"x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5}
        shapes.append({"type": "rect", "line": {"color": ORANGE, "width": 3}, **corners})
    title = f"Validation gain ({found.unit})<br>over {found.baseline}"
    layout = {"shapes": shapes, "plot_bgcolor": _PASSED_OVER, "top": 44}
    return plot([heatmap], title, axes[0], axes[1], height=320, **layout)
