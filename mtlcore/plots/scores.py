"""Held-out gain, a bar for each task."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from mtlcore.data.arrays import Floats, Indices
from mtlcore.plots.labels import literal, name_axis
from mtlcore.plots.style import BLUE, GREY, VERMILION, Spec, axis, figure, heading

LARGEST_GAIN = 100


def gain_figure(
    gains: Floats,
    names: Sequence[str],
    *,
    rows: Indices | None = None,
    title: str = "Gain",
    unit: str = "",
    height: int = 460,
) -> go.Figure:
    """Each task's gain; `rows` picks and orders the tasks."""
    rows = np.arange(len(names)) if rows is None else rows
    shown = [names[row] for row in rows.tolist()]
    return figure(
        [gain_bars(np.asarray(gains)[rows], shown)],
        height=height,
        xaxis=gain_axis(np.asarray(gains)[rows], unit),
        yaxis=name_axis(shown, vertical=True),
        annotations=[heading(title)],
    )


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
    reach = min(5 * 2 ** np.ceil(np.log2(largest / 5)), max(largest, LARGEST_GAIN))
    title = unit.replace(" or ", "<br>or ")
    # Listed, since Plotly drops ticks at the very ends of a narrow axis.
    ticks = {"tickvals": [-reach, 0, reach], "ticktext": [f"−{reach:.0f}", "0", f"{reach:.0f}"]}
    ends = [-1.15 * reach, 1.15 * reach]
    return axis(title, range=ends, zeroline=True, zerolinecolor=GREY, tickangle=0, **ticks)
