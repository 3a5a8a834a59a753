"""Which rows a fit uses and holds out, and which of a row's labels a trial may see."""

from dataclasses import dataclass

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.base.splitters import Splits, Splitter

_MOST_SMALL_ROWS = 2000
_MOST_TRIED_LABELS = 60_000
_TRIED_ROWS = (1000, 10_000)


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """The z-scored rows of one fit, with NaN in the gaps of Y.

    Attributes
    ----------
    splitter : the labels' own, if they have one.
    folds : each fold's training and held-out rows.
    tried : which labels are predicted as if they were gaps. Their rows are held out by a fold.
    """

    X: Floats
    Y: Floats
    splitter: Splitter | None
    folds: Splits
    tried: Mask

    @classmethod
    def of(cls, X: Floats, labels: Labels, rng: np.random.Generator) -> "TrainingTable":
        n_folds, Y = 10 if len(X) <= _MOST_SMALL_ROWS else 4, labels.to_dense()
        splitter = labels.splitter if labels.splitter and labels.splitter.folds(n_folds) else None
        folds = (splitter or Splitter.at_random(len(X), rng)).folds(n_folds)
        is_held_out = np.zeros(len(X), dtype=bool)
        for _, rows in folds:
            is_held_out[rows] = True
        most = int(np.clip(_MOST_TRIED_LABELS * len(X) / len(labels), *_TRIED_ROWS))
        rows = fair_rows(labels.select(is_held_out[labels.rows]), most, rng)
        return cls(X, Y, splitter, folds, ~np.isnan(Y) & np.isin(np.arange(len(X)), rows)[:, None])

    @property
    def is_small(self) -> bool:
        return len(self.X) <= _MOST_SMALL_ROWS


class GapPatterns:
    """Hides a row's other labels as the table's own gaps do.

    A label is tried beside what a row that lacks it usually has. If two targets are always
    measured together, neither is shown while the other is tried.

    Parameters
    ----------
    known : (rows, tasks) the table's labelled cells.
    columns : a number for each task. Those with the same one, such as the classes of one target,
        are never shown for each other.
    """

    def __init__(self, known: Mask, columns: Indices) -> None:
        self._known, self._columns = known, columns

    def beside_gaps(self, task: int) -> Floats:
        """The share of the task's gaps whose row has each other task."""
        donors = self.others(self._known[~self._known[:, task]], task)
        return donors.sum(axis=0) / max(len(donors), 1)

    def others(self, known: Mask, task: int) -> Mask:
        """All the known cells that are not the task's own."""
        return known & (self._columns != self._columns[task])

    def shown(self, known: Mask, task: int, rng: np.random.Generator) -> Mask:
        """Of these rows' known cells, those that may be seen while `task` is predicted."""
        has_task, draws = self._known[:, task], rng.random((len(known), 1))
        if has_task.all() or not has_task.any():
            # With no gap to imitate, half the rows show everything, and the rest any share.
            columns = np.unique(self._columns, return_inverse=True)[1]
            return self.others(known, task) & (rng.random(known.shape) < 2 * draws)[:, columns]
        donors = self._known[~has_task]
        in_gaps, in_labelled = donors.mean(axis=0), self._known[has_task].mean(axis=0)
        # Rows have gaps already. Copying all of a donor's too would hide more than is real.
        is_copied = draws * in_labelled * (1 - in_gaps) < in_labelled - in_gaps
        is_lacking = ~donors[rng.integers(len(donors), size=len(known))]
        return self.others(known, task) & ~(is_copied & is_lacking)
