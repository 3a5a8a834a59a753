"""Columns of numbers that are modelled as they are, and of dates."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import finite_numbers, is_date, is_number, is_text
from mtlcore.base.errors import DataError
from mtlcore.base.wording import significant
from mtlcore.data.kinds.interface import ColumnKind, Limits, Quantity
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task

# Fewer values than this say little about a column's sign or its shape.
FEWEST_FOR_SHAPE = 20
_MOST_GLANCED = 5000
_MOST_CODES, _CELLS_A_CODE = 11, 5
# A pile has this share of the cells, and so many times those of any of the next values.
_LEAST_PILE, _TIMES_THE_NEXT, _NEIGHBOURS = 0.05, 4, 10
_CYCLES_IN_DAYS = {"day": 1.0, "week": 7.0, "year": 365.2425}


def finite_values(column: pd.Series) -> Floats:
    """A column's finite numbers. A column of text has none."""
    values = column.to_numpy(float) if is_number(column) else np.empty(0)
    return values[np.isfinite(values)]


def glance(column: pd.Series) -> Floats:
    """A column's finite numbers, or a sample of them if they are many."""
    values = finite_values(column)
    return values[:: len(values) // _MOST_GLANCED | 1]


def is_named(column: pd.Series, words: str) -> bool:
    """Whether the column's name has one of these words, which a bar sets apart."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(column.name))
    return re.search(rf"(?<![a-z])({words})(?![a-z])", name, re.I) is not None


def few_levels(column: pd.Series) -> tuple[float, ...]:
    """The column's values, if they are a few that each come often."""
    if len(np.unique(values := glance(column))) > _MOST_CODES:
        return ()
    counts = column[np.isfinite(column)].value_counts() if len(values) else pd.Series()
    are_few = 2 <= len(counts) <= min(_MOST_CODES, len(values) / _CELLS_A_CODE)
    # Values that come only once suggest that there are more to come.
    return tuple(sorted(counts.index.tolist())) if are_few and (counts == 1).sum() < 2 else ()


def piles(values: Floats) -> tuple[float | None, float | None]:
    """The lowest and the highest value, each if far more cells have it than any value near it."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= _NEIGHBOURS + 1:
        return None, None

    def is_pile(sizes: Indices) -> bool:
        least = max(
            5, _LEAST_PILE * len(values), _TIMES_THE_NEXT * sizes[1 : _NEIGHBOURS + 1].max()
        )
        return bool(sizes[0] >= least)

    low, high = float(levels[0]), float(levels[-1])
    return low if is_pile(counts) else None, high if is_pile(counts[::-1]) else None


@dataclass(frozen=True)
class Number(Quantity):
    """A number as it is.

    Attributes
    ----------
    low, high : the values that it can have.
    is_whole : whether all its values are, so that its fills must be.
    least_fill : where all its values are positive, a tenth of the smallest.
    levels : the only values that it can have, if they are few.
    set_aside : the values that are no measurements, such as −999. They are read as gaps.
    """

    kind: str = "number"
    low: float = -np.inf
    high: float = np.inf
    is_whole: bool = False
    least_fill: float = -np.inf
    levels: tuple[float, ...] = ()
    set_aside: tuple[float, ...] = ()
    has_range: ClassVar[bool] = True
    stops_at_piles: ClassVar[bool] = True

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        return cls.of(column, roles) if cls.suits(column, roles) else None

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        return True

    @classmethod
    def of(cls, column: pd.Series, roles: Roles) -> Self:
        """The column as this kind, whether it was recognised or stated."""
        values = glance(column)
        is_whole = len(values) > 0 and not (values % 1).any()
        is_whole = is_whole and not (finite_values(column) % 1).any()
        low, high = roles.bounds_of(column.name)
        smallest = np.nanmin(column.to_numpy(float)) if len(values) else np.nan
        if cls.stops_at_piles and column.name in roles.targets and not roles.plain:
            # Such as a minimum wage, or full marks.
            first, last = piles(values)
            if first is not None and first == smallest and np.isinf(low):
                low = first
            if last is not None and last == column.max() and np.isinf(high):
                high = last
        is_positive = len(values) >= FEWEST_FOR_SHAPE and smallest > 0 and np.isinf(low)
        least = float(smallest / 10) if is_positive and not roles.plain else -np.inf
        return cls(column.name, low=low, high=high, is_whole=is_whole, least_fill=least)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def target_heading(self) -> str | None:
        low, high = (significant(end, 10) for end in self.bounds)
        if np.isinf(self.high):
            return None if self.low == 0 or np.isinf(self.low) else f"Kept at {low} or more"
        return f"Kept at {high} or less" if np.isinf(self.low) else f"Kept between {low} and {high}"

    def plain(self) -> ColumnKind:
        return Number(self.column, set_aside=self.set_aside)

    def read(self, column: pd.Series) -> Floats:
        if is_date(column):
            return np.full(len(column), np.nan)
        values = finite_numbers(pd.to_numeric(column, "coerce") if is_text(column) else column)
        if self.set_aside:
            values[np.isin(values, self.set_aside)] = np.nan
        return values

    def encode(self, column: pd.Series) -> Floats:
        if is_date(column) and column.count():
            raise _other_type(self.column, "numbers")
        # A word is a gap in a target, but an error in a feature.
        return super().encode(pd.Series(finite_numbers(column)) if is_text(column) else column)

    def remarks(self, column: pd.Series) -> list[str]:
        if n_infinite := np.isinf(column.to_numpy(float)).sum():
            return [f"Infinite labels of {self.column!r} count as missing: {n_infinite:,}."]
        return []

    def limits(self, labels: Floats, task: Task) -> Limits:
        limits = super().limits(labels, task)
        is_unsigned = labels.min() >= 0 and len(labels) >= FEWEST_FOR_SHAPE
        if np.isfinite(limits.low) and is_unsigned:
            return limits._replace(low=max(limits.low, 0), forecast_low=0)
        return limits


@dataclass(frozen=True)
class YesNoCode(Number):
    """A target whose two numbers, such as 0 and 1, stand for no and yes."""

    kind: str = "yes/no code"

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        return column.name in roles.targets and Task.of_labels("", finite_numbers(column)).binary


@dataclass(frozen=True)
class Codes(Number):
    """A target with a few values in an order, such as a rating or a dose. A fill is one of them."""

    kind: str = "codes"

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        return not roles.plain and column.name in roles.targets and bool(few_levels(column))

    @classmethod
    def of(cls, column: pd.Series, roles: Roles) -> Self:
        if not (levels := sorted(column[np.isfinite(column)].unique().tolist())):
            return super().of(column, roles)
        return cls(column.name, low=levels[0], high=levels[-1], levels=tuple(levels))

    @property
    def target_heading(self) -> str:
        codes = ", ".join(significant(level, 10) for level in self.levels[:_MOST_CODES])
        return f"Filled with the codes {codes}{' and so on' * (len(self.levels) > _MOST_CODES)}"

    def limits(self, labels: Floats, task: Task) -> Limits:
        return Limits()  # The bounds hold it.


@dataclass(frozen=True)
class Rank(Number):
    """A target whose order alone counts."""

    kind: str = "rank"
    stops_at_piles: ClassVar[bool] = False  # Clipping would tie its scores.

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        return column.name in roles.rank

    @classmethod
    def of(cls, column: pd.Series, roles: Roles) -> Self:
        return replace(super().of(column, roles), levels=few_levels(column))


@dataclass(frozen=True)
class Date(Quantity):
    """A number of days, with a sine and a cosine for each cycle that the data repeats."""

    kind: str = "date"
    cycles: tuple[str, ...] = ()
    has_range: ClassVar[bool] = True

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        return cls(column.name) if is_date(column) else None

    def read(self, column: pd.Series) -> Floats:
        return finite_numbers(column)

    def fit(self, column: pd.Series, rows: Indices | slice) -> Self:
        days = self.read(column.dropna())
        cycles = tuple(
            cycle
            for cycle, period in _CYCLES_IN_DAYS.items()
            if len(days) and np.ptp(days) >= 2 * period and np.ptp(days % period) > period / 10
        )
        return replace(super().fit(column, rows), cycles=cycles)

    @property
    def names(self) -> list[str]:
        waves = [f"{wave} of {cycle}" for cycle in self.cycles for wave in ("sin", "cos")]
        return [self.column, *(f"{self.column} ({wave})" for wave in waves)]

    def encode(self, column: pd.Series) -> Floats:
        if column.count() and not is_date(column):
            raise _other_type(self.column, "dates")
        days = super().encode(column)
        angles = [2 * np.pi * days / _CYCLES_IN_DAYS[cycle] for cycle in self.cycles]
        return np.hstack([days, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))])

    @property
    def heading(self) -> str:
        return "Dates, encoded as days and as any daily, weekly or yearly cycle"

    def tasks(self, name: str, values: Floats, roles: Roles) -> list[Task]:
        raise DataError(f"The target {self.column!r} holds dates. Turn them into durations first.")


def _other_type(name: str, wanted: str) -> DataError:
    return DataError(f"The column {name!r} must hold {wanted}, as it did in training.")
