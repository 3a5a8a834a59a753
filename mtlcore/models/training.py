"""The cached stages that train each kind of model on an experiment's training labels."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, cast, get_args

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import DataError
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.settings import controls_of, either, set_to
from mtlcore.base.stages import Work, solver_stage, stage
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fetr.problem import Problem
from mtlcore.fsic.criterion import GridTooLargeError, Locations
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.models.learners import QuickChoice, QuickLearners, TaskLearners
from mtlcore.models.mixed import GroupRegressor
from mtlcore.models.refinement import Refinement, candidates, choose_refinements, out_of_fold_sample
from mtlcore.models.rivals.simple import Stacking, Unshared
from mtlcore.models.settings import FETRSettings, FSICSettings, Settings
from mtlcore.validation.experiment import Experiment

Build = Callable[[Experiment], Any]


def train(work: Work, estimator: Any, experiment: Experiment) -> MultiTaskRegressor:
    hooks: dict[str, Any] = {"callback": work.callback("Fitting", 50), "progress": work.progress}
    if isinstance(estimator, GroupRegressor):
        dataset = experiment.dataset
        hooks["groups"] = dataset.row_groups if dataset.layout == "wide" else None
        hooks["originals"] = dataset.originals
    if has_fit_parameter(estimator, "sample"):
        hooks["sample"] = experiment.sample()
    taken = {name: hook for name, hook in hooks.items() if has_fit_parameter(estimator, name)}
    return estimator.fit(experiment.X, experiment.train, **taken)


@stage
def rival(
    work: Work, experiment: Experiment, settings: Settings, build: Build
) -> MultiTaskRegressor:
    estimator = build(experiment)
    parameters = dict(settings.chosen.parameters if settings.chosen else ())
    if unknown := set(parameters) - set(estimator.get_params()):
        raise DataError(f"The method has no parameter {min(unknown)!r}. Tune it again.")
    return train(work, estimator.set_params(**parameters), experiment)


@stage
def gap_filler(work: Work, experiment: Experiment, build: Build) -> MultiTaskRegressor:
    dataset, labels = experiment.dataset, experiment.train
    # A repeated row is held out with its original, unless groups or time see to that.
    groups = None if labels.rule else dataset.originals
    estimator = build(experiment).fit(
        experiment.X, labels, groups, together=dataset.task_columns, progress=work.progress
    )
    # The experiment holds the features to their range itself, and lets trends go beyond it.
    estimator.model_.low[:], estimator.model_.high[:] = -np.inf, np.inf
    return estimator


def learners(work: Work, experiment: Experiment, settings: Settings) -> MultiTaskRegressor:
    """At the sliders, the ridges tune by leave-one-out error, which needs no held-out label."""
    if settings.chosen is None and settings.learners in get_args(QuickChoice):
        return _quick_learners(work, experiment, cast(QuickChoice, settings.learners))
    return task_learners(work, experiment, settings.learners)


@stage
def _quick_learners(work: Work, experiment: Experiment, choice: QuickChoice) -> MultiTaskRegressor:
    return train(work, QuickLearners(choice), experiment)


@stage
def task_learners(work: Work, experiment: Experiment, choice: str) -> TaskLearners:
    X, labels = experiment.X, experiment.train
    if experiment.before_refit is not None:
        return task_learners(work, experiment.before_refit, choice).refitted(
            X, labels, work.progress
        )
    # As in the paper, validation labels choose the learner, which trains on the others.
    refit = len(experiment.validation) == 0
    model = TaskLearners(
        choice, experiment.losses, cv=experiment.folds, refit=refit, random_state=experiment.seed
    )
    return model.fit(X, labels, progress=work.progress)


@stage
def stacking(work: Work, experiment: Experiment, settings: Settings) -> MultiTaskRegressor:
    first_stage = task_learners(work, experiment, settings.learners)
    return Stacking().fit_on(first_stage, experiment.X, experiment.train, progress=work.progress)


def refiners(work: Work, experiment: Experiment, settings: Settings) -> list[FSICRefiner | None]:
    """Each task's refiner: one for all at the sliders, or those that tuning chose."""
    n_tasks = len(experiment.dataset.tasks)
    if settings.chosen is None:
        return [_admm(work, experiment, settings.learners, settings.fsic)] * n_tasks
    if len(points := settings.chosen.refinements) != n_tasks:
        raise DataError("The chosen refinements are for other tasks. Tune the method again.")
    fitted = partial(_refiner, work, experiment.before_refit or experiment, settings.learners)
    by_point = {point: fitted(point) for point in dict.fromkeys(points) if point}
    return [by_point[point] if point else None for point in points]


