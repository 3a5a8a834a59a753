"""Intervals and probabilities from held-out predictions."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from mtlcore.base.arrays import Floats, Mask
from mtlcore.base.errors import quote_names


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


class Estimate(NamedTuple):
    """Predictions, and numbers that grow as their squared errors do."""

    means: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class Errors:
    """Held-out errors in one question, each over √(its predicted variance + `floor`), sorted."""

    scores: Floats
    floor: float
    least_variance: float
    codes: Floats | None
    probability: Probability | None

    @classmethod
    def of_scores(cls, scores: Floats, probability: Probability | None = None) -> "Errors":
        """From absolute errors, each over its row's scale if rows have one."""
        return cls(np.sort(scores), 0.0, 0.0, None, probability)

    @classmethod
    def of(cls, truth: Floats, estimate: Estimate, codes: Floats | None) -> "Errors":
        """`codes` are the values of no and yes, if the task has only those."""
        means, variances = estimate
        probability = None
        if codes is not None:
            probability = Probability.fit(_share(means, codes), truth > codes.mean())
            means = codes[0] + np.ptp(codes) * probability(_share(means, codes))
        if len(truth) == 0:
            return cls(truth, 1.0, 0.0, codes, probability)
        floors = _FLOORS * variances.mean() + 1e-30
        scales = np.sqrt(variances + floors[:, None])
        scores = np.abs(truth - means) / scales
        # The likelihood of Laplace errors, which a few large ones do not decide.
        best = np.argmin(np.log(scores.mean(axis=1) + 1e-30) + np.log(scales).mean(axis=1))
        return cls(
            np.sort(scores[best]), float(floors[best]), float(variances.min()), codes, probability
        )

    def values(self, means: Floats) -> Floats:
        """The means, or for a yes/no task the calibrated place between its two codes."""
        if self.codes is None or self.probability is None:
            return means
        return self.codes[0] + np.ptp(self.codes) * self.probability(_share(means, self.codes))

    def margins(self, variances: Floats | float, coverage: float) -> Floats:
        """By the ⌈(n + 1) · coverage⌉-th smallest of the n scores; infinite if they are too few.

        A new score that is exchangeable with these is no larger with at least that probability.
        """
        rank = ceil((len(self.scores) + 1) * coverage - 1e-9)
        score = self.scores[rank - 1] if 0 < rank <= len(self.scores) else np.inf
        return score * self._scales(variances)

    def levels(self, errors: Floats, variances: Floats | float) -> Floats:
        """For each new error, the coverage above which its margin holds it."""
        scores = np.abs(errors) / self._scales(variances)
        return self.scores.searchsorted(scores) / (len(self.scores) + 1)

    def _scales(self, variances: Floats | float) -> Floats:
        # No interval is narrower than any that held-out labels have put to the test.
        return np.sqrt(np.maximum(variances, self.least_variance) + self.floor)


def _share(values: Floats, codes: Floats) -> Floats:
    return (values - codes[0]) / np.ptp(codes)
