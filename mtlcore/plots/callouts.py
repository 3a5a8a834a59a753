"""Names beside points, placed so that none covers another.

An embedding puts a tight cluster on one spot, and Plotly would print its names on top of each
other.
"""

from collections.abc import Sequence

import numpy as np

from mtlcore.data.arrays import Floats
from mtlcore.plots.labels import literal, shorten
from mtlcore.plots.style import Spec

# In pixels.
_LINE_HEIGHT = 15
_LETTER_WIDTH = 6.2
_MARKER_SIZE = 12
_MOST_NAMED = 70

# Places to try, nearest first: (to the left or right, distance sideways, lines up or down).
_PLACES = np.array(
    sorted(
        (
            (side, gap, line)
            for side in (1, -1)
            for gap in (12, 24, 48, 72)
            for line in range(-8, 9)
        ),
        key=lambda place: np.hypot(place[1], place[2] * _LINE_HEIGHT),
    )
)


def callouts(
    shares: Floats,
    points: Floats,
    names: Sequence[str],
    size: tuple[int, int],
    first: int | None = None,
) -> list[Spec]:
    """Annotations for the names that fit; `shares` places each point in the plot, from −1 to 1.

    A plot wider than `size`, in pixels, only spreads the names further.
    """
    half_plot = np.array(size) / 2
    pixels = shares * half_plot
    centres, halves = pixels.copy(), np.full_like(pixels, _MARKER_SIZE / 2)
    sides, gaps, lines = _PLACES.T
    annotations = []
    # Outlying points first: they are the ones that a reader asks about.
    order = np.argsort(-np.linalg.norm(pixels - np.median(pixels, axis=0), axis=1)).tolist()
    for task in sorted(order, key=lambda each: each != first)[:_MOST_NAMED]:
        label = shorten(names[task])
        half = np.array([len(label) * _LETTER_WIDTH + 4, _LINE_HEIGHT - 0.1]) / 2
        places = pixels[task] + np.column_stack([sides * (gaps + half[0]), lines * _LINE_HEIGHT])
        overlaps = (np.abs(places[:, None] - centres) < half + halves).all(axis=2).any(axis=1)
        free = np.flatnonzero(~overlaps & (np.abs(places) + half < half_plot).all(axis=1))
        if len(free):
            centres, halves = np.vstack([centres, places[free[0]]]), np.vstack([halves, half])
            annotations.append(_callout(points[task], label, *_PLACES[free[0]]))
    return annotations


def _callout(point: Floats, label: str, side: int, gap: int, line: int) -> Spec:
    return {
        "x": point[0],
        "y": point[1],
        "text": literal(label),
        "ax": side * gap,
        "ay": -line * _LINE_HEIGHT,
        "xanchor": "left" if side > 0 else "right",
        "borderpad": 0,
        "arrowhead": 0,
        "arrowwidth": 0.6,
        "arrowcolor": "rgba(128,128,128,0.5)",
        "standoff": 6,
        "font": {"size": 11},
    }
