"""Outcomes that are modelled together: their process, corrected and calibrated on hidden labels."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit
from sklearn.ensemble import ExtraTreesRegressor

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.links import Links
from mtlcore.base.parts import Trees
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.base.splitters import Splitter, Subjects
from mtlcore.base.warps import Warp
from mtlcore.models.linked.hiding import in_every_way, like_gaps, usual_run
from mtlcore.models.linked.process import LinkedProcess
from mtlcore.models.linked.smoother import smooth
from mtlcore.models.sklearn_parts import from_trees
from mtlcore.validation.intervals import Errors, Estimate

_ROUNDS_LIKE_GAPS, _MOST_TRIED_LABELS = 5, 8000
# Below this, the weights have learned enough of each label to flatter a trial.
_FEW_ROWS = 1500
_TREE_FOLDS, _TREES_A_FOLD, _FEWEST_FOR_TREES, _TREE_FEATURES = 4, 8, 100, 20
# How many labels the common noise counts for beside a subject's own. The first means all.
_PRIOR_LABELS = (1e12, 30.0, 10.0, 4.0)
_PRIOR_SUBJECTS = 30
# Trees with less are not worth their time and their space.
_LEAST_WEIGHT = 0.1
# Small ones too, or long outages would widen the intervals of single gaps.
_FLOORS = np.array([0.001, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0])


class LinkedRows(NamedTuple):
    """Rows in z-scores, with NaN in the gaps of Y."""

    X: Floats
    Y: Floats
    links: Links

    def take(self, rows: Indices | Mask) -> "LinkedRows":
        return LinkedRows(self.X[rows], self.Y[rows], self.links.take(rows))

    def stack(self, below: "LinkedRows") -> "LinkedRows":
        X, Y = np.vstack([self.X, below.X]), np.vstack([self.Y, below.Y])
        return LinkedRows(X, Y, self.links.stack(below.links))


class Opinion(NamedTuple):
    """What the process says of every cell, before any calibration. Tables of (rows, tasks).

    Attributes
    ----------
    means, variances : given all other cells.
    states, row_variances : the level and drift that the other rows show, and the variance that
        they leave.
    """

    means: Floats
    variances: Floats
    states: Floats
    row_variances: Floats

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "Opinion":
        return cls(np.zeros(shape), np.ones(shape), np.zeros(shape), np.ones(shape))

    def put(self, tasks: Indices, other: "Opinion") -> None:
        """Take over the first rows of an opinion on some tasks."""
        for own, theirs in zip(self, other, strict=True):
            own[:, tasks] = theirs[: len(own)]


class _Smoothed(NamedTuple):
    """The process's word on every cell, with what the trees and the intervals need to know.

    Attributes
    ----------
    surprises : each label's error given all other cells, in standard deviations; 0 in a gap.
    counts, squares : of the surprises of the cell's subject and outcome.
    """

    X: Floats
    Y: Floats
    means: Floats
    variances: Floats
    surprises: Floats
    of_period: Floats
    counts: Floats
    squares: Floats

    @classmethod
    def of(cls, rows: LinkedRows, means: Floats, variances: Floats) -> "_Smoothed":
        errors = pd.DataFrame((rows.Y - means) / np.sqrt(variances)).clip(-4, 4)
        subjects, surprises = (errors**2).groupby(rows.links.series), errors.fillna(0).to_numpy()
        of_period = np.zeros_like(surprises)
        if rows.links.times is not None and rows.links.subjects is not None:
            periods = errors.groupby(rows.links.times, dropna=False)
            of_period = (periods.transform("sum") / (periods.transform("count") + 2)).to_numpy()
        counts, squares = (subjects.transform(each).to_numpy(float) for each in ("count", "sum"))
        return cls(rows.X, rows.Y, means, variances, surprises, of_period, counts, squares)

    def inputs(self, rows: Indices, task: int, features: Indices, shared: bool) -> Floats:
        seen = slice(None) if shared else [task]
        values = np.where(np.isnan(self.Y[rows]), self.means[rows], self.Y[rows])
        own = self.variances[rows, task, None], self.of_period[rows, task, None]
        tables = self.X[np.ix_(rows, features)], values[:, seen], self.surprises[rows][:, seen]
        return np.hstack([*own, *tables]).astype(np.float32)

    def noisiness(self, rows: Indices | slice, task: int, prior: float) -> Floats:
        """How many times the usual variance the subject's errors have."""
        return (prior + self.squares[rows, task]) / (prior + self.counts[rows, task])


@dataclass(frozen=True, eq=False)
class Calibration:
    """What hidden labels showed about one outcome.

    Attributes
    ----------
    trees : they predict the process's error in a gap, in standard deviations.
    share : how much of the squared error they leave.
    prior_labels : as in `_PRIOR_LABELS`.
    """

    trees: Trees | None
    share: float
    prior_labels: float
    errors: Errors


