"""Codes such as −999, which stand apart from a column's values and may mean a gap."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats
from mtlcore.base.columns import is_number
from mtlcore.base.errors import quote_names

_CODE = re.compile(r"-?(9+[6-9]?|88+|77+|66+)(\.(9+|25))?|-[1-8](00+)?")
_MOST_CODES = 4
_NEIGHBOURS = 10


def find_sentinels(table: pd.DataFrame, names: Iterable[str]) -> dict[str, list[str]]:
    """By column, the codes at either end of its values that stand apart from the rest."""
    found = {}
    for name in names:
        column = table[name]
        if is_number(column) and any(map(_is_code, (column.min(), column.max()))):
            levels, counts = np.unique(column[np.isfinite(column)], return_counts=True)
            codes = _apart(levels, counts, 1) + _apart(-levels[::-1], counts[::-1], -1)
            if codes:
                found[name] = [_spell(code) for code in codes]
    return found


def describe_sentinels(found: Mapping[str, list[str]]) -> str:
    codes = dict.fromkeys(code for each in found.values() for code in each)
    places = (f"{c} in {quote_names(n for n in found if c in found[n])}" for c in codes)
    # A short code may well be a real value in another column.
    entries = (c if float(c) <= -99 else f"{name}={c}" for name in found for c in found[name])
    return (
        f"Values that stand apart and may mean 'missing' are used as numbers: {'; '.join(places)}. "
        f"If they are gaps, add {quote_names(dict.fromkeys(entries))} to the option 'missing'."
    )


def _apart(levels: Floats, counts: Floats, sign: int) -> list[float]:
    """The codes among the lowest of these ascending levels, which were multiplied by `sign`."""
    n_codes = next((n for n, level in enumerate(levels) if not _is_code(sign * level)), len(levels))
    for n in range(min(n_codes, _MOST_CODES, len(levels) - 2), 0, -1):
        rest, gap = levels[n:], levels[n] - levels[n - 1]
        is_far = gap > 5 * np.median(np.diff(rest[:_NEIGHBOURS]))
        # A skewed column has a few wide steps at its top, where a 99 may be real.
        stands_out = gap > np.ptp(rest) * {1: 3, 2: 1}.get(counts[:n].sum(), 0.5)
        is_lone_negative = sign > 0 and rest[0] >= 0 > levels[n - 1]
        is_usual = levels[n - 1] <= -99 or (levels[0] <= -9 and counts[:n].sum() > 2)
        if (is_far and stands_out) or (is_lone_negative and (is_far or is_usual)):
            return list(sign * levels[:n])
    return []


def _is_code(value: float) -> bool:
    return _CODE.fullmatch(_spell(value)) is not None


def _spell(value: float) -> str:
    # Stored in single precision, -999.9 comes back as -999.900024414.
    if abs(value) < 2**23 and value % 1 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return f"{value:.12g}"
