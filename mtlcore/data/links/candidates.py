"""The columns whose names and layout would suit a subject or a time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import finite_numbers, is_date, is_number, is_text
from mtlcore.data.column_names import PERSON_NAME, PLACE_NAME, is_named
from mtlcore.data.links.evidence import sample_subjects
from mtlcore.data.links.reading import MANY_SUBJECTS
from mtlcore.data.links.times import (
    CALENDAR,
    calendar_numbers,
    is_counted,
    is_time,
    share_of_day,
    times_of,
)
from mtlcore.data.roles import Roles
from mtlcore.io.readers.inference import ID_NAME

MOST_CANDIDATES = 8
_FEWEST_IDS, _FEWEST_UNNAMED, _FEWEST_TIMES, _CATEGORY_ROWS = 6, 15, 20, 8
_YEARS = 1800, 2200

_WORD = r"(?<![a-z])({})(?![a-z])"
_CLOCK = (
    "date|datetime|time|timestamp|t|hour|day|week|month|quarter|year|yr|period|step|datum|zeit|woche"
    "|monat|jahr|jour|semaine|mois|année|fecha|d[ií]a|semana|mes|año|giorno|anno|dag|jaar"
)
_VISIT = "minute|visit[ae]?|besuch|follow.?up|wave|session|round|trial|occasion|timepoint|age"
_TIME_NAME = re.compile(_WORD.format(_CLOCK))
# Within a subject, a duration or a count of visits orders the rows too.
_VISIT_NAME = re.compile(_WORD.format(f"({_CLOCK}|{_VISIT})s?"))
_BIRTH_NAME = re.compile(
    r"birth|born|gebur|gebor|geboor|naiss|nacim|nasci|urodz|(?<![a-z])[dy]ob(?![a-z])"
)
# What follows a year, or a month, where a date is in several columns.
_FINER = {"year": (("month", "day"), ("month",), ("quarter",), ("week",)), "month": (("day",),)}


class Clock(NamedTuple):
    """A column that could be the time, any that go with it, and each row's time by them."""

    name: str
    parts: tuple[str, ...]
    times: Floats

    def is_sorted(self, subjects: Indices | None = None) -> bool:
        """Whether the rows, or each subject's, run forwards or backwards in it."""
        times = pd.Series(self.times)
        steps = np.sign(times.diff() if subjects is None else times.groupby(subjects).diff())
        return bool(abs(steps.sum()) > 0.9 * steps.abs().sum())

    @property
    def n_times(self) -> int:
        return pd.Series(self.times).nunique()

    def suits_a_series(self, table: pd.DataFrame) -> bool:
        """Without subjects, a number such as the hours of study must not pass for a time."""
        column = table[self.name].dropna()
        is_dated = is_date(column) or self.parts or (is_text(column) and not is_counted(column))
        if self.n_times < _FEWEST_TIMES or is_dated:
            return self.n_times >= _FEWEST_TIMES
        is_named = _TIME_NAME.search(_words(self.name)) is not None
        return is_named and (
            self.is_sorted() or pd.Series(self.times).dropna().between(*_YEARS).all()
        )


def free_columns(table: pd.DataFrame, roles: Roles) -> list[str]:
    taken = {*roles.targets, *dict(roles.order), roles.subject, roles.outer_group, roles.time}
    return [name for name in table if name not in taken]


def clocks_of(table: pd.DataFrame, roles: Roles) -> list[Clock]:
    """The given time, or the columns that could order a subject's rows."""
    if roles.time:
        return [Clock(roles.time, (), times_of(table[[roles.time]]))]
    names = [name for name in free_columns(table, roles) if _could_be_time(table[name])]
    others = [name for name in table if name not in roles.targets]
    return [_clock(table, name, others) for name in names[:MOST_CANDIDATES]]


def _could_be_time(column: pd.Series) -> bool:
    words = _words(str(column.name))
    if _BIRTH_NAME.search(words) or not (
        is_text(column) or is_date(column) or _VISIT_NAME.search(words)
    ):
        return False
    if is_text(column):
        first = column.iloc[:1000].dropna()
        if first.str.isdigit().any() or not first.str.contains(r"\d").any():
            return False
    return is_time(column) and bool(_VISIT_NAME.search(words) or not is_counted(column))


def _clock(table: pd.DataFrame, name: str, others: list[str]) -> Clock:
    by_name = {each.casefold(): each for each in others}
    for units in _FINER.get(name.casefold(), ()):
        parts = tuple(by_name.get(unit, "") for unit in units)
        if all(part and _counts_within(table[part]) for part in parts):
            return Clock(name, parts, times_of(table[[name, *parts]]))
    if is_date(table[name]) and not np.nanmax(finite_numbers(table[name]) % 1, initial=0):
        for other in (n for n in others if is_text(table[n]) or n.casefold() == "hour"):
            shares = share_of_day(table[other].dropna().iloc[:200])
            if len(shares) and (shares <= 1).all() and other.casefold() not in CALENDAR:
                return Clock(name, (other,), times_of(table[[name, other]]))
    return Clock(name, (), times_of(table[[name]]))


