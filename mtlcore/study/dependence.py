"""The dependence among a fit's labels and among its predictions, by each measure."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Mask, sample_rows
from mtlcore.base.errors import DataError
from mtlcore.base.labels import Scaling
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import fixed
from mtlcore.data.dataset import Dataset
from mtlcore.fsic.criterion import Fences, GridTooLargeError, Measure, dependence
from mtlcore.models.fitting import MOST_READ_ROWS, Fit
from mtlcore.models.fitting import fit as fit_method
from mtlcore.models.joint.correlations import FEWEST_ROWS
from mtlcore.models.methods import METHODS
from mtlcore.models.settings import Settings
from mtlcore.study.fits import Fits
from mtlcore.study.settings import GENERATED
from mtlcore.validation.experiment import Experiment
from mtlcore.validation.gains import task_scores
from mtlcore.validation.splitters import SplitSettings

Subject = Literal["labels", "before", "after"]

_MOST_ROWS = 1500
# Features are of use if they cut the error of a third of the tasks by this share.
_USEFUL_R2, _USEFUL_AUC_OR_TAU, _USEFUL_TASKS = 0.05, 0.1, 1 / 3
_AMPLE_LABELS = 200
_RELATED = 0.1


def why_no_labels(dataset: Dataset) -> str | None:
    """The reason, if the tasks' labels cannot be set against each other."""
    if dataset.task_set.are_groups:
        return "Each row has the label of one task only, so no two tasks' labels can be compared."
    return None if len(dataset.labels) else "This data has no true values."


def label_table(experiment: Experiment) -> Floats:
    """All labels, hidden ones too, on a sample of the rows that are not held out."""
    labels = experiment.dataset.labels
    if reason := why_no_labels(experiment.dataset):
        raise DataError(f"{reason} Set “Measured on” to Predictions.")
    rows = np.intersect1d(experiment.training_rows, labels.labelled_rows)
    if len(experiment.validation):
        rows = np.setdiff1d(rows, experiment.test.labelled_rows)
    Y = labels.on_rows(rows[sample_rows(len(rows), _MOST_ROWS)]).to_dense()
    return experiment.targets.table_as_modelled(Y)


def measured(fit: Fit, subject: Subject, measure: Measure | None = None) -> Floats:
    """Dependence among the labels, or among the predictions before or after any refinement.

    The default measure is the refiner's own, or else paired FSIC.
    """
    if subject != "labels" and measure is None and fit.refiner is not None:
        return fit.refiner.fsic_ if subject == "after" else fit.refiner.initial_fsic_
    try:
        if subject == "labels":
            return of_labels(fit.work, fit.experiment, measure or "paired")
        return _of_predictions(fit if subject == "after" else fit.unrefined(), measure or "paired")
    except GridTooLargeError as error:
        if measure != "grid":
            raise
        # This measure has a width of its own, so the refiner's controls would not help.
        raise GridTooLargeError(
            f"Grid FSIC is too large for {len(fit.experiment.dataset.tasks)} tasks. "
            "Set “Measure” to Paired FSIC."
        ) from error


@stage
def of_labels(work: Work, experiment: Experiment, measure: Measure) -> Floats:
    table = label_table(experiment)
    if measure != "correlation" or not np.isnan(table).any():
        return dependence(table, measure, work.progress)
    # All pairs at once: one at a time, 300 tasks with gaps would take a minute.
    for column in table.T:
        known = np.flatnonzero(~np.isnan(column))
        column[known[Fences.fit(column[known, None]).outside(column[known, None])]] = np.nan
    squares = pd.DataFrame(table).corr(min_periods=FEWEST_ROWS).to_numpy() ** 2
    return np.where(np.eye(len(squares)), 1, squares)


@stage
def _of_predictions(fit: Fit, measure: Measure) -> Floats:
    return dependence(fit.sample(), measure)


