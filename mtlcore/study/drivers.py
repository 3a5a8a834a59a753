"""Which columns drive several tasks at once, by permutation importance on validation labels."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from scipy.stats import false_discovery_control, rankdata

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.errors import DataError, count, quote_names
from mtlcore.base.labels import Labels, Scaling, fair_rows
from mtlcore.base.parts import ByTask, Chain, Linear, Part, Standardised
from mtlcore.base.stages import stage
from mtlcore.base.wording import MORE_ROWS, fixed
from mtlcore.data.dataset import Dataset
from mtlcore.data.encoding import FeatureEncoder
from mtlcore.models.fitting import MOST_READ_ROWS, Fit

MOST_COLUMNS = 50
_CHANCE, _LEAST_WEIGHT = 0.05, 0.25
# With many rows, a column can be beyond chance and yet have only this share of the first's effect.
_SLIGHT = 0.02
_FEWEST_LABELS = 5
_FEWEST_SUBJECTS, _N_PERIODS = 4, 8
# A row costs about one step for each input, and this many for each task that it is predicted for.
_STEPS, _STEPS_A_TASK, _FEWEST_ROWS = 1_000_000, 20, 200
_SHUFFLES = 3, 20
# With fewer validation labels a task, only a strong driver can be told from chance.
_AMPLE_LABELS = 100


@dataclass(frozen=True, eq=False)
class Drivers:
    """The columns that some tasks rely on. Printing it gives the finding in a sentence.

    Attributes
    ----------
    finding : str
        The columns that drive the tasks together, or why there is none.
    note : str
        The model and the labels that were used, and anything that was left out.

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=4, relatedness=1)
    >>> print(mtlcore.run_study({}, data).drivers(["t1", "t3"]))
    No column drives both 't1' and 't3' beyond chance.
    """

    finding: str
    note: str = ""
    tasks: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    # The first two have an entry for each column, and the others are columns × tasks.
    shared: Floats = field(default_factory=lambda: np.empty(0))
    is_shared: Mask = field(default_factory=lambda: np.empty(0, dtype=bool))
    losses: Floats = field(default_factory=lambda: np.empty((0, 0)))
    margins: Floats = field(default_factory=lambda: np.empty((0, 0)))

    def __repr__(self) -> str:
        return self.finding

    def table(self) -> pd.DataFrame:
        """Give each task's loss of held-out R² when each column is shuffled.

        Returns
        -------
        DataFrame with a row for each column and task
            `loss` is the R² that the `task` loses without the `column`, and `lower` and `upper` are
            its 95% interval. `shared` is the smaller loss of a pair, or the mean loss of the half
            of a cluster that loses least. `is_shared` says whether that is beyond chance, and
            more than 2% of the largest. Those columns come first, in the order of `shared`.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=4, relatedness=1)
        >>> table = mtlcore.run_study({}, data).drivers(["t3", "t4"]).table()
        >>> sorted(set(table[table["is_shared"]]["column"]))
        ['x3', 'x4']
        """
        n_tasks = len(self.tasks)
        return pd.DataFrame({
            "column": np.repeat(self.columns, n_tasks),
            "task": np.tile(self.tasks, len(self.columns)),
            "loss": self.losses.ravel(),
            "lower": (self.losses - self.margins).ravel(),
            "upper": (self.losses + self.margins).ravel(),
            "shared": self.shared.repeat(n_tasks),
            "is_shared": self.is_shared.repeat(n_tasks),
        })  # fmt: skip


def find_tasks(dataset: Dataset, names: Iterable[object]) -> tuple[int, ...]:
    """The positions of the named tasks. A target with classes stands for all of them."""
    found: list[int] = []
    for name in map(str, [names] if isinstance(names, str) else names):
        own = [at for at, task in enumerate(dataset.tasks) if name in (task.name, task.column)]
        if not own:
            raise DataError(
                f"There is no task {name!r}. Choose among {quote_names(dataset.task_names)}."
            )
        found += own
    if len(set(found)) < 2:
        raise DataError("Shared drivers need two or more tasks. Name a pair, or a cluster's tasks.")
    return tuple(sorted(set(found)))


@stage
def drivers(fit: Fit, tasks: tuple[int, ...]) -> Drivers:
    """For a fit that refines nothing, and distinct tasks in ascending order."""
    experiment, dataset = fit.experiment, fit.experiment.dataset
    if dataset.task_set.are_given:
        return Drivers("This data holds only predictions, so no feature can explain a relation.")
    if not (places := _places(experiment.encoder)):
        return Drivers("This table has no features, so none can explain a relation.")
    rng = np.random.default_rng([experiment.seed, 3])
    n_outputs = 1 if dataset.task_set.are_groups else len(tasks)
    most_rows = _STEPS // (experiment.X.shape[1] + _STEPS_A_TASK * n_outputs)
    most_rows = int(np.clip(most_rows, _FEWEST_ROWS, MOST_READ_ROWS))
    labels = experiment.validation.of_tasks(tasks)
    labels = labels.select(np.isin(labels.rows, fair_rows(labels, most_rows, rng)))
    is_scored = (labels.counts >= _FEWEST_LABELS) & labels.varying_tasks()
    unscored = quote_names(dataset.task_names[task] for task in compress(tasks, ~is_scored))
    too_few = f"The validation labels of {unscored} are too few or all alike"
    if is_scored.sum() < 2:
        return Drivers(f"{too_few}, so no column can be tested. {MORE_ROWS}")
    scored, labels = np.array(tasks)[is_scored], labels.of_tasks(np.flatnonzero(is_scored).tolist())
    names = tuple(dataset.task_names[task] for task in scored)

    n_shuffles = int(np.clip(2 * most_rows // len(labels.labelled_rows), *_SHUFFLES))
    shuffler = _Shuffler(fit, scored, labels, n_shuffles, rng)
    # Even a useless model suffers when correlated columns are parted, so skill is tested first.
    skill = shuffler.test(slice(None))
    model = "FETR" if fit.covariances else "each task's own model"
    note = f"Measured for {model}, on {count(len(labels), 'validation label')}."
    note += f" {too_few}, so those tasks are left out." * bool(unscored)
    if skill.chance > _CHANCE:
        weak = list(compress(names, skill.chances > _CHANCE)) or list(names)
        return Drivers(
            f"The features predict {quote_names(weak, 3)} no better than chance on validation "
            "labels, so no column can be shown to explain the relation.",
            note,
        )

    columns, weights = _screened(fit, scored, places)
    if len(columns) < len(places):
        note += (
            f" Of the {len(places):,} columns, only the {len(columns)} that go most closely with "
            "the predictions were shuffled."
        )
    tests = []
    for number, column in enumerate(columns):
        fit.work.progress("Shuffling each column", number / len(columns))
        tests.append(shuffler.test(places[column]))
    losses, margins, _, chances = map(np.array, zip(*tests, strict=True))
    shared = _weaker_half(losses)
    is_shared = false_discovery_control(np.minimum(chances / weights, 1)) <= _CHANCE
    is_shared &= shared > _SLIGHT * shared.max(initial=0, where=is_shared)
    order = np.lexsort((-losses.mean(axis=1), -shared.round(6).clip(0), ~is_shared))
    ranked = tuple(columns[each] for each in order)
    finding = _describe(names, ranked[: is_shared.sum()], losses[order[0]])
    if not is_shared.any() and (typical := int(np.median(labels.counts))) < _AMPLE_LABELS:
        finding += f" With {typical} validation labels a task, only a strong driver would show."
    arrays = (each[order] for each in (shared, is_shared, losses, margins))
    return Drivers(finding, note, names, ranked, *arrays)


def _describe(tasks: tuple[str, ...], columns: tuple[str, ...], first_losses: Floats) -> str:
    who = f"{'all' if len(tasks) == 3 else 'most'} of these {len(tasks)} tasks"
    cost = f"their held-out R² by {fixed(float(np.median(first_losses)))} at the median"
    if len(tasks) == 2:
        who = f"both {tasks[0]!r} and {tasks[1]!r}"
        cost = f"their held-out R² by {' and '.join(map(fixed, first_losses))}"
    if not columns:
        return f"No column drives {who} beyond chance."
    if len(columns) == 1:
        return f"One column drives {who}: {columns[0]!r}. Shuffling it lowers {cost}."
    return (
        f"{len(columns)} columns drive {who}: {quote_names(columns, 5)}. "
        f"Shuffling {columns[0]!r} lowers {cost}."
    )


def _weaker_half(values: Floats) -> Floats:
    """The mean of each row's smaller half, which for two or three tasks is the least."""
    return np.sort(values, axis=1)[:, : values.shape[1] // 2].mean(axis=1)


def _places(encoder: FeatureEncoder) -> dict[str, slice]:
    """Each column of the table, with the inputs that it became."""
    kinds = [kind for kind in (*encoder.kinds, encoder.group) if kind and kind.names]
    widths = [len(kind.names) for kind in kinds]
    ends = len(encoder.names) - sum(widths) + np.cumsum(widths, dtype=int)
    return {
        kind.column: slice(end - width, end)
        for kind, width, end in zip(kinds, widths, ends, strict=True)
    }


def _screened(fit: Fit, tasks: Indices, places: dict[str, slice]) -> tuple[list[str], Floats]:
    """The columns worth shuffling, and a weight for each one's test, with a mean of 1.

    Both follow how closely a column goes with the predictions on training rows. No validation label
    is read, so the tests stay valid, and few held-out rows can still confirm a likely column.
    """

    def scaled(values: Floats) -> Floats:
        return Scaling.of_columns(values).apply(values)

    X, F = scaled(fit.experiment.sample()), scaled(fit.sample()[:, tasks])
    # The square finds a column whose effect is a U.
    closeness = (X.T @ F) ** 2 + (scaled(X**2).T @ F) ** 2 + 1e-9
    shared = _weaker_half(np.array([closeness[own].max(axis=0) for own in places.values()]))
    kept, columns = np.argsort(-shared, kind="stable")[:MOST_COLUMNS], list(places)
    weights = _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * shared[kept] / shared[kept].mean()
    return [columns[each] for each in kept], weights


class _Test(NamedTuple):
    """Each task's loss of R², its margin and its p-value, and the weaker half's p-value."""

    losses: Floats
    margins: Floats
    chances: Floats
    chance: float


class _Shuffler:
    """Predicts some validation labels with inputs that are taken from other held-out rows."""

    def __init__(
        self, fit: Fit, tasks: Indices, labels: Labels, n_shuffles: int, rng: np.random.Generator
    ) -> None:
        dataset, rows = fit.experiment.dataset, labels.labelled_rows
        self.labels, self.tasks = labels.on_rows(rows), tasks
        self.part, self.targets = _only(fit.part, tasks), fit.experiment.targets
        self.X, self.units = fit.experiment.X[rows], _independent_units(dataset, rows)
        self.are_groups = dataset.task_set.are_groups
        # A group's model knows only its own rows, so they trade values among themselves.
        self.groups = np.zeros(len(rows), dtype=np.intp)
        if self.are_groups:
            self.groups[self.labels.rows] = labels.tasks
        self.donors = np.array([_donors(self.groups, rng) for _ in range(n_shuffles)])
        self.scales = np.sqrt(labels.task_variances())[labels.tasks]
        self.errors = self._errors(self.X[None])
        self.has_label = np.zeros((self.units.max() + 1, len(tasks)), dtype=bool)
        self.has_label[self.units[self.labels.rows], labels.tasks] = True
        self.freedom = np.maximum(self.has_label.sum(axis=0) - 1, 1)
        # R² is a ratio, and the labels' variance beneath it is an estimate too.
        squares = (labels.values - labels.task_means(labels.values)[labels.tasks]) ** 2
        self.variance_sways = self._sways(self.labels.rows, squares / self.scales**2 - 1)

    def _errors(self, copies: Floats) -> Floats:
        """(copies, labels): the absolute errors on copies of the rows, in standard deviations."""
        X, labels = copies.reshape(-1, copies.shape[2]), self.labels
        rows = labels.rows + len(self.X) * np.arange(len(copies))[:, None]
        if self.are_groups:
            raw = self.part.predict_for(X, np.tile(self.groups, len(copies)))[rows]
        else:
            raw = self.part.predict(X)[rows, labels.tasks]
        predicted = self.targets.plausible(raw, X, rows, self.tasks[labels.tasks])
        return np.abs(predicted - labels.values) / self.scales

    def test(self, inputs: slice) -> _Test:
        copies = np.tile(self.X, (len(self.donors), 1, 1))
        copies[:, :, inputs] = self.X[:, inputs][self.donors]
        errors = self._errors(copies)
        losses, sways = self._means(errors**2 - self.errors**2)
        sways -= losses * self.variance_sways
        margins = np.linalg.norm(sways, axis=0) * stdtrit(self.freedom, 1 - _CHANCE / 2)

        # The test takes absolute errors, since with squares a few extreme rows can hide a driver.
        rises, sways = self._means(errors - self.errors)
        spreads = np.linalg.norm(sways, axis=0) + 1e-9
        scores, sways = rises / spreads, sways / spreads
        # Stouffer's sum over the weaker half, allowing for the rows that those tasks share.
        weaker = np.argsort(scores)[: len(scores) // 2]
        spread = max(np.linalg.norm(sways[:, weaker].sum(axis=1)), np.sqrt(len(weaker)))
        freedom = max(self.has_label[:, weaker].any(axis=1).sum() - 1, 1)
        chance = stdtr(freedom, -scores[weaker].sum() / spread)
        return _Test(losses, margins, stdtr(self.freedom, -scores), chance)

    def _means(self, rises: Floats) -> tuple[Floats, Floats]:
        """Each task's mean, and (units, tasks) how far each unit sways it."""
        means, rows = self.labels.task_means(rises.mean(axis=0)), self.labels.rows
        shares = (rises - means[self.labels.tasks]) / len(rises)
        # As in any U-statistic, a row counts twice: by its label, and as a donor.
        sways = self._sways(rows, shares.sum(axis=0)) + self._sways(self.donors[:, rows], shares)
        return means, sways

    def _sways(self, rows: Indices, deviations: Floats) -> Floats:
        sums = np.zeros(self.has_label.shape)
        np.add.at(sums, (self.units[rows], self.labels.tasks), deviations)
        return sums / self.labels.counts * np.sqrt(1 + 1 / self.freedom)


def _only(part: Part, tasks: Indices) -> Part:
    """The model of these tasks, which spares the other tasks' learners."""
    if isinstance(part, Standardised):
        targets = Scaling(part.targets.mean[tasks], part.targets.scale[tasks])
        return Standardised(part.features, _only(part.inner, tasks), targets)
    if isinstance(part, ByTask):
        return ByTask(part.parts, part.owners[tasks], part.columns[tasks])
    if isinstance(part, Linear):
        return Linear(part.weights[:, tasks], part.intercepts[tasks])
    return Chain(part, Linear(np.eye(part.n_tasks)[:, tasks], np.zeros(len(tasks))))


def _donors(groups: Indices, rng: np.random.Generator) -> Indices:
    """For each row, the next one in a random circle through its group."""
    order, sizes = np.lexsort((rng.random(len(groups)), groups)), np.bincount(groups)
    following = np.arange(1, len(groups) + 1)
    following[sizes.cumsum() - 1] -= sizes
    return order[following][np.argsort(order)]


def _independent_units(dataset: Dataset, rows: Indices) -> Indices:
    """A number from 0 for each row, which a subject's rows or a period's have in common."""
    if links := dataset.links and dataset.links.take(rows):
        if dataset.roles.group or not dataset.task_set.are_groups:
            for units in (links.units, links.series):
                if units.max() + 1 >= _FEWEST_SUBJECTS:
                    return units
        if links.times is not None:
            ranks = rankdata(np.nan_to_num(links.times, nan=-np.inf), "min").astype(np.intp) - 1
            if (periods := pd.factorize(ranks * _N_PERIODS // len(rows))[0]).any():
                return periods
    return pd.factorize(rows if dataset.originals is None else dataset.originals[rows])[0]