def _counts_within(column: pd.Series) -> bool:
    """Whether it counts from 1 to what its name allows, as a month does to 12."""
    numbers = calendar_numbers(column.drop_duplicates().dropna())
    return bool(((numbers >= 1) & (numbers <= CALENDAR[str(column.name).casefold()])).all())


def subjects_of(table: pd.DataFrame, roles: Roles, clocks: Sequence[Clock]) -> list[str]:
    """The columns that could name subjects, those with such a name first."""
    times = {name for clock in clocks for name in (clock.name, *clock.parts)}
    names = [
        name
        for name in free_columns(table, roles)
        if is_named(name) or not (name in roles.categorical or _VISIT_NAME.search(_words(name)))
        if name not in times and _could_name_subjects(table, name, roles, clocks)
    ]
    names.sort(key=lambda name: (not is_named(name), not _has_one_run_each(table[name])))
    return names[:MOST_CANDIDATES]


def _could_name_subjects(
    table: pd.DataFrame, name: str, roles: Roles, clocks: Sequence[Clock]
) -> bool:
    column, first = table[name], table[name].iloc[:1000].dropna()
    is_plain_number = is_number(column) and not is_named(name)
    if is_date(column) or (is_plain_number and (first % 1 != 0).any()):
        return False
    n_rows, n_values = column.count(), column.nunique()
    if n_values < 2 or n_rows - n_values < max(5, n_rows / 20):
        return False
    if is_named(name):
        if is_number(column) and n_values < _FEWEST_UNNAMED and not ID_NAME.fullmatch(name):
            # The size of a 'household' has common values and rare ones, in no order.
            sizes = column.value_counts()
            if sizes.max() > 2 * sizes.min() and not _has_one_run_each(column):
                return is_panel(column, clocks)
        fewest = MANY_SUBJECTS if PLACE_NAME.fullmatch(name) else _FEWEST_IDS
        return n_values >= (3 if PERSON_NAME.fullmatch(name) else fewest) or is_panel(
            column, clocks
        )
    is_many = n_values >= _FEWEST_UNNAMED and 2 * n_values**2 >= n_rows
    if is_plain_number:
        is_numbering = 2 * n_values <= n_rows and np.ptp(column.dropna()) < 1.25 * n_values
        is_many = is_many and (is_numbering or _has_one_run_each(column))
        return bool(is_many or (n_values >= MANY_SUBJECTS and is_panel(column, clocks)))
    if first.astype("str").str.replace(r"\d+", "0", regex=True).nunique() == 1:  # As P017 and P018
        is_many = n_values >= MANY_SUBJECTS
    elif is_many and is_category(column, roles):
        # Unlike an occupation, a person has rows that stand together, or one sex and one height.
        is_many = _has_one_run_each(column) or _has_attributes(table, name, roles)
    return bool(is_many) or is_panel(column, clocks)


def _has_one_run_each(column: pd.Series) -> bool:
    return bool(column.ne(column.shift()).sum() <= 1.1 * column.nunique())


def _has_attributes(table: pd.DataFrame, name: str, roles: Roles) -> bool:
    others = table.iloc[:2000][[each for each in roles.features[:100] if each != name]]
    is_steady = others.groupby(table[name].iloc[:2000]).nunique().max() == 1
    return bool((is_steady & (others.nunique() > 1)).any())


def few_valued(table: pd.DataFrame, roles: Roles) -> list[str]:
    """The categories and places with under 15 values, which could each have a series."""
    names = [
        name
        for name in free_columns(table, roles)
        if is_text(table[name]) or is_named(name)
        if 1 < table[name].iloc[:1000].nunique() < _FEWEST_UNNAMED or PLACE_NAME.fullmatch(name)
        if 1 < table[name].nunique() < _FEWEST_UNNAMED
    ]
    return sorted(names, key=lambda name: not is_named(name))[:MOST_CANDIDATES]


def is_panel(column: pd.Series, clocks: Sequence[Clock]) -> bool:
    """Whether each of its values has one row at a time, where chance would give several."""
    if not clocks:
        return False
    rows = sample_subjects(codes := pd.factorize(column)[0])
    orders = codes[rows], np.random.default_rng(0).permutation(codes[rows])
    for clock in clocks:
        times = pd.factorize(clock.times[rows])[0] * (codes.max() + 2)
        real, by_chance = (pd.Index(times + each).duplicated().sum() for each in orders)
        if by_chance > max(len(rows) / 10, 10 * real, 10):
            return True
    return False


def is_category(column: pd.Series, roles: Roles) -> bool:
    """Whether it is a feature whose values are no individuals, with rows enough to learn each."""
    name = str(column.name)
    has_words = name in roles.features and (is_text(column) or name in roles.categorical)
    is_personal = PERSON_NAME.fullmatch(name) or ID_NAME.fullmatch(name)
    return has_words and not is_personal and len(column) >= _CATEGORY_ROWS * column.nunique()


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
