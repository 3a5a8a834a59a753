"""How tasks' measurements correlate, and how much of that the features explain."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from mtlcore.base.arrays import Floats, Indices, Mask, row_chunks
from mtlcore.base.labels import Labels, Scaling

FEWEST_ROWS = 10
# Of the pairs that are called clear, the share that may be chance.
FALSE_DISCOVERIES = 0.05
# In standard errors of the correlation between a task's predictions and its labels.
_LEAST_SKILL = 2


@dataclass(frozen=True, eq=False)
class Relation:
    """Three matrices, tasks × tasks, with NaN where the data cannot show a value.

    Attributes
    ----------
    values : a covariance over the two measurements' standard deviations, so that parts add up.
    correlations : the same over the part's own standard deviations.
    is_clear : whether it can be told from zero.
    """

    values: Floats
    correlations: Floats
    is_clear: Mask

    @classmethod
    def of(cls, values: Floats, correlations: Floats, scores: Floats, shown: Mask) -> "Relation":
        """`scores` are standard normal for unrelated tasks."""
        shown = shown & np.isfinite(values + correlations)
        tested, is_clear = np.triu(shown, 1), np.zeros_like(shown)
        if tested.any():
            chances = 2 * ndtr(-np.abs(np.nan_to_num(scores[tested])))
            is_clear[tested] = false_discovery_control(chances) <= FALSE_DISCOVERIES
        values, correlations = (
            np.where(shown, each.clip(-1, 1), np.nan) for each in (values, correlations)
        )
        return cls(values, correlations, is_clear | is_clear.T)

    def similarity(self) -> Floats:
        """Squared correlations, with 0 for those that are not clear."""
        return np.where(self.is_clear, self.correlations**2, np.eye(len(self.values)))


class _Moments(NamedTuple):
    """Over the rows with both of a pair: their number, the covariance, the first's variance."""

    n: Floats
    covariance: Floats
    variance: Floats

    @classmethod
    def of(cls, labels: Labels) -> "_Moments":
        totals = np.zeros((4, labels.n_tasks, labels.n_tasks))
        for rows in row_chunks(*labels.shape, 2**23):
            table = labels.on_rows(np.arange(rows.start, rows.stop)).to_dense()
            has, Y = ~np.isnan(table) * 1.0, np.nan_to_num(table)
            totals += has.T @ has, Y.T @ has, Y.T**2 @ has, Y.T @ Y
        means, squares, products = totals[1:] / np.maximum(totals[0], 1)
        return cls(totals[0], products - means * means.T, squares - means**2)


def _correlations(covariance: Floats, variance: Floats) -> Floats:
    """Of z-scores; NaN where one of the two does not vary."""
    spread = np.sqrt(np.where(variance > 1e-10, variance, np.nan))
    return covariance / spread / spread.T


def _fisher(correlations: Floats, n: Floats) -> Floats:
    return np.arctanh(correlations.clip(-1 + 1e-12, 1 - 1e-12)) * np.sqrt(np.maximum(n - 3, 0))


def correlate(labels: Labels) -> tuple[Indices, Relation]:
    """How many rows have both of each pair, and Pearson's correlation over those."""
    n, covariance, variance = _Moments.of(Scaling.of_tasks(labels).apply_to_labels(labels))
    r = _correlations(covariance, variance)
    return n.astype(np.intp), Relation.of(r, r, _fisher(r, n), n >= FEWEST_ROWS)


def decompose(F: Floats, Y: Floats) -> tuple[Relation, Relation]:
    """What the features explain and what is left, from held-out predictions F of z-scores Y.

    The model's own Ω and Ψ would do on many rows. On few, it takes noise that the tasks share
    for a curve of the features, and only held-out labels show that it is none.
    """
    known = ~np.isnan(Y)
    counts = np.maximum(known.sum(axis=0), 1)
    f, y = (np.where(known, each - np.sum(each, 0, where=known) / counts, 0) for each in (F, Y))
    products, of_f, of_y = (np.sum(a * b, axis=0) for a, b in ((f, y), (f, f), (y, y)))
    # Scaled to what the labels bear out, so that the two parts add up.
    F = F * np.clip(products / (of_f + 1e-30), 0, 1.5)
    has_skill = products * np.sqrt(counts) > _LEAST_SKILL * np.sqrt(of_f * of_y)
    varies = (counts >= FEWEST_ROWS) & (of_y > 1e-10 * counts)
    shown, spreads = np.outer(varies, varies), np.sqrt(np.where(varies, of_y / counts, 1))

    explained = np.cov(F.T, bias=True) / np.outer(spreads, spreads)
    n, left, variance = _Moments.of(Labels.from_dense((Y - F) / spreads))
    signals = np.diag(explained)[:, None]
    # It errs by each task's noise, and by which rows there are.
    from_noise = signals * np.diag(left) / counts
    errors = np.sqrt(from_noise + from_noise.T + signals * signals.T / len(F) + 1e-30)
    scores, r = explained / errors * np.outer(has_skill, has_skill), _correlations(left, variance)
    return (
        Relation.of(explained, np.nan_to_num(_correlations(explained, signals)), scores, shown),
        Relation.of(left, np.nan_to_num(r), _fisher(r, n), shown & (n >= FEWEST_ROWS)),
    )
