"""Choosing one target's mixed model on held-out labels: its slopes, and a nonlinear part."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from mtlcore.base.arrays import Floats, Indices, sample_rows
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.parts import Part, Sum
from mtlcore.base.solving import Progress, part_of
from mtlcore.base.splitters import Splits
from mtlcore.base.warps import Warp
from mtlcore.models.mixed.model import GroupFit
from mtlcore.models.mixed.random_effects import GroupLines, Posterior, Sums
from mtlcore.models.sklearn_parts import SklearnPart, from_histogram_boosting
from mtlcore.validation.intervals import Errors

_INTERCEPT = np.zeros(1, dtype=np.intp)
_MOST_SLOPES = 30
# Evidence for a slope, in standard errors: a few clear ones are tried, and then all that hint.
_CLEAR, _HINTED = 3.0, 0.0
_MOST_FEATURES_FOR_SLOPES = 500
# Numbers in all groups' sums, and in those of the groups that choose Λ for slopes.
_MOST_SUMS, _MOST_CHOOSING_SUMS = 15_000_000, 500_000
_FEWEST_CHOOSING_GROUPS = 300
_TREE_ROWS, _MOST_TREE_CELLS = (100, 200_000), 4_000_000


class Design(NamedTuple):
    """D = [1, X, y] in z-scores, with a row for each label, and each row's group, ascending."""

    D: Floats
    groups: Indices
    n_groups: int

    @property
    def X(self) -> Floats:
        return self.D[:, 1:-1]

    def take(self, rows: Indices) -> "Design":
        return Design(self.D[rows], self.groups[rows], self.n_groups)

    def sums(self, terms: Indices) -> Sums:
        return Sums.of(*self, terms)

    def misses(self, posterior: Posterior) -> tuple[Floats, Floats]:
        """Each label less its prediction, and the standard deviation that the model expects."""
        means, spreads = GroupLines.of(posterior).predict(self.X, self.groups)
        return self.D[:, -1] - means, spreads


class Trial(NamedTuple):
    """Each fold's fit, their errors on the held-out labels, and the terms that all rows pick."""

    fits: list[Posterior]
    misses: Floats
    spreads: Floats
    terms: Indices = _INTERCEPT


@dataclass(frozen=True, eq=False)
class MixedFit(GroupFit):
    """The mixed model of one target, with what it says about the groups.

    Attributes
    ----------
    departures, variances : (groups, terms) the effects, from `Posterior.departures`.
    shares : of the variance that lies between groups: in the raw labels, and in what the shared
        part leaves.
    """

    departures: Floats
    variances: Floats
    shares: tuple[float, float]

    @classmethod
    def fit(
        cls, design: Design, folds: Splits, seed: int, warp: Warp | None, progress: Progress
    ) -> "MixedFit":
        """`folds` has each one's training and held-out rows. The design's y is used up."""
        truth = np.concatenate([np.empty(0), *(design.D[rows, -1] for _, rows in folds)])
        raw = Posterior.fit(Sums.of(design.D[:, [0, -1]], *design[1:], _INTERCEPT))
        whole, trial = _choose_slopes(design, folds, part_of(progress, "Choosing slopes", 0, 3))
        step = part_of(progress, "Trying a nonlinear shared part", 1, 3)
        trees, offsets = _try_trees(design, folds, trial, seed, step)
        step = part_of(progress, "Fitting the mixed model", 2, 3)
        if trees:
            # A curve that groups meet at different places looks like slopes, so choose again.
            design.D[:, -1] -= offsets
            whole, trial = _choose_slopes(design, folds, step)
        if len(trial.terms) > 1:
            whole = _with_slopes(design, trial.terms, step)
        errors = Errors.of_predictions(truth, truth - trial.misses, trial.spreads, warp)
        shares = raw.share_between(), whole.share_between()
        return cls(GroupLines.of(whole), trees, errors, *whole.departures(), shares)


def _choose_slopes(design: Design, folds: Splits, progress: Progress) -> tuple[Posterior, Trial]:
    """The fit with intercepts alone, and the trial of the terms that predict best.

    Each fold picks its own slopes, so that its held-out labels judge the picking too.
    """
    whole = Posterior.fit(design.sums(_INTERCEPT), progress)
    starts = [whole.on(design.take(train).sums(_INTERCEPT)) for train, _ in folds]
    best, n_tried = _trial(design, folds, starts), 1
    evidence = _evidence_for_slopes(design, whole)
    is_widespread = np.nansum(evidence) > _CLEAR * np.sqrt(np.isfinite(evidence).sum())
    for threshold in (_CLEAR, _HINTED)[: 1 + is_widespread] if folds else ():
        if len(terms := _terms(evidence, whole.sums, threshold)) == n_tried:
            continue
        fits, n_tried = [], len(terms)
        for (train, _), start in zip(folds, starts, strict=True):
            known = design.take(train)
            own = _terms(_evidence_for_slopes(known, start), start.sums, threshold)
            fits.append(_with_slopes(known, own, progress))
        trial = _trial(design, folds, fits)._replace(terms=terms)
        best = trial if _is_better(trial.misses, best.misses, n_errors=1) else best
    return whole, best


def _trial(design: Design, folds: Splits, fits: list[Posterior]) -> Trial:
    found = [design.take(rows).misses(fit) for (_, rows), fit in zip(folds, fits, strict=True)]
    misses, spreads = np.concatenate([np.empty((2, 0)), *found], axis=1)
    return Trial(fits, misses, spreads)


