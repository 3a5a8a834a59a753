"""A row of panels that plays through frames, with its slider and buttons."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import plotly.graph_objects as go

from mtlcore.plots.style import (
    FAINT,
    GREY,
    Spec,
    figure,
    heading,
    on_panel,
    panel_axes,
)

_SCRUB = {
    "mode": "immediate",
    "frame": {"duration": 0, "redraw": True},
    "transition": {"duration": 0},
}


class Panel(NamedTuple):
    """One plot in a row of them. `width` is relative, and `gap` is the room left before it."""

    title: str
    x_axis: Spec
    y_axis: Spec
    width: float = 1.0
    gap: float = 0.1


class Frame(NamedTuple):
    """`traces` has a list for each panel. `label` goes on the slider and `caption` on top."""

    label: str
    caption: str
    traces: Sequence[Sequence[Spec]]


def animation(
    panels: Sequence[Panel],
    frames: Sequence[Frame],
    *,
    start: int = 0,
    milliseconds: int = 400,
    **layout: Any,
) -> go.Figure:
    total, edge = sum(panel.width + panel.gap for panel in panels) - panels[0].gap, -panels[0].gap
    for number, panel in enumerate(panels, start=1):
        edge += panel.gap + panel.width
        domain = [max(edge - panel.width, 0) / total, min(edge / total, 1)]
        x_axis, y_axis = panel.x_axis | {"domain": domain}, panel.y_axis | {"domain": [0.0, 1]}
        layout |= panel_axes(number, x_axis, y_axis)
    drawn = figure(
        _placed(frames[start]),
        height=520,
        top=150,
        annotations=[heading(panel.title, number) for number, panel in enumerate(panels, start=1)],
        title=_caption(frames[start]),
        sliders=[_slider(frames, start)],
        updatemenus=[_buttons(milliseconds)],
        **layout,
    )
    drawn.frames = [
        {"name": str(number), "data": _placed(frame), "layout": {"title": _caption(frame)}}
        for number, frame in enumerate(frames)
    ]
    return drawn


def _placed(frame: Frame) -> list[Spec]:
    panels = enumerate(frame.traces, start=1)
    return [trace for number, traces in panels for trace in on_panel(number, traces)]


def _caption(frame: Frame) -> Spec:
    return {"text": frame.caption, "x": 0.005, "y": 0.96, "yanchor": "top", "font": {"size": 15}}


def _slider(frames: Sequence[Frame], start: int) -> Spec:
    steps = [
        {"label": frame.label, "method": "animate", "args": [[str(number)], _SCRUB]}
        for number, frame in enumerate(frames)
    ]
    return {
        "steps": steps,
        "active": start,
        "x": 0,
        "y": 1,
        "yanchor": "bottom",
        "pad": {"l": 130, "b": 26},
        "currentvalue": {"visible": False},
        "transition": {"duration": 0},
        "ticklen": 3,
        "minorticklen": 2,
        "tickcolor": GREY,
        "bgcolor": "#C8C8C8",
        "bordercolor": GREY,
        "font": {"size": 11},
    }


def _buttons(milliseconds: int) -> Spec:
    play = _SCRUB | {"frame": {"duration": milliseconds, "redraw": True}, "fromcurrent": True}
    return {
        "type": "buttons",
        "direction": "right",
        "showactive": False,
        "x": 0,
        "xanchor": "left",
        "y": 1,
        "yanchor": "bottom",
        "pad": {"b": 46},
        # Plotly's hover colour is fixed and light, so the buttons are light in both themes.
        "bgcolor": "#E8E8E8",
        "bordercolor": FAINT,
        "font": {"color": "#222222"},
        "buttons": [
            {"label": "Play", "method": "animate", "args": [None, play]},
            {"label": "Pause", "method": "animate", "args": [[None], _SCRUB]},
        ],
    }
