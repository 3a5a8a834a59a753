"""Choosing one target's mixed model on held-out labels: its slopes, curve and noises."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from mtlcore.base.arrays import Floats, Indices, sample_rows
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.parts import Part, Sum
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.base.splitters import Splits
from mtlcore.base.warps import Warp
from mtlcore.models.mixed.design import Design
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
        cls, design: Design, folds: Splits, seed: int, warp: Warp | None, progress: Progress,
        *, one_noise: bool,
    ) -> "MixedFit":  # fmt: skip
        """`folds` has each one's training and held-out rows."""
        truth = np.concatenate([np.empty(0), *(design.D[rows, -1] for _, rows in folds)])
        raw = _fitted(replace(design, D=design.D[:, [0, -1]]), _INTERCEPT)
        whole, trial = _choose_slopes(design, folds, part_of(progress, "Choosing slopes", 0, 3))
        step = part_of(progress, "Trying a nonlinear shared part", 1, 3)
        trees, offsets = _try_trees(design, folds, trial, seed, step)
        step = part_of(progress, "Fitting the mixed model", 2, 3)
        if trees:
            # A curve that groups meet at different places looks like slopes, so choose again.
            design = replace(design, offsets=offsets)
            whole, trial = _choose_slopes(design, folds, step)
        if len(trial.terms) > 1:
            whole = _fitted(design, trial.terms, step, whole)
        noises = None
        if not (one_noise or design.is_logistic):
            whole, noises, trial = _try_noises(design, folds, whole, trial, step)
        errors = Errors.of_predictions(truth, truth - trial.misses, trial.spreads, warp)
        shares = raw.share_between(), whole.share_between()
        return cls(GroupLines.of(whole, noises), trees, errors, *whole.departures(), shares)


def _choose_slopes(design: Design, folds: Splits, progress: Progress) -> tuple[Posterior, Trial]:
    """The fit with intercepts alone, and the trial of the terms that predict best.

    Each fold picks its own slopes, so that its held-out labels judge the picking too.
    """
    whole = _fitted(design, _INTERCEPT, progress)
    starts = [
        design.take(train).solved(lambda rows, _: whole.on(rows.sums(_INTERCEPT)), whole)
        for train, _ in folds
    ]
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
            fits.append(_fitted(known, own, progress, start))
        trial = _trial(design, folds, fits)._replace(terms=terms)
        best = trial if _is_better(trial.misses**2, best.misses**2, n_errors=1) else best
    return whole, best


def _trial(design: Design, folds: Splits, fits: list[Posterior]) -> Trial:
    found = [design.take(rows).misses(fit) for (_, rows), fit in zip(folds, fits, strict=True)]
    misses, spreads = np.concatenate([np.empty((2, 0)), *found], axis=1)
    return Trial(fits, misses, spreads)


def _is_better(losses: Floats, others: Floats, n_errors: float) -> bool:
    gains = others - losses
    return bool(gains.mean() > n_errors * gains.std() / np.sqrt(len(gains)))


def _evidence_for_slopes(design: Design, intercepts: Posterior) -> Floats:
    """Each feature's score test for a slope's variance; NaN if it varies only between groups."""
    evidence = np.full(design.X.shape[1], np.nan)
    if len(evidence) > _MOST_FEATURES_FOR_SLOPES:
        return evidence
    (misses, weights), sums = design.residuals(intercepts), intercepts.sums
    for feature, x in enumerate(design.X.T):
        wx = x if weights is None else weights * x
        scores, squares = (np.bincount(design.groups, wx * v, design.n_groups) for v in (misses, x))
        totals = sums.by_group[:, 0, feature + 1]
        within = squares - totals**2 / np.maximum(sums.counts, 1e-300)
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


