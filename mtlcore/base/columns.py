"""One column's values, as numbers and as text."""

from typing import Any

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError


# Wide tables ask these thousands of times, and NumPy's dtype answers sooner than pandas does.
def is_number(column: Any) -> bool:
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype):
        return dtype.kind in "biufc"
    return bool(pd.api.types.is_numeric_dtype(column))


def is_date(column: Any) -> bool:
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype):
        return dtype.kind == "M"
    return bool(pd.api.types.is_datetime64_any_dtype(column))


def is_text(column: pd.Series) -> bool:
    return not (is_number(column) or is_date(column))


def finite_numbers(column: pd.Series) -> Floats:
    """The column as float64, with NaN for gaps and infinities. Dates become days since 1970."""
    if is_date(column):
        column = (column - pd.Timestamp(0, unit="s")) / pd.Timedelta(days=1)
    try:
        values = column.to_numpy(dtype=np.float64)
    except (TypeError, ValueError):
        example = column[pd.to_numeric(column, errors="coerce").isna()].dropna().iloc[0]
        raise DataError(
            f"The column {column.name!r} must hold numbers or dates, but holds {example!r}. "
            "Correct it, or read it with the option 'as numbers'."
        ) from None
    return np.where(np.isfinite(values), values, np.nan)


def as_word(value: object) -> str:
    """One value as text, with a whole number written without a decimal point."""
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def as_text(column: pd.Series) -> pd.Series:
    """The column as text, with whole numbers written without a decimal point."""
    if not is_number(column):
        return column.astype("str")
    codes, numbers = pd.factorize(column)
    words = [as_word(float(number)) for number in numbers]
    return pd.Series(np.array([*words, None])[codes], column.index, "str", column.name)


def number_groups(column: pd.Series) -> tuple[Indices, list[str]]:
    """Each row's group, or −1, and the groups' names in order."""
    codes, groups = pd.factorize(column, sort=True)
    names = as_text(pd.Series(groups))
    values = pd.to_numeric(names, errors="coerce")
    # Codes such as 2.10 and 10.1 are text, and still in the order of their numbers.
    if is_text(column) and values.notna().all() and names.str.contains(".", regex=False).any():
        order = np.argsort(values.to_numpy(), kind="stable")
        codes, names = np.append(np.argsort(order), -1)[codes], names[order]
    return codes, names.tolist()
