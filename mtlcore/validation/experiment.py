"""A data set, split and encoded so that nothing is learned from held-out rows."""

import operator
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.labels import Labels
from mtlcore.base.metrics import LossName, Metric
from mtlcore.base.stages import Work, stage
from mtlcore.base.warps import Warp
from mtlcore.data.dataset import Dataset
from mtlcore.data.encoding import FeatureEncoder, TargetEncoder, cells_by_kind
from mtlcore.data.kinds import ColumnKind
from mtlcore.data.rules.rules import Rules
from mtlcore.validation.censoring import draw_censored
from mtlcore.validation.splitters import SplitSettings, split_dataset, splitter_of
from mtlcore.validation.tuning import Fold, count_folds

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
    labels : all of them, with those that are hidden. A censored one is a draw beyond its limit.
    kinds : each task's kind, with the scale that it fitted; one for all if they are one quantity.
    notes : what was done to the features.
    before_refit : if validation labels have joined the training ones, the experiment before that.
    """

    key: Hashable
    dataset: Dataset
    seed: int
    encoder: FeatureEncoder
    X: Floats
    train: Labels
    validation: Labels
    test: Labels
    training_rows: Indices
    labels: Labels
    kinds: tuple[ColumnKind, ...]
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
        """What tuning uses: the validation labels, or else folds that follow the splitter."""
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
        return replace(self._trained_on(train, "refit"), before_refit=self)

    def with_hidden(self) -> "Experiment":
        """Every label but those of test rows trains, hidden ones too."""
        if not (len(self.validation) or self.n_hidden):
            return self
        labels = self.labels
        rows = np.union1d(self.training_rows, self.validation.labelled_rows)
        labels = labels.select(np.isin(labels.rows, np.setdiff1d(rows, self.test.labelled_rows)))
        return self._trained_on(labels, "hidden")

    def _trained_on(self, train: Labels, name: str) -> "Experiment":
        none = train.select(np.zeros(len(train), dtype=bool))
        return replace(self, key=(self.key, name), train=train, validation=none)

    def sample(self) -> Floats:
        """Some of the rows that are not held out, as FSIC's sample."""
        return self.X[self.sample_rows()]

    def sample_rows(self) -> Indices:
        rows = self.training_rows
        if self.dataset.task_set.are_given:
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

    @cached_property
    def targets(self) -> TargetEncoder:
        """The way between the targets' own units and the scale that models fit."""
        return TargetEncoder.fit(self.dataset.tasks, self.kinds, self.train, self.encoder, self.X)

    @cached_property
    def rules(self) -> Rules:
        """Those that the training labels show."""
        is_all = len(self.train) == len(self.dataset.labels)
        return self.dataset.found_rules if is_all else self.dataset.rules_in(self.train)

    @property
    def warps(self) -> list[Warp] | None:
        """For each of `kinds`, the map to the scale that models fit; None for plain roles."""
        return None if self.dataset.roles.plain else [kind.warp for kind in self.kinds]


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
    dataset = narrowed(work, whole, tasks) if tasks else whole
    split = split_dataset(whole, settings)
    kept = np.isin(whole.labels.tasks, tasks) if tasks else slice(None)
    is_training = split.train[kept]
    labels = dataset.labels.under(splitter_of(dataset, settings.seed, settings.question))
    kinds = _fit_scales(dataset, labels.select(is_training))
    labels = _as_modelled(kinds, labels)

    table, rows = dataset.table, split.training_rows
    encoder = FeatureEncoder.fit(table, dataset.roles, dataset.kinds, rows)
    if dataset.links is not None and dataset.links.subjects is not None:
        encoder = encoder.with_steady(table, dataset.roles, dataset.links.series)
    if not dataset.roles.plain:
        encoder = encoder.on_best_scales(table, labels.select(is_training), dataset.is_one_quantity)
        encoder = encoder.with_model(table, rows)
    X = encoder.raw_inputs(table)
    encoder = encoder.with_ranges(X, whole.labels.select(split.train).labelled_rows, dataset.trends)
    notes = tuple(encoder.hold(X))

    labels = _with_censored_drawn(dataset, kinds, X, labels, is_training, settings.seed)
    train, validation, test = (
        labels.select(cells[kept]) for cells in (split.train, split.validation, split.test)
    )
    return Experiment(
        key, dataset, settings.seed, encoder, X, train, validation, test, rows, labels, kinds, notes
    )


def _with_censored_drawn(
    dataset: Dataset, kinds: tuple[ColumnKind, ...], X: Floats, labels: Labels, is_training: Mask,
    seed: int,
) -> Labels:  # fmt: skip
    ranges = None
    for kind, own in cells_by_kind(kinds, labels):
        if (found := kind.ranges(dataset.labels.values[own])) is not None:
            ranges = np.full((2, len(labels)), np.nan) if ranges is None else ranges
            ranges[:, own] = found
    if ranges is None:
        return labels
    columns, rng = dataset.task_set.output_of(labels.tasks), np.random.default_rng([seed, 2])
    return draw_censored(X, dataset.row_groups, labels, columns, ranges, is_training, rng)


def metrics_of(dataset: Dataset) -> tuple[Metric, ...]:
    return tuple(
        "mse" if task.kind == "numeric" else "auc" if task.binary else "tau"
        for task in dataset.tasks
    )


def _fit_scales(dataset: Dataset, train: Labels) -> tuple[ColumnKind, ...]:
    parts = cells_by_kind(dataset.task_kinds, train)
    return tuple(kind.fit_scale(train.values[own]) for kind, own in parts)


def _as_modelled(kinds: tuple[ColumnKind, ...], labels: Labels) -> Labels:
    given = [labels.values[own] for _, own in cells_by_kind(kinds, labels)]
    modelled = [kind.as_modelled(values) for kind, values in zip(kinds, given, strict=True)]
    # There may be tens of millions of labels, which most kinds leave as they are.
    if all(map(operator.is_, modelled, given)):
        return labels
    return labels.with_values(np.concatenate(modelled))


def describe_labels(experiment: Experiment) -> str:
    if experiment.dataset.task_set.are_given:
        return (
            f"Refinement reads no true values: {len(experiment.validation):,} of them serve for "
            f"validation and {len(experiment.test):,} for test."
        )
    text = (
        f"{len(experiment.train):,} training labels, {len(experiment.validation):,} for validation "
        f"and {len(experiment.test):,} for test. No task trains on a held-out row."
    )
    if n_untrained := int((experiment.train.counts == 0).sum()):
        text += f" Tasks with no training label, whose own models know nothing: {n_untrained}."
    if n_hidden := experiment.n_hidden:
        text += (
            f" {n_hidden:,} more labels are hidden on purpose, leaving at most "
            f"{experiment.train.counts.max():,} a task, so that sharing has something to do."
        )
    return " ".join([text, *experiment.notes])
