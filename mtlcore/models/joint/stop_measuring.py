"""Which tasks can stand in for others, so that those need not be measured."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.conditioning import padded_precisions, residual_covariance
from mtlcore.base.solving import Progress
from mtlcore.base.splitters import Splits
from mtlcore.models.joint.correlations import FEWEST_ROWS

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
