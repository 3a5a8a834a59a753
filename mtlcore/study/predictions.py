"""A fit's predictions as tables in the targets' own units, with intervals and probabilities."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mtlcore.base.arrays import Floats, Indices, Mask, take_rows
from mtlcore.base.columns import as_text
from mtlcore.base.errors import count, quote_names
from mtlcore.base.stages import stage
from mtlcore.data.dataset import Task
from mtlcore.data.loading import DataSource
from mtlcore.data.new_rows import read_new_rows
from mtlcore.data.roles import Roles, require_columns
from mtlcore.data.targets import known_targets
from mtlcore.io.table import Reading
from mtlcore.models.fitting import Fit
from mtlcore.models.methods import in_sentence
from mtlcore.study.assessment import Assessment
from mtlcore.validation.intervals import too_few_labels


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


@stage
def for_own_rows(fit: Fit, only_kept_tasks: bool, coverage: float) -> Predictions:
    experiment, dataset = fit.experiment, fit.experiment.dataset
    table, X, labels = dataset.table, experiment.X, dataset.labels
    if only_kept_tasks and dataset.layout == "grouped":
        rows = np.flatnonzero(dataset.row_groups >= 0)
        table, X, labels = table.iloc[rows], take_rows(X, rows), labels.on_rows(rows)
    known = labels.to_dense() if dataset.layout == "wide" else None
    if dataset.layout == "grouped":
        known = np.full((len(X), 1), np.nan)
        known[labels.rows, 0] = labels.values
    return _predictions(fit, table, X, known, coverage, list(experiment.notes))


def for_new_rows(
    fit: Fit,
    source: DataSource | bytes,
    coverage: float,
    name: str = "",
    options: Mapping[str, Any] | None = None,
) -> Predictions:
    """`options` are laid over those that the training file was read with."""
    dataset = fit.experiment.dataset
    reading = read_new_rows(dataset, source, options, name)
    X, notes = fit.experiment.inputs(reading.table)
    known = known_targets(dataset, reading.table, notes)
    used = _plausible(fit, known, X, notes) if fit.joint and known is not None else None
    notes = [*reading.notes, *notes]
    predictions = _predictions(fit, reading.table, X, known, coverage, notes, used)
    predictions = replace(predictions, reading=reading)
    if predictions.has_gaps and not fit.uses_known:
        note = (
            f"The new rows have some of the targets, but {in_sentence(fit.method, dataset)} "
            "predicts from the features alone. The automatic blend (auto) would use them."
        )
        return replace(predictions, notes=(*predictions.notes, note))
    return predictions


def _plausible(fit: Fit, known: Floats, X: Floats, notes: list[str]) -> Floats:
    """Without values such as −999, which would ruin the rest of their row."""
    is_far = fit.experiment.is_implausible(known, X)
    if is_far.any():
        names = np.array(fit.experiment.dataset.task_names)[is_far.any(axis=0)]
        notes.append(
            f"In {count(is_far.any(axis=1).sum(), 'row')}, a value of {quote_names(names)} is far "
            f"outside the training labels' range, such as {known[is_far][0]:z.10g}. It "
            "is kept, but not used to predict the row's other targets. Check its units, or list it "
            "under the option 'missing'."
        )
    return np.where(is_far, np.nan, known)


def _predictions(
    fit: Fit,
    table: pd.DataFrame,
    X: Floats,
    known: Floats | None,
    coverage: float,
    notes: list[str],
    used: Floats | None = None,
) -> Predictions:
    """`used` is what the model is told of `known`, if not all."""
    dataset, roles = fit.experiment.dataset, fit.experiment.dataset.roles
    groups = _groups_of_rows(fit, table, notes) if roles.task_column else None
    is_grouped = dataset.layout == "grouped"
    names = list(roles.targets) if is_grouped else dataset.task_names
    values, is_held, margins = fit.predict(X, groups, known if used is None else used, coverage)
    if is_held.any():
        held = quote_names(np.array(names)[is_held.any(axis=0)])
        notes.append(
            f"Rows with a prediction beyond what the labels make plausible, in {held}: "
            f"{is_held.any(axis=1).sum():,}. It is held to the nearest plausible value, such as 0."
        )
    if roles.predictions and (n_gaps := np.isnan(values).any(axis=1).sum()):
        notes.append(f"Rows that lack a prediction, and are returned as they came: {n_gaps:,}.")

    columns = (replace(dataset.tasks[0], name=names[0]),) if is_grouped else dataset.tasks
    return Predictions(
        identifiers_of(table, roles, names), pd.DataFrame(values, columns=names, copy=False),
        tuple(notes), columns, groups if is_grouped else None, known, margins, coverage,
    )  # fmt: skip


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


def _groups_of_rows(fit: Fit, table: pd.DataFrame, notes: list[str]) -> Indices:
    dataset = fit.experiment.dataset
    require_columns(table, [column := str(dataset.roles.task_column)])
    groups = dataset.row_groups if table is dataset.table else dataset.find_groups(table)
    if (unseen := groups < 0).any():
        is_pooled = getattr(fit.model, "shared_mean", False)
        fallback = "the pooled model" if is_pooled else "the mean over all tasks"
        if dataset.layout == "grouped" and not dataset.is_one_quantity:
            fallback = "no prediction, as their scale is unknown"
        elif fit.mixed:
            fallback = "the part that all groups share, with a wider interval"
        elif dataset.layout == "wide":
            fallback = "the prediction for an average group"
        names = as_text(table[column][unseen]).fillna("").unique()
        noun = "task" if dataset.layout == "grouped" else "group"
        notes.append(
            f"Rows that belong to no {noun} that has labels ({quote_names(names)}): "
            f"{unseen.sum():,}. They get {fallback}."
        )
    return groups


# Called only for a model without errors of its own, since it may have to cross-validate.
Assess = Callable[[], Assessment | None]


def intervals(fit: Fit, predictions: Predictions, assess: Assess) -> pd.DataFrame:
    """Two columns for each column of predictions, blank where too few labels allow none."""
    values, margins = predictions.values.to_numpy(), predictions.margins
    ends = np.full((*values.shape, 2), np.nan)
    by_task = _margins(fit, predictions, assess) if margins is None else np.empty(0)
    for task, rows, column in _cells(fit, predictions):
        own = by_task[task] if margins is None else margins[rows, column]
        ends[rows, column, 0], ends[rows, column, 1] = fit.experiment.interval(
            task, values[rows, column], own
        )
    names = [f"{name}_{end}" for name in predictions.values for end in ("lower", "upper")]
    table = pd.DataFrame(ends.reshape(len(values), len(names)), columns=names, copy=False)
    return pd.concat([predictions.identifiers, table], axis=1)


def check_intervals(fit: Fit, predictions: Predictions, assess: Assess) -> list[str]:
    """A sentence on each kind of prediction that gets no interval."""
    tasks, notes = predictions.tasks if fit.mixed else fit.experiment.dataset.tasks, []
    if lacking := np.flatnonzero(np.isinf(_margins(fit, predictions, assess))).tolist():
        notes.append(too_few_labels([tasks[t].name for t in lacking], predictions.coverage))
    if (
        not fit.mixed
        and predictions.row_tasks is not None
        and (n_unseen := np.sum(predictions.row_tasks < 0))
    ):
        notes.append(f"Rows of an unseen task, which get no interval: {n_unseen:,}.")
    return notes


def classes(fit: Fit, predictions: Predictions, assess: Assess) -> pd.DataFrame:
    """For each yes/no target or target with classes: the answer, and each one's probability."""
    columns, chances = [predictions.identifiers], chances_of_yes(fit, predictions, assess)
    known = np.full_like(chances, np.nan) if predictions.known is None else predictions.known
    for positions, values in predictions.by_target():
        task, yes = predictions.tasks[positions[0]], chances[:, positions[0]]
        if len(positions) > 1:
            likeliest = predictions.likeliest(positions, values)
            columns += [_answers(likeliest, known[:, positions] == 1, task.words), values]
        elif task.class_of:
            columns.append(pd.Series(yes, name=task.name))
        elif task.binary:
            codes = pd.Series(fit.experiment.dataset.codes(positions[0]))
            words = np.array(task.words or as_text(codes), dtype=object)
            likelier = pd.Series(words[(yes > 0.5).astype(int)], name=task.name, dtype="str")
            both = {f"{task.name}={word}": p for word, p in zip(words, (1 - yes, yes), strict=True)}
            is_answer = known[:, positions] == codes.to_numpy()
            columns += [
                _answers(likelier.mask(np.isnan(yes)), is_answer, words),
                pd.DataFrame(both),
            ]
    return pd.concat(columns, axis=1)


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


