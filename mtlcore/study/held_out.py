"""A procedure's predictions of held-out labels, one by one: as new rows, and as gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.data.dataset import Dataset
from mtlcore.models.fitting import Fit
from mtlcore.models.methods import METHODS

_MOST_LABELS = 50_000


_FEWEST_ROWS = 500


@dataclass(frozen=True, eq=False)
class HeldOutLabels:
    """An entry for each label, sorted by task, with values in the tasks' own units.

    Attributes
    ----------
    parts : the split, or the block of the only split, that held it out.
    as_new, as_gap : its prediction from the features, and with the row's other labels as far as
        a real gap has them.
    new_levels, gap_levels : the coverage above which its interval held it. NaN if the model has
        no intervals of its own.
    """

    rows: Indices
    tasks: Indices
    parts: Indices
    truth: Floats
    as_new: Floats
    as_gap: Floats
    new_levels: Floats
    gap_levels: Floats

    @classmethod
    def of(cls, fit: Fit, cells: Labels, predicted: Floats, parts: Indices) -> "HeldOutLabels":
        """From a fit's predictions of these cells, or of a sample if they are many."""
        experiment, n_rows = fit.experiment, len(cells.labelled_rows)
        most = max(_MOST_LABELS * n_rows // len(cells), _FEWEST_ROWS)
        rows = fair_rows(cells, most, np.random.default_rng(0))
        kept = np.isin(cells.rows, rows)
        cells, as_new = cells.select(kept), predicted[kept]
        tried = METHODS[fit.method].try_out(fit.work, fit.part, experiment, cells, as_new)
        as_gap, new_levels, gap_levels = tried
        truth, as_new, as_gap = (
            experiment.targets.cells_in_own_units(cells, each)
            for each in (cells.values, as_new, as_gap)
        )
        return cls(
            cells.rows, cells.tasks, parts[kept], truth, as_new, as_gap, new_levels, gap_levels
        )

    @classmethod
    def joined(cls, splits: Sequence["HeldOutLabels"]) -> "HeldOutLabels":
        """The labels of several splits. One that is held out again counts the first time."""
        splits = [replace(each, parts=each.parts + number) for number, each in enumerate(splits)]
        whole = cls(*(np.concatenate([getattr(s, f.name) for s in splits]) for f in fields(cls)))
        places = whole.tasks.astype(np.int64) * (whole.rows.max() + 1) + whole.rows
        return whole.select(np.unique(places, return_index=True)[1])

    def select(self, cells: Mask | Indices | slice) -> "HeldOutLabels":
        return HeldOutLabels(*(getattr(self, each.name)[cells] for each in fields(self)))

    def of_task(self, task: int) -> "HeldOutLabels":
        return self.select(slice(*self.tasks.searchsorted([task, task + 1])))

    def labels(self, dataset: Dataset) -> Labels:
        return Labels(self.rows, self.tasks, self.truth, dataset.labels.shape)
