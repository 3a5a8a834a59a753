"""Names beside the points of a map, where they cover neither a point nor each other."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.plots.style import LETTER_WIDTH, LINE_HEIGHT, Spec, literal

_HALF_A_DOT = 5
# Places to try, nearest first: (to the left or right, distance sideways, lines up or down).
_PLACES = np.array(list(itertools.product((1, -1), (12, 24, 48, 72), range(-8, 9))))
_PLACES = _PLACES[np.argsort(np.hypot(_PLACES[:, 1], _PLACES[:, 2] * LINE_HEIGHT), kind="stable")]


class Callout(NamedTuple):
    """`pick` is what a click on it reports. A cluster's is bold, with a line in its `colour`."""

    point: Floats
    text: str
    pick: str
    colour: str | None = None


def place_callouts(
    callouts: Sequence[Callout], points: Floats, ranges: Floats, size: Floats
) -> list[Spec]:
    """Those that fit, the first first. `size` is the plot's, in pixels."""
    scale, (sides, gaps, lines) = size / np.ptp(ranges, axis=0), _PLACES.T
    centres = (points - ranges[0]) * scale
    halves, annotations = np.full_like(centres, _HALF_A_DOT), []
    for callout in callouts:
        width = len(callout.text) * LETTER_WIDTH * (1 + 0.1 * bool(callout.colour)) + 4
        half = np.array([width, LINE_HEIGHT - 0.1]) / 2
        offsets = np.column_stack([sides * (gaps + half[0]), lines * LINE_HEIGHT])
        places = (callout.point - ranges[0]) * scale + offsets
        x, y = (np.abs(places[:, [n]] - centres[:, n]) < half[n] + halves[:, n] for n in (0, 1))
        is_inside = ((half < places) & (places < size - half)).all(axis=1)
        if len(free := np.flatnonzero(is_inside & ~(x & y).any(axis=1))):
            centres, halves = np.vstack([centres, places[free[0]]]), np.vstack([halves, half])
            annotations.append(_annotation(callout, *_PLACES[free[0]].tolist()))
    return annotations


def _annotation(callout: Callout, side: int, gap: int, line: int) -> Spec:
    text, is_bold = literal(callout.text), bool(callout.colour)
    return {
        "x": callout.point[0],
        "y": callout.point[1],
        "text": f"<b>{text}</b>" if is_bold else text,
        "name": callout.pick,
        "captureevents": True,
        "ax": side * gap,
        "ay": -line * LINE_HEIGHT,
        "xanchor": "left" if side > 0 else "right",
        "borderpad": 0,
        "arrowhead": 0,
        "arrowwidth": 1.5 if is_bold else 0.6,
        "arrowcolor": callout.colour or "rgba(128,128,128,0.5)",
        "standoff": 6,
        "font": {"size": 11 + is_bold},
    }
