"""FSIC as a method: refining at the sliders, tuning, and what needs care in a refinement."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats, row_chunks
from mtlcore.base.errors import DataError
from mtlcore.base.labels import Labels
from mtlcore.base.settings import controls_of, either, higher, lower, named, set_to
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding, warning
from mtlcore.data.dataset import Dataset
from mtlcore.fsic.criterion import MOST_GRID_COLUMNS, GridTooLargeError
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.fsic.tuning import Refinement
from mtlcore.models.fsic_multitask import FSICMultiTask
from mtlcore.models.interface import Obstacle, Prediction, Rows
from mtlcore.models.learner_methods import LearnersMethod, task_learners, tasks_by, untuned_learners
from mtlcore.models.settings import Chosen, FSICSettings, Settings
from mtlcore.validation.experiment import Experiment

# At the grid's width no predictions need fewer. How many more they need, only a fit can tell.
_FEWEST_GRID_NODES = 20
# On the samples, ADMM reached the same minimum from every ρ up to this λ1.
_LAMBDA1_WITH_ONE_MINIMUM = 0.7
_LAMBDA2_WITH_ONE_MINIMUM = 0.5
# Φ above this between all but a few pairs means that the tasks have become one.
_COLLAPSED = 0.8
_CONTROLS = controls_of(FSICSettings())


class FSICMethod(LearnersMethod):
    """`FSICMultiTask`, with one refiner at the sliders, or with those that tuning chose."""

    reads = ("learners", "chosen", "fsic")
    section = "fsic"
    quotes_names = True

    def obstacle(self, dataset: Dataset, labels: Labels | None = None) -> Obstacle | None:
        obstacle = super().obstacle(dataset, labels)
        if obstacle or labels is None or self.estimator().locations != "grid":
            return obstacle
        is_too_large = labels.varying_tasks().sum() * _FEWEST_GRID_NODES > MOST_GRID_COLUMNS
        return _grid_too_large(labels.n_tasks) if is_too_large else None

    def fit(self, work: Work, experiment: Experiment, settings: Settings) -> Any:
        learners, n_tasks = super().fit(work, experiment, settings), experiment.train.n_tasks
        if settings.chosen is not None:
            if len(points := settings.chosen.refinements) != n_tasks:
                raise DataError(
                    "The chosen refinements are for other tasks. Tune the method again."
                )
            model = FSICMultiTask(refiner=[point and point.refiner() for point in points])
            sample = _held_out_sample(
                work, experiment.before_refit or experiment, settings.learners
            )
            return model._refine_on(learners, experiment.X, sample, work)
        model = FSICMultiTask(refiner=FSICRefiner(**asdict(settings.fsic)))
        sample = _fitted_sample(work, experiment, settings.learners)
        try:
            return model._refine_on(learners, experiment.X, sample, work)
        except GridTooLargeError as error:
            remedy = either([set_to((_CONTROLS["locations"], "paired"))])
            raise GridTooLargeError(
                f"The grid is too large for {n_tasks} tasks at this width. {remedy}"
            ) from error

    def tune(self, work: Work, experiment: Experiment, name: str, start: Settings) -> Settings:
        learners = task_learners(work, experiment, start.learners)
        sample = _held_out_sample(work, experiment, start.learners)
        try:
            model = self.estimator()._refine_on(learners, experiment.X, sample, work)
        except GridTooLargeError as error:
            raise GridTooLargeError(str(_grid_too_large(sample.shape[1]))) from error
        points = tuple(
            each and Refinement(each.lambda1, each.lambda2, each.locations)
            for each in model.refiners_
        )
        return replace(start, chosen=Chosen(name, (), tuple(learners.chosen_.tolist()), points))

    def predict(self, part: Any, rows: Rows, progress: Progress) -> Prediction:
        if rows.tasks is None:
            return Prediction(part.predict(rows.X, progress))
        # Each row is refined in all tasks, though only its own is wanted.
        means = np.empty((len(rows.X), 1))
        for chunk in row_chunks(len(means), part.n_tasks):
            progress("Refining predictions", chunk.start / len(means))
            means[chunk, 0] = part.predict_for(rows.X[chunk], rows.tasks[chunk])
        return Prediction(means)

    def warnings(
        self, work: Work, on: Experiment, model: Any, settings: Settings, matrices: bool
    ) -> list[Finding]:
        if settings.chosen is not None:  # Each task has its own refiner, which no control reaches.
            return []
        refiner = model.refiners_[0]
        return _check_refinement(refiner, settings.fsic) + _check_fsic_data(refiner)

    def describe(self, model: Any, settings: Settings, task_names: list[str]) -> list[str]:
        words = [
            "λ1 = {lambda1:g}, λ2 = {lambda2:g}, {locations}".format(**asdict(each))
            if each
            else "Unrefined"
            for each in (settings.chosen.refinements if settings.chosen else ())
        ]
        return tasks_by(task_names, words) + super().describe(model, settings, task_names)

    def share_less(self, settings: Settings) -> str:
        # λ2 alone moves the predictions too, by pushing them apart.
        pull, push = settings.fsic.lambda1, settings.fsic.lambda2
        key, value = ("lambda1", pull) if 2 * pull > push else ("lambda2", push)
        return either([lower(_CONTROLS[key], value)])


@dataclass(frozen=True)
class _Directly(FSICSettings):
    solver: str = "lbfgs"


def without_admm(settings: Settings) -> Settings:
    """For refits whose path nobody sees: L-BFGS, where it reaches ADMM's minimum sooner."""
    own, usual = settings.fsic, FSICSettings()
    is_mild = own.lambda1 <= _LAMBDA1_WITH_ONE_MINIMUM and own.lambda2 <= _LAMBDA2_WITH_ONE_MINIMUM
    if is_mild and own.adaptive_rho and own.locations == "paired" and own.width >= usual.width:
        return replace(settings, fsic=_Directly(**asdict(own)))
    return settings


