"""The joint process and the automatic blend as methods, which fill gaps."""

from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows, some_columns
from mtlcore.base.labels import Labels
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work
from mtlcore.base.warps import Warp
from mtlcore.data.dataset import Dataset
from mtlcore.models.interface import Method, Prediction, Rows
from mtlcore.models.joint.own_units import Warps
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
        return self.train_on(work, estimator, experiment, None, experiment.train)

    def train_on(
        self,
        work: Work,
        estimator: Any,
        experiment: Experiment,
        inputs: Indices | None,
        labels: Labels,
    ) -> Any:
        """On these of the experiment's inputs, or on all."""
        dataset, X, features = experiment.dataset, experiment.X, experiment.encoder.warps
        if inputs is not None:
            X, features = some_columns(X, inputs), [features[each] for each in inputs] or [Warp()]
        # A repeated row is held out with its original, unless groups or time see to that.
        groups = None if labels.splitter else dataset.originals
        warps = None
        if targets := experiment.warps:
            warps = Warps(features, targets * (labels.n_tasks // len(targets)))
        estimator.set_params(shared=self.unshared is not None).fit_warped(
            X, labels, groups, dataset.task_columns[: labels.n_tasks], warps, work.progress
        )
        # The experiment holds the features to their range itself, and lets trends go beyond it.
        estimator.model_.low[:], estimator.model_.high[:] = -np.inf, np.inf
        return estimator

    def predict(self, part: Any, rows: Rows, progress: Progress) -> Prediction:
        if rows.tasks is not None:
            return super().predict(part, rows, progress)
        return Prediction(*part.predict_given(rows.X, rows.known, progress))

    def predict_cells(self, work: Work, part: Any, on: Experiment, cells: Labels) -> Floats:
        if on.dataset.task_set.are_groups:
            return super().predict_cells(work, part, on, cells)
        # Where cells were held out and not rows, the rows have training labels to go by.
        known = on.train.on_rows(cells.labelled_rows).to_dense()
        rows = Rows(on.X[cells.labelled_rows], known=known)
        return cells.pick(self.predict(part, rows, work.progress).means)

    def predict_as_gaps(self, part: Any, rows: Rows, shown: Mask, progress: Progress) -> Prediction:
        return Prediction(*part.predict_as_gaps(rows.X, rows.known, shown, progress))

    def describe(self, model: Any, settings: Settings, task_names: list[str]) -> list[str]:
        return model.notes_

    def is_slow(self, settings: Settings) -> bool:
        return True
