"""The mixed model and its unshared form as methods, which are told each row's group."""

from typing import Any

from mtlcore.base.arrays import Floats
from mtlcore.base.labels import Labels
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work
from mtlcore.data.tasks import TaskSet
from mtlcore.models.interface import Method, Prediction, Rows
from mtlcore.models.settings import Settings
from mtlcore.validation.experiment import Experiment
from mtlcore.validation.intervals import Doubt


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
            one_noise=dataset.roles.plain,
        )

    def train(self, work: Work, estimator: Any, experiment: Experiment) -> Any:
        dataset, X, labels = experiment.dataset, experiment.X, experiment.train
        groups = dataset.row_groups if dataset.task_set.are_targets else None
        # Groups that are different quantities each have a scale, and no errors of their own.
        warps = experiment.warps if dataset.is_one_quantity or groups is not None else None
        is_logistic = self.gives_effects and not dataset.roles.plain
        codes = [task.codes for task in dataset.task_set.outputs] if is_logistic else None
        return estimator.fit(
            X, labels, groups, originals=dataset.originals, warps=warps, codes=codes,
            progress=work.progress,
        )  # fmt: skip

    def predict(self, part: Any, rows: Rows, progress: Progress) -> Prediction:
        if rows.groups is None:
            return super().predict(part, rows, progress)
        means, spreads = part.predict_in(rows.X, rows.groups)
        return Prediction(means, (Doubt(part.errors, spreads),) if self.tunes_itself else ())

    def predict_cells(self, work: Work, part: Any, on: Experiment, cells: Labels) -> Floats:
        rows, dataset = cells.labelled_rows, on.dataset
        means = part.predict_in(on.X[rows], dataset.row_groups[rows])[0]
        return means[rows.searchsorted(cells.rows), dataset.task_set.output_of(cells.tasks)]


class MixedMethod(GroupMethod):
    tunes_itself = gives_effects = True

    def for_unseen_group(self, tasks: TaskSet, settings: Settings) -> str:
        return "the part that all groups share, with a wider interval"
