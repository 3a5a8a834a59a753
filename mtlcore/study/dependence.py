"""The dependence among a fit's labels and among its predictions, by each measure."""

from typing import Literal, NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.errors import DataError
from mtlcore.base.labels import Scaling
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.fsic.criterion import MEASURE_NAMES, GridTooLargeError, Measure, dependence
from mtlcore.models.fitting import MOST_READ_ROWS, Fit
from mtlcore.structure.graph import (
    cluster_order,
)
from mtlcore.validation.experiment import Experiment
from mtlcore.validation.gains import task_scores

Subject = Literal["labels", "before", "after"]

_MOST_ROWS = 1500
_SEEN, _MISSED_SHARE = 0.2, 1 / 3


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
            return _of_labels(fit.work, fit.experiment, measure or "paired")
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
def _of_labels(work: Work, experiment: Experiment, measure: Measure) -> Floats:
    return dependence(label_table(experiment), measure, work.progress)


@stage
def _of_predictions(fit: Fit, measure: Measure) -> Floats:
    return dependence(fit.sample(), measure)


@stage
def task_order(work: Work, similarity: Floats) -> Indices:
    return cluster_order(similarity)


class Disagreement(NamedTuple):
    """A pair of tasks that one measure sees and another misses."""

    tasks: tuple[int, int]
    seen_by: Measure
    seen: float
    missed_by: Measure
    missed: float


@stage
def disagreements(fit: Fit, subject: Subject) -> list[Disagreement]:
    """The pairs on which the measures differ most, the starkest first."""
    matrices: dict[Measure, Floats] = {}
    for measure in MEASURE_NAMES:
        try:
            matrices[measure] = np.nan_to_num(measured(fit, subject, measure))
        except GridTooLargeError:
            continue
    measures, stack = list(matrices), np.array(list(matrices.values()))
    high, low, best, worst = stack.max(0), stack.min(0), stack.argmax(0), stack.argmin(0)
    found = [
        Disagreement((i, j), measures[best[i, j]], high[i, j], measures[worst[i, j]], low[i, j])
        for i, j in np.argwhere(np.triu((high > _SEEN) & (low < _MISSED_SHARE * high), 1)).tolist()
    ]
    return sorted(found, key=lambda each: each.missed - each.seen)


@stage
def without_skill(fit: Fit) -> Mask:
    """The tasks whose model does no better on validation labels than predicting their mean."""
    experiment, labels = fit.experiment, fit.experiment.held_out("validation", MOST_READ_ROWS)
    if not len(labels):
        return np.zeros(labels.n_tasks, dtype=bool)
    means = Scaling.of_tasks(experiment.train if len(experiment.train) else labels).mean
    of_mean, of_fit = (
        task_scores(labels, means[labels.tasks], experiment.metrics),
        fit.scores("validation"),
    )
    return np.where(np.array(experiment.metrics) == "mse", of_fit >= of_mean, of_fit <= of_mean)
