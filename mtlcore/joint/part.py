"""The model of up to 64 tasks, on z-scores. A wider table has several, side by side."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.losses import LossName
from mtlcore.base.solving import Progress
from mtlcore.data.arrays import Floats, Indices, Mask
from mtlcore.joint.blend import Blend
from mtlcore.joint.errors import Errors
from mtlcore.joint.process import Estimate, Process, fit_process
from mtlcore.joint.rows import GapPatterns, Table

_FEWEST_HELPED = 20


class Recipe(NamedTuple):
    """What to fit, for these of all tasks. `losses` and `columns` have an entry for every task."""

    blends: bool
    shared: bool
    losses: tuple[LossName, ...]
    columns: Indices
    tasks: Indices


class _Start(NamedTuple):
    """What the features alone say about some rows."""

    X: Floats
    seen: Indices
    f: Floats
    spread: Floats
    alone: Estimate


@dataclass(frozen=True, eq=False)
class Part:
    """A process, perhaps in a blend, and each task's held-out errors in both questions.

    Attributes
    ----------
    held_out : (rows, tasks) the process's f for each training row, without its own labels.
    fingerprints : of the training rows, by which they are told from new ones.
    gap_errors : empty unless a row's known cells are used.
    """

    tasks: Indices
    process: Process
    held_out: Floats
    blend: Blend | None
    fingerprints: Indices
    errors: list[Errors]
    gap_errors: list[Errors]

    @classmethod
    def fit(
        cls, table: Table, recipe: Recipe, rng: np.random.Generator, progress: Progress
    ) -> "Part":
        def step(name: str, start: float, end: float) -> Progress:
            return lambda _, done: progress(name, start + (end - start) * min(done, 1))

        columns, blend = recipe.columns[recipe.tasks], None
        shared = recipe.shared and len(columns) > 1
        shown = _shown(table, columns, rng) if shared else []
        first = step("Fitting the joint model", 0, 0.4 if recipe.blends else 1)
        process, alone, given = fit_process(table, shown, rng, first)
        held_out = alone.means.copy()
        if recipe.blends:
            n_all = len(recipe.losses)
            second = step("Growing trees", 0.4, 0.65)
            blend = Blend.fit(process.kernel, held_out, table, shared, n_all, rng, second)
            if shared:
                losses = tuple(recipe.losses[task] for task in recipe.tasks)
                blend.refine(table, losses, step("Trying FSIC", 0.65, 0.7))
                last = step("Learning from each row's other labels", 0.7, 1)
                given.means[:] = blend.learn_gaps(table, shown, given.means, n_all, rng, last)
            alone.means[:] = blend.held_out

        def errors(estimate: Estimate, task: int, rows: Mask) -> Errors:
            labels = table.Y[:, task]
            distinct = np.unique(labels[~np.isnan(labels)])
            is_yes_no = len(distinct) == 2 and np.sum(~np.isnan(labels)) > 2
            own = Estimate(estimate.means[rows, task], estimate.variances[rows, task])
            return Errors.of(labels[rows], own, distinct if is_yes_no else None)

        helped = [table.tried[:, task] & each.any(axis=1) for task, each in enumerate(shown)]
        return cls(
            recipe.tasks, process, held_out, blend, _fingerprints(table.X, table.Y),
            [errors(alone, task, rows) for task, rows in enumerate(table.tried.T)],
            [
                errors(given, task, rows if rows.sum() >= _FEWEST_HELPED else table.tried[:, task])
                for task, rows in enumerate(helped)
            ],
        )  # fmt: skip

    def predict(self, X: Floats, known: Floats, coverage: float) -> tuple[Floats, Floats]:
        """Each cell's prediction, and the half-width of its interval.

        A gap is predicted from the row's known cells too, and a known cell from the features.
        """
        is_gap = np.isnan(known)
        seen, rows = np.full(len(X), -1), np.flatnonzero(~is_gap.all(axis=1))
        if len(rows):
            seen[rows] = self._recognise(X[rows], known[rows])
        start = self._start(X, seen)
        values, margins = _calibrated(start.alone, self.errors, coverage)
        rows = rows[is_gap[rows].any(axis=1)]
        if self.gap_errors and len(rows):
            given = self._given(start, rows, known[rows], slice(None))
            filled, narrower = _calibrated(given, self.gap_errors, coverage)
            values[rows] = np.where(is_gap[rows], filled, values[rows])
            margins[rows] = np.minimum(margins[rows], np.where(is_gap[rows], narrower, np.inf))
        return values, margins

    def as_new(self, X: Floats, known: Floats) -> Floats:
        """Every cell from the features alone, and a training row's as if it were held out."""
        start = self._start(X, self._recognise(X, known))
        return _calibrated(start.alone, self.errors, 0.5)[0]

    def try_out(self, X: Floats, Y: Floats, shown: list[Mask]) -> Floats:
        """The labels Y of new rows, each predicted from the features and then as a gap.

        `shown` has the cells that may be seen for each task. The result is (3, rows, tasks): the
        coverage above which the first interval holds the label, the prediction as a gap, and
        the same coverage for that.
        """
        start, tried = self._start(X, np.full(len(X), -1)), np.full((3, *Y.shape), np.nan)
        for task, (errors, truth) in enumerate(zip(self.errors, Y.T, strict=True)):
            values = errors.values(start.alone.means[:, task])
            spread = start.alone.variances[:, task]
            tried[::2, :, task], tried[1, :, task] = errors.levels(truth - values, spread), values
            rows = np.flatnonzero(shown[task].any(axis=1) & ~np.isnan(truth))
            if self.gap_errors and len(rows):
                known, own = np.where(shown[task], Y, np.nan)[rows], self.gap_errors[task]
                means, variances = self._given(start, rows, known, slice(task, task + 1))
                tried[1, rows, task] = own.values(means[:, 0])
                missed = truth[rows] - tried[1, rows, task]
                tried[2, rows, task] = np.maximum(
                    own.levels(missed, variances[:, 0]), errors.levels(missed, spread[rows])
                )
        return tried

    def _start(self, X: Floats, seen: Indices) -> _Start:
        f, spread = self.process.prior(X, seen >= 0)
        f[seen >= 0] = self.held_out[seen[seen >= 0]]
        alone = self.process.alone(f, spread)
        if self.blend:
            alone = alone._replace(means=self.blend.alone(X, f, seen))
        return _Start(X, seen, f, spread, alone)

    def _given(self, start: _Start, rows: Indices, known: Floats, wanted: slice) -> Estimate:
        given = self.process.given(
            start.f[rows], start.spread[rows], known, start.seen[rows], wanted
        )
        if self.blend is None:
            return given
        X, alone = start.X[rows], start.alone.means[rows]
        return given._replace(means=self.blend.given(X, alone, given.means, known, wanted))

    def _recognise(self, X: Floats, known: Floats) -> Indices:
        """The training row with the same features and labels, or −1.

        The model has learned such a row's labels, so its errors on them would be too small.
        """
        distinct, first = np.unique(self.fingerprints, return_index=True)
        places = np.minimum(
            distinct.searchsorted(wanted := _fingerprints(X, known)), len(first) - 1
        )
        return np.where(distinct[places] == wanted, first[places], -1)


def _shown(table: Table, columns: Indices, rng: np.random.Generator) -> list[Mask]:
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


def _calibrated(estimate: Estimate, errors: list[Errors], coverage: float) -> tuple[Floats, Floats]:
    tasks = list(zip(errors, estimate.means.T, estimate.variances.T, strict=True))
    return (
        np.column_stack([each.values(means) for each, means, _ in tasks]),
        np.column_stack([each.margins(variances, coverage) for each, _, variances in tasks]),
    )


def _fingerprints(X: Floats, Y: Floats) -> Indices:
    cells = np.hstack([X, np.nan_to_num(Y, nan=np.inf)]) + 0.0
    odd = pd.util.hash_array(np.arange(cells.shape[1])) | np.uint64(1)
    hashes = pd.util.hash_array(cells.ravel()).reshape(cells.shape)
    return (hashes @ odd).view(np.int64)
