"""A comparison's gains, with their intervals."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from mtlcore.data.arrays import Floats
from mtlcore.evaluation.methods import METHODS
from mtlcore.evaluation.trials import Results
from mtlcore.plots.labels import literal, name_axis
from mtlcore.plots.scores import LARGEST_GAIN, gain_bars
from mtlcore.plots.style import BLUE, GREY, ORANGE, Spec, axis, figure, heading

_KIND_COLOURS = {"unshared": GREY, "simple": ORANGE, "sharing": BLUE}
_MOST_TASKS = 30


def methods_figure(results: Results, *, height: int = 380) -> go.Figure:
    """Each method's test gain over the first: grey shares nothing, and orange shares simply."""
    methods = results.methods
    titles = [METHODS[name].title for name in methods]
    means, margins = np.array([results.gain(name, methods[0]) for name in methods]).T
    bars = _bars(means, margins, titles)
    bars["marker"]["color"] = [_KIND_COLOURS[METHODS[name].kind] for name in methods]
    y_axis = name_axis(titles, vertical=True) | {"ticktext": titles}
    return _figure(bars, y_axis, f"Test gain over {titles[0].lower()}", results, height)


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
    return _figure(bars, name_axis(names, vertical=True), title, results, height)


def _bars(means: Floats, margins: Floats, names: Sequence[str]) -> Spec:
    margins = np.where(np.isfinite(margins), margins, 0)
    whiskers = {
        "array": np.minimum(margins, np.maximum(LARGEST_GAIN - means, 0)),
        "arrayminus": np.minimum(margins, np.maximum(LARGEST_GAIN + means, 0)),
        "color": GREY,
        "thickness": 1,
        "width": 2,
    }
    return gain_bars(means, names) | {"error_x": whiskers}


def _figure(bars: Spec, y_axis: Spec, title: str, results: Results, height: int) -> go.Figure:
    x_axis = axis(results.scoring.unit, zeroline=True, zerolinecolor=GREY)
    annotation = heading(title) | {"x": 1, "xanchor": "right"}
    return figure([bars], height=height, xaxis=x_axis, yaxis=y_axis, annotations=[annotation])
