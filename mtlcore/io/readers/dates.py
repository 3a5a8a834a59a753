"""Dates and durations as people write them."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError
from mtlcore.io.cells import EXACT, Cells, cite, matches, only, show

_TIME = r"(?:(?:T|,? )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?)?"
_ZONE = r" ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}(?:{_ZONE})?"
YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d){_TIME}"
_NAMED = rf"(?:\d\d?[ -]{_MONTH}[ -]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
DATE = f"{_YEAR_FIRST}|{YEAR_LAST}|{_NAMED}"
DURATION = rf"{EXACT}?-?\d+:\d\d:\d\d(?:\.\d+)?"


def read_seconds(cells: Cells) -> Floats:
    clocks = pc.utf8_ltrim(only(cells, matches(cells, DURATION)), EXACT)
    return pd.to_timedelta(clocks.to_pandas()).dt.total_seconds().to_numpy(copy=True)


def read_dates(cells: Cells, order: str | None, notes: list[str]) -> Any:
    """Read the cells that are dates, and leave NaT for the others."""
    if matches(cells, rf".*:\d\d(?:\.\d+)?{_ZONE}").any():
        notes.append("times with a time zone were changed to UTC")
    encoded = only(cells, matches(cells, DATE)).dictionary_encode()
    # With the year in front, a date that is impossible in this order cannot be read in the other.
    text = encoded.dictionary
    for pattern, replacement in (
        (r"^(\d\d?[/.]\d\d?[/.])([0-5]\d|6[0-8])($|[ ,T])", r"\120\2\3"),
        (r"^(\d\d?[/.]\d\d?[/.])(\d\d)($|[ ,T])", r"\119\2\3"),
        (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}),?", r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    texts = text.to_pandas()
    dates = parse_dates(texts, "ISO8601")
    rest = np.isnat(dates) & matches(text, rf"{_NAMED}|\d{{4}}\D(?:0?\d|1[0-2])\D.*")
    dates[rest] = parse_dates(texts[rest], "mixed")
    return np.append(dates, np.datetime64("NaT", "us"))[encoded.indices.fill_null(-1).to_numpy()]


def parse_dates(texts: pd.Series, form: str) -> np.ndarray[Any, Any]:
    dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    return dates.dt.tz_localize(None).to_numpy().astype("datetime64[us]")


def find_order(name: str, cells: Cells, rows: Indices, otherwise: str | None) -> str:
    """Whether the day or the month comes first in the cells that end in their year."""
    cells = only(cells, matches(cells, YEAR_LAST))
    parts = pc.extract_regex(cells, r"^(?P<first>\d+)\D(?P<second>\d+)").flatten()
    first, second = (pc.cast(part, pa.int8()).fill_null(0).to_numpy() for part in parts)
    day_first, month_first = first > 12, second > 12
    remedy = "Set the option 'date order' to 'day first' or 'month first'."
    if day_first.any() and month_first.any():
        raise DataError(
            f"Column {show(name)} has dates with the day first ({cite(cells, day_first, rows, 1)})"
            f" and with the month first ({cite(cells, month_first, rows, 1)}). {remedy}"
        )
    if month_first.any():
        return "mdy"
    # No country writes the month first between points.
    unclear = (first != second) & ~matches(cells, r"\d+\..*")
    if otherwise and not day_first.any() and not matches(cells, r"\d+\..*").any():
        return otherwise
    if unclear.any() and not day_first.any():
        raise DataError(
            f"The dates of column {show(name)} may have the day or the month first "
            f"({cite(cells, unclear, rows, 1)}). {remedy}"
        )
    return "dmy"
