"""A data set, split and encoded so that nothing is learned from held-out rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.columns import finite_numbers
from mtlcore.base.labels import Labels, LossName
from mtlcore.base.metrics import Metric
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.data.kinds import FeatureEncoder, LogTransform
from mtlcore.data.ranges import FeatureRanges, TargetRanges
from mtlcore.data.roles import require_columns
from mtlcore.validation.splitters import Fold, SplitSettings, count_folds, split_dataset, under_rule

Part = Literal["validation", "test"]

_INNER_FOLDS = 3
# FSIC's sample: fewer rows as tasks grow, so that a slider stays quick.
_SAMPLE_CELLS = 20_000
_SAMPLE_ROWS = (400, 2000)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Features for every row, and labels in three parts, on the scale that models fit.

    Attributes
    ----------
    training_rows : the rows that are not held out, with or without a training label.
    transforms : each task's log transform, if it has one.
    notes : what was done to the features.
    before_refit : if validation labels have joined the training ones, the experiment before that.
    """

    key: Hashable
    dataset: Dataset
    seed: int
    encoder: FeatureEncoder
    ranges: FeatureRanges
    X: Floats
    train: Labels
    validation: Labels
    test: Labels
    training_rows: Indices
    transforms: tuple[LogTransform | None, ...]
    notes: tuple[str, ...]
    before_refit: "Experiment | None" = None

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return metrics_of(self.dataset)

    @property
    def losses(self) -> tuple[LossName, ...]:
        return tuple("rank" if task.kind == "rank" else "squared" for task in self.dataset.tasks)

    @property
    def n_hidden(self) -> int:
        """The labels that a limit on each task's training labels leaves out."""
        labels, rows = self.dataset.labels, np.zeros(len(self.X), dtype=bool)
        rows[self.training_rows] = True
        held_out = sum(int(rows[part.rows].sum()) for part in (self.validation, self.test))
        return int(rows[labels.rows].sum()) - len(self.train) - held_out

    @cached_property
    def folds(self) -> list[Fold]:
        """What tuning uses: the validation labels, or else folds that follow the split's rule."""
        if len(self.validation):
            return [Fold(self.train, self.validation)]
        return count_folds(self.train, _INNER_FOLDS, self.seed, self.dataset.originals)

    def in_fold(self, number: int) -> "Experiment":
        if len(self.validation):
            return self
        train, validation = self.folds[number]
        return replace(self, key=(self.key, number), train=train, validation=validation)

    def refitted(self) -> "Experiment":
        """The validation labels train too. What they chose stays chosen."""
        train = self.train.joined(self.validation)
        none = train.select(np.zeros(len(train), dtype=bool))
        return replace(
            self, key=(self.key, "refit"), train=train, validation=none, before_refit=self
        )

    def with_hidden(self) -> "Experiment":
        """Every label but those of test rows trains, hidden ones too."""
        if not (len(self.validation) or self.n_hidden):
            return self
        labels = self.dataset.labels
        rows = np.union1d(self.training_rows, self.validation.labelled_rows)
        labels = labels.select(np.isin(labels.rows, np.setdiff1d(rows, self.test.labelled_rows)))
        train = replace(
            labels, values=self.cells_as_modelled(labels, labels.values), rule=self.train.rule
        )
        none = train.select(np.zeros(len(train), dtype=bool))
        return replace(self, key=(self.key, "hidden"), train=train, validation=none)

    def sample(self) -> Floats:
        """Some of the rows that are not held out, as FSIC's sample."""
        return self.X[self.sample_rows()]

    def sample_rows(self) -> Indices:
        rows = self.training_rows
        if self.dataset.layout == "predictions":
            rows = rows[~np.isnan(self.X[rows]).any(axis=1)]
        most = int(np.clip(_SAMPLE_CELLS / len(self.dataset.tasks), *_SAMPLE_ROWS))
        return rows[sample_rows(len(rows), most, self.seed)]

    def held_out(self, part: Part, most_rows: int | None = None) -> Labels:
        """The labels of one part, on a sample of its rows if it has more than `most_rows`."""
        labels = self.validation if part == "validation" else self.test
        rows = labels.labelled_rows
        return labels.select(
            np.isin(labels.rows, rows[sample_rows(len(rows), most_rows or len(rows))])
        )

    def inputs(self, table: pd.DataFrame) -> tuple[Floats, list[str]]:
        """New rows in the form of `X`, and a note on each kind of value that was replaced."""
        X = _inputs(self.dataset, self.encoder, table)
        if self.dataset.layout == "predictions":
            return X, []
        return X, self.encoder.fallbacks(table) + self.ranges.hold(X)

    def plausible(self, predictions: Floats, X: Floats, rows: Indices, tasks: Indices) -> Floats:
        """Hold the predictions for these rows and tasks, which broadcast, to what is plausible."""
        if self.dataset.layout != "predictions":
            forecasts = self.ranges.forecasts(X, rows.ravel()).reshape(rows.shape)
            return self._target_ranges.hold(predictions, tasks, forecasts)
        least, most = (ends[tasks] for ends in self._given_ends)
        signed = np.where(predictions < 0, np.minimum(X[rows, tasks], least), predictions)
        return np.select([least < 0, most <= 1], [predictions, predictions.clip(0, 1)], signed)

    def is_implausible(self, known: Floats, X: Floats) -> Mask:
        """Which of these rows' targets, in their own units, no prediction would be allowed."""
        values, tasks = self.table_as_modelled(known), np.arange(known.shape[1])
        held = self.plausible(values, X, np.arange(len(X))[:, None], tasks)
        is_log = np.array([each is not None for each in self.transforms])
        return np.asarray((np.abs(held - values) > 0) | (is_log & (known < 0)))

    @cached_property
    def _target_ranges(self) -> TargetRanges:
        return TargetRanges.fit(self.dataset, self.train)

    @cached_property
    def _given_ends(self) -> tuple[Floats, Floats]:
        return np.nanmin(self.X, axis=0), np.nanmax(self.X, axis=0)

    def in_own_units(self, task: int, predictions: Floats) -> Floats:
        """Undo a task's log transform, and keep yes/no scores between the two codes."""
        if (transform := self.transforms[task]) is not None:
            predictions = transform.invert(predictions)
        if self.dataset.tasks[task].binary and self.dataset.layout != "predictions":
            predictions = np.clip(predictions, *self.dataset.codes(task))
        return predictions

    def as_modelled(self, task: int, values: Floats) -> Floats:
        """From a task's own units to the scale that models fit."""
        transform = self.transforms[task]
        return values if transform is None else transform.apply(values)

    def table_as_modelled(self, Y: Floats) -> Floats:
        return np.column_stack([self.as_modelled(task, each) for task, each in enumerate(Y.T)])

    def cells_as_modelled(self, cells: Labels, values: Floats) -> Floats:
        slices = enumerate(self.dataset.quantities(cells))
        return np.concatenate([self.as_modelled(task, values[each]) for task, each in slices])

    def cells_in_own_units(self, cells: Labels, values: Floats) -> Floats:
        slices = enumerate(self.dataset.quantities(cells))
        return np.concatenate([self.in_own_units(task, values[each]) for task, each in slices])

    def interval(self, task: int, values: Floats, margins: Floats) -> tuple[Floats, Floats]:
        """The ends around predictions in own units, from margins on the scale that models fit."""
        margins, centres = (
            np.where(np.isinf(margins), np.nan, margins),
            self.as_modelled(task, values),
        )
        lower, upper = (self.in_own_units(task, centres + side * margins) for side in (-1, 1))
        if self.dataset.layout != "predictions" and self._target_ranges.low[1, task] == 0:
            lower = np.maximum(lower, 0)
        # Undoing a log may cost the last digit.
        return np.minimum(lower, values), np.maximum(upper, values)


