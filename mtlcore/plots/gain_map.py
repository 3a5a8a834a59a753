"""The map of validation gain over two settings."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.wording import signed
from mtlcore.plots.style import DIVERGING, ORANGE, axis, figure, heading
from mtlcore.study.gain_map import GainMap

# It shows through the cells that have no colour. Being opaque, it suits either theme.
_PASSED_OVER = "#C4C4C4"


def gain_map_figure(found: GainMap, current: Sequence[float], *, height: int = 320) -> go.Figure:
    """Blue is a gain and red a loss. The current cell is framed.

    The best cell is starred, and those that Tune passed over are grey and in brackets, so that
    none looks better than it.
    """
    # The scale goes by the best cell, since a collapse loses so much that it would wash out the
    # rest. Where even that cell loses, it must still be clearly the palest.
    best = float(found.gains[found.best])
    limit = max(best, -4 * best, 1)
    words = np.vectorize(signed, otypes=[object])(found.gains)
    hover = np.where(found.passed_over, words + ": passed over, as the page warns here", words)
    words = np.where(found.passed_over, "(" + words + ")", words)
    words[found.best] = f"<b>{words[found.best]} ★</b>"
    titles, (across, up) = (
        [each.label for each in found.sliders],
        (each.grid for each in found.sliders),
    )
    heatmap = {
        "type": "heatmap",
        "z": np.where(found.passed_over, np.nan, found.gains).T.tolist(),
        "text": words.T.tolist(),
        "texttemplate": "%{text}",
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
    x_axis, y_axis = (
        axis(
            title,
            tickvals=list(range(len(steps))),
            ticktext=[f"{step:g}" for step in steps],
            showgrid=False,
            fixedrange=True,
        )
        for title, steps in zip(titles, (across, up), strict=True)
    )
    shapes = []
    if current[0] in across and current[1] in up:
        x, y = across.index(current[0]), up.index(current[1])
        corners = {"x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5}
        shapes.append({"type": "rect", "line": {"color": ORANGE, "width": 3}, **corners})
    title = heading(f"Validation gain ({found.unit})<br>over {found.baseline}")
    return figure(
        [heatmap], height=height, xaxis=x_axis, yaxis=y_axis, shapes=shapes, annotations=[title],
        plot_bgcolor=_PASSED_OVER, margin={"l": 8, "r": 8, "t": 44, "b": 8},
    )  # fmt: skip
