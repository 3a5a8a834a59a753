"""How the measurements relate, and how much of that the features explain."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError, count
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.base.links import Links
from mtlcore.base.splitters import Splitter, Subjects
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import fixed
from mtlcore.data.dataset import Dataset
from mtlcore.models.joint.correlations import FEWEST_ROWS, Aspect, Relation, correlate, decompose
from mtlcore.models.joint.model import JointModel, Recipe
from mtlcore.models.joint.training_rows import TrainingTable
from mtlcore.models.mixed.selection import group_levels
from mtlcore.validation.experiment import Experiment

ASPECTS: dict[Aspect, str] = {
    "measured": "The measurements",
    "explained": "Explained by the features",
    "left": "Left within a row",
    "between": "Between subjects",
    "within": "Within subjects",
    "changes": "Changes from row to row",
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
    """The joint process, with some labels as z-scores, their held-out predictions F, and links."""

    model: JointModel
    labels: Labels
    F: Floats
    links: Links | None


@stage
def joint_inputs(work: Work, experiment: Experiment) -> Floats:
    """The features, among which a row's group counts, however many groups there are."""
    dataset, X = experiment.dataset, experiment.X
    if dataset.roles.task_column is None or experiment.encoder.group:
        return X
    work.progress("Finding the groups' levels", 0)
    return np.hstack([X, group_levels(X, experiment.train, dataset.row_groups)])


@stage
def joint_process(work: Work, experiment: Experiment, for_new_groups: bool) -> _Joint:
    """`for_new_groups` holds out whole groups, so that a row's group explains nothing."""
    dataset, rng = experiment.dataset, np.random.default_rng([experiment.seed, 1])
    X, labels = experiment.X if for_new_groups else joint_inputs(work, experiment), experiment.train
    if for_new_groups and dataset.links:
        labels = labels.under(Subjects.of(dataset.links.units, experiment.seed))
    if labels.splitter is None:
        labels = labels.under(Splitter.at_random(labels.shape[0], rng, dataset.originals))
    rows = fair_rows(labels, min(_MOST_ROWS, _MOST_FEATURE_CELLS // X.shape[1]), rng)
    X, labels = X[rows], labels.on_rows(rows)
    tasks = np.flatnonzero(labels.counts)
    recipe = Recipe(False, True, experiment.losses, dataset.task_columns, tasks)
    model = JointModel.fit(X, labels, recipe, rng, work.progress)
    if labels.splitter and labels.splitter.forward:  # The earliest rows are never held out.
        folds = TrainingTable.of(X, labels, rng).folds
        later = np.unique(np.concatenate([held_out for _, held_out in folds]))
        X, labels, rows = X[later], labels.on_rows(later), rows[later]
    F = model.as_new(X, labels.to_dense(), work.progress)
    links = dataset.links.take(rows) if dataset.links else None
    return _Joint(model, model.targets.apply_to_labels(labels), F, links)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The aspects of every pair of tasks, and `n`, the rows that have both labels.

    `columns` is the same for the classes of one target, and `features` words for what explains.
    `subjects` is each row's, if there are any, and `labels` those that the pairs are from.
    """

    names: list[str]
    columns: Indices
    features: str
    n: Indices
    aspects: dict[Aspect, Relation]
    labels: Labels
    subjects: Indices | None

    def table(self) -> pd.DataFrame:
        first, second = cells = np.triu_indices(len(self.names), 1)
        names = np.array(self.names, dtype=object)
        columns = {"task": names[first], "other": names[second], "n": self.n[cells]}
        for aspect, relation in self.aspects.items():
            is_clear = pd.array(relation.is_clear[cells], dtype="boolean")
            is_clear[np.isnan(relation.values[cells])] = pd.NA
            columns |= {aspect: relation.values[cells], f"{aspect}_clear": is_clear}
        for aspect, relation in self.aspects.items():
            if aspect not in ("measured", "changes"):
                columns[f"{aspect}_correlation"] = relation.correlations[cells]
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
        rows, parts, more = f"{n:,} rows", "It is about the sum of two parts", ""
        if self.subjects is not None:
            a, b = (self.labels.rows[self.labels.task_slices()[each]] for each in (first, second))
            rows += f" of {count(len(np.unique(self.subjects[np.intersect1d(a, b)])), 'subject')}"
            parts = (
                f"Of that, {words('between')} lies between subjects and {words('within')} within "
                "them. Split another way"
            )
        elif "changes" in self.aspects:
            more = f" The correlation of their changes from row to row is {words('changes')}."
        return (
            f"Over {rows}, the correlation of {pair} is {words('measured')}. {parts}: "
            f"{self.features} explain {words('explained')}, and {words('left')} is left within a "
            f"row.{more}"
        )

    def describe_strongest(self) -> str:
        is_pair = self.columns[:, None] != self.columns
        own = (each for name, each in self.aspects.items() if name not in ("explained", "left"))
        strengths = np.max([np.where(r.is_clear & is_pair, np.abs(r.values), 0) for r in own], 0)
        if not strengths.any():
            is_untold = self.n[np.triu(is_pair)] < FEWEST_ROWS
            if is_untold.all():
                return (
                    f"No two targets are measured together in {FEWEST_ROWS} rows, so their "
                    "measurements cannot show whether they correlate."
                )
            untold = f" Pairs with too few shared rows to tell: {is_untold.sum():,}."
            return "No two targets' measurements correlate beyond chance." + untold * any(is_untold)
        return f"The strongest pair: {self.describe(*divmod(int(strengths.argmax()), len(self.n)))}"


@stage
def pairs(work: Work, experiment: Experiment) -> Pairs:
    """From the experiment's training labels, on the scale that models fit."""
    require_pairs(dataset := experiment.dataset)
    n, found = correlate(experiment.train, dataset.links)
    _, labels, F, links = joint_process(work, experiment, False)
    found["explained"], found["left"] = decompose(F, labels.to_dense(), links)
    aspects = {name: found[name] for name in ASPECTS if name in found}
    subjects = dataset.links.subjects if dataset.links else None
    names, features = dataset.task_names, features_in_words(dataset)
    return Pairs(names, dataset.task_columns, features, n, aspects, experiment.train, subjects)


@stage
def pairs_with_hidden(work: Work, experiment: Experiment) -> Pairs:
    """As a page shows them. A stage too, or every slider move would gather the labels again."""
    return pairs(work, experiment.with_hidden())