def refinements(
    work: Work, experiment: Experiment, settings: Settings, kinds: tuple[Locations, ...]
) -> tuple[Refinement | None, ...]:
    """Each task's best refinement on held-out labels, or None where none gains."""
    if not kinds:
        return ()
    fitted = partial(_refiner, work, experiment, settings.learners)
    first_stage, points = task_learners(work, experiment, settings.learners), candidates(kinds)
    try:
        return tuple(choose_refinements(points, fitted, first_stage, experiment.X, work.progress))
    except GridTooLargeError as error:
        raise GridTooLargeError(" ".join(grid_too_large(experiment.train.n_tasks))) from error


def grid_too_large(n_tasks: int) -> tuple[str, str]:
    """The reason and the remedy, where tuning sets the width and so no control does."""
    return f"FSIC's grid is too large for {n_tasks} tasks.", "Choose the method “FSIC, paired”."


@stage
def _sample(work: Work, experiment: Experiment, choice: str) -> Floats:
    if experiment.dataset.layout == "predictions":
        return experiment.sample()
    return learners(work, experiment, Settings(choice)).predict(experiment.sample())


@solver_stage
def _admm(work: Work, experiment: Experiment, choice: str, settings: FSICSettings) -> FSICRefiner:
    sample = _sample(work, experiment, choice)
    refiner = FSICRefiner(**asdict(settings))
    try:
        return refiner.fit(sample, callback=work.callback("Running ADMM", 10))
    except GridTooLargeError as error:
        remedy = either([set_to((controls_of(settings)["locations"], "paired"))])
        raise GridTooLargeError(
            f"The grid is too large for {sample.shape[1]} tasks at this width. {remedy}"
        ) from error


@stage
def _out_of_fold_sample(work: Work, experiment: Experiment, choice: str) -> Floats:
    rows = np.union1d(experiment.training_rows, experiment.validation.labelled_rows)
    return out_of_fold_sample(task_learners(work, experiment, choice), experiment.X, rows)


@stage
def _refiner(work: Work, experiment: Experiment, choice: str, point: Refinement) -> FSICRefiner:
    return point.fit(_out_of_fold_sample(work, experiment, choice))


@stage
def problem(work: Work, experiment: Experiment, shared_mean: bool) -> Problem:
    X, labels = experiment.X, experiment.train
    return Problem.prepare(X, labels, shared_mean=shared_mean, progress=work.progress)


def fetr(work: Work, experiment: Experiment, settings: Settings) -> MultiTaskRegressor:
    return _fetr(work, experiment, settings.fetr, experiment.dataset.is_one_quantity)


def fetr_unshared(work: Work, experiment: Experiment, settings: Settings) -> MultiTaskRegressor:
    """At the same η, without ρ, the pooled mean or common hidden layers."""
    if settings.fetr.model == "network":
        return _network_per_task(work, experiment, settings.fetr.eta)
    return _fetr(work, experiment, FETRSettings(settings.fetr.eta, rho=0.0), False)


@solver_stage
def _fetr(
    work: Work, experiment: Experiment, settings: FETRSettings, pooled: bool
) -> MultiTaskRegressor:
    start, options = problem(work, experiment, pooled), asdict(settings)
    options |= {"eta": settings.eta * start.alpha, "rho": settings.rho * start.noise}
    if options.pop("model") == "linear":
        callback = work.callback("Fitting FETR", 20)
        return FETR(**options, shared_mean=pooled).fit_prepared(start, callback=callback)
    del options["solver"]
    network = FETRNetwork(**options, shared_scale=pooled, random_state=experiment.seed)
    callback = work.callback("Training the network", 100)
    return network.fit(experiment.X, experiment.train, callback=callback)


@stage
def _network_per_task(work: Work, experiment: Experiment, eta: float) -> MultiTaskRegressor:
    alpha = problem(work, experiment, experiment.dataset.is_one_quantity).alpha
    network = FETRNetwork(eta=eta * alpha, rho=0, random_state=experiment.seed)
    return train(work, Unshared(network), experiment)
