"""Moved to `mtlcore.io.cells`. Delete this file once nothing imports it."""

from mtlcore.io.cells import (
    MISSING_IN_NUMBERS,
    MISSING_IN_TEXT,
    UNDER_LIMIT,
    as_cells,
    one_spelling,
    show,
    tidy,
)

__all__ = [
    "MISSING_IN_NUMBERS",
    "MISSING_IN_TEXT",
    "UNDER_LIMIT",
    "as_cells",
    "one_spelling",
    "show",
    "tidy",
]