def chances_of_yes(fit: Fit, predictions: Predictions, assess: Assess) -> Floats:
    dataset, values = fit.experiment.dataset, predictions.values.to_numpy()
    chances, assessment = np.full_like(values, np.nan), None if fit.joint else assess()
    # Tasks that are one quantity have one curve, which also serves a task that is unseen.
    cells = [(0, slice(None), 0)] if dataset.is_one_quantity else _cells(fit, predictions)
    for task, rows, column in cells:
        if dataset.tasks[task].binary:
            no, yes = dataset.codes(task)
            scores = (values[rows, column] - no) / (yes - no or 1)
            chances[rows, column] = (
                assessment.probability(task, scores) if assessment else scores.clip(0, 1)
            )
    return chances


def _margins(fit: Fit, predictions: Predictions, assess: Assess) -> Floats:
    """Each task's margin; the widest, if they differ from row to row."""
    if predictions.margins is not None:
        return predictions.margins.max(axis=0, initial=0)
    if (assessment := assess()) is None:
        return np.full(len(fit.experiment.dataset.tasks), np.inf)
    return assessment.margins(predictions.coverage)


def _cells(fit: Fit, predictions: Predictions) -> Iterator[tuple[int, Indices | slice, int]]:
    """Each task, and the rows and the column where it is predicted."""
    if fit.experiment.dataset.is_one_quantity and predictions.row_tasks is not None:
        # Only the mixed model knows how far off an unseen group may be.
        yield 0, slice(None) if fit.mixed else np.flatnonzero(predictions.row_tasks >= 0), 0
        return
    for task in range(len(fit.experiment.dataset.tasks)):
        if predictions.row_tasks is None:
            yield task, slice(None), task
        else:
            yield task, np.flatnonzero(predictions.row_tasks == task), 0
