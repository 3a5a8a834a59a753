"""Turning raw feature columns into a numeric matrix with no gaps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import (
    BLANK,
    as_text,
    finite_numbers,
    is_date,
    is_text,
    positions,
    tick_of,
    uncovered,
    words_of,
)
from mtlcore.base.errors import MOST_FEATURES, DataError, check_size, count, quote_names
from mtlcore.data.roles import Roles, require_columns


@dataclass(frozen=True)
class LogTransform:
    """log(x + offset), where the offset is a tenth of the median positive value."""

    offset: float

    @classmethod
    def fit(cls, values: Floats) -> "LogTransform":
        positive = values[values > 0]
        return cls(float(np.median(positive)) / 10 if len(positive) else 1.0)

    def apply(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, 0) + self.offset)

    def invert(self, values: Floats) -> Floats:
        # The column had no negative value, and exp overflows float64 above 709.
        return np.maximum(np.exp(np.minimum(values, 700)) - self.offset, 0)


NO_FEATURES = "(no features)"
_CYCLES_IN_DAYS = {"day": 1.0, "week": 7.0, "year": 365.2425}
_MOST_ENCODED_GROUPS, _MOST_GROUP_CELLS = 100, 10_000_000


@dataclass(frozen=True)
class NumberEncoding:
    """The number, or its log; a gap takes the median.

    A date is a number of days, with a sine and a cosine for each cycle that the data repeats.
    """

    column: str
    median: float
    log: LogTransform | None
    cycles: tuple[str, ...] | None

    @classmethod
    def fit(cls, column: pd.Series, rows: Indices | slice, log: bool) -> "NumberEncoding":
        everything = finite_numbers(column)
        values = everything[rows]
        values = values[~np.isnan(values)]
        median = float(np.median(values)) if len(values) else 0.0
        cycles = _repeated_cycles(everything[~np.isnan(everything)]) if is_date(column) else None
        return cls(column.name, median, LogTransform.fit(values) if log else None, cycles)

    @property
    def names(self) -> list[str]:
        waves = [f"{wave} of {cycle}" for cycle in self.cycles or () for wave in ("sin", "cos")]
        return [self.column, *(f"{self.column} ({wave})" for wave in waves)]

    def encode(self, column: pd.Series) -> Floats:
        if column.count() and is_date(column) != (self.cycles is not None):
            kind = "numbers" if self.cycles is None else "dates"
            raise DataError(f"The column {self.column!r} must hold {kind}, as it did in training.")
        values = finite_numbers(column)
        values[np.isnan(values)] = self.median
        angles = [2 * np.pi * values / _CYCLES_IN_DAYS[cycle] for cycle in self.cycles or ()]
        waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        return np.column_stack([self.log.apply(values) if self.log else values, *waves])

    def fallbacks(self, column: pd.Series) -> list[str]:
        values, notes = finite_numbers(column), []
        if n_gaps := np.isnan(values).sum():
            notes.append(
                f"{self.column!r} is missing in {count(n_gaps, 'row')}, where its median stands in."
            )
        if self.log and (n_negative := (values < 0).sum()):
            notes.append(
                f"{self.column!r} is on a log scale: "
                f"0 stands in for {count(n_negative, 'value')} below it."
            )
        return notes


def _repeated_cycles(days: Floats) -> tuple[str, ...]:
    return tuple(
        cycle
        for cycle, period in _CYCLES_IN_DAYS.items()
        if len(days) and np.ptp(days) >= 2 * period and np.ptp(days % period) > period / 10
    )


@dataclass(frozen=True)
class CategoryEncoding:
    """One 0/1 column a category; a gap or an unseen category takes each one's share."""

    column: str
    categories: tuple[str, ...]
    shares: tuple[float, ...]

    @classmethod
    def fit(cls, column: pd.Series, rows: Indices | slice) -> "CategoryEncoding":
        # All rows name the categories, so that every split has the same columns.
        text = as_text(column)
        categories = tuple(sorted(text.dropna().unique()))
        shares = text.iloc[rows].value_counts(normalize=True).reindex(categories, fill_value=0)
        return cls(column.name, categories, tuple(shares))

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={category}" for category in self.categories]

    def encode(self, column: pd.Series) -> Floats:
        codes = pd.Index(self.categories).get_indexer(as_text(column))
        # The code of an unknown value is -1, which picks the last row.
        return np.vstack([np.eye(len(self.categories)), self.shares])[codes]

    def fallbacks(self, column: pd.Series) -> list[str]:
        text, notes = as_text(column), []
        fallback = "where the average category stands in"
        if len(unseen := text[~text.isin(self.categories)].dropna()):
            names = quote_names(unseen.unique())
            notes.append(
                f"{self.column!r} has the unseen {names} in {count(len(unseen), 'row')}, "
                f"{fallback}."
            )
        if n_gaps := text.isna().sum():
            notes.append(f"{self.column!r} is missing in {count(n_gaps, 'row')}, {fallback}.")
        return notes


