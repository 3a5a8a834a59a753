"""Intervals and probabilities from held-out predictions."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from mtlcore.data.arrays import Floats, Mask
from mtlcore.data.errors import quote_names


class FewLabelsWarning(UserWarning):
    """A task has too few held-out labels for an interval of the coverage that was asked for."""


def margin(errors: Floats, coverage: float) -> float:
    """The ⌈(n + 1) · coverage⌉-th smallest of n absolute errors; infinite if there are too few.

    A new error that is exchangeable with these is no larger with at least that probability.
    """
    rank = ceil((len(errors) + 1) * coverage - 1e-9)
    return float(np.partition(errors, rank - 1)[rank - 1]) if 0 < rank <= len(errors) else np.inf


def levels(errors: Floats, new: Floats) -> Floats:
    """For each new error, the coverage above which the `margin` of `errors` holds it."""
    return np.sort(errors).searchsorted(new) / (len(errors) + 1)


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
