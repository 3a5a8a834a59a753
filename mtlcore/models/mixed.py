"""Estimators for rows in groups: the mixed model, and ridge in each group as its unshared form."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import t as student_t
from sklearn.ensemble import HistGradientBoostingRegressor

from mtlcore.base.arrays import Floats, Indices, row_chunks, sample_rows, take_rows
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.labels import Labels, Scaling, Splits, Splitter
from mtlcore.base.parts import InnerPart, Part, Sum
from mtlcore.base.ridge import PENALTIES, RidgePath, common_penalty
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.models.random_effects import Posterior, Predictor, Sums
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
        means, spreads = Predictor.of(posterior).predict(self.X, self.groups)
        return self.D[:, -1] - means, spreads


class Trial(NamedTuple):
    """Each fold's fit, their errors on the held-out labels, and the terms that all rows pick."""

    fits: list[Posterior]
    misses: Floats
    spreads: Floats
    terms: Indices = _INTERCEPT


@dataclass(frozen=True, eq=False)
class GroupFit:
    """What predicts one target in groups, on z-scores.

    Attributes
    ----------
    trees : the nonlinear shared part, if there is one.
    errors : on held-out labels, over their predicted standard deviations. They size intervals.
    """

    linear: Predictor
    trees: InnerPart | None
    errors: Errors

    def curve(self, X: Floats) -> Floats:
        """(rows, 1): the nonlinear shared part."""
        return self.trees.predict(X) if self.trees else np.zeros((len(X), 1))

    def frozen(self) -> "GroupFit":
        return GroupFit(self.linear, self.trees and self.trees.frozen(), self.errors)


class GroupModel(Part, frozen=True, tag="groups"):
    """A model of each target in groups of rows.

    Attributes
    ----------
    features : the scaling of those first features that it uses.
    scalings : each target's, with an entry for each group and a last one for an unseen group.
    fits : None for a target with no label in any group.
    groups_are_tasks : whether the tasks are the groups of one target, or else the targets.
    """

    features: Scaling
    scalings: list[Scaling]
    fits: list[GroupFit | None]
    groups_are_tasks: bool

    @property
    def n_tasks(self) -> int:
        return len(self.scalings[0].mean) - 1 if self.groups_are_tasks else len(self.fits)

    def predict(self, X: Floats) -> Floats:
        """Every group on every row or, of several targets, each in an unseen group."""
        fit, scaling = self.fits[0], self.scalings[0]
        if not self.groups_are_tasks or fit is None:
            return self.predict_in(X, np.full(len(X), -1))[0]
        Z = self._scaled(X)
        return scaling.mean[:-1] + scaling.scale[:-1] * (
            fit.linear.in_every_group(Z) + fit.curve(Z)
        )

    def predict_for(self, X: Floats, tasks: Indices) -> Floats:
        if self.groups_are_tasks:
            return self.predict_in(X, tasks)[0][:, 0]
        return super().predict_for(X, tasks)

    def predict_in(self, X: Floats, groups: Indices) -> tuple[Floats, Floats]:
        """Predictions (rows, targets) in each row's group, where −1 is an unseen one.

        Beside them are the standard deviations of their errors, if the model can tell.
        """
        values = np.zeros((len(X), len(self.fits)))
        spreads, Z = np.full_like(values, np.inf), self._scaled(X)
        for target, (fit, scaling) in enumerate(zip(self.fits, self.scalings, strict=True)):
            if fit is not None:
                means, own = fit.linear.predict(Z, groups)
                means += fit.curve(Z)[:, 0]
                values[:, target] = scaling.mean[groups] + scaling.scale[groups] * means
                spreads[:, target] = scaling.scale[groups] * own
        return values, spreads

    def margins(self, spreads: Floats, coverage: float) -> Floats:
        """The intervals' half-widths around `predict_in`'s; infinite if labels are too few."""
        return spreads * [fit.errors.margins(1.0, coverage) if fit else np.inf for fit in self.fits]

    def levels(self, scores: Floats, targets: Indices) -> Floats:
        """For errors over their spreads, the coverage above which the intervals hold them."""
        found = np.zeros(len(scores))
        for target, fit in enumerate(self.fits):
            if fit is not None:
                found[targets == target] = fit.errors.levels(scores[targets == target], 1.0)
        return found

    def frozen(self) -> "GroupModel":
        fits = [fit and fit.frozen() for fit in self.fits]
        return GroupModel(self.features, self.scalings, fits, self.groups_are_tasks)

    def _scaled(self, X: Floats) -> Floats:
        return self.features.apply(X[:, : len(self.features.mean)])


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
    def fit(cls, design: Design, folds: Splits, seed: int, progress: Progress) -> "MixedFit":
        """`folds` has each one's training and held-out rows. The design's y is used up."""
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
        errors = Errors.of_scores(np.abs(trial.misses) / trial.spreads)
        shares = raw.share_between(), whole.share_between()
        return cls(Predictor.of(whole), trees, errors, *whole.departures(), shares)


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
            levels[:, task], leverage = (
                np.append(fit.effects, 0)[groups],
                fit.covariances[own.tasks, 0, 0],
            )
            levels[own.rows, task] -= design.misses(fit)[0] * leverage / (1 - leverage)
    return levels


