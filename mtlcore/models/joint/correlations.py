"""How tasks' measurements correlate, and how much of that the features explain."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr
from scipy.stats import false_discovery_control

from mtlcore.base.arrays import Floats, Indices, Mask, row_chunks
from mtlcore.base.effective_rows import design_effects
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.links import Links

Aspect = Literal["measured", "explained", "left", "between", "within", "changes"]

FEWEST_ROWS = 10
# Of the pairs that are called clear, the share that may be chance.
FALSE_DISCOVERIES = 0.05
# In standard errors of the correlation between a task's predictions and its labels.
_LEAST_SKILL = 2
# Over linked rows, p-values are multiplied by this. With 1, panels of random walks get too many.
_CAUTION = 2.5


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


def _student(correlations: Floats, n: Floats) -> Floats:
    """As `_fisher`, for effective rows. They may be very few, and are only an estimate."""
    freedom, r = np.maximum(n - 2, 1e-3), np.abs(correlations).clip(0, 1 - 1e-12)
    tails = stdtr(freedom, -r * np.sqrt(freedom / (1 - r**2)))
    return -ndtri(np.clip(_CAUTION * tails, 1e-300, 0.5))


def correlate(labels: Labels, links: Links | None) -> tuple[Indices, dict[Aspect, Relation]]:
    """How many rows have both of each pair, and what the labels show with no model.

    That is Pearson's correlation, with its parts where there are subjects, and with that of the
    changes in one series.
    """
    labels = Scaling.of_tasks(labels).apply_to_labels(labels)
    n, covariance, variance = _Moments.of(labels)
    r, shown = _correlations(covariance, variance), n >= FEWEST_ROWS
    if links is None:
        return n.astype(np.intp), {"measured": Relation.of(r, r, _fisher(r, n), shown)}
    Y = labels.to_dense()
    scores = _student(r, n / design_effects(Y, links))
    found: dict[Aspect, Relation] = {"measured": Relation.of(r, r, scores, shown)}
    if links.subjects is None:
        found["changes"] = _changes(Y, links)
    else:
        found["between"], found["within"] = _by_subjects(Y, links, shown & np.isfinite(r))
    return n.astype(np.intp), found


def are_related(labels: Labels, links: Links | None) -> Mask:
    """The pairs whose labels are clearly related in any of those ways."""
    return np.logical_or.reduce([each.is_clear for each in correlate(labels, links)[1].values()])


def _linked(Y: Floats, links: Links) -> tuple[_Moments, Floats, Floats]:
    """The moments, the correlations, and the independent rows that those are worth."""
    moments = _Moments.of(Labels.from_dense(Y))
    centred = Y - np.nansum(Y, axis=0) / np.maximum(np.diag(moments.n), 1)
    r = _correlations(moments.covariance, moments.variance)
    return moments, r, moments.n / design_effects(centred, links)


def _changes(Y: Floats, links: Links) -> Relation:
    """From each row to the next. Two series that wander show a relation only in these."""
    assert links.times is not None
    is_placed = ~np.isnan(links.times) & np.any(~np.isnan(Y), axis=1)
    rows = links.order[is_placed[links.order]]
    moments, r, n = _linked(np.diff(Y[rows], axis=0), links.take(rows[1:]))
    return Relation.of(r, r, _student(r, n), moments.n >= FEWEST_ROWS)


def _by_subjects(Y: Floats, links: Links, shown: Mask) -> tuple[Relation, Relation]:
    """The covariance of z-scores Y between subjects, and that within them."""
    series, has, Z = links.series, ~np.isnan(Y) * 1.0, np.nan_to_num(Y)
    sums, counts = (pd.DataFrame(each).groupby(series).sum().to_numpy() for each in (Z, has))
    sizes = np.where(has, counts[series], np.nan)
    means = sums[series] / sizes
    deviations = (Y - means) * np.sqrt(sizes / np.where(sizes > 1, sizes - 1, np.nan))
    moments, r, n = _linked(deviations, links)
    shown = shown & (moments.n >= FEWEST_ROWS)
    within = Relation.of(moments.covariance, np.nan_to_num(r), _student(r, n), shown)

    # From different rows of a subject, since its means also hold what is shared within a row.
    weights = 1 / np.maximum(counts.max(axis=1, keepdims=True) - 1, 1)
    products, n_products = (
        total.T @ (total * weights) - cells.T @ (cells * weights[series])
        for total, cells in ((sums, Z), (counts, has))
    )
    between = products / np.where(n_products > 1e-6, n_products, np.nan)
    moments, r, n = _linked(means, links)
    # It is clear as far as the means correlate, both with that share and without it.
    without = np.sign(r) * _correlations(between, moments.variance)
    scores = _student(np.minimum(np.abs(r), without).clip(0), n)
    r = np.nan_to_num(_correlations(between, np.diag(between)[:, None]))
    return Relation.of(between, r, scores, shown), within


def decompose(F: Floats, Y: Floats, links: Links | None) -> tuple[Relation, Relation]:
    """What the features explain and what is left, from held-out predictions F of z-scores Y.

    The model's own Ω and Ψ would do on many rows. On few, it takes noise that the tasks share
    for a curve of the features, and only held-out labels show that it is none.
    """
    known = ~np.isnan(Y)
    counts = np.maximum(known.sum(axis=0), 1)
    f, y = (np.where(known, each - np.sum(each, 0, where=known) / counts, 0) for each in (F, Y))
    products, of_f, of_y = (np.sum(a * b, axis=0) for a, b in ((f, y), (f, f), (y, y)))
    # Scaled to what the labels bear out, so that the two parts add up.
    slopes = np.clip(products / (of_f + 1e-30), 0, 1.5)
    F = F * slopes
    misses = np.where(known, y - f * slopes, np.nan)
    effects = design_effects(np.hstack([F - F.mean(axis=0), misses]), links)
    (of_signals, mixed), (_, of_errors) = (np.hsplit(half, 2) for half in np.vsplit(effects, 2))
    has_skill = products * np.sqrt(counts / np.diag(mixed)) > _LEAST_SKILL * np.sqrt(of_f * of_y)
    varies = (counts >= FEWEST_ROWS) & (of_y > 1e-10 * counts)
    shown, spreads = np.outer(varies, varies), np.sqrt(np.where(varies, of_y / counts, 1))

    explained = np.cov(F.T, bias=True) / np.outer(spreads, spreads)
    n, left, variance = _Moments.of(Labels.from_dense((Y - F) / spreads))
    signals = np.diag(explained)[:, None]
    # It errs by each task's noise, and by which rows there are.
    from_noise = signals * np.diag(left) / counts * mixed
    errors = np.sqrt(from_noise + from_noise.T + signals * signals.T * of_signals / len(F) + 1e-30)
    scores, r = explained / errors * np.outer(has_skill, has_skill), _correlations(left, variance)
    if links and links.times is not None:
        # Forecasts err most, in all tasks at once, on the rows that lie furthest ahead.
        squares = misses**2 / (np.nansum(misses**2, axis=0) / counts + 1e-30)
        of_errors = of_errors * (1 + _Moments.of(Labels.from_dense(squares)).covariance.clip(0))
    of_left = _fisher(r, n) if links is None else _student(r, n / of_errors)
    return (
        Relation.of(explained, np.nan_to_num(_correlations(explained, signals)), scores, shown),
        Relation.of(left, np.nan_to_num(r), of_left, shown & (n >= FEWEST_ROWS)),
    )
