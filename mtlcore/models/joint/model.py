"""A fitted joint model or blend, as plain arrays. It keeps to its budgets, and to the units."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage

from mtlcore.base.arrays import Floats, Indices, Mask, cosines, row_chunks, take_rows
from mtlcore.base.labels import Labels, Scaling, fair_rows
from mtlcore.base.metrics import LossName
from mtlcore.base.parts import Part
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.fsic.new_rows import Refined
from mtlcore.models.joint.blend import Blend, GapBlend, choose_refinement
from mtlcore.models.joint.own_units import OwnUnits, Warps
from mtlcore.models.joint.process import MOST_CENTRES, Process, fit_process
from mtlcore.models.joint.training_rows import GapPatterns, TrainingTable
from mtlcore.validation.intervals import Doubt, Errors, Estimate

_FEWEST_HELPED = 20
_RELEVANT_FEATURES = 20


class Recipe(NamedTuple):
    """What to fit, for these of all tasks. `losses` and `columns` have an entry for every task.

    `warps` are the scales that a study has put the columns on, where it has kinds to go by.
    """

    blends: bool
    shared: bool
    losses: tuple[LossName, ...]
    columns: Indices
    tasks: Indices
    warps: Warps | None = None


class _Start(NamedTuple):
    """What the features alone say about some rows."""

    X: Floats
    seen: Indices
    f: Floats
    spread: Floats
    alone: Estimate
    twin: "_Start | None"


@dataclass(frozen=True, eq=False)
class SeenRows:
    """The training rows. The model has learned their labels, so its errors on them are too small.

    Attributes
    ----------
    fingerprints : of each row's features and labels, by which it is told from new ones.
    fitted : (rows, tasks) the process's f.
    f, means : the same, and the whole model's predictions, without the row's own labels.
    as_gaps : the predictions of the labels that were tried as gaps.
    tried : which labels those are.
    """

    fingerprints: Indices
    fitted: Floats
    f: Floats
    means: Floats
    as_gaps: Floats
    tried: Mask

    def find(self, X: Floats, known: Floats) -> Indices:
        """For each row, the training row with the same features and labels, or −1."""
        distinct, first = np.unique(self.fingerprints, return_index=True)
        wanted = fingerprints(X, known)
        places = np.minimum(distinct.searchsorted(wanted), len(first) - 1)
        return np.where(distinct[places] == wanted, first[places], -1)


@dataclass(frozen=True, eq=False)
class JointTasks:
    """Tasks that are modelled together: a process, perhaps in blends, and its held-out errors.

    Attributes
    ----------
    errors, gap_errors : each task's, from the features alone and given a row's known cells. The
        second are empty unless those are used.
    seen : None in a stored model, to which every row is new.
    twin : where some targets are on a log scale, the same blend in own units.
    """

    tasks: Indices
    process: Process
    blend: Blend | None
    refinement: Refined | None
    gap_blend: GapBlend | None
    errors: list[Errors]
    gap_errors: list[Errors]
    seen: SeenRows | None = None
    twin: "tuple[OwnUnits, JointTasks] | None" = None

    @classmethod
    def fit(
        cls,
        table: TrainingTable,
        recipe: Recipe,
        rng: np.random.Generator,
        progress: Progress,
        shown: list[Mask] | None = None,
    ) -> "JointTasks":
        """`shown` has the cells that each task is tried beside, if they are already drawn."""
        columns, n_all, warps = recipe.columns[recipe.tasks], len(recipe.losses), recipe.warps
        shared, twin = recipe.shared and len(columns) > 1, None
        shown = shown or (_shown(table, columns, rng) if shared else [])
        if recipe.blends and warps and warps.bend:
            units, report = OwnUnits.of(warps, table), part_of(progress, None, 0, 2)
            own = replace(table, X=units.inputs(table.X), Y=units.labels(table.Y))
            twin = units, cls.fit(own, recipe._replace(warps=None), rng, report, shown)
            progress = part_of(progress, None, 1, 2)

        def step(name: str, start: float, end: float) -> Progress:
            return lambda _, done: progress(name, start + (end - start) * min(done, 1))

        def join_twin(estimate: Estimate, question: int) -> None:
            if twin and (tried := twin[1].seen):
                others = (tried.means, tried.as_gaps)[question]
                twin[0].weigh(estimate, others, question, table)
                estimate.means[:] = twin[0].moved(estimate, others, question, slice(None))

        first = step("Fitting the joint model", 0, 0.4 if recipe.blends else 1)
        process, fitted, alone, given = fit_process(table, shown, rng, first)
        f, blend, refinement, gap_blend = alone.means.copy(), None, None, None
        if recipe.blends:
            second = step("Growing trees", 0.4, 0.65)
            relevant = process.kernel.most_relevant(_RELEVANT_FEATURES)
            blend, alone.means[:] = Blend.fit(relevant, f, table, shared, n_all, rng, second)
        if blend and shared:
            losses = tuple(recipe.losses[task] for task in recipe.tasks)
            third = step("Trying FSIC", 0.65, 0.7)
            if refinement := choose_refinement(alone.means, table, losses, third):
                alone.means[:] = refinement.refine(alone.means, lambda *_: third("", 1))
        join_twin(alone, 0)
        if blend and shared:
            last = step("Learning from each row's other labels", 0.7, 1)
            gap_blend, given.means[:] = GapBlend.fit(
                blend.columns, alone.means, given.means, table, shown, n_all, rng, last
            )
            join_twin(given, 1)

        def errors(estimate: Estimate, task: int, rows: Mask) -> Errors:
            labels = table.Y[:, task]
            distinct = np.unique(labels[~np.isnan(labels)])
            is_yes_no = len(distinct) == 2 and np.sum(~np.isnan(labels)) > 2
            own = Estimate(estimate.means[rows, task], estimate.variances[rows, task])
            warp = warps.targets[task] if warps else None
            return Errors.of(labels[rows], own, distinct if is_yes_no else None, warp)

        as_new = [errors(alone, task, rows) for task, rows in enumerate(table.tried.T)]
        as_gaps = []
        for task, cells in enumerate(shown):
            tried = table.tried[:, task]
            helped = tried & cells.any(axis=1)
            as_gaps.append(errors(given, task, helped if helped.sum() >= _FEWEST_HELPED else tried))
        seen = SeenRows(
            fingerprints(table.X, table.Y), fitted, f, alone.means, given.means, table.tried
        )
        parts = process, blend, refinement, gap_blend
        return cls(recipe.tasks, *parts, as_new, as_gaps, seen, twin)

    def frozen(self) -> "JointTasks":
        twin = self.twin and (self.twin[0], self.twin[1].frozen())
        return replace(self, seen=None, process=self.process.frozen(), twin=twin)

    def predict(self, X: Floats, known: Floats) -> Floats:
        """(3, rows, tasks): each cell's prediction, its spread as a new row's, and that as a gap's.

        A gap is predicted from the row's known cells too. Any other cell is predicted from the
        features, and has NaN for the second spread.
        """
        is_gap = np.isnan(known)
        seen, rows = np.full(len(X), -1), np.flatnonzero(~is_gap.all(axis=1))
        if self.seen and len(rows):
            seen[rows] = self.seen.find(X[rows], known[rows])
        start = self._start(X, seen)
        found = self._from_features(start)
        rows = rows[is_gap[rows].any(axis=1)]
        if self.gap_errors and len(rows):
            given = _calibrated(self._given(start, rows, known[rows], slice(None)), self.gap_errors)
            found[::2, rows] = np.where(is_gap[rows], given, found[::2, rows])
        return found

    def as_new(self, X: Floats, known: Floats) -> Floats:
        """Every cell from the features alone, and a training row's as if it were held out."""
        start = self._start(X, self.seen.find(X, known) if self.seen else np.full(len(X), -1))
        return self._from_features(start)[0]

    def as_gaps(self, X: Floats, Y: Floats, shown: Mask) -> Floats:
        """As `predict`, for the labels Y of new rows. Task t may see the cells `shown[:, t]`."""
        start = self._start(X, np.full(len(X), -1))
        found = self._from_features(start)
        for task, errors in enumerate(self.gap_errors):
            if len(rows := np.flatnonzero(shown[:, task].any(axis=1) & ~np.isnan(Y[:, task]))):
                known, own = np.where(shown[rows, task], Y[rows], np.nan), slice(task, task + 1)
                found[::2, rows, own] = _calibrated(self._given(start, rows, known, own), [errors])
        return found

    def _from_features(self, start: _Start) -> Floats:
        values, spreads = _calibrated(start.alone, self.errors)
        return np.array([values, spreads, np.full_like(values, np.nan)])

    def _start(self, X: Floats, seen: Indices) -> _Start:
        is_seen, is_new = seen >= 0, seen < 0
        f, spread = self.process.prior(X, is_seen)
        means = f.copy()
        if self.seen:
            f[is_seen], means[is_seen] = self.seen.f[seen[is_seen]], self.seen.means[seen[is_seen]]
        if self.blend:
            means[is_new] = self.blend.predict(X[is_new], f[is_new])
        if self.refinement:
            means[is_new] = self.refinement.refine(means[is_new])
        alone, other = self.process.alone(means, spread), None
        if self.twin:
            units, twin = self.twin
            other = twin._start(units.inputs(X), seen)
            means[is_new] = units.moved(alone, other.alone.means, 0, slice(None))[is_new]
        return _Start(X, seen, f, spread, alone, other)

    def _given(self, start: _Start, rows: Indices, known: Floats, wanted: slice) -> Estimate:
        means, variances = self.process.given(start.f[rows], start.spread[rows], known, wanted)
        if self.seen:
            is_seen = start.seen[rows] >= 0
            fitted = self.seen.fitted[start.seen[rows[is_seen]]]
            means[is_seen] = self.process.with_noise(fitted, known[is_seen])[:, wanted]
        if self.gap_blend:
            X, alone = start.X[rows], start.alone.means[rows]
            means = self.gap_blend.predict(X, alone, means, known, wanted)
        if self.twin and start.twin:
            units, twin = self.twin
            others = twin._given(start.twin, rows, units.labels(known), wanted).means
            means = units.moved(Estimate(means, variances), others, 1, wanted)
        return Estimate(means, variances)


