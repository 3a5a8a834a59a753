"""Intervals and probabilities from held-out predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import ceil, floor
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.errors import quote_names
from mtlcore.base.warps import Warp


class FewLabelsWarning(UserWarning):
    """A task has too few held-out labels for an interval of the coverage that was asked for."""


def too_few_labels(names: list[str], coverage: float) -> str:
    return (
        f"An interval of {100 * coverage:g}% needs {ceil(coverage / (1 - coverage) - 1e-9):,} "
        f"held-out labels. These tasks have fewer, and get none: {quote_names(names)}. "
        "Ask for less coverage, or add labels."
    )


@dataclass(frozen=True, eq=False)
class Probability:
    """Platt's scaling, on a score and on its logit. The probability never falls as it rises.

    The logit suits a score that is nearly a probability already, which Platt's curve alone would
    pull away from 0 and 1.
    """

    weights: Floats

    @classmethod
    def fit(cls, scores: Floats, is_yes: Mask) -> "Probability":
        """From held-out scores, on a scale where no is 0 and yes is 1."""
        n_yes, n = is_yes.sum(), len(is_yes)
        # Platt's soft targets keep the slopes finite where the scores separate the classes.
        soft = np.where(is_yes, (n_yes + 1) / (n_yes + 2), 1 / (n - n_yes + 2))
        rate = (n_yes + 1) / (n + 2)
        centre = _terms(np.array([rate]))[0] * [1, 1, 0]
        inputs = _terms(scores) - centre
        # Without evidence, the curve is one that leaves scores near the base rate alone.
        start = np.array([0.5 / (rate * (1 - rate)), 0.5, logit(rate)])
        pull = np.array([0.5 / start[0] ** 2, 2, 0.1])

        def loss(weights: Floats) -> tuple[float, Floats]:
            odds, away = inputs @ weights, weights - start
            value = np.sum(np.logaddexp(0, odds) - soft * odds) + pull @ away**2 / 2
            return value, inputs.T @ (expit(odds) - soft) + pull * away

        weights = minimize(loss, start, jac=True, bounds=[(1e-3, None), (0, None), (None, None)]).x
        return cls(weights - [0, 0, centre @ weights])

    def __call__(self, scores: Floats) -> Floats:
        return expit(_terms(scores) @ self.weights)


def _terms(scores: Floats) -> Floats:
    return np.column_stack([scores, logit(scores.clip(0.01, 0.99)), np.ones(len(scores))])


# The model's own error, as a multiple of the mean variance that it predicts.
_FLOORS = np.array([0.1, 0.3, 1.0, 3.0, 10.0])
_TILTS, _USUAL_TILT = np.array([0, -0.3, -0.15, 0.15, 0.3, 0.5, 0.8]), 0.2
# Errors are lopsided where one tail is so many times as long as the other.
_LOPSIDED, _FEWEST_LOPSIDED = 1.5, 100


class Estimate(NamedTuple):
    """Predictions, and numbers that grow as their squared errors do."""

    means: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class Errors:
    """Held-out errors in one question, each over √(its predicted variance + `floor`), sorted.

    Attributes
    ----------
    deviation, shift : the scores' root mean square, and what else `Warp.mean` needs for the
        held-out labels' total to come out right. Both are from before any tilt.
    is_lopsided : whether one tail is far longer than the other. Only then do the scores have signs.
    tilt : how much the logarithm of an interval's width grows with the prediction's z-score.
    """

    scores: Floats
    floor: float = 0.0
    least_variance: float = 0.0
    codes: Floats | None = None
    probability: Probability | None = None
    deviation: float = 0.0
    shift: float = 0.0
    is_lopsided: bool = False
    tilt: float = 0.0

    @classmethod
    def of_predictions(
        cls, truth: Floats, centres: Floats, spreads: Floats | float, warp: Warp | None
    ) -> "Errors":
        """`warp` leads to the scale of these values. Without one, intervals are symmetric."""
        scores = (truth - centres) / spreads
        deviation = float(np.sqrt(np.mean(scores**2))) if len(scores) else 0.0
        errors = cls(np.sort(np.abs(scores)), deviation=deviation)
        if warp is not None and warp.bends and len(scores):
            return replace(errors, shift=warp.shift_for(truth, centres, spreads * deviation))
        if warp is not None and len(scores) >= _FEWEST_LOPSIDED and len(np.unique(truth)) > 20:
            tails = np.diff(np.quantile(scores, [0.05, 0.5, 0.95]))
            if tails.max() > _LOPSIDED * tails.min() > 0:
                return replace(errors, scores=np.sort(scores), is_lopsided=True)
        return errors

    @classmethod
    def of(
        cls, truth: Floats, estimate: Estimate, codes: Floats | None, warp: Warp | None = None,
        floors: Floats = _FLOORS,
    ) -> "Errors":  # fmt: skip
        """`codes` are the values of no and yes, if the task has only those."""
        means, variances = estimate
        probability = None
        if codes is not None:
            probability = Probability.fit(_share(means, codes), truth > codes.mean())
            means = codes[0] + np.ptp(codes) * probability(_share(means, codes))
        if len(truth) == 0:
            return cls(truth, 1.0, 0.0, codes, probability)
        floors = floors * variances.mean() + 1e-30
        scales = np.sqrt(variances + floors[:, None])
        best = np.argmin(_laplace_loss(truth - means, scales))
        errors = cls.of_predictions(truth, means, scales[best], warp)
        if warp is not None and codes is None:
            tilted = scales[best] * _stretches(_TILTS[:, None], means)
            losses = _laplace_loss(truth - means, tilted)
            chosen = np.argmin(losses + (_TILTS / _USUAL_TILT) ** 2 / (2 * len(truth)))
            found = cls.of_predictions(truth, means, tilted[chosen], warp)
            errors = replace(
                errors, scores=found.scores, is_lopsided=found.is_lopsided, tilt=_TILTS[chosen]
            )
        return replace(
            errors, floor=float(floors[best]), least_variance=float(variances.min()), codes=codes,
            probability=probability,
        )  # fmt: skip

    def values(self, means: Floats) -> Floats:
        """The means, or for a yes/no task the calibrated place between its two codes."""
        if self.codes is None or self.probability is None:
            return means
        return self.codes[0] + np.ptp(self.codes) * self.probability(_share(means, self.codes))

    def spreads(self, variances: Floats) -> Floats:
        """What the errors are multiples of, at these predicted variances."""
        # No interval is narrower than any that held-out labels have put to the test.
        return np.sqrt(np.maximum(variances, self.least_variance) + self.floor)

    def ends(self, coverage: float) -> tuple[float, float]:
        """± the ⌈(n + 1) · coverage⌉-th smallest of the n scores; infinite if they are too few.

        A new score that is exchangeable with these is no larger with at least that probability.
        Lopsided scores leave out as many in each tail instead.
        """
        n = len(self.scores)
        if not 0 < (rank := ceil((n + 1) * coverage - 1e-9)) <= n:
            return -np.inf, np.inf
        if not self.is_lopsided:
            return -self.scores[rank - 1], self.scores[rank - 1]
        outside = max(floor((n + 1) * (1 - coverage) / 2 + 1e-9), 1)
        return min(self.scores[outside - 1], 0), max(self.scores[-outside], 0)

    def levels(self, scores: Floats) -> Floats:
        """For each new score, the coverage above which the ends hold it."""
        n = len(self.scores)
        if self.is_lopsided:
            below = self.scores.searchsorted(scores)
            return 1 - 2 * (np.minimum(below, n - below) + 1) / (n + 1)
        return self.scores.searchsorted(np.abs(scores)) / (n + 1)


def _laplace_loss(misses: Floats, scales: Floats) -> Floats:
    """For each row of scales, less the log-likelihood. A few large errors do not decide it."""
    return np.log(np.mean(np.abs(misses) / scales, axis=1) + 1e-30) + np.log(scales).mean(axis=1)


def _stretches(tilts: Floats, z_scores: Floats) -> Floats:
    return np.exp(tilts * z_scores.clip(-2, 2))


class Doubt(NamedTuple):
    """How far predictions may be off: each cell's spread, times a score of its `Errors`.

    Where several doubts cover a cell, its interval is what they all allow.

    Attributes
    ----------
    errors : one for each column, unless there is one column and `places` has each row's, or −1.
    spreads : (rows, columns), with NaN in the cells that it does not cover.
    stretches : what the tilts multiply the spreads by. They size intervals, and move no mean.
    """

    errors: Sequence[Errors]
    spreads: Floats
    places: Indices | None = None
    stretches: Floats | float = 1.0

    @classmethod
    def tilted(cls, errors: Sequence[Errors], spreads: Floats, z_scores: Floats) -> "Doubt":
        tilts = np.array([each.tilt for each in errors])
        return cls(errors, spreads, None, _stretches(tilts, z_scores) if tilts.any() else 1.0)

    @classmethod
    def joined(cls, chunks: Sequence["Doubt"]) -> "Doubt":
        first = chunks[0]._replace(spreads=np.vstack([each.spreads for each in chunks]))
        if np.ndim(first.stretches):
            return first._replace(stretches=np.vstack([each.stretches for each in chunks]))
        return first

    def placed(self, rows: Indices, cells: Mask) -> "Doubt":
        """As one for a larger table, of which it had these rows, and covers only these cells."""
        spreads, stretches = np.full(cells.shape, np.nan), self.stretches
        spreads[rows] = np.where(cells[rows], self.spreads, np.nan)
        if np.ndim(stretches):
            stretches = np.ones(cells.shape)
            stretches[rows] = self.stretches
        return self._replace(spreads=spreads, stretches=stretches)

    def _of_cells(self, fact: Callable[[Errors], float]) -> Floats:
        facts = np.array([*map(fact, self.errors), np.nan])
        return facts[:-1] if self.places is None else facts[self.places, None]

    def widened(self, variances: Floats | None) -> "Doubt":
        if variances is None:
            return self
        sizes = self._of_cells(lambda each: each.deviation**2 or np.inf)
        spreads = np.sqrt(self.spreads**2 + variances / sizes)
        if not np.ndim(self.stretches):
            return self._replace(spreads=spreads)
        stretched = np.sqrt((self.spreads * self.stretches) ** 2 + variances / sizes)
        return self._replace(spreads=spreads, stretches=stretched / spreads)

    @staticmethod
    def margins(doubts: Sequence["Doubt"], coverage: float, shape: tuple[int, ...]) -> Floats:
        """(2, rows, columns): from the predictions to the ends, or infinite where none is known."""
        margins = np.full((2, *shape), np.inf)
        for doubt, side in product(doubts, (0, 1)):
            scores = doubt._of_cells(lambda each: abs(each.ends(coverage)[side]))  # noqa: B023
            np.fmin(margins[side], scores * doubt.spreads * doubt.stretches, out=margins[side])
        margins[0] *= -1
        return margins

    @staticmethod
    def moments(doubts: Sequence["Doubt"], shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """Each cell's standard deviation and `Errors.shift`, by the last doubt that covers it."""
        deviations, shifts = np.zeros((2, *shape))
        for doubt in doubts:
            # An unseen group's mean goes by the first errors, though it gets no interval.
            doubt = doubt._replace(places=None if doubt.places is None else doubt.places.clip(0))
            covers = np.isfinite(doubt.spreads)
            np.multiply(
                doubt.spreads, doubt._of_cells(lambda e: e.deviation), deviations, where=covers
            )
            np.copyto(shifts, doubt._of_cells(lambda each: each.shift), where=covers)
        return deviations, shifts

    @staticmethod
    def levels(doubts: Sequence["Doubt"], misses: Floats) -> Floats:
        """For each error, the coverage above which its interval holds it; NaN without doubts."""
        levels = np.full(misses.shape, np.nan)
        for doubt in doubts:
            for own, errors, scores in zip(
                levels.T, doubt.errors, (misses / doubt.spreads / doubt.stretches).T, strict=True
            ):
                np.fmax(own, errors.levels(scores), out=own, where=~np.isnan(scores))
        return levels


def _share(values: Floats, codes: Floats) -> Floats:
    return (values - codes[0]) / np.ptp(codes)
