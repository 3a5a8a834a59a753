"""The methods that start from a learner for each task: those alone, stacking and FSIC."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, cast, get_args

from mtlcore.base.errors import DataError
from mtlcore.base.labels import Labels
from mtlcore.base.parts import Identity, Part
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.models.interface import Method, Obstacle
from mtlcore.models.learners import QuickChoice, QuickLearners, TaskLearners
from mtlcore.models.mixed.estimators import GroupRidges
from mtlcore.models.mixed.method import GroupMethod
from mtlcore.models.settings import Chosen, Settings
from mtlcore.validation.experiment import Experiment

_MOST_LISTED = 70


class Given:
    """Stands for the user's own models, whose predictions are the data's inputs."""

    def __init__(self, n_tasks: int) -> None:
        self.n_tasks = n_tasks

    def as_part(self) -> Part:
        return Identity(self.n_tasks)


@stage
def _quick_learners(work: Work, experiment: Experiment, choice: QuickChoice) -> QuickLearners:
    return QuickLearners(choice).fit(experiment.X, experiment.train, progress=work.progress)


@stage
def task_learners(work: Work, experiment: Experiment, choice: str) -> TaskLearners:
    X, labels = experiment.X, experiment.train
    if experiment.before_refit is not None:
        chosen = task_learners(work, experiment.before_refit, choice)
        return chosen.refitted(X, labels, work.progress)
    # As in the paper, validation labels choose the learner, which trains on the others.
    refit = len(experiment.validation) == 0
    model = TaskLearners(
        choice, experiment.losses, cv=experiment.folds, refit=refit, random_state=experiment.seed
    )
    return model.fit(X, labels, progress=work.progress)


def untuned_learners(work: Work, experiment: Experiment, choice: str) -> Any:
    if experiment.dataset.task_set.are_given:
        return Given(experiment.train.n_tasks)
    # At the sliders, the ridges tune by leave-one-out error, which needs no held-out label.
    if choice in get_args(QuickChoice):
        return _quick_learners(work, experiment, cast(QuickChoice, choice))
    return task_learners(work, experiment, choice)


def learners_of(model: Any) -> list[str]:
    """The name of each task's learner, if the model has learners."""
    return list(getattr(getattr(model, "learners_", model), "chosen_", ()))


def tasks_by(task_names: Sequence[str], words: Sequence[str]) -> list[str]:
    tasks: dict[str, list[str]] = {}
    for name, word in zip(task_names, words, strict=False):
        tasks.setdefault(word, []).append(name)
    return [
        f"{word}: {', '.join(own) if len(own) <= _MOST_LISTED else f'{len(own)} tasks'}."
        for word, own in tasks.items()
    ]


class OneKindMethod(Method):
    """The same kind of learner for every task."""

    def fit(self, work: Work, experiment: Experiment, settings: Settings) -> Any:
        return task_learners(work, experiment, self.estimator().learners)

    def describe(self, model: Any, settings: Settings, task_names: list[str]) -> list[str]:
        words = [learner.replace("_", " ").capitalize() for learner in learners_of(model)]
        return tasks_by(task_names, words)


class RidgeMethod(OneKindMethod):
    def fit(self, work: Work, experiment: Experiment, settings: Settings) -> Any:
        if experiment.dataset.has_too_many_pairs:
            # So many groups are too small for a penalty each.
            return _GROUP_RIDGES.fit(work, experiment, Settings())
        return _quick_learners(work, experiment, "ridge")

    def in_sentence(self, dataset: Dataset) -> str:
        if dataset.task_set.are_targets and dataset.roles.task_column:
            return "one ridge a target across the groups"
        return super().in_sentence(dataset)


_GROUP_RIDGES = GroupMethod("Ridge per group", GroupRidges)


class LearnersMethod(OneKindMethod):
    """The learners that the settings name, or the data's own predictions."""

    reads: ClassVar[tuple[str, ...]] = ("learners", "chosen")

    def obstacle(self, dataset: Dataset, labels: Labels | None = None) -> Obstacle | None:
        if dataset.task_set.are_given and self.has_sliders:
            return None
        return super().obstacle(dataset, labels)

    def fit(self, work: Work, experiment: Experiment, settings: Settings) -> Any:
        if experiment.dataset.task_set.are_given and settings.chosen is not None:
            raise DataError(str(Obstacle.no_features(self.title)))
        if settings.chosen is None:
            return untuned_learners(work, experiment, settings.learners)
        return task_learners(work, experiment, settings.learners)

    def tune(self, work: Work, experiment: Experiment, name: str, start: Settings) -> Settings:
        learners = task_learners(work, experiment, start.learners)
        return replace(start, chosen=Chosen(name, (), tuple(learners.chosen_.tolist())))

    def in_sentence(self, dataset: Dataset) -> str:
        if dataset.task_set.are_given and self.unshared is None:
            return "the given predictions"
        return super().in_sentence(dataset)

    def simple_rival(self, dataset: Dataset) -> str | None:
        """Its unshared form is as well tuned as any ridge."""
        return super().simple_rival(dataset) if dataset.is_one_quantity else None

    def is_slow(self, settings: Settings) -> bool:
        return settings.learners not in (*get_args(QuickChoice), "linear")


class StackingMethod(LearnersMethod):
    learns_from_validation = True

    def fit(self, work: Work, experiment: Experiment, settings: Settings) -> Any:
        return _stacked(work, self, experiment, settings.learners)


@stage
def _stacked(work: Work, method: Method, experiment: Experiment, choice: str) -> Any:
    learners, X, labels = task_learners(work, experiment, choice), experiment.X, experiment.train
    return method.estimator().fit_on(learners, X, labels, progress=work.progress)