def _fitted(
    design: Design, terms: Indices, progress: Progress = no_progress, near: Posterior | None = None
) -> Posterior:
    """Among very many groups, a sample of them chooses Λ for slopes."""
    most = max(_MOST_CHOOSING_SUMS // (len(terms) * design.D.shape[1]), _FEWEST_CHOOSING_GROUPS)
    if design.n_groups <= most or len(terms) == 1:
        return design.solved(lambda rows, at: Posterior.fit(rows.sums(terms), progress, at), near)
    sample = sample_rows(design.n_groups, most)
    some = design.take(np.flatnonzero(np.isin(design.groups, sample)))
    some = replace(some, groups=sample.searchsorted(some.groups), n_groups=most)
    chosen = _fitted(some, terms, progress)
    return design.solved(lambda rows, _: chosen.on(rows.sums(terms)), near)


def _try_noises(
    design: Design, folds: Splits, whole: Posterior, trial: Trial, progress: Progress
) -> tuple[Posterior, Floats | None, Trial]:
    """A noise variance for each group, if the likelihood asks for it and held-out labels agree.

    The likelihood alone would take a few outliers for noisy groups.
    """

    def weighted(rows: Design, fit: Posterior) -> tuple[Posterior, Floats | None]:
        noises = None
        # Twice, since an unweighted fit pulls a quiet group too far, and so overstates its noise.
        for _ in range(2):
            if (found := rows.noises(fit)) is not None:
                noises, weights = found, 1 / found[rows.groups]
                fit = _fitted(replace(rows, weights=weights), fit.sums.terms, progress)
        return fit, noises

    def losses(tried: Trial) -> Floats:
        """Less the Laplace log-likelihood at its best scale, which outliers do not decide."""
        scales = tried.spreads * np.mean(np.abs(tried.misses) / tried.spreads) + 1e-300
        return np.abs(tried.misses) / scales + np.log(scales)

    if not folds or design.noises(whole) is None:
        return whole, None, trial
    found = [
        design.take(held_out).misses(*weighted(design.take(train), fit))
        for (train, held_out), fit in zip(folds, trial.fits, strict=True)
    ]
    misses, spreads = np.concatenate(found, axis=1)
    tried = trial._replace(misses=misses, spreads=spreads)
    harms_means = _is_better(trial.misses**2, misses**2, n_errors=2)
    if harms_means or not _is_better(losses(tried), losses(trial), n_errors=1):
        return whole, None, trial
    return *weighted(design, whole), tried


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
            l2_regularization=float(design.is_logistic),
        )  # fmt: skip
        trees.append(
            SklearnPart(model.fit(known.X, *known.residuals(fit)), from_histogram_boosting)
        )
        offsets[held_out] = model.predict(design.X[held_out])
    tried = offsets[np.concatenate([held_out for _, held_out in folds])]
    if design.is_logistic:  # A step in log-odds moves a probability by p(1 − p) times as much.
        tried *= trial.spreads**2
    weight = float(np.clip(tried @ trial.misses / (tried @ tried + 1e-300), 0, 1.5))
    if not _is_better((trial.misses - weight * tried) ** 2, trial.misses**2, n_errors=2):
        return None, offsets
    if (rest := np.isnan(offsets)).any():
        offsets[rest] = Sum.mean(trees).predict(design.X[rest])[:, 0]
    if design.is_logistic:  # The trees are one Newton step, which falls short of a steep curve.
        beside = replace(design, D=np.insert(design.D, -1, offsets, axis=1))
        weight = float(_fitted(beside, _INTERCEPT, progress).weights[-1])
    return Sum(trees, np.full(len(trees), weight / len(trees))), weight * offsets


def group_levels(X: Floats, labels: Labels, groups: Indices) -> Floats:
    """(rows, tasks): the intercept of each row's group, as the group's other rows give it.

    For a model that cannot take a column for each group, these stand in as features.
    """
    Z, levels = Scaling.of_columns(X).apply(X), np.zeros(labels.shape)
    for task, own in enumerate(Scaling.of_tasks(labels).apply_to_labels(labels).in_groups(groups)):
        if len(own):
            D = np.column_stack([np.ones(len(own)), Z[own.rows], own.values])
            design = Design(D, own.tasks, own.n_tasks, np.zeros(len(D)))
            fit = Posterior.fit(design.sums(_INTERCEPT))
            levels[:, task] = np.append(fit.effects, 0)[groups]
            leverage = fit.covariances[own.tasks, 0, 0]
            levels[own.rows, task] -= design.misses(fit)[0] * leverage / (1 - leverage)
    return levels
