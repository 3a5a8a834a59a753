"""The joint process and the automatic blend as methods, which fill gaps."""

from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats, sample_rows
from mtlcore.base.labels import Labels
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work
from mtlcore.data.dataset import Dataset
from mtlcore.models.interface import Method, Prediction, Rows, Tried
from mtlcore.models.joint.training_rows import GapPatterns
from mtlcore.models.settings import Settings
from mtlcore.validation.experiment import Experiment

_PATTERN_ROWS = 10_000


def gap_patterns(dataset: Dataset) -> GapPatterns:
    """From all rows, since one with no label at all has gaps too."""
    labels = dataset.labels.on_rows(sample_rows(len(dataset.table), _PATTERN_ROWS))
    return GapPatterns(~np.isnan(labels.to_dense()), dataset.task_columns)


class GapFillingMethod(Method):
    """A `GapFiller`. Where each row has one task, it has nothing but the features to go by."""

    reads = ()
    fills_gaps = tunes_itself = True

    def train(self, work: Work, estimator: Any, experiment: Experiment) -> Any:
        dataset, labels = experiment.dataset, experiment.train
        # A repeated row is held out with its original, unless groups or time see to that.
        groups = None if labels.splitter else dataset.originals
        estimator.set_params(shared=self.unshared is not None).fit(
            experiment.X, labels, groups, together=dataset.task_columns, progress=work.progress
        )
        # The experiment holds the features to their range itself, and lets trends go beyond it.
        estimator.model_.low[:], estimator.model_.high[:] = -np.inf, np.inf
        return estimator

    def predict(self, part: Any, rows: Rows, coverage: float, progress: Progress) -> Prediction:
        if rows.tasks is not None:
            return super().predict(part, rows, coverage, progress)
        return Prediction(*part.predict_given(rows.X, rows.known, coverage, progress))

    def predict_cells(self, work: Work, part: Any, on: Experiment, cells: Labels) -> Floats:
        if on.dataset.task_set.are_groups:
            return super().predict_cells(work, part, on, cells)
        # Where cells were held out and not rows, the rows have training labels to go by.
        known = on.train.on_rows(cells.labelled_rows).to_dense()
        rows = Rows(on.X[cells.labelled_rows], known=known)
        return cells.pick(self.predict(part, rows, 0.9, work.progress).means)

    def try_out(
        self, work: Work, part: Any, on: Experiment, cells: Labels, predicted: Floats
    ) -> Tried:
        if on.dataset.task_set.are_groups:
            return super().try_out(work, part, on, cells, predicted)
        X, Y = on.X[cells.labelled_rows], cells.on_rows(cells.labelled_rows).to_dense()
        tried = part.try_out(X, Y, gap_patterns(on.dataset), work.progress)
        new_levels, as_gap, gap_levels = map(cells.pick, tried)
        return Tried(
            on.targets.plausible(as_gap, on.X, cells.rows, cells.tasks), new_levels, gap_levels
        )

    def describe(self, model: Any, settings: Settings, task_names: list[str]) -> list[str]:
        return model.notes_

    def is_slow(self, settings: Settings) -> bool:
        return True