@stage
def narrowed(work: Work, dataset: Dataset, tasks: tuple[int, ...]) -> Dataset:
    return dataset.only_tasks(tasks)


@stage
def prepare(
    work: Work, whole: Dataset, settings: SplitSettings, tasks: tuple[int, ...] = ()
) -> Experiment:
    """Split all tasks' labels and then keep `tasks`, so that choosing them changes no split."""
    work.progress("Preparing the table", 0)
    key = whole.key, settings, tasks
    settings = replace(settings, seed=whole.seed_for_splits(settings.seed))
    dataset, split = (
        narrowed(work, whole, tasks) if tasks else whole,
        split_dataset(whole, settings),
    )
    encoder = FeatureEncoder.fit(dataset.table, dataset.roles, split.training_rows)
    X = _inputs(dataset, encoder, dataset.table)
    ranges = FeatureRanges.fit(dataset, encoder, X, whole.labels.select(split.train).labelled_rows)

    kept = np.isin(whole.labels.tasks, tasks) if tasks else slice(None)
    labels = under_rule(dataset, settings.seed)
    transforms = _fit_transforms(dataset, labels.select(split.train[kept]))
    values = labels.values.copy() if any(transforms) else labels.values
    for cells, transform in zip(dataset.quantities(labels), transforms, strict=False):
        if transform is not None:
            values[cells] = transform.apply(values[cells])
    train, validation, test = (
        labels.with_values(values).select(cells[kept])
        for cells in (split.train, split.validation, split.test)
    )
    notes = tuple(ranges.hold(X))
    return Experiment(
        key, dataset, settings.seed, encoder, ranges, X, train, validation, test,
        split.training_rows, transforms, notes,
    )  # fmt: skip


def metrics_of(dataset: Dataset) -> tuple[Metric, ...]:
    return tuple(
        "mse" if task.kind == "numeric" else "auc" if task.binary else "tau"
        for task in dataset.tasks
    )


def _inputs(dataset: Dataset, encoder: FeatureEncoder, table: pd.DataFrame) -> Floats:
    if dataset.layout != "predictions":
        return encoder.encode(table)
    require_columns(table, dataset.roles.predictions)
    return np.column_stack([finite_numbers(table[name]) for name in dataset.roles.predictions])


def _fit_transforms(dataset: Dataset, train: Labels) -> tuple[LogTransform | None, ...]:
    if dataset.is_one_quantity:
        shared = LogTransform.fit(train.values) if dataset.tasks[0].log else None
        return (shared,) * len(dataset.tasks)
    return tuple(
        LogTransform.fit(train.values[cells]) if task.log else None
        for task, cells in zip(dataset.tasks, train.task_slices(), strict=True)
    )
