"""Drawing controls."""

from bisect import insort
from collections.abc import Sequence
from typing import Any

import streamlit as st

from mtlcore.base.settings import Control
from mtlcore.ui import text
from mtlcore.ui.controls import CONTROLS, choices_of
from mtlcore.ui.state import visitor


def controls(*keys: str) -> None:
    for key in keys:
        control(key)


def control(key: str, *, labelled: bool = True, shown: Any = None, **extras: Any) -> Any:
    """Draw one control and return its value. `shown` stands in for a value that is left open."""
    spec, values = CONTROLS[key], visitor().values
    value = values[key] if shown is None else shown
    if _frozen(st.session_state.get(key, value)) != value:
        st.session_state[key] = list(value) if spec.kind == "several" else value
    common: dict[str, Any] = {
        "key": key,
        "help": spec.help,
        "label_visibility": "visible" if labelled else "collapsed",
        "on_change": lambda: visitor().set(key, _frozen(st.session_state[key])),
        **extras,
    }
    labels = choices_of(spec, value if spec.kind == "several" else [value])
    options, words = list(labels), labels.__getitem__
    match spec.kind:
        case "slider":
            st.select_slider(spec.label, steps_of(spec, value), value, spec.words, **common)
        case "select":
            st.selectbox(spec.label, options, options.index(value), words, **common)
        case "segments":
            st.segmented_control(
                spec.label, options, default=value, required=True, format_func=words, **common
            )
        case "radio":
            st.radio(spec.label, options, options.index(value), words, **common)
        case "several":
            st.multiselect(spec.label, options, value, words, **common)
        case "toggle":
            st.toggle(spec.label, value, **common)
        case "number":
            st.number_input(spec.label, min(options), max(options), value, **common)
    return value


def position(key: str, n_names: int) -> int | None:
    """The one position that a control holds, if it is among so many names."""
    value = visitor().values[key]
    return value[0] if len(value) == 1 and value[0] < n_names else None


def choose_position(
    key: str, names: Sequence[str], *, optional: bool = False, **extras: Any
) -> int | None:
    """Draw a choice among the data's own names, unless there is none to make."""
    spec, value = CONTROLS[key], position(key, len(names))

    def keep() -> None:
        chosen = st.session_state[key]
        visitor().set(key, (chosen,) if chosen or (optional and chosen == 0) else ())

    if len(names) > 1:
        st.session_state[key] = value if optional else value or 0
        options, index = range(len(names)), None if optional else 0
        st.selectbox(spec.label, options, index, names.__getitem__, key, spec.help, keep, **extras)
    return value


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def steps_of(spec: Control, value: Any) -> list[Any]:
    """The slider's steps, with one more for a value from a link that lies between them."""
    steps = list(spec.options)
    extras = st.session_state.setdefault("extra_steps", {})
    if value not in steps:
        extras[spec.key] = value
    if spec.key in extras:
        words_first, words_last = isinstance(steps[0], str), isinstance(steps[-1], str)
        insort(steps, extras[spec.key], lo=words_first, hi=len(steps) - words_last)
    return steps


def page_heading(title: str, sentence: str, switch: str) -> Any:
    """The page's heading and opening sentence, with the control that switches its view."""
    with st.container(horizontal=True, vertical_alignment="center", key="heading"):
        text.heading(title, sentence)
        return control(switch, labelled=False)