# Labels from which fewer folds choose as well: three, and then one held-out quarter.
_LABELS_FOR_FEWER_FOLDS = (2000, 50_000)
_MOST_TUNING_GROUPS = 500


class GroupRegressor(MultiTaskRegressor):
    """A model of each target in groups of rows.

    The labels' tasks are the groups of one target, unless `fit` is given `groups`. Then they are
    several targets.

    Parameters
    ----------
    shared_scale : False if the groups of one target are different quantities.
    n_features : how many of X's first columns to use; by default all.
    """

    def __init__(
        self, shared_scale: bool = True, n_features: int | None = None, random_state: int = 0
    ) -> None:
        self.shared_scale = shared_scale
        self.n_features = n_features
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: Any,
        groups: Indices | None = None,
        *,
        originals: Indices | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        """`groups` numbers each row's from 0, or has −1. A row is held out with its original."""
        rows, labels = self._validate_training(X, y)
        rows = rows[:, : self.n_features]
        self._features = Scaling.of_columns(take_rows(rows, labels.labelled_rows))
        self.labels_ = [labels] if groups is None else labels.in_groups(groups)
        self.scalings_ = list(map(self._scaling, self.labels_))
        self.fits_: list[Any] = []
        for number, (own, scaling) in enumerate(zip(self.labels_, self.scalings_, strict=True)):
            report = part_of(progress, None, number, len(self.labels_))
            y = (own.values - scaling.mean[own.tasks]) / scaling.scale[own.tasks]
            keys = own.rows if originals is None else originals[own.rows]
            design = self._design(rows, own.with_values(y))
            self.fits_.append(
                self._fit(design, own.splitter_for(own.rows), keys, report) if len(y) else None
            )
        self._part = GroupModel(self._features, self.scalings_, self.fits_, groups is None)
        return self

    def _scaling(self, labels: Labels) -> Scaling:
        """With a last entry for an unseen group."""
        if len(labels) == 0:
            return Scaling(np.zeros(labels.n_tasks + 1), np.ones(labels.n_tasks + 1))
        pooled = Scaling.of_pooled_tasks(labels)
        own = pooled if self.shared_scale else Scaling.of_tasks(labels)
        return Scaling(np.append(own.mean, pooled.mean[0]), np.append(own.scale, pooled.scale[0]))

    def _design(self, X: Floats, labels: Labels) -> Design:
        D = np.ones((len(labels), X.shape[1] + 2))
        for cells in row_chunks(*D.shape):
            D[cells, 1:-1] = self._features.apply(X[labels.rows[cells]])
        D[:, -1] = labels.values
        return Design(D, labels.tasks, labels.n_tasks)

    def _fit(
        self, design: Design, splitter: Splitter | None, keys: Indices, progress: Progress
    ) -> GroupFit:
        raise NotImplementedError


