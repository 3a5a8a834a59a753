"""How tasks' measurements correlate, which can stand in for others, and what to measure next."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from mtlcore.base.arrays import Floats, Indices, Mask, row_chunks
from mtlcore.base.labels import Labels, Scaling, Splits
from mtlcore.base.solving import Progress
from mtlcore.models.joint.conditioning import padded_precisions, residual_covariance
from mtlcore.models.joint.model import JointModel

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


MOST_SEARCHED = 12
# A row counts as having the tasks that matter if it loses no more R² than this by its gaps.
_LOST_TO_GAPS = 0.02
_FEWEST_SCORED = 30
_MOST_HELPERS, _LEAST_HELP = 4, 0.005


class Skill(NamedTuple):
    """Each task's held-out R², and the number of labels behind it."""

    r2: Floats
    n: Indices


@dataclass(frozen=True, eq=False)
class Leftovers:
    """What the features leave of some tasks on held-out labels, and what that says of each other.

    Attributes
    ----------
    residuals : (rows, tasks) in units of each task's standard deviation, with NaN in gaps.
    columns : a number for each task. Those with the same one are measured together.
    folds : each one's held-out rows, and the residuals' covariance on all other rows.
    covariance : on all rows, and hardly shrunk, since that would hide near-copies.
    """

    residuals: Floats
    columns: Indices
    folds: list[tuple[Indices, Floats]]
    covariance: Floats

    @classmethod
    def of(
        cls, residuals: Floats, columns: Indices, splits: Splits, progress: Progress
    ) -> "Leftovers":
        folds = []
        for number, (train, held_out) in enumerate(splits):
            progress("", number / len(splits))
            folds.append((held_out, residual_covariance(residuals[train])))
        return cls(residuals, columns, folds, residual_covariance(residuals, strength=0.1))

    def skill(self, kept: Mask) -> Skill:
        """From the features and the kept tasks, but never from a task's own column.

        It is scored on the rows that have the kept tasks that matter to it, or come nearest to.
        """
        misses, variances = np.full((2, *self.residuals.shape), np.nan)
        for rows, covariance in self.folds:
            misses[rows], variances[rows] = self._misses(self.residuals[rows], covariance, kept)
        skill = Skill(np.full(len(kept), np.nan), np.zeros(len(kept), dtype=np.intp))
        for task, rows in enumerate(~np.isnan(misses.T)):
            if rows.sum() >= FEWEST_ROWS:
                lost = variances[rows, task]
                nearest = np.sort(lost)[:_FEWEST_SCORED][-1]
                scored = misses[rows, task][lost <= max(_LOST_TO_GAPS, nearest)]
                skill.r2[task], skill.n[task] = 1 - np.mean(scored**2), len(scored)
        return skill

    def _misses(self, residuals: Floats, covariance: Floats, kept: Mask) -> tuple[Floats, Floats]:
        """Each label's error, and how much larger its variance is than in a row with no gap."""
        # The last row stands for one with no gap.
        R = np.vstack([np.nan_to_num(residuals), np.zeros(len(kept))])
        known = np.vstack([~np.isnan(residuals), np.ones(len(kept), dtype=bool)]) & kept
        P = padded_precisions(covariance, known)
        solved = np.einsum("ist,it->is", P, R)
        misses = R - solved @ covariance
        variances = np.diag(covariance) - np.einsum("ist,st->it", P @ covariance, covariance)
        # A kept column is left out by the partitioned inverse, without solving again.
        for column in np.unique(self.columns[kept]):
            own = np.flatnonzero(self.columns == column)
            rows = np.flatnonzero(known[:, own].all(axis=1))
            inverse = np.linalg.inv(P[np.ix_(rows, own, own)])
            misses[np.ix_(rows, own)] = np.einsum("ist,it->is", inverse, solved[np.ix_(rows, own)])
            variances[np.ix_(rows, own)] = np.einsum("itt->it", inverse)
        return np.where(np.isnan(residuals), np.nan, misses[:-1]), variances[:-1] - variances[-1]

    def smallest_set(self, level: float) -> tuple[Mask, bool]:
        """The fewest tasks that predict all others to this R², and whether every set was tried."""
        reachable = self.skill(np.ones(len(self.columns), dtype=bool)).r2 >= level
        needed = np.isin(self.columns, self.columns[~reachable])
        free = np.unique(self.columns[~needed])
        is_exact = len(free) <= MOST_SEARCHED
        kept = (self._search if is_exact else self._grow)(needed, free, level)
        # The covariance only proposes. Held-out labels decide what must stay, and what may go.
        while (shortfalls := self._held_out_shortfalls(kept, level)).max() > 0:
            kept |= self.columns == self.columns[shortfalls.argmax()]
        for column in np.intersect1d(free, self.columns[kept]):
            smaller = kept & (self.columns != column)
            if self._held_out_shortfalls(smaller, level).max() <= 0:
                kept = smaller
        return kept, is_exact

    def _held_out_shortfalls(self, kept: Mask, level: float) -> Floats:
        return np.where(kept, 0, level - np.nan_to_num(self.skill(kept).r2))

    def helpers(self, task: int, kept: Mask) -> list[int]:
        """The kept tasks that tell most about another, for as long as one adds to its R²."""
        left, found = self.covariance, list[int]()
        while len(found) < _MOST_HELPERS:
            gains = kept * left[task] ** 2 / np.maximum(np.diag(left), 1e-12)
            if gains[best := int(gains.argmax())] < _LEAST_HELP:
                break
            found.append(best)
            left = left - np.outer(left[best], left[best]) / left[best, best]
        return found

    def _shortfalls(self, kept: Mask, level: float) -> Floats:
        """How far below the level the covariance expects each task that is not kept."""
        across = self.covariance[np.ix_(kept, ~kept)]
        slopes = np.linalg.solve(self.covariance[np.ix_(kept, kept)], across)
        return np.diag(self.covariance)[~kept] - np.sum(slopes * across, axis=0) - (1 - level)

    def _search(self, needed: Mask, free: Indices, level: float) -> Mask:
        for size in range(len(free)):
            sets = [needed | np.isin(self.columns, each) for each in combinations(free, size)]
            worst = [self._shortfalls(each, level).max() for each in sets]
            if min(worst) <= 0:
                return sets[np.argmin(worst)]
        return np.ones_like(needed)

    def _grow(self, needed: Mask, free: Indices, level: float) -> Mask:
        """Add the column that closes most of the shortfall, and then drop any that became spare."""

        def shortfall(kept: Mask) -> float:
            return float(np.maximum(self._shortfalls(kept, level), 0).sum())

        kept = needed
        while shortfall(kept) > 0:
            larger = (kept | (self.columns == each) for each in np.unique(self.columns[~kept]))
            kept = min(larger, key=shortfall)
        for column in free:
            if shortfall(smaller := kept & (self.columns != column)) == 0:
                kept = smaller
        return kept


