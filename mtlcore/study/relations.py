"""How the measurements relate, and how much of that the features explain."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError, count
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.base.splitters import Splitter
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import fixed
from mtlcore.data.dataset import Dataset
from mtlcore.models.joint.correlations import FEWEST_ROWS, Relation, correlate, decompose
from mtlcore.models.joint.model import JointModel, Recipe
from mtlcore.models.joint.training_rows import TrainingTable
from mtlcore.models.mixed.selection import group_levels
from mtlcore.validation.experiment import Experiment

Aspect = Literal["measured", "explained", "left"]

ASPECTS: dict[Aspect, str] = {
    "measured": "The measurements",
    "explained": "Explained by the features",
    "left": "Left within a row",
}
_MOST_ROWS, _MOST_FEATURE_CELLS = 3000, 10_000_000


def why_no_pairs(dataset: Dataset) -> str | None:
    """The reason, if a row's measurements cannot be set against each other."""
    if dataset.task_set.are_groups:
        return "Each row has the label of one group only, so no two groups' labels can be compared."
    if dataset.task_set.are_given:
        return "This data holds predictions, and no features that could explain its true values."
    return None if dataset.task_columns.any() else "There is only one target."


def require_pairs(dataset: Dataset) -> None:
    if reason := why_no_pairs(dataset):
        raise DataError(f"{reason} This needs features, and several targets on the same rows.")


def features_in_words(dataset: Dataset) -> str:
    return "the features" + " and the group" * bool(dataset.roles.task_column)


class _Joint(NamedTuple):
    """The joint process, with some labels as z-scores, and their held-out predictions F."""

    model: JointModel
    labels: Labels
    F: Floats


@stage
def joint_inputs(work: Work, experiment: Experiment) -> Floats:
    """The features, among which a row's group counts, however many groups there are."""
    dataset, X = experiment.dataset, experiment.X
    if dataset.roles.task_column is None or experiment.encoder.group:
        return X
    work.progress("Finding the groups' levels", 0)
    return np.hstack([X, group_levels(X, experiment.train, dataset.row_groups)])


@stage
def joint_process(work: Work, experiment: Experiment) -> _Joint:
    dataset, rng = experiment.dataset, np.random.default_rng([experiment.seed, 1])
    X, labels = joint_inputs(work, experiment), experiment.train
    if labels.splitter is None:
        labels = labels.under(Splitter.at_random(labels.shape[0], rng, dataset.originals))
    rows = fair_rows(labels, min(_MOST_ROWS, _MOST_FEATURE_CELLS // X.shape[1]), rng)
    X, labels = X[rows], labels.on_rows(rows)
    tasks = np.flatnonzero(labels.counts)
    recipe = Recipe(False, True, experiment.losses, dataset.task_columns, tasks)
    model = JointModel.fit(X, labels, recipe, rng, work.progress)
    if labels.splitter and labels.splitter.forward:  # The earliest rows are never held out.
        folds = TrainingTable.of(X, labels, rng).folds
        rows = np.unique(np.concatenate([held_out for _, held_out in folds]))
        X, labels = X[rows], labels.on_rows(rows)
    F = model.as_new(X, labels.to_dense(), work.progress)
    return _Joint(model, model.targets.apply_to_labels(labels), F)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The three aspects of every pair of tasks, and `n`, the rows that have both labels.

    `columns` is the same for the classes of one target, and `features` words for what explains.
    """

    names: list[str]
    columns: Indices
    features: str
    n: Indices
    aspects: dict[Aspect, Relation]

    def table(self) -> pd.DataFrame:
        first, second = cells = np.triu_indices(len(self.names), 1)
        names = np.array(self.names, dtype=object)
        columns = {"task": names[first], "other": names[second], "n": self.n[cells]}
        for aspect, relation in self.aspects.items():
            is_clear = pd.array(relation.is_clear[cells], dtype="boolean")
            is_clear[np.isnan(relation.values[cells])] = pd.NA
            columns |= {aspect: relation.values[cells], f"{aspect}_clear": is_clear}
        for aspect in ("explained", "left"):
            columns[f"{aspect}_correlation"] = self.aspects[aspect].correlations[cells]
        return pd.DataFrame(columns)

    def describe(self, first: int, second: int) -> str:
        def words(aspect: Aspect) -> str:
            value, is_clear = (
                each[first, second]
                for each in (self.aspects[aspect].values, self.aspects[aspect].is_clear)
            )
            figure = fixed(value)
            return (
                "unknown" if np.isnan(value) else figure + " (not clear of zero)" * (not is_clear)
            )

        n, pair = self.n[first, second], f"{self.names[first]!r} and {self.names[second]!r}"
        if n < FEWEST_ROWS:
            return (
                f"{pair} are measured together in {count(n, 'row')}, too few for a "
                f"correlation. The part that {self.features} explain is {words('explained')}."
            )
        return (
            f"Over {n:,} rows, the correlation of {pair} is {words('measured')}. It is about "
            f"the sum of two parts: {self.features} explain {words('explained')}, and "
            f"{words('left')} is left within a row."
        )

    def describe_strongest(self) -> str:
        measured, is_pair = self.aspects["measured"], self.columns[:, None] != self.columns
        if not (counts := measured.is_clear & is_pair).any():
            is_untold = self.n[np.triu(is_pair)] < FEWEST_ROWS
            if is_untold.all():
                return (
                    f"No two targets are measured together in {FEWEST_ROWS} rows, so their "
                    "measurements cannot show whether they correlate."
                )
            untold = f" Pairs with too few shared rows to tell: {is_untold.sum():,}."
            return "No two targets' measurements correlate beyond chance." + untold * any(is_untold)
        strengths = np.where(counts, np.abs(measured.values), 0)
        return f"The strongest pair: {self.describe(*divmod(int(strengths.argmax()), len(self.n)))}"


@stage
def pairs(work: Work, experiment: Experiment) -> Pairs:
    """From the experiment's training labels, on the scale that models fit."""
    require_pairs(dataset := experiment.dataset)
    n, measured = correlate(experiment.train)
    _, labels, F = joint_process(work, experiment)
    explained, left = decompose(F, labels.to_dense())
    aspects: dict[Aspect, Relation] = {"measured": measured, "explained": explained, "left": left}
    return Pairs(dataset.task_names, dataset.task_columns, features_in_words(dataset), n, aspects)


@stage
def pairs_with_hidden(work: Work, experiment: Experiment) -> Pairs:
    """As a page shows them. A stage too, or every slider move would gather the labels again."""
    return pairs(work, experiment.with_hidden())