def _is_better(misses: Floats, others: Floats, n_errors: float) -> bool:
    gains = others**2 - misses**2
    return bool(gains.mean() > n_errors * gains.std() / np.sqrt(len(gains)))


def _evidence_for_slopes(design: Design, intercepts: Posterior) -> Floats:
    """Each feature's score test for a slope's variance; NaN if it varies only between groups."""
    evidence = np.full(design.X.shape[1], np.nan)
    if len(evidence) > _MOST_FEATURES_FOR_SLOPES:
        return evidence
    misses, sums = design.misses(intercepts)[0], intercepts.sums
    for feature, x in enumerate(design.X.T):
        scores, squares = (np.bincount(design.groups, x * v, design.n_groups) for v in (misses, x))
        totals = sums.by_group[:, 0, feature + 1]
        within = squares - totals**2 / np.maximum(sums.counts, 1)
        if np.count_nonzero(within > 1e-8 * (squares + 1)) > 1:
            expected = squares - intercepts.covariances[:, 0, 0] * totals**2
            surplus = np.sum(scores**2 / intercepts.noise - expected)
            evidence[feature] = surplus / np.sqrt(2 * expected @ expected + 1e-300)
    return evidence


def _terms(evidence: Floats, sums: Sums, threshold: float) -> Indices:
    """The constant, and the features with the most evidence above the threshold."""
    total = sums.total
    room = _MOST_SUMS // (len(sums.counts) * len(total))
    covariance, terms = total - np.outer(total[0], total[0]) / total[0, 0], list[int]()
    for term in np.argsort(-evidence)[: np.sum(evidence > threshold)] + 1:
        # The two columns of a yes/no category are one slope.
        twins = (
            covariance[term, terms] ** 2 > 0.98 * covariance[term, term] * covariance[terms, terms]
        )
        if len(terms) < min(_MOST_SLOPES, room - 1) and not twins.any():
            terms.append(int(term))
    return np.array([0, *sorted(terms)])


def _with_slopes(design: Design, terms: Indices, progress: Progress) -> Posterior:
    """Among very many groups, a sample of them chooses Λ."""
    most = max(_MOST_CHOOSING_SUMS // (len(terms) * design.D.shape[1]), _FEWEST_CHOOSING_GROUPS)
    if design.n_groups <= most:
        return Posterior.fit(design.sums(terms), progress)
    sample = sample_rows(design.n_groups, most)
    some = design.take(np.flatnonzero(np.isin(design.groups, sample)))
    some = Design(some.D, sample.searchsorted(some.groups), most)
    return Posterior.fit(some.sums(terms), progress).on(design.sums(terms))


def _try_trees(
    design: Design, folds: Splits, trial: Trial, seed: int, progress: Progress
) -> tuple[Part | None, Floats]:
    """The weighted mean of each fold's trees on what its linear fit leaves, and each row's share.

    A row's share comes from trees that did not see it where there are any, or the noise would
    look smaller than it is. There are no trees unless held-out labels show a clear gain.
    """
    offsets, trees = np.full(len(design.D), np.nan), list[Part]()
    if len(design.D) < _TREE_ROWS[0] or not folds:
        return None, offsets
    most = min(_TREE_ROWS[1], _MOST_TREE_CELLS // design.X.shape[1])
    for number, ((train, held_out), fit) in enumerate(zip(folds, trial.fits, strict=True)):
        progress("", number / len(folds))
        known = design.take(train[sample_rows(len(train), most, seed)])
        model = HistGradientBoostingRegressor(
            max_iter=300, max_leaf_nodes=15, min_samples_leaf=int(np.clip(len(train) // 30, 5, 20)),
            early_stopping=len(known.D) > 20, validation_fraction=0.15, random_state=seed,
        )  # fmt: skip
        trees.append(SklearnPart(model.fit(known.X, known.misses(fit)[0]), from_histogram_boosting))
        offsets[held_out] = model.predict(design.X[held_out])
    tried = offsets[np.concatenate([held_out for _, held_out in folds])]
    weight = float(np.clip(tried @ trial.misses / (tried @ tried + 1e-300), 0, 1.5))
    if not _is_better(trial.misses - weight * tried, trial.misses, n_errors=2):
        return None, offsets
    if (rest := np.isnan(offsets)).any():
        offsets[rest] = Sum.mean(trees).predict(design.X[rest])[:, 0]
    return Sum(trees, np.full(len(trees), weight / len(trees))), weight * offsets


def group_levels(X: Floats, labels: Labels, groups: Indices) -> Floats:
    """(rows, tasks): the intercept of each row's group, as the group's other rows give it.

    For a model that cannot take a column for each group, these stand in as features.
    """
    Z, levels = Scaling.of_columns(X).apply(X), np.zeros(labels.shape)
    for task, own in enumerate(Scaling.of_tasks(labels).apply_to_labels(labels).in_groups(groups)):
        if len(own):
            D = np.column_stack([np.ones(len(own)), Z[own.rows], own.values])
            design = Design(D, own.tasks, own.n_tasks)
            fit = Posterior.fit(design.sums(_INTERCEPT))
            levels[:, task] = np.append(fit.effects, 0)[groups]
            leverage = fit.covariances[own.tasks, 0, 0]
            levels[own.rows, task] -= design.misses(fit)[0] * leverage / (1 - leverage)
    return levels
