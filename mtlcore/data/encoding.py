"""What a split has fitted: the way from a table to a model's inputs, and from its outputs back."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.columns import finite_numbers
from mtlcore.base.errors import MOST_FEATURES, DataError, check_size, count, quote_names
from mtlcore.base.labels import Labels
from mtlcore.data.kinds.answers import Category
from mtlcore.data.kinds.interface import ColumnKind, Limits
from mtlcore.data.new_rows import read_new_rows
from mtlcore.data.roles import Roles, require_columns
from mtlcore.data.schema import Schema
from mtlcore.data.tasks import TaskSet
from mtlcore.io.table import Reading

NO_FEATURES = "(no features)"
_MOST_ENCODED_GROUPS, _MOST_GROUP_CELLS = 100, 10_000_000


@dataclass(frozen=True, eq=False)
class FeatureRanges:
    """The numeric features' training ranges, widened by one range on each side.

    Attributes
    ----------
    columns : their positions among the encoded features.
    trends : which of them are expected to leave their range, and so are never held.
    """

    columns: Indices = field(default_factory=partial(np.zeros, 0, int))
    names: tuple[str, ...] = ()
    low: Floats = field(default_factory=partial(np.zeros, 0))
    high: Floats = field(default_factory=partial(np.zeros, 0))
    trends: Mask = field(default_factory=lambda: np.zeros(0, bool))

    def hold(self, X: Floats) -> list[str]:
        """Clip X in place. Return a note if that changed anything."""
        is_held, names = np.zeros(len(X), dtype=bool), []
        beyond = (X.min(axis=0, initial=np.inf)[self.columns] < self.low) | (
            X.max(axis=0, initial=-np.inf)[self.columns] > self.high
        )
        for feature in np.flatnonzero(beyond & ~self.trends).tolist():
            column = X[:, self.columns[feature]]
            held = column.clip(self.low[feature], self.high[feature])
            is_held |= held != column
            column[:] = held
            names.append(self.names[feature])
        note = (
            f"Rows with a feature far beyond the training rows' range, in {quote_names(names)}: "
            f"{is_held.sum():,}. It is held to that range, widened by one range on each side."
        )
        return [note] if names else []

    def forecasts(self, X: Floats, rows: Indices) -> Mask:
        """Which of these rows lie beyond the training range of a date or a trend."""
        values = X[np.ix_(rows, self.columns[self.trends])]
        low, high = self.low[self.trends], self.high[self.trends]
        widening = (high - low) / 3
        return np.asarray(((values < low + widening) | (values > high - widening)).any(axis=1))


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """The features and then, if the tasks are several targets in a few groups, the `group`.

    With no features there is one constant column, since every model needs one. If the inputs
    `are_given` predictions, they keep their gaps.
    """

    kinds: tuple[ColumnKind, ...]
    group: ColumnKind | None = None
    are_given: bool = False
    ranges: FeatureRanges = field(default_factory=FeatureRanges)

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        roles: Roles,
        kinds: Mapping[str, ColumnKind],
        rows: Indices | slice = slice(None),
    ) -> "FeatureEncoder":
        """Learn the values that fill gaps, and the scales, from `rows` alone."""
        fitted, group = tuple(kinds[name].fit(table[name], rows) for name in roles.inputs), None
        if (name := roles.task_column) and roles.layout == "wide":
            most_groups = min(_MOST_ENCODED_GROUPS, _MOST_GROUP_CELLS / len(table))
            if table[name].nunique() <= most_groups:
                group = Category(name).fit(table[name], rows)
        encoder = cls(fitted, group, bool(roles.predictions))
        if (n_features := len(encoder.names)) > MOST_FEATURES:
            widest = max(fitted, key=lambda kind: len(kind.names))
            culprit = f", starting with {widest.column!r}" if len(widest.names) > 10 else ""
            raise DataError(
                f"The features encode to {n_features:,} columns, and the limit is "
                f"{MOST_FEATURES:,}. Leave some out{culprit}."
            )
        check_size(len(table), n_features)
        return encoder

    def with_ranges(self, X: Floats, rows: Indices, trends: Container[str]) -> "FeatureEncoder":
        """A copy whose `inputs` are held near the range of these rows of X."""
        if not len(rows):
            return self
        starts = np.cumsum([0, *(len(kind.names) for kind in self.kinds)])[:-1]
        columns = starts[[kind.has_range for kind in self.kinds]]
        is_known = np.isin(np.arange(len(X)), rows)[:, None]
        low = X.min(axis=0, where=is_known, initial=np.inf)[columns]
        high = X.max(axis=0, where=is_known, initial=-np.inf)[columns]
        names = tuple(kind.column for kind in self.kinds if kind.has_range)
        is_trend = np.array([name in trends for name in names], dtype=bool)
        ranges = FeatureRanges(columns, names, 2 * low - high, 2 * high - low, is_trend)
        return replace(self, ranges=ranges)

    @property
    def names(self) -> list[str]:
        return [NO_FEATURES] * self._is_bare + [name for each in self._all for name in each.names]

    @property
    def labels(self) -> list[str]:
        """The names, with the scale that each input is on, as in 'log(dose + 0.1)'."""
        labels = [each.label(name) for each in self._all for name in each.names]
        return [NO_FEATURES] * self._is_bare + labels

    @property
    def n_features(self) -> int:
        """The encoded columns that are not the group's."""
        return sum(len(kind.names) for kind in self.kinds) or 1

    @property
    def _is_bare(self) -> bool:
        return not any(kind.names for kind in self.kinds)

    @property
    def _all(self) -> tuple[ColumnKind, ...]:
        return (*self.kinds, self.group) if self.group else self.kinds

    def encode(self, table: pd.DataFrame) -> Floats:
        """Encode the table's rows, with no gaps. Its columns are matched by name."""
        require_columns(table, [kind.column for kind in self._all])
        check_size(len(table), len(self.names))
        X = np.zeros((len(table), len(self.names)))
        start = int(self._is_bare)
        for kind in self._all:
            end = start + len(kind.names)
            X[:, start:end] = kind.encode(table[kind.column])
            start = end
        return X

    def raw_inputs(self, table: pd.DataFrame) -> Floats:
        """What a model takes, before it is held to the ranges."""
        if not self.are_given:
            return self.encode(table)
        require_columns(table, names := [kind.column for kind in self.kinds])
        return np.column_stack([finite_numbers(table[name]) for name in names])

    def inputs(self, table: pd.DataFrame) -> tuple[Floats, list[str]]:
        """What a model takes of new rows, and a note on each sort of value that was replaced."""
        X = self.raw_inputs(table)
        if self.are_given:
            return X, []
        notes = [note for kind in self.kinds for note in kind.fallbacks(table[kind.column])]
        return X, notes + self.ranges.hold(X)


