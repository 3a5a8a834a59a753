"""What could go unmeasured, and what to measure next."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.effective_rows import design_effects
from mtlcore.base.errors import count, quote_names
from mtlcore.base.labels import fair_rows
from mtlcore.base.solving import part_of
from mtlcore.base.splitters import Splitter
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding, fixed, percent, warning
from mtlcore.data.dataset import Dataset
from mtlcore.models.joint.correlations import FEWEST_ROWS, are_related
from mtlcore.models.joint.measure_next import rank_blanks
from mtlcore.models.joint.model import MOST_TASKS_TOGETHER
from mtlcore.models.joint.stop_measuring import Leftovers
from mtlcore.study.fits import Fits
from mtlcore.study.predictions import identifiers_of
from mtlcore.study.relations import features_in_words, joint_inputs, joint_process, require_pairs
from mtlcore.validation.experiment import Experiment
from mtlcore.validation.splitters import has_known_groups

MOST_RANKED_CELLS = 10_000
_MOST_NAMED = 8
_MOST_RANKED_ROWS = 50_000
# The residuals' covariances hold a matrix of pairs for each row.
_MOST_PAIR_CELLS = 4_000_000


@stage
def _leftovers(work: Work, experiment: Experiment) -> list[tuple[Indices, Leftovers]]:
    """For each set of tasks that are modelled together."""
    model, labels, F, links = joint_process(work, experiment, has_known_groups(experiment.dataset))
    most = _MOST_PAIR_CELLS // min(labels.n_tasks, MOST_TASKS_TOGETHER) ** 2
    rows = fair_rows(labels, most, np.random.default_rng(0))
    labels = labels.on_rows(rows)
    variances = labels.task_variances()
    residuals = (labels.to_dense() - F[rows]) / np.sqrt(
        np.where(variances > 1e-10, variances, np.nan)
    )
    if links:
        # Any two trends predict each other. Such a task is scored only if it has a clear relation.
        n = labels.counts / np.diag(design_effects(residuals, links.take(rows)))
        columns = experiment.dataset.task_columns
        is_tied = are_related(labels, links.take(rows)) & (columns[:, None] != columns)
        residuals[:, (n < FEWEST_ROWS) & ~is_tied.any(axis=1)] = np.nan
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
            return warning("There are too few independent labels to tell what could be left out.")
        if self.table["keep"].all():
            return Finding(self._describe_nearest() + self._describe_scales())
        return Finding(self._describe_spare() + self._describe_scales(), "good")

    def _describe_nearest(self) -> str:
        text = f"Keep measuring every outcome: none can be left out at an R² of {self.level:g}."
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
            f"You could stop measuring {len(spare)} of {len(self.table)} outcomes: "
            f"{', '.join(sources)}{more}. Each is predicted from {self.features}, and from the "
            "outcomes in its brackets. The lowest held-out R² is then "
            f"{self._r2(lowest, 'r2_from_kept')}. That is a little optimistic, because the same "
            f"rows were used to choose what to keep.{search}"
        )

    def _r2(self, task: pd.Series, column: str) -> str:
        """With its scale, and with enough decimals to stay on its own side of the level."""
        r2, decimals = float(task[column]), 2
        while (round(r2, decimals) >= self.level) != (r2 >= self.level):
            decimals += 1
        return fixed(r2, decimals) + f" on a {task['scale']} scale" * (task["scale"] != "own units")

    def _describe_scales(self) -> str:
        is_log = self.table["scale"] != "own units"
        if not is_log.any():
            return ""
        scales = " or ".join(self.table["scale"][is_log].unique())
        which = "every outcome" if is_log.all() else quote_names(self.table["task"][is_log])
        return (
            f" R² is on a {scales} scale here for {which}. The exported scores give R² in each "
            "task's own units, so the two can differ widely."
        )


@stage
def stop_measuring(work: Work, experiment: Experiment, level: float) -> Redundancy:
    require_pairs(dataset := experiment.dataset)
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
        "scale": [task.scale or "own units" for task in dataset.tasks],
    })  # fmt: skip
    targets = [task.column for task in dataset.tasks]
    is_exact = is_exact and len(keep) <= MOST_TASKS_TOGETHER
    features = "the features" if has_known_groups(dataset) else features_in_words(dataset)
    return Redundancy(table, targets, level, is_exact, features)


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
            return Finding("The outcomes have no blank cell, so there is nothing left to measure.")
        if self.table.empty:
            text = (
                "There is nothing left to measure: every blank cell belongs to an outcome that you "
                "could stop measuring."
            )
        else:
            n = min(max(self.n_blanks // 10, 1), len(self.table))
            text = (
                f"Measuring the best {n:,} of the {self.n_blanks:,} blank cells would remove "
                f"{percent(self.removed[n - 1])} of the uncertainty in all of them, according to "
                "the joint model."
            )
            if self.n_spare:
                text += (
                    f" The ranking leaves out {count(self.n_spare, 'blank cell')} in the outcomes "
                    "that you could stop measuring."
                )
        if self.n_sampled_rows:
            text += f" To save time, this uses a sample of {self.n_sampled_rows:,} rows."
        return Finding(text)


@stage
def measure_next(work: Work, experiment: Experiment, level: float) -> Priorities:
    """Among the tasks that `stop_measuring` keeps at this level, so that the two agree."""
    require_pairs(dataset := experiment.dataset)
    kept = stop_measuring(work, experiment, level).table["keep"].to_numpy()
    labels, columns = dataset.labels, dataset.task_columns
    rows = np.flatnonzero(np.bincount(labels.rows, minlength=labels.shape[0]) < labels.n_tasks)
    n_sampled = _MOST_RANKED_ROWS if len(rows) > _MOST_RANKED_ROWS else None
    rows = rows[sample_rows(len(rows), _MOST_RANKED_ROWS)]
    known, model = (
        ~np.isnan(labels.on_rows(rows).to_dense()),
        joint_process(work, experiment, False).model,
    )
    X = joint_inputs(work, experiment)[rows]
    matters = ~_is_settled(experiment, rows)
    is_blank = ~known & matters & ~_is_fixed(dataset, rows)
    ranked = rank_blanks(
        model, X, known, matters, is_blank & kept, columns, MOST_RANKED_CELLS, work.progress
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


def _is_settled(experiment: Experiment, rows: Indices) -> Mask:
    """(rows, tasks) the blanks that do not apply, or that a rule determines."""
    dataset, rules = experiment.dataset, experiment.rules
    is_settled = np.column_stack(
        [dataset.does_not_apply(each.column)[rows] for each in dataset.tasks]
    )
    if rules and len(rows):
        table, kinds = dataset.table.iloc[rows], dataset.fitted_kinds
        cells = np.column_stack([kinds[name].read(table[name]) for name in rules.columns])
        is_open = np.isnan(cells) & np.isin(rules.columns, dataset.roles.targets)
        # Which cells follow from the others does not depend on the guesses.
        guesses = np.where(is_open, list(rules.spreads.values()), cells)
        slack = rules.obey(guesses, is_open * np.square(list(rules.spreads.values())))[1]
        for task, name in enumerate(each.column for each in dataset.tasks):
            if name in rules.columns:
                is_settled[:, task] |= ~np.isnan(slack[:, rules.columns.index(name)])
    return is_settled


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
