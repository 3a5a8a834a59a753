"""Cells as text, before their column has a type."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mtlcore.data.arrays import Indices, Mask
from mtlcore.data.readers.sheet_job import EXACT as EXACT

Cells: TypeAlias = Any
"""An Arrow array of text, null where a cell is empty."""

_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
_SHEET_ERRORS = "#n/a|#na|#nv|#div/0!|#value!|#ref!|#name?|#num!|#null!|#wert!|#spill!"
MISSING_IN_TEXT = frozenset(f"na|n/a|nan|null|<na>|nat|?|\\n|{_SHEET_ERRORS}".split("|"))
# Among words these can be answers: "none" is a dose and "-" a sign.
MISSING_IN_NUMBERS = MISSING_IN_TEXT | frozenset(
    "none|nil|missing|unknown|n.a.|n.a|k.a.|-nan|.|..|...|-|--|---|–|—|(blank)".split("|")  # noqa: SIM905
)
# Laboratories' words for a value under the limit. The first two may also mean "not determined".
NOT_DETECTED = r"nd|n\.d\.?|n/d"
UNDER_LIMIT = (
    rf"{NOT_DETECTED}|b[dq]l|blo?[qd]|(?:not|non|un)[ -]?detect\w*|trace|tr|(?:< ?|below )[a-z ]+"
)
_VALUE = re.compile(
    rf"{EXACT}.*|[-+−(]?\W{{0,3}}\d[\d\s.,'’/:+TZ-]*(e[-+]?\d+)?(\s?[^\w\s]{{1,2}}|\s[^\d\s]{{1,5}})?"
    r"|[-+]?inf(inity)?|\d{1,2}[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d{1,2}, \d{4}",
    re.IGNORECASE,
)


def is_value(cell: str | None) -> bool:
    """Whether a cell looks like a number or a date."""
    return cell is not None and _VALUE.fullmatch(cell) is not None


def is_word(cell: str | None) -> bool:
    if cell is None or cell.lower() in MISSING_IN_NUMBERS:
        return False
    return not (is_value(cell) or re.fullmatch(UNDER_LIMIT, cell, re.I))


def to_cells(texts: Sequence[str | None]) -> Cells:
    return pa.array(texts, pa.string())


def as_cells(values: Any) -> Cells:
    """A column of any type as the text that a user would write for it."""
    if isinstance(values, np.ndarray | pd.Series):
        series = pd.Series(values)
        plain = series if series.dtype == float else series.astype("str")
        values = pa.array(plain, from_pandas=True)
        if getattr(series.dtype, "categories", series).dtype.kind == "f":
            # Arrow would write 1e+15, and pandas 1.0.
            stored = pc.cast(values, pa.float64())
            is_whole = pc.and_(pc.equal(pc.floor(stored), stored), pc.less(pc.abs(stored), 2.0**53))
            whole = pc.cast(stored, pa.int64(), safe=False).cast(pa.string())
            values = pc.if_else(is_whole, whole, values.cast(pa.string()))
    cells = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
    return pc.utf8_ltrim(cells.cast(pa.string()).combine_chunks(), EXACT)


def tidy(cells: Cells) -> Cells:
    """Trim the padding, and make empty cells null."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    is_ascii = pc.all(pc.string_is_ascii(cells)).as_py()
    cells = pc.ascii_trim(cells, _PADDING[:5]) if is_ascii else pc.utf8_trim(cells, _PADDING)
    return blank(cells, pc.equal(pc.binary_length(cells), 0))


def blank(cells: Cells, where: Any) -> Cells:
    return pc.if_else(where, None, cells) if pc.any(where).as_py() else cells


def as_mask(flags: Any) -> Mask:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matches(cells: Cells, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def one_spelling(cells: Cells, notes: list[str] | None) -> Any:
    """Text for the table. With `notes`, a repeated word gets its commonest spelling."""
    text = pd.Series(cells, dtype="str")
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        text = text.str.removeprefix(EXACT).str.normalize("NFC")
    if notes is None or not 0 < len(cells.unique()) <= max(0.6 * text.count(), 4):
        return text.array
    words = text.value_counts().index.to_series()
    keys = words.str.normalize("NFKC").str.casefold().str.removesuffix(".")
    keys = keys.replace({"y": "yes", "n": "no"}) if {"yes", "no"} & set(keys) else keys
    is_yes_no = keys.isin(["yes", "no", "true", "false"]).all() and keys.duplicated().any()
    usual = keys if is_yes_no else words.groupby(keys).transform("first")
    # In the genotypes AA, Aa and aa, the case is all that differs.
    if (changed := usual[usual != words]).empty or (keys.nunique() == 1 and len(words) > 2):
        return text.array
    example = f"{show(changed.index[0])} is read as {show(changed.iloc[0])}"
    notes.append(f"like spellings are joined, so {example}. The option 'as text' keeps them")
    return text.map(usual).astype("str").array


def show(cell: object) -> str:
    """Quote a cell for a message, on one short line."""
    text = str(cell).removeprefix(EXACT)
    return repr(text if len(text) <= 40 else text[:40] + "…")


def cite(cells: Cells, where: Mask, rows: Indices, most: int = 3) -> str:
    """Name the first of some cells, with their rows in the file."""
    places = np.flatnonzero(where)
    cited = ", ".join(f"{show(cells[int(i)].as_py())} in row {rows[i]}" for i in places[:most])
    return cited + (f" and {len(places) - most:,} more" if len(places) > most else "")