@dataclass(frozen=True, eq=False)
class LinkedOutcomes:
    """`tasks` are their positions among all, and `features` are those that the trees see."""

    tasks: Indices
    process: LinkedProcess
    features: Indices
    shared: bool
    calibrations: list[Calibration]

    @classmethod
    def fit(
        cls, tasks: Indices, rows: LinkedRows, shared: bool, warps: list[Warp | None],
        columns: Indices, rng: np.random.Generator, progress: Progress,
    ) -> "LinkedOutcomes":  # fmt: skip
        """`columns` is as in `in_every_way`."""
        labelled = rows.take(np.flatnonzero(~np.isnan(rows.Y).all(axis=1)))
        process = LinkedProcess.fit(*labelled, shared, part_of(progress, None, 0, 2))
        kernel, step = process.basis.kernel, part_of(progress, "Hiding labels in runs", 1, 2)
        features = kernel.most_relevant(_TREE_FEATURES) if kernel else np.arange(0)
        found, truth = _try_out(process, rows, columns, rng, step)
        is_gap = np.isnan(rows.Y[rows.links.order]) & (rows.links.times is not None)
        keys = held_out_together(rows.links, usual_run(is_gap), rng)
        keys = np.tile(keys, len(truth) // len(rows.Y))
        calibrations = []
        for task, warp in enumerate(warps):
            step("", 0.5 + task / len(warps) / 2)
            cells = np.flatnonzero(~np.isnan(truth[:, task]))
            cells = cells[sample_rows(len(cells), _MOST_TRIED_LABELS)]
            y, means = truth[cells, task], found.means[cells, task]
            variances, inputs = (
                found.variances[cells, task],
                found.inputs(cells, task, features, shared),
            )
            trees, shifts = _grow(inputs, y - means, np.sqrt(variances), keys[cells], rng)
            choices = [variances * found.noisiness(cells, task, each) for each in _PRIOR_LABELS]
            best = _clearly_best(np.abs(y - means - shifts), np.sqrt(choices))
            labels = np.unique(labelled.Y[~np.isnan(labelled.Y[:, task]), task])
            codes = labels if len(labels) == 2 else None
            errors = Errors.of(y, Estimate(means + shifts, choices[best]), codes, warp, _FLOORS)
            # Long runs leave few independent errors, which Student's t allows for.
            n_runs = max(np.sum(~np.isnan(rows.Y[:, task])) / usual_run(is_gap[:, [task]]), 3)
            errors = replace(errors, scores=errors.scores * stdtrit(n_runs, 0.95) / ndtri(0.95))
            share = (np.sum((y - means - shifts) ** 2) + 1e-12) / (np.sum((y - means) ** 2) + 1e-12)
            calibrations.append(Calibration(trees, float(share), _PRIOR_LABELS[best], errors))
        return cls(tasks, process, features, shared, calibrations)

    def curve_weights(self, rows: LinkedRows, blend: Floats) -> Floats:
        """How far to move from the blend's held-out predictions to the curve, for a new subject."""
        rows, curve = rows._replace(Y=rows.Y[:, self.tasks]), blend[:, self.tasks]
        blend = curve.copy()
        for train, held_out in Subjects.of(rows.links.units, 0).folds(_TREE_FOLDS):
            curve[held_out] = self.process.weighed_on(*rows.take(train)).curve(rows.X[held_out])
        steps, misses = np.where(np.isnan(rows.Y), 0, [curve - blend, rows.Y - blend])
        # The prior is one half, and counts for a few subjects.
        sizes = np.sum(steps**2, axis=0) + 1e-12
        prior = _PRIOR_SUBJECTS / rows.links.n_units
        return ((np.sum(steps * misses, axis=0) / sizes + prior / 2) / (1 + prior)).clip(0, 1)

    def held_out(self, rows: LinkedRows, rng: np.random.Generator) -> Floats:
        """Each label given all other cells, under weights that have not seen its row."""
        (X, Y, links), covariance = rows._replace(Y=rows.Y[:, self.tasks]), self.process.covariance
        curve = self.process.curve(X)
        for _, held_out in Splitter.at_random(len(X), rng).folds(5) if len(X) < _FEW_ROWS else ():
            shown = np.where(np.isin(np.arange(len(X)), held_out)[:, None], np.nan, Y)
            curve[held_out] = self.process.weighed_on(X, shown, links).curve(X[held_out])
        return curve + smooth(covariance, links, covariance.loadings(X), Y - curve).means

    def predict(
        self, rows: LinkedRows, recalled: tuple[Floats, Floats] | None, progress: Progress
    ) -> Opinion:
        """On its own tasks. `recalled` is what `Memory.recall` has of each row's subject."""
        covariance, rows = self.process.covariance, rows._replace(Y=rows.Y[:, self.tasks])
        curve, loadings = self.process.curve(rows.X), covariance.loadings(rows.X)
        offsets, shares = recalled or (0 * curve, np.ones_like(curve))
        loadings[:, [not term.drifts for term in covariance.terms]] *= np.sqrt(shares)[:, None]
        smoothed = smooth(covariance, rows.links, loadings, rows.Y - curve - offsets, progress)
        found = _Smoothed.of(rows, smoothed.means + curve + offsets, smoothed.variances)
        means, variances = found.means.copy(), found.variances.copy()
        for task, each in enumerate(self.calibrations):
            if each.trees and len(gaps := np.flatnonzero(np.isnan(rows.Y[:, task]))):
                inputs = found.inputs(gaps, task, self.features, self.shared)
                means[gaps, task] += each.trees.predict(inputs)[:, 0] * np.sqrt(inputs[:, 0])
            variances[:, task] *= found.noisiness(slice(None), task, each.prior_labels)
        return Opinion(means, variances, smoothed.row_means + offsets, smoothed.row_variances)


def _try_out(
    process: LinkedProcess,
    rows: LinkedRows,
    columns: Indices,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[_Smoothed, Floats]:
    """Copies of the rows with some labels hidden, one below the other, and those labels."""
    X, Y, links = rows
    masks = [
        *like_gaps(np.isnan(Y), links, _ROUNDS_LIKE_GAPS, rng),
        *in_every_way(columns, links, rng),
    ]
    curves, shown = list[Floats](), np.vstack([np.where(hidden, np.nan, Y) for hidden in masks])
    for number, own in enumerate(np.split(shown, len(masks))):
        progress("", number / len(masks) / 4)
        if len(X) < _FEW_ROWS or not curves:
            curve = (process.weighed_on(X, own, links) if len(X) < _FEW_ROWS else process).curve(X)
        curves.append(curve)
    copies = np.repeat(np.arange(len(masks)), len(X))
    each = links.take(np.tile(np.arange(len(X)), len(masks)))
    apart = Links(each.series + copies * len(X), each.units + copies * len(X), each.times)
    X, curve = np.tile(X, (len(masks), 1)), np.vstack(curves)
    loadings = process.covariance.loadings(X)
    means, variances, *_ = smooth(process.covariance, apart, loadings, shown - curve, no_progress)
    parts = zip(*(np.split(a, len(masks)) for a in (shown, means + curve, variances)), strict=True)
    found = (_Smoothed.of(rows._replace(Y=own), *rest) for own, *rest in parts)
    truth = np.vstack([np.where(hidden, Y, np.nan) for hidden in masks])
    return _Smoothed(*map(np.vstack, zip(*found, strict=True))), truth


def held_out_together(links: Links, run: float, rng: np.random.Generator) -> Floats:
    """A key for each row: its unit's or, where units are few, that of its stretch of rows."""
    units = links.units
    if units.max() < 2 * _TREE_FOLDS:
        n_stretches = int(np.clip(len(units) / (3 * run), _TREE_FOLDS, 10 * _TREE_FOLDS))
        units = np.argsort(links.order) * n_stretches // len(units)
    return rng.random(units.max() + 1)[units]


def _grow(
    X: Floats, misses: Floats, deviations: Floats, keys: Floats, rng: np.random.Generator
) -> tuple[Trees | None, Floats]:
    """Trees for the errors, as far as held-out ones bear them out, and their held-out shifts."""
    y, votes, trees = (misses / deviations).clip(-6, 6), np.zeros(len(X)), []
    for train, held_out in Splitter(keys).folds(_TREE_FOLDS) if len(X) >= _FEWEST_FOR_TREES else ():
        seed = rng.integers(2**31)
        forest = ExtraTreesRegressor(_TREES_A_FOLD, min_samples_leaf=5, random_state=seed)
        votes[held_out] = forest.fit(X[train], y[train]).predict(X[held_out])
        trees += [each.tree_ for each in forest.estimators_]
    # Two standard errors less than the best weight. Errors with one key are not independent.
    products = np.bincount(pd.factorize(keys)[0], votes * y)
    least = products.sum() - 2 * np.sqrt(len(products)) * products.std() if len(products) else 0
    weight = float(np.clip(least / (votes @ votes + 1e-30), 0, 1.3))
    if weight < _LEAST_WEIGHT:
        return None, 0 * votes
    return from_trees(trees, weight / len(trees), dtype=np.float32), weight * votes * deviations


def _clearly_best(misses: Floats, scales: Floats) -> int:
    """The row of scales with the best Laplace likelihood, if it clearly beats the first."""
    if len(misses) == 0:
        return 0
    losses = np.log(np.mean(misses / scales, axis=1) + 1e-30) + np.log(scales).mean(axis=1)
    return int(np.argmin(losses + 4 / len(misses) * (np.arange(len(scales)) > 0)))
