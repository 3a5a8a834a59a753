"""How the measurements relate, what could go unmeasured, and what to measure next."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.errors import DataError, count, quote_names
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.base.solving import part_of
from mtlcore.base.splitters import Splitter
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding, fixed, percent
from mtlcore.data.dataset import Dataset
from mtlcore.models.joint.blanks import rank_blanks
from mtlcore.models.joint.correlations import FEWEST_ROWS, Relation, correlate, decompose
from mtlcore.models.joint.model import MOST_TASKS_TOGETHER, JointModel, Recipe
from mtlcore.models.joint.planning import Leftovers
from mtlcore.models.joint.rows import TrainingTable
from mtlcore.models.mixed.selection import group_levels
from mtlcore.study.fits import Fits
from mtlcore.study.predictions import identifiers_of
from mtlcore.validation.experiment import Experiment

Aspect = Literal["measured", "explained", "left"]

ASPECTS: dict[Aspect, str] = {
    "measured": "The measurements",
    "explained": "Explained by the features",
    "left": "Left within a row",
}
MOST_RANKED_CELLS = 10_000
_MOST_NAMED = 8
_MOST_RANKED_ROWS = 50_000
_MOST_ROWS, _MOST_FEATURE_CELLS = 3000, 10_000_000
# The residuals' covariances hold a matrix of pairs for each row.
_MOST_PAIR_CELLS = 4_000_000


def why_no_pairs(dataset: Dataset) -> str | None:
    """The reason, if a row's measurements cannot be set against each other."""
    if dataset.task_set.are_groups:
        return "Each row has the label of one group only, so no two groups' labels can be compared."
    if dataset.task_set.are_given:
        return "This data holds predictions, and no features that could explain its true values."
    return None if dataset.task_columns.any() else "There is only one target."


def _require_pairs(dataset: Dataset) -> None:
    if reason := why_no_pairs(dataset):
        raise DataError(f"{reason} This needs features, and several targets on the same rows.")


def _features(dataset: Dataset) -> str:
    return "the features" + " and the group" * bool(dataset.roles.task_column)


class _Joint(NamedTuple):
    """The joint process, with some labels as z-scores, and their held-out predictions F."""

    model: JointModel
    labels: Labels
    F: Floats


@stage
def _inputs(work: Work, experiment: Experiment) -> Floats:
    """The features, among which a row's group counts, however many groups there are."""
    dataset, X = experiment.dataset, experiment.X
    if dataset.roles.task_column is None or experiment.encoder.group:
        return X
    work.progress("Finding the groups' levels", 0)
    return np.hstack([X, group_levels(X, experiment.train, dataset.row_groups)])


@stage
def _joint(work: Work, experiment: Experiment) -> _Joint:
    dataset, rng = experiment.dataset, np.random.default_rng([experiment.seed, 1])
    X, labels = _inputs(work, experiment), experiment.train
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
    _require_pairs(dataset := experiment.dataset)
    n, measured = correlate(experiment.train)
    _, labels, F = _joint(work, experiment)
    explained, left = decompose(F, labels.to_dense())
    aspects: dict[Aspect, Relation] = {"measured": measured, "explained": explained, "left": left}
    return Pairs(dataset.task_names, dataset.task_columns, _features(dataset), n, aspects)


@stage
def pairs_with_hidden(work: Work, experiment: Experiment) -> Pairs:
    """As a page shows them. A stage too, or every slider move would gather the labels again."""
    return pairs(work, experiment.with_hidden())


@stage
def _leftovers(work: Work, experiment: Experiment) -> list[tuple[Indices, Leftovers]]:
    """For each set of tasks that are modelled together."""
    model, labels, F = _joint(work, experiment)
    most = _MOST_PAIR_CELLS // min(labels.n_tasks, MOST_TASKS_TOGETHER) ** 2
    rows = fair_rows(labels, most, np.random.default_rng(0))
    labels = labels.on_rows(rows)
    variances = labels.task_variances()
    residuals = (labels.to_dense() - F[rows]) / np.sqrt(
        np.where(variances > 1e-10, variances, np.nan)
    )
    assert labels.splitter is not None
    splits, found = Splitter(labels.splitter.keys).folds(5), []
    for number, tasks in enumerate(part.tasks for part in model.sets):
        step = part_of(work.progress, "Predicting tasks from each other", number, len(model.sets))
        columns = experiment.dataset.task_columns[tasks]
        found.append((tasks, Leftovers.of(residuals[:, tasks], columns, splits, step)))
    return found


