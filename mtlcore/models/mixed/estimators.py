"""Estimators for rows in groups: the mixed model, and ridge in each group as its unshared form."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import t as student_t

from mtlcore.base.arrays import Floats, Indices, row_chunks, sample_rows, take_rows
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.ridge import PENALTIES, RidgePath, common_penalty
from mtlcore.base.solving import Progress, no_progress, part_of
from mtlcore.base.splitters import Splitter
from mtlcore.base.warps import Warp
from mtlcore.models.mixed.design import Design
from mtlcore.models.mixed.model import GroupFit, GroupModel
from mtlcore.models.mixed.random_effects import GroupLines
from mtlcore.models.mixed.selection import MixedFit
from mtlcore.validation.intervals import Errors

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
    one_noise : whether the mixed model gives all groups one noise variance, whatever the data.
    """

    def __init__(
        self, shared_scale: bool = True, n_features: int | None = None, random_state: int = 0,
        one_noise: bool = False,
    ) -> None:  # fmt: skip
        self.shared_scale = shared_scale
        self.n_features = n_features
        self.random_state = random_state
        self.one_noise = one_noise

    def fit(
        self,
        X: ArrayLike,
        y: Any,
        groups: Indices | None = None,
        *,
        originals: Indices | None = None,
        warps: list[Warp] | None = None,
        codes: list[tuple[float, ...]] | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        """`groups` numbers each row's from 0, or has −1. A row is held out with its original.

        `warps` has the scale that a study has put each target on. `codes` has each target's no and
        yes if its model is to be logistic, and else an empty tuple.
        """
        rows, labels = self._validate_training(X, y)
        rows = rows[:, : self.n_features]
        self._features = Scaling.of_columns(take_rows(rows, labels.labelled_rows))
        self.labels_ = [labels] if groups is None else labels.in_groups(groups)
        codes = codes or [()] * len(self.labels_)
        self.scalings_ = list(map(self._scaling, self.labels_, codes))
        self.fits_: list[Any] = []
        for number, (own, scaling) in enumerate(zip(self.labels_, self.scalings_, strict=True)):
            report = part_of(progress, None, number, len(self.labels_))
            y = (own.values - scaling.mean[own.tasks]) / scaling.scale[own.tasks]
            keys = own.rows if originals is None else originals[own.rows]
            design = self._design(rows, own.with_values(y), is_logistic=bool(codes[number]))
            warp = (
                warps[number].standardised(scaling.mean[-1], scaling.scale[-1]) if warps else None
            )
            splitter = own.splitter_for(own.rows)
            self.fits_.append(self._fit(design, splitter, keys, warp, report) if len(y) else None)
        self._part = GroupModel(self._features, self.scalings_, self.fits_, groups is None)
        return self

    def _scaling(self, labels: Labels, codes: tuple[float, ...]) -> Scaling:
        """With a last entry for an unseen group."""
        if codes or len(labels) == 0:
            no, yes = codes or (0.0, 1.0)
            return Scaling(np.full(labels.n_tasks + 1, no), np.full(labels.n_tasks + 1, yes - no))
        pooled = Scaling.of_pooled_tasks(labels)
        own = pooled if self.shared_scale else Scaling.of_tasks(labels)
        return Scaling(np.append(own.mean, pooled.mean[0]), np.append(own.scale, pooled.scale[0]))

    def _design(self, X: Floats, labels: Labels, *, is_logistic: bool) -> Design:
        D = np.ones((len(labels), X.shape[1] + 2))
        for cells in row_chunks(*D.shape):
            D[cells, 1:-1] = self._features.apply(X[labels.rows[cells]])
        D[:, -1] = labels.values
        return Design(D, labels.tasks, labels.n_tasks, np.zeros(len(D)), is_logistic)

    def _fit(
        self,
        design: Design,
        splitter: Splitter | None,
        keys: Indices,
        warp: Warp | None,
        progress: Progress,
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
        self,
        design: Design,
        splitter: Splitter | None,
        keys: Indices,
        warp: Warp | None,
        progress: Progress,
    ) -> MixedFit:
        groups, size = design.groups, int(np.searchsorted(_LABELS_FOR_FEWER_FOLDS, len(keys)))
        # Not the seed's own first draws, which may have made a simulated feature.
        rng = np.random.default_rng([self.random_state, 1])
        n_folds = (5, 3, 4)[size]
        folds = splitter.folds(n_folds) if splitter else []
        # A splitter that holds out whole groups could never show what their own slopes gain.
        if not any(np.isin(groups[held_out], groups[train]).any() for train, held_out in folds):
            folds = Splitter.at_random(keys.max() + 1, rng, keys).folds(n_folds)
        folds = folds[-1:] if size == len(_LABELS_FOR_FEWER_FOLDS) else folds
        return MixedFit.fit(
            design, folds, self.random_state, warp, progress, one_noise=self.one_noise
        )

    def effects(self, target: int, coverage: float) -> pd.DataFrame:
        """A row for each group with labels and each term, in the units of X and y or log-odds.

        `group` is a position, and so is `feature`, which is −1 for the intercept.
        """
        fit, labels, scaling = self.fits_[target], self.labels_[target], self.scalings_[target]
        groups = np.flatnonzero(labels.counts)
        features = np.array([-1, *fit.linear.slopes] if fit else [], dtype=np.intp)
        estimates, errors = np.zeros((2, len(groups), len(features)))
        if fit is not None:
            estimates, variances = fit.departures[groups], fit.variances[groups]
            scales = np.ones(len(groups)) if fit.linear.is_logistic else scaling.scale[groups]
            units = scales[:, None] / np.append(self._features.scale, 1)[features]
            estimates *= units
            if not self.shared_scale:  # Each group was centred on its own labels' mean.
                estimates[:, 0] += scaling.mean[groups] - scaling.mean[groups].mean()
                noises = 1 if fit.linear.noises is None else fit.linear.noises[groups]
                variances[:, 0] += fit.linear.noise * noises / labels.counts[groups]
            errors = np.sqrt(variances) * units
        degrees = np.full(len(groups), max(len(labels) - len(features), 1))
        if fit is not None and fit.linear.noises is not None:
            # A group's noise rests on its own labels, and on a prior that is worth a few more.
            degrees = labels.counts[groups] + 3
        halves = errors * student_t.ppf((1 + coverage) / 2, degrees)[:, None]
        return pd.DataFrame({
            "group": np.tile(groups, len(features)), "feature": np.repeat(features, len(groups)),
            "n": np.tile(labels.counts[groups], len(features)), "estimate": estimates.T.ravel(),
            "lower": (estimates - halves).T.ravel(), "upper": (estimates + halves).T.ravel(),
        })  # fmt: skip


class GroupRidges(GroupRegressor):
    """Ridge in each group on its own rows, with the one penalty that suits the groups best."""

    def _fit(
        self,
        design: Design,
        splitter: Splitter | None,
        keys: Indices,
        warp: Warp | None,
        progress: Progress,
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
        linear = GroupLines(slopes, shared, weights, None, 1.0)
        return GroupFit(linear, None, Errors(np.empty(0)))