@dataclass(frozen=True, eq=False)
class TargetEncoder:
    """Between the targets' own units and the scale that models fit, and what is plausible there.

    Attributes
    ----------
    kinds : one for each task or, if the tasks are one quantity, one for all.
    codes : beside each kind, the two labels that its yes/no scores stay between, if any.
    low, high : (2, kinds), the plausible predictions for ordinary rows and for forecasts. If the
        predictions `are_given`, both rows have their own ends.
    ranges : the features', which tell a forecast.
    """

    kinds: tuple[ColumnKind, ...]
    codes: tuple[tuple[float, ...], ...]
    low: Floats
    high: Floats
    ranges: FeatureRanges
    are_given: bool = False
    is_one_quantity: bool = False

    @classmethod
    def fit(
        cls,
        task_set: TaskSet,
        kinds: tuple[ColumnKind, ...],
        train: Labels,
        X: Floats,
        ranges: FeatureRanges,
    ) -> "TargetEncoder":
        """`train` is on the scale that models fit."""
        if task_set.are_given:
            low, high = (np.tile(end(X, axis=0), (2, 1)) for end in (np.nanmin, np.nanmax))
            return cls(kinds, ((),) * len(kinds), low, high, ranges, are_given=True)
        tasks = task_set.tasks[: len(kinds)]
        labels = (train.values[cells] for cells in task_set.quantities(train))
        limits = [
            kind.limits(values, task) if len(values) else Limits()
            for kind, task, values in zip(kinds, tasks, labels, strict=True)
        ]
        low, high, forecast_low, forecast_high = np.array(limits, dtype=float).T
        low, high = np.array([low, forecast_low]), np.array([high, forecast_high])
        codes = tuple(task.codes for task in tasks)
        return cls(kinds, codes, low, high, ranges, is_one_quantity=task_set.is_one_quantity)

    def _place(self, tasks: Any) -> Any:
        """The position among `kinds` of a task, or of each in an array."""
        return 0 if self.is_one_quantity else tasks

    def kind(self, task: int) -> ColumnKind:
        kind: ColumnKind = self.kinds[self._place(task)]
        return kind

    def plausible(self, predictions: Floats, X: Floats, rows: Indices, tasks: Indices) -> Floats:
        """Hold the predictions for these rows and tasks, which broadcast, to what is plausible."""
        if self.are_given:
            least, most = self.low[0, tasks], self.high[0, tasks]
            signed = np.where(predictions < 0, np.minimum(X[rows, tasks], least), predictions)
            return np.select([least < 0, most <= 1], [predictions, predictions.clip(0, 1)], signed)
        is_forecast = self.ranges.forecasts(X, rows.ravel()).reshape(rows.shape)
        places = is_forecast.astype(np.intp), self._place(tasks)
        return np.clip(predictions, self.low[places], self.high[places])

    def is_implausible(self, known: Floats, X: Floats) -> Mask:
        """Which of these rows' targets, in their own units, no prediction would be allowed."""
        values, tasks = self.table_as_modelled(known), np.arange(known.shape[1])
        held = self.plausible(values, X, np.arange(len(X))[:, None], tasks)
        least, most = np.array([kind.bounds for kind in self.kinds]).T
        return np.asarray((np.abs(held - values) > 0) | (known < least) | (known > most))

    def as_modelled(self, task: int, values: Floats) -> Floats:
        """From a task's own units to the scale that models fit."""
        return self.kind(task).as_modelled(values)

    def in_own_units(self, task: int, predictions: Floats) -> Floats:
        """The way back, which keeps yes/no scores between the two codes."""
        values, codes = self.kind(task).in_own_units(predictions), self.codes[self._place(task)]
        return np.clip(values, *codes) if codes else values

    def table_as_modelled(self, Y: Floats) -> Floats:
        return np.column_stack([self.as_modelled(task, each) for task, each in enumerate(Y.T)])

    def table_in_own_units(self, values: Floats, row_tasks: Indices | None) -> Floats:
        """In place. With `row_tasks` there is one column, and an unseen task may have no scale."""
        if row_tasks is None or self.is_one_quantity:
            for task, column in enumerate(values.T):
                column[:] = self.in_own_units(task, column)
        else:
            values[row_tasks < 0] = np.nan
            for task in range(len(self.kinds)):
                values[row_tasks == task] = self.in_own_units(task, values[row_tasks == task])
        return values

    def cells_as_modelled(self, cells: Labels, values: Floats) -> Floats:
        return np.concatenate([self.as_modelled(n, values[own]) for n, own in self._parts(cells)])

    def cells_in_own_units(self, cells: Labels, values: Floats) -> Floats:
        return np.concatenate([self.in_own_units(n, values[own]) for n, own in self._parts(cells)])

    def _parts(self, cells: Labels) -> "enumerate[slice]":
        return enumerate([slice(None)] if self.is_one_quantity else cells.task_slices())

    def interval(self, task: int, values: Floats, margins: Floats) -> tuple[Floats, Floats]:
        """The ends around predictions in own units, from margins on the scale that models fit."""
        margins = np.where(np.isinf(margins), np.nan, margins)
        centres = self.as_modelled(task, values)
        floor = -np.inf if self.are_given else self.low[1, self._place(task)]
        lower = self.in_own_units(task, np.maximum(centres - margins, floor))
        upper = self.in_own_units(task, centres + margins)
        # Undoing a log may cost the last digit.
        return np.minimum(lower, values), np.maximum(upper, values)


