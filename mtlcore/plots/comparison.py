"""A comparison's gains, with their intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from mtlcore.data.arrays import Floats
from mtlcore.evaluation.gains import Interval
from mtlcore.evaluation.methods import METHODS
from mtlcore.evaluation.trials import Results
from mtlcore.plots.labels import literal, name_axis
from mtlcore.plots.scores import LARGEST_GAIN, gain_bars
from mtlcore.plots.style import BLUE, GREY, ORANGE, VERMILION, Spec, axis, figure, heading

_KIND_COLOURS = {"unshared": GREY, "simple": ORANGE, "sharing": BLUE}
_KIND_NAMES = {GREY: "No sharing", ORANGE: "Simple sharing", BLUE: "Multi-task method"}
_SIGN_NAMES = {BLUE: "Gains", VERMILION: "Loses"}
_MOST_TASKS = 30


def methods_figure(results: Results, *, height: int = 380) -> go.Figure:
    """Each method's test gain over the first, coloured by how it shares."""
    methods = results.methods
    titles = [METHODS[name].title for name in methods]
    means, margins = np.array([results.gain(name, methods[0]) for name in methods]).T
    bars = _bars(means, margins, titles)
    bars["marker"]["color"] = [_KIND_COLOURS[METHODS[name].kind] for name in methods]
    y_axis = name_axis(titles, vertical=True) | {"ticktext": titles}
    return _figure(
        bars, _KIND_NAMES, y_axis, f"Test gain over {titles[0].lower()}", results, height
    )


def task_gains_figure(
    results: Results, method: str, baseline: str, *, height: int = 380
) -> go.Figure:
    """Tasks by their gain; of many, those that gain most and those that lose most."""
    gains = results.gains(method, baseline)
    order = np.argsort(-np.nan_to_num(gains.per_task)).tolist()
    title = f"Sharing in {literal(METHODS[method].title)}: who gains and who loses"
    if len(order) > _MOST_TASKS:
        order = order[: _MOST_TASKS // 2] + order[-_MOST_TASKS // 2 :]
        title = f"Sharing in {literal(METHODS[method].title)}: the {_MOST_TASKS} extremes"
    names = [results.task_names[task] for task in order]
    bars = _bars(gains.per_task[order], gains.margins[order], names)
    return _figure(bars, _SIGN_NAMES, name_axis(names, vertical=True), title, results, height)


def _bars(means: Floats, margins: Floats, names: Sequence[str]) -> Spec:
    # Plotly's own format would write a tiny loss as −0.0.
    hover = {
        "hovertext": [str(each) for each in map(Interval, means, margins)],
        "hovertemplate": "%{customdata}: %{hovertext}<extra></extra>",
    }
    margins = np.where(np.isfinite(margins), margins, 0)
    whiskers = {
        "array": np.minimum(margins, np.maximum(LARGEST_GAIN - means, 0)),
        "arrayminus": np.minimum(margins, np.maximum(LARGEST_GAIN + means, 0)),
        "color": GREY,
        "thickness": 1,
        "width": 2,
    }
    return gain_bars(means, names) | hover | {"error_x": whiskers, "showlegend": False}


def _figure(
    bars: Spec, meanings: Mapping[str, str], y_axis: Spec, title: str, results: Results, height: int
) -> go.Figure:
    # One trace has one legend entry, so each colour in use gets an empty trace of its own.
    keys = [
        {"type": "scatter", "mode": "markers", "x": [None], "y": [None], "name": name}
        | {"marker": {"color": colour, "symbol": "square", "size": 11}}
        for colour, name in meanings.items()
        if colour in bars["marker"]["color"]
    ]
    x_axis = axis(results.scoring.unit, zeroline=True, zerolinecolor=GREY)
    annotation = heading(title) | {"x": 1, "xanchor": "right"}
    layout = {"xaxis": x_axis, "yaxis": y_axis, "annotations": [annotation], "showlegend": True}
    drawn = figure([bars, *keys], height=height, **layout)
    return drawn.update_layout(legend={"itemclick": False, "itemdoubleclick": False})
