"""Labels as (row, task, value), and the z-scores of labels and features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, mean_and_variance, row_chunks
from mtlcore.base.splitters import Splitter


class Block(NamedTuple):
    """Tasks that are labelled on exactly the same rows; `values` is rows × tasks."""

    rows: Indices
    tasks: Indices
    values: Floats


@dataclass(frozen=True, eq=False)
class Labels:
    """The labelled cells of a rows × tasks table, sorted by task and then by row.

    An estimator's `fit` takes them in place of Y, so that no rows × tasks array is built.

    Attributes
    ----------
    rows, tasks : ndarray of shape (n_labels,)
        The position of each label's row, and of its task.
    values : ndarray of shape (n_labels,)
        The labels.
    shape : tuple of int
        The table's (n_rows, n_tasks).
    splitter : object or None
        Which rows are held out together, so that all tuning inside a fit respects groups and
        time. None if the rows are independent.

    Examples
    --------
    >>> import mtlcore
    >>> data = mtlcore.load_dataset("flights")
    >>> data.labels.shape, len(data.labels)
    ((9496, 65), 9496)
    """

    rows: Indices
    tasks: Indices
    values: Floats
    shape: tuple[int, int]
    splitter: Splitter | None = None

    @classmethod
    def from_dense(cls, Y: Floats) -> "Labels":
        """Take the cells of Y (rows × tasks) that are not NaN."""
        labelled = ~np.isnan(Y.T)
        # 32-bit positions, and a task at a time, since there may be tens of millions of cells.
        rows = np.concatenate([np.flatnonzero(task).astype(np.int32) for task in labelled])
        tasks = np.repeat(np.arange(len(labelled), dtype=np.int32), labelled.sum(axis=1))
        return cls(rows, tasks, Y.T[labelled], (Y.shape[0], Y.shape[1]))

    @classmethod
    def from_grouped(cls, tasks: Indices, values: Floats, n_tasks: int) -> "Labels":
        """Take one label a row; a NaN value or a negative task leaves the row unlabelled."""
        rows = np.flatnonzero(~np.isnan(values) & (tasks >= 0))
        rows = rows[np.argsort(tasks[rows], kind="stable")]
        return cls(rows, tasks[rows], values[rows], (len(values), n_tasks))

    @classmethod
    def stack(cls, tables: Sequence["Labels"]) -> "Labels":
        """The labels of the tables placed one below the other."""
        starts = np.cumsum([0, *(table.shape[0] for table in tables)])
        rows = np.concatenate(
            [table.rows + start for table, start in zip(tables, starts, strict=False)]
        )
        tasks, values = (
            np.concatenate([getattr(t, name) for t in tables]) for name in ("tasks", "values")
        )
        order = np.argsort(tasks, kind="stable")
        splitters = [table.splitter for table in tables if table.splitter]
        splitter = splitters[0].stack(splitters[1:]) if splitters else None
        shape = int(starts[-1]), tables[0].n_tasks
        return cls(rows[order], tasks[order], values[order], shape, splitter)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_tasks(self) -> int:
        return self.shape[1]

    @cached_property
    def counts(self) -> Indices:
        """The number of labels of each task."""
        return np.diff(
            np.searchsorted(self.tasks, np.arange(self.n_tasks + 1, dtype=self.tasks.dtype))
        )

    @cached_property
    def labelled_rows(self) -> Indices:
        """The rows that have at least one label."""
        is_labelled = np.zeros(self.shape[0], dtype=bool)
        is_labelled[self.rows] = True
        return np.flatnonzero(is_labelled)

    def task_slices(self) -> list[slice]:
        """Where each task's cells lie in `rows`, `tasks` and `values`."""
        ends = np.cumsum(self.counts)
        return [slice(end - count, end) for count, end in zip(self.counts, ends, strict=True)]

    def task_means(self, cell_values: Floats) -> Floats:
        """Average one number a cell over each task; NaN for a task with no cell."""
        sums = np.bincount(self.tasks, weights=cell_values, minlength=self.n_tasks)
        return sums / np.where(self.counts > 0, self.counts, np.nan)

    def task_variances(self) -> Floats:
        return self.task_means((self.values - self.task_means(self.values)[self.tasks]) ** 2)

    def varying_tasks(self) -> Mask:
        """The tasks whose labels differ."""
        return varies(self.task_means(self.values), np.sqrt(self.task_variances()))

    def select(self, cells: Mask) -> "Labels":
        if cells.all():
            return self
        return replace(
            self, rows=self.rows[cells], tasks=self.tasks[cells], values=self.values[cells]
        )

    def joined(self, other: "Labels") -> "Labels":
        """These labels and those of other cells of the same table."""
        rows, tasks = np.append(self.rows, other.rows), np.append(self.tasks, other.tasks)
        order, values = np.lexsort((rows, tasks)), np.append(self.values, other.values)
        return replace(self, rows=rows[order], tasks=tasks[order], values=values[order])

    def splitter_for(self, rows: Indices) -> Splitter | None:
        return self.splitter.take(rows) if self.splitter else None

    def under(self, splitter: Splitter | None) -> "Labels":
        return replace(self, splitter=splitter)

    def of_tasks(self, tasks: Sequence[int]) -> "Labels":
        """The labels of the table made of these tasks, which must be in ascending order."""
        kept = self.select(np.isin(self.tasks, tasks))
        positions = np.searchsorted(tasks, kept.tasks)
        return replace(kept, tasks=positions, shape=(self.shape[0], len(tasks)))

    def in_groups(self, groups: Indices) -> list["Labels"]:
        """Each task's labels, with the rows' groups as their tasks. A row in group −1 has none."""
        found = []
        for cells in self.task_slices():
            values = np.full(self.shape[0], np.nan)
            values[self.rows[cells]] = self.values[cells]
            labels = Labels.from_grouped(groups, values, int(groups.max()) + 1)
            found.append(replace(labels, splitter=self.splitter))
        return found

    def with_values(self, values: Floats) -> "Labels":
        return replace(self, values=values)

    def on_rows(self, rows: Indices) -> "Labels":
        """The labels of the table made of these rows, which must be in ascending order."""
        if len(rows) == self.shape[0]:
            return self
        position = np.full(self.shape[0], -1, dtype=np.int32)
        position[rows] = np.arange(len(rows))
        kept = self.select(position[self.rows] >= 0)
        shape = len(rows), self.n_tasks
        return replace(
            kept, rows=position[kept.rows], shape=shape, splitter=self.splitter_for(rows)
        )

    def blocks(self) -> Iterator[Block]:
        """Group the labelled tasks by their rows, so that work on the rows is done once."""
        slices = self.task_slices()
        tasks_by_rows: dict[bytes, list[int]] = {}
        for task in np.flatnonzero(self.counts).tolist():
            tasks_by_rows.setdefault(self.rows[slices[task]].tobytes(), []).append(task)
        for tasks in tasks_by_rows.values():
            if len(tasks) == self.n_tasks:
                values = self.values.reshape(self.n_tasks, -1).T
            else:
                values = np.array([self.values[slices[task]] for task in tasks]).T
            yield Block(self.rows[slices[tasks[0]]], np.array(tasks), values)

    def pick(self, table: Floats) -> Floats:
        """The labelled cells of a table that has only the labelled rows."""
        return table[np.searchsorted(self.labelled_rows, self.rows), self.tasks]

    def to_dense(self) -> Floats:
        Y = np.full(self.shape, np.nan)
        Y[self.rows, self.tasks] = self.values
        return Y


