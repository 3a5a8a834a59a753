"""Columns of numbers and of dates."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import finite_numbers, is_date, is_text
from mtlcore.base.errors import DataError, count
from mtlcore.data.kinds.interface import Limits, Quantity
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task

# Fewer labels than this say little about a target's sign.
_FEWEST_FOR_SIGN = 20
_CYCLES_IN_DAYS = {"day": 1.0, "week": 7.0, "year": 365.2425}


@dataclass(frozen=True)
class Number(Quantity):
    """A number as it is."""

    kind: str = "number"
    has_range: ClassVar[bool] = True

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        return cls(column.name)

    def read(self, column: pd.Series) -> Floats:
        if is_date(column):
            return np.full(len(column), np.nan)
        return finite_numbers(pd.to_numeric(column, "coerce") if is_text(column) else column)

    def encode(self, column: pd.Series) -> Floats:
        if is_date(column) and column.count():
            raise _other_type(self.column, "numbers")
        # A word is a gap in a target, but an error in a feature.
        return super().encode(pd.Series(finite_numbers(column)) if is_text(column) else column)

    def remarks(self, column: pd.Series) -> list[str]:
        if n_infinite := np.isinf(column).sum():
            return [f"Infinite labels of {self.column!r} count as missing: {n_infinite:,}."]
        return []

    def limits(self, labels: Floats, task: Task) -> Limits:
        limits = super().limits(labels, task)
        if np.isfinite(limits.low) and labels.min() >= 0 and len(labels) >= _FEWEST_FOR_SIGN:
            return limits._replace(low=max(limits.low, 0), forecast_low=0)
        return limits


@dataclass(frozen=True)
class Rank(Number):
    """A target whose order alone counts."""

    kind: str = "rank"

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        return cls(column.name) if column.name in roles.rank else None


@dataclass(frozen=True)
class YesNoCode(Number):
    """A target whose two numbers, such as 0 and 1, stand for no and yes."""

    kind: str = "yes/no code"

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        if column.name in roles.targets and Task.of_labels("", finite_numbers(column)).binary:
            return cls(column.name)
        return None


@dataclass(frozen=True)
class Log(Number):
    """log(x + offset), where the offset is a tenth of the median positive value."""

    kind: str = "log"
    offset: float = 1.0
    bounds: ClassVar[tuple[float, float]] = (0, np.inf)

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        return cls(column.name) if column.name in roles.log else None

    def label(self, name: str) -> str:
        return f"log({name} + {self.offset:.12g})"

    def fallbacks(self, column: pd.Series) -> list[str]:
        notes = super().fallbacks(column)
        if n_negative := (self.read(column) < 0).sum():
            notes.append(
                f"{self.column!r} is on a log scale: "
                f"0 stands in for {count(n_negative, 'value')} below it."
            )
        return notes

    def tasks(self, name: str, values: Floats, roles: Roles) -> list[Task]:
        return [replace(task, log=True) for task in super().tasks(name, values, roles)]

    def fit_scale(self, values: Floats) -> Self:
        positive = values[values > 0]
        return replace(self, offset=float(np.median(positive)) / 10 if len(positive) else 1.0)

    def as_modelled(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, 0) + self.offset)

    def in_own_units(self, predictions: Floats) -> Floats:
        # exp overflows float64 above 709.
        return super().in_own_units(np.exp(np.minimum(predictions, 700)) - self.offset)

    def limits(self, labels: Floats, task: Task) -> Limits:
        # The sign of a logarithm means nothing.
        low, high, _, _ = Quantity.limits(self, labels, task)
        most = labels.max()
        return Limits(low, min(high, most + np.log(10)), forecast_high=most + np.log(1000))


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