class Ranking(NamedTuple):
    """Blank cells, the most useful first. Uncertainty is variance, in each task's z-scores.

    Attributes
    ----------
    tasks : of a target with classes, the first.
    removed : the uncertainty that measuring it removes from its row's blanks, itself included,
        once the cells before it have been measured.
    own : how much of that is the cell's own.
    total : the uncertainty of all blank cells.
    """

    rows: Indices
    tasks: Indices
    removed: Floats
    own: Floats
    total: float


def rank_blanks(
    model: JointModel,
    X: Floats,
    known: Mask,
    is_open: Mask,
    columns: Indices,
    most: int,
    progress: Progress,
) -> Ranking:
    """The `most` best cells among those that are open (rows, tasks).

    Other cells that are not `known` are never picked, but their uncertainty counts. A column's
    tasks are one cell.
    """
    best, total = np.empty((4, 0)), 0.0
    for number, task_set in enumerate(model.sets):
        tasks, blank = task_set.tasks, np.flatnonzero(~known[:, task_set.tasks].all(axis=1))
        process, is_together = task_set.process, columns[tasks, None] == columns[tasks]
        shares = 1 / is_together.sum(axis=0)
        for chunk in row_chunks(len(blank), max(len(tasks) ** 2, len(process.centres))):
            progress(
                "Ranking the blank cells", (number + chunk.start / len(blank)) / len(model.sets)
            )
            rows = blank[chunk]
            has = known[np.ix_(rows, tasks)]
            spread = process.prior(model.scaled(X[rows]), np.zeros(len(rows), dtype=bool))[1]
            C = process.covariances(spread)
            C -= C @ padded_precisions(C, has) @ C
            C *= np.sqrt(np.outer(shares, shares))
            total += np.einsum("itt->", C)
            least = best[2, -1] if best.shape[1] == most else 0
            choices = is_open[np.ix_(rows, tasks)]
            for places, picked, removed, own in _measure_in_turn(C, choices, is_together, least):
                best = np.hstack([best, [rows[places], tasks[picked], removed, own]])
            best = best[:, np.argsort(-best[2], kind="stable")[:most]]
    return Ranking(best[0].astype(np.intp), best[1].astype(np.intp), best[2], best[3], float(total))


def _measure_in_turn(
    C: Floats, is_blank: Mask, is_together: Mask, least: float
) -> Iterator[tuple[Indices, Indices, Floats, Floats]]:
    """In each row, pick the blank that removes most variance, condition on it, and go on.

    A row is left once its best removes less than `least`. So that a row's cells stay in order, none
    is credited with more than the one before it.
    """
    places = np.flatnonzero(is_blank.any(axis=1))
    C, is_blank, before = C[places], is_blank[places], np.full(len(places), np.inf)
    while len(places):
        each, variances = np.arange(len(places)), np.einsum("itt->it", C).copy()
        gains = np.einsum("ist,ist->it", C, C) / np.maximum(variances, 1e-12)
        picked = is_together[np.where(is_blank, gains @ is_together, -1).argmax(axis=1)]
        waiting, is_blank = picked.copy(), is_blank & ~picked
        while (has_more := waiting.any(axis=1)).any():
            task = waiting.argmax(axis=1)
            along = (
                C[each, task]
                * (has_more / np.sqrt(np.maximum(C[each, task, task], 1e-12)))[:, None]
            )
            C -= along[:, :, None] * along[:, None, :]
            waiting[each, task] = False
        before = np.minimum(before, variances.sum(axis=1) - np.einsum("itt->i", C))
        yield (
            places,
            picked.argmax(axis=1),
            before,
            np.minimum(np.sum(variances * picked, axis=1), before),
        )
        go_on = is_blank.any(axis=1) & (before >= least)
        C, is_blank, places, before = C[go_on], is_blank[go_on], places[go_on], before[go_on]