def fair_rows(labels: Labels, most: int, rng: np.random.Generator) -> Indices:
    """Up to `most` labelled rows at random, with a rare task's rows taken first."""
    rows = labels.labelled_rows
    if len(rows) <= most:
        return rows
    rarest = np.full(labels.shape[0], np.inf)
    for cells, size in zip(labels.task_slices(), labels.counts, strict=True):
        rarest[labels.rows[cells]] = np.minimum(rarest[labels.rows[cells]], size)
    return np.sort(rows[np.argsort(rng.random(len(rows)) * rarest[rows])[:most]])


# A spread this small beside the mean is rounding error, not variation.
_ROUNDING = 1e-13


def varies(mean: Floats, spread: Floats) -> Mask:
    return spread > _ROUNDING * np.abs(mean)


@dataclass(frozen=True, eq=False)
class Scaling:
    """x ↦ (x − mean) / scale, a column at a time."""

    mean: Floats
    scale: Floats

    @classmethod
    def of_columns(cls, X: Floats) -> "Scaling":
        chunks = list(row_chunks(len(X), X.shape[1]))
        # Summing differences from a row keeps a constant column exactly constant.
        mean = X[0] + sum((X[rows] - X[0]).sum(axis=0) for rows in chunks) / len(X)
        deviations = (X[rows] - mean for rows in chunks)
        squares = np.sum([np.einsum("ij,ij->j", each, each) for each in deviations], axis=0)
        return cls._from_moments(mean, squares / len(X))

    @classmethod
    def of_tasks(cls, labels: Labels) -> "Scaling":
        """A mean and a scale per task; a task with no label takes the mean of all labels."""
        overall, tasks = (
            labels.values.mean(),
            (labels.values[cells] for cells in labels.task_slices()),
        )
        moments = np.array(
            [mean_and_variance(task) if len(task) else (overall, 0) for task in tasks]
        )
        return cls._from_moments(*moments.T)

    @classmethod
    def of_pooled_tasks(cls, labels: Labels) -> "Scaling":
        """One mean and one scale for all tasks, which measure the same quantity."""
        ones = np.ones(labels.n_tasks)
        return cls._from_moments(labels.values.mean() * ones, labels.values.var() * ones)

    @classmethod
    def _from_moments(cls, mean: Floats, variance: Floats) -> "Scaling":
        spread = np.sqrt(variance)
        return cls(mean, np.where(varies(mean, spread), spread, np.maximum(np.abs(mean), 1.0)))

    def only(self, *, centre: bool, rescale: bool) -> "Scaling":
        return Scaling(self.mean * centre, self.scale if rescale else np.ones_like(self.scale))

    def apply(self, X: Floats) -> Floats:
        scaled = X - self.mean
        scaled /= self.scale
        return scaled

    def apply_to_labels(self, labels: Labels) -> Labels:
        values = np.empty_like(labels.values)
        for task, cells in enumerate(labels.task_slices()):
            values[cells] = (labels.values[cells] - self.mean[task]) / self.scale[task]
        return labels.with_values(values)

    def invert(self, Z: Floats) -> Floats:
        return Z * self.scale + self.mean


def original_units(
    weights: Floats, intercepts: Floats, features: Scaling, targets: Scaling
) -> tuple[Floats, Floats]:
    """Turn weights (features × tasks) between scaled columns into `coef_` and `intercept_`."""
    coef = (weights * targets.scale).T / features.scale
    return coef, targets.invert(intercepts) - coef @ features.mean
