"""A fit's predictions as tables in the targets' own units, with intervals and probabilities."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.columns import as_text
from mtlcore.base.errors import quote_names
from mtlcore.data.encoding import Encoding
from mtlcore.data.kinds import ColumnKind
from mtlcore.data.links.reading import links_of
from mtlcore.data.loading import DataSource
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task, TaskSet
from mtlcore.io.table import Reading
from mtlcore.models.interface import Rows
from mtlcore.models.linked.model import LinkedModel
from mtlcore.models.methods import METHODS
from mtlcore.study.forecasts import Forecast, Forecaster
from mtlcore.study.settings import Study
from mtlcore.validation.intervals import too_few_labels


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each row's identifiers, its predictions, and every fallback that was taken.

    Attributes
    ----------
    values : a column a task or, if each row has one of `row_tasks`, a single one.
    tasks : what each column of `values` is.
    known : shaped like `values`, the targets that the rows have; None if they have none.
    forecast : what the model said, from which the intervals follow.
    kinds : each target's, by name.
    reading : the table that the rows come from, as the user wrote it.
    """

    identifiers: pd.DataFrame
    values: pd.DataFrame
    notes: tuple[str, ...]
    tasks: tuple[Task, ...]
    row_tasks: Indices | None
    known: Floats | None
    forecast: Forecast
    kinds: Mapping[str, ColumnKind]
    coverage: float
    reading: Reading | None = None

    @property
    def table(self) -> pd.DataFrame:
        """A target with several classes has the likeliest, before a column for each."""
        columns = [self.identifiers]
        for tasks, values in self.by_target():
            first, table = self.tasks[tasks[0]], values.to_numpy()
            if (one := self.as_one_column(first, table, table, table)) is not None:
                columns.append(pd.Series(one[:, 0], name=first.column))
            else:
                columns += [self.likeliest(tasks, values), values] if len(tasks) > 1 else [values]
        return pd.concat(columns, axis=1)

    def as_one_column(self, task: Task, *tables: Floats) -> Floats | None:
        kind = self.kinds.get(task.column)
        return kind.as_one_column(*tables) if kind else None

    def of_reading(self, reading: Reading) -> "Predictions":
        """With the table that they come from. A gap that is marked "not applicable" gets none."""
        values, rows = self.values, self.identifiers.iloc[:, 0] - 1
        for place, task in enumerate(self.tasks):
            if task.column in reading.inapplicable:
                is_void = rows.isin(reading.inapplicable[task.column]).to_numpy()
                is_gap = True if self.known is None else np.isnan(self.known[:, place])
                values = values.copy(deep=False)
                values.iloc[is_void & is_gap, place] = np.nan
        return replace(self, values=values, reading=reading)

    @property
    def has_gaps(self) -> bool:
        return self.known is not None and bool(np.isnan(self.known).any())

    def by_target(self) -> Iterator[tuple[list[int], pd.DataFrame]]:
        """Each target's positions and columns. A whole set of classes is scaled to sum to 1."""
        for _, group in groupby(range(len(self.tasks)), lambda task: self.tasks[task].column):
            positions = list(group)
            values = self.values.iloc[:, positions]
            if len(positions) > 1 and len(positions) == len(self.tasks[positions[0]].words):
                shares = values.div(values.sum(axis=1), axis=0).fillna(1 / len(positions))
                yield positions, shares.mask(values.isna())
            elif len(positions) > 1 and self.tasks[positions[0]].part_of:
                yield positions, values
            else:
                yield from (([task], self.values.iloc[:, [task]]) for task in positions)

    def likeliest(self, positions: list[int], chances: pd.DataFrame) -> pd.Series:
        task = self.tasks[positions[0]]
        words = np.array(task.words, dtype=object)[chances.to_numpy().argmax(axis=1)]
        return pd.Series(words, name=task.column, dtype="str").mask(chances.isna().any(axis=1))


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted model with all that it takes to predict a table, whether from a run or a file.

    Attributes
    ----------
    get_encoding : it may have to read every column, which predicting the data's own rows does not.
    """

    study: Study
    roles: Roles
    forecaster: Forecaster
    get_encoding: Callable[[], Encoding]

    @property
    def encoding(self) -> Encoding:
        return self.get_encoding()

    @property
    def task_set(self) -> TaskSet:
        return self.forecaster.task_set

    @property
    def uses_known(self) -> bool:
        return self.forecaster.method.uses_known(self.task_set)

    def for_new_rows(
        self,
        source: DataSource | bytes,
        coverage: float,
        name: str = "",
        options: Mapping[str, Any] | None = None,
    ) -> Predictions:
        """`options` are laid over those that the training file was read with."""
        reading, features, X, known, groups, notes = self.encoding.read(source, options, name)
        used, forecaster = known, replace(self.forecaster, features=features)
        is_linked = isinstance(part := forecaster.part, LinkedModel)
        if known is not None and (self.uses_known or is_linked or forecaster.rules):
            used = self.encoding.without_implausible(known, X, notes)
        is_unused = self.task_set.are_targets and not (self.uses_known or is_linked)
        if known is not None and is_unused and np.isnan(known).any():
            notes.append(
                "The new rows have some of the targets, but the method “"
                f"{forecaster.method.title}” predicts from the features alone. The "
                "automatic blend (auto) would use them."
            )
        modelled = None if used is None else forecaster.targets.table_as_modelled(used)
        rows = Rows(X, groups=groups, known=modelled)
        if isinstance(part, LinkedModel) and (links := links_of(reading.table, self.roles, groups)):
            rows = rows._replace(links=links)
            notes += self._describe_strangers(~part.knows(X, modelled, links), reading.table)
        predictor = replace(self, forecaster=forecaster)
        found = predictor.for_rows(reading.table, rows, used, coverage, notes)
        return replace(found, known=known).of_reading(reading)

    def for_rows(
        self,
        table: pd.DataFrame,
        rows: Rows,
        known: Floats | None,
        coverage: float,
        notes: list[str],
    ) -> Predictions:
        """Predict a table's rows, as they are encoded. `known` has their targets in own units."""
        roles, outputs = self.roles, self.task_set.outputs
        names, row_tasks = [task.name for task in outputs], self.task_set.row_tasks(rows.groups)
        if rows.groups is not None and (rows.groups < 0).any():
            notes.append(self._describe_unseen(table[roles.task_column][rows.groups < 0]))
        forecast = self.forecaster.forecast(table, rows._replace(tasks=row_tasks), known)
        values, is_held = self.forecaster.values(forecast), forecast.is_held
        if is_held.any():
            held = quote_names(np.array(names)[is_held.any(axis=0)])
            notes.append(
                f"Rows with a prediction beyond what the labels make plausible, in {held}: "
                f"{is_held.any(axis=1).sum():,}. It is held to the nearest plausible value, such "
                "as 0."
            )
        if roles.predictions and (n_gaps := np.isnan(values).any(axis=1).sum()):
            notes.append(f"Rows that lack a prediction, and are returned as they came: {n_gaps:,}.")
        kinds = {kind.column: kind for kind in self.forecaster.targets.kinds}
        return Predictions(
            identifiers_of(table, roles, names), pd.DataFrame(values, columns=names, copy=False),
            tuple(notes), outputs, row_tasks, known, forecast, kinds, coverage,
        )  # fmt: skip

    def _describe_strangers(self, is_stranger: Mask, table: pd.DataFrame) -> list[str]:
        """A note on the rows for which the model has no linked rows, and on any missing column."""
        roles, notes = self.roles, []
        if lacking := [
            name
            for name in (roles.group, roles.time, *roles.time_parts)
            if name and name not in table
        ]:
            notes.append(
                f"The new rows have no column {quote_names(lacking)}. Add it, so that they can be "
                "predicted from the rows that belong with them."
            )
        elif roles.group and is_stranger.any():
            notes.append(
                f"Rows whose {roles.group!r} has no other measured row to go by: "
                f"{is_stranger.sum():,}. They are predicted as a new subject's. If those subjects "
                "have earlier rows, add them to the new rows."
            )
        return notes

    def _describe_unseen(self, names: pd.Series) -> str:
        tasks = self.task_set
        fallback = METHODS[self.study.method].for_unseen_group(tasks, self.study)
        if tasks.are_groups and not tasks.is_one_quantity:
            fallback = "no prediction, as their scale is unknown"
        return (
            f"Rows that belong to no {'task' if tasks.are_groups else 'group'} that has labels "
            f"({quote_names(as_text(names).fillna('').unique())}): {len(names):,}. They get "
            f"{fallback}."
        )

    def intervals(self, predictions: Predictions) -> pd.DataFrame:
        """Two columns for each column of predictions, blank where too few labels allow none."""
        values, columns = predictions.values.to_numpy(), [predictions.identifiers]
        ends = self.forecaster.ends(predictions.forecast, predictions.coverage)
        ends[:, np.isnan(values)] = np.nan
        for positions, own in predictions.by_target():
            first, tables = predictions.tasks[positions[0]], (values, *ends)
            one = predictions.as_one_column(first, *(each[:, positions] for each in tables))
            found = (
                dict(zip(own, ends.T[positions], strict=True))
                if one is None
                else {first.column: one[:, 1:]}
            )
            for name, pair in found.items():
                columns.append(pd.DataFrame(pair, columns=[f"{name}_lower", f"{name}_upper"]))
        return pd.concat(columns, axis=1)

    def without_intervals(self, predictions: Predictions) -> list[str]:
        """A sentence on each kind of prediction that gets no interval."""
        row_tasks, forecast, lacking = predictions.row_tasks, predictions.forecast, list[str]()
        is_unbounded = np.isinf(self.forecaster.margins(forecast, predictions.coverage)[1])
        # Only a model with doubts of its own knows how far off an unseen group may be.
        for _, rows, column in self.task_set.cells(row_tasks, with_unseen=bool(forecast.doubts)):
            if is_unbounded[rows, column].any():
                is_one = row_tasks is None or self.task_set.is_one_quantity
                # From the rows, since a model file does not hold the groups' names.
                groups = predictions.identifiers.get(self.roles.task_column)
                lacking += (
                    [predictions.tasks[column].name] if is_one else list(as_text(groups)[rows][:1])
                )
        notes = [too_few_labels(lacking, predictions.coverage)] if lacking else []
        if not forecast.doubts and row_tasks is not None and (row_tasks < 0).any():
            notes.append(
                f"Rows of an unseen task, which get no interval: {np.sum(row_tasks < 0):,}."
            )
        return notes

    def chances_of_yes(self, predictions: Predictions) -> Floats:
        """Shaped like the values, with NaN for a task that is not yes/no."""
        tasks, values = self.task_set, predictions.values.to_numpy()
        chances = np.full_like(values, np.nan)
        # Tasks that are one quantity have one curve, which also serves a task that is unseen.
        for task, rows, column in tasks.cells(predictions.row_tasks, with_unseen=True):
            if codes := tasks.tasks[task].codes:
                scores = (values[rows, column] - codes[0]) / np.ptp(codes)
                errors = self.forecaster.errors()
                curve = errors[task].probability if errors else None
                chances[rows, column] = curve(scores) if curve else scores.clip(0, 1)
        return chances

    def classes(self, predictions: Predictions) -> pd.DataFrame:
        """For each yes/no target or target with classes: the answer, and each one's probability."""
        columns, chances = [predictions.identifiers], self.chances_of_yes(predictions)
        known = np.full_like(chances, np.nan) if predictions.known is None else predictions.known
        for positions, values in predictions.by_target():
            task, yes = predictions.tasks[positions[0]], chances[:, positions[0]]
            if len(positions) > 1 and task.class_of:
                likeliest = predictions.likeliest(positions, values)
                columns += [_answers(likeliest, known[:, positions] == 1, task.words), values]
            elif task.class_of:
                columns.append(pd.Series(yes, name=task.name))
            elif task.binary:
                words = np.array(task.words or as_text(pd.Series(task.codes)), dtype=object)
                likelier = pd.Series(words[(yes > 0.5).astype(int)], name=task.name, dtype="str")
                is_answer = known[:, positions] == np.array(task.codes)
                columns.append(_answers(likelier.mask(np.isnan(yes)), is_answer, words))
                columns += [
                    pd.Series(chance, name=f"{task.name}={word}")
                    for word, chance in zip(words, (1 - yes, yes), strict=True)
                ]
        return pd.concat(columns, axis=1)


def identifiers_of(table: pd.DataFrame, roles: Roles, beside: Collection[str]) -> pd.DataFrame:
    """The rows' numbers and the columns that name them, to stand beside these other columns."""
    kept = dict.fromkeys(
        (*roles.identifiers, roles.outer_group, roles.group, roles.time, roles.task_column)
    )
    identifiers = table[[name for name in kept if name in table and name not in beside]]
    row = "row"
    # The same name in every table, whichever of these columns each has.
    while row in (*beside, *kept, *roles.targets, *roles.predictions):
        row += "_"
    identifiers.insert(0, row, table.index + 1)
    return identifiers.reset_index(drop=True)


def _answers(predicted: pd.Series, is_answer: Mask, words: ArrayLike) -> pd.DataFrame:
    """A row's own answer, marked under its word in `is_answer`, stands before a prediction."""
    is_measured = is_answer.any(axis=1)
    if not is_measured.any():
        return predicted.to_frame()
    answers = predicted.mask(is_measured, np.asarray(words)[is_answer.argmax(axis=1)])
    source = pd.Series(
        np.where(is_measured, "measured", "predicted"), name=f"{answers.name}_source"
    )
    return pd.concat([answers, source], axis=1)
