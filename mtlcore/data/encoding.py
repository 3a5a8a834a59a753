"""What a split has fitted: the way from a table to a model's inputs, and from its outputs back."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.columns import finite_numbers
from mtlcore.base.errors import DataError, count, quote_names
from mtlcore.base.labels import Labels
from mtlcore.base.limits import MOST_FEATURES, check_size
from mtlcore.base.links import steady_columns
from mtlcore.base.warps import Warp
from mtlcore.data.blank_features import FeatureModel
from mtlcore.data.kinds.answers import Category
from mtlcore.data.kinds.interface import ColumnKind, Limits
from mtlcore.data.kinds.numbers import Number
from mtlcore.data.new_rows import read_new_rows
from mtlcore.data.non_measurements import is_code
from mtlcore.data.roles import Roles, require_columns
from mtlcore.data.rules.rules import Rules
from mtlcore.data.schema import Schema
from mtlcore.data.tasks import Task
from mtlcore.io.table import Reading

NO_FEATURES = "(no features)"
_SAMPLE_ROWS = 3000
_MOST_ENCODED_GROUPS, _MOST_GROUP_CELLS = 100, 10_000_000


@dataclass(frozen=True)
class Range:
    """One encoded feature's ends in the training rows. A trend is expected to leave them."""

    position: int
    low: float
    high: float
    is_trend: bool


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """The features and then, if the tasks are several targets in a few groups, the `group`.

    With no features there is one constant column, since every model needs one. If the inputs
    `are_given` predictions, they keep their gaps. Without a `model`, a gap takes its median.
    The `steady` features are constant within the subjects that the columns `within` name.
    """

    kinds: tuple[ColumnKind, ...]
    group: ColumnKind | None = None
    are_given: bool = False
    ranges: tuple[Range, ...] = ()
    model: FeatureModel | None = None
    steady: tuple[str, ...] = ()
    within: tuple[str, ...] = ()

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

    def on_best_scales(
        self, table: pd.DataFrame, labels: Labels, is_pooled: bool
    ) -> "FeatureEncoder":
        """A copy in which a skewed feature keeps its units, if the labels go better with those."""
        if not any(kind.warp.bends and kind.plain() is not kind for kind in self.kinds):
            return self
        rows = labels.labelled_rows[sample_rows(len(labels.labelled_rows), _SAMPLE_ROWS)]
        sample, labels = table.iloc[rows], labels.on_rows(rows)
        if is_pooled:
            labels = replace(labels, tasks=0 * labels.tasks, shape=(len(rows), 1))
        y = labels.values - labels.task_means(labels.values)[labels.tasks]
        y_variances = labels.task_variances()

        def evidence(kind: ColumnKind) -> float:
            """The sum over the tasks of n · r²."""
            x = kind.encode(sample[kind.column])[labels.rows, 0]
            sizes = labels.with_values(x).task_variances() * y_variances
            return float(
                np.nansum(labels.counts * labels.task_means(x * y) ** 2 / (sizes + 1e-300))
            )

        def best(kind: ColumnKind) -> ColumnKind:
            if not kind.warp.bends or (plain := kind.plain()) is kind:
                return kind
            plain = plain.fit(sample[kind.column], slice(None))
            return max((kind, plain), key=evidence)

        return replace(self, kinds=tuple(map(best, self.kinds)))

    def with_model(self, table: pd.DataFrame, rows: Indices) -> "FeatureEncoder":
        """A copy that predicts a blank feature from the others, as these rows relate them."""
        sample = table.iloc[rows[sample_rows(len(rows), _SAMPLE_ROWS)]]
        if self.are_given or sample.empty:
            return self
        return replace(self, model=FeatureModel.fit(self.encode(sample), self._blanks(sample)))

    def with_steady(self, table: pd.DataFrame, roles: Roles, series: Indices) -> "FeatureEncoder":
        """A copy that takes a blank from the subject's other rows, if the feature never changes."""
        rows = np.flatnonzero(np.isin(series, np.unique(series[:_SAMPLE_ROWS])))[
            : 10 * _SAMPLE_ROWS
        ]
        values = np.array([kind.read(table[kind.column].iloc[rows]) for kind in self.kinds]).T
        is_steady = steady_columns(values.reshape(len(rows), -1), series[rows])
        steady = tuple(kind.column for kind in compress(self.kinds, is_steady))
        within = tuple(filter(None, (roles.outer_group, roles.subject)))
        return replace(self, steady=steady, within=within)

    def _with_copies(self, table: pd.DataFrame) -> pd.DataFrame:
        names = [name for name in self.steady if table[name].hasnans]
        if not (names and set(self.within) <= set(table)):
            return table
        firsts = table.groupby(list(self.within), dropna=False)[names].transform("first")
        firsts = firsts.mask(table[self.within[-1]].isna(), axis=0)
        return table.assign(**{name: table[name].fillna(firsts[name]) for name in names})

    def _blanks(self, table: pd.DataFrame) -> Mask:
        """(rows, inputs): the cells that are blank, cannot be read, or are an unseen category."""
        is_blank = np.zeros((len(table), len(self.names)), dtype=bool)
        table = self._with_copies(table)
        for kind, own in self._places():
            is_blank[:, own] = np.isnan(kind.read(table[kind.column]))[:, None]
        return is_blank

    @property
    def _categories(self) -> list[slice]:
        return [own for kind, own in self._places() if isinstance(kind, Category) and kind.words]

    def variants(self, table: pd.DataFrame, X: Floats) -> tuple[Indices, Iterator[Floats]]:
        """The rows that have blank features, and their inputs with other likely values in those."""
        if self.model is None:
            return np.arange(0), iter(())
        rows = np.flatnonzero((is_blank := self._blanks(table)).any(axis=1))
        return rows, self.model.variants(X[rows], is_blank[rows], self._categories)

    @property
    def warps(self) -> list[Warp]:
        """For each input, the map that it has been through."""
        warps = [kind.warp if kind.warp.bends else Warp() for kind in self._all for _ in kind.names]
        return [Warp()] * self._is_bare + warps

    def with_ranges(self, X: Floats, rows: Indices, trends: Container[str]) -> "FeatureEncoder":
        """A copy whose `inputs` are held near the range of these rows of X."""
        if not len(rows):
            return self
        is_known = np.isin(np.arange(len(X)), rows)[:, None]
        low = X.min(axis=0, where=is_known, initial=np.inf).tolist()
        high = X.max(axis=0, where=is_known, initial=-np.inf).tolist()
        ranges = (
            Range(own.start, low[own.start], high[own.start], kind.column in trends)
            for kind, own in self._places()
            if kind.has_range
        )
        return replace(self, ranges=tuple(ranges))

    def hold(self, X: Floats) -> list[str]:
        """Clip X in place, one range beyond each range. Return a note if that changed anything."""
        is_held, positions = np.zeros(len(X), dtype=bool), []
        least, most = X.min(axis=0, initial=np.inf), X.max(axis=0, initial=-np.inf)
        for each in self.ranges:
            low, high = 2 * each.low - each.high, 2 * each.high - each.low
            if not each.is_trend and (least[each.position] < low or most[each.position] > high):
                column = X[:, each.position]
                is_held |= (column < low) | (column > high)
                column[:] = column.clip(low, high)
                positions.append(each.position)
        if not positions:
            return []
        names = quote_names(np.array(self.names)[positions])
        return [
            f"{count(int(is_held.sum()), 'row')} had values far outside the training data, in "
            f"{names}. Those values were clipped before predicting."
        ]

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

    def positions_without(self, columns: Container[str | None]) -> Indices:
        """Of the inputs that come from no such column."""
        kept = (np.r_[own] for kind, own in self._places() if kind.column not in columns)
        return np.concatenate([np.arange(self._is_bare), *kept])

    @property
    def _is_bare(self) -> bool:
        return not any(kind.names for kind in self.kinds)

    @property
    def _all(self) -> tuple[ColumnKind, ...]:
        return (*self.kinds, self.group) if self.group else self.kinds

    def _places(self) -> Iterator[tuple[ColumnKind, slice]]:
        """Each kind, with its columns among the encoded ones."""
        end = int(self._is_bare)
        for kind in self._all:
            start, end = end, end + len(kind.names)
            yield kind, slice(start, end)

    def encode(self, table: pd.DataFrame) -> Floats:
        """Encode the table's rows, with no gaps. Its columns are matched by name."""
        require_columns(table, [kind.column for kind in self._all])
        check_size(len(table), len(self.names))
        X, table = np.zeros((len(table), len(self.names))), self._with_copies(table)
        for kind, own in self._places():
            X[:, own] = kind.encode(table[kind.column])
        if self.model and (is_blank := self._blanks(table)).any():
            self.model.fill(X, is_blank, self._categories)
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
        notes, remedy = [], "The training rows' median or average category stands in."
        if self.model:
            remedy = "The other features predict it there, and those rows get wider intervals."
        table = self._with_copies(table)
        for kind in self.kinds:
            notes += [f"{note} {remedy}" for note in kind.fallbacks(table[kind.column])]
            if n_outside := kind.warp.bends and _count_outside(kind, table[kind.column]):
                notes.append(
                    f"{kind.column!r} is on a log scale, so the nearest value that it can have "
                    f"stands in for {count(n_outside, 'value')} outside its bounds."
                )
        return X, notes + self.hold(X)

    def with_codes_set_aside(self, table: pd.DataFrame) -> "FeatureEncoder":
        """A copy to which a new code such as −999, far outside the training rows, is a blank."""
        kinds, ranges = [], {each.position: each for each in self.ranges if not each.is_trend}
        for kind, own in islice(self._places(), len(self.kinds)):
            if self.model and isinstance(kind, Number) and (ends := ranges.get(own.start)):
                low, high = kind.warp.back(np.array([ends.low, ends.high]))
                values = kind.read(table[kind.column])
                far = np.unique(values[(values < 2 * low - high) | (values > 2 * high - low)])
                negative = np.unique(values[values <= -9]) if low >= 0 else ()
                codes = tuple(float(each) for each in (*far, *negative) if is_code(each))
                kind = replace(kind, set_aside=kind.set_aside + codes)
            kinds.append(kind)
        return replace(self, kinds=tuple(kinds))


