"""A fit's predictions as tables, in the targets' own units."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mtlcore.base.chunks import take_rows
from mtlcore.base.stages import stage
from mtlcore.data.arrays import Floats, Indices
from mtlcore.data.columns import as_text, is_text
from mtlcore.data.dataset import Dataset
from mtlcore.data.errors import DataError, quote_names
from mtlcore.data.loading import DataSource
from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.readers.result import Reading
from mtlcore.data.reading import read_file, read_frame
from mtlcore.data.roles import require_columns
from mtlcore.evaluation.fitting import Fit


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each row's identifiers, its predictions, and every fallback that was taken."""

    identifiers: pd.DataFrame
    values: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        return pd.concat([self.identifiers, self.values], axis=1)

    def filled(self, dataset: Dataset) -> pd.DataFrame:
        """The data's own labels, with these predictions for its rows in their gaps."""
        labels = dataset.labels.on_rows(self.identifiers.iloc[:, 0].to_numpy() - 1)
        values = self.values.to_numpy(copy=True)
        values[labels.rows, 0 if dataset.layout == "grouped" else labels.tasks] = labels.values
        return replace(self, values=pd.DataFrame(values, columns=self.values.columns)).table


@stage
def for_own_rows(fit: Fit, only_kept_tasks: bool) -> Predictions:
    experiment, dataset = fit.experiment, fit.experiment.dataset
    table, X = dataset.table, experiment.X
    if only_kept_tasks and (column := dataset.roles.task_column):
        rows = np.flatnonzero(as_text(table[column]).isin(dataset.task_names))
        table, X = table.iloc[rows], take_rows(X, rows)
    return _predictions(fit, table, X, list(experiment.notes))


def for_new_rows(
    fit: Fit, source: DataSource | bytes, name: str = "", options: ReadOptions | None = None
) -> Predictions:
    if isinstance(source, pd.DataFrame):
        reading = read_frame(source)
    else:
        reading = _read_like(fit.experiment.dataset, source, name, options)
    X, notes = fit.experiment.inputs(reading.table)
    return _predictions(fit, reading.table, X, [*reading.notes, *notes])


def _read_like(
    dataset: Dataset, source: DataSource | bytes, name: str, given: ReadOptions | None
) -> Reading:
    """Read a file on its own terms or, where it is ambiguous, as the study's data was read."""
    if given is not None:
        return read_file(source, given, name=name)
    options = dataset.origin.options
    needed = filter(None, (*dataset.roles.inputs, dataset.roles.task_column))
    text = tuple(column for column in needed if is_text(dataset.table[column]))
    try:
        return read_file(source, ReadOptions(missing=options.missing, as_text=text), name=name)
    except DataError:
        return read_file(source, replace(options, sheet=None, as_text=text), name=name)


def _predictions(fit: Fit, table: pd.DataFrame, X: Floats, notes: list[str]) -> Predictions:
    dataset, roles = fit.experiment.dataset, fit.experiment.dataset.roles
    tasks = _tasks_of_rows(fit, table, notes) if roles.task_column else None
    names = list(roles.targets) if roles.task_column else dataset.task_names
    values, held = fit.predict(X, tasks)
    if len(held):
        notes.append(
            "Rows with a prediction beyond what the labels make plausible, such as below 0 where "
            f"none is: {len(held):,}. It is held to that limit."
        )
    if roles.predictions and (n_gaps := np.isnan(values).any(axis=1).sum()):
        notes.append(f"{n_gaps:,} rows lack a prediction, and are returned as they came.")

    kept = dict.fromkeys((*roles.identifiers, roles.group, roles.time, roles.task_column))
    identifiers = table[[name for name in kept if name in table and name not in names]]
    row = "row"
    while row in names or row in identifiers:
        row += "_"
    identifiers = pd.concat(
        [pd.Series(table.index + 1, name=row), identifiers.reset_index(drop=True)], axis=1
    )
    return Predictions(identifiers, pd.DataFrame(values, columns=names, copy=False), tuple(notes))


def _tasks_of_rows(fit: Fit, table: pd.DataFrame, notes: list[str]) -> Indices:
    dataset = fit.experiment.dataset
    require_columns(table, [column := str(dataset.roles.task_column)])
    names = as_text(table[column])
    tasks = pd.Index(dataset.task_names).get_indexer(names)
    if (unseen := tasks < 0).any():
        is_pooled = getattr(fit.model, "shared_mean", False)
        fallback = "the pooled model" if is_pooled else "the mean over all tasks"
        if not dataset.is_one_quantity:
            fallback = "no prediction, as their scale is unknown"
        notes.append(
            f"{unseen.sum():,} rows belong to no task that has labels "
            f"({quote_names(names[unseen].fillna('').unique())}), and get {fallback}."
        )
    return tasks
