"""The error that users see, and the checks of parameters that raise it."""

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