def _count_outside(kind: ColumnKind, column: pd.Series) -> int:
    values, (low, high) = kind.read(column), kind.bounds
    return int(np.sum((values < low) | (values > high)))


def cells_by_kind(kinds: Sequence[ColumnKind], cells: Labels) -> Iterator[tuple[ColumnKind, slice]]:
    """Each task's kind with its own cells, or a single kind with all of them."""
    return zip(kinds, [slice(None)] if len(kinds) == 1 else cells.task_slices(), strict=True)


@dataclass(frozen=True, eq=False)
class TargetEncoder:
    """Between the targets' own units and the scale that models fit, and what is plausible there.

    Attributes
    ----------
    kinds : one for each task or, if the tasks are one quantity, one for all.
    codes : beside each kind, the two labels that its yes/no scores stay between, if any.
    low, high : (2, kinds), the plausible predictions for ordinary rows and for forecasts. If the
        predictions `are_given`, both rows have their own ends.
    trends : the ranges of the dates and trends. A row beyond one of them is a forecast.
    """

    kinds: tuple[ColumnKind, ...]
    codes: tuple[tuple[float, ...], ...]
    low: Floats
    high: Floats
    trends: tuple[Range, ...] = ()
    are_given: bool = False

    @classmethod
    def fit(
        cls,
        tasks: Sequence[Task],
        kinds: tuple[ColumnKind, ...],
        train: Labels,
        features: FeatureEncoder,
        X: Floats,
    ) -> "TargetEncoder":
        """`train` is on the scale that models fit."""
        if features.are_given:
            low, high = (np.tile(end(X, axis=0), (2, 1)) for end in (np.nanmin, np.nanmax))
            return cls(kinds, ((),) * len(kinds), low, high, are_given=True)
        tasks = tasks[: len(kinds)]
        limits = [
            kind.limits(labels, task) if len(labels := train.values[own]) else Limits()
            for task, (kind, own) in zip(tasks, cells_by_kind(kinds, train), strict=True)
        ]
        low, high, forecast_low, forecast_high = np.array(limits, dtype=float).T
        low, high = np.array([low, forecast_low]), np.array([high, forecast_high])
        trends = tuple(each for each in features.ranges if each.is_trend)
        return cls(kinds, tuple(task.codes for task in tasks), low, high, trends)

    def _place(self, tasks: Any) -> Any:
        """The position among `kinds` of a task, or of each in an array."""
        return 0 if len(self.kinds) == 1 else tasks

    def kind(self, task: int) -> ColumnKind:
        kind: ColumnKind = self.kinds[self._place(task)]
        return kind

    def plausible(self, predictions: Floats, X: Floats, rows: Indices, tasks: Indices) -> Floats:
        """Hold the predictions for these rows and tasks, which broadcast, to what is plausible."""
        if self.are_given:
            least, most = self.low[0, tasks], self.high[0, tasks]
            signed = np.where(predictions < 0, np.minimum(X[rows, tasks], least), predictions)
            return np.select([least < 0, most <= 1], [predictions, predictions.clip(0, 1)], signed)
        is_forecast = np.zeros(rows.shape, dtype=bool)
        for trend in self.trends:
            values = X[rows, trend.position]
            is_forecast |= (values < trend.low) | (values > trend.high)
        places = is_forecast.astype(np.intp), self._place(tasks)
        return np.clip(predictions, self.low[places], self.high[places])

    def as_modelled(self, task: int, values: Floats) -> Floats:
        """From a task's own units to the scale that models fit."""
        return self.kind(task).as_modelled(values)

    def in_own_units(self, task: int, predictions: Floats) -> Floats:
        """The way back, which keeps yes/no scores between the two codes."""
        values, codes = self.kind(task).warp.back(predictions), self.codes[self._place(task)]
        return np.clip(values, *codes) if codes else values

    def table_as_modelled(self, Y: Floats) -> Floats:
        return np.column_stack([self.as_modelled(task, each) for task, each in enumerate(Y.T)])

    def columns(self, row_tasks: Indices | None) -> Iterator[tuple[int, tuple[Any, int]]]:
        """Each task that has a kind, with its cells in a table of predictions.

        With `row_tasks` there is one column, and an unseen task may have no scale and no cell.
        """
        for task in range(len(self.kinds)):
            is_own_column = row_tasks is None or len(self.kinds) == 1
            yield task, (slice(None), task) if is_own_column else (row_tasks == task, 0)

    def cells_as_modelled(self, cells: Labels, values: Floats) -> Floats:
        parts = cells_by_kind(self.kinds, cells)
        return np.concatenate([kind.as_modelled(values[own]) for kind, own in parts])

    def cells_in_own_units(self, cells: Labels, values: Floats) -> Floats:
        parts = enumerate(cells_by_kind(self.kinds, cells))
        return np.concatenate([self.in_own_units(task, values[own]) for task, (_, own) in parts])

    def floor(self, task: int) -> float:
        """The least that an interval may reach, on the scale that models fit."""
        return -np.inf if self.are_given else float(self.low[1, self._place(task)])