def _grid_too_large(n_tasks: int) -> Obstacle:
    """Where tuning sets the width, and so no control does."""
    reason = f"FSIC's grid is too large for {n_tasks} tasks."
    return Obstacle(reason, "Choose the method “FSIC, paired”.")


@stage
def _fitted_sample(work: Work, on: Experiment, choice: str) -> Floats:
    return untuned_learners(work, on, choice).as_part().predict(on.sample())


@stage
def _held_out_sample(work: Work, experiment: Experiment, choice: str) -> Floats:
    rows = np.union1d(experiment.training_rows, experiment.validation.labelled_rows)
    return task_learners(work, experiment, choice).out_of_fold_sample(experiment.X, rows)


def describe_admm_rho(settings: FSICSettings) -> str:
    """What ADMM's ρ does to the answer at these settings."""
    if settings.lambda1 > _LAMBDA1_WITH_ONE_MINIMUM:
        return (
            "At a λ1 this large the problem can have several minima. ρ then decides which one "
            "ADMM reaches, so it can change Φ and the gain a lot. Sweep ρ to see if it does here."
        )
    if not settings.adaptive_rho:
        return "Held fixed, a ρ that is too small or too large stops ADMM short of the minimum."
    return (
        "At a λ1 this small, ρ usually changes only this path. Above about "
        f"{_LAMBDA1_WITH_ONE_MINIMUM:g} there can be several minima, and ρ changes the answer too."
    )


def _check_refinement(refiner: FSICRefiner, settings: FSICSettings) -> list[Finding]:
    findings = []
    if len(refiner.fsic_) > 2:
        pairs = np.triu_indices(len(refiner.fsic_), 1)
        before, after = (
            np.quantile(fsic[pairs], 0.2) for fsic in (refiner.initial_fsic_, refiner.fsic_)
        )
        if after > _COLLAPSED > before + 0.1:
            # A λ2 large enough to undo it can stop ADMM converging, so it is no remedy.
            remedy = either([lower(_CONTROLS["lambda1"], settings.lambda1)])
            findings.append(warning("Nearly all tasks have collapsed onto one.", remedy))
    if not refiner.converged_:
        findings.append(warning(f"ADMM {refiner.report_.describe()}.", _help_admm(settings)))
    return findings


def _help_admm(settings: FSICSettings) -> str:
    if not settings.adaptive_rho:
        return f"Turn off {named(_CONTROLS['hold_rho'])}."
    # A large λ or a narrow width gives the objective many shallow minima.
    usual = FSICSettings()
    pull, push = (lower(_CONTROLS[key], getattr(settings, key)) for key in ("lambda1", "lambda2"))
    beyond_usual = (
        pull * (settings.lambda1 > usual.lambda1),
        push * (settings.lambda2 > usual.lambda2),
        higher(_CONTROLS["width"], settings.width) * (settings.width < usual.width),
    )
    return either(beyond_usual) or either([pull, push])


def _check_fsic_data(refiner: FSICRefiner) -> list[Finding]:
    if len(refiner.fsic_) < 2:
        text = "There is only one task, so there is nothing to relate it to."
        return [warning(text, "Choose more targets, or a task column, on the Data page.")]
    if n_outliers := len(refiner.outlier_rows_):
        text = f"Rows set aside and left unrefined because of a far outlier: {n_outliers}."
        return [Finding(text)]
    return []