class NewRows(NamedTuple):
    """New rows as a model takes them, with a note on all that was changed.

    Attributes
    ----------
    known : (rows, tasks), the targets that they have, in their own units; None if they have none.
    groups : each row's group, or −1 if it is unseen; None if the data has no task column.
    """

    reading: Reading
    X: Floats
    known: Floats | None
    groups: Indices | None
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Encoding:
    """All that stands between a file of new rows and a model. It is part of a model file."""

    schema: Schema
    features: FeatureEncoder
    targets: TargetEncoder

    def read(
        self,
        source: str | PathLike[str] | bytes | pd.DataFrame,
        options: Mapping[str, Any] | None = None,
        name: str = "",
    ) -> NewRows:
        """`options` are laid over those that the training file was read with."""
        reading = read_new_rows(self.schema, source, options, name)
        X, notes = self.features.inputs(reading.table)
        known = self.schema.known_targets(reading.table, notes)
        groups = self.schema.find_groups(reading.table)
        return NewRows(reading, X, known, groups, [*reading.notes, *notes])

    def without_implausible(self, known: Floats, X: Floats, notes: list[str]) -> Floats:
        """Known targets without values such as −999, which would ruin the rest of their row."""
        is_far = self.targets.is_implausible(known, X)
        if is_far.any():
            names = quote_names(np.array(self.schema.task_set.names)[is_far.any(axis=0)])
            notes.append(
                f"In {count(is_far.any(axis=1).sum(), 'row')}, a value of {names} is far outside "
                f"the training labels' range, such as {known[is_far][0]:z.10g}. It is kept, but "
                "not used to predict the row's other targets. Check its units, or list it under "
                "the option 'missing'."
            )
        return np.where(is_far, np.nan, known)

    def anonymous(self) -> "Encoding":
        """The copy for a model file. It has groups and features' categories only as digests."""

        def hidden(kind: ColumnKind) -> ColumnKind:
            return kind.anonymous(self.schema.codes_of(kind.column))

        kinds, group = tuple(map(hidden, self.features.kinds)), self.features.group
        features = replace(self.features, kinds=kinds, group=group and hidden(group))
        return Encoding(self.schema.anonymous(), features, self.targets)
