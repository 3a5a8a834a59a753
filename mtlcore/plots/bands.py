"""The rows of a figure: their names, the clusters' bands beside them, and those that are lit.

A shape or annotation with a `name` is something to click, such as "band 12" for the band that
holds row 12. `assets/picks.js` reports it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from mtlcore.base.arrays import Floats, Mask
from mtlcore.plots.style import (
    GREY,
    LETTER_WIDTH,
    LINE_HEIGHT,
    LIT,
    LONGEST_TITLE,
    Spec,
    cluster_colour,
    literal,
    name_axis,
    short_names,
    shorten,
    translucent,
)
from mtlcore.structure.bands import Band, Bands

# In pixels.
_STRIP, _LEADER, _ROOM_FOR_NAMES, _ROOM_FOR_HEADING = 16, 12, 170, 60
_MOST_IN_ANY_HEIGHT = 20
_FEWEST_LETTERS = 9


def rows_layout(bands: Bands, names: Sequence[str], height: int, lit: Sequence[int] = ()) -> Spec:
    """The y axis, the height, the shapes and the annotations of a figure with these rows."""
    n_rows = len(bands.rows)
    if bands.is_named and n_rows > _MOST_IN_ANY_HEIGHT:
        height = max(height, (LINE_HEIGHT - 1) * n_rows + _ROOM_FOR_NAMES)
    y_axis = name_axis([names[row] for row in bands.rows], vertical=True, shown=bands.is_named)
    layout: Spec = {"yaxis": y_axis, "height": height, "shapes": [], "annotations": []}
    layout["meta"] = {"rows": bands.rows.tolist()}
    if has_strip := not bands.is_named or any(_size(each) < n_rows for each in bands.bands):
        layout["shapes"] = [_strip(bands, number) for number in range(len(bands.bands))]
    if not bands.is_named:
        _label_beside(layout, bands, names, lit)
    elif has_strip:
        y_axis["ticklabelstandoff"] = _STRIP + 4
        letters = (height - _ROOM_FOR_NAMES) / n_rows / LETTER_WIDTH
        layout["annotations"] = [
            _label_within(bands, each, int(letters * _size(each))) for each in bands.bands
        ]
    layout["shapes"] += _outlines(np.isin(bands.rows, lit))
    return layout


def blocks(bands: Bands, panel: str) -> Spec:
    """An outline around each band's own block of a square matrix."""
    corners = [(each.start - 0.5, each.stop - 0.5) for each in bands.bands]
    path = "".join(f"M{a},{a}L{b},{a}L{b},{b}L{a},{b}Z" for a, b in corners)
    return {"type": "path", "path": path, "xref": panel, "line": {"color": "#AAA", "width": 0.7}}


def _size(band: Band) -> int:
    return band.stop - band.start


def _pick(bands: Bands, band: Band) -> str:
    return f"band {bands.members(band).min()}"


def _in_margin(**shape: object) -> Spec:
    return {"xref": "paper", "xsizemode": "pixel", "xanchor": 0, "yref": "y"} | shape


def _strip(bands: Bands, number: int) -> Spec:
    band = bands.bands[number]
    fill = translucent(GREY, 0.25 + 0.3 * (number % 2))
    if band.colour is not None:
        fill = translucent(cluster_colour(band.colour), 0.45 if bands.is_named else 1)
    return _in_margin(
        type="rect", x0=-_STRIP - 2, x1=-2, y0=band.start - 0.5, y1=band.stop - 0.5,
        fillcolor=fill, line={"width": 0}, name=_pick(bands, band),
    )  # fmt: skip


def _label(text: str, whole: str, pick: str, y: float, **look: object) -> Spec:
    return {
        "text": literal(text), "hovertext": literal(whole), "name": pick, "xref": "paper", "x": 0,
        "yref": "y", "y": y, "showarrow": False, "borderpad": 0, "font": {"size": 11},
    } | look  # fmt: skip


def _label_within(bands: Bands, band: Band, n_letters: int) -> Spec:
    fits = n_letters >= min(len(band.name), _FEWEST_LETTERS)
    text, middle = shorten(band.name, n_letters) if fits else " ", (band.start + band.stop - 1) / 2
    look = {"textangle": -90, "xanchor": "center", "xshift": -_STRIP / 2 - 2}
    return _label(text, band.name, _pick(bands, band), middle, **look)


def _label_beside(layout: Spec, bands: Bands, names: Sequence[str], lit: Sequence[int]) -> None:
    """The bands' names, and that of one lit row. They move apart, each with a line to its rows."""
    n_rows, n_lines = len(bands.rows), (layout["height"] - _ROOM_FOR_HEADING) // LINE_HEIGHT
    labels = [
        ((each.start + each.stop - 1) / 2, each.name, _pick(bands, each), _size(each))
        for each in sorted(bands.bands, key=_size, reverse=True)[: n_lines - 1]
    ]
    if len(lit) == 1 and lit[0] in bands.rows:
        labels.append((float(np.argmax(bands.rows == lit[0])), names[lit[0]], f"task {lit[0]}", 1))
    labels.sort()
    texts = short_names([each[1] for each in labels], LONGEST_TITLE)
    middles, sizes = (np.array([each[part] for each in labels]) for part in (0, 3))
    places = _spread(middles, sizes, n_rows / n_lines, n_rows)
    edge = -_STRIP - 2
    for (middle, name, pick, _), text, y in zip(labels, texts, places.tolist(), strict=True):
        colour = LIT if pick.startswith("task") else None
        look = {"xanchor": "right", "xshift": edge - _LEADER, "font": {"size": 12, "color": colour}}
        layout["annotations"].append(_label(text, name, pick, y, **look))
        line = {"color": colour or GREY, "width": 0.7}
        layout["shapes"].append(
            _in_margin(type="line", x0=edge - _LEADER, x1=edge, y0=y, y1=middle, line=line)
        )
    longest = max(map(len, texts), default=0)
    layout["margin"] = {"l": round(longest * LETTER_WIDTH) + _LEADER - edge + 6}
    layout["meta"]["lines"] = len(labels)


def _spread(places: Floats, sizes: Floats, gap: float, n_rows: int) -> Floats:
    """The nearest places that are in order, `gap` apart and among the rows. Small bands yield."""
    steps = gap * np.arange(len(places))
    packed = isotonic_regression(places - steps, weights=sizes**2).x if len(places) else places
    return packed.clip(gap / 2 - 0.5, n_rows - 0.5 - gap * (len(places) - 0.5)) + steps


def _outlines(is_lit: Mask) -> list[Spec]:
    """One around each run of lit rows, across all panels."""
    ends = np.flatnonzero(np.diff(is_lit, prepend=False, append=False)).reshape(-1, 2) - 0.5
    across = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "yref": "y"}
    return [across | {"y0": a, "y1": b, "line": {"color": LIT, "width": 1.5}} for a, b in ends]
