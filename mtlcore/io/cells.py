"""Cells as text, before their column has a type."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mtlcore.base.answers import MOST_LEVELS, natural_order
from mtlcore.base.arrays import Indices, Mask
from mtlcore.base.spellings import spelling_keys
from mtlcore.io.stored_values import EXACT as EXACT
from mtlcore.io.stored_values import write_clock

Cells: TypeAlias = Any
"""An Arrow array of text, null where a cell is empty."""

_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
_SHEET_ERRORS = "#n/a|#na|#nv|#div/0!|#value!|#ref!|#name?|#num!|#null!|#wert!|#spill!"
MISSING_IN_TEXT = frozenset(f"na|n/a|nan|null|<na>|nat|?|\\n|{_SHEET_ERRORS}".split("|"))
# Sodium, a province of Thailand, and names. No program writes a gap so.
_NAMES_LIKE_GAPS = ("Na", "nA", "Nan", "Nat", "NAT", "nat")
_PLACE = re.compile(r"country|nation|iso|region|continent", re.I)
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
        values = _write_series(pd.Series(values))
    cells = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
    return pc.utf8_ltrim(cells.cast(pa.string()).combine_chunks(), EXACT)


def _write_series(series: pd.Series) -> Any:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return as_cells(pd.Series(series.cat.categories)).take(pa.array(codes, mask=codes < 0))
    if series.dtype.kind == "m":
        return _write_durations(series)
    stored = getattr(series.dtype, "pyarrow_dtype", pa.null())
    if series.dtype == object or pa.types.is_nested(stored) or is_bytes(stored):
        items = zip(series.tolist(), series.isna(), strict=True)
        return to_cells([None if is_gap else _write_object(item) for item, is_gap in items])
    if pa.types.is_floating(stored):
        series = series.astype(series.dtype.numpy_dtype)
    text = pa.array(series if series.dtype == float else series.astype("str"), from_pandas=True)
    if series.dtype.kind != "f":
        return text
    # Arrow would write 1e+15, and pandas 1.0.
    numbers = pc.cast(text, pa.float64())
    is_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
    whole = pc.cast(numbers, pa.int64(), safe=False).cast(pa.string())
    return pc.if_else(is_whole, whole, text.cast(pa.string()))


def _write_durations(series: pd.Series) -> Any:
    codes, durations = pd.factorize(series.astype(f"timedelta64[{series.dt.unit}]"))
    decimals = {"s": 0, "ms": 3, "us": 6, "ns": 9}[series.dt.unit]
    clocks = (write_clock(ticks, decimals, hour_digits=2) for ticks in durations.asi8.tolist())
    texts = [clock.rstrip("0") if "." in clock else clock for clock in clocks]
    return to_cells(texts).take(pa.array(codes, mask=codes < 0))


def _write_object(item: Any) -> str:
    """Bytes in hexadecimal, lists and records as JSON, and decimals with all their digits."""
    if isinstance(item, bytes):
        return item.hex()
    if isinstance(item, dict | list | np.ndarray):
        plain = item.tolist() if isinstance(item, np.ndarray) else item
        with suppress(TypeError):  # JSON has no keys but text and numbers.
            return json.dumps(plain, ensure_ascii=False, default=_write_object)
    text = format(item, "f") if isinstance(item, Decimal) else str(item)
    return text.encode(errors="replace").decode()


def is_bytes(kind: Any) -> bool:
    """Whether an Arrow type holds raw bytes."""
    is_varying = kind in (pa.binary(), pa.large_binary(), pa.binary_view())
    return is_varying or pa.types.is_fixed_size_binary(kind)


def text_of_bytes(raw: Any) -> Any:
    """Some programs store their text as bytes. None if these are not text."""
    try:
        text = raw.cast(pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        return None
    return None if pc.any(pc.match_substring_regex(text, r"[\0-\x08\x0e-\x1f]")).as_py() else text


def tidy(cells: Cells) -> Cells:
    """Trim the padding, and make empty cells null."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    is_ascii = pc.all(pc.string_is_ascii(cells)).as_py()
    cells = pc.ascii_trim(cells, _PADDING[:5]) if is_ascii else pc.utf8_trim(cells, _PADDING)
    return blank(cells, pc.equal(pc.binary_length(cells), 0))


def blank(cells: Cells, where: Any) -> Cells:
    return pc.if_else(where, None, cells) if pc.any(where).as_py() else cells


def only(cells: Cells, where: Mask) -> Cells:
    """These cells in their places, and null for the others."""
    return blank(cells, pa.array(~where))


def as_mask(flags: Any) -> Mask:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matches(cells: Cells, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def is_one_of(cells: Cells, texts: Sequence[str]) -> Mask:
    return as_mask(pc.is_in(cells, to_cells(texts)))


def spelled_as(cells: Cells, words: frozenset[str]) -> list[str]:
    """The distinct cells that are one of these words, in any letter case."""
    return cells.filter(is_one_of(pc.ascii_lower(cells), list(words))).unique().to_pylist()


def gaps_among_words(name: str, cells: Cells, trained: Cells) -> list[str]:
    """The cells of a column of text that mean a gap. None of its `trained` words does."""
    found = spelled_as(cells, MISSING_IN_TEXT)
    if not found:
        return []
    known = spelled_as(trained, MISSING_IN_TEXT)
    words = pa.concat_arrays([cells.unique(), trained]).unique().drop_null()
    words = words.filter(~is_one_of(words, found + known))
    # Beside Yes and No, Na is no sodium.
    if len(words) <= MOST_LEVELS and natural_order(list({w.lower() for w in words.to_pylist()})):
        return [word for word in found if word not in known]
    kept = {*known, *_NAMES_LIKE_GAPS}
    # Beside DE and ZA, NA is Namibia, and beside EMEA it is North America.
    is_place = _PLACE.search(name) is not None
    if len(words) >= (1 if is_place else 2) and matches(words, "[A-Z]{2}").all():
        kept.add("NA")
    if len(words) and is_place and matches(words, "[a-z]{2}").all():
        kept.add("na")
    if matches(words, "EMEA|APAC|LATAM").any():
        kept.add("NA")
    return [word for word in found if word not in kept]


def one_spelling(cells: Cells, notes: list[str] | None) -> Any:
    """Text for the table. With `notes`, a repeated word gets its commonest spelling."""
    text = pd.Series(cells, dtype="str")
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        text = text.str.removeprefix(EXACT).str.normalize("NFC")
    if notes is None or not 0 < len(cells.unique()) <= max(0.6 * text.count(), 4):
        return text.array
    words = text.value_counts().index.to_series()
    keys = words.map(spelling_keys(words))
    keys = keys.replace({"y": "yes", "n": "no"}) if {"yes", "no"} & set(keys) else keys
    is_yes_no = keys.isin(["yes", "no", "true", "false"]).all() and keys.duplicated().any()
    usual = keys if is_yes_no else words.groupby(keys).transform("first")
    if (changed := usual[usual != words]).empty:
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