@dataclass(frozen=True, eq=False)
class Redundancy:
    """A row for each task, each task's target column, and whether every smaller set was tried."""

    table: pd.DataFrame
    targets: list[str]
    level: float
    is_exact: bool
    features: str

    def describe(self) -> Finding:
        if self.table["r2_with_others"].isna().all():
            return Finding("There are too few labels to tell what could be left out.", "warning")
        if self.table["keep"].all():
            return Finding(self._describe_nearest() + self._describe_scales())
        return Finding(self._describe_spare() + self._describe_scales(), "good")

    def _describe_nearest(self) -> str:
        text = f"Keep measuring every task: none can be left out at an R² of {self.level:g}."
        # A target's classes go together, so its weakest class decides.
        table = self.table.assign(target=self.targets)
        weakest = table.sort_values("r2_with_others", na_position="first").drop_duplicates("target")
        nearest = weakest.iloc[-1]
        if np.isnan(nearest["r2_with_others"]):
            return text
        text += f" The nearest is {nearest['target']!r}, with {self._r2(nearest, 'r2_with_others')}"
        if self.targets.count(nearest["target"]) > 1:
            text += f" for its weakest class, {nearest['task']!r}"
        return f"{text}."

    def _describe_spare(self) -> str:
        spare = self.table[~self.table["keep"]]
        sources = [
            f"{each.task!r} ({f'with {each.helped_by}' if each.helped_by else 'no other needed'})"
            for each in spare.head(_MOST_NAMED).itertuples()
        ]
        more = f" and {len(spare) - _MOST_NAMED} more" * (len(spare) > _MOST_NAMED)
        lowest = spare.loc[spare["r2_from_kept"].idxmin()]
        search = "" if self.is_exact else " The search was greedy, so a smaller set may exist."
        return (
            f"You could stop measuring {len(spare)} of {len(self.table)} tasks: "
            f"{', '.join(sources)}{more}. Each is predicted from {self.features}, and from the "
            "tasks in its brackets. The lowest held-out R² is then "
            f"{self._r2(lowest, 'r2_from_kept')}. Those labels also chose the set, which "
            f"flatters it a little.{search}"
        )

    def _r2(self, task: pd.Series, column: str) -> str:
        """With its scale, and with enough decimals to stay on its own side of the level."""
        r2, decimals = float(task[column]), 2
        while (round(r2, decimals) >= self.level) != (r2 >= self.level):
            decimals += 1
        return fixed(r2, decimals) + " on a log scale" * (task["scale"] == "log")

    def _describe_scales(self) -> str:
        is_log = self.table["scale"] == "log"
        if not is_log.any():
            return ""
        which = "every task" if is_log.all() else quote_names(self.table["task"][is_log])
        return (
            f" R² is on a log scale here for {which}. The exported scores give R² in each task's "
            "own units, so the two can differ widely."
        )


@stage
def stop_measuring(work: Work, experiment: Experiment, level: float) -> Redundancy:
    _require_pairs(dataset := experiment.dataset)
    scores, n_scored = np.full((3, len(dataset.tasks)), np.nan), np.zeros(len(dataset.tasks), int)
    keep, is_exact = np.ones(len(dataset.tasks), dtype=bool), True
    helpers = [""] * len(keep)
    for tasks, leftovers in _leftovers(work, experiment):
        work.progress("Looking for the smallest set", tasks[0] / len(keep))
        kept, was_searched = leftovers.smallest_set(level)
        skills = [leftovers.skill(each) for each in (kept & False, kept | True, kept)]
        scores[:, tasks] = [each.r2 for each in skills]
        n_scored[tasks] = np.where(kept, skills[1].n, skills[2].n)
        for place in np.flatnonzero(~kept).tolist():
            names = (dataset.tasks[tasks[each]].column for each in leftovers.helpers(place, kept))
            helpers[tasks[place]] = "; ".join(dict.fromkeys(names))
        keep[tasks], is_exact = kept, is_exact and was_searched
    table = pd.DataFrame({
        "task": dataset.task_names, "keep": keep, "r2_features": scores[0],
        "r2_with_others": scores[1], "r2_from_kept": np.where(keep, np.nan, scores[2]),
        "n": n_scored, "helped_by": helpers,
        "scale": ["log" if task.log else "own units" for task in dataset.tasks],
    })  # fmt: skip
    targets = [task.column for task in dataset.tasks]
    is_exact = is_exact and len(keep) <= MOST_TASKS_TOGETHER
    return Redundancy(table, targets, level, is_exact, _features(dataset))