class NewRows(NamedTuple):
    """New rows as a model takes them, with a note on all that was changed.

    Attributes
    ----------
    features : the encoder that gave X.
    known : (rows, tasks), the targets that they have, in their own units; None if they have none.
    groups : each row's group, or −1 if it is unseen; None if the data has no task column.
    """

    reading: Reading
    features: FeatureEncoder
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
    rules: Rules = field(default_factory=Rules)

    def read(
        self,
        source: str | PathLike[str] | bytes | pd.DataFrame,
        options: Mapping[str, Any] | None = None,
        name: str = "",
    ) -> NewRows:
        """`options` are laid over those that the training file was read with."""
        reading = read_new_rows(self.schema, source, options, name)
        features = self.features.with_codes_set_aside(reading.table)
        X, notes = features.inputs(reading.table)
        known = self.schema.known_targets(reading.table, notes)
        groups = self.schema.find_groups(reading.table)
        return NewRows(reading, features, X, known, groups, [*reading.notes, *notes])

    def without_implausible(self, known: Floats, X: Floats, notes: list[str]) -> Floats:
        """Known targets without values such as −999, which would ruin the rest of their row."""
        values, tasks = self.targets.table_as_modelled(known), np.arange(known.shape[1])
        held = self.targets.plausible(values, X, np.arange(len(X))[:, None], tasks)
        least, most = np.array([kind.bounds for kind in self.targets.kinds]).T
        is_far = (np.abs(held - values) > 0) | (known < least) | (known > most)
        if is_far.any():
            names = quote_names(
                t.name for t in compress(self.schema.task_set.outputs, is_far.any(axis=0))
            )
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
        return replace(self, schema=self.schema.anonymous(), features=features)