def _shown(table: TrainingTable, columns: Indices, rng: np.random.Generator) -> list[Mask]:
    """For each task, the cells that are seen while it is tried."""
    known, shown = ~np.isnan(table.Y), []
    patterns = GapPatterns(known, columns)
    for task, tried in enumerate(table.tried.T):
        cells = patterns.shown(known, task, rng)
        if cells[tried].any(axis=1).sum() < min(_FEWEST_HELPED, tried.sum() / 4):
            # Its own gaps have nothing beside them, but new rows may.
            cells = patterns.others(known, task)
        shown.append(cells)
    return shown


def _calibrated(estimate: Estimate, errors: list[Errors]) -> Floats:
    """(2, rows, tasks): the values, and their spreads."""
    tasks = zip(errors, estimate.means.T, estimate.variances.T, strict=True)
    found = [(each.values(means), each.spreads(variances)) for each, means, variances in tasks]
    return np.stack(found, axis=2)


def fingerprints(X: Floats, Y: Floats) -> Indices:
    cells = np.hstack([X, np.nan_to_num(Y, nan=np.inf)]) + 0.0
    odd = pd.util.hash_array(np.arange(cells.shape[1])) | np.uint64(1)
    hashes = pd.util.hash_array(cells.ravel()).reshape(cells.shape)
    return (hashes @ odd).view(np.int64)


