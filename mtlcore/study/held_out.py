"""A procedure's predictions of held-out labels, one by one: as new rows, and as gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.base.links import Links
from mtlcore.data.dataset import Dataset
from mtlcore.models.fitting import Fit
from mtlcore.models.interface import Rows
from mtlcore.models.joint.method import gap_patterns
from mtlcore.models.linked.hiding import like_gaps, sample_units
from mtlcore.study.forecasts import Forecast, Forecaster
from mtlcore.validation.intervals import Doubt

_MOST_LABELS, _FEWEST_ROWS = 50_000, 500
_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class HeldOutLabels:
    """An entry for each label, sorted by task, with values in the tasks' own units.

    Attributes
    ----------
    parts : the split, or the block of the only split, that held it out.
    as_new, as_gap : its predicted median from the features, and with the row's other labels as
        far as a real gap has them. Linked rows' labels are hidden in runs, and one that no run
        has covered has NaN for all that is about gaps.
    new_means, gap_means : likewise its expected values.
    new_levels, gap_levels : the coverage above which its interval held it.
    extra : the variance that blank features add, on the scale that models fit.

    Means and levels are NaN where they need errors, and the model has none of its own.
    """

    rows: Indices
    tasks: Indices
    parts: Indices
    truth: Floats
    as_new: Floats
    new_means: Floats
    new_levels: Floats
    as_gap: Floats
    gap_means: Floats
    gap_levels: Floats
    extra: Floats

    @classmethod
    def of(cls, fit: Fit, cells: Labels, parts: Indices) -> "HeldOutLabels":
        """A fit's predictions of these cells, or of a sample if they are many."""
        most = max(_MOST_LABELS * len(cells.labelled_rows) // len(cells), _FEWEST_ROWS)
        kept = np.isin(cells.rows, fair_rows(cells, most, np.random.default_rng(0)))
        trial = _Trial(fit, cells := cells.select(kept))
        new = gaps = trial.outcomes(trial.as_new)
        if fit.links:
            gaps = _among_linked_rows(fit, cells, fit.links)
        elif fit.fills_gaps or trial.has_rules_between_targets:
            gaps = trial.as_gaps()
        extra = np.zeros_like(new[0]) if trial.as_new.extra is None else trial.as_new.extra
        truth = fit.experiment.targets.cells_in_own_units(cells, cells.values)
        found = (each[trial.places] for each in (*new, *gaps, extra))
        return cls(cells.rows, cells.tasks, parts[kept], truth, *found)

    @classmethod
    def joined(cls, splits: Sequence["HeldOutLabels"]) -> "HeldOutLabels":
        """The labels of several splits. One that is held out again counts the first time."""
        splits = [replace(each, parts=each.parts + number) for number, each in enumerate(splits)]
        whole = cls(*(np.concatenate([getattr(s, f.name) for s in splits]) for f in fields(cls)))
        places = whole.tasks.astype(np.int64) * (whole.rows.max() + 1) + whole.rows
        return whole.select(np.unique(places, return_index=True)[1])

    def select(self, cells: Mask | Indices | slice) -> "HeldOutLabels":
        return HeldOutLabels(*(getattr(self, each.name)[cells] for each in fields(self)))

    def tried_as_gaps(self) -> "HeldOutLabels":
        return self.select(~np.isnan(self.as_gap))

    def of_task(self, task: int) -> "HeldOutLabels":
        return self.select(slice(*self.tasks.searchsorted([task, task + 1])))

    def labels(self, dataset: Dataset) -> Labels:
        return Labels(self.rows, self.tasks, self.truth, dataset.labels.shape)


def under_rules(fit: Fit, cells: Labels, predicted: Floats) -> Floats:
    """Predictions of held-out labels on the scale that models fit, as the rules change them."""
    if not fit.experiment.rules:
        return predicted
    trial, targets = _Trial(fit, cells), fit.experiment.targets
    free = trial.forecaster.unruled(trial.as_new, medians=True)
    obeyed = trial.forecaster.obeying(trial.as_new, free)[0][trial.places]
    is_changed = np.abs(obeyed - free[trial.places]) > 0
    return np.where(is_changed, targets.cells_as_modelled(cells, obeyed), predicted)


def _outcomes(forecaster: Forecaster, forecast: Forecast, truth: Floats) -> Floats:
    """(3, rows, outputs): the medians, the means, and the levels that hold each label."""
    medians = forecaster.unruled(forecast, medians=True)
    medians, is_determined = forecaster.obeying(forecast, medians)
    means = forecaster.values(forecast) if forecast.doubts else medians + np.nan
    levels = Doubt.levels(forecaster.doubts(forecast), truth - forecast.centres)
    means, levels = np.where(is_determined, medians, means), np.where(is_determined, 0, levels)
    return np.array([medians, means, levels])


def _among_linked_rows(fit: Fit, cells: Labels, links: Links) -> Floats:
    """The `_outcomes` of held-out rows, where runs like the real gaps hide them among all rows."""
    on, rng = fit.experiment, np.random.default_rng(0)
    task_set = on.dataset.task_set
    rows = sample_units(links, cells.labelled_rows, rng)
    table, links, truth = (
        on.dataset.table.iloc[rows],
        links.take(rows),
        np.asarray(task_set.known(on.labels.on_rows(rows))),
    )
    forecaster = replace(Forecaster.of(fit), part=fit.part.forgetful())
    tasks = task_set.row_tasks(on.dataset.row_groups[rows])
    found, is_gap = np.full((3, *truth.shape), np.nan), np.isnan(truth)
    for hidden in like_gaps(is_gap, links, _ROUNDS, rng):
        known = np.where(hidden, np.nan, truth)
        forecast = forecaster.forecast(table, Rows(on.X[rows], tasks, None, known, links), known)
        np.copyto(found, _outcomes(forecaster, forecast, truth), where=hidden & ~is_gap)
    places = pd.Index(rows).get_indexer(cells.labelled_rows)
    return np.where(places[:, None] >= 0, found[:, places], np.nan)


class _Trial:
    """The rows of some held-out labels, predicted just as an export would predict them."""

    def __init__(self, fit: Fit, cells: Labels) -> None:
        self.on, self.forecaster = fit.experiment, Forecaster.of(fit)
        dataset, rows = self.on.dataset, cells.labelled_rows
        task_set, self.table = dataset.task_set, dataset.table.iloc[rows]
        self.places = rows.searchsorted(cells.rows), task_set.output_of(cells.tasks)
        self.truth = np.full((len(rows), len(task_set.outputs)), np.nan)
        self.truth[self.places] = cells.values
        groups = dataset.row_groups[rows] if dataset.roles.task_column else None
        # Where cells were held out and not rows, the rows have training labels to go by.
        known = self.on.train.on_rows(rows).to_dense() if task_set.are_targets else None
        links = fit.links and fit.links.take(rows)
        self.rows = Rows(self.on.X[rows], task_set.row_tasks(groups), groups, known, links)
        self.as_new = self.forecaster.forecast(self.table, self.rows, known)

    @property
    def has_rules_between_targets(self) -> bool:
        return len(set(self.forecaster.ruled.values())) > 1

    def outcomes(self, forecast: Forecast) -> Floats:
        return _outcomes(self.forecaster, forecast, self.truth)

    def as_gaps(self) -> Floats:
        """The `outcomes` of each label, beside the others that a real gap's row would have."""
        forecaster, is_known = self.forecaster, ~np.isnan(self.truth)
        patterns, rng = gap_patterns(self.on.dataset), np.random.default_rng(0)
        shown = np.stack(
            [patterns.shown(is_known, t, rng) for t in range(is_known.shape[1])], axis=1
        )
        gaps = forecaster.forecast(
            self.table, self.rows._replace(known=self.truth), self.truth, shown
        )
        found, new = self.outcomes(gaps._replace(given=self.as_new.given)), self.as_new
        for task in forecaster.ruled:
            # For the rules, the row's other gaps are as unsure as a new row's targets are.
            given, is_own = gaps.given.copy(), np.arange(is_known.shape[1]) == task
            for other, place in forecaster.ruled.items():
                given[~shown[:, task, other], place] = np.nan
            doubts = tuple(
                each._replace(spreads=np.where(is_own, each.spreads, alone.spreads))
                for each, alone in zip(gaps.doubts, new.doubts, strict=True)
            )
            centres = np.where(is_own, gaps.centres, new.centres)
            own = self.outcomes(gaps._replace(centres=centres, doubts=doubts, given=given))
            found[:, :, task] = own[:, :, task]
        return found
