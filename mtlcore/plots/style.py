"""Colours, layout and names that work on a light or a dark page, and for colour-blind readers."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from mtlcore.base.arrays import Floats
from mtlcore.structure.bands import MOST_NAMED

Spec = dict[str, Any]

# Okabe and Ito's palette, with grey for its black.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#C9BC1F", "#8C8C8C")
BLUE, ORANGE, GREEN, VERMILION, GREY = (PALETTE[i] for i in (0, 1, 2, 5, 7))
FAINT = "rgba(128,128,128,0.2)"
TINT = "rgba(128,128,128,0.07)"
CLEAR = "rgba(0,0,0,0)"

SEQUENTIAL = "Viridis"
DIVERGING = [[0, "#2166AC"], [0.25, "#85B9DA"], [0.5, "#F2F2F2"], [0.75, "#F0A07A"], [1, "#B2182B"]]
LEGEND_ON_TOP = {"orientation": "h", "yref": "container", "y": 1, "yanchor": "top"}

# What is selected. No cluster has this colour.
LIT = "#F0283C"
# The first seven are the palette's. Beyond those no colours suit every reader, so clusters are
# also named where they lie.
_CLUSTER_COLOURS = (
    *PALETTE[:5], "#8E6BD9", PALETTE[6], "#A6761D", "#12B5B0", "#7FB83B", "#E377E0", "#5566E8",
    "#F2A48A", "#5F7F3A", "#A3559B", "#4E8FA3", "#C9A86A", "#7ADBA8", "#B8A9F0", "#A65F56",
)  # fmt: skip

# In pixels, for text of size 12.
LETTER_WIDTH, LINE_HEIGHT = 6.2, 15
_LONGEST_LABEL = 22
LONGEST_TITLE = 26
_LEAST_START = 7


def figure(traces: Sequence[Spec], height: int, *, top: int = 28, **layout: Any) -> go.Figure:
    """`top` is the room for headings, in pixels."""
    base: Spec = {
        "template": {},
        "height": height,
        "margin": {"l": 8, "r": 8, "t": top, "b": 8},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "showlegend": False,
        "font": {"size": 12},
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
    }
    layout["margin"] = base["margin"] | layout.get("margin", {})
    return go.Figure(list(traces), base | layout)


def plot(
    traces: Sequence[Spec], title: str, x_axis: Spec, y_axis: Spec, height: int, **layout: Any
) -> go.Figure:
    """A figure of one panel."""
    layout |= {"xaxis": x_axis, "yaxis": y_axis, "annotations": [heading(title)]}
    return figure(traces, height, **layout)


def numbered(prefix: str, panel: int) -> str:
    """Plotly's name for a panel's axis. The first has no number."""
    return prefix if panel == 1 else f"{prefix}{panel}"


def on_panel(panel: int, traces: Iterable[Spec]) -> list[Spec]:
    axes = {"xaxis": numbered("x", panel), "yaxis": numbered("y", panel)}
    return [trace | axes for trace in traces]


def panel_axes(panel: int, x_axis: Spec, y_axis: Spec) -> Spec:
    """The part of a layout that ties a panel's two axes together."""
    return {
        numbered("xaxis", panel): x_axis | {"anchor": numbered("y", panel)},
        numbered("yaxis", panel): y_axis | {"anchor": numbered("x", panel)},
    }


def heading(text: str, panel: int = 1) -> Spec:
    return {
        "text": f"<b>{text}</b>",
        "xref": f"{numbered('x', panel)} domain",
        "yref": "paper",
        "x": 0.5,
        "y": 1,
        "yanchor": "bottom",
        "showarrow": False,
        "font": {"size": 13},
    }


def axis(title: str = "", *, zeroline: bool = False, **options: Any) -> Spec:
    return {
        "title": {"text": title, "standoff": 6, "font": {"size": 12}},
        "gridcolor": FAINT,
        "zeroline": zeroline,
        **({"zerolinecolor": GREY} if zeroline else {}),
        "automargin": True,
        "exponentformat": "power",
        **options,
    }