@stage
def _skill(fit: Fit) -> Floats:
    """How much better than its mean each task is predicted: as R², or as a rise in AUC or τ."""
    experiment, labels = fit.experiment, fit.experiment.held_out("validation", MOST_READ_ROWS)
    if not len(labels):
        return np.full(labels.n_tasks, np.nan)
    means = Scaling.of_tasks(experiment.train if len(experiment.train) else labels).mean
    of_mean = task_scores(labels, means[labels.tasks], experiment.metrics)
    rise, is_error = fit.scores("validation") - of_mean, np.array(experiment.metrics) == "mse"
    return np.where(is_error, -rise / np.maximum(of_mean, 1e-300), rise)


def without_skill(fit: Fit) -> Mask:
    """The tasks whose model does no better on validation labels than predicting their mean."""
    return _skill(fit) <= 0


def why_measurements(run: Fits) -> str | None:
    """The reason, if predictions cannot show how the tasks relate and the measurements can."""
    dataset = run.dataset
    if not dataset.task_set.are_targets or len(dataset.tasks) < 2 or dataset.name == GENERATED:
        return None
    instead = "so the outcomes are related by their measurements, not by predictions."
    if not dataset.roles.features and not dataset.roles.task_column:
        return f"This table has no features, {instead}"
    # Labels that a page hides on purpose are no fault of the features.
    usual = SplitSettings(seed=run.study.split.seed)
    for split in (usual, replace(usual, labels_per_task=_AMPLE_LABELS)):
        experiment = run.experiment(split)
        margins = _skill_over_useful(run.work, experiment)
        if np.sum(margins >= 0) >= _USEFUL_TASKS * np.isfinite(margins).sum():
            return None
        if not experiment.n_hidden or experiment.train.counts.max() >= _AMPLE_LABELS:
            break
    return f"The features predict too few of the outcomes on held-out rows, {instead}"


def predicted_tasks(run: Fits) -> Mask:
    """Those that the features predict usefully, by quick models on the usual split."""
    return (
        _skill_over_useful(run.work, run.experiment(SplitSettings(seed=run.study.split.seed))) >= 0
    )


@stage
def _skill_over_useful(work: Work, experiment: Experiment) -> Floats:
    skill = _skill(fit_method(str(METHODS["fsic"].unshared), Settings(), experiment, work))
    return skill - np.where(np.array(experiment.metrics) == "mse", _USEFUL_R2, _USEFUL_AUC_OR_TAU)


def describe_main_finding(dataset: Dataset, matrix: Floats, known: Mask, subject: str) -> str:
    """One plain sentence from a matrix of dependence, among the tasks for which it is `known`."""
    names, columns = dataset.task_names, dataset.task_columns
    is_pair = np.outer(known, known) & (columns[:, None] != columns) & np.isfinite(matrix)
    noun = "groups" if dataset.task_set.are_groups else "outcomes"
    if not is_pair.any():
        return f"This data has no two {noun} whose {subject} can be compared."
    first, second = np.unravel_index(np.where(is_pair, matrix, -1).argmax(), matrix.shape)
    score = f"{fixed(matrix[first, second])}, on a scale from 0 to 1"
    if matrix[first, second] < _RELATED:
        return f"The {subject} of these {noun} hardly depend on each other: at most {score}."
    if dataset.is_one_quantity and known.sum() > 2:
        typical = np.where(is_pair, matrix, 0).sum(axis=1) / np.maximum(is_pair.sum(axis=1), 1)
        odd = np.where(known, typical, np.inf).argmin()
        return (
            f"The {subject} for two groups typically depend on each other at "
            f"{fixed(np.median(matrix[is_pair]))}, on a scale from 0 to 1. The group least like "
            f"the others is {names[odd]}."
        )
    which = f"Of the {len(names)} {noun}, the closest two are " * (len(names) > 2)
    pair = f"{names[first]} and {names[second]}"
    if not which:
        return f"The {subject} of {pair} depend on each other at {score}."
    return f"{which}{pair}. Their {subject} depend on each other at {score}."