@dataclass(frozen=True)
class ScaleEncoding:
    """An answer's place on its scale, from 0; a gap or another answer takes the median."""

    column: str
    order: tuple[str, ...]
    median: float

    @classmethod
    def fit(
        cls, column: pd.Series, rows: Indices | slice, order: tuple[str, ...]
    ) -> "ScaleEncoding":
        places = pd.Series(positions(column, order)[rows])
        return cls(column.name, order, float(places.median()) if places.count() else 0.0)

    @property
    def names(self) -> list[str]:
        return [self.column]

    def encode(self, column: pd.Series) -> Floats:
        return np.nan_to_num(positions(column, self.order), nan=self.median)[:, None]

    def fallbacks(self, column: pd.Series) -> list[str]:
        others = as_text(column)[np.isnan(positions(column, self.order))]
        note = (
            f"{self.column!r} is off its scale ({quote_names(others.fillna(BLANK).unique())}) in "
            f"{count(len(others), 'row')}, where its median stands in."
        )
        return [note] * bool(len(others))


Encoding = NumberEncoding | CategoryEncoding | ScaleEncoding


@dataclass(frozen=True)
class FeatureEncoder:
    """The features and then, if the tasks are several targets in a few groups, the `group`.

    With no features there is one constant column, since every model needs one.
    """

    encodings: tuple[Encoding, ...]
    group: CategoryEncoding | None = None

    @classmethod
    def fit(
        cls, table: pd.DataFrame, roles: Roles, rows: Indices | slice = slice(None)
    ) -> "FeatureEncoder":
        """Learn the values that fill gaps, and the log offsets, from `rows` alone."""
        encoder = cls(tuple(_fit(table[name], roles, rows) for name in roles.inputs))
        if roles.task_column and roles.layout == "wide":
            n_groups = table[roles.task_column].nunique()
            if n_groups <= min(_MOST_ENCODED_GROUPS, _MOST_GROUP_CELLS / len(table)):
                encoder = cls(
                    encoder.encodings, CategoryEncoding.fit(table[roles.task_column], rows)
                )
        if (n_features := len(encoder.names)) > MOST_FEATURES:
            widest = max(encoder.encodings, key=lambda encoding: len(encoding.names))
            culprit = f", starting with {widest.column!r}" if len(widest.names) > 10 else ""
            raise DataError(
                f"The features encode to {n_features:,} columns, and the limit is "
                f"{MOST_FEATURES:,}. Leave some out{culprit}."
            )
        check_size(len(table), n_features)
        return encoder

    @property
    def names(self) -> list[str]:
        return [NO_FEATURES] * self._is_bare + [name for each in self._all for name in each.names]

    @property
    def n_features(self) -> int:
        """The encoded columns that are not the group's."""
        return sum(len(encoding.names) for encoding in self.encodings) or 1

    @property
    def _is_bare(self) -> bool:
        return not any(encoding.names for encoding in self.encodings)

    @property
    def _all(self) -> tuple[Encoding, ...]:
        return (*self.encodings, self.group) if self.group else self.encodings

    def encode(self, table: pd.DataFrame) -> Floats:
        """Encode the table's rows, matching its columns by name."""
        require_columns(table, [encoding.column for encoding in self._all])
        check_size(len(table), len(self.names))
        X = np.zeros((len(table), len(self.names)))
        start = int(self._is_bare)
        for encoding in self._all:
            end = start + len(encoding.names)
            X[:, start:end] = encoding.encode(table[encoding.column])
            start = end
        return X

    def fallbacks(self, table: pd.DataFrame) -> list[str]:
        """A sentence for each kind of value that `encode` has to replace."""
        return [note for each in self.encodings for note in each.fallbacks(table[each.column])]


def _fit(column: pd.Series, roles: Roles, rows: Indices | slice) -> Encoding:
    name, is_category = column.name, column.name in roles.categorical
    if (order := dict(roles.order).get(name)) and not (is_category or roles.predictions):
        if not uncovered(words_of(column), order):
            return ScaleEncoding.fit(column, rows, order)
    elif not (is_category or roles.predictions) and (tick := tick_of(column)):
        return ScaleEncoding.fit(column, rows, (BLANK, tick))
    if is_category or is_text(column):
        return CategoryEncoding.fit(column, rows)
    return NumberEncoding.fit(column, rows, log=name in roles.log)
