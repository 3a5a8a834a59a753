"""Times as numbers, from the ways in which people write them."""

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats
from mtlcore.base.columns import as_text, finite_numbers, is_date, is_text

# How many of each make the next larger unit.
CALENDAR = {"quarter": 4, "month": 12, "week": 53, "day": 31}
# The readers leave these as they are, since they may as well be codes or categories.
_MONTHS = "%Y-%m", "%Y/%m", "%m/%Y", "%b-%y", "%b %Y", "%B %Y"
_FORMATS = *_MONTHS, "%d%b%Y", "%Y年%m月%d日", "%Y%m%d"
_AS_DIGITS = 19000101, 21001231
_IN_YEAR = r"(?i)^(\d{4})[ -]?([QW])(\d\d?)$"
_COUNTED, _FIRST = r"^[^\W\d]+[ _.-]?(\d+)$", r"(?i)baseline|bl|pre"
_TIME_OF_DAY = r"^(\d\d?):(\d\d)(?::(\d\d))?$"


def times_of(columns: pd.DataFrame) -> Floats:
    """A time as numbers. Further columns have a date's time of day, or a year's month and day."""
    times, unit = _numbers(columns.iloc[:, 0]), 1.0
    for name in columns.columns[1:]:
        if (size := CALENDAR.get(name.casefold())) is None:
            times = times + share_of_day(columns[name])
        else:
            unit /= size
            times = times + unit * (calendar_numbers(columns[name]) - 1)
    return times


def is_time(column: pd.Series) -> bool:
    """Whether all but a few of its cells can be read as a time."""
    if not is_text(column):
        return True
    first = column.dropna().iloc[:1000]
    return bool(len(first) and np.isnan(_numbers(first)).mean() <= 0.05)


def is_counted(column: pd.Series) -> bool:
    """Whether its words are such as 'V2' or 'Week 4', and so could as well be codes."""
    words = column.dropna().iloc[:1000]
    return is_text(column) and bool(np.isnan(_dates(words)).any())


def _numbers(column: pd.Series) -> Floats:
    if is_date(column) or not (is_text(column) or column.dropna().between(*_AS_DIGITS).all()):
        return finite_numbers(column)
    codes, distinct = pd.factorize(column)
    words = as_text(pd.Series(distinct)).str.strip()
    counts = words.str.extract(_COUNTED)[0].astype(float).mask(words.str.fullmatch(_FIRST), 0)
    found = pd.Series(_dates(words)).fillna(counts)
    if not is_text(column) and found.hasnans:
        return finite_numbers(column)
    return np.append(found, np.nan)[codes]


def _dates(words: pd.Series) -> Floats:
    """In days since 1970, with NaN for a word that is none."""
    year, unit, place = (each for _, each in words.str.extract(_IN_YEAR).items())
    days = (place.astype(float) - 1) * np.where(unit.str.upper() == "Q", 91.3, 7)
    found = ((year.astype(float) - 1970) * 365.25 + days).to_numpy()
    for each in _FORMATS:
        # Fewer digits would pass for a date too, as a code such as 201915 does.
        own = words.where(words.str.len() == 8) if each == "%Y%m%d" else words
        dates = finite_numbers(pd.to_datetime(own, format=each, errors="coerce"))
        found = np.where(np.isnan(found), dates, found)
    return found


def calendar_numbers(column: pd.Series) -> Floats:
    """Its numbers, or those of the months that it names."""
    if is_text(column):
        column = pd.to_datetime(column.str[:3], format="%b", errors="coerce").dt.month
    return finite_numbers(column)


def share_of_day(column: pd.Series) -> Floats:
    """From text such as 08:15, or from a number of hours; NaN for anything else."""
    if is_date(column):
        return np.full(len(column), np.nan)
    if not is_text(column):
        return finite_numbers(column) / 24
    parts = column.astype("str").str.extract(_TIME_OF_DAY).astype(float).fillna({2: 0})
    return parts.to_numpy() @ [1 / 24, 1 / 1440, 1 / 86400]
