"""The widgets that say how a file is read."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from mtlcore.base.errors import DataError
from mtlcore.io.table import DATE_ORDERS, LIMIT_RULES, SEPARATOR_NAMES, Reading, ReadOptions
from mtlcore.ui import text

_DECIMALS = {".": "point: 1,234.5", ",": "comma: 1.234,5"}


def read_options_form(
    options: ReadOptions, reading: Reading | None, key: str, unset: str = "Detect"
) -> ReadOptions:
    """The options as the widgets have them, unless they are impossible. `unset` names None."""
    sheets = list(
        dict.fromkeys([*(reading.sheets if reading else ()), *filter(None, [options.sheet])])
    )
    columns = list(reading.table.columns) if reading else []

    def choose(
        label: str, name: str, names: Mapping[Any, str], help: str, none: str = unset
    ) -> Any:
        value = getattr(options, name)
        words = {None: none} | {each: word.capitalize() for each, word in names.items()}
        words.setdefault(value, str(value))
        values = list(words)
        chosen = st.selectbox(
            label, list(words.values()), values.index(value), key=f"{name}_{key}", help=help
        )
        return values[list(words.values()).index(chosen)]

    def several(label: str, name: str, choices: list[str], help: str) -> tuple[str, ...]:
        current = list(getattr(options, name))
        choices = list(dict.fromkeys([*current, *choices]))
        return tuple(
            st.multiselect(
                label,
                choices,
                current,
                key=f"{name}_{key}",
                help=help,
                accept_new_options=True,
                wrap=True,
            )
        )

    # A widget that is given a default cannot be cleared again.
    for name in ("sheet", "header"):
        st.session_state.setdefault(f"{name}_{key}", getattr(options, name))
    first, second, third = st.columns(3)
    with first:
        sheet = st.selectbox(
            "Sheet",
            sheets,
            None,
            key=f"sheet_{key}",
            placeholder=unset,
            accept_new_options=True,
            help="The sheet of a workbook, or the array of an npz or MATLAB file.",
        )
        header = st.number_input(
            "Header row",
            0,
            None,
            None,
            key=f"header_{key}",
            placeholder=unset,
            help="The number of the row that holds the names, or 0 if there is none.",
        )
        encoding = st.text_input(
            "Encoding",
            options.encoding or "",
            key=f"encoding_{key}",
            placeholder=unset,
            help="Such as utf-8, utf-16 or cp1252. Set it if letters look wrong.",
        )
    with second:
        separator = choose(
            "Separator", "separator", SEPARATOR_NAMES, "The character between values."
        )
        decimal = choose("Decimal mark", "decimal", _DECIMALS, "Decides what 1,234 means.")
        date_order = choose(
            "Date order", "date_order", DATE_ORDERS, "Decides what 01/02/2024 means."
        )
    with third:
        missing = several(
            "Also missing",
            "missing",
            ["-999", "-1"],
            "More words or numbers that mean a gap. Type age=99 for one column alone.",
        )
        as_text = several(
            "Read as text", "as_text", columns, "Columns that only look like numbers."
        )
        as_numbers = several(
            "Read as numbers", "as_numbers", columns, "Whatever is no number in them becomes a gap."
        )
    with first:
        below_limit = choose(
            "Below limit", "below_limit", LIMIT_RULES,
            "What a laboratory's <0.05 and ND count as. A value such as >10 counts as its limit.",
            "Default: half the limit" if unset == "Detect" else unset,
        )  # fmt: skip
    given = sheet, separator, decimal, encoding.strip() or None, header, date_order
    try:
        return ReadOptions(*given, missing, as_text, as_numbers, below_limit)
    except DataError as problem:
        text.error(problem)
        return options