MOST_TASKS_TOGETHER = 64
MOST_ROWS = 100_000
# A set holds its rows' features, and the inverse of each row's block of Ψ.
_MOST_FEATURE_CELLS = 20_000_000
_MOST_BLOCK_CELLS = 50_000_000


class JointModel(Part, frozen=True, tag="joint"):
    """The sets of tasks, and the scalings that they work under.

    Attributes
    ----------
    low, high : a feature is held to its training range, widened by one range on each side.
    notes : what was left out to bound time and memory.
    """

    features: Scaling
    low: Floats
    high: Floats
    targets: Scaling
    sets: list[JointTasks]
    notes: list[str]

    @classmethod
    def fit(
        cls, X: Floats, labels: Labels, recipe: Recipe, rng: np.random.Generator, progress: Progress
    ) -> "JointModel":
        low, high = X.min(axis=0), X.max(axis=0)
        features, targets = Scaling.of_columns(X), Scaling.of_tasks(labels)
        model = cls(features, 2 * low - high, 2 * high - low, targets, [], [])
        sets, n_sampled = related_sets(labels, recipe.tasks, targets, MOST_TASKS_TOGETHER, rng), 0
        for number, tasks in enumerate(sets):
            report = part_of(progress, None, number, len(sets))
            own = labels if len(tasks) == labels.n_tasks else labels.of_tasks(tasks.tolist())
            rows = fair_rows(own, _most_rows(own, X.shape[1], len(sets)), rng)
            if len(rows) < len(own.labelled_rows):
                n_sampled = max(n_sampled, len(rows))
            own = model._scaling_of(tasks).apply_to_labels(own.on_rows(rows))
            table = TrainingTable.of(features.apply(take_rows(X, rows)), own, rng)
            warps = recipe.warps and recipe.warps.standardised(features, targets, tasks)
            part = JointTasks.fit(table, recipe._replace(tasks=tasks, warps=warps), rng, report)
            model.sets.append(part)
        if len(sets) > 1:
            model.notes.append(
                f"To bound time and memory, the tasks are modelled in {len(sets)} sets of "
                "related ones, and learn only from their own set."
            )
        if n_sampled:
            model.notes.append(
                f"To bound time and memory, it learns from a sample of {n_sampled:,} of the "
                f"{len(labels.labelled_rows):,} labelled rows. Every row is still predicted."
            )
        if len(model.sets[0].process.kernel.columns) < X.shape[1]:
            model.notes.append(
                f"To bound time and memory with {X.shape[1]:,} features, the process is linear "
                "in most of them." + " Trees and ridge may see samples of the rows." * recipe.blends
            )
        return model

    def scaled(self, X: Floats) -> Floats:
        return self.features.apply(X.clip(self.low, self.high))

    @property
    def n_tasks(self) -> int:
        return len(self.targets.mean)

    def frozen(self) -> "JointModel":
        return msgspec.structs.replace(self, sets=[each.frozen() for each in self.sets])

    def predict(self, X: Floats) -> Floats:
        return self.predict_given(X)[0]

    def predict_given(
        self, X: Floats, known: Floats | None = None, progress: Progress = no_progress
    ) -> tuple[Floats, tuple[Doubt, ...]]:
        """As `JointTasks.predict`, for all tasks in their units. One with no label gets a mean."""
        return self._gather(X, known, lambda each, rows, Z, Y: each.predict(Z, Y), progress)

    def predict_as_gaps(
        self, X: Floats, known: Floats, shown: Mask, progress: Progress
    ) -> tuple[Floats, tuple[Doubt, ...]]:
        """As `JointTasks.as_gaps`, for all tasks in their units."""

        def ask(each: JointTasks, rows: slice, Z: Floats, Y: Floats) -> Floats:
            return each.as_gaps(Z, Y, shown[rows][:, each.tasks[:, None], each.tasks])

        return self._gather(X, known, ask, progress)

    def _gather(
        self,
        X: Floats,
        known: Floats | None,
        ask: Callable[[JointTasks, slice, Floats, Floats], Floats],
        progress: Progress,
    ) -> tuple[Floats, tuple[Doubt, ...]]:
        values = np.tile(self.targets.mean, (len(X), 1))
        spreads = np.full((2, *values.shape), np.nan)
        for rows, scaled in self._chunks(X, progress):
            given = np.full_like(values[rows], np.nan) if known is None else known[rows]
            for each in self.sets:
                scaling = self._scaling_of(each.tasks)
                found = ask(each, rows, scaled, scaling.apply(given[:, each.tasks]))
                values[rows, each.tasks] = scaling.invert(found[0])
                spreads[:, rows, each.tasks] = found[1:] * scaling.scale
        errors = np.full((2, self.n_tasks), Errors(np.empty(0)))
        for each in self.sets:
            errors[:, each.tasks] = each.errors, each.gap_errors or each.errors
        z_scores = self.targets.apply(values)
        return values, tuple(map(Doubt.tilted, errors.tolist(), spreads, (z_scores, z_scores)))

    def as_new(self, X: Floats, Y: Floats, progress: Progress) -> Floats:
        """As `JointTasks.as_new`, from labels in their own units to predictions in z-scores."""
        values = np.zeros_like(Y)
        for rows, scaled in self._chunks(X, progress):
            known = self.targets.apply(Y[rows])
            for each in self.sets:
                values[rows, each.tasks] = each.as_new(scaled, known[:, each.tasks])
        return values

    def held_out_gaps(self, X: Floats, Y: Floats) -> Floats:
        """For training rows, each label as it was predicted when tried as a gap, or else NaN."""
        found, scaled, known = np.full_like(Y, np.nan), self.scaled(X), self.targets.apply(Y)
        for each in self.sets:
            assert each.seen is not None
            means = each.seen.as_gaps if each.gap_errors else each.seen.means
            places = each.seen.find(scaled, known[:, each.tasks])
            is_tried = each.seen.tried[places] & (places[:, None] >= 0)
            found[:, each.tasks] = np.where(is_tried, means[places], np.nan)
        return self.targets.invert(found)

    def _chunks(self, X: Floats, progress: Progress) -> Iterator[tuple[slice, Floats]]:
        widest = max(len(each.tasks) for each in self.sets)
        for rows in row_chunks(len(X), max(widest**2, X.shape[1], MOST_CENTRES), 2**22):
            progress("Predicting", rows.start / len(X))
            yield rows, self.scaled(X[rows])

    def _scaling_of(self, tasks: Indices) -> Scaling:
        return Scaling(self.targets.mean[tasks], self.targets.scale[tasks])


def related_sets(
    labels: Labels, tasks: Indices, targets: Scaling, most: int, rng: np.random.Generator
) -> list[Indices]:
    """The tasks in as few sets as fit, with correlated ones together."""
    if len(tasks) <= most:
        return [tasks]
    sample = labels.on_rows(fair_rows(labels, 5000, rng)).to_dense()
    relatedness = np.abs(cosines(np.nan_to_num(targets.apply(sample))[:, tasks].T))
    distances = 1 - relatedness[np.triu_indices(len(tasks), 1)]
    ordered = tasks[leaves_list(linkage(distances, "average"))]
    n_sets = -(-len(tasks) // most)
    return [np.sort(each) for each in np.array_split(ordered, n_sets)]


def _most_rows(labels: Labels, n_features: int, n_sets: int) -> int:
    block_cells = np.sum(np.bincount(labels.rows) ** 2) / len(labels.labelled_rows)
    return int(
        min(MOST_ROWS / n_sets, _MOST_FEATURE_CELLS / n_features, _MOST_BLOCK_CELLS / block_cells)
    )
