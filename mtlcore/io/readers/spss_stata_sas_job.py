"""The part of reading an SPSS, Stata or SAS file that runs in a child process."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyreadstat

from mtlcore.base.answers import NOT_APPLICABLE
from mtlcore.base.arrays import Floats
from mtlcore.base.columns import as_word
from mtlcore.base.errors import DataError
from mtlcore.base.limits import MOST_CELLS, MOST_ROWS, check_size
from mtlcore.io.cells import as_cells
from mtlcore.io.stored_values import EXACT, write_cell

# Where iconv, which pyreadstat asks, does not know Python's name.
_ICONV_NAMES = {"mac-roman": "macintosh", "mac-cyrillic": "maccyrillic", "utf-8-sig": "utf-8"}
# The display formats of SPSS, SAS and Stata.
_ZERO_PADDED = re.compile(r"(?:N|Z|%0)(\d\d?)(?:\.0?[fg]?)?")


def write_table(
    content: bytes, output: BinaryIO, kind: str, n_data_bytes: int, encoding: str | None = None
) -> None:
    """Write Parquet, with missing codes and labels in `attrs`. A SAS catalog may follow."""
    read, data = getattr(pyreadstat, f"read_{kind}"), content[:n_data_bytes]
    meta = _call(read, data, encoding, metadataonly=True)[1]
    check_size(meta.number_rows or 0, meta.number_columns)
    most = min(MOST_ROWS, MOST_CELLS // max(meta.number_columns, 1)) + 1
    how = {"user_missing": True} if kind in ("sav", "dta", "sas7bdat") else {}
    frame, meta = _call(
        read, data, encoding, row_limit=most, disable_datetime_conversion=True, **how
    )
    labels = meta.variable_value_labels
    if catalog := content[n_data_bytes:]:
        formats = _call(pyreadstat.read_sas7bcat, catalog, encoding)[1].value_labels
        labels = {name: formats.get(each, {}) for name, each in meta.variable_to_label.items()}
    missing, spelled, inapplicable = {}, {}, {}
    for name in frame:
        column, is_missing = frame[name], _is_declared_missing(frame[name], meta)
        own = labels.get(name, {})
        is_void = column.isin([c for c in own if re.search(NOT_APPLICABLE, own[c], re.I)])
        if words := _words(column, is_missing, own, meta):
            spelled[name] = [(as_word(code), word) for code, word in words.items()]
            frame[name] = _labelled(column, is_missing, words, meta)
        else:
            # Among numbers, such a code is no value even where the file does not declare it.
            frame[name], is_missing = _as_shown(column, kind, meta), is_missing | is_void
        inapplicable[name] = as_cells(frame[name][is_void]).unique().to_pylist()
        missing[name] = as_cells(frame[name][is_missing]).unique().to_pylist()
    declared = {"missing": missing, "labels": spelled, "inapplicable": inapplicable}
    frame.attrs["mtlcore"] = declared | {"encoding": meta.file_encoding}
    output.write(frame.to_parquet(index=False))


def _call(read: Callable[..., Any], content: bytes, encoding: str | None, **how: Any) -> Any:
    if encoding:
        name = codecs.lookup(encoding).name.replace("_", "-")
        how["encoding"] = _ICONV_NAMES.get(name, name)
    try:
        return read(io.BytesIO(content), **how)
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if not re.search("decode|encoding|character set", str(error)):
            raise
        raise DataError(
            f"The file's text cannot be read as {encoding or 'its format prescribes'}. "
            "Set the option 'encoding' to the one that it was saved in, such as cp1252 or cp1251."
        ) from error


def _is_declared_missing(column: pd.Series, meta: Any) -> pd.Series:
    is_missing = column.isin(meta.missing_user_values.get(column.name, []))
    for span in meta.missing_ranges.get(column.name, []):
        is_missing |= column.between(span["lo"], span["hi"])
    return is_missing


def _words(
    column: pd.Series, is_missing: pd.Series, labels: dict[Any, str], meta: Any
) -> dict[Any, str]:
    """A word of its own for each code, or nothing where the codes say more than their labels."""
    values = column[~is_missing & (column != "")].dropna()
    # A scale often has labels at its two ends alone, or one label such as "-" for all between.
    if not len(values) or not values.isin(labels).all():
        return {}
    is_gap = _is_declared_missing(pd.Series(list(labels), name=column.name), meta)
    keys = {code: label.strip().casefold() for code, label in labels.items()}
    answers = Counter(key for key, gap in zip(keys.values(), is_gap, strict=True) if not gap)
    shared = "".join(f" {key}" for key, n in answers.items() if n > 1)
    is_scale = meta.variable_measure.get(column.name) in ("ordinal", "scale")
    if shared and (is_scale or not any(map(str.isalpha, shared))):
        return {}
    words = {}
    for (code, label), gap in zip(labels.items(), is_gap, strict=True):
        is_shared = answers[keys[code]] > (0 if gap else 1)
        words[code] = f"{label} ({as_word(code)})" if is_shared else label.strip() or as_word(code)
    return words


def _labelled(column: pd.Series, is_missing: pd.Series, words: dict[Any, str], meta: Any) -> Any:
    values = sorted(column[~is_missing & (column != "")].dropna().unique())
    used = {
        code: words.get(code, as_word(code)) for code in (*values, *column[is_missing].unique())
    }
    is_ordered = meta.variable_measure.get(column.name) == "ordinal"
    levels = pd.CategoricalDtype(list(dict.fromkeys(used.values())), is_ordered)
    return column.map(used).astype(levels)


def _as_shown(column: pd.Series, kind: str, meta: Any) -> pd.Series:
    """Numbers, dates or durations. They are text if codes such as Stata's .a stand among them."""
    stored = meta.readstat_variable_types[column.name]
    if stored == "string":
        return column
    is_tag = column.isin(meta.missing_user_values.get(column.name, []))
    numbers = column.mask(is_tag).astype(float)
    display = meta.original_variable_types[column.name] or ""
    times = as_times(numbers.to_numpy(), display, kind)
    if times is None and stored == "float":
        numbers = numbers.astype("float32").astype(str).astype(float)  # 5.1, as shown.
    shown = numbers if times is None else pd.Series(times, column.index)
    if (padded := _ZERO_PADDED.fullmatch(display)) and not (numbers % 1).any():
        # As a feature 0007 is still the number 7, and as an identifier it gets its zeros back.
        shown = shown.map(lambda number: f"{EXACT}{number:0{padded[1]}.0f}", na_action="ignore")
    is_no_time = shown.isna() & numbers.notna()
    if not (is_tag | is_no_time).any():
        return shown
    is_date = shown.dtype.kind == "M"
    text = shown.astype("str") if is_date else shown.map(write_cell, na_action="ignore")
    codes = np.where(is_tag, "." + column.astype("str"), numbers.map(as_word))
    return text.astype("str").mask(is_tag | is_no_time, codes)


# Times are stored as numbers, and only a column's display format says so. pyreadstat knows a few
# of the formats, and wraps durations at 24 hours, so they are converted here.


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
