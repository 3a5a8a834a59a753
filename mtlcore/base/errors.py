"""The error that users see, and the checks of parameters and sizes that raise it."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Literal

BUG_NOTE = "This is a bug in mtlcore, and no mistake of yours. Please report it."


class DataError(ValueError):
    """The data or a setting cannot be used as given.

    It is a `ValueError` whose message names the cause and the remedy.

    Examples
    --------
    >>> import mtlcore
    >>> try:
    ...     mtlcore.load_dataset("voters", targets=["height"])
    ... except mtlcore.DataError as error:
    ...     print(error)
    The table has no column 'height'. Use names from its header: ...
    """


def quote_names(names: Iterable[object], most: int = 8) -> str:
    """List names for a message, on one line however many or odd they are."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def count(number: int, noun: str) -> str:
    """A number with its noun: '1 task', '1,200 tasks'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


Auto = float | Literal["auto"]


def check_number(name: str, value: object, *, positive: bool = False, auto: bool = False) -> None:
    """Require a finite number that is at least zero, or above it if `positive`."""
    if auto and isinstance(value, str) and value == "auto":
        return
    number = float(value) if isinstance(value, Real) else math.nan
    if not math.isfinite(number) or number < 0 or (positive and number == 0):
        allowed = "a number above 0" if positive else "a number of 0 or more"
        alternative = " or 'auto'" if auto else ""
        raise DataError(f"{name} must be {allowed}{alternative}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise DataError(f"{name} must be between 0 and 1, such as 0.9, not {value!r}.")


MOST_BYTES = 1000 * 2**20
MOST_EXPANDED_BYTES = 2**30
# A workbook spends some thirty bytes of XML on a cell.
MOST_WORKBOOK_BYTES = 2**31
# Editing one takes some twenty times its XML in memory.
MOST_COMPLETED_WORKBOOK_BYTES = 200 * 2**20
MOST_ROWS = 2_000_000
MOST_FEATURES = 5000
# Most methods and views hold a matrix of all pairs of tasks. Those made for groups do not.
MOST_TASKS = 500
MOST_GROUPS = 50_000
MOST_COLUMNS = 6000
MOST_CELLS = 100_000_000


def check_size(n_rows: int, n_columns: int, *, so_far: bool = False) -> None:
    """Refuse a table by its shape. Call this before the memory for it is taken.

    `so_far` says that only the start of the table has been counted.
    """
    for count, most, noun, remedy in (
        (n_rows, MOST_ROWS, "rows", "Use a sample of the rows."),
        (n_columns, MOST_COLUMNS, "columns", "Keep fewer columns."),
        (n_rows * n_columns, MOST_CELLS, "cells", "Use fewer rows or columns."),
    ):
        if count > most:
            has = "has at least" if so_far else "has"
            raise DataError(
                f"The table {has} {count:,} {noun}, and the limit is {most:,}. {remedy}"
            )


def check_shapes(shapes: Iterable[tuple[int, ...]]) -> None:
    """Refuse arrays, each of which may be small and their sum not."""
    n_cells = 0
    for shape in shapes:
        # A matrix may lie on its side, so its longer side counts as the rows.
        size, longest = math.prod(shape), max(shape, default=1)
        check_size(longest, size // max(longest, 1))
        n_cells += size
    if n_cells > MOST_CELLS:
        raise DataError(
            f"The file's variables have more than the limit of {MOST_CELLS:,} cells. "
            "Save only those that are needed."
        )


def check_bytes(n_bytes: int, most: int = MOST_BYTES, subject: str = "The file holds") -> None:
    """Refuse a file by its size, or by the size that it would expand to."""
    if n_bytes > most:
        raise DataError(
            f"{subject} more than the limit of {most // 2**20:,} MB. Use fewer rows or columns."
        )


def check_expansion(n_bytes: int, most: int = MOST_EXPANDED_BYTES) -> None:
    check_bytes(n_bytes, most, "The file expands to")
