"""The mixed model and its unshared form as methods, which are told each row's group."""

from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.base.labels import Labels
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work
from mtlcore.data.tasks import TaskSet
from mtlcore.models.interface import Method, Prediction, Rows, Tried
from mtlcore.models.settings import Settings
from mtlcore.validation.experiment import Experiment


class GroupMethod(Method):
    """A `GroupRegressor`, which is told each row's group."""

    reads = ()

    def build(self, experiment: Experiment) -> Any:
        dataset = experiment.dataset
        shared_scale = dataset.is_one_quantity or dataset.task_set.are_targets
        return self.estimator().set_params(
            shared_scale=shared_scale,
            n_features=experiment.encoder.n_features,
            random_state=experiment.seed,
        )

    def train(self, work: Work, estimator: Any, experiment: Experiment) -> Any:
        dataset, X, labels = experiment.dataset, experiment.X, experiment.train
        groups = dataset.row_groups if dataset.task_set.are_targets else None
        return estimator.fit(X, labels, groups, originals=dataset.originals, progress=work.progress)

    def predict(self, part: Any, rows: Rows, coverage: float, progress: Progress) -> Prediction:
        if rows.groups is None:
            return super().predict(part, rows, coverage, progress)
        means, spreads = part.predict_in(rows.X, rows.groups)
        return Prediction(means, part.margins(spreads, coverage) if self.tunes_itself else None)

    def predict_cells(self, work: Work, part: Any, on: Experiment, cells: Labels) -> Floats:
        return _in_groups(part, on, cells)[0]


class MixedMethod(GroupMethod):
    tunes_itself = gives_effects = True

    def for_unseen_group(self, tasks: TaskSet, settings: Settings) -> str:
        return "the part that all groups share, with a wider interval"

    def try_out(
        self, work: Work, part: Any, on: Experiment, cells: Labels, predicted: Floats
    ) -> Tried:
        scores = np.abs(cells.values - predicted) / _in_groups(part, on, cells)[1]
        levels = part.levels(scores, on.dataset.task_set.output_of(cells.tasks))
        return Tried(predicted, levels, levels)


def _in_groups(part: Any, on: Experiment, cells: Labels) -> tuple[Floats, Floats]:
    """The prediction of each cell in its row's group, and its spread."""
    rows, dataset = cells.labelled_rows, on.dataset
    places = rows.searchsorted(cells.rows), dataset.task_set.output_of(cells.tasks)
    means, spreads = part.predict_in(on.X[rows], dataset.row_groups[rows])
    return means[places], spreads[places]
