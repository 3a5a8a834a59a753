"""A fit's predictions as tables in the targets' own units, with intervals and probabilities."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mtlcore.base.arrays import Floats, Indices, Mask, row_chunks
from mtlcore.base.columns import as_text
from mtlcore.base.errors import quote_names
from mtlcore.base.parts import Part
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.data.encoding import Encoding, TargetEncoder
from mtlcore.data.loading import DataSource
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task, TaskSet
from mtlcore.io.table import Reading
from mtlcore.models.interface import Rows
from mtlcore.models.methods import METHODS
from mtlcore.study.settings import Study
from mtlcore.validation.intervals import Errors, too_few_labels


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each row's identifiers, its predictions, and every fallback that was taken.

    Attributes
    ----------
    values : a column a task or, if each row has one of `row_tasks`, a single one.
    tasks : what each column of `values` is.
    known : shaped like `values`, the targets that the rows have; None if they have none.
    margins : shaped like `values`, if the model sizes its own intervals.
    reading : the table that the rows come from, as the user wrote it.
    """

    identifiers: pd.DataFrame
    values: pd.DataFrame
    notes: tuple[str, ...]
    tasks: tuple[Task, ...]
    row_tasks: Indices | None
    known: Floats | None
    margins: Floats | None
    coverage: float
    reading: Reading | None = None

    @property
    def table(self) -> pd.DataFrame:
        """A target with several classes has the likeliest, before a column for each."""
        columns = [self.identifiers]
        for tasks, values in self.by_target():
            columns += [self.likeliest(tasks, values), values] if len(tasks) > 1 else [values]
        return pd.concat(columns, axis=1)

    @property
    def has_gaps(self) -> bool:
        return self.known is not None and bool(np.isnan(self.known).any())

    def filled(self) -> pd.DataFrame:
        """The rows' own labels, with these predictions in their gaps."""
        assert self.known is not None
        return replace(self, values=self.values.where(np.isnan(self.known), self.known)).table

    def head(self, n_rows: int) -> "Predictions":
        by_row = ("identifiers", "values", "row_tasks", "known", "margins")
        parts = {name: getattr(self, name) for name in by_row}
        return replace(self, **{n: part[:n_rows] for n, part in parts.items() if part is not None})

    def by_target(self) -> Iterator[tuple[list[int], pd.DataFrame]]:
        """Each target's positions and columns. A whole set of classes is scaled to sum to 1."""
        for _, group in groupby(range(len(self.tasks)), lambda task: self.tasks[task].column):
            positions = list(group)
            values = self.values.iloc[:, positions]
            if len(positions) > 1 and len(positions) == len(self.tasks[positions[0]].words):
                values = values.div(values.sum(axis=1), axis=0).fillna(1 / len(positions))
                yield positions, values
            else:
                yield from (([task], self.values.iloc[:, [task]]) for task in positions)

    def likeliest(self, positions: list[int], chances: pd.DataFrame) -> pd.Series:
        task = self.tasks[positions[0]]
        words = np.array(task.words, dtype=object)[chances.to_numpy().argmax(axis=1)]
        return pd.Series(words, name=task.column, dtype="str")


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted model with all that it takes to predict a table, whether from a run or a file.

    Attributes
    ----------
    errors : gives each quantity's held-out errors, or none if there were too few labels. It may
        have to cross-validate, so it is called only for a model without errors of its own.
    get_encoding : it may have to read every column, which predicting the data's own rows does not.
    """

    study: Study
    roles: Roles
    task_set: TaskSet
    targets: TargetEncoder
    part: Part
    errors: Callable[[], list[Errors]]
    get_encoding: Callable[[], Encoding]
    progress: Progress = no_progress

    @property
    def encoding(self) -> Encoding:
        return self.get_encoding()

    @property
    def uses_known(self) -> bool:
        return METHODS[self.study.method].uses_known(self.task_set)

    def for_new_rows(
        self,
        source: DataSource | bytes,
        coverage: float,
        name: str = "",
        options: Mapping[str, Any] | None = None,
    ) -> Predictions:
        """`options` are laid over those that the training file was read with."""
        reading, X, known, groups, notes = self.encoding.read(source, options, name)
        used = known
        if self.uses_known and known is not None:
            used = self.encoding.without_implausible(known, X, notes)
        elif known is not None and np.isnan(known).any():
            notes.append(
                "The new rows have some of the targets, but the method “"
                f"{METHODS[self.study.method].title}” predicts from the features alone. The "
                "automatic blend (auto) would use them."
            )
        found = self.for_rows(reading.table, Rows(X, groups=groups, known=used), coverage, notes)
        return replace(found, known=known, reading=reading)

    def for_rows(
        self, table: pd.DataFrame, rows: Rows, coverage: float, notes: list[str]
    ) -> Predictions:
        """Predict a table's rows, as they are encoded. Their known targets are in own units."""
        roles, outputs = self.roles, self.task_set.outputs
        names, row_tasks = [task.name for task in outputs], self.task_set.row_tasks(rows.groups)
        if rows.groups is not None and (rows.groups < 0).any():
            notes.append(self._describe_unseen(table[roles.task_column][rows.groups < 0]))
        values, is_held, margins = self.predict(rows._replace(tasks=row_tasks), coverage)
        if is_held.any():
            held = quote_names(np.array(names)[is_held.any(axis=0)])
            notes.append(
                f"Rows with a prediction beyond what the labels make plausible, in {held}: "
                f"{is_held.any(axis=1).sum():,}. It is held to the nearest plausible value, such "
                "as 0."
            )
        if roles.predictions and (n_gaps := np.isnan(values).any(axis=1).sum()):
            notes.append(f"Rows that lack a prediction, and are returned as they came: {n_gaps:,}.")
        return Predictions(
            identifiers_of(table, roles, names), pd.DataFrame(values, columns=names, copy=False),
            tuple(notes), outputs, row_tasks, rows.known, margins, coverage,
        )  # fmt: skip

    def predict(self, rows: Rows, coverage: float) -> tuple[Floats, Mask, Floats | None]:
        """The values in own units, which were held to a plausible range, and any margins."""
        method, targets, X = METHODS[self.study.method], self.targets, rows.X
        values = np.empty((len(X), self.part.n_tasks if rows.tasks is None else 1))
        is_held, margins = np.zeros(values.shape, dtype=bool), None
        chunks = list(row_chunks(len(X), max(values.shape[1], X.shape[1])))
        for number, chunk in enumerate(chunks):
            step, own = part_of(self.progress, "Predicting", number, len(chunks)), rows.take(chunk)
            step("", 0)
            if own.known is not None:
                own = own._replace(known=targets.table_as_modelled(own.known))
            means, halves = method.predict(self.part, own, coverage, step)
            if halves is not None:
                margins = np.empty_like(values) if margins is None else margins
                margins[chunk] = halves
            tasks = np.arange(values.shape[1]) if own.tasks is None else own.tasks[:, None]
            values[chunk] = targets.plausible(means, own.X, np.arange(len(means))[:, None], tasks)
            is_held[chunk] = np.abs(values[chunk] - means) > 0
        return targets.table_in_own_units(values, rows.tasks), is_held, margins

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

    def _cells(
        self, predictions: Predictions
    ) -> Iterator[tuple[int, Indices | slice, int, Floats]]:
        """Each quantity, where it is predicted, and its margins there."""
        own, coverage = predictions.margins, predictions.coverage
        errors = self.errors() if own is None else []
        # Only a model with margins of its own knows how far off an unseen group may be.
        cells = self.task_set.cells(predictions.row_tasks, with_unseen=own is not None)
        for task, rows, column in cells:
            if own is not None:
                yield task, rows, column, own[rows, column]
            else:
                yield (
                    task,
                    rows,
                    column,
                    np.array(errors[task].margins(1.0, coverage) if errors else np.inf),
                )

    def intervals(self, predictions: Predictions) -> pd.DataFrame:
        """Two columns for each column of predictions, blank where too few labels allow none."""
        values, interval = predictions.values.to_numpy(), self.targets.interval
        ends = np.full((*values.shape, 2), np.nan)
        for task, rows, column, margins in self._cells(predictions):
            ends[rows, column] = np.column_stack(interval(task, values[rows, column], margins))
        names = [f"{name}_{end}" for name in predictions.values for end in ("lower", "upper")]
        table = pd.DataFrame(ends.reshape(len(values), len(names)), columns=names, copy=False)
        return pd.concat([predictions.identifiers, table], axis=1)

    def without_intervals(self, predictions: Predictions) -> list[str]:
        """A sentence on each kind of prediction that gets no interval."""
        row_tasks, lacking = predictions.row_tasks, list[str]()
        for _, rows, column, margins in self._cells(predictions):
            if np.isinf(margins).any():
                is_one = row_tasks is None or self.task_set.is_one_quantity
                # From the rows, since a model file does not hold the groups' names.
                groups = predictions.identifiers.get(self.roles.task_column)
                lacking += (
                    [predictions.tasks[column].name] if is_one else list(as_text(groups)[rows][:1])
                )
        notes = [too_few_labels(lacking, predictions.coverage)] if lacking else []
        if predictions.margins is None and row_tasks is not None and (row_tasks < 0).any():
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
                curve = errors[task].probability if (errors := self.errors()) else None
                chances[rows, column] = curve(scores) if curve else scores.clip(0, 1)
        return chances

    def classes(self, predictions: Predictions) -> pd.DataFrame:
        """For each yes/no target or target with classes: the answer, and each one's probability."""
        columns, chances = [predictions.identifiers], self.chances_of_yes(predictions)
        known = np.full_like(chances, np.nan) if predictions.known is None else predictions.known
        for positions, values in predictions.by_target():
            task, yes = predictions.tasks[positions[0]], chances[:, positions[0]]
            if len(positions) > 1:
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
    kept = dict.fromkeys((*roles.identifiers, roles.group, roles.time, roles.task_column))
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
