"""The widgets that say how a file is read."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from mtlcore.base.errors import DataError
from mtlcore.io.table import DATE_ORDERS, LIMIT_RULES, SEPARATOR_NAMES, Reading, ReadOptions
from mtlcore.ui import text

# Each option's column, label and help.
_WIDGETS = {
    "sheet": (0, "Sheet", "The sheet of a workbook, or the array of an npz or MATLAB file."),
    "header": (
        0,
        "Header row",
        "The number of the row that holds the names, or 0 if there is none.",
    ),
    "encoding": (0, "Encoding", "Such as utf-8, utf-16 or cp1252. Set it if letters look wrong."),
    "separator": (1, "Separator", "The character between values."),
    "decimal": (1, "Decimal mark", "Decides what 1,234 means."),
    "date_order": (1, "Date order", "Decides what 01/02/2024 means."),
    "missing": (
        2,
        "Also missing",
        "More words or numbers that mean a gap. Type age=99 for one column alone.",
    ),
    "as_text": (2, "Read as text", "Columns that only look like numbers."),
    "as_numbers": (2, "Read as numbers", "Whatever is no number in them becomes a gap."),
    "below_limit": (
        0,
        "Below limit",
        "A value to put in the place of <0.05 and ND. A cell such as >10 then counts as its limit.",
    ),
}
_CHOICES: dict[str, Mapping[Any, str]] = {
    "separator": SEPARATOR_NAMES,
    "decimal": {".": "point: 1,234.5", ",": "comma: 1.234,5"},
    "date_order": DATE_ORDERS,
    "below_limit": LIMIT_RULES,
}


def read_options_form(
    options: ReadOptions, reading: Reading | None, key: str, unset: str = "Detect"
) -> ReadOptions:
    """The options as the widgets have them, unless they are impossible. `unset` names None."""
    places, chosen = st.columns(3), {}
    for name, (place, label, help) in _WIDGETS.items():
        with places[place]:
            value = getattr(options, name)
            chosen[name] = _ask(
                name, value, reading, unset, label=label, key=f"{name}_{key}", help=help
            )
    try:
        return ReadOptions(**chosen)
    except DataError as problem:
        text.error(problem)
        return options


def _ask(name: str, value: Any, reading: Reading | None, unset: str, **widget: Any) -> Any:
    if name in _CHOICES:
        none = "Default: censored" if (name, unset) == ("below_limit", "Detect") else unset
        words = {None: none} | {each: word.capitalize() for each, word in _CHOICES[name].items()}
        words.setdefault(value, str(value))
        by_words = {word: each for each, word in words.items()}
        return by_words[st.selectbox(options=by_words, index=list(words).index(value), **widget)]
    if isinstance(value, tuple):
        offered = ["-999", "-1"] if name == "missing" else list(reading.table) if reading else []
        widget |= {"options": list(dict.fromkeys([*value, *offered])), "default": list(value)}
        return tuple(st.multiselect(accept_new_options=True, wrap=True, **widget))
    widget["placeholder"] = unset
    if name == "encoding":
        return st.text_input(value=value or "", **widget).strip() or None
    # A widget that is given a default cannot be cleared again.
    st.session_state.setdefault(widget["key"], value)
    if name == "header":
        return st.number_input(min_value=0, value=None, **widget)
    sheets = dict.fromkeys([*(reading.sheets if reading else ()), *filter(None, [value])])
    return st.selectbox(options=sheets, index=None, accept_new_options=True, **widget)