class MixedModel(GroupRegressor):
    """A shared part, and each group's departure from it, shrunk by how much its rows can tell.

    Attributes
    ----------
    fits_ : a `MixedFit` for each target; None for one with no label in any group.
    """

    fits_: list[MixedFit | None]

    def _fit(
        self, design: Design, splitter: Splitter | None, keys: Indices, progress: Progress
    ) -> MixedFit:
        return MixedFit.fit(
            design, self._folds(design.groups, splitter, keys), self.random_state, progress
        )

    def _folds(self, groups: Indices, splitter: Splitter | None, keys: Indices) -> Splits:
        size = int(np.searchsorted(_LABELS_FOR_FEWER_FOLDS, len(keys)))
        # Not the seed's own first draws, which may have made a simulated feature.
        rng = np.random.default_rng([self.random_state, 1])
        n_folds = (5, 3, 4)[size]
        folds = splitter.folds(n_folds) if splitter else []
        # A splitter that holds out whole groups could never show what their own slopes gain.
        if not any(np.isin(groups[held_out], groups[train]).any() for train, held_out in folds):
            folds = Splitter.at_random(keys.max() + 1, rng, keys).folds(n_folds)
        return folds[-1:] if size == len(_LABELS_FOR_FEWER_FOLDS) else folds

    def effects(self, target: int, coverage: float) -> pd.DataFrame:
        """A row for each group with labels and each term, in the units of X and y.

        `group` is a position, and so is `feature`, which is −1 for the intercept.
        """
        fit, labels, scaling = self.fits_[target], self.labels_[target], self.scalings_[target]
        groups = np.flatnonzero(labels.counts)
        features = np.array([-1, *fit.linear.slopes] if fit else [], dtype=np.intp)
        estimates, errors = np.zeros((2, len(groups), len(features)))
        if fit is not None:
            estimates, variances = fit.departures[groups], fit.variances[groups]
            units = scaling.scale[groups, None] / np.append(self._features.scale, 1)[features]
            estimates *= units
            if not self.shared_scale:  # Each group was centred on its own labels' mean.
                estimates[:, 0] += scaling.mean[groups] - scaling.mean[groups].mean()
                variances[:, 0] += fit.linear.noise / labels.counts[groups]
            errors = np.sqrt(variances) * units
        halves = errors * student_t.ppf((1 + coverage) / 2, max(len(labels) - len(features), 1))
        return pd.DataFrame({
            "group": np.tile(groups, len(features)), "feature": np.repeat(features, len(groups)),
            "n": np.tile(labels.counts[groups], len(features)), "estimate": estimates.T.ravel(),
            "lower": (estimates - halves).T.ravel(), "upper": (estimates + halves).T.ravel(),
        })  # fmt: skip


class GroupRidges(GroupRegressor):
    """Ridge in each group on its own rows, with the one penalty that suits the groups best."""

    def _fit(
        self, design: Design, splitter: Splitter | None, keys: Indices, progress: Progress
    ) -> GroupFit:
        """Nothing is shared, and a group with no label has the labels' mean."""
        counts = np.bincount(design.groups, minlength=design.n_groups)
        starts, tuning = np.cumsum(counts) - counts, np.flatnonzero(counts > 1)

        def path(group: int) -> RidgePath:
            progress("Fitting a ridge in each group", group / design.n_groups)
            rows = np.arange(starts[group], starts[group] + counts[group])
            return RidgePath(
                design.X[rows], design.D[rows, -1:], splitter=splitter and splitter.take(rows)
            )

        sample = tuning[sample_rows(len(tuning), _MOST_TUNING_GROUPS)].tolist()
        penalty = common_penalty(map(path, sample), PENALTIES)[0]
        weights = np.zeros((design.n_groups + 1, design.X.shape[1] + 1))
        # Groups of one size are solved together, by their rows' products if those are fewer.
        for size in np.unique(counts[counts > 0]):
            same = np.flatnonzero(counts == size)
            for groups in (same[each] for each in row_chunks(len(same), size * design.D.shape[1])):
                blocks = design.D[starts[groups, None] + np.arange(size), 1:]
                means = blocks.mean(axis=1, keepdims=True)
                X, y = np.split(blocks - means, [-1], axis=2)
                if size < X.shape[2]:
                    slopes = X.mT @ np.linalg.solve(X @ X.mT + penalty * np.eye(size), y)
                else:
                    slopes = np.linalg.solve(X.mT @ X + penalty * np.eye(X.shape[2]), X.mT @ y)
                intercepts = means[:, :, -1:] - means[:, :, :-1] @ slopes
                weights[groups] = np.concatenate([intercepts, slopes], axis=1)[:, :, 0]
        slopes, shared = np.arange(design.X.shape[1]), np.zeros(weights.shape[1])
        linear = Predictor(slopes, shared, weights, None, 1.0)
        return GroupFit(linear, None, Errors.of_scores(np.empty(0)))
