"""SPSS, Stata and SAS store times as numbers, and only a column's display format says so.

pyreadstat knows a few of the formats, and wraps durations at 24 hours, so they are converted here.
"""

import re
from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats

_DAY = 86_400
_YEAR = 365.25 * _DAY
_SPSS_ORIGIN, _ORIGIN = np.datetime64("1582-10-14", "us"), np.datetime64("1960-01-01", "us")
_SPSS_DATE = "[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR"
_SPSS_DURATION = "[DM]?TIME"
_ISO = "(B|E|IS)8601"
_SAS_DATE = (
    "(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|DATE|DAY|DOWNAME|JULDAY|JULIAN|MINGUO|NENGO"
    "|MONNAME|MONTH|MONYY|YYMON|QTRR?|YEAR|(WEEK|WORD)DAT[EX]|WEEKDAY|(YY)?WEEK[UVW]|NLDATE[A-Z]*"
    f"|EURDF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|{_ISO}DA"
)
_SAS_DATETIME = (
    "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT"
    f"|{_ISO}(DN|DT|DX|DZ|LX)"
)
_SAS_DURATION = f"TIME|HHMM|HOUR|MMSS|NLTIME|NLTIMAP|{_ISO}(TM|TX|TZ|LZ)"
_SAS_CLOCK = "TOD|TIMEAMPM"
_STATA_CLOCK = r"(?:[Hh]{2}|MM|mm|SS|ss|\.s+|[aApP]\.?[mM]|!.|[\W_])+"
_MONTHS_IN = {"m": 1, "q": 3, "h": 6, "y": 12}
# The months that began just after a leap second, which Stata's %tC counts.
_AFTER_LEAP_SECONDS = np.array(
    sorted(
        [f"{year}-01" for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999)]
        + [f"{year}-01" for year in (2006, 2009, 2017)]
        + [f"{year}-07" for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997)]
        + [f"{year}-07" for year in (2012, 2015)]
    ),
    "datetime64[us]",
)


def as_times(values: Floats, display_format: str, kind: str) -> Any:
    """Dates or durations, with NaT for what no calendar has; None if the format shows numbers.

    `kind` ends as pyreadstat's function does. A week, a month or a year gives its first day.
    """
    if kind == "dta":
        return _from_stata(values, display_format)
    name = re.sub(r"[\d.]*$", "", display_format.upper())
    if kind in ("sav", "por"):
        if re.fullmatch(_SPSS_DATE, name):
            return _after(_SPSS_ORIGIN, values)
        return _durations(values) if re.fullmatch(_SPSS_DURATION, name) else None
    if re.fullmatch(_SAS_DATE, name):
        return _after(_ORIGIN, np.floor(values) * _DAY)
    if re.fullmatch(_SAS_DATETIME, name):
        return _after(_ORIGIN, values)
    if re.fullmatch(_SAS_CLOCK, name):
        return _from_clock(values)
    return _durations(values) if re.fullmatch(_SAS_DURATION, name) else None


def _from_stata(values: Floats, display_format: str) -> Any:
    # %d is the old name of %td. %tg and %tb count steps that the file does not define.
    found = re.fullmatch(r"%-?(?:t([cCdwmqhy])|d)(.*)", display_format)
    if found is None:
        return None
    unit, details = found[1] or "d", found[2]
    if unit in "cC":
        seconds = values / 1000
        if unit == "C":
            leaps = (_AFTER_LEAP_SECONDS - _ORIGIN) / np.timedelta64(1, "s")
            seconds -= np.searchsorted(leaps + np.arange(1, len(leaps) + 1), seconds, "right")
        is_clock = re.fullmatch(_STATA_CLOCK, details)
        return _from_clock(seconds) if is_clock else _after(_ORIGIN, seconds)
    steps = np.floor(np.where(np.abs(values) < 1e7, values, np.nan))
    if unit == "d":
        return _after(_ORIGIN, steps * _DAY)
    if unit == "w":
        # Every year has 52 weeks, and the first starts on 1 January.
        return _after(_months_later(steps // 52 * 12), steps % 52 * 7 * _DAY)
    months = (steps - 1960 if unit == "y" else steps) * _MONTHS_IN[unit]
    return _after(_months_later(months), np.zeros(len(months)))


def _from_clock(seconds: Floats) -> Any:
    """A format that shows only the time of day may hide a whole date."""
    known = np.abs(seconds[np.isfinite(seconds)])
    has_dates = len(known) > 0 and np.median(known) > _YEAR
    return _after(_ORIGIN, seconds) if has_dates else _durations(seconds)


def _months_later(months: Floats) -> Any:
    return _ORIGIN.astype("datetime64[M]") + months.astype("timedelta64[M]")


def _durations(seconds: Floats) -> Any:
    seconds = np.where(np.abs(seconds) < 20_000 * _YEAR, seconds, np.nan)
    # A float that counts seconds from 1582 has no digits left for microseconds.
    decimals = 4 if (np.abs(seconds) > 2**32).any() else 6
    steps = np.round(seconds * 10**decimals).astype("timedelta64[us]")
    return steps * 10 ** (6 - decimals)


def _after(origin: Any, seconds: Floats) -> Any:
    dates = origin + _durations(seconds)
    dates[(dates < np.datetime64("0001")) | (dates >= np.datetime64("10000"))] = "NaT"
    return dates