def rule(**ends: object) -> Spec:
    """A dotted line. Along an axis for which no ends are given, it spans the plot."""
    shape: Spec = {"type": "line", "line": {"color": GREY, "width": 1, "dash": "dot"}}
    for name in "xy":
        if f"{name}0" not in ends:
            shape |= {f"{name}0": 0, f"{name}1": 1, f"{name}ref": "paper"}
    return shape | ends


def markers(x: Any, y: Any, marker: Spec, **options: Any) -> Spec:
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker, **options}


def scatter(points: Floats) -> Spec:
    kind = "scatter3d" if points.shape[1] == 3 else "scatter"
    return {"type": kind, **dict(zip("xyz", np.ascontiguousarray(points.T), strict=False))}


def segments(starts: Floats, ends: Floats, colour: str, width: float, **options: Any) -> Spec:
    """Many separate lines as one trace."""
    path = np.stack([starts, ends, np.full_like(starts, np.nan)], axis=1)
    look = {"mode": "lines", "hoverinfo": "skip", "line": {"color": colour, "width": width}}
    return scatter(path.reshape(-1, starts.shape[1])) | look | options


def literal(name: str) -> str:
    """A name that Plotly shows as it is, on one line."""
    return html.escape(" ".join(str(name).splitlines()), quote=False)


def cluster_colour(number: int) -> str:
    """Grey for −1, a task that stands alone."""
    return GREY if number < 0 else _CLUSTER_COLOURS[number % len(_CLUSTER_COLOURS)]


def translucent(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{:.2f})".format(*hex_to_rgb(colour), opacity)


def shorten(name: str, most: int = _LONGEST_LABEL) -> str:
    """Cut from the middle, since related names often differ only at their ends."""
    name, tail = str(name), most // 2 - 1
    return name if len(name) <= most else f"{name[: most - tail - 1]}…{name[-tail:]}"


def short_names(names: Sequence[str], most: int = _LONGEST_LABEL) -> list[str]:
    """Shortened, and as distinct as they were: names that would look alike keep what differs."""
    alike, labels = defaultdict(list), dict[str, str]()
    for name in dict.fromkeys(map(str, names)):
        alike[shorten(name, most)].append(name)
    for label, group in alike.items():
        labels |= _differences(group, most) if group[1:] else {group[0]: label}
    uses = Counter(labels.values())
    return [labels[name] if uses[labels[name]] == 1 else name for name in map(str, names)]


def _differences(names: list[str], most: int) -> dict[str, str]:
    """Without the words that all have at their start and at their end, but for a few letters."""
    words = [re.findall(r"[^\W_]+[\W_]*|[\W_]+", name) for name in names]
    n_first, n_last = (
        sum(takewhile(bool, (len(set(each)) == 1 for each in zip(*order, strict=False))))
        for order in (words, [each[::-1] for each in words])
    )
    start, labels = "".join(words[0][:n_first]), {}
    for name, own in zip(names, words, strict=True):
        rest = "".join(own[n_first : max(len(own) - n_last, n_first)]).rstrip(" _") + "…" * bool(
            n_last
        )
        room = max(most - len(rest), _LEAST_START)
        labels[name] = (start if len(start) <= room else f"{start[: room - 1]}…") + shorten(
            rest, 2 * most
        )
    return labels


def name_axis(names: Sequence[str], *, vertical: bool, shown: bool | None = None) -> Spec:
    """Names that are not `shown`, by default where they would collide, appear on pointing."""
    shown = len(names) <= MOST_NAMED if shown is None else shown
    limits = [-0.5, len(names) - 0.5]
    upright = vertical or (len(names) <= 6 and _longest(names) * len(names) <= 30)
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [literal(name) for name in (short_names(names) if shown else names)],
        "tickfont": {"size": 11 if len(names) > 20 else 12},
        "tickangle": 0 if upright else -90 if len(names) > 16 or _longest(names) < 5 else -45,
        "ticks": "",
        "showticklabels": shown,
        # Plotly would hide a slanted name that passes the edge, where it can widen the margin.
        "ticklabeloverflow": "allow",
        "range": limits[::-1] if vertical else limits,
        "showgrid": False,
        "zeroline": False,
        "automargin": True,
    }


def _longest(names: Sequence[str]) -> int:
    return max(len(str(name)) for name in names)