@dataclass(frozen=True, eq=False)
class Priorities:
    """The ranked cells.

    Attributes
    ----------
    n_blanks, n_spare : all blank cells, and those of the targets that need not be measured.
    n_sampled_rows : how many rows these are from, if not from all.
    """

    table: pd.DataFrame
    n_blanks: int
    n_spare: int
    n_sampled_rows: int | None

    @property
    def removed(self) -> Floats:
        """The running share of the blanks' uncertainty that is removed."""
        return self.table.iloc[:, -1].to_numpy()

    def describe(self) -> Finding:
        if not self.n_blanks:
            return Finding("The targets have no blank cell, so there is nothing left to measure.")
        if self.table.empty:
            text = (
                "There is nothing left to measure: every blank cell belongs to a task that you "
                "could stop measuring."
            )
        else:
            n = min(max(self.n_blanks // 10, 1), len(self.table))
            text = (
                f"Measuring the best {n:,} of the {self.n_blanks:,} blank cells would remove "
                f"{percent(self.removed[n - 1])} of the uncertainty in all of them, as the joint "
                "model reckons it."
            )
            if self.n_spare:
                text += (
                    f" The ranking leaves out {count(self.n_spare, 'blank cell')} in the tasks "
                    "that you could stop measuring."
                )
        if self.n_sampled_rows:
            text += f" To bound time, that is within a sample of {self.n_sampled_rows:,} rows."
        return Finding(text)


@stage
def measure_next(work: Work, experiment: Experiment, level: float) -> Priorities:
    """Among the tasks that `stop_measuring` keeps at this level, so that the two agree."""
    _require_pairs(dataset := experiment.dataset)
    kept = stop_measuring(work, experiment, level).table["keep"].to_numpy()
    labels, columns = dataset.labels, dataset.task_columns
    rows = np.flatnonzero(np.bincount(labels.rows, minlength=labels.shape[0]) < labels.n_tasks)
    n_sampled = _MOST_RANKED_ROWS if len(rows) > _MOST_RANKED_ROWS else None
    rows = rows[sample_rows(len(rows), _MOST_RANKED_ROWS)]
    known, model = ~np.isnan(labels.on_rows(rows).to_dense()), _joint(work, experiment).model
    X = _inputs(work, experiment)[rows]
    is_blank = ~known & ~_is_fixed(dataset, rows)
    ranked = rank_blanks(
        model, X, known, is_blank & kept, columns, MOST_RANKED_CELLS, work.progress
    )
    shares = {
        "target": [dataset.tasks[task].column for task in ranked.tasks],
        "share_own": ranked.own / (ranked.total or 1),
        "share_removed": ranked.removed / (ranked.total or 1),
        "share_so_far": np.cumsum(ranked.removed) / (ranked.total or 1),
    }
    identifiers = identifiers_of(
        dataset.table.iloc[rows[ranked.rows]], dataset.roles, {"rank", *shares}
    )
    table = identifiers.assign(**shares)
    table.insert(0, "rank", table.index + 1)
    first_tasks = np.unique(columns, return_index=True)[1]
    n_blanks = np.sum(is_blank[:, first_tasks], axis=0)
    n_spare = n_blanks[~kept[first_tasks]]
    return Priorities(table, int(n_blanks.sum()), int(n_spare.sum()), n_sampled)


def _is_fixed(dataset: Dataset, rows: Indices) -> Mask:
    """(rows, tasks) the cells of a workbook that are no blanks, such as formulas."""
    written = dataset.reading.written if dataset.reading else None
    if written is None or written.sheet is None:
        return np.zeros((len(rows), len(dataset.tasks)), dtype=bool)
    return np.column_stack([written.is_fixed(task.column)[rows] for task in dataset.tasks])


def redundancy_of(run: Fits) -> Redundancy:
    return stop_measuring(run.work, run.on_all_labels(), run.study.level)


def priorities_of(run: Fits) -> Priorities:
    return measure_next(run.work, run.on_all_labels(), run.study.level)
